package grid

import (
	"math"
	"slices"

	"isotach/internal/small"
)

// This file folds the cells of a mesh into rows and columns. It halves the rectangle again and again, and gives each
// half the cells that lie furthest north or west. So every tile and block is compact on the globe, and a smooth field
// is about as smooth along rows and columns.

// folded is a cell's sort keys, southward and eastward in microdegrees, and its index in the mesh.
type folded struct {
	at   [2]int32
	cell int32
}

const halfTurn = 180 * perMicrodegree

// fold returns the index in the mesh of each cell of the grid, row by row, or -1 at the end of the last row.
func fold(centres []position, cells []int32) (order []int32, rows, cols int, isGlobal bool) {
	west, isGlobal := westEdge(centres, cells)
	all := make([]folded, len(cells))
	north, south, east := int32(math.MinInt32), int32(math.MaxInt32), int32(0)
	for i, cell := range cells {
		c := centres[cell]
		all[i] = folded{[2]int32{-c.lat, (c.lon - west + 2*halfTurn) % (2 * halfTurn)}, cell}
		north, south, east = max(north, c.lat), min(south, c.lat), max(east, all[i].at[1])
	}
	// Cells keep their shape best if the rectangle has that of the mesh.
	middle := float64(north+south) / 2 / perMicrodegree
	aspect := float64(east+1) * (1 - middle*middle/90/90) / float64(north-south+1)
	cols = int(math.Sqrt(float64(len(cells)) * max(1.0/16, min(16, aspect))))
	if cols = max(2, cols); cols > patchSide {
		cols = small.CeilDiv(cols, patchSide) * patchSide
	}
	rows = max(2, small.CeilDiv(len(cells), cols))
	f := folder{order: slices.Repeat([]int32{-1}, rows*cols), cols: int32(cols), count: int32(len(cells))}
	f.place(rectangle{0, 0, int32(rows), int32(cols)}, all)
	return f.order, rows, cols, isGlobal && cols >= 4
}

// westEdge returns the longitude at which the mesh begins, which is the east end of the widest gap between its centres. A
// mesh without an empty 10-degree sector is global, and begins at 180 W.
func westEdge(centres []position, cells []int32) (west int32, isGlobal bool) {
	const sectors = 36
	const width = 2 * halfTurn / sectors
	var isUsed [sectors]bool
	for _, cell := range cells {
		isUsed[(centres[cell].lon+halfTurn)/width%sectors] = true
	}
	west, widest, gap := -halfTurn, 0, 0
	for i := range 2 * sectors {
		if gap++; isUsed[i%sectors] {
			if gap > max(1, widest) {
				west, widest = int32(i%sectors)*width-halfTurn, gap
			}
			gap = 0
		}
	}
	if widest == 0 {
		return west, true
	}
	first := int32(math.MaxInt32)
	for _, cell := range cells {
		first = min(first, (centres[cell].lon-west+2*halfTurn)%(2*halfTurn))
	}
	return west + first, false
}

type folder struct {
	order       []int32
	cols, count int32
}

// room returns how many cells belong in a rectangle. That is less than its size if it includes the unused end of the grid.
func (f *folder) room(r rectangle) int32 {
	full := f.count / f.cols
	room := max(0, min(r.bottom, full)-r.top) * (r.right - r.left)
	if r.top <= full && full < r.bottom {
		room += max(0, min(r.right, f.count%f.cols)-r.left)
	}
	return room
}

func (f *folder) place(r rectangle, cells []folded) {
	switch {
	case len(cells) == 0:
		return
	case r.height() == 1 && r.width() == 1:
		f.order[r.top*f.cols+r.left] = cells[0].cell
		return
	}
	first, second, axis := r, r, 0
	if r.height() >= r.width() {
		first.bottom = r.top + halve(r.height())
		second.top = first.bottom
	} else {
		first.right, axis = r.left+halve(r.width()), 1
		second.left = first.right
	}
	n := int(f.room(first))
	partition(cells, n, axis)
	f.place(first, cells[:n])
	f.place(second, cells[n:])
}

// halve returns where to split a side: on a boundary between tiles if it spans several, or else between patches.
func halve(length int) int32 {
	const tileSide = 256
	for _, side := range [2]int{tileSide, patchSide} {
		if length > side {
			return int32(small.CeilDiv(length, side) / 2 * side)
		}
	}
	return int32(length / 2)
}

// partition moves the n cells that come first along an axis to the front, by Hoare's selection.
func partition(cells []folded, n, axis int) {
	key := func(i int) int64 { return int64(cells[i].at[axis])<<32 | int64(cells[i].cell) }
	for low, high, chance := 0, len(cells)-1, uint64(1); low < high && n <= high; {
		chance = chance*6364136223846793005 + 1442695040888963407
		pivot, i, j := key(low+int(chance>>33)%(high-low+1)), low, high
		for i <= j {
			for key(i) < pivot {
				i++
			}
			for key(j) > pivot {
				j--
			}
			if i <= j {
				cells[i], cells[j], i, j = cells[j], cells[i], i+1, j-1
			}
		}
		switch {
		case n <= j:
			high = j
		case n >= i:
			low = i
		default:
			return
		}
	}
}

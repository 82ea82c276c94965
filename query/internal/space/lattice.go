package space

import (
	"math"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
)

// lattice replaces the stencils of a chunk if source and target are both rectilinear. Each stencil is then the product
// of a tap for its row and one for its column, which takes far less time and memory.
type lattice struct{ rows, cols []tap }

// tap is a stencil along one axis. Its offsets are into the chunk's cells.
type tap struct {
	weights [2]float64
	offsets [2]int32
	count   int
}

// newTaps returns a tap for each coordinate, and the grid's rows or columns that they use. The taps' offsets index that list.
func newTaps(coordinates []float64, locate func(float64) grid.Stencil, index func(grid.Cell) int32) (taps []tap, used []int32) {
	taps = make([]tap, len(coordinates))
	for i, coordinate := range coordinates {
		at := locate(coordinate)
		for k, cell := range at.Cells[:at.N] {
			taps[i].weights[k], taps[i].offsets[k], taps[i].count = at.Weights[k], index(cell), k+1
			used = append(used, index(cell))
		}
	}
	used = small.Distinct(used)
	for i := range taps {
		for k, stored := range taps[i].offsets[:taps[i].count] {
			offset, _ := slices.BinarySearch(used, stored)
			taps[i].offsets[k] = int32(offset)
		}
	}
	return taps, used
}

// setLattice makes the chunk interpolate a rectilinear grid at some latitudes by some longitudes.
func (c *Chunk) setLattice(g *grid.Grid, locate func(lat, lon float64) grid.Stencil, lats, lons []float64) {
	// On one of the grid's own meridians or parallels, a stencil is that of the other axis alone.
	down, rows := newTaps(lats, func(lat float64) grid.Stencil { return locate(lat, g.Lons()[0]) }, func(c grid.Cell) int32 { return c.Row })
	across, cols := newTaps(lons, func(lon float64) grid.Stencil { return locate(g.Lats()[0], lon) }, func(c grid.Cell) int32 { return c.Col })
	for i := range down {
		down[i].offsets[0] *= int32(len(cols))
		down[i].offsets[1] *= int32(len(cols))
	}
	if c.lattice, c.Cells = (&lattice{down, across}), len(rows)*len(cols); c.Cells == 0 {
		return
	}
	bands := cutAtMultiples(rows, BlockSize)
	for _, strip := range cutAtMultiples(cols, BlockSize) {
		var inRow []run
		for i := strip.From; i < strip.To; i++ {
			inRow = appendRun(inRow, run{cols[i] % BlockSize, int32(i), 1})
		}
		for _, band := range bands {
			runs := make([]run, 0, band.Len()*len(inRow))
			for i := band.From; i < band.To; i++ {
				for _, r := range inRow {
					runs = append(runs, run{rows[i]%BlockSize*BlockSize + r.From, int32(i*len(cols)) + r.To, r.Length})
				}
			}
			c.Blocks = append(c.Blocks, BlockCut{Row: int(rows[band.From] / BlockSize), Col: int(cols[strip.From] / BlockSize), Runs: runs})
		}
	}
}

// weighAll gives the values that the stencils would, to the bit.
func (l *lattice) weighAll(dst, cells []float32, kind field.Kind) {
	for i := range l.rows {
		down, out := &l.rows[i], dst[i*len(l.cols):][:len(l.cols)]
		north, south := cells[down.offsets[0]:], cells[down.offsets[1]:]
		for k := range l.cols {
			across := &l.cols[k]
			switch corners := down.count * across.count; {
			case corners == 1:
				out[k] = north[across.offsets[0]]
				continue
			case corners == 4 && kind != field.Direction:
				west, east := across.offsets[0], across.offsets[1]
				sum := float64(down.weights[0]*across.weights[0]*float64(north[west])) + float64(down.weights[0]*across.weights[1]*float64(north[east])) +
					(float64(down.weights[1]*across.weights[0]*float64(south[west])) + float64(down.weights[1]*across.weights[1]*float64(south[east])))
				if !math.IsNaN(sum) {
					out[k] = float32(sum)
					continue
				}
			}
			out[k] = weighProduct(down, across, cells, kind)
		}
	}
}

func weighProduct(down, across *tap, cells []float32, kind field.Kind) float32 {
	var s stencil
	for i := range down.count {
		for k := range across.count {
			s.weights[s.count], s.cells[s.count] = down.weights[i]*across.weights[k], down.offsets[i]+across.offsets[k]
			s.count++
		}
	}
	return s.Weigh(cells, kind)
}

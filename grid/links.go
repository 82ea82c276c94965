package grid

import (
	"encoding/binary"
	"iter"
	"math"
)

// links holds the geometry of one patch of an unstructured grid: each cell's outline, and the triangles between centres,
// for interpolation, that have that cell as their first vertex. Cells are numbered by offsetInPatch.
type links struct {
	index int
	// points begins with the centres of the patch's cells. Corners and the centres of other cells follow.
	points []vector
	// cells gives, for each point that is a centre, the cell that it belongs to.
	cells []Cell
	// These hold indexes of points, cell after cell.
	corners   []int32
	triangles [][2]int32
	// A cell's corners and triangles lie between its start and the next.
	starts [patchCells + 1]struct{ corners, triangles int32 }
	parts  tree // down to squares of partSide cells
}

// edges yields the ends of each edge of a cell's outline.
func (l *links) edges(i int) iter.Seq2[vector, vector] {
	return func(yield func(from, to vector) bool) {
		corners := l.corners[l.starts[i].corners:l.starts[i+1].corners]
		for k, corner := range corners {
			if !yield(l.points[corner], l.points[corners[(k+1)%len(corners)]]) {
				return
			}
		}
	}
}

func (l *links) trianglesOf(i int) [][2]int32 {
	return l.triangles[l.starts[i].triangles:l.starts[i+1].triangles]
}

func (l *links) addPoint(v vector, of Cell) int32 {
	l.points, l.cells = append(l.points, v), append(l.cells, of)
	return int32(len(l.points) - 1)
}

func (u *unstructured) linksOf(index int) *links {
	slot := &u.linked[index&(len(u.linked)-1)]
	l := slot.Load()
	if l == nil || l.index != index {
		l = u.link(u.centres.patch(index))
		slot.Store(l)
	}
	return l
}

// linker fills the links of a patch.
type linker struct {
	*links
	patch   *patch
	centres *mesh
	foreign map[Cell]int32
}

func (u *unstructured) link(p *patch) *links {
	l := linker{&links{index: p.index, points: make([]vector, patchCells), cells: make([]Cell, patchCells)}, p, u.centres, map[Cell]int32{}}
	for cell := range p.cells {
		i := offsetInPatch(int(cell.Row), int(cell.Col))
		l.points[i], l.cells[i] = unit(p.position(i)), cell
	}
	var linkCell func(i int)
	if len(u.stored) == 0 {
		linkCell = (&voronoi{linker: &l, neighbours: newNeighbours(u.centres)}).link
	} else {
		linkCell = (&linkReader{linker: &l, data: u.storedLinks(p.index)}).link
	}
	for i := range patchCells {
		if centre := l.points[i]; centre.dot(centre) > 0 { // it is in the grid, and has a position
			linkCell(i)
		}
		l.starts[i+1].corners, l.starts[i+1].triangles = int32(len(l.corners)), int32(len(l.triangles))
	}
	l.parts = make(tree, 0, 2*patchCells/partSide/partSide).grow(p.rectangle, partSide, l.boxRound)
	return l.links
}

// boxRound returns a box round the outlines and the triangles of some cells.
func (l *linker) boxRound(r rectangle) Box {
	box, chord := nowhere, 0.0
	for cell := range r.cells {
		i := offsetInPatch(int(cell.Row), int(cell.Col))
		reach := func(to vector) {
			gap := to.minus(l.points[i])
			chord = max(chord, gap.dot(gap))
		}
		for corner := range l.edges(int(i)) {
			reach(corner)
		}
		for _, others := range l.trianglesOf(int(i)) {
			reach(l.points[others[0]])
			reach(l.points[others[1]])
		}
		if lat, lon := l.patch.position(i); !math.IsNaN(lat) {
			box = box.union(Box{lon, lat, lon, lat})
		}
	}
	return box.reaching(2*math.Asin(min(1, math.Sqrt(chord)/2))/radians + edgeTolerance)
}

// pointOf returns the index of a cell's centre, or -1 if it has none.
func (l *linker) pointOf(cell Cell) int32 {
	if uint(cell.Row) >= uint(l.centres.rows) || uint(cell.Col) >= uint(l.centres.cols) {
		return -1
	}
	p, i := l.centres.find(int(cell.Row), int(cell.Col))
	switch point, isKnown := l.foreign[cell]; {
	case p.lats[i] == noPosition:
		return -1
	case p.index == l.index:
		return int32(i)
	case isKnown:
		return point
	}
	l.foreign[cell] = l.addPoint(unit(p.position(i)), cell)
	return l.foreign[cell]
}

func (l *linker) addTriangle(second, third Cell) {
	if others := [2]int32{l.pointOf(second), l.pointOf(third)}; others[0] >= 0 && others[1] >= 0 {
		l.triangles = append(l.triangles, others)
	}
}

func (u *unstructured) storedLinks(index int) []byte {
	start := uint32(4 * u.centres.patches)
	if index > 0 {
		start = binary.LittleEndian.Uint32(u.stored[4*index-4:])
	}
	return u.stored[start:binary.LittleEndian.Uint32(u.stored[4*index:])]
}

// Most of a cell's neighbours lie within a few rows and columns, and take one byte. docs/grids.md has the rest of the form.
const (
	nearSteps    = 11
	farNeighbour = nearSteps * nearSteps
)

// linkReader decodes a patch's stored links without validating them. Damaged data gives wrong links, but no panic.
type linkReader struct {
	*linker
	data []byte
	seen []int32 // the corners so far
}

func (r *linkReader) unsigned() uint64 {
	value, size := binary.Uvarint(r.data)
	if size <= 0 {
		size = len(r.data)
	}
	r.data = r.data[size:]
	return value
}

func unzigzag(value uint64) int32 { return int32(value>>1) ^ -int32(value&1) }

func (r *linkReader) link(i int) {
	for count := r.unsigned(); count > 0 && len(r.data) > 0; count-- {
		back := r.unsigned()
		if back == 0 || back > uint64(len(r.seen)) {
			lat, lon := r.patch.lats[i]+unzigzag(r.unsigned()), r.patch.lons[i]+unzigzag(r.unsigned())
			r.seen, back = append(r.seen, r.addPoint(unit(float64(lat)/perMicrodegree, float64(lon)/perMicrodegree), Cell{})), 1
		}
		r.corners = append(r.corners, r.seen[len(r.seen)-int(back)])
	}
	for count := r.unsigned(); count > 0 && len(r.data) > 0; count-- {
		r.addTriangle(r.neighbour(r.cells[i]), r.neighbour(r.cells[i]))
	}
}

func (r *linkReader) neighbour(of Cell) Cell {
	code := r.unsigned()
	down, across := code/nearSteps, code%nearSteps
	if code >= farNeighbour {
		down, across = r.unsigned(), r.unsigned()
	}
	return Cell{of.Row + unzigzag(down), of.Col + unzigzag(across)}
}

func appendNeighbour(data []byte, of, neighbour Cell) []byte {
	zigzag := func(step int32) uint64 { return uint64(uint32(step<<1 ^ step>>31)) }
	down, across := zigzag(neighbour.Row-of.Row), zigzag(neighbour.Col-of.Col)
	if down < nearSteps && across < nearSteps {
		return append(data, byte(down*nearSteps+across))
	}
	return binary.AppendUvarint(binary.AppendUvarint(append(data, farNeighbour), down), across)
}

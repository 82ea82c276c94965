package grid

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"isotach/internal/small"
)

// maxDecoded bounds the patches that a grid holds decoded: those of four million cells.
const maxDecoded = 4096

// mesh is a curvilinear grid. An unstructured grid also keeps its centres in one. The exported Mesh is something else: the
// input of Unstructured.
type mesh struct {
	rows, cols      int
	period          int // the columns after which rows close on themselves, or 0
	patches, across int
	data            []byte // the binary form
	decoded         []atomic.Pointer[patch]
	index           func() tree // down to patches
	extent          func() Box
}

var (
	sides     = [4][2]int{{0, 1}, {1, 0}, {0, -1}, {-1, 0}}
	diagonals = [4][2]int{{1, 1}, {1, -1}, {-1, -1}, {-1, 1}}
)

func newMesh(rows, cols, period int) *mesh {
	m := &mesh{rows: rows, cols: cols, period: period, across: small.CeilDiv(cols, patchSide)}
	m.patches = small.CeilDiv(rows, patchSide) * m.across
	m.decoded = newSlots[patch](min(m.patches, maxDecoded))
	m.index = sync.OnceValue(func() tree {
		return make(tree, 0, 2*m.patches).grow(rectangle{0, 0, int32(rows), int32(cols)}, patchSide, func(r rectangle) Box {
			box, reach := m.measured(m.indexOf(int(r.top), int(r.left)))
			return box.reaching(reach + edgeTolerance)
		})
	})
	m.extent = sync.OnceValue(m.findExtent)
	return m
}

// newSlots makes room for at least n patches: a power of two.
func newSlots[T any](n int) []atomic.Pointer[T] {
	size := 1
	for size < n {
		size *= 2
	}
	return make([]atomic.Pointer[T], size)
}

func (m *mesh) marshal() []byte { return slices.Clip(m.data) }

// memory counts centres and areas. Turns, outlines and directions, which few patches get, could make it four times as much.
func (m *mesh) memory() int {
	return len(m.data) + 2*m.patches*int(unsafe.Sizeof(branch{})) + min(m.patches, maxDecoded)*12*patchCells
}

func (m *mesh) indexOf(row, col int) int {
	return int(uint(row)/patchSide)*m.across + int(uint(col)/patchSide)
}

func (m *mesh) rectangleOf(i int) rectangle {
	top, left := i/m.across*patchSide, i%m.across*patchSide
	return rectangle{int32(top), int32(left), int32(min(m.rows, top+patchSide)), int32(min(m.cols, left+patchSide))}
}

func (m *mesh) entry(i int) []byte { return m.data[entriesStart+i*entryBytes:][:entryBytes] }

// extentOf returns where a patch's bytes lie.
func (m *mesh) extentOf(i int) (start, end int) {
	if start = entriesStart + m.patches*entryBytes; i > 0 {
		start = int(binary.LittleEndian.Uint32(m.entry(i - 1)))
	}
	return start, int(binary.LittleEndian.Uint32(m.entry(i)))
}

// measured returns the stored result of measure for a patch, in degrees.
func (m *mesh) measured(i int) (centres Box, reach float64) {
	entry := m.entry(i)
	at := func(k int) float64 { return float64(int32(binary.LittleEndian.Uint32(entry[4+4*k:]))) / perMicrodegree }
	return Box{at(0), at(1), at(2), at(3)}, at(4)
}

// isFull tells, without decoding it, that every cell of a patch has a position.
func (m *mesh) isFull(i int) bool {
	start, _ := m.extentOf(i)
	return m.data[start] == patchSmooth
}

// distinctCols leaves out the columns that repeat others.
func (m *mesh) distinctCols() int32 { return int32(cmp.Or(m.period, m.cols)) }

func (m *mesh) patch(i int) *patch {
	slot := &m.decoded[i&(len(m.decoded)-1)]
	p := slot.Load()
	if p == nil || p.index != i {
		p = &patch{rectangle: m.rectangleOf(i), index: i}
		start, end := m.extentOf(i)
		p.decode(m.data[start:end])
		slot.Store(p)
	}
	return p
}

func (m *mesh) position(row, col int) (lat, lon float64) {
	return m.patch(m.indexOf(row, col)).position(offsetInPatch(row, col))
}

// wrap brings a column into the grid, if its rows close.
func (m *mesh) wrap(col int) int {
	if m.period > 0 && uint(col) >= uint(m.period) {
		return (col%m.period + m.period) % m.period
	}
	return col
}

// find returns a cell's patch and its place there, or nil if the cell is beyond the grid.
func (m *mesh) find(row, col int) (*patch, uint) {
	if col = m.wrap(col); uint(row) >= uint(m.rows) || uint(col) >= uint(m.cols) {
		return nil, 0
	}
	return m.patch(m.indexOf(row, col)), offsetInPatch(row, col)
}

// seen returns a cell's centre as a unit vector in a viewpoint's frame, if the cell is in the grid and has a position.
func (m *mesh) seen(from *viewpoint, row, col int) (v vector, exists bool) {
	p, i := m.find(row, col)
	if p == nil {
		return v, false
	}
	lat, lon := p.position(i)
	if math.IsNaN(lat) {
		return v, false
	}
	return from.see(lat, lon), true
}

func (m *mesh) bounds() Box { return m.extent() }

// findExtent returns the box round all centres. Its longitudes leave out the widest gap between the patches.
func (m *mesh) findExtent() Box {
	all, boxes := nowhere, make([]Box, 0, m.patches)
	widest := 0.0 // a gap up to this wide is only the step from one patch to the next
	for i := range m.patches {
		if box, reach := m.measured(i); !box.isEmpty() {
			box = box.onGlobe()
			boxes = append(boxes, box)
			all.South, all.North, all.East, widest = min(all.South, box.South), max(all.North, box.North), max(all.East, box.East), max(widest, min(reach, 90))
		}
	}
	slices.SortFunc(boxes, func(a, b Box) int { return cmp.Compare(a.West, b.West) })
	reached := all.East - 360
	all.West, all.East = -180, 180
	for _, box := range boxes {
		if gap := box.West - reached; gap > widest {
			widest, all.West, all.East = gap, box.West, tidy(reached+360)
		}
		reached = max(reached, box.East)
	}
	return all
}

func (m *mesh) spacing() float64 { return m.spacingOf(m.areasOf) }

func (m *mesh) spacingOf(areasOf func(*patch) *[patchCells]float32) float64 {
	var areas []float64
	for i := 0; i < m.patches; i++ {
		if start, _ := m.extentOf(i); m.data[start] == patchEmpty {
			continue
		}
		for _, area := range areasOf(m.patch(i)) {
			if area > 0 {
				areas = append(areas, float64(area))
			}
		}
		i += m.patches / 9
	}
	if len(areas) == 0 {
		return 1
	}
	slices.Sort(areas)
	return math.Sqrt(areas[len(areas)/2]) / earthRadius / radians
}

func (m *mesh) narrow(w Window, box Box, stride int) Window {
	box = box.eastward(edgeTolerance)
	var cells []Stretch
	loose, index := box.grown(edgeTolerance), m.index()
	for i := 0; i < len(index); i++ {
		if b := &index[i]; !loose.meets(b.box) {
			i = b.next - 1
		} else if index.isLeaf(i) {
			cells = m.appendInside(cells, b.rectangle, box)
		}
	}
	w.box = &box
	w.enclose(cells, m.period, stride)
	return w
}

// appendInside appends the cells of one patch whose centres lie in a box.
func (m *mesh) appendInside(cells []Stretch, r rectangle, box Box) []Stretch {
	i := m.indexOf(int(r.top), int(r.left))
	centres, reach := m.measured(i)
	box = box.grown(min(edgeTolerance, reach/100))
	switch {
	case !box.meets(centres):
		return cells
	case box.encloses(centres):
		return m.appendPlaced(cells, r)
	}
	return m.appendWhere(cells, r, box)
}

// appendPlaced appends the cells of a rectangle, within one patch, that have a position of their own.
func (m *mesh) appendPlaced(cells []Stretch, r rectangle) []Stretch {
	if r.right > m.distinctCols() || !m.isFull(m.indexOf(int(r.top), int(r.left))) {
		return m.appendWhere(cells, r, Box{-180, -90, 180, 90})
	}
	for row := r.top; row < r.bottom; row++ {
		cells = append(cells, Stretch{row, r.left, r.right})
	}
	return cells
}

func (m *mesh) appendWhere(cells []Stretch, r rectangle, box Box) []Stretch {
	p := m.patch(m.indexOf(int(r.top), int(r.left)))
	for row := r.top; row < r.bottom; row++ {
		for col := r.left; col < min(r.right, m.distinctCols()); col++ {
			switch last := len(cells) - 1; {
			case !box.holds(p.position(offsetInPatch(int(row), int(col)))):
			case last >= 0 && cells[last].Row == row && cells[last].To == col:
				cells[last].To++
			default:
				cells = append(cells, Stretch{row, col, col + 1})
			}
		}
	}
	return cells
}

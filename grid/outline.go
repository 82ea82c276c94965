package grid

import (
	"slices"

	"github.com/paulmach/orb"
)

// CoverCell returns the cells that a cell of another grid overlaps, as Cover does for an area, and that cell's own km².
func (g *Grid) CoverCell(other *Grid, cell Cell) (spans []Span, area float64) {
	if other.CellArea(int(cell.Row), int(cell.Col)) == 0 {
		// It has no position, or else repeats another cell.
		at := other.Nearest(other.Position(int(cell.Row), int(cell.Col)))
		if cell = at.Cells[0]; at.N == 0 {
			return nil, 0
		}
	}
	if area = other.CellArea(int(cell.Row), int(cell.Col)); area == 0 {
		return nil, 0
	}
	return g.shape.cover([]loop{newLoop(other.shape.outline(int(cell.Row), int(cell.Col)))}), area
}

func (p *parallels) rectangle(row int, west, east float64) []orb.Point {
	south, north := -p.y.edges[row+1], -p.y.edges[row]
	return []orb.Point{{west, south}, {east, south}, {east, north}, {west, north}, {west, south}}
}

func (g *rectilinear) outline(row, col int) []orb.Point {
	return g.rectangle(row, g.x.edges[col], g.x.edges[col+1])
}

func (g *reduced) outline(row, col int) []orb.Point {
	p := &g.lines[row]
	west := p.West + float64((float64(col)-0.5)*p.Step)
	return g.rectangle(row, west, west+p.Step)
}

func (m *mesh) outline(row, col int) []orb.Point {
	return anticlockwise(m.ringOf(nil, m.patch(m.indexOf(row, col)), int32(row), int32(col)))
}

func anticlockwise(ring []orb.Point) []orb.Point {
	if orb.Ring(ring).Orientation() == orb.CW {
		slices.Reverse(ring)
	}
	return ring
}

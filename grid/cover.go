package grid

import (
	"cmp"
	"math"
	"slices"

	"github.com/paulmach/orb"
)

// Span is consecutive cells of one row, from Col on.
type Span struct {
	Row, Col int32
	// Overlap is the fraction, in (0, 1], of each cell's area on the sphere that is covered.
	Overlap []float32
}

// Cover returns the cells that an area overlaps, sorted by row and column; none if it lies outside
// the grid. Edges are straight in longitude and latitude. The area should have passed CheckArea.
func (g *Grid) Cover(area orb.MultiPolygon) ([]Span, error) {
	loops, err := flatten(area)
	if err != nil {
		return nil, err
	}
	return g.shape.cover(loops), nil
}

// columns is the cells of one row: those of an axis, or else evenly spaced ones.
type columns struct {
	axis        *axis
	west, width float64
	count       int
}

func (c *columns) edge(i int) float64 {
	if c.axis != nil {
		return c.axis.edges[i]
	}
	return c.west + float64(float64(i)*c.width)
}

// floor returns the last edge that is at most x, or -1.
func (c *columns) floor(x float64) int {
	switch {
	case x < c.edge(0):
		return -1
	case c.axis != nil:
		return c.axis.floor(c.axis.edges, x)
	}
	return int(min(float64(c.count), (x-c.west)/c.width))
}

// trace covers a grid whose rows are parallels, and whose cells lie between west and east.
//
// It applies Green's theorem row by row: each piece of an edge adds or subtracts the area east of it. So only the cells on
// the outline need arithmetic, and a running sum fills those between.
func trace(rows *parallels, columnsOf func(row int) columns, west, east float64, loops []loop) []Span {
	t := tracer{parallels: rows, columnsOf: columnsOf, marks: make([]mark, 0, 128)}
	for _, l := range loops {
		for shift := range l.copies(west, east) {
			for i, to := range l.points[1:] {
				t.edge(l.points[i].Lon()+shift, -l.points[i].Lat(), to.Lon()+shift, -to.Lat())
				if len(t.marks) > 2*t.gathered+marksUngathered {
					t.gather()
				}
			}
		}
	}
	t.gather()
	return spansOf(t.runs())
}

// wholeCell is 1 in the fixed point in which fractions of a cell are summed. Integers make the sums
// independent of order, and exactly zero outside the area. They may wrap on the way.
const wholeCell = 1 << 56

// marksUngathered bounds the memory of an outline that passes through the same cells again and again.
const marksUngathered = 1 << 16

// mark is the signed area that the outline's passage through one cell contributes, in units of 1/wholeCell of a cell.
type mark struct {
	cell   int64 // row<<32 | col
	within int64 // what it adds to this cell
	beyond int64 // what it adds to every cell further east
}

// tracer follows outlines through a grid. Like the grid's axes, x runs east and y south.
type tracer struct {
	*parallels
	columnsOf func(row int) columns
	marks     []mark
	gathered  int // how many marks the last gather left
}

func (t *tracer) edge(x0, y0, x1, y1 float64) {
	sign := int64(1)
	if y0 > y1 {
		x0, y0, x1, y1, sign = x1, y1, x0, y0, -1
	}
	if y0 == y1 {
		return
	}
	xAt := func(y float64) float64 { return x0 + float64((x1-x0)*((y-y0)/(y1-y0))) }
	edges := t.y.edges
	for row := t.y.floor(edges, y0); row < t.y.cells() && edges[row] < y1; row++ {
		if top, bottom := max(y0, edges[row]), min(y1, edges[row+1]); top < bottom {
			t.crossRow(row, xAt(top), top, xAt(bottom), bottom, sign)
		}
	}
}

// crossRow marks the cells of a piece of an edge that lies within one row.
func (t *tracer) crossRow(row int, x0, y0, x1, y1 float64, sign int64) {
	if x0 > x1 {
		x0, y0, x1, y1, sign = x1, y1, x0, y0, -sign
	}
	cols := t.columnsOf(row)
	col := cols.floor(x0)
	for x, y, from := x0, y0, t.depth(row, y0); col < cols.count; col++ {
		nextX, nextY, east := x1, y1, cols.edge(col+1)
		if x1 > east && x1 > x0 {
			nextX = east
			nextY = y0 + float64((y1-y0)*((nextX-x0)/(x1-x0)))
		}
		to := t.depth(row, nextY)
		m := mark{cell: int64(row)<<32 | int64(max(col, 0)), within: sign * (to - from), beyond: sign * (to - from)}
		if col >= 0 {
			centre := x + float64((nextX-x)*centroid(y, nextY))
			m.within = int64(float64(m.beyond) * ((east - centre) / (east - cols.edge(col))))
		}
		t.add(m)
		if nextX == x1 {
			return
		}
		x, y, from = nextX, nextY, to
	}
}

// depth returns the fraction of a row's area that lies north of y.
func (t *tracer) depth(row int, y float64) int64 {
	switch top := t.y.edges[row]; y {
	case top:
		return 0
	case t.y.edges[row+1]:
		return wholeCell
	default:
		sin, versine := sinVersine((y - top) * radians)
		return int64((t.tops[row].cosLat*sin - t.tops[row].sinLat*versine) / t.heights[row] * wholeCell)
	}
}

func (t *tracer) add(m mark) {
	if last := len(t.marks) - 1; last >= 0 && t.marks[last].cell == m.cell {
		t.marks[last].within += m.within
		t.marks[last].beyond += m.beyond
		return
	}
	t.marks = append(t.marks, m)
}

// gather sorts the marks, and leaves one for each cell.
func (t *tracer) gather() {
	all := t.marks
	slices.SortFunc(all, func(a, b mark) int { return cmp.Compare(a.cell, b.cell) })
	t.marks = all[:0]
	for _, m := range all {
		t.add(m)
	}
	t.gathered = len(t.marks)
}

// sineGain returns sin b - sin a, without the cancellation that would spoil it near a pole.
func sineGain(a, b float64) float64 {
	return 2 * math.Cos((a+b)/2*radians) * math.Sin((b-a)/2*radians)
}

// centroid returns how far along the way from latitude a to b, from 0 to 1, the centre of area lies.
func centroid(a, b float64) float64 {
	half := (b - a) / 2 * radians
	lean := half / 3 // 1/half - cot(half), which cancels when half is small
	if math.Abs(half) > 1e-3 {
		lean = 1/half - 1/math.Tan(half)
	}
	return 0.5 - float64(math.Tan((a+b)/2*radians)*lean)/2
}

// run is consecutive cells with one overlap.
type run struct {
	row, col, cells int32
	overlap         int64
}

// runs sums the gathered marks along each row.
func (t *tracer) runs() []run {
	runs := make([]run, 0, 2*len(t.marks))
	var carried int64
	for i, m := range t.marks {
		row, col := int32(m.cell>>32), int32(m.cell)
		next := int32(t.columnsOf(int(row)).count)
		rowGoesOn := i+1 < len(t.marks) && int32(t.marks[i+1].cell>>32) == row
		if rowGoesOn {
			next = int32(t.marks[i+1].cell)
		}
		runs = append(runs, run{row, col, 1, carried + m.within}, run{row, col + 1, next - col - 1, carried + m.beyond})
		carried += m.beyond
		if !rowGoesOn {
			carried = 0
		}
	}
	return runs
}

func spansOf(runs []run) []Span {
	// An edge that lies on a cell's border but for rounding leaves a sliver, which must not bring
	// that cell into a minimum or a maximum.
	var greatest int64
	for _, r := range runs {
		greatest = max(greatest, r.overlap)
	}
	runs = slices.DeleteFunc(runs, func(r run) bool { return r.cells == 0 || r.overlap <= max(greatest>>30, wholeCell>>44) })
	cells := 0
	for _, r := range runs {
		cells += int(r.cells)
	}
	var spans []Span
	overlaps, start := make([]float32, 0, cells), 0
	for i, r := range runs {
		if i == 0 || runs[i-1].row != r.row || runs[i-1].col+runs[i-1].cells != r.col {
			spans, start = append(spans, Span{Row: r.row, Col: r.col}), len(overlaps)
		}
		for range r.cells {
			overlaps = append(overlaps, float32(min(r.overlap, wholeCell))/wholeCell)
		}
		spans[len(spans)-1].Overlap = slices.Clip(overlaps[start:])
	}
	return spans
}

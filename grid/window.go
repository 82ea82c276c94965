package grid

import (
	"fmt"
	"math"
	"slices"

	"isotach/fault"
	"isotach/internal/small"
)

// Box is a range of latitudes and longitudes, edges included. It runs eastward from West to East,
// so it crosses a seam if West is the greater.
type Box struct{ West, South, East, North float64 }

func (b Box) String() string {
	return fmt.Sprintf("west %v, south %v, east %v, north %v", b.West, b.South, b.East, b.North)
}

func (b Box) check() error {
	switch {
	case !(math.Abs(b.South) <= 90 && math.Abs(b.North) <= 90):
		return fault.Invalid.Keyf("box", "latitudes lie between -90 and 90, but this is %s", b)
	case !(math.Abs(b.West) <= MaxLongitude && math.Abs(b.East) <= MaxLongitude):
		return fault.Invalid.Keyf("box", "longitudes lie between -%d and %d, but this is %s", MaxLongitude, MaxLongitude, b)
	case b.South > b.North:
		return fault.Invalid.Keyf("box", "south lies north of north in %s", b)
	}
	return nil
}

// Holds says which of some points are in the box.
func (b Box) Holds(lats, lons []float64) ([]bool, error) {
	if err := b.check(); err != nil {
		return nil, err
	}
	b = b.eastward(onEdge).grown(onEdge)
	inside := make([]bool, len(lats))
	for i, lat := range lats {
		inside[i] = b.holds(lat, lons[i])
	}
	return inside, nil
}

// Window is the rows and columns of a grid that a request selects, in the order of the result. Its
// slices are read-only.
type Window struct {
	Rows, Cols []int32
	// Lats and Lons are those of the rows and columns if the grid is rectilinear, or else nil.
	Lats, Lons []float64
	// Inside says, row by row, which cells have their centres in the box. It is nil where there is no
	// box or the grid is rectilinear, since all have.
	Inside []bool

	// Of a grid that is not rectilinear:
	shape shape
	box   *Box // with East at least West
}

// Window selects the cells whose centres lie in box, and keeps every stride-th row and column from
// the first on. Longitudes ascend from the box's west edge in the box's convention, and no meridian
// comes twice. A nil box is the whole grid as it is stored. Of a grid that is not rectilinear it
// selects the smallest rectangle that holds those cells, which may go over the grid's seam.
func (g *Grid) Window(box *Box, stride int) (Window, error) {
	if stride < 1 {
		return Window{}, fault.Invalid.Keyf("stride", "must be 1 or more, not %d", stride)
	}
	w := Window{Rows: g.indexes[:g.rows], Cols: g.indexes[:g.cols], Lats: g.Lats(), Lons: g.Lons()}
	if !g.IsRectilinear() {
		w.shape = g.shape
	}
	if box != nil {
		if err := box.check(); err != nil {
			return Window{}, err
		}
		w = g.shape.narrow(w, *box, stride)
		if len(w.Rows) == 0 || len(w.Cols) == 0 {
			return Window{}, fault.NotFound.Keyf("box", "no grid point lies within %s; the grid is %s", *box, g)
		}
	}
	w.Rows, w.Cols, w.Lats, w.Lons = thin(w.Rows, stride), thin(w.Cols, stride), thin(w.Lats, stride), thin(w.Lons, stride)
	return w, nil
}

// Positions fills lats and lons, each as long as Cols, with the centres of the window's ith row, on
// any grid. They are NaN for a cell that has none. Longitudes are in the box's convention.
func (w *Window) Positions(i int, lats, lons []float64) {
	if w.shape == nil {
		copy(lons, w.Lons)
		for k := range w.Cols {
			lats[k] = w.Lats[i]
		}
		return
	}
	for k, col := range w.Cols {
		lats[k], lons[k] = w.shape.position(int(w.Rows[i]), int(col))
	}
	if w.box == nil {
		return
	}
	origin := (w.box.West+min(w.box.East, w.box.West+360))/2 - 180 - snapTolerance
	for k, lon := range lons[:len(w.Cols)] {
		if lon < origin || lon >= origin+360 {
			lons[k] = tidy(lon - turnsPast(lon, origin))
		}
	}
}

// Mask says, row by row, which of the window's centres are in a region, on any grid.
func (w *Window) Mask(region Region) []bool {
	if w.shape == nil {
		return region.Mask(w.Lats, w.Lons)
	}
	width := len(w.Cols)
	lats, lons := make([]float64, len(w.Rows)*width), make([]float64, len(w.Rows)*width)
	for i := range w.Rows {
		w.Positions(i, lats[i*width:], lons[i*width:])
	}
	return region.holds(lats, lons)
}

// tidy rounds to 10 decimals, so that 359.9 - 360 is exactly -0.1.
func tidy(degrees float64) float64 { return math.Round(degrees*1e10) / 1e10 }

// eastward returns the box with East at least West.
func (b Box) eastward(tolerance float64) Box {
	if b.East < b.West {
		b.East -= turnsPast(b.East, b.West-tolerance)
	}
	return b
}

// enclose narrows a whole window to the smallest rectangle round some cells. If the grid goes round
// the globe, which it does after period columns, the rectangle may do so too.
func (w *Window) enclose(cells []Stretch, period, stride int) {
	if len(cells) == 0 {
		w.Rows, w.Cols = nil, nil
		return
	}
	top, bottom, changes := cells[0].Row, cells[0].Row, make([]int32, len(w.Cols)+1)
	for _, s := range cells {
		top, bottom = min(top, s.Row), max(bottom, s.Row)
		changes[s.From]++
		changes[s.To]--
	}
	var used []int
	for col, depth := 0, int32(0); col < len(w.Cols); col++ {
		if depth += changes[col]; depth > 0 {
			used = append(used, col)
		}
	}
	first, last := used[0], used[len(used)-1]
	gap := period - (last - first)
	for i := 1; period > 0 && i < len(used); i++ {
		if used[i]-used[i-1] > gap {
			first, last, gap = used[i], used[i-1], used[i]-used[i-1]
		}
	}
	beforeSeam := used[len(used)-1] + 1 - first
	if w.Rows = w.Rows[top : bottom+1]; first <= last {
		w.Cols = w.Cols[first : last+1]
	} else {
		w.Cols = slices.Concat(w.Cols[first:first+beforeSeam], w.Cols[:last+1])
	}

	thinned := func(n int) int { return n/stride + min(1, n%stride) }
	width := thinned(len(w.Cols))
	w.Inside = make([]bool, thinned(len(w.Rows))*width)
	for _, s := range cells {
		i, k := int(s.Row-top), int(s.From)-first
		if k < 0 {
			k = beforeSeam + int(s.From)
		}
		if i%stride == 0 {
			small.Fill(w.Inside[i/stride*width:][thinned(k):thinned(k+int(s.To-s.From))], true)
		}
	}
}

func thin[T any](all []T, stride int) []T {
	if stride == 1 || all == nil {
		return all[:len(all):len(all)]
	}
	kept := make([]T, (len(all)-1)/stride+1)
	for i := range kept {
		kept[i] = all[i*stride]
	}
	return kept
}

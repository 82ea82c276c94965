package grid

import (
	"fmt"
	"math"

	"isotach/fault"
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

// Window is the rows and columns of a grid that a request selects, in the order of the result, with
// their coordinates. Its slices are read-only.
type Window struct {
	Rows, Cols []int32
	Lats, Lons []float64
}

// Window selects the cells whose centres lie in box, and keeps every stride-th row and column from
// the north-west corner on. Longitudes ascend from the box's west edge in the box's convention, and
// no meridian comes twice. A nil box is the whole grid as it is stored.
func (g *Grid) Window(box *Box, stride int) (Window, error) {
	if stride < 1 {
		return Window{}, fault.Invalid.Keyf("stride", "must be 1 or more, not %d", stride)
	}
	w := Window{Rows: g.indexes[:g.Rows()], Cols: g.indexes[:g.Cols()], Lats: g.lats, Lons: g.lons}
	if box != nil {
		if err := box.check(); err != nil {
			return Window{}, err
		}
		start, end := g.y.between(-box.North, -box.South)
		w.Rows, w.Lats = w.Rows[start:end], w.Lats[start:end]
		w.Cols, w.Lons = g.columnsBetween(box.West, box.East)
		if len(w.Rows) == 0 || len(w.Cols) == 0 {
			return Window{}, fault.NotFound.Keyf("box", "no grid point lies within %s; the grid is %s", *box, g)
		}
	}
	return Window{thin(w.Rows, stride), thin(w.Cols, stride), thin(w.Lats, stride), thin(w.Lons, stride)}, nil
}

func (g *Grid) columnsBetween(west, east float64) (cols []int32, lons []float64) {
	if east < west {
		east -= turnsPast(east, west-g.x.tolerance)
	}
	// The box meets the grid in at most two pieces: before the grid's seam, and after it.
	shift := turnsPast(west, g.lons[0])
	start, end := g.x.between(west-shift, east-shift)
	_, resumed := g.x.between(west-shift-360, east-shift-360)
	resumed = min(resumed, start)
	if shift == 0 && resumed == 0 {
		return g.indexes[start:end], g.lons[start:end]
	}
	cols = append(append(make([]int32, 0, end-start+resumed), g.indexes[start:end]...), g.indexes[:resumed]...)
	lons = make([]float64, len(cols))
	for i, col := range cols {
		if i == end-start {
			shift += 360
		}
		lons[i] = g.lons[col]
		if shift != 0 {
			lons[i] = math.Round((lons[i]+shift)*1e10) / 1e10 // so that 359.9 becomes -0.1, to the last digit
		}
	}
	return cols, lons
}

func thin[T any](all []T, stride int) []T {
	if stride == 1 {
		return all[:len(all):len(all)]
	}
	kept := make([]T, (len(all)-1)/stride+1)
	for i := range kept {
		kept[i] = all[i*stride]
	}
	return kept
}

package space

import (
	"slices"
	"sort"
	"weak"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/request"
)

// This file says which cells of a grid a map has.

// MapCells is the cells of a map: a rectangle of a grid's rows and columns. Only those in Present count as part of the map.
type MapCells struct {
	Grid   *grid.Grid
	box    *grid.Box
	Window grid.Window
	Stride int
	// Present lists the places that have a position and lie in the box, in order. It is nil if all do.
	Present []small.Interval
}

func boxOf(edges []float64) *grid.Box {
	if edges == nil {
		return nil
	}
	return &grid.Box{West: edges[0], South: edges[1], East: edges[2], North: edges[3]}
}

// newMapCells applies a request's box, then its window, then its stride.
func newMapCells(g *grid.Grid, r *request.Request, cache *memo.Cache) (s MapCells, err error) {
	if g.Sites() != nil {
		return s, notAMap(g.Sites())
	}
	stride := max(1, r.Stride)
	s = MapCells{Grid: g, box: boxOf(r.Box), Stride: stride}
	if r.Window == nil {
		s.Window, err = g.Window(s.box, stride)
	} else if s.Window, err = g.Window(s.box, 1); err == nil {
		s.Window, err = cutWindow(s.Window, r.Window, stride)
	}
	if err != nil || g.IsRectilinear() {
		return s, fault.Blame("box", err)
	}
	if s.Window.Inside != nil {
		s.Present = stretchesOf([]small.Interval{}, s.Window.Inside)
	} else if rows := positioned(g, cache); rows != nil {
		s.Present = s.within(rows)
	}
	if len(s.Present) == 1 && s.Present[0].Len() == len(s.Window.Rows)*len(s.Window.Cols) {
		s.Present = nil
	}
	return s, nil
}

// cutWindow keeps every stride-th row and column from the top left to the bottom right, which are included.
func cutWindow(w grid.Window, corners []int, stride int) (grid.Window, error) {
	rows, cols := small.Interval{From: corners[0], To: corners[2] + 1}, small.Interval{From: corners[1], To: corners[3] + 1}
	if min(rows.From, cols.From) < 0 || corners[2] < rows.From || corners[3] < cols.From || corners[2] >= len(w.Rows) || corners[3] >= len(w.Cols) {
		return w, fault.Invalid.Keyf("window", "%v is not a top, left, bottom and right within the map's %d rows and %d columns, which count from 0",
			corners, len(w.Rows), len(w.Cols))
	}
	if inside := w.Inside; inside != nil {
		w.Inside = nil
		for _, row := range every(small.CountFrom(0, int32(len(w.Rows))), rows, stride) {
			w.Inside = append(w.Inside, every(inside[int(row)*len(w.Cols):], cols, stride)...)
		}
	}
	w.Rows, w.Lats = every(w.Rows, rows, stride), every(w.Lats, rows, stride)
	w.Cols, w.Lons = every(w.Cols, cols, stride), every(w.Lons, cols, stride)
	return w, nil
}

func every[T any](all []T, part small.Interval, stride int) []T {
	if all == nil {
		return nil
	}
	if all = all[part.From:part.To:part.To]; stride == 1 {
		return all
	}
	kept := make([]T, (len(all)-1)/stride+1)
	for i := range kept {
		kept[i] = all[i*stride]
	}
	return kept
}

// stretchesOf appends the ranges in which flags are set.
func stretchesOf(stretches []small.Interval, flags []bool) []small.Interval {
	for at := 0; ; {
		skipped := slices.Index(flags[at:], true)
		if skipped < 0 {
			return stretches
		}
		from := at + skipped
		if at = from + slices.Index(flags[from:], false); at < from {
			at = len(flags)
		}
		stretches = append(stretches, small.Interval{From: from, To: at})
	}
}

type positionedKey weak.Pointer[grid.Grid]

// positioned returns, for each row of a grid, the columns that have a position. It is nil if all have.
func positioned(g *grid.Grid, cache *memo.Cache) [][]small.Interval {
	key := positionedKey(weak.Make(g))
	rows, known := memo.Get[[][]small.Interval](cache, key)
	if known {
		return rows
	}
	rows = make([][]small.Interval, g.Rows())
	flags, whole := make([]bool, g.Cols()), true
	for row := range rows {
		g.Positioned(row, flags)
		whole = whole && !slices.Contains(flags, false)
		rows[row] = stretchesOf(nil, flags)
	}
	if whole {
		rows = nil
	}
	const bytesOfRow = 64
	cache.Put(key, rows, bytesOfRow*(1+len(rows)))
	return rows
}

// within takes stretches of columns for each row of the grid, and returns them as places of the map. The window's
// columns must ascend.
func (s *MapCells) within(rows [][]small.Interval) []small.Interval {
	cols, places := s.Window.Cols, []small.Interval{}
	for i, row := range s.Window.Rows {
		for _, stored := range rows[row] {
			from, _ := slices.BinarySearch(cols, int32(stored.From))
			to, _ := slices.BinarySearch(cols, int32(stored.To))
			if from < to {
				places = append(places, small.Interval{From: i*len(cols) + from, To: i*len(cols) + to})
			}
		}
	}
	return places
}

// PresentIn calls f for each stretch of Present within the given places.
func (s *MapCells) PresentIn(places small.Interval, f func(small.Interval)) {
	if s == nil || s.Present == nil {
		f(places)
		return
	}
	first := sort.Search(len(s.Present), func(i int) bool { return s.Present[i].To > places.From })
	for _, stretch := range s.Present[first:] {
		if stretch.From >= places.To {
			break
		}
		f(small.Interval{From: max(stretch.From, places.From), To: min(stretch.To, places.To)})
	}
}

func (s *MapCells) CountPresent(places small.Interval) (count int) {
	s.PresentIn(places, func(stretch small.Interval) { count += stretch.Len() })
	return count
}

// Blank overwrites the values of those places that are not in Present.
func (s *MapCells) Blank(values []float32, places small.Interval, with float32) {
	done := 0
	s.PresentIn(places, func(stretch small.Interval) {
		small.Fill(values[done:stretch.From-places.From], with)
		done = stretch.To - places.From
	})
	small.Fill(values[done:places.Len()], with)
}

// Positions fills the latitudes and longitudes of consecutive places.
func (s *MapCells) Positions(lats, lons []float64, first int) {
	width, part := len(s.Window.Cols), s.Window
	for row, col := first/width, first%width; len(lats) > 0; row, col = row+1, 0 {
		n := min(len(lats), width-col)
		if part.Cols = s.Window.Cols[col : col+n]; part.Lons != nil {
			part.Lons = s.Window.Lons[col : col+n]
		}
		part.Positions(row, lats[:n], lons[:n])
		lats, lons = lats[n:], lons[n:]
	}
}

// digest is the same for maps whose cells have the same positions.
type digest [16]byte

func (s *MapCells) Digest() digest {
	id, w := s.Grid.ID(), &s.Window
	numbers := []float64{float64(len(w.Rows))}
	if s.box != nil && w.Lons == nil { // it sets the convention of the longitudes
		numbers = append(numbers, s.box.West, s.box.East)
	}
	return xxh3.Hash128(slices.Concat(
		id[:], arrow.GetBytes(slices.Concat(w.Rows, w.Cols)), arrow.GetBytes(slices.Concat(numbers, w.Lats, w.Lons)),
	)).Bytes()
}

// IsWhole reports whether the map has all of its grid, in the order in which that is stored.
func (s *MapCells) IsWhole() bool {
	w := &s.Window
	return len(w.Rows) == s.Grid.Rows() && len(w.Cols) == s.Grid.Cols() && w.Cols[0] == 0
}

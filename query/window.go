package query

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
)

// This file says which cells of a grid a map has.

// sheet is the cells of a map: a rectangle of a grid's rows and columns, of which not all need count.
type sheet struct {
	grid   *grid.Grid
	box    *grid.Box
	window grid.Window
	stride int
	// present lists the places that have a position and lie in the box, in order. It is nil if all do.
	present []interval
}

func boxOf(edges []float64) *grid.Box {
	if edges == nil {
		return nil
	}
	return &grid.Box{West: edges[0], South: edges[1], East: edges[2], North: edges[3]}
}

// newSheet applies a request's box, then its window, then its stride.
func newSheet(g *grid.Grid, r *Request, cache *memo.Cache) (s sheet, err error) {
	stride := max(1, r.Stride)
	s = sheet{grid: g, box: boxOf(r.Box), stride: stride}
	if r.Window == nil {
		s.window, err = g.Window(s.box, stride)
	} else if s.window, err = g.Window(s.box, 1); err == nil {
		s.window, err = cutWindow(s.window, r.Window, stride)
	}
	if err != nil || g.IsRectilinear() {
		return s, blame("box", err)
	}
	if s.window.Inside != nil {
		s.present = stretchesOf([]interval{}, s.window.Inside)
	} else if rows := positioned(g, cache); rows != nil {
		s.present = s.within(rows)
	}
	if len(s.present) == 1 && s.present[0].len() == len(s.window.Rows)*len(s.window.Cols) {
		s.present = nil
	}
	return s, nil
}

// cutWindow keeps every stride-th row and column from the top left to the bottom right, which are included.
func cutWindow(w grid.Window, corners []int, stride int) (grid.Window, error) {
	rows, cols := interval{corners[0], corners[2] + 1}, interval{corners[1], corners[3] + 1}
	if min(rows.from, cols.from) < 0 || corners[2] < rows.from || corners[3] < cols.from || corners[2] >= len(w.Rows) || corners[3] >= len(w.Cols) {
		return w, fault.Invalid.Keyf("window", "%v is not a top, left, bottom and right within the map's %d rows and %d columns, which count from 0",
			corners, len(w.Rows), len(w.Cols))
	}
	if inside := w.Inside; inside != nil {
		w.Inside = nil
		for _, row := range every(countFrom(0, int32(len(w.Rows))), rows, stride) {
			w.Inside = append(w.Inside, every(inside[int(row)*len(w.Cols):], cols, stride)...)
		}
	}
	w.Rows, w.Lats = every(w.Rows, rows, stride), every(w.Lats, rows, stride)
	w.Cols, w.Lons = every(w.Cols, cols, stride), every(w.Lons, cols, stride)
	return w, nil
}

func every[T any](all []T, part interval, stride int) []T {
	if all == nil {
		return nil
	}
	if all = all[part.from:part.to:part.to]; stride == 1 {
		return all
	}
	kept := make([]T, (len(all)-1)/stride+1)
	for i := range kept {
		kept[i] = all[i*stride]
	}
	return kept
}

// stretchesOf appends the ranges in which flags are set.
func stretchesOf(stretches []interval, flags []bool) []interval {
	for at := 0; ; {
		skipped := slices.Index(flags[at:], true)
		if skipped < 0 {
			return stretches
		}
		from := at + skipped
		if at = from + slices.Index(flags[from:], false); at < from {
			at = len(flags)
		}
		stretches = append(stretches, interval{from, at})
	}
}

type positionedKey weak.Pointer[grid.Grid]

// positioned returns, for each row of a grid, the columns that have a position. It is nil if all have.
func positioned(g *grid.Grid, cache *memo.Cache) [][]interval {
	key := positionedKey(weak.Make(g))
	rows, known := memo.Get[[][]interval](cache, key)
	if known {
		return rows
	}
	rows = make([][]interval, g.Rows())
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

// within turns columns of the grid's rows into places of a window whose columns ascend.
func (s *sheet) within(rows [][]interval) []interval {
	cols, places := s.window.Cols, []interval{}
	for i, row := range s.window.Rows {
		for _, stored := range rows[row] {
			from, _ := slices.BinarySearch(cols, int32(stored.from))
			to, _ := slices.BinarySearch(cols, int32(stored.to))
			if from < to {
				places = append(places, interval{i*len(cols) + from, i*len(cols) + to})
			}
		}
	}
	return places
}

// presentIn calls f for each stretch of some places that counts.
func (s *sheet) presentIn(places interval, f func(interval)) {
	if s == nil || s.present == nil {
		f(places)
		return
	}
	first := sort.Search(len(s.present), func(i int) bool { return s.present[i].to > places.from })
	for _, stretch := range s.present[first:] {
		if stretch.from >= places.to {
			break
		}
		f(interval{max(stretch.from, places.from), min(stretch.to, places.to)})
	}
}

func (s *sheet) countPresent(places interval) (count int) {
	s.presentIn(places, func(stretch interval) { count += stretch.len() })
	return count
}

// blank overwrites the values of those places that do not count.
func (s *sheet) blank(values []float32, places interval, with float32) {
	done := 0
	s.presentIn(places, func(stretch interval) {
		small.Fill(values[done:stretch.from-places.from], with)
		done = stretch.to - places.from
	})
	small.Fill(values[done:places.len()], with)
}

// positions fills the latitudes and longitudes of consecutive places.
func (s *sheet) positions(lats, lons []float64, first int) {
	width, part := len(s.window.Cols), s.window
	for row, col := first/width, first%width; len(lats) > 0; row, col = row+1, 0 {
		n := min(len(lats), width-col)
		if part.Cols = s.window.Cols[col : col+n]; part.Lons != nil {
			part.Lons = s.window.Lons[col : col+n]
		}
		part.Positions(row, lats[:n], lons[:n])
		lats, lons = lats[n:], lons[n:]
	}
}

// digest is the same for sheets whose cells have the same positions.
type digest [16]byte

func (s *sheet) digest() digest {
	id, w := s.grid.ID(), &s.window
	numbers := []float64{float64(len(w.Rows))}
	if s.box != nil && w.Lons == nil { // it sets the convention of the longitudes
		numbers = append(numbers, s.box.West, s.box.East)
	}
	return xxh3.Hash128(slices.Concat(
		id[:], arrow.GetBytes(slices.Concat(w.Rows, w.Cols)), arrow.GetBytes(slices.Concat(numbers, w.Lats, w.Lons)),
	)).Bytes()
}

// isWhole reports whether the sheet has all of its grid, in the order in which that is stored.
func (s *sheet) isWhole() bool {
	w := &s.window
	return len(w.Rows) == s.grid.Rows() && len(w.Cols) == s.grid.Cols() && w.Cols[0] == 0
}

package query

import (
	"slices"

	"isotach/grid"
	"isotach/internal/memo"
	"isotach/tiling"
)

// newMap returns the map that a request asks for of data on a grid. Unless mixed is set, all fields are on that grid.
func newMap(r *Request, own *grid.Grid, onto *regridding, mixed bool, cache *memo.Cache) (space, error) {
	if onto == nil {
		return newBoxSpace(own, r, cache)
	}
	g, err := onto.target(own, boxOf(r.Box))
	if err != nil {
		return nil, blame("grid", err)
	}
	box, err := newBoxSpace(g, r, cache)
	if err != nil || !mixed && sameGrid(g, own) {
		return box, err
	}
	return &regridSpace{boxSpace: box, nearest: r.Interpolation == "nearest", digest: box.digest(), memo: cache}, nil
}

// storedLayout returns the tiles of a space that is a whole grid, as it is stored.
func storedLayout(where space) (layout tiling.Map, isWhole bool) {
	box, isBox := where.(*boxSpace)
	if !isBox || box.present != nil || !box.isWhole() {
		return layout, false
	}
	return box.extent.layout, true
}

// isRegridded reports whether a map's values are interpolated from other grids.
func isRegridded(where space) bool {
	_, is := where.(*regridSpace)
	return is
}

// samePlaces reports whether two maps have the same cells, or two lists the same points.
func samePlaces(a, b *geography) bool {
	if a.isMap() && b.isMap() {
		return a.digest() == b.digest()
	}
	return !a.isMap() && !b.isMap() && a.lats != nil && slices.Equal(a.lats, b.lats) && slices.Equal(a.lons, b.lons)
}

// Cells is those of a map that its table has, in order.
type Cells struct {
	sheet
	before []int // the number of them before each stretch, and then of all
}

// cellsInTable returns the cells that a request's box, window and stride select of a grid.
func cellsInTable(g *grid.Grid, r *Request, cache *memo.Cache) (*Cells, error) {
	s, err := newSheet(g, r, cache)
	if s.present == nil {
		s.present = []interval{{0, len(s.window.Rows) * len(s.window.Cols)}}
	}
	c := &Cells{s, []int{0}}
	for i, stretch := range s.present {
		c.before = append(c.before, c.before[i]+stretch.len())
	}
	return c, err
}

// Len returns their number.
func (c *Cells) Len() int { return c.before[len(c.present)] }

// Positions fills the latitudes and longitudes of consecutive ones.
func (c *Cells) Positions(lats, lons []float64, first int) {
	i, _ := slices.BinarySearch(c.before, first+1)
	for i--; len(lats) > 0; i++ {
		n := min(len(lats), c.before[i+1]-first)
		c.positions(lats[:n], lons[:n], c.present[i].from+first-c.before[i])
		lats, lons, first = lats[n:], lons[n:], first+n
	}
}

package space

import (
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/request"
)

// NewMap returns the map that a request asks for of data on a grid. Unless mixed is set, all fields are on that grid.
func NewMap(r *request.Request, own *grid.Grid, onto *Regridding, mixed bool, cache *memo.Cache) (Space, error) {
	if onto == nil || own.Sites() != nil {
		return newBoxSpace(own, r, cache)
	}
	g, err := onto.target(own, boxOf(r.Box))
	if err != nil {
		return nil, fault.Blame("grid", err)
	}
	box, err := newBoxSpace(g, r, cache)
	if err != nil || !mixed && grid.Same(g, own) {
		return box, err
	}
	return newRegridSpace(box, own, methodOf(r), cache)
}

// IsRegridded reports whether a map's values are interpolated from other grids.
func IsRegridded(where Space) bool {
	_, is := where.(*regridSpace)
	return is
}

// SamePlaces reports whether two maps have the same cells, or two lists the same points.
func SamePlaces(a, b *Places) bool {
	if a.IsMap() && b.IsMap() {
		return a.Digest() == b.Digest()
	}
	return !a.IsMap() && !b.IsMap() && a.Lats != nil && slices.Equal(a.Lats, b.Lats) && slices.Equal(a.Lons, b.Lons)
}

// Cells lists the cells of a map that appear in its table, in order.
type Cells struct {
	MapCells
	before []int // the number of cells before each stretch of Present, and then the total
}

// CellsInTable returns the cells that a request's box, window and stride select of a grid.
func CellsInTable(g *grid.Grid, r *request.Request, cache *memo.Cache) (*Cells, error) {
	s, err := newMapCells(g, r, cache)
	if s.Present == nil {
		s.Present = []small.Interval{{From: 0, To: len(s.Window.Rows) * len(s.Window.Cols)}}
	}
	c := &Cells{s, []int{0}}
	for i, stretch := range s.Present {
		c.before = append(c.before, c.before[i]+stretch.Len())
	}
	return c, err
}

// Len returns the number of cells.
func (c *Cells) Len() int { return c.before[len(c.Present)] }

// Positions fills the latitudes and longitudes of consecutive cells, from the cell first on.
func (c *Cells) Positions(lats, lons []float64, first int) {
	i, _ := slices.BinarySearch(c.before, first+1)
	for i--; len(lats) > 0; i++ {
		n := min(len(lats), c.before[i+1]-first)
		c.MapCells.Positions(lats[:n], lons[:n], c.Present[i].From+first-c.before[i])
		lats, lons, first = lats[n:], lons[n:], first+n
	}
}

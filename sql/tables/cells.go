package tables

import (
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/grid"
	"isotach/internal/buffer"
	"isotach/internal/small"
	"isotach/query"
	"isotach/query/places"
	"isotach/sql/filter"
)

// cells is the part of a grid that is read, in row-major order: a box, or a few cells that lie far apart.
type cells struct {
	grid *grid.Grid
	size int
	// exact is set if every one of them meets the conditions on lat and lon.
	exact bool
	// lats and lons are the axes of the box, or the position of each point.
	lats, lons []float64
	box        []float64 // nil for the whole grid, and for points
	points     *places.Points
	// A grid that is not rectilinear has these instead, and lats and lons are just its bounds.
	window  []int
	located *query.Cells
}

// narrow makes a request read these cells.
func (c *cells) narrow(r *query.Request) {
	r.Box, r.Points, r.Window = c.box, c.points, c.window
	r.Packed = true
}

// cellsPerPoint is about how many cells of a box cost as much to read as one point.
const cellsPerPoint = 16

func (p *picker) cellsOf(g *grid.Grid) *cells {
	for _, known := range p.grids {
		if known.grid.ID() == g.ID() {
			return known
		}
	}
	c := p.selectCells(g)
	p.grids = append(p.grids, c)
	return c
}

func (p *picker) selectCells(g *grid.Grid) *cells {
	lat, lon := p.column(Lat), p.column(Lon)
	tested := slices.Contains(p.tested, lat) || slices.Contains(p.tested, lon)
	if !g.IsRectilinear() {
		return p.selectWindow(g, tested)
	}
	if !tested {
		return &cells{grid: g, size: g.Rows() * g.Cols(), exact: true, lats: g.Lats(), lons: g.Lons()}
	}
	rows, cols := along(p.where, lat, g.Lats(), -1), along(p.where, lon, g.Lons(), 1)
	if len(rows) == 0 || len(cols) == 0 {
		return &cells{grid: g, exact: true}
	}
	c := enclose(g, rows, cols)
	if c.exact = len(rows)*len(cols) == c.size && !p.pairsLatWithLon(); c.exact && c.size > 1 { // one cell is quicker as a point
		return c
	}
	points := &places.Points{}
	for _, row := range rows {
		for _, col := range along(p.where.Given(lat, g.Lats()[row]), lon, g.Lons(), 1) {
			points.Lat, points.Lon = append(points.Lat, g.Lats()[row]), append(points.Lon, g.Lons()[col])
			if len(points.Lat) > max(1, c.size/cellsPerPoint) || g.Nearest(g.Lats()[row], g.Lons()[col]).Cells[0] != (grid.Cell{Row: int32(row), Col: int32(col)}) {
				return c
			}
		}
	}
	return &cells{grid: g, size: len(points.Lat), exact: true, lats: points.Lat, lons: points.Lon, points: points}
}

// selectWindow selects, on a grid that is not rectilinear, the rows and columns around the cells within the conditions'
// bounds. The request gets a window and not a box, which would change the longitudes to its own convention.
func (p *picker) selectWindow(g *grid.Grid, tested bool) *cells {
	bounds := g.Bounds()
	c := &cells{grid: g, exact: !tested, lats: []float64{bounds.North, bounds.South}, lons: []float64{bounds.West, bounds.East}}
	if tested {
		south, north := p.where.Bounds(p.column(Lat))
		west, east := p.where.Bounds(p.column(Lon))
		if south, north = max(-90, south), min(90, north); south > north || west > east {
			return &cells{grid: g, exact: true}
		}
		if !(east-west < 360) || max(-west, east) > grid.MaxLongitude {
			west, east = -180, 180
		}
		w, err := g.Window(&grid.Box{West: west, South: south, East: east, North: north}, 1)
		if err != nil { // no cell lies there
			return &cells{grid: g, exact: true}
		}
		c.window = []int{int(w.Rows[0]), int(slices.Min(w.Cols)), int(w.Rows[len(w.Rows)-1]), int(slices.Max(w.Cols))}
	}
	c.located, _ = query.CellsOf(g, &query.Request{Window: c.window}) // the window is the grid's own
	c.size = c.located.Len()
	return c
}

// pairsLatWithLon reports whether a condition looks at both, so that its cells may not form a box.
func (p *picker) pairsLatWithLon() bool {
	for _, c := range p.where.Conjuncts() {
		if columns := c.Columns(); slices.Contains(columns, p.column(Lat)) && slices.Contains(columns, p.column(Lon)) {
			return true
		}
	}
	return false
}

// along returns the indexes of the coordinates that may meet the conditions. sign is 1 if the coordinates
// ascend, and -1 if they descend.
func along(where filter.Condition, column int, coordinates []float64, sign float64) (indexes []int) {
	from, to := where.Bounds(column)
	if sign < 0 {
		from, to = -to, -from
	}
	row := filter.NewRow(column + 1)
	first := sort.Search(len(coordinates), func(i int) bool { return sign*coordinates[i] >= from })
	for i := first; i < len(coordinates) && sign*coordinates[i] <= to; i++ {
		if row.Set(column, coordinates[i]); where.MayHold(&row) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// enclose returns the smallest box around some rows and columns.
func enclose(g *grid.Grid, rows, cols []int) *cells {
	c := &cells{grid: g, lats: g.Lats()[rows[0] : rows[len(rows)-1]+1], lons: g.Lons()[cols[0] : cols[len(cols)-1]+1]}
	box := grid.Box{West: c.lons[0], South: c.lats[len(c.lats)-1], East: c.lons[len(c.lons)-1], North: c.lats[0]}
	// If a grid repeats its first meridian as its last column, no box selects that column, so the whole grid is read.
	if window, err := g.Window(&box, 1); err == nil && spans(window.Rows, rows) && spans(window.Cols, cols) {
		c.box = []float64{box.West, box.South, box.East, box.North}
	} else {
		c.lats, c.lons = g.Lats(), g.Lons()
	}
	c.size = len(c.lats) * len(c.lons)
	return c
}

// spans reports whether a window has just the indexes from the first that is wanted to the last.
func spans(window []int32, wanted []int) bool {
	first, last := wanted[0], wanted[len(wanted)-1]
	return len(window) == last-first+1 && int(window[0]) == first && int(window[len(window)-1]) == last
}

// fill writes the latitudes or longitudes of consecutive cells.
func (c *cells) fill(dst []float64, role Role, first int) {
	switch {
	case c.located != nil:
		unwanted := buffer.New(len(dst) * arrow.Float64SizeBytes)
		defer unwanted.Release()
		if other := arrow.GetData[float64](unwanted.Bytes()); role == Lat {
			c.located.Positions(dst, other, first)
		} else {
			c.located.Positions(other, dst, first)
		}
	case c.points != nil && role == Lat:
		copy(dst, c.lats[first:])
	case c.points != nil:
		copy(dst, c.lons[first:])
	default:
		width := len(c.lons)
		for row, col := first/width, first%width; len(dst) > 0; row, col = row+1, 0 {
			n := min(len(dst), width-col)
			if role == Lat {
				small.Fill(dst[:n], c.lats[row])
			} else {
				copy(dst[:n], c.lons[col:])
			}
			dst = dst[n:]
		}
	}
}

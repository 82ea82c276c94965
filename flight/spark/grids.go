package spark

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/decimal"
	"isotach/internal/small"
)

// mostCells bounds what one field can make the gateway allocate.
const mostCells = 1 << 27

// namedGrids returns the grids that the rows may lie on: those of the option grid, or else of the dataset that the
// DataFrame was read from. If it returns none, each field's grid is inferred from its rows.
func (s *server) namedGrids(ctx context.Context, c *columns, o options) (grids []*grid.Grid, err error) {
	text := o["grid"]
	if strings.HasPrefix(text, "{") {
		var axes struct{ Lat, Lon []float64 }
		if json.Unmarshal([]byte(text), &axes) != nil {
			return nil, fault.Invalid.Keyf("grid", `give the name of a dataset, or axes as in {"lat": [31, 30], "lon": [114, 115]}`)
		}
		g, err := c.gridOf(axes.Lat, axes.Lon)
		return []*grid.Grid{g}, fault.Blame("grid", err)
	}
	if text == "" {
		if text = c.notes("lat")[gridNote]; text == "" {
			return nil, nil
		}
	}
	tables, err := s.planner.StoredTables(ctx, text, 0)
	for _, t := range tables {
		for _, g := range t.Grids {
			grids = grid.With(grids, g)
		}
	}
	if err == nil && grids == nil {
		err = fault.Invalid.Errorf("%s has no grid", text)
	}
	return grids, fault.Blame("grid", err)
}

// gridOf returns the grid of every latitude by every longitude that occurs.
func (c *columns) gridOf(lats, lons []float64) (*grid.Grid, error) {
	lats, lons = c.axisOf("lat", lats), c.axisOf("lon", lons)
	if len(lats)*len(lons) > mostCells {
		return nil, fault.TooLarge.Errorf("%d latitudes by %d longitudes are more than the %d cells that a field may have: are the rows scattered points? "+
			"If they are the cells of a projected grid, name a dataset that has it with the option grid", len(lats), len(lons), mostCells)
	}
	slices.Reverse(lats)
	return grid.Rectilinear(lats, acrossSeam(lons))
}

// axisOf returns the different values of a coordinate in ascending order. A float becomes the decimal that it prints as.
func (c *columns) axisOf(name string, values []float64) []float64 {
	seen := map[float64]struct{}{}
	for i, value := range values {
		if i == 0 || value != values[i-1] {
			seen[value] = struct{}{}
		}
	}
	axis := slices.Sorted(maps.Keys(seen))
	if c.find(name).Type == "float" {
		return small.Collect(axis, func(value float64) float64 { return decimal.Widen(float32(value)) })
	}
	return axis
}

// acrossSeam reorders the ascending longitudes of a region that crosses the seam at 0 or 180 degrees, so that they start
// at its western edge: 0, 10, 340, 350 becomes 340, 350, 360, 370.
func acrossSeam(lons []float64) []float64 {
	if len(lons) < 3 {
		return lons
	}
	west := 1
	for i := 2; i < len(lons); i++ {
		if lons[i]-lons[i-1] > lons[west]-lons[west-1] {
			west = i
		}
	}
	if seam := 360 - (lons[len(lons)-1] - lons[0]); seam <= 0 || seam >= (lons[west]-lons[west-1])/1.5 {
		return lons
	}
	return slices.Concat(lons[west:], small.Collect(lons[:west], func(lon float64) float64 { return math.Round((lon+360)*1e10) / 1e10 }))
}

// sameDegrees is how far a row's position may be from a cell's centre. It allows for rounding to float32.
const sameDegrees = 2e-5

// locate appends the cell of each position. It stops at the first that has none.
func locate(cells []int32, g *grid.Grid, lats, lons []float64) []int32 {
	find := warpedFinder(g)
	if g.IsRectilinear() {
		find = rectilinearFinder(g)
	}
	next := 0
	for i, lat := range lats {
		// Rows mostly come in the order of their cells.
		if ownLat, ownLon := g.Position(next/g.Cols(), next%g.Cols()); ownLat != lat || ownLon != lons[i] {
			row, col := find(lat, lons[i])
			ownLat, ownLon = g.Position(row, col)
			if !(math.Abs(ownLat-lat) <= sameDegrees && math.Abs(math.Remainder(ownLon-lons[i], 360)) <= sameDegrees) {
				break
			}
			next = row*g.Cols() + col
		}
		cells, next = append(cells, int32(next)), (next+1)%(g.Rows()*g.Cols())
	}
	return cells
}

// finder returns the only cell that may lie at a position.
type finder func(lat, lon float64) (row, col int)

func warpedFinder(g *grid.Grid) finder {
	return func(lat, lon float64) (row, col int) {
		cell := g.Nearest(lat, lon).Cells[0]
		return int(cell.Row), int(cell.Col)
	}
}

// rectilinearFinder does not use Grid.Nearest, which cannot tell the last column from the first if both lie on one
// meridian, such as 0 and 360.
func rectilinearFinder(g *grid.Grid) finder {
	lats, lons := g.Lats(), g.Lons()
	west, east := lons[0]-sameDegrees, lons[len(lons)-1]+sameDegrees
	return func(lat, lon float64) (row, col int) {
		if lon < west || lon > east {
			lon -= 360 * math.Floor((lon-west)/360)
		}
		return sort.Search(len(lats)-1, func(i int) bool { return (lats[i]+lats[i+1])/2 <= lat }),
			sort.Search(len(lons)-1, func(i int) bool { return (lons[i]+lons[i+1])/2 >= lon })
	}
}

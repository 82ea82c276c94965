package grid

import (
	"math"
	"math/rand/v2"

	"github.com/paulmach/orb"
)

// chart is a grid with its projection in closed form, against which it is tested.
type chart struct {
	*Grid
	centre func(row, col float64) (lat, lon float64)
	// slack is the part of a cell by which bilinear cells differ from the projection's curved ones.
	slack float64
	wraps bool
}

func positions(rows, cols int, centre func(row, col int) (lat, lon float64)) (lats, lons []float64) {
	for i := range rows * cols {
		lat, lon := centre(i/cols, i%cols)
		lats, lons = append(lats, lat), append(lons, lon)
	}
	return lats, lons
}

func newChart(rows, cols int, slack float64, centre func(row, col float64) (lat, lon float64)) chart {
	g := must(Projected(rows, cols, func(row, col int) (lat, lon float64) { return centre(float64(row), float64(col)) }))
	return chart{Grid: g, centre: centre, slack: slack}
}

// stereographic has a pole at a row and a column, and steps of so many degrees there.
func stereographic(pole, poleRow, poleCol, step float64) func(row, col float64) (lat, lon float64) {
	return func(row, col float64) (lat, lon float64) {
		x, y := (col-poleCol)*step*radians, (poleRow-row)*step*radians
		return pole * (90 - 2*math.Atan(math.Hypot(x, y)/2)/radians), 25 + math.Atan2(x, -pole*y)/radians
	}
}

// lambert touches the globe at 38.5N, and has its middle there.
func lambert(rows, cols int, middleLon, kilometres float64) func(row, col float64) (lat, lon float64) {
	n, touch := math.Sin(38.5*radians), 1/math.Tan(38.5*radians)
	return func(row, col float64) (lat, lon float64) {
		x, y := (col-float64(cols)/2)*kilometres/earthRadius, touch+(row-float64(rows)/2)*kilometres/earthRadius
		tan := math.Tan((45-38.5/2)*radians) * math.Pow(math.Hypot(x, y)/touch, 1/n)
		return 90 - 2*math.Atan(tan)/radians, middleLon + math.Atan2(x, y)/n/radians
	}
}

// tilted is a latitude-longitude grid whose equator is lifted by 50 degrees.
func tilted(north, step float64) func(row, col float64) (lat, lon float64) {
	sin, cos := math.Sincos(50 * radians)
	return func(row, col float64) (lat, lon float64) {
		v := unit(north-row*step, col*step)
		return vector{cos*v.x - sin*v.z, v.y, sin*v.x + cos*v.z}.position()
	}
}

// disc is the globe seen from afar, with space in the corners.
func disc(row, col float64) (lat, lon float64) {
	y, z := (col-74.5)/70, (74.5-row)/70
	lat, lon = vector{math.Sqrt(1 - y*y - z*z), y, z}.position()
	return lat, lon + 140
}

func closed(c chart) chart {
	c.wraps = true
	return c
}

var charts = map[string]chart{
	"Lambert, fine":               newChart(130, 170, 2e-4, lambert(130, 170, -97.5, 3)),
	"Lambert, over 180":           newChart(65, 93, 3e-3, lambert(65, 93, 178, 80)),
	"north pole at a centre":      newChart(70, 81, 3e-3, stereographic(1, 33, 40, 0.5)),
	"south pole at a corner":      newChart(64, 64, 3e-3, stereographic(-1, 31.5, 31.5, 0.5)),
	"north pole beside an edge":   newChart(40, 50, 3e-3, stereographic(1, -0.2, 20.3, 0.2)),
	"rotated, round the globe":    closed(newChart(81, 180, 2e-2, tilted(80, 2))),
	"rotated, repeating a column": closed(newChart(41, 181, 2e-2, tilted(40, 2))),
}

func octahedral(n int) *Grid {
	rows := make([]Parallel, 2*n)
	for i, lat := range gaussianLats(2 * n) {
		count := 20 + 4*min(i, 2*n-1-i)
		rows[i] = Parallel{Lat: lat, Step: 360 / float64(count), Count: count}
	}
	return must(Reduced(rows))
}

// octant is thinned towards the pole, as the aviation grids are.
func octant() *Grid {
	rows := make([]Parallel, 19)
	for i := range rows {
		rows[i] = Parallel{Lat: 90 - 5*float64(i), West: -30, Step: 90 / float64(i+1), Count: i + 2}
	}
	return must(Reduced(rows))
}

// irregularGrids has one of each kind that is not rectilinear.
func irregularGrids() map[string]*Grid {
	all := map[string]*Grid{"octahedral": octahedral(24), "octant": octant(), "disc": newChart(150, 150, 0, disc).Grid}
	for name, c := range charts {
		all[name] = c.Grid
	}
	return all
}

// anywhereOn returns a cell that has an area.
func anywhereOn(r *rand.Rand, g *Grid) (row, col int) {
	for {
		if row, col = r.IntN(g.Rows()), r.IntN(g.Cols()); g.CellArea(row, col) > 0 {
			return row, col
		}
	}
}

func world() orb.MultiPolygon { return orb.MultiPolygon{{box(-180, -90, 180, 90)}} }

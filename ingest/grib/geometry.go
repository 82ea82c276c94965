package grib

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/ingest/grib/eccodes"
)

// Bits of the scanning mode.
const (
	scansWestward  = 0x80
	scansNorthward = 0x40
	scansColumns   = 0x20
	scansAlternate = 0x10
	scansStaggered = 0x0f
)

// geometry is what a message says of its grid. Angles are degrees, and a step that is not given is 0.
type geometry struct {
	rows, cols               int
	north, south, west, east float64
	latStep, lonStep         float64
	gaussian                 int // latitudes in a hemisphere, or 0
	scanning                 int
	precision                float64 // of the angles
}

func readGeometry(m message) (geometry, error) {
	kind := m.Text("gridType")
	if err := checkGridType(m, kind); err != nil {
		return geometry{}, err
	}
	g := geometry{
		rows: m.Int("Nj"), cols: m.Int("Ni"), scanning: m.Int("scanningMode"), precision: 1e-6,
		north: m.Float("latitudeOfFirstGridPointInDegrees"), south: m.Float("latitudeOfLastGridPointInDegrees"),
		west: m.Float("longitudeOfFirstGridPointInDegrees"), east: m.Float("longitudeOfLastGridPointInDegrees"),
	}
	if m.edition == 1 {
		g.precision = 1e-3
		g.scanning &= scansWestward | scansNorthward | scansColumns
	}
	if g.scanning&scansNorthward != 0 {
		g.north, g.south = g.south, g.north
	}
	if g.scanning&scansWestward != 0 {
		g.west, g.east = g.east, g.west
	}
	g.lonStep = statedStep(m, "iDirectionIncrement")
	if kind == "regular_gg" {
		g.gaussian = cmp.Or(m.Int("N"), -1)
	} else {
		g.latStep = statedStep(m, "jDirectionIncrement")
	}
	switch {
	case g.rows < 1 || g.cols < 1 || g.rows > maxCells || g.cols > maxCells || g.rows*g.cols != m.Int("numberOfDataPoints"):
		return g, damaged("its grid of %d x %d does not have the %d points that it states", g.cols, g.rows, m.Int("numberOfDataPoints"))
	case g.rows*g.cols > maxCells:
		return g, fault.TooLarge.Errorf("its grid of %d x %d is past the limit of %d cells", g.cols, g.rows, maxCells)
	case g.scanning&scansStaggered != 0:
		return g, fault.Unsupported.Errorf("its grid is staggered (scanning mode %d), which is not supported", g.scanning)
	}
	return g, nil
}

func statedStep(m message, key string) float64 {
	if given, _ := m.Lookup(key + "Given"); given == 0 || !m.Has(key) {
		return 0
	}
	return m.Float(key + "InDegrees")
}

var gridNames = map[string]string{
	"lambert": "Lambert conformal", "polar_stereographic": "polar stereographic", "mercator": "Mercator",
	"rotated_ll": "rotated latitude-longitude", "reduced_gg": "reduced Gaussian", "reduced_ll": "reduced latitude-longitude",
	"space_view": "satellite view", "healpix": "HEALPix", "ncep_32769": "rotated staggered",
}

func checkGridType(m message, kind string) error {
	if present, ok := m.Lookup("GDSPresent"); ok && present == 0 && m.edition == 1 {
		return fault.Unsupported.Errorf("the file gives no coordinates, only its centre's predefined grid number %d", m.Int("gridDefinition"))
	}
	switch {
	case kind == "regular_ll" || kind == "regular_gg":
		return nil
	case kind == "sh" || strings.HasSuffix(kind, "_sh") || strings.HasSuffix(kind, "_bf"):
		return fault.Unsupported.Errorf("it is a spectral field, which has coefficients in place of grid points: transform it to a grid first")
	case kind == "unstructured_grid":
		return fault.Unsupported.Errorf("the file gives no coordinates for its unstructured grid")
	case gridNames[kind] != "":
		kind = gridNames[kind] + " (" + kind + ")"
	}
	return fault.Unsupported.Errorf("its grid is %s, and only regular latitude-longitude and regular Gaussian grids are supported", cmp.Or(kind, "unknown"))
}

func (d *Decoder) grid(g geometry) (*grid.Grid, error) {
	return remember(&d.grids, 16, g, func() (*grid.Grid, error) {
		lats, err := g.latitudes()
		if err != nil {
			return nil, err
		}
		lons, err := g.longitudes()
		if err != nil {
			return nil, err
		}
		return grid.Rectilinear(lats, lons)
	})
}

func (g geometry) latitudes() ([]float64, error) {
	if g.rows > 1 && g.north <= g.south {
		return nil, damaged("its first and last latitudes contradict its scanning mode %d", g.scanning)
	}
	if g.gaussian != 0 {
		return g.gaussianLatitudes()
	}
	lats, err := g.axis("latitude", g.south, g.north, g.latStep, g.rows)
	slices.Reverse(lats)
	return lats, err
}

func (g geometry) gaussianLatitudes() ([]float64, error) {
	const finest = 8000
	if g.gaussian < 1 || g.gaussian > finest {
		return nil, damaged("its Gaussian number is not between 1 and %d", finest)
	}
	all, err := eccodes.GaussianLatitudes(g.gaussian)
	if err != nil {
		return nil, damaged("%w", err)
	}
	slack := 45 / float64(g.gaussian) // half a row
	first := sort.Search(len(all), func(i int) bool { return all[i] < g.north+slack })
	if first+g.rows > len(all) || math.Abs(all[first+g.rows-1]-g.south) > 2*slack {
		return nil, damaged("%d rows from latitude %v to %v are not part of the Gaussian grid N%d", g.rows, g.north, g.south, g.gaussian)
	}
	return all[first : first+g.rows], nil
}

// longitudes keeps the file's convention, except that a grid across the prime meridian starts below
// zero, so that both editions give the same grid.
func (g geometry) longitudes() ([]float64, error) {
	west, east := g.west, g.east
	if g.cols == 1 {
		east = west
	} else if east <= west {
		east += 360 * (1 + math.Floor((west-east)/360))
	}
	// A last column that repeats the first one's meridian, or goes on past it.
	if stated := g.lonStep * float64(g.cols-1); math.Abs(east+360-west-stated) < math.Abs(east-west-stated) {
		east += 360
	}
	if west >= 180 && east >= 360 {
		west, east = west-360, east-360
	}
	return g.axis("longitude", west, east, g.lonStep, g.cols)
}

// axis spaces n points evenly. Files round their steps and end points, and write them from float32,
// so it takes the roundest numbers that the end points allow: 0.28125 for 0.281, 90 for 89.999983.
func (g geometry) axis(name string, first, last, stated float64, n int) ([]float64, error) {
	if n == 1 {
		return []float64{first}, nil
	}
	intervals := float64(n - 1)
	step := (last - first) / intervals
	if stated != 0 && math.Abs(stated-step) > max(step/100, 1e-3) {
		return nil, damaged("%d points from %s %v to %v are not %v apart, as it states", n, name, first, last, stated)
	}
	slack := max(0.99*g.precision, min(2e-4, step/500))
	for _, round := range []float64{math.Round(step*1e3) / 1e3, 360 / math.Round(360/step)} {
		start := math.Round(2*first/round) * round / 2
		if !(math.Abs(start-first) < slack) {
			start = first
		}
		if math.Abs(start+round*intervals-last) < slack {
			first, step = start, round
			break
		}
	}
	points := make([]float64, n)
	for i := range points {
		points[i] = math.Round((first+float64(step*float64(i)))*1e10)/1e10 + 0 // + 0 turns -0 into 0
	}
	return points, nil
}

// orient puts values from the order of the file into the grid's, in place or in spare.
func (g geometry) orient(values, spare []float32) []float32 {
	if g.scanning&scansAlternate != 0 {
		line := g.cols
		if g.scanning&scansColumns != 0 {
			line = g.rows
		}
		for at := line; at < len(values); at += 2 * line {
			slices.Reverse(values[at : at+line])
		}
	}
	if g.scanning&scansColumns != 0 {
		for i, value := range values {
			spare[i%g.rows*g.cols+i/g.rows] = value
		}
		values, spare = spare, values
	}
	if g.scanning&scansNorthward != 0 {
		for row := range g.rows {
			copy(spare[(g.rows-1-row)*g.cols:], values[row*g.cols:][:g.cols])
		}
		values = spare
	}
	if g.scanning&scansWestward != 0 {
		for row := range slices.Chunk(values, g.cols) {
			slices.Reverse(row)
		}
	}
	return values
}

package grib

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"isotach/grid"
	"isotach/ingest/grib/eccodes"
)

// ranges is what a message says of a grid's parallels and meridians, true or rotated. Angles are
// degrees, and a step that is not given is 0.
type ranges struct {
	rows, cols               int
	north, south, west, east float64
	latStep, lonStep         float64
	gaussian                 int // latitudes in a hemisphere, or 0
	scanning                 int
	precision                float64 // of the angles
}

func (m message) degrees(key string) float64 { return m.Float(key + "InDegrees") }

func (l *layout) readRanges(m message) ranges {
	g := ranges{
		rows: l.rows, cols: l.cols, scanning: l.scanning, precision: 1e-6,
		north: m.degrees("latitudeOfFirstGridPoint"), south: m.degrees("latitudeOfLastGridPoint"),
		west: m.degrees("longitudeOfFirstGridPoint"), east: m.degrees("longitudeOfLastGridPoint"),
		lonStep: statedStep(m, "iDirectionIncrement"),
	}
	if m.edition == 1 {
		g.precision = 1e-3
	}
	if g.scanning&scansNorthward != 0 {
		g.north, g.south = g.south, g.north
	}
	if g.scanning&scansWestward != 0 {
		g.west, g.east = g.east, g.west
	}
	if strings.HasSuffix(m.Text("gridType"), "_gg") {
		g.gaussian = cmp.Or(m.Int("N"), -1)
	} else {
		g.latStep = statedStep(m, "jDirectionIncrement")
	}
	return g
}

func statedStep(m message, key string) float64 {
	if given, _ := m.Lookup(key + "Given"); given == 0 || !m.Has(key) {
		return 0
	}
	return m.degrees(key)
}

func (l *layout) regular(m message) (*grid.Grid, error) {
	lats, lons, err := l.axes(m)
	if err != nil {
		return nil, err
	}
	return grid.Rectilinear(lats, lons)
}

func (l *layout) axes(m message) (lats, lons []float64, err error) {
	g := l.readRanges(m)
	if lats, err = g.latitudes(); err == nil {
		lons, err = g.longitudes()
	}
	return lats, lons, err
}

func (g ranges) latitudes() ([]float64, error) {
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

func (g ranges) gaussianLatitudes() ([]float64, error) {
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
func (g ranges) longitudes() ([]float64, error) {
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
func (g ranges) axis(name string, first, last, stated float64, n int) ([]float64, error) {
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

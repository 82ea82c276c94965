package grib

import (
	"cmp"
	"fmt"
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
	precision                float64   // of the angles
	notes                    *[]string // its layout's
}

func (m message) degrees(key string) float64 { return m.Float(key + "InDegrees") }

func (l *layout) readRanges(m message) ranges {
	g := ranges{
		rows: l.rows, cols: l.cols, scanning: l.scanning, precision: 1e-6, notes: &l.notes,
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
	lats := g.axis("latitude", g.south, g.north, g.latStep, g.rows)
	slices.Reverse(lats)
	return lats, nil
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
	width, intervals := east-west, float64(g.cols-1)
	isClosed := math.Abs(width-360) <= g.precision
	switch {
	case g.lonStep == 0 || g.cols == 1:
	case isClosed && math.Abs(g.lonStep-360/float64(g.cols)) <= g.precision && math.Abs(g.lonStep-360/intervals) > g.precision:
		*g.notes = append(*g.notes, "its last longitude repeats the first, but its increment and its count put it one step before, which was taken")
		east -= 360 / float64(g.cols)
	case fits(g.lonStep, width/intervals):
	case width < 180 && fits(g.lonStep, (width+360)/intervals): // its last columns go on past the first one's meridian
		east += 360
	case fits(g.lonStep, (360-width)/intervals):
		return nil, damaged("its first and last longitudes contradict its scanning mode %d", g.scanning)
	}
	if west >= 180 && east >= 360 {
		west, east = west-360, east-360
	}
	return g.axis("longitude", west, east, g.lonStep, g.cols), nil
}

// fits reports whether a stated step is the true one, as a file would round it.
func fits(stated, step float64) bool { return math.Abs(stated-step) <= max(step/100, 1e-3) }

// axis spaces n points evenly. Files round their steps and end points, and write them from float32,
// so it takes the roundest numbers that the end points allow: 0.28125 for 0.281, 90 for 89.999983.
func (g ranges) axis(name string, first, last, stated float64, n int) []float64 {
	if n == 1 {
		return []float64{first}
	}
	intervals := float64(n - 1)
	step := (last - first) / intervals
	if stated != 0 && !fits(stated, step) {
		*g.notes = append(*g.notes, fmt.Sprintf("its %d points from %s %v to %v are %.6g degrees apart, so its stated increment of %v was passed over", n, name, first, last, step, stated))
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
	return points
}

package grid

import (
	"math"
	"slices"

	"isotach/fault"
)

// rectilinear is a grid whose rows are parallels and whose columns are meridians.
type rectilinear struct {
	parallels
	lats, lons []float64
	indexes    []int32 // of the columns
	x          axis    // leaves out columns that repeat a meridian
}

// parallels is the rows of a grid in which each has one latitude.
type parallels struct {
	y       axis        // the latitudes negated, so that it ascends
	heights []float64   // of each row: the difference of the sines of its edges
	tops    []viewpoint // of each row: its first edge
}

// Rectilinear makes a grid whose rows are parallels and whose columns are meridians, evenly spaced
// or not. Latitudes must descend, and longitudes ascend without a jump (180 .. 539.75, say).
func Rectilinear(lats, lons []float64) (*Grid, error) {
	if len(lats) == 0 || len(lons) == 0 {
		return nil, fault.Invalid.Errorf("a grid needs at least one latitude and one longitude, not %d and %d", len(lats), len(lons))
	}
	g := &rectilinear{lats: slices.Clone(lats), lons: slices.Clone(lons), indexes: count(len(lons))}
	southward, err := negated(lats)
	if err != nil {
		return nil, err
	}
	for i, lon := range lons {
		if !(math.Abs(lon) <= MaxLongitude) {
			return nil, fault.Invalid.Errorf("the grid's longitude %v is not between -%d and %d", lon, MaxLongitude, MaxLongitude)
		}
		if i > 0 && lon <= lons[i-1] {
			return nil, fault.Invalid.Errorf("a grid's longitudes must ascend, but %v follows %v", lon, lons[i-1])
		}
	}
	g.x = longitudeAxis(g.lons, meanStep(southward, 1))
	g.parallels = newParallels(southward, meanStep(g.lons, 1), g.x.wraps)
	return newGrid(g, len(lats), len(lons), g.encode(rounded)), nil
}

// negated checks the latitudes of rows and negates them, since an axis must ascend.
func negated(lats []float64) ([]float64, error) {
	southward := make([]float64, len(lats))
	for i, lat := range lats {
		if !(math.Abs(lat) <= 90+edgeTolerance) {
			return nil, fault.Invalid.Errorf("the grid's latitude %v is not between -90 and 90", lat)
		}
		if i > 0 && lat >= lats[i-1] {
			return nil, fault.Invalid.Errorf("a grid's latitudes must descend, but %v follows %v", lat, lats[i-1])
		}
		southward[i] = -lat
	}
	return southward, nil
}

func newParallels(southward []float64, heightIfAlone float64, global bool) parallels {
	p := parallels{y: latitudeAxis(southward, heightIfAlone, global), heights: make([]float64, len(southward)), tops: make([]viewpoint, len(southward))}
	for row := range p.heights {
		p.tops[row] = viewFrom(p.y.edges[row], 0)
		p.heights[row] = sineGain(p.y.edges[row], p.y.edges[row+1])
	}
	return p
}

func (p *parallels) spacing() float64 { return 1 / p.y.perDegree }

func (g *rectilinear) position(row, col int) (lat, lon float64) { return g.lats[row], g.lons[col] }

func (g *rectilinear) bounds() Box {
	return Box{West: g.lons[0], South: g.lats[len(g.lats)-1], East: g.lons[len(g.lons)-1], North: g.lats[0]}
}

func (g *rectilinear) area(row, col int) float64 {
	if col >= g.x.cells() {
		return 0
	}
	return earthRadius * earthRadius * radians * (g.x.edges[col+1] - g.x.edges[col]) * g.heights[row]
}

func (g *rectilinear) cover(loops []loop) []Span {
	return trace(&g.parallels, func(int) columns { return columns{axis: &g.x, count: g.x.cells()} }, g.x.edges[0], g.x.edges[g.x.cells()], loops)
}

func (g *rectilinear) locate(lat, lon float64) (rows bracket, cols [2]bracket, inside bool) {
	if lon < g.x.first || lon > g.x.last {
		lon -= turnsPast(lon, g.x.first)
	}
	if !(-lat >= g.y.first && -lat <= g.y.last && lon <= g.x.last) {
		return rows, cols, false
	}
	along := g.x.bracket(lon)
	return g.y.bracket(-lat), [2]bracket{along, along}, true
}

func (g *rectilinear) narrow(w Window, box Box, _ int) Window {
	box = box.eastward(g.x.tolerance)
	start, end := g.y.between(-box.North, -box.South)
	w.Rows, w.Lats = w.Rows[start:end], w.Lats[start:end]
	w.Cols, w.Lons = g.columnsBetween(box.West, box.East)
	return w
}

func (g *rectilinear) columnsBetween(west, east float64) (cols []int32, lons []float64) {
	// The box meets the grid in at most two pieces: before the grid's seam, and after it.
	shift := turnsPast(west, g.lons[0])
	start, end := g.x.between(west-shift, east-shift)
	_, resumed := g.x.between(west-shift-360, east-shift-360)
	resumed = min(resumed, start)
	if shift == 0 && resumed == 0 {
		return g.indexes[start:end], g.lons[start:end]
	}
	cols = append(append(make([]int32, 0, end-start+resumed), g.indexes[start:end]...), g.indexes[:resumed]...)
	lons = make([]float64, len(cols))
	for i, col := range cols {
		if i == end-start {
			shift += 360
		}
		lons[i] = g.lons[col]
		if shift != 0 {
			lons[i] = tidy(lons[i] + shift)
		}
	}
	return cols, lons
}

// The binary form is the latitudes, then the longitudes.
func (g *rectilinear) marshal() []byte { return g.encode(math.Float64bits) }

func (g *rectilinear) encode(bits func(float64) uint64) []byte {
	return appendFloats(header(kindRectilinear, len(g.lats), len(g.lons)), bits, slices.Concat(g.lats, g.lons)...)
}

func unmarshalRectilinear(rows, cols int, body []byte) (*Grid, error) {
	if len(body) != 8*(rows+cols) {
		return nil, wrongLength(rows, cols, body)
	}
	return Rectilinear(readFloats(body[:8*rows]), readFloats(body[8*rows:]))
}

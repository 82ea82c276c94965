package grid

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/paulmach/orb"
)

// Region is a part of the globe that picks cells by their centres. Its edge belongs to it.
type Region interface {
	// Box returns a box round the region.
	Box() Box
	// Mask says, row by row, which centres of a rectilinear window of that box are in the region.
	Mask(lats, lons []float64) []bool
	// holds says which of some points are in the region. A point of NaNs is not.
	holds(lats, lons []float64) []bool
}

// Holds says which of some points are in a region.
func Holds(r Region, lats, lons []float64) []bool { return r.holds(lats, lons) }

// Distance returns the kilometres between two points, along the sphere.
func Distance(lat1, lon1, lat2, lon2 float64) float64 {
	a, b := unit(lat1, lon1), unit(lat2, lon2)
	normal := a.cross(b)
	return earthRadius * math.Atan2(math.Sqrt(normal.dot(normal)), a.dot(b))
}

// onEdge is how near to a region's edge, in degrees, a centre counts as on it.
const onEdge = 1e-7

// Circle is the places within a distance of a centre, along the sphere.
type Circle struct{ Lat, Lon, Kilometres float64 }

// angle is the radius in radians.
func (c Circle) angle() float64 { return min(math.Pi, c.Kilometres/earthRadius+onEdge*radians) }

// Box implements Region.
func (c Circle) Box() Box {
	reach, halfWidth := c.angle()/radians, 180.0
	if math.Abs(c.Lat)+reach < 90 {
		halfWidth = math.Asin(min(1, math.Sin(c.angle())/math.Cos(c.Lat*radians))) / radians
	}
	return Box{West: c.Lon - halfWidth, South: max(-90, c.Lat-reach), East: c.Lon + halfWidth, North: min(90, c.Lat+reach)}
}

// Mask implements Region.
func (c Circle) Mask(lats, lons []float64) []bool {
	across := make([]float64, len(lons))
	for col, lon := range lons {
		across[col] = haversine((lon - c.Lon) * radians)
	}
	mask, limit := make([]bool, 0, len(lats)*len(lons)), haversine(c.angle())
	for _, lat := range lats {
		along, scale := haversine((lat-c.Lat)*radians), math.Cos(lat*radians)*math.Cos(c.Lat*radians)
		for col := range lons {
			mask = append(mask, min(1, along+scale*across[col]) <= limit)
		}
	}
	return mask
}

func (c Circle) holds(lats, lons []float64) []bool {
	mask, limit, cosine := make([]bool, len(lats)), haversine(c.angle()), math.Cos(c.Lat*radians)
	for i, lat := range lats {
		mask[i] = min(1, haversine((lat-c.Lat)*radians)+math.Cos(lat*radians)*cosine*haversine((lons[i]-c.Lon)*radians)) <= limit
	}
	return mask
}

func haversine(angle float64) float64 {
	sine := math.Sin(angle / 2)
	return sine * sine
}

type polygons []loop

// Polygons returns the region of an area that has passed CheckArea. Its edges run as they do for Cover.
func Polygons(area orb.MultiPolygon) (Region, error) {
	loops, err := flatten(area)
	return polygons(loops), err
}

func (p polygons) Box() Box {
	box, middle := Box{West: p[0].west, South: 90, East: p[0].east, North: -90}, (p[0].west+p[0].east)/2
	for _, l := range p {
		// The copy nearest to the first keeps the box small where an area is cut at a seam.
		shift := 360 * math.Round((middle-(l.west+l.east)/2)/360)
		box = Box{min(box.West, l.west+shift), min(box.South, l.south), max(box.East, l.east+shift), max(box.North, l.north)}
	}
	box.East = min(box.East, box.West+360)
	return box
}

func (p polygons) Mask(lats, lons []float64) []bool {
	s := scan{lats, lons, make([]bool, len(lats)*len(lons)), make([]int32, len(lats)*len(lons))}
	for _, l := range p {
		for shift := range l.copies(lons[0]-edgeTolerance, lons[len(lons)-1]+edgeTolerance) {
			for i, to := range l.points[1:] {
				s.edge(l.points[i].Lon()+shift, l.points[i].Lat(), to.Lon()+shift, to.Lat())
			}
		}
	}
	var winding int32
	for i, change := range s.changes {
		if i%len(lons) == 0 {
			winding = 0
		}
		winding += change
		s.mask[i] = s.mask[i] || winding > 0
	}
	return s.mask
}

// holds sorts the points from north to south, so that each edge meets only those beside it.
func (p polygons) holds(lats, lons []float64) []bool {
	type point struct {
		lat, lon       float64
		index, winding int32
	}
	mask, points := make([]bool, len(lats)), make([]point, 0, len(lats))
	for i, lat := range lats {
		if !math.IsNaN(lat) {
			points = append(points, point{lat: lat, lon: lons[i] - turnsPast(lons[i], 0), index: int32(i)})
		}
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(b.lat, a.lat) })
	for _, l := range p {
		for shift := range l.copies(-edgeTolerance, 360+edgeTolerance) {
			for i, to := range l.points[1:] {
				e := newFallingEdge(l.points[i].Lon()+shift, l.points[i].Lat(), to.Lon()+shift, to.Lat())
				first := sort.Search(len(points), func(k int) bool { return points[k].lat <= e.y0+e.slack })
				for k := first; k < len(points) && points[k].lat >= e.y1-e.slack; k++ {
					at := &points[k]
					if west, east, change := e.at(at.lat); at.lon >= west {
						at.winding += change
						mask[at.index] = mask[at.index] || at.lon <= east
					}
				}
			}
		}
	}
	for _, at := range points {
		mask[at.index] = mask[at.index] || at.winding > 0
	}
	return mask
}

// fallingEdge is an edge from its north end to its south end.
type fallingEdge struct {
	x0, y0, x1, y1, slack float64
	change                int32
}

func newFallingEdge(x0, y0, x1, y1 float64) fallingEdge {
	e := fallingEdge{x0, y0, x1, y1, onEdge, 1} // going south, the area lies to the east
	if y0 < y1 {
		e = fallingEdge{x1, y1, x0, y0, onEdge, -1}
	}
	if x0 == x1 || y0 == y1 { // as for a box, since a grid's coordinates may have been rounded
		e.slack = edgeTolerance
	}
	return e
}

// at returns the longitudes that count as on the edge at a latitude, and what the edge adds to the
// winding number from there eastward.
func (e *fallingEdge) at(lat float64) (west, east float64, change int32) {
	west, east = min(e.x0, e.x1), max(e.x0, e.x1)
	if e.y0 != e.y1 {
		west = e.x0 + (e.x1-e.x0)*min(1, max(0, (e.y0-lat)/(e.y0-e.y1)))
		east = west
	}
	if e.y1 < lat && lat <= e.y0 {
		change = e.change
	}
	return west - e.slack, east + e.slack, change
}

// scan notes the centres that edges touch, and where along each row the winding number changes.
type scan struct {
	lats, lons []float64
	mask       []bool
	changes    []int32
}

func (s *scan) edge(x0, y0, x1, y1 float64) {
	e := newFallingEdge(x0, y0, x1, y1)
	first := sort.Search(len(s.lats), func(row int) bool { return s.lats[row] <= e.y0+e.slack })
	for row := first; row < len(s.lats) && s.lats[row] >= e.y1-e.slack; row++ {
		west, east, change := e.at(s.lats[row])
		col := sort.SearchFloat64s(s.lons, west)
		if col < len(s.lons) {
			s.changes[row*len(s.lons)+col] += change
		}
		for ; col < len(s.lons) && s.lons[col] <= east; col++ {
			s.mask[row*len(s.lons)+col] = true
		}
	}
}

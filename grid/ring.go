package grid

import (
	"iter"
	"math"
	"slices"

	"github.com/paulmach/orb"

	"isotach/fault"
)

// loop is a ring laid flat: closed, with no jump in longitude, and with the area on its left.
type loop struct {
	points                   []orb.Point
	west, south, east, north float64
}

func newLoop(points []orb.Point) loop {
	b := boxOf(points)
	return loop{points, b.West, b.South, b.East, b.North}
}

// flatten turns every ring of an area into a loop. Outer rings come out anticlockwise and holes clockwise, so the area is
// where the loops, repeated every 360 degrees, have a winding number of 1.
func flatten(area orb.MultiPolygon) ([]loop, error) {
	var loops []loop
	for _, polygon := range area {
		for i, ring := range polygon {
			points, err := unwrap(ring)
			if err != nil {
				return nil, err
			}
			if isHole := i > 0; isHole == (orb.Ring(points).Orientation() == orb.CCW) {
				slices.Reverse(points)
			}
			l := newLoop(points)
			if l.east-l.west > MaxLongitude {
				return nil, fault.Invalid.Errorf("the ring that starts at %s winds round the globe more than twice", place(ring[0]))
			}
			loops = append(loops, l)
		}
	}
	return loops, nil
}

// unwrap returns a closed copy of ring in which each edge goes the short way round the globe. A
// ring that circles the globe is closed over a pole.
func unwrap(ring orb.Ring) ([]orb.Point, error) {
	points, err := distinctVertices(ring)
	if err != nil {
		return nil, err
	}
	n := len(points)
	flat := append(make([]orb.Point, 0, n+4), points[0])
	shift, doubtful := 0.0, -1
	for i, from := range points {
		to := points[0]
		if i+1 < n {
			to = points[i+1]
		}
		jump := to.Lon() - from.Lon()
		if math.Abs(jump) > 180 && !spansGlobe(points[(i+n-1)%n], from, to, points[(i+2)%n]) {
			shift -= turnsPast(jump, -180)
			if math.Abs(jump) < 270 {
				doubtful = i
			}
		}
		flat = append(flat, orb.Point{to.Lon() + shift, to.Lat()})
	}
	switch {
	case math.Abs(shift) == 360:
		return closeOverPole(flat, shift), nil
	case shift != 0:
		return nil, fault.Invalid.Errorf("the ring that starts at %s circles the globe more than once", place(ring[0]))
	case doubtful >= 0:
		return nil, fault.Invalid.Errorf("the edge from %s to %s could go either way round the globe: add a vertex on the way, so that no edge spans more than 180 degrees",
			place(points[doubtful]), place(points[(doubtful+1)%n]))
	}
	return flat, nil
}

// distinctVertices checks a ring's coordinates, and drops repeated vertices and the closing one.
func distinctVertices(ring orb.Ring) ([]orb.Point, error) {
	repeats := false
	for i, p := range ring {
		repeats = repeats || i > 0 && p == ring[i-1]
		if !(math.Abs(p.Lat()) <= 90 && math.Abs(p.Lon()) <= MaxLongitude) {
			return nil, fault.Invalid.Errorf("the vertex at %s is not on the globe: coordinates are degrees, longitude first", place(p))
		}
	}
	points := ring
	if repeats {
		points = slices.Compact(slices.Clone(ring))
	}
	if n := len(points); n > 1 && points[0] == points[n-1] {
		points = points[:n-1]
	}
	if len(points) < 3 {
		return nil, fault.Invalid.Errorf("a ring needs at least 3 different vertices, but one has %d", len(points))
	}
	return points, nil
}

// spansGlobe reports whether an edge 360 degrees long really goes round the globe, as the top of the box -180..180 does.
// Otherwise it is a step of no length over the date line. The real edge has an edge along a meridian on each side.
func spansGlobe(before, from, to, after orb.Point) bool {
	return math.Abs(math.Abs(to.Lon()-from.Lon())-360) < snapTolerance &&
		math.Abs(before.Lon()-from.Lon()) < snapTolerance && math.Abs(after.Lon()-to.Lon()) < snapTolerance
}

// closeOverPole makes a polar cap of a path that ends shift degrees from where it began. The pole is
// the one that the path touches, or else that of the smaller cap.
func closeOverPole(path []orb.Point, shift float64) []orb.Point {
	var northness float64
	for i, to := range path[1:] {
		northness += (to.Lon() - path[i].Lon()) / shift * math.Sin((to.Lat()+path[i].Lat())/2*radians)
	}
	bound, pole := orb.Ring(path).Bound(), math.Copysign(90, northness)
	if atNorth, atSouth := bound.Top() == 90, bound.Bottom() == -90; atNorth != atSouth {
		pole = math.Copysign(90, bound.Top()+bound.Bottom())
	}
	// From the vertex nearest the pole, the way there crosses no edge.
	start := 0
	for i, p := range path {
		if math.Abs(p.Lat()-pole) < math.Abs(path[start].Lat()-pole) {
			start = i
		}
	}
	closed := slices.Clone(path[start:])
	for _, p := range path[1 : start+1] {
		closed = append(closed, orb.Point{p.Lon() + shift, p.Lat()})
	}
	return append(closed, orb.Point{closed[len(closed)-1].Lon(), pole}, orb.Point{closed[0].Lon(), pole}, closed[0])
}

// copies yields the shifts, multiples of 360, that bring the loop into touch with [west, east].
func (l loop) copies(west, east float64) iter.Seq[float64] {
	return func(yield func(float64) bool) {
		for shift := -turnsPast(l.east, west); l.west+shift <= east && yield(shift); {
			shift += 360
		}
	}
}

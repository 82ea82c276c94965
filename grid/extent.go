package grid

import (
	"math"

	"github.com/paulmach/orb"
)

// The methods here take boxes whose East is at least their West.

// nowhere is the box that holds nothing.
var nowhere = Box{West: math.Inf(1), South: math.Inf(1), East: math.Inf(-1), North: math.Inf(-1)}

func boxOf(points []orb.Point) Box {
	b := nowhere
	for _, p := range points { // the built-in min and max handle NaN, and so are several times slower
		if p[0] < b.West {
			b.West = p[0]
		}
		if p[0] > b.East {
			b.East = p[0]
		}
		if p[1] < b.South {
			b.South = p[1]
		}
		if p[1] > b.North {
			b.North = p[1]
		}
	}
	return b
}

func (b Box) isEmpty() bool { return b.South > b.North }

func (b Box) grown(by float64) Box { return Box{b.West - by, b.South - by, b.East + by, b.North + by} }

func (b Box) holdsLongitude(lon float64) bool {
	if lon < b.West || lon > b.East {
		lon -= turnsPast(lon, b.West)
	}
	return lon <= b.East
}

func (b Box) holds(lat, lon float64) bool {
	return lat >= b.South && lat <= b.North && b.holdsLongitude(lon)
}

func (b Box) meets(other Box) bool {
	return b.South <= other.North && other.South <= b.North && (b.holdsLongitude(other.West) || other.holdsLongitude(b.West))
}

func (b Box) encloses(other Box) bool {
	return b.South <= other.South && other.North <= b.North &&
		(b.East-b.West >= 360 || other.East-turnsPast(other.West, b.West) <= b.East)
}

// union returns a box round both, the short way round the globe.
func (b Box) union(other Box) Box {
	switch {
	case b.isEmpty():
		return other
	case other.isEmpty():
		return b
	}
	shift := turnsPast((other.West+other.East)/2, (b.West+b.East)/2-180)
	return Box{min(b.West, other.West-shift), min(b.South, other.South), max(b.East, other.East-shift), max(b.North, other.North)}.onGlobe()
}

// onGlobe cuts a box down to the globe, and puts its West in [-180, 180).
func (b Box) onGlobe() Box {
	if b.East-b.West >= 360 {
		b.West, b.East = -180, 180
	}
	shift := turnsPast(b.West, -180)
	return Box{b.West - shift, max(-90, b.South), b.East - shift, min(90, b.North)}
}

// reaching returns a box round all that lies within an arc of so many degrees from b.
func (b Box) reaching(arc float64) Box {
	if b.isEmpty() {
		return b
	}
	sideways := Circle{Lat: max(b.North, -b.South), Kilometres: arc * radians * earthRadius}.Box().East
	return Box{b.West - sideways, b.South - arc, b.East + sideways, b.North + arc}.onGlobe()
}

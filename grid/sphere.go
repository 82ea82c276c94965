package grid

import "math"

// vector is a direction from the centre of the globe.
type vector struct{ x, y, z float64 }

func unit(lat, lon float64) vector {
	sinLat, cosLat := math.Sincos(lat * radians)
	sinLon, cosLon := math.Sincos(lon * radians)
	return vector{cosLat * cosLon, cosLat * sinLon, sinLat}
}

func (v vector) plus(w vector) vector    { return vector{v.x + w.x, v.y + w.y, v.z + w.z} }
func (v vector) minus(w vector) vector   { return vector{v.x - w.x, v.y - w.y, v.z - w.z} }
func (v vector) times(by float64) vector { return vector{v.x * by, v.y * by, v.z * by} }
func (v vector) dot(w vector) float64    { return v.x*w.x + v.y*w.y + v.z*w.z }
func (v vector) normal() vector          { return v.times(1 / math.Sqrt(v.dot(v))) }

func (v vector) cross(w vector) vector {
	return vector{v.y*w.z - v.z*w.y, v.z*w.x - v.x*w.z, v.x*w.y - v.y*w.x}
}

func (v vector) isAt(w vector) bool {
	gap := v.minus(w)
	return gap.dot(gap) <= meshSnap*meshSnap
}

func (v vector) position() (lat, lon float64) {
	return math.Atan2(v.z, math.Sqrt(v.x*v.x+v.y*v.y)) / radians, math.Atan2(v.y, v.x) / radians
}

// triangleArea returns the signed area between three unit vectors, by Van Oosterom and Strackee's formula.
func triangleArea(a, b, c vector) float64 {
	return 2 * math.Atan2(a.dot(b.minus(a).cross(c.minus(a))), 1+a.dot(b)+b.dot(c)+c.dot(a))
}

// sinVersine returns sin and 1 - cos of an angle in radians. The angles between neighbours are
// mostly so small that a few terms of the series are exact.
func sinVersine(angle float64) (sin, versine float64) {
	if square := angle * angle; square < 1e-3 {
		return angle * (1 - square*(1.0/6)*(1-square*(1.0/20)*(1-square*(1.0/42)))), square / 2 * (1 - square*(1.0/12)*(1-square*(1.0/30)*(1-square*(1.0/56))))
	}
	sin, cos := math.Sincos(angle)
	return sin, 1 - cos
}

// viewpoint is a local frame at a place on the globe: x points east, y north and z up. The method see converts into it.
type viewpoint struct{ lat, lon, sinLat, cosLat float64 }

func viewFrom(lat, lon float64) viewpoint {
	sin, cos := math.Sincos(lat * radians)
	return viewpoint{lat, lon, sin, cos}
}

// position undoes see.
func (p *viewpoint) position(v vector) (lat, lon float64) {
	lat, lon = vector{p.cosLat*v.z - p.sinLat*v.y, v.x, p.sinLat*v.z + p.cosLat*v.y}.position()
	return lat, lon + p.lon
}

func (p *viewpoint) see(lat, lon float64) vector {
	sinUp, versineUp := sinVersine((lat - p.lat) * radians)
	sinAcross, versineAcross := sinVersine((lon - p.lon) * radians)
	cosLat := p.cosLat*(1-versineUp) - p.sinLat*sinUp
	return vector{cosLat * sinAcross, sinUp + cosLat*p.sinLat*versineAcross, 1 - versineUp - cosLat*p.cosLat*versineAcross}
}

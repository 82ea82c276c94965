// Package projection works out where the cells of a projected grid are, for files that give a
// projection in place of coordinates. Angles are degrees, and the formulas are those of Snyder's
// "Map Projections: A Working Manual". Parameters that make no sense give NaN.
package projection

import (
	"math"
	"math/cmplx"
)

const radians = math.Pi / 180

// Spheroid is the figure of the Earth, by its semi-axes. The plane has the same unit.
type Spheroid struct{ Major, Minor float64 }

// Projection maps the globe to a plane on which x points right and y up. The origin is arbitrary, so place a grid by
// projecting a known point.
type Projection struct {
	ToPlane func(lat, lon float64) (x, y float64)
	ToGlobe func(x, y float64) (lat, lon float64)
}

func (s Spheroid) eccentricity() float64 { return math.Sqrt(1 - s.Minor*s.Minor/(s.Major*s.Major)) }

// parallel returns the radius of a parallel.
func (s Spheroid) parallel(lat float64) float64 {
	sin, cos := math.Sincos(lat * radians)
	e := s.eccentricity()
	return s.Major * cos / math.Sqrt(1-e*e*sin*sin)
}

// isometric returns a latitude's distance from the equator on Mercator's map of the unit spheroid.
func (s Spheroid) isometric(lat float64) float64 {
	e := s.eccentricity()
	return math.Asinh(math.Tan(lat*radians)) - e*math.Atanh(e*math.Sin(lat*radians))
}

func (s Spheroid) fromIsometric(isometric float64) (lat float64) {
	e, spherical := s.eccentricity(), isometric
	for i := 0; e != 0 && i < 6; i++ { // each round gains two digits
		spherical = isometric + e*math.Atanh(e*math.Tanh(spherical))
	}
	return math.Atan(math.Sinh(spherical)) / radians
}

// zone returns the area between the equator and a latitude, as a part of the hemisphere's.
func (s Spheroid) zone(lat float64) float64 {
	return s.zoneBySine(math.Sin(lat*radians)) / s.zoneBySine(1)
}

// zoneBySine is that area over pi times the square of the major axis.
func (s Spheroid) zoneBySine(sin float64) float64 {
	e := s.eccentricity()
	if e == 0 {
		return 2 * sin
	}
	return (1 - e*e) * (sin/(1-e*e*sin*sin) + math.Atanh(e*sin)/e)
}

func (s Spheroid) fromZone(zone float64) (lat float64) {
	sin, hemisphere := zone, s.zoneBySine(1)
	for range 7 {
		sin += zone - s.zoneBySine(sin)/hemisphere
	}
	return math.Asin(max(-1, min(1, sin))) / radians
}

// equalAreaRadius is that of the sphere with the spheroid's area.
func (s Spheroid) equalAreaRadius() float64 { return s.Major * math.Sqrt(s.zoneBySine(1)/2) }

// Mercator is true to scale at a latitude.
func Mercator(earth Spheroid, trueLat, centralLon float64) Projection {
	radius := earth.parallel(trueLat)
	return Projection{
		ToPlane: func(lat, lon float64) (x, y float64) {
			return radius * (lon - centralLon) * radians, radius * earth.isometric(lat)
		},
		ToGlobe: func(x, y float64) (lat, lon float64) {
			return earth.fromIsometric(y / radius), centralLon + x/radius/radians
		},
	}
}

// cone makes a conic projection with the cone constant n: on the map, meridians meet at n times their difference in
// longitude. Radii have the sign of n.
func cone(n, centralLon float64, radiusOf, latitudeOf func(float64) float64) Projection {
	sign := math.Copysign(1, n)
	return Projection{
		ToPlane: func(lat, lon float64) (x, y float64) {
			sin, cos := math.Sincos(n * math.Remainder(lon-centralLon, 360) * radians)
			return radiusOf(lat) * sin, -radiusOf(lat) * cos
		},
		ToGlobe: func(x, y float64) (lat, lon float64) {
			return latitudeOf(sign * math.Hypot(x, y)), centralLon + math.Atan2(sign*x, -sign*y)/n/radians
		},
	}
}

func conformalCone(earth Spheroid, n, trueLat, centralLon float64) Projection {
	equator := earth.parallel(trueLat) / n * math.Exp(n*earth.isometric(trueLat))
	return cone(n, centralLon,
		func(lat float64) float64 { return equator * math.Exp(-n*earth.isometric(lat)) },
		func(radius float64) float64 { return earth.fromIsometric(-math.Log(radius/equator) / n) })
}

// PolarStereographic is centred on the pole of the hemisphere in which it is true to scale.
func PolarStereographic(earth Spheroid, trueLat, centralLon float64) Projection {
	return conformalCone(earth, math.Copysign(1, trueLat), trueLat, centralLon)
}

// Lambert is the conformal conic projection with two standard parallels, which may be the same.
func Lambert(earth Spheroid, lat1, lat2, centralLon float64) Projection {
	n := math.Sin(lat1 * radians)
	if math.Abs(lat1-lat2) > 1e-6 {
		n = math.Log(earth.parallel(lat1)/earth.parallel(lat2)) / (earth.isometric(lat2) - earth.isometric(lat1))
	}
	return conformalCone(earth, n, lat1, centralLon)
}

// Albers is the equal-area conic projection with two standard parallels, which may be the same.
func Albers(earth Spheroid, lat1, lat2, centralLon float64) Projection {
	radius, n := earth.equalAreaRadius(), math.Sin(lat1*radians)
	squared := func(lat float64) float64 { return math.Pow(earth.parallel(lat)/radius, 2) }
	if math.Abs(lat1-lat2) > 1e-6 {
		n = (squared(lat1) - squared(lat2)) / (2 * (earth.zone(lat2) - earth.zone(lat1)))
	}
	constant := squared(lat1) + 2*n*earth.zone(lat1)
	return cone(n, centralLon,
		func(lat float64) float64 { return radius * math.Sqrt(constant-2*n*earth.zone(lat)) / n },
		func(rho float64) float64 { return earth.fromZone((constant - rho*rho*n*n/(radius*radius)) / (2 * n)) })
}

// AzimuthalEqualArea is Lambert's, about a centre.
func AzimuthalEqualArea(earth Spheroid, centreLat, centreLon float64) Projection {
	radius, sin0, stretch := earth.equalAreaRadius(), earth.zone(centreLat), 1.0
	cos0 := math.Sqrt(1 - sin0*sin0)
	if cos0 > 1e-6 {
		stretch = earth.parallel(centreLat) / (radius * cos0)
	}
	return Projection{
		ToPlane: func(lat, lon float64) (x, y float64) {
			sinLon, cosLon := math.Sincos((lon - centreLon) * radians)
			sin := earth.zone(lat)
			cos := math.Sqrt(1 - sin*sin)
			scale := radius * math.Sqrt(2/(1+sin0*sin+cos0*cos*cosLon))
			return scale * stretch * cos * sinLon, scale / stretch * (cos0*sin - sin0*cos*cosLon)
		},
		ToGlobe: func(x, y float64) (lat, lon float64) {
			x, y = x/stretch/radius, y*stretch/radius
			up, scale := 1-(x*x+y*y)/2, math.Sqrt(1-(x*x+y*y)/4)
			return earth.fromZone(up*sin0 + y*scale*cos0), centreLon + math.Atan2(x*scale, up*cos0-y*scale*sin0)/radians
		},
	}
}

// Stereographic is true to scale at a centre, which may be anywhere but on a pole.
func Stereographic(earth Spheroid, centreLat, centreLon float64) Projection {
	// The spheroid goes conformally onto a sphere, on which the sine of a latitude is the tanh of the isometric one.
	sin0, cos0 := math.Tanh(earth.isometric(centreLat)), 1/math.Cosh(earth.isometric(centreLat))
	diameter := 2 * earth.parallel(centreLat) / cos0
	return Projection{
		ToPlane: func(lat, lon float64) (x, y float64) {
			sinLon, cosLon := math.Sincos((lon - centreLon) * radians)
			sin, cos := math.Tanh(earth.isometric(lat)), 1/math.Cosh(earth.isometric(lat))
			scale := diameter / (1 + sin0*sin + cos0*cos*cosLon)
			return scale * cos * sinLon, scale * (cos0*sin - sin0*cos*cosLon)
		},
		ToGlobe: func(x, y float64) (lat, lon float64) {
			x, y = x/diameter, y/diameter
			up := (1 - x*x - y*y) / 2
			north, outward := up*sin0+y*cos0, up*cos0-y*sin0
			return earth.fromIsometric(math.Asinh(north / math.Hypot(x, outward))), centreLon + math.Atan2(x, outward)/radians
		},
	}
}

// TransverseMercator is true to scale along a meridian. It uses three terms of Krüger's series, which are good to a
// millimetre within 3,000 km of that.
func TransverseMercator(earth Spheroid, centralLon float64) Projection {
	n := (earth.Major - earth.Minor) / (earth.Major + earth.Minor)
	radius := earth.Major / (1 + n) * (1 + n*n/4 + n*n*n*n/64)
	// The series goes between the maps of the spheroid and of a sphere, on which a point is y + ix.
	series := func(z complex128, terms ...float64) complex128 {
		sum := z
		for i, term := range terms {
			sum += complex(term, 0) * cmplx.Sin(complex(float64(2*i+2), 0)*z)
		}
		return sum
	}
	return Projection{
		ToPlane: func(lat, lon float64) (x, y float64) {
			z := cmplx.Asin(cmplx.Tanh(complex(earth.isometric(lat), math.Remainder(lon-centralLon, 360)*radians)))
			z = series(z, n/2-2*n*n/3+5*n*n*n/16, 13*n*n/48-3*n*n*n/5, 61*n*n*n/240)
			return radius * imag(z), radius * real(z)
		},
		ToGlobe: func(x, y float64) (lat, lon float64) {
			z := series(complex(y/radius, x/radius), -n/2+2*n*n/3-37*n*n*n/96, -n*n/48-n*n*n/15, -17*n*n*n/480)
			sin, cos := math.Sincos(real(z))
			east := math.Sinh(imag(z))
			return earth.fromIsometric(math.Asinh(sin / math.Hypot(east, cos))), centralLon + math.Atan2(east, cos)/radians
		},
	}
}

// Rotated has as x and y the longitude and latitude about another pole: the southern one, as GRIB
// gives it. CF's grid_north_pole is its antipode.
func Rotated(southPoleLat, southPoleLon float64) Projection {
	tilt := func(lat, lon, by float64) (float64, float64) {
		sinLat, cosLat := math.Sincos(lat * radians)
		sinLon, cosLon := math.Sincos(lon * radians)
		sin, cos := math.Sincos(by * radians)
		x, y, z := cos*cosLat*cosLon-sin*sinLat, cosLat*sinLon, sin*cosLat*cosLon+cos*sinLat
		return math.Atan2(z, math.Hypot(x, y)) / radians, math.Atan2(y, x) / radians
	}
	return Projection{
		ToPlane: func(lat, lon float64) (x, y float64) {
			y, x = tilt(lat, lon-southPoleLon, -90-southPoleLat)
			return x, y
		},
		ToGlobe: func(x, y float64) (lat, lon float64) {
			lat, lon = tilt(y, x, 90+southPoleLat)
			return lat, lon + southPoleLon
		},
	}
}

// Geostationary returns what a satellite over the equator, at a distance from the Earth's centre, sees
// at two angles in radians: NaN if it is space. It scans as Meteosat does, about the axis of y.
func Geostationary(earth Spheroid, distance, centralLon float64) func(x, y float64) (lat, lon float64) {
	flatness := earth.Major * earth.Major / (earth.Minor * earth.Minor)
	return func(x, y float64) (lat, lon float64) {
		sinX, cosX := math.Sincos(x)
		sinY, cosY := math.Sincos(y)
		ahead, spread := distance*cosX*cosY, cosY*cosY+flatness*sinY*sinY
		slant := (ahead - math.Sqrt(ahead*ahead-spread*(distance*distance-earth.Major*earth.Major))) / spread
		towards, east := distance-slant*cosX*cosY, slant*sinX*cosY
		return math.Atan2(flatness*slant*sinY, math.Hypot(towards, east)) / radians, centralLon + math.Atan2(east, towards)/radians
	}
}

// SweepingX turns a view from Geostationary into that of a satellite that scans as GOES does, about the axis of x.
func SweepingX(see func(x, y float64) (lat, lon float64)) func(x, y float64) (lat, lon float64) {
	return func(x, y float64) (lat, lon float64) {
		sinX, cosX := math.Sincos(x)
		sinY, cosY := math.Sincos(y)
		return see(math.Atan2(sinX, cosX*cosY), math.Asin(cosX*sinY))
	}
}

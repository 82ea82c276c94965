package netcdf

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"isotach/fault"
	"isotach/grid"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/projection"
)

const (
	rotatedPole   = "rotated_latitude_longitude"
	geostationary = "geostationary"
)

// gridMapping returns nil unless the variable names a projection.
func (p *plan) gridMapping() *nc.Variable {
	name, _, _ := strings.Cut(p.Text("grid_mapping"), ":") // the long form is "crs: x y"
	mapping := p.dataset.find(p.Variable, name)
	if mapping == nil || mapping.Text("grid_mapping_name") == "latitude_longitude" {
		return nil
	}
	return mapping
}

var metresIn = map[string]float64{"m": 1, "meter": 1, "meters": 1, "metre": 1, "metres": 1, "km": 1e3, "kilometer": 1e3, "kilometers": 1e3, "kilometre": 1e3, "kilometres": 1e3}

// project makes the grid of descending ys and ascending xs.
func (p *plan) project(ys, xs []float64) (*grid.Grid, error) {
	m := &mapping{Variable: p.mapping}
	toGlobe := m.inverse(p.east.Text("units"))
	if m.err != nil {
		return nil, fmt.Errorf("grid mapping %s: %w", m.Name, m.err)
	}
	centre := func(row, col int) (lat, lon float64) { return toGlobe(xs[col], ys[row]) }
	if isEven(ys) && isEven(xs) {
		return grid.Projected(len(ys), len(xs), centre)
	}
	lats, lons := make([]float64, len(ys)*len(xs)), make([]float64, len(ys)*len(xs))
	for i := range lats {
		lats[i], lons[i] = centre(i/len(xs), i%len(xs))
	}
	return grid.Curvilinear(len(ys), len(xs), lats, lons)
}

func isEven(axis []float64) bool {
	for i := 2; i < len(axis); i++ {
		if step := axis[1] - axis[0]; math.Abs(axis[i]-axis[i-1]-step) > 1e-7*math.Abs(step) {
			return false
		}
	}
	return true
}

// mapping reads the parameters of a grid mapping, and keeps the first thing that is wrong with them.
type mapping struct {
	*nc.Variable
	err error
}

func (m *mapping) refuse(format string, args ...any) {
	if m.err == nil {
		m.err = fault.Unsupported.Errorf("%s, so the file does not give the coordinates of its grid: add 2-D latitudes and longitudes", fmt.Sprintf(format, args...))
	}
}

// need returns the first of these parameters that there is.
func (m *mapping) need(names ...string) float64 {
	for _, name := range names {
		if value := m.Number(name, math.NaN()); !math.IsNaN(value) {
			return value
		}
	}
	m.refuse("it lacks %s", names[0])
	return 0
}

// earth returns the shape of the Earth. Where the file gives none it is WGS 84, as in PROJ.
func (m *mapping) earth() projection.Spheroid {
	major := m.Number("semi_major_axis", m.Number("earth_radius", 0))
	if major == 0 {
		return projection.Spheroid{Major: 6378137, Minor: 6356752.314245179}
	}
	minor := major
	if inverse := m.Number("inverse_flattening", 0); inverse != 0 {
		minor = major * (1 - 1/inverse)
	}
	if major < 1e4 {
		m.refuse("the Earth's radius is %v, which is not in metres", major)
	}
	return projection.Spheroid{Major: major, Minor: m.Number("semi_minor_axis", minor)}
}

func (m *mapping) parallels() (first, second float64) {
	first = m.need("standard_parallel")
	if both := m.Attributes["standard_parallel"].Numbers; len(both) > 1 {
		return first, both[1]
	}
	return first, first
}

// inverse returns a function from the file's x and y, which have the given units, to latitude and longitude.
func (m *mapping) inverse(units string) func(x, y float64) (lat, lon float64) {
	const centralLon, originLon, originLat = "longitude_of_central_meridian", "longitude_of_projection_origin", "latitude_of_projection_origin"
	var p projection.Projection
	var lat, lon float64
	earth, scale := m.earth(), 1.0
	if m.Number("longitude_of_prime_meridian", 0) != 0 {
		m.refuse("its prime meridian is not Greenwich's")
	}
	switch name := m.Text("grid_mapping_name"); name {
	case rotatedPole:
		p = projection.Rotated(-m.need("grid_north_pole_latitude"), m.need("grid_north_pole_longitude")+180)
		turn := m.Number("north_pole_grid_longitude", 0)
		return func(x, y float64) (lat, lon float64) { return p.ToGlobe(x-turn, y) }
	case geostationary:
		return m.view(earth, units)
	case "lambert_conformal_conic", "albers_conical_equal_area":
		first, second := m.parallels()
		lat, lon = m.need(originLat), m.need(centralLon, originLon)
		if p = projection.Albers(earth, first, second, lon); name == "lambert_conformal_conic" {
			p = projection.Lambert(earth, first, second, lon)
		}
	case "lambert_azimuthal_equal_area":
		lat, lon = m.need(originLat), m.need(originLon)
		p = projection.AzimuthalEqualArea(earth, lat, lon)
	case "transverse_mercator":
		lat, lon, scale = m.need(originLat), m.need(centralLon, originLon), m.need("scale_factor_at_central_meridian", "scale_factor_at_projection_origin")
		p = projection.TransverseMercator(earth, lon)
	case "stereographic":
		lat, lon, scale = m.need(originLat), m.need(originLon), m.need("scale_factor_at_projection_origin")
		if p = projection.Stereographic(earth, lat, lon); math.Abs(lat) == 90 {
			p = projection.PolarStereographic(earth, lat, lon)
		}
	case "mercator":
		lon, scale = m.need(originLon), m.scale()
		p = projection.Mercator(earth, m.Number("standard_parallel", 0), lon)
	case "polar_stereographic":
		lat, lon, scale = math.Copysign(90, m.need(originLat, "standard_parallel")), m.need("straight_vertical_longitude_from_pole", originLon), m.scale()
		p = projection.PolarStereographic(earth, math.Copysign(m.Number("standard_parallel", lat), lat), lon)
	default:
		m.refuse("the projection %q is not supported", name)
		return nil
	}
	metres, isLength := metresIn[strings.ToLower(units)]
	if !isLength {
		m.refuse("x is in %q, not m or km", units)
	}
	x0, y0 := p.ToPlane(lat, lon)
	east, north := m.Number("false_easting", 0), m.Number("false_northing", 0)
	return func(x, y float64) (lat, lon float64) {
		return p.ToGlobe(x0+(x-east)*metres/scale, y0+(y-north)*metres/scale)
	}
}

var radiansIn = map[string]float64{"rad": 1, "radian": 1, "radians": 1, "microradian": 1e-6, "microradians": 1e-6}

// viewMetres returns the factor from the axes of a geostationary view to PROJ's metres, which are angles times the
// satellite's height. It returns 0 for other grids, and for units that are neither angles nor lengths.
func viewMetres(mapping *nc.Variable, units string) float64 {
	if mapping.Text("grid_mapping_name") != geostationary {
		return 0
	}
	units = strings.ToLower(units)
	return cmp.Or(metresIn[units], radiansIn[units]*mapping.Number("perspective_point_height", 0))
}

// view does what inverse does, for a geostationary satellite. Its function takes x and y in PROJ's metres.
func (m *mapping) view(earth projection.Spheroid, units string) func(x, y float64) (lat, lon float64) {
	height, metres := m.need("perspective_point_height"), viewMetres(m.Variable, units)
	see := projection.Geostationary(earth, earth.Major+height, m.need("longitude_of_projection_origin"))
	switch sweep := cmp.Or(m.Text("sweep_angle_axis"), map[string]string{"x": "y", "y": "x"}[strings.ToLower(m.Text("fixed_angle_axis"))]); {
	case metres == 0:
		m.refuse("x is in %q, not radians, m or km", units)
	case m.Number("latitude_of_projection_origin", 0) != 0:
		m.refuse("the satellite is not above the equator")
	case height < earth.Major/100:
		m.refuse("the satellite's height is %v, which is not in metres", height)
	case strings.EqualFold(sweep, "x"):
		see = projection.SweepingX(see)
	case !strings.EqualFold(sweep, "y"):
		m.refuse("it lacks a sweep_angle_axis of x or y")
	}
	east, north := metres*m.Number("false_easting", 0), metres*m.Number("false_northing", 0)
	return func(x, y float64) (lat, lon float64) { return see((x-east)/height, (y-north)/height) }
}

// scale returns the scale at a projection's origin, or 1 if a standard parallel sets the scale instead.
func (m *mapping) scale() float64 {
	if _, ok := m.Attributes["standard_parallel"]; ok {
		return 1
	}
	return m.need("scale_factor_at_projection_origin")
}

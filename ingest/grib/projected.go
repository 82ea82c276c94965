package grib

import (
	"math"

	"isotach/fault"
	"isotach/grid"
	"isotach/ingest/projection"
)

// The coordinates of projected grids are worked out here. ecCodes' own ignore the scanning mode on
// some kinds of grid, and take longer than all the rest of a field's ingest.

// planeReader reads a projection, and the keys that give the steps along x and y in metres.
type planeReader struct {
	dx, dy string
	read   func(m message, earth projection.Spheroid) projection.Projection
}

var planeReaders = map[string]planeReader{
	"lambert": {"DxInMetres", "DyInMetres", conic(projection.Lambert)},
	"albers":  {"DxInMetres", "DyInMetres", conic(projection.Albers)},
	"polar_stereographic": {"DxInMetres", "DyInMetres", func(m message, earth projection.Spheroid) projection.Projection {
		const southPole = 0x80
		trueLat := math.Abs(m.degrees("LaD"))
		if m.Int("projectionCentreFlag")&southPole != 0 {
			trueLat = -trueLat
		}
		return projection.PolarStereographic(earth, trueLat, m.degrees("orientationOfTheGrid"))
	}},
	"mercator": {"DiInMetres", "DjInMetres", func(m message, earth projection.Spheroid) projection.Projection {
		return projection.Mercator(earth, m.degrees("LaD"), m.degrees("longitudeOfFirstGridPoint"))
	}},
	"lambert_azimuthal_equal_area": {"xDirectionGridLengthInMetres", "yDirectionGridLengthInMetres",
		func(m message, earth projection.Spheroid) projection.Projection {
			return projection.AzimuthalEqualArea(earth, m.degrees("standardParallel"), m.degrees("centralLongitude"))
		}},
}

func conic(project func(projection.Spheroid, float64, float64, float64) projection.Projection) func(message, projection.Spheroid) projection.Projection {
	return func(m message, earth projection.Spheroid) projection.Projection {
		return project(earth, m.degrees("Latin1"), m.degrees("Latin2"), m.degrees("LoV"))
	}
}

func readEarth(m message) (projection.Spheroid, error) {
	var earth projection.Spheroid
	if m.Int("earthIsOblate") == 0 {
		earth = projection.Spheroid{Major: m.Float("radius"), Minor: m.Float("radius")}
	} else {
		earth = projection.Spheroid{Major: m.Float("earthMajorAxisInMetres"), Minor: m.Float("earthMinorAxisInMetres")}
	}
	if !(6e6 < earth.Minor && earth.Minor <= earth.Major && earth.Major < 7e6) {
		return earth, damaged("it gives the Earth semi-axes of %g and %g m", earth.Major, earth.Minor)
	}
	return earth, nil
}

// firstCell returns the row and column of the point that a message gives first.
func (l *layout) firstCell() (row, col int) {
	if l.scanning&scansNorthward != 0 {
		row = l.rows - 1
	}
	if l.scanning&scansWestward != 0 {
		col = l.cols - 1
	}
	return row, col
}

// onPlane makes the grid that has its first point at x and y.
func (l *layout) onPlane(x, y, dx, dy float64, toGlobe func(x, y float64) (lat, lon float64)) (*grid.Grid, error) {
	if !(dx > 0 && dy > 0) {
		return nil, damaged("its grid has steps of %v and %v", dx, dy)
	}
	firstRow, firstCol := l.firstCell()
	g, err := grid.Projected(l.rows, l.cols, func(row, col int) (lat, lon float64) {
		return toGlobe(x+float64(col-firstCol)*dx, y-float64(row-firstRow)*dy)
	})
	if err != nil {
		return nil, damaged("its projection makes no sense: %w", err)
	}
	return g, nil
}

func (l *layout) projected(m message, reader planeReader) (*grid.Grid, error) {
	earth, err := readEarth(m)
	if err != nil {
		return nil, err
	}
	p := reader.read(m, earth)
	x, y := p.ToPlane(m.degrees("latitudeOfFirstGridPoint"), m.degrees("longitudeOfFirstGridPoint"))
	return l.onPlane(x, y, m.Float(reader.dx), m.Float(reader.dy), p.ToGlobe)
}

func (l *layout) rotated(m message) (*grid.Grid, error) {
	if angle := m.degrees("angleOfRotation"); angle != 0 {
		return nil, fault.Unsupported.Errorf("its rotated grid is also turned by %v degrees about its pole, which programs take in different ways", angle)
	}
	lats, lons, err := l.axes(m)
	if err != nil {
		return nil, err
	}
	p := projection.Rotated(m.degrees("latitudeOfSouthernPole"), math.Mod(m.degrees("longitudeOfSouthernPole"), 360))
	return grid.Projected(l.rows, l.cols, func(row, col int) (lat, lon float64) { return p.ToGlobe(lons[col], lats[row]) })
}

// centred reads NCEP's rotated grid, which gives its centre where others have their last point, and
// reaches equally far to each side.
func (l *layout) centred(m message) (*grid.Grid, error) {
	p := projection.Rotated(m.degrees("latitudeOfLastGridPoint")-90, m.degrees("longitudeOfLastGridPoint"))
	x, y := p.ToPlane(m.degrees("latitudeOfFirstGridPoint"), m.degrees("longitudeOfFirstGridPoint"))
	return l.onPlane(x, y, 2*math.Abs(x)/float64(l.cols-1), 2*math.Abs(y)/float64(l.rows-1), p.ToGlobe)
}

func (l *layout) satelliteView(m message) (*grid.Grid, error) {
	if !m.Has("Nr") || m.degrees("latitudeOfSubSatellitePoint") != 0 || m.degrees("orientationOfTheGrid") != 0 {
		return nil, fault.Unsupported.Errorf("its grid is a satellite's view, but not an upright one from above the equator")
	}
	earth, err := readEarth(m)
	if err != nil {
		return nil, err
	}
	radii := m.Float("NrInRadiusOfEarth")
	diameter := 2 * math.Asin(1/radii)
	dx, dy := diameter/m.Float("dx"), diameter/m.Float("dy")*earth.Minor/earth.Major
	// Pixels of the whole disc are counted in the direction of the scan.
	x, y := (m.Float("Xo")-m.Float("XpInGridLengths"))*dx, (m.Float("Yo")-m.Float("YpInGridLengths"))*dy
	if l.scanning&scansWestward != 0 {
		x = -x
	}
	if l.scanning&scansNorthward == 0 {
		y = -y
	}
	return l.onPlane(x, y, dx, dy, projection.Geostationary(earth, radii*earth.Major, m.degrees("longitudeOfSubSatellitePoint")))
}

package projection

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	clarke        = Spheroid{6378206.4, 6356583.8}
	international = Spheroid{6378388, 6356911.946}
)

// The worked examples of Snyder's manual.
func TestPublishedExamples(t *testing.T) {
	for name, c := range map[string]struct {
		Projection
		originLat, originLon, lat, lon, x, y float64
	}{
		"Mercator":            {Mercator(clarke, 0, -180), 0, -180, 35, -75, 11688673.7, 4139145.6},
		"Lambert":             {Lambert(clarke, 33, 45, -96), 23, -96, 35, -75, 1894410.9, 1564649.5},
		"Albers":              {Albers(clarke, 29.5, 45.5, -96), 23, -96, 35, -75, 1885472.7, 1535925.0},
		"polar stereographic": {PolarStereographic(international, -71, -100), -90, 0, -75, 150, -1540033.6, -560526.4},
		"azimuthal":           {AzimuthalEqualArea(clarke, 40, -100), 40, -100, 30, -110, -965932.1, -1056814.9},
	} {
		x0, y0 := c.ToPlane(c.originLat, c.originLon)
		x, y := c.ToPlane(c.lat, c.lon)
		assert.InDeltaSlice(t, []float64{c.x, c.y}, []float64{x - x0, y - y0}, 0.2, name)
	}
}

func TestToGlobeUndoesToPlane(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, earth := range []Spheroid{clarke, {6371229, 6371229}} {
		for _, side := range []float64{1, -1} {
			for i, p := range []Projection{
				Mercator(earth, 20*side, 170), Lambert(earth, 30*side, 60*side, 170), Lambert(earth, 25*side, 25*side, 170),
				Albers(earth, 18*side, 36*side, 170), Albers(earth, 30*side, 30*side, 170),
				PolarStereographic(earth, 60*side, 170), PolarStereographic(earth, 90*side, 170),
				AzimuthalEqualArea(earth, 52*side, 170), AzimuthalEqualArea(earth, 90*side, 170), Rotated(-40*side, 170),
			} {
				for range 100 {
					lat, lon := side*89.9*r.Float64(), 170+300*(r.Float64()-0.5)
					backLat, backLon := p.ToGlobe(p.ToPlane(lat, lon))
					require.InDeltaSlice(t, []float64{lat, 0}, []float64{backLat, math.Remainder(backLon-lon, 360)}, 1e-8, "projection %d", i)
				}
			}
		}
	}
}

func TestAStereographicMapCanBeTrueAtThePole(t *testing.T) {
	x, y := PolarStereographic(Spheroid{1, 1}, 90, 0).ToPlane(0, 0)
	assert.InDeltaSlice(t, []float64{0, -2}, []float64{x, y}, 1e-12)
}

func TestASatelliteSeesSpaceBesideTheEarth(t *testing.T) {
	see := Geostationary(Spheroid{1, 1}, 2, 140)
	lat, lon := see(29.9999999*radians, 0)
	assert.InDeltaSlice(t, []float64{0, 200}, []float64{lat, lon}, 0.01)
	lat, _ = see(0, 30.1*radians)
	assert.True(t, math.IsNaN(lat))
}

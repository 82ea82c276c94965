package grib

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/ingest/grib/gribtest"
	"isotach/ingest/source"
)

func decode(t *testing.T, edition int, keys string, values []float64) *source.Field {
	t.Helper()
	f, err := new(Decoder).Decode(gribtest.Message(t, edition, keys, values))
	require.NoError(t, err)
	return f
}

// assertValues takes all NaNs to be equal.
func assertValues(t *testing.T, want []float64, got []float32) {
	t.Helper()
	require.Len(t, got, len(want))
	for i, value := range want {
		if float32(value) != got[i] && (!math.IsNaN(value) || got[i] == got[i]) {
			require.Failf(t, "values differ", "cell %d is %v, not %v", i, got[i], value)
		}
	}
}

const largerGrid = "Ni=61 Nj=41 latitudeOfLastGridPointInDegrees=10.0 longitudeOfLastGridPointInDegrees=70.0 "

func TestEveryPackingKeepsValuesAndHoles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	whole := make([]float64, 61*41)
	for i := range whole {
		whole[i] = float64(9990 + i%61 + random.IntN(9))
	}
	require.Contains(t, whole, 9999.0)
	holed := slices.Clone(whole)
	for range 500 {
		holed[random.IntN(len(holed))] = math.NaN()
	}
	packings := map[int][]string{
		1: {"simple", "second_order"},
		2: {"simple", "complex", "complex_spatial_differencing", "jpeg", "png", "ccsds", "ieee", "second_order"},
	}
	for edition, names := range packings {
		for _, name := range names {
			t.Run(fmt.Sprint(edition, name), func(t *testing.T) {
				f := decode(t, edition, largerGrid+"| packingType=grid_"+name, whole)
				assertValues(t, whole, f.Values)
				assert.Equal(t, name != "ieee", f.Hint.Known)
				assertValues(t, holed, decode(t, edition, largerGrid+"bitmapPresent=1 | packingType=grid_"+name, holed).Values)
			})
		}
	}
	t.Run("missing values without a bitmap", func(t *testing.T) {
		assertValues(t, holed, decode(t, 2, largerGrid+"packingType=grid_complex_spatial_differencing", holed).Values)
	})
	t.Run("constant", func(t *testing.T) {
		constant := slices.Repeat([]float64{9999}, 20)
		assertValues(t, constant, decode(t, 2, "", constant).Values)
	})
	t.Run("all missing", func(t *testing.T) {
		nothing := slices.Repeat([]float64{math.NaN()}, 20)
		assertValues(t, nothing, decode(t, 1, "bitmapPresent=1", nothing).Values)
		assertValues(t, nothing, decode(t, 2, "bitmapPresent=1", nothing).Values)
	})
}

func TestEveryScanningModeGivesTheSameField(t *testing.T) {
	const rows, cols = gribtest.Rows, gribtest.Cols
	for mode := 0; mode < 256; mode += 16 {
		// Walk the grid as flag table 3.4 describes it, writing each cell's index in the wanted order.
		var values []float64
		lines, points := rows, cols
		if mode&32 != 0 {
			lines, points = cols, rows
		}
		for line := range lines {
			for point := range points {
				if mode&16 != 0 && line%2 == 1 {
					point = points - 1 - point
				}
				row, col := line, point
				if mode&32 != 0 {
					row, col = point, line
				}
				if mode&64 != 0 {
					row = rows - 1 - row
				}
				if mode&128 != 0 {
					col = cols - 1 - col
				}
				values = append(values, float64(row*cols+col))
			}
		}
		keys := fmt.Sprint("| scanningMode=", mode)
		if mode&64 != 0 {
			keys += " latitudeOfFirstGridPointInDegrees=47.0 latitudeOfLastGridPointInDegrees=50.0"
		}
		if mode&128 != 0 {
			keys += " longitudeOfFirstGridPointInDegrees=14.0 longitudeOfLastGridPointInDegrees=10.0"
		}
		for edition := 1 + mode>>4&1; edition <= 2; edition++ {
			t.Run(fmt.Sprintf("edition %d mode %d", edition, mode), func(t *testing.T) {
				f := decode(t, edition, keys, values)
				assertValues(t, gribtest.Ramp(rows*cols, 0), f.Values)
				assert.Equal(t, []float64{50, 49, 48, 47}, f.Grid.Lats())
				assert.Equal(t, []float64{10, 11, 12, 13, 14}, f.Grid.Lons())
			})
		}
	}
}

func TestLongitudes(t *testing.T) {
	for _, c := range []struct {
		name                string
		edition, n          int
		first, last, stated float64
		start, step         float64
	}{
		{"rounded to millidegrees", 1, 1280, 0, 359.719, 0.281, 0, 0.28125},
		{"a rounded part of that grid", 1, 101, 0.844, 28.969, 0.281, 0.84375, 0.28125},
		{"written from float32", 2, 96, 0, 356.249908, 3.749998, 0, 3.75},
		{"sixths", 2, 301, 260, 310, 0.166667, 260, 1.0 / 6},
		{"cell centres", 2, 7000, 230.005, 299.994998, 0.01, 230.005, 0.01},
		{"no round number", 2, 500, 12.345678, 19.121599, 0.013579, 12.345678, 0.013579},
		{"a millidegree off round", 1, 5, 10.001, 14.001, 1, 10.001, 1},
		{"across Greenwich in edition 1", 1, 151, -12, 3, 0.1, -12, 0.1},
		{"across Greenwich in edition 2", 2, 151, 348, 3, 0.1, -12, 0.1},
		{"from the date line", 2, 1440, 180, 179.75, 0.25, -180, 0.25},
		{"across the date line", 1, 21, 170, -170, 1, 170, 1},
		{"the seam twice", 2, 361, 0, 360, 1, 0, 1},
		{"the seam twice, as one number", 2, 361, 180, 180, 1, -180, 1},
		{"one column", 2, 1, 7.5, 7.5, 1, 7.5, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			keys := fmt.Sprintf("Ni=%d longitudeOfFirstGridPointInDegrees=%f longitudeOfLastGridPointInDegrees=%f iDirectionIncrementInDegrees=%f",
				c.n, c.first, c.last, c.stated)
			lons := decode(t, c.edition, keys, nil).Grid.Lons()
			require.Len(t, lons, c.n)
			for i, lon := range lons {
				require.InDelta(t, c.start+float64(i)*c.step, lon, 1e-9)
			}
		})
	}
}

func TestGaussianLatitudesAreTheRootsOfLegendre(t *testing.T) {
	root := func(sign float64) float64 { // of the polynomial of degree 4
		return math.Asin(math.Sqrt(3.0/7+sign*2.0/7*math.Sqrt(6.0/5))) * 180 / math.Pi
	}
	const gaussian = "| dataRepresentationType=4 N=2 latitudeOfLastGridPointInDegrees=-59.444 "
	whole := decode(t, 1, gaussian+"latitudeOfFirstGridPointInDegrees=59.444 Ni=5 Nj=4 iDirectionIncrement=1000", nil)
	assert.InDeltaSlice(t, []float64{root(1), root(-1), -root(-1), -root(1)}, whole.Grid.Lats(), 1e-9)
	part := decode(t, 1, "Nj=3 "+gaussian+"latitudeOfFirstGridPointInDegrees=19.876 Ni=5 Nj=3 iDirectionIncrement=1000", nil)
	assert.Equal(t, whole.Grid.Lats()[1:], part.Grid.Lats())
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		edition int
		keys    string
		kind    fault.Kind
		cause   string
	}{
		{2, "| gridDefinitionTemplateNumber=12", fault.Unsupported, "transverse_mercator"},
		{2, "| gridDefinitionTemplateNumber=1 angleOfRotationInDegrees=10.0", fault.Unsupported, "turned by 10 degrees"},
		{2, lambert + "DxInMetres=0", fault.Invalid, "steps of 0"},
		{2, lambert + "Latin1InDegrees=0.0 Latin2InDegrees=0.0", fault.Invalid, "projection makes no sense"},
		{2, lambert + "shapeOfTheEarth=1 scaleFactorOfRadiusOfSphericalEarth=0 scaledValueOfRadiusOfSphericalEarth=6371", fault.Invalid, "semi-axes of 6371"},
		{2, "| gridDefinitionTemplateNumber=150 Nside=2", fault.Invalid, "HEALPix grid of side 2"},
		{2, "| gridDefinitionTemplateNumber=101", fault.Unsupported, "no coordinates"},
		{2, "productDefinitionTemplateNumber=99", fault.Unsupported, "wave spectrum"},
		{2, "| scanningMode=8", fault.Unsupported, "staggered"},
		{2, "| bitMapIndicator=5", fault.Unsupported, "predefined bitmap"},
		{2, "| scanningMode=64", fault.Invalid, "contradict its scanning mode"},
		{2, "| scanningMode=128", fault.Invalid, "longitudes contradict its scanning mode"},
		{2, "| Ni=6", fault.Invalid, "does not have the 20 points"},
		{2, "| Ni=6 numberOfDataPoints=24 longitudeOfLastGridPointInDegrees=15.0", fault.Invalid, "20 values for a grid of 6 x 4"},
		{2, "| Ni=20000 Nj=20000 numberOfDataPoints=400000000", fault.TooLarge, "past the limit"},
		{2, "month=2 day=30", fault.Invalid, "not in the calendar"},
		{2, "forecastTime=1 indicatorOfUnitOfTimeRange=99", fault.Invalid, "unknown unit"},
		{1, "timeRangeIndicator=4 P1=12 P2=6", fault.Invalid, "before it starts"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			_, err := new(Decoder).Decode(gribtest.Message(t, c.edition, c.keys, nil))
			assert.ErrorContains(t, err, c.cause)
			assert.Equal(t, c.kind, fault.KindOf(err))
		})
	}
}

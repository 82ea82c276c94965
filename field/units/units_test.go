package units

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func TestKnownValues(t *testing.T) {
	for _, test := range []struct {
		value float64
		from  string
		want  float64
		to    []string
	}{
		{300, "K", 26.85, []string{"degC", "C", "°C", "℃", "celsius", "degrees_Celsius", "deg C", "degree_C"}},
		{100, "degC", 212, []string{"degF", "°F", "Fahrenheit"}},
		{5, "delta_K", 9, []string{"degF", "delta_degF"}},
		{101325, "Pa", 1013.25, []string{"hPa", "hpa", "mb", "mbar", "millibars"}},
		{101325, "Pa", 29.92125, []string{"inHg"}},
		{10, "m s**-1", 10, []string{"m/s", "m s-1", "m.s-1", "m s^-1", "m s⁻¹", "meters per second", "meter_second-1"}},
		{10, "m s**-1", 36, []string{"km/h", "km h-1", "kph", "km/hr"}},
		{10, "m s**-1", 19.43844, []string{"kt", "knots", "kts"}},
		{10, "m s**-1", 22.36936, []string{"mph", "miles/hour"}},
		{0.0254, "m", 25.4, []string{"mm", "kg m**-2", "kg/m2", "kg/m^2", "l/m²"}},
		{0.0254, "m of water equivalent", 1, []string{"in", "inches"}},
		{0.001, "kg m**-2 s**-1", 3.6, []string{"mm/h", "mm hr-1", "kg/m2/h", "kg/(m2 h)"}},
		{0.001, "kg m-2 s-1", 86.4, []string{"mm/day", "mm d-1"}},
		{0.5, "(0 - 1)", 50, []string{"%", "percent"}},
		{50, "%", 0.5, []string{"1", "Proportion", "m**3 m**-3"}},
		{0.012, "kg kg**-1", 12, []string{"g/kg", "1e-3", "10**-3"}},
		{3.6e6, "J m**-2", 1, []string{"kWh/m2", "kW h m-2"}},
		{3.6e6, "W m**-2 s", 3.6, []string{"MJ m-2"}},
		{5520, "gpm", 552, []string{"dam", "gpdm"}},
		{7, "m**2 s**-2", 7, []string{"J/kg", "J kg**-1"}},
		{180, "Degree true", math.Pi, []string{"rad", "radians"}},
		{2e-9, "kg m**-3", 2, []string{"µg/m³", "ug m-3"}},
		{3, "Code table 4.201", 3, []string{"code table 4.201"}},
	} {
		for _, to := range test.to {
			factor, offset, err := Conversion(test.from, to)
			if assert.NoError(t, err) {
				assert.InEpsilon(t, test.want, test.value*factor+offset, 1e-6, "%s to %s", test.from, to)
			}
		}
	}
}

func TestFactorsAreRound(t *testing.T) {
	factor, offset, err := Conversion("K", "degF")
	require.NoError(t, err)
	assert.Equal(t, []float64{1.8, -459.67}, []float64{factor, offset})
}

func TestRefusals(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"m**2 s**-2", "m"}: "different things",
		{"K", "mm"}:         "try K, degC, degF",
		{"m", "mm/h"}:       "try m, mm",
		{"kg m-3", "1"}:     "different things",
		{"degree", "1"}:     "different things",
		{"K", "centigrad"}:  `"centigrad" is not a known unit`,
		{"m/s", "ms-1"}:     "not a known unit",
		{"Mm", "MM"}:        "not a known unit",
		{"", "K"}:           "not known",
		{"1", "0"}:          "not a known unit",
		{"1", "/"}:          "not known",
	} {
		_, _, err := Conversion(pair[0], pair[1])
		assert.ErrorContains(t, err, want, pair)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), pair)
	}
}

func FuzzConversionThereAndBack(f *testing.F) {
	for i, from := range examples {
		f.Add(from, examples[(i+1)%len(examples)])
	}
	f.Fuzz(func(t *testing.T, from, to string) {
		factor, offset, err := Conversion(from, to)
		backFactor, backOffset, backErr := Conversion(to, from)
		require.Equal(t, err == nil, backErr == nil)
		if err == nil {
			require.InDelta(t, 1, factor*backFactor, 1e-12)
			require.InDelta(t, 0, offset*backFactor+backOffset, 1e-12*math.Abs(backOffset))
		}
	})
}

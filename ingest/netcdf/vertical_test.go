package netcdf

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/field"
)

// CF's section 4.3 knows a vertical coordinate by units of pressure, or by the attribute positive.
func TestLevels(t *testing.T) {
	for name, c := range map[string]struct {
		coordinate  variable
		kind, units string
		levels      []float64
	}{
		"pascals":        {axis("c", attrs{"units": "Pa"}, 85000, 70), "isobaric", "hPa", []float64{850, 0.7}},
		"millibars":      {axis("c", attrs{"units": "millibar"}, 850, 500), "isobaric", "hPa", []float64{850, 500}},
		"float32":        {variable{"c", "c", []float32{0.1, 0.3}, attrs{"units": "hPa"}}, "isobaric", "hPa", []float64{0.1, 0.3}},
		"upwards":        {axis("c", attrs{"units": "m", "positive": "up"}, 50, 100), "height", "m", []float64{50, 100}},
		"downwards":      {axis("c", attrs{"units": "m", "positive": "DOWN"}, 5, 15), "depth", "m", []float64{5, 15}},
		"altitude":       {axis("c", attrs{"standard_name": "altitude", "units": "km"}, 1, 2), "altitude", "km", []float64{1, 2}},
		"only an axis":   {axis("c", attrs{"axis": "Z"}, 4, 5), "level", "", []float64{4, 5}},
		"a scalar level": {variable{"c", "", 50000.0, attrs{"units": "Pa"}}, "isobaric", "hPa", []float64{500}},
	} {
		t.Run(name, func(t *testing.T) {
			var levels []float64
			for _, f := range mustDecode(t, onGrid(c.coordinate.dimensions, attrs{"coordinates": "c"}, c.coordinate)) {
				assert.Equal(t, [2]string{c.kind, c.units}, [2]string{f.Variable.LevelType, f.Variable.LevelUnits})
				levels = append(levels, f.Level.Value)
			}
			assert.Equal(t, c.levels, levels)
		})
	}
}

func TestAScalarHeightOfTwoMetresIsASingleLevel(t *testing.T) {
	v := mustDecode(t, onGrid("", attrs{"coordinates": "c"}, variable{"c", "", 2.0, attrs{"standard_name": "height", "units": "m"}}))[0].Variable
	assert.Equal(t, "height", v.LevelType)
	assert.True(t, v.SingleLevel)
}

// The formulas are those of CF's appendix D. Each is brought to the form A + B * surface, in Pa or in metres.
func TestFormulaTerms(t *testing.T) {
	const hybrid, sigma = "atmosphere_hybrid_sigma_pressure_coordinate", "atmosphere_sigma_coordinate"
	terms := []variable{
		{"fraction", "c", []float64{0.125, 0}, nil},
		{"weight", "c", []float64{0.25, 1}, nil},
		{"hectopascals", "c", []float64{50, 0}, attrs{"units": "hPa"}},
		{"kilometres", "c", []float64{2, 0}, attrs{"units": "km"}},
		{"reference", "", 1000.0, attrs{"units": "hPa"}},
		{"top", "", 5000.0, attrs{"units": "Pa"}},
	}
	none := []*field.Hybrid{nil, nil}
	for name, c := range map[string]struct {
		standardName, formula string
		want                  []*field.Hybrid
	}{
		"p = a*p0 + b*ps":              {hybrid, "a: fraction b: weight ps: ps p0: reference", []*field.Hybrid{{A: 12500, B: 0.25}, {B: 1}}},
		"p = ap + b*ps":                {hybrid, "ap: hectopascals b: weight ps: ps", []*field.Hybrid{{A: 5000, B: 0.25}, {B: 1}}},
		"p = ptop + sigma*(ps - ptop)": {sigma, "sigma: c ps: ps ptop: top", []*field.Hybrid{{A: 2500, B: 0.5}, {B: 1}}},
		"a ptop that is left out is 0": {sigma, "sigma: c ps: ps", []*field.Hybrid{{B: 0.5}, {B: 1}}},
		"z = a + b*orog": {"atmosphere_hybrid_height_coordinate", "a: kilometres b: weight orog: orog",
			[]*field.Hybrid{{A: 2000, B: 0.25, IsHeight: true}, {B: 1, IsHeight: true}}},
		"the file lacks b":         {hybrid, "ap: hectopascals b: gone ps: ps", none},
		"the file lacks ptop":      {sigma, "sigma: c ps: ps ptop: gone", none},
		"a term in the wrong unit": {hybrid, "ap: kilometres b: weight ps: ps", none},
		"another formula":          {"ocean_sigma_coordinate", "sigma: c eta: eta depth: depth", none},
	} {
		t.Run(name, func(t *testing.T) {
			levels := axis("c", attrs{"standard_name": c.standardName, "formula_terms": c.formula, "positive": "down"}, 0.5, 1)
			var got []*field.Hybrid
			for _, f := range mustDecode(t, onGrid("c", nil, append([]variable{levels}, terms...)...)) {
				got = append(got, f.Hybrid)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

package grib

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/field/units"
	"isotach/ingest/grib/gribtest"
)

func variable(t *testing.T, edition int, keys string) field.Variable {
	t.Helper()
	return header(t, edition, keys).Variable.Complete()
}

func TestNamesAndUnitsComeFromTheRightTable(t *testing.T) {
	const accumulated = "template=8 process=1 length=6 "
	for _, c := range []struct {
		edition           int
		keys, name, units string
	}{
		// Local numbers
		{1, "table=128 code=237", "swl4", "m"},
		{1, "centre=9 table=128 code=237", "param_128_237_centre9", ""},
		{1, "centre=7 table=131 code=33", "param_131_33_centre7", ""},
		{1, "centre=74 subCentre=98 table=128 code=167", "t2m", "K"},
		{1, "centre=82 table=130 code=11", "t", "K"},
		{1, "centre=82 table=129 code=33", "u", "m/s"},
		{1, "centre=99 table=253 code=33 kind=105 level=10", "u", "m/s"},
		{1, "centre=34 table=253 code=33", "param_253_33_centre34", ""},
		{2, "localTablesVersion=1 category=1 param=193 " + accumulated, "tp", "m"},
		{2, "centre=34 localTablesVersion=1 category=1 param=193 " + accumulated, "param_0_1_193_centre34", ""},
		{2, "centre=54 discipline=192 category=128 param=237", "param_192_128_237_centre54", ""},
		{2, "centre=7 category=2 param=224", "VRATE", "m2/s"},
		{2, "centre=34 category=2 param=224", "param_0_2_224_centre34", ""},
		{2, "centre=34 discipline=209 category=6 param=1", "param_209_6_1_centre34", ""},

		// WMO's
		{2, "centre=85 category=6 param=1", "tcc", "%"},
		{2, "centre=54 category=7 param=6", "cape", "J/kg"},
		{2, "centre=54 category=1 param=8 " + accumulated, "tp", "kg m-2"},
		{2, "centre=7 tablesVersion=2 category=16 param=3 type1=3", "echo_top", "m"},
		{2, "centre=7 category=0 param=150", "param_0_0_150", ""},
		{1, "centre=7 table=2 code=57", "e", "kg m-2"},
		{1, "centre=7 table=2 code=90", "ro", "kg m-2"},

		// Accumulated rates
		{2, "centre=85 category=1 param=76", "crr", "kg m-2 s-1"},
		{2, "centre=85 category=1 param=76 template=8 process=0", "avg_crr", "kg m-2 s-1"},
		{2, "centre=85 category=1 param=76 " + accumulated, "crr", "kg m-2"},
		{2, "centre=85 category=1 param=57 " + accumulated, "", "m"},
		{2, "centre=85 category=4 param=3 " + accumulated, "", "J m-2"},
		{2, "centre=85 category=2 param=17 " + accumulated, "", "N m-2 s"},
		{2, "category=2 param=39 type1=100 scale1=0 value1=50000 " + accumulated, "", "m/s"},
		{2, "category=4 param=7 " + accumulated, "ssrd", "J m-2"},
		{1, "centre=233 table=253 code=117 range=4 P2=6", "grad", "J m-2"},
		{1, "centre=7 table=2 code=59 range=4 P2=6", "prate", "kg m-2"},
		{1, "centre=7 table=2 code=59 range=3 P2=6", "prate", "kg m-2 s-1"},

		// Other measures
		{2, "centre=7 template=2 derivedForecast=3", "t", "1"},
		{2, "centre=7 template=8 process=10", "t", "1"},
		{2, "centre=7 template=2 derivedForecast=10", "t", "K2"},
		{2, "centre=7 category=2 param=2 template=8 process=7", "u", "m2 s-2"},
	} {
		v := variable(t, c.edition, c.keys)
		if c.name != "" {
			assert.Equal(t, c.name, v.Name, c.keys)
		}
		assert.True(t, units.Same(v.Units, c.units), "%s: %q", c.keys, v.Units)
	}
}

func TestEveryParameterOfWMOHasAName(t *testing.T) {
	for number := 1; number <= 127; number++ {
		assert.NotContains(t, variable(t, 1, fmt.Sprint("centre=7 table=2 code=", number)).Name, "param_")
	}
	for number := range 33 {
		assert.NotContains(t, variable(t, 2, fmt.Sprint("centre=85 type1=6 param=", number)).Name, "param_")
	}
}

func TestOneCentresNamesAreNotRememberedForAnother(t *testing.T) {
	var d Decoder
	for _, c := range [][2]string{{"subCentre=98", "swl4"}, {"subCentre=0", "param_192_128_237_centre74"}} {
		f, err := d.Decode(gribtest.Message(t, 2, shorthand.Replace("centre=74 discipline=192 category=128 param=237 "+c[0]), nil))
		require.NoError(t, err)
		assert.Equal(t, c[1], f.Variable.Name)
	}
}

func TestDifferences(t *testing.T) {
	for edition, byAnswer := range map[int]map[bool][]string{
		1: {
			true: {"marsType=es", "marsType=ses", "marsType=cs", "marsType=fcstdev", "marsType=ea", "marsType=ef", "marsType=4i", "table=171 code=167",
				"table=200 code=167", "centre=7 table=2 code=18", "centre=7 table=2 code=25", "range=5 P2=6", "centre=7 table=2 code=11 range=119"},
			false: {"", "marsType=em", "marsType=fcmax", "centre=7 table=2 code=16 range=119"},
		},
		2: {
			true: {"template=2 derivedForecast=2", "template=2 derivedForecast=4", "template=2 derivedForecast=7", "template=8 process=4", "template=8 process=6",
				"template=15 statisticalProcess=6", "typeOfGeneratingProcess=7", "typeOfGeneratingProcess=18", "typeOfGeneratingProcess=20", "typeOfGeneratingProcess=23",
				"param=7", "param=9", "param=14", "centre=7 category=7 param=192", "tablesVersion=33 template=105 typeOfRelationToReferenceDataset=0"},
			false: {"", "template=2 derivedForecast=0", "template=2 derivedForecast=9", "template=8 process=2", "template=6 percentileValue=90",
				"typeOfGeneratingProcess=3", "param=9 template=5 probabilityType=0"},
		},
	} {
		for want, all := range byAnswer {
			for _, keys := range all {
				assert.Equal(t, want, variable(t, edition, keys).Difference, keys)
			}
		}
	}
	assert.NotEqual(t, variable(t, 2, "").FullName(), variable(t, 2, "typeOfGeneratingProcess=23").FullName())
	assert.NotEqual(t, variable(t, 1, "").FullName(), variable(t, 1, "marsType=4i").FullName())
}

func TestStaticFields(t *testing.T) {
	for _, c := range []struct {
		edition int
		keys    string
		want    bool
	}{
		{2, "centre=7 category=3 param=5", true},
		{2, "centre=7 category=3 param=5 type1=100 scale1=0 value1=50000", false},
		{2, "centre=7 category=3 param=5 type1=7", false},
		{2, "centre=78 category=3 param=6 type2=101", true},
		{2, "centre=78 category=3 param=6 type1=2", false},
		{2, "centre=54 discipline=2 param=0", true},
		{2, "centre=7 discipline=2 category=3 param=0", true},
		{2, "centre=7 discipline=10 category=2 param=0", false},
		{1, "table=128 code=129", true},
		{1, "table=128 code=129 kind=100 level=500", false},
		{1, "table=128 code=43", true},
		{1, "centre=233 table=253 code=81 kind=105 level=0", true},
		{1, "table=128 code=167", false},
	} {
		assert.Equal(t, c.want, variable(t, c.edition, c.keys).Static, c.keys)
	}
}

func TestMRMS(t *testing.T) {
	nan := math.NaN()
	given := slices.Repeat([]float64{-999, -99, -3, -1, 2}, 4)
	for _, c := range []struct {
		keys, want string
		values     []float64
	}{
		{"category=6 param=1", "PrecipRate_altitude mm/h 0h", []float64{-999, -99, nan, nan, 2}},
		{"category=6 param=0", "PrecipFlag_altitude flag 0h", []float64{-999, -99, nan, nan, 2}},
		{"category=6 param=41", "MultiSensor_QPE_24H_Pass2_altitude_sum mm 24h", []float64{-999, -99, nan, nan, 2}},
		{"category=6 param=45", "RadarOnly_QPE_15M_altitude_sum mm 15m", []float64{-999, -99, nan, nan, 2}},
		{"category=6 param=46 hour=3", "RadarOnly_QPE_Since12Z_altitude_sum mm 15h", []float64{-999, -99, nan, nan, 2}},
		{"category=3 param=30", "MESHMax60min_altitude_max mm 1h", []float64{-999, -99, nan, nan, 2}},
		{"category=3 param=57", "ReflectivityAtLowestAltitude_altitude dBZ 0h", []float64{nan, -99, -3, -1, 2}},
		{"category=9 param=4", "MergedZdr_altitude dB 0h", []float64{nan, nan, -3, -1, 2}},
		{"category=9 param=99", "param_209_9_99_centre161_altitude  0h", []float64{nan, -99, -3, -1, 2}},
		{"category=7 param=0", "Model_SurfaceTemp_altitude degC 0h", []float64{nan, nan, -3, -1, 2}},
	} {
		f := decode(t, 2, shorthand.Replace("centre=161 discipline=209 type1=102 scale1=0 value1=0 "+c.keys), given)
		assert.Equal(t, c.want, fmt.Sprint(f.Variable.FullName(), " ", f.Variable.Units, " ", f.Period))
		assert.Equal(t, f.Variable.Units == "flag", f.Variable.Kind == field.Category)
		assertValues(t, slices.Repeat(c.values, 4), f.Values)
	}

	names := map[string]bool{}
	for code, row := range knownParameters {
		if strings.HasPrefix(code, "161:209.") {
			assert.Regexp(t, `^\w+$`, row.name)
			assert.NotContains(t, row.longName, "%")
			assert.False(t, names[row.name], row.name)
			names[row.name] = true
			_, _, err := units.Conversion(row.units, row.units+" 1")
			assert.Equal(t, slices.Contains([]string{"dBZ", "dB", "flag", "years"}, row.units), err != nil, row.units)
		}
	}
}

// Stored variables are known by their codes, whatever is learnt of them later.
func TestNewKnowledgeLeavesCodesAlone(t *testing.T) {
	assert.Equal(t, "grib2/161:209.6.1/102/instant", variable(t, 2, "centre=161 discipline=209 category=6 param=1 type1=102 scale1=0 value1=0").Codes)
	assert.Equal(t, "grib1/99:253.33/103/instant", variable(t, 1, "centre=99 table=253 code=33 kind=105 level=10").Codes)
	assert.Equal(t, "grib1/9:128.237/1/sum", variable(t, 1, "centre=9 table=128 code=237 range=4 P2=1").Codes)
	assert.Equal(t, "grib2/0.6.1/1/instant", variable(t, 2, "centre=85 category=6 param=1").Codes)
}

func TestWantedLeavesOtherFieldsUndecoded(t *testing.T) {
	d := Decoder{Wanted: func(h *field.Header) bool { return h.Variable.Name == "t2m" }}
	f, err := d.Decode(gribtest.Message(t, 2, "| gridDefinitionTemplateNumber=101", nil))
	require.NoError(t, err)
	assert.Equal(t, "t", f.Variable.Name)
	assert.Nil(t, f.Values)
	f, err = d.Decode(gribtest.Message(t, 2, shorthand.Replace(twoMetres), nil))
	require.NoError(t, err)
	assert.Len(t, f.Values, gribtest.Rows*gribtest.Cols)
}

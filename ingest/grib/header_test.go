package grib

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/ingest/grib/gribtest"
)

// shorthand spells out the keys that the tables below abbreviate.
var shorthand = strings.NewReplacer(
	"template=", "productDefinitionTemplateNumber=", "category=", "parameterCategory=", "param=", "parameterNumber=",
	"type1=", "typeOfFirstFixedSurface=", "value1=", "scaledValueOfFirstFixedSurface=", "scale1=", "scaleFactorOfFirstFixedSurface=",
	"type2=", "typeOfSecondFixedSurface=", "value2=", "scaledValueOfSecondFixedSurface=", "scale2=", "scaleFactorOfSecondFixedSurface=",
	"process=", "typeOfStatisticalProcessing=", "length=", "lengthOfTimeRange=", "unit=", "indicatorOfUnitOfTimeRange=",
	"endDay=", "dayOfEndOfOverallTimeInterval=", "endHour=", "hourOfEndOfOverallTimeInterval=", "endMonth=", "monthOfEndOfOverallTimeInterval=",
	"reference=", "significanceOfReferenceTime=",
	"table=", "table2Version=", "code=", "indicatorOfParameter=", "kind=", "indicatorOfTypeOfLevel=", "range=", "timeRangeIndicator=",
)

const (
	twoMetres = "type1=103 scale1=0 value1=2 "
	rain      = "centre=7 category=1 param=8 "
)

func header(t *testing.T, edition int, keys string) field.Header {
	t.Helper()
	return decode(t, edition, shorthand.Replace(keys), nil).Header
}

func TestVariablesAndLevels(t *testing.T) {
	for _, c := range []struct {
		edition           int
		keys, name, level string // no level for a single-level variable
	}{
		{2, twoMetres, "t2m_height", ""},
		{1, "table=128 code=167", "t2m_height", ""},
		{1, "centre=7 table=2 code=11 kind=105 level=2", "t2m_height", ""},
		{2, "type1=103 scale1=1 value1=20", "t2m_height", ""},
		{2, "type1=103 scale1=0 value1=80", "t_height", "80"},
		{2, "type1=1 scale1=0 value1=1", "t_surface", ""},
		{2, "category=2 param=2 type1=103 scale1=0 value1=10", "u10_height", ""},
		{2, "centre=7 category=2 param=2 type1=103 scale1=0 value1=100", "u100_height", ""},
		{1, "table=228 code=246", "u100_height", ""},
		{2, "category=2 param=2 type1=103 scale1=0 value1=50", "u_height", "50"},
		{2, "centre=7 template=8 process=2 param=4 " + twoMetres, "tmax_height_max_2m", ""},
		{2, "template=8 process=2 length=3 " + twoMetres, "mx2t_height_max", ""},
		{2, "template=8 process=2 length=6 " + twoMetres, "mx2t_height_max", ""},
		{1, "table=128 code=139 kind=112 topLevel=0 bottomLevel=7", "stl1_surface", ""},
		{1, "table=128 code=151", "msl_sea_level", ""},
		{2, "category=3 param=0 type1=101", "msl_sea_level", ""},

		{2, "type1=100 scale1=0 value1=85000", "t_isobaric", "850"},
		{1, "table=128 code=130 kind=100 level=850", "t_isobaric", "850"},
		{2, "type1=100 scale1=0 value1=70", "t_isobaric", "0.7"},
		{1, "table=128 code=130 kind=210 level=70", "t_isobaric", "0.7"},
		{2, "type1=100 scale1=-2 value1=5", "t_isobaric", "5"},
		{2, "type1=104 scale1=4 value1=9950", "t_sigma", "0.995"},
		{2, "type1=109 scale1=9 value1=2147485648", "t_pv", "-2"},
		{2, "type1=109 scale1=9 value1=4294965296", "t_pv", "-2"},
		{1, "centre=7 table=2 code=11 kind=117 level=34768", "t_pv", "-2"},
		{1, "centre=7 table=2 code=11 kind=117 level=2000", "t_pv", "2"},
		{1, "centre=7 table=2 code=11 kind=103 level=40000", "t_altitude", "40000"},
		{2, "type1=100 scale1=-126 value1=5", "t_isobaric", "5"},
		{2, "type1=105 scale1=0 value1=137", "t_hybrid", "137"},
		{2, "centre=7 discipline=2 param=2 type1=106 scale1=2 value1=10 type2=106 scale2=2 value2=40", "st_soil", "0.1-0.4"},
		{1, "centre=7 table=2 code=85 kind=112 topLevel=10 bottomLevel=40", "st_soil", "0.1-0.4"},
		{1, "table=128 code=130 kind=101 topLevel=50 bottomLevel=100", "t_isobaric_layer", "500-1000"},
		{2, "type1=1 type2=100 scale2=0 value2=80000", "t_surface_to_isobaric_800hPa", ""},
		{2, "centre=7 category=6 param=1 type1=200", "tcc_atmosphere", ""},
		{2, "centre=34 type1=214 scale1=0 value1=3", "t_level214", "3"},

		{2, "centre=34 category=13 param=192", "param_0_13_192_centre34_surface", ""},
		{1, "centre=74 table=137 code=106", "param_137_106_centre74_surface", ""},
		{2, "template=2 derivedForecast=0 " + twoMetres, "t2m_height_ensmean", ""},
		{2, "template=2 derivedForecast=4 " + twoMetres, "t2m_height_ensspread", ""},
		{1, "table=128 code=167 marsType=em", "t2m_height_ensmean", ""},
		{2, "template=6 percentileValue=90 " + twoMetres, "t2m_height_q90", ""},
		{2, rain + "template=9 process=1 probabilityType=1 scaleFactorOfUpperLimit=3 scaledValueOfUpperLimit=254", "tp_surface_sum_prob_gt_0_254", ""},
		{2, rain + "template=8 process=1 typeOfTimeIncrement=192", "tp_surface_sum_increment192", ""},
	} {
		t.Run(fmt.Sprint(c.name, c.edition), func(t *testing.T) {
			h := header(t, c.edition, c.keys)
			assert.Equal(t, c.name, h.Variable.FullName())
			assert.Equal(t, c.level == "", h.Variable.SingleLevel)
			var level field.Level
			if c.level != "" {
				level, _ = field.ParseLevel(c.level)
			}
			assert.Equal(t, level, h.Level)
		})
	}
}

// Stores keep these for ever.
func TestCodesArePinned(t *testing.T) {
	assert.Equal(t, "grib2/0.0.0/103=2m/instant", header(t, 2, twoMetres).Variable.Codes)
	assert.Equal(t, "grib2/0.0.0/103/instant", header(t, 2, "type1=103 scale1=0 value1=80").Variable.Codes)
	assert.Equal(t, "grib2/0.1.8/1/sum/q10", header(t, 2, rain+"template=10 process=1 percentileValue=10").Variable.Codes)
	assert.Equal(t, "grib2/7:0.1.196/7:214/instant", header(t, 2, "centre=7 category=1 param=196 type1=214").Variable.Codes)
	assert.Equal(t, "grib1/98:128.228/1/sum", header(t, 1, "table=128 code=228").Variable.Codes)
}

func TestDistinguishingKeysMakeVariablesOfTheirOwn(t *testing.T) {
	const density = "centre=7 category=20 param=0 "
	const waves = "discipline=10 param=3 template=103 typeOfWavePeriodInterval=7 scaleFactorOfLowerWavePeriodLimit=0 scaleFactorOfUpperWavePeriodLimit=0 "
	const dust = density + "template=48 aerosolType=62001 typeOfSizeInterval=0 scaleFactorOfFirstSize=7 "
	names, codes := map[string]bool{}, map[string]bool{}
	all := []string{
		density + "template=40 constituentType=0", density + "template=40 constituentType=5",
		dust + "scaledValueOfFirstSize=25", dust + "scaledValueOfFirstSize=100",
		waves + "scaledValueOfLowerWavePeriodLimit=3 scaledValueOfUpperWavePeriodLimit=5",
		waves + "scaledValueOfLowerWavePeriodLimit=5 scaledValueOfUpperWavePeriodLimit=7",
		"template=55 tileIndex=1", "template=55 tileIndex=2", "", "typeOfGeneratingProcess=7",
	}
	for _, keys := range all {
		v := header(t, 2, keys).Variable
		names[v.FullName()], codes[v.Codes] = true, true
	}
	assert.Len(t, names, len(all))
	assert.Len(t, codes, len(all))
}

func TestVariablesDoNotDependOnOrder(t *testing.T) {
	var messages [][]byte
	for _, height := range []int{2, 10, 80, 100} {
		for _, parameter := range []string{"", "category=2 param=2", "template=8 process=2 length=3", "template=8 process=2 length=1"} {
			keys := fmt.Sprintf("%s type1=103 scale1=0 value1=%d", parameter, height)
			messages = append(messages, gribtest.Message(t, 2, shorthand.Replace(keys), nil))
		}
	}
	var seasoned Decoder
	for _, data := range messages {
		alone, err := new(Decoder).Decode(data)
		require.NoError(t, err)
		afterOthers, err := seasoned.Decode(data)
		require.NoError(t, err)
		assert.Equal(t, alone.Header, afterOthers.Header)
	}
}

func TestUnitsAndKinds(t *testing.T) {
	assert.Equal(t, field.Continuous, header(t, 2, twoMetres).Variable.Kind)
	assert.Equal(t, field.Category, header(t, 2, "category=1 param=19").Variable.Kind)
	assert.Equal(t, field.Category, header(t, 1, "table=128 code=43").Variable.Kind)
	assert.Equal(t, field.Direction, header(t, 2, "category=2 param=0").Variable.Kind)
	assert.Equal(t, field.Direction, header(t, 1, "table=140 code=230").Variable.Kind)
	assert.Equal(t, field.Continuous, header(t, 2, "category=2 param=0 template=2 derivedForecast=4").Variable.Kind)
	assert.Equal(t, "K", header(t, 2, twoMetres).Variable.Units)
	assert.Equal(t, "%", header(t, 2, "template=5 probabilityType=0 "+twoMetres).Variable.Units)
	assert.Equal(t, "hPa", header(t, 2, "type1=100 scale1=0 value1=70").Variable.LevelUnits)
}

func TestSteps(t *testing.T) {
	for _, c := range []struct {
		edition    int
		keys, want string
	}{
		{2, "forecastTime=72", "instant 72h 0h"},
		{2, "unit=0 forecastTime=15", "instant 15m 0h"},
		{2, "unit=13 forecastTime=90", "instant 90s 0h"},
		{2, "unit=2 forecastTime=2", "instant 48h 0h"},
		{2, "unit=11 forecastTime=3", "instant 18h 0h"},
		{2, rain + "template=8 process=1 forecastTime=6 length=6", "sum 12h 6h"},
		{2, rain + "template=8 process=1 forecastTime=1 indicatorOfUnitForTimeRange=0 length=15", "sum 75m 15m"},
		{2, "template=8 process=0 forecastTime=-24 length=30", "mean 6h 30h"},
		{2, "day=1 hour=0 template=8 process=0 unit=3 forecastTime=1 indicatorOfUnitForTimeRange=3 length=1", "mean 1440h 696h"}, // February 2024
		{2, rain + "forecastTime=9", "sum 9h 9h"},
		{1, "range=0 P1=12", "instant 12h 0h"},
		{1, "range=10 P1=1 P2=104", "instant 360h 0h"},
		{1, "unitOfTimeRange=13 P1=3", "instant 45m 0h"},
		{1, "unitOfTimeRange=14 P1=3", "instant 90m 0h"},
		{1, "range=3 P1=0 P2=3", "mean 3h 3h"},
		{1, "table=128 code=228 P1=24", "sum 24h 24h"},
		{1, "table=128 code=228 range=4 P1=5 P2=6", "sum 6h 1h"},
		{1, "table=128 code=121 range=2 P1=6 P2=12", "max 12h 6h"},
		{1, "table=128 code=122 range=2 P1=6 P2=12", "min 12h 6h"},
		{1, "table=128 code=122 range=10 P1=1 P2=104", "min 360h 6h"},
		{1, "range=113 P1=24 P2=24", "mean_of_runs 24h 0h"},
		{1, "day=1 hour=0 localDefinitionNumber=16 verifyingMonth=202402 range=10 P1=5 P2=160", "mean 1440h 696h"},
	} {
		t.Run(c.want, func(t *testing.T) {
			h := header(t, c.edition, c.keys)
			assert.Equal(t, c.want, fmt.Sprint(h.Variable.Statistic, " ", h.Lead, " ", h.Period))
		})
	}
}

func TestRunsAndMembers(t *testing.T) {
	assert.Equal(t, "2024-01-31T12:34:56Z", header(t, 2, "minute=34 second=56").Run.String())
	assert.Equal(t, "2000-02-29T12:00:00Z", header(t, 1, "dataDate=20000229").Run.String())
	assert.Equal(t, "2024-01-31T12:00:00Z", header(t, 1, "localDefinitionNumber=30 marsStream=enfh referenceDate=20260131").Run.String())

	for _, c := range []struct {
		edition int
		keys    string
		member  field.Member
		size    int
	}{
		{2, "", field.NoMember, 0},
		{2, "template=1 perturbationNumber=0 numberOfForecastsInEnsemble=51", 0, 51},
		{2, "template=11 process=1 perturbationNumber=7 numberOfForecastsInEnsemble=255", 7, 0},
		{2, "template=2 numberOfForecastsInEnsemble=20", field.NoMember, 0},
		{1, "marsType=fc marsStream=oper", field.NoMember, 0},
		{1, "marsType=cf marsStream=enfo numberOfForecastsInEnsemble=51", 0, 51},
		{1, "marsType=pf marsStream=enfo perturbationNumber=50 numberOfForecastsInEnsemble=51", 50, 51},
		{1, "marsType=an marsStream=enda numberOfForecastsInEnsemble=10", 0, 10},
		{1, "localDefinitionNumber=15 marsType=fc marsStream=mmsf perturbationNumber=0 numberOfForecastsInEnsemble=0", 0, 0},
		{1, "marsType=em marsStream=enfo numberOfForecastsInEnsemble=51", field.NoMember, 0},
	} {
		h := header(t, c.edition, c.keys)
		assert.Equal(t, c.member, h.Member, c.keys)
		assert.Equal(t, c.size, h.EnsembleSize, c.keys)
	}
}

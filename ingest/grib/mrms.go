package grib

import (
	"fmt"
	"slices"

	"isotach/field"
)

// addMRMS lists the products of NOAA's Multi-Radar Multi-Sensor system, by its GRIB 2 user table of version 12.1 and,
// for those that it no longer makes, earlier ones. Its messages call every product an instant, and have no bitmap.
func addMRMS(known traitTable) {
	type codes = []float32
	var (
		// The codes for "missing" and for "no coverage". Where MRMS uses 0 for both, nothing tells them from a value.
		small, large, flood, ratio = codes{-1, -3}, codes{-99, -999}, codes{-9999}, codes{-999}
		// A reflectivity of -99 dBZ is where a radar looked and saw no echo, which is a value.
		echo = codes{-999}
	)
	type run struct {
		first                 int // the number of the first product; the others follow
		name, longName, units string
		missing               codes
		// Each variant fills the % verb of the names, and makes one product. With a statistic, it is also the period, in
		// units of unit.
		variants  []any
		statistic field.Statistic
		unit      field.Seconds
	}
	one := func(number int, name, longName, units string, missing codes) run {
		return run{first: number, name: name, longName: longName, units: units, missing: missing}
	}
	several := func(first int, name, longName, units string, missing codes, variants ...any) run {
		return run{first: first, name: name, longName: longName, units: units, missing: missing, variants: variants}
	}
	over := func(statistic field.Statistic, unit field.Seconds, r run) run {
		r.statistic, r.unit = statistic, unit
		return r
	}
	hours := []any{1, 3, 6, 12, 24, 48, 72}
	rain := func(first int, name, source string) run {
		return over(field.Sum, field.Hour, several(first, name, "Precipitation in %d h, "+source, "mm", small, hours...))
	}
	swath := func(first int, name, longName, units string, missing codes, minutes ...any) run {
		return over(field.Max, field.Minute, several(first, name, longName+", maximum of %d min", units, missing, minutes...))
	}
	swaths := []any{30, 60, 120, 240, 360, 1440}
	runoff := func(first int, model string) []run {
		return []run{
			one(first, "FLASH_"+model+"_MAXUNITSTREAMFLOW", "Greatest streamflow per area, model "+model, "m3 s-1 km-2", flood),
			one(first+1, "FLASH_"+model+"_MAXSTREAMFLOW", "Greatest streamflow, model "+model, "m3 s-1", flood),
			one(first+2, "FLASH_"+model+"_MAXSOILSAT", "Greatest soil saturation, model "+model, "%", flood),
		}
	}

	for category, runs := range map[int][]run{
		2: {
			over(field.Mean, field.Minute, several(0, "NLDN_CG_%03dmin_AvgDensity", "Density of cloud-to-ground lightning in %d min", "km-2 min-1", small, 1, 5, 15, 30)),
			one(4, "LightningProbabilityNext30min", "Probability of lightning in the next 30 min", "%", nil),
			several(5, "LightningProbabilityNext%dminGrid", "Probability of lightning in the next %d min", "%", nil, 30, 60),
			one(7, "LightningJumpGrid", "Lightning jump", "1", codes{-99900, -99903}),
			swath(8, "LightningJumpGrid_Max_%03dmin", "Lightning jump", "1", codes{-99900, -99903}, 5),
		},
		3: {
			several(0, "MergedAzShear%skmAGL", "Azimuthal shear, %s km above ground", "0.001/s", nil, "0to2", "3to6"),
			swath(2, "RotationTrack%dmin", "Low-level azimuthal shear", "0.001/s", nil, swaths...),
			swath(14, "RotationTrackML%dmin", "Mid-level azimuthal shear", "0.001/s", nil, swaths...),
			one(26, "SHI", "Severe hail index", "1", small),
			one(27, "POSH", "Probability of severe hail", "%", small),
			one(28, "MESH", "Maximum estimated size of hail", "mm", small),
			swath(29, "MESHMax%dmin", "Estimated size of hail", "mm", small, swaths...),
			swath(37, "VIL_Max_%dmin", "Vertically integrated liquid", "kg m-2", small, 120),
			swath(40, "VIL_Max_%dmin", "Vertically integrated liquid", "kg m-2", small, 1440),
			one(41, "VIL", "Vertically integrated liquid", "kg m-2", small),
			one(42, "VIL_Density", "Density of vertically integrated liquid", "g m-3", small),
			one(43, "VII", "Vertically integrated ice", "kg m-2", small),
			several(44, "EchoTop_%d", "Altitude of the top of the %d dBZ echo", "km", small, 18, 30, 50, 60),
			several(48, "H50Above%sC", "Height of the 50 dBZ echo's top above the %sC level", "km", large, "M20", "0"),
			several(50, "H60Above%sC", "Height of the 60 dBZ echo's top above the %sC level", "km", large, "M20", "0"),
			several(52, "Reflectivity_%sC", "Reflectivity at the %sC level", "dBZ", echo, "0", "M5", "M10", "M15", "M20"),
			one(57, "ReflectivityAtLowestAltitude", "Reflectivity at the lowest altitude", "dBZ", echo),
			one(58, "MergedReflectivityAtLowestAltitude", "Reflectivity at the lowest altitude, without quality control", "dBZ", echo),
		},
		4: {
			one(0, "IRband4", "Infrared brightness temperature", "K", large),
			one(1, "Visible", "Visible brightness", "1", small),
			one(2, "WaterVapor", "Water vapour brightness temperature", "K", large),
			one(3, "CloudCover", "Cloud cover", "K", large),
		},
		6: {
			one(0, "PrecipFlag", "Type of precipitation at the ground", "flag", small),
			one(1, "PrecipRate", "Radar precipitation rate", "mm/h", small),
			rain(2, "RadarOnly_QPE_%02dH", "from radar"),
			rain(9, "GaugeCorr_QPE_%02dH", "from radar corrected by gauges"),
			rain(16, "GaugeOnly_QPE_%02dH", "from gauges"),
			rain(23, "MountainMapper_QPE_%02dH", "from gauges and climatology"),
			rain(30, "MultiSensor_QPE_%02dH_Pass1", "from all sensors, first pass"),
			rain(37, "MultiSensor_QPE_%02dH_Pass2", "from all sensors, second pass"),
			one(44, "SyntheticPrecipRateID", "Method that gave the precipitation rate", "flag", small),
			over(field.Sum, field.Minute, several(45, "RadarOnly_QPE_%dM", "Precipitation in %d min, from radar", "mm", small, 15)),
			over(field.Sum, 0, one(46, "RadarOnly_QPE_Since12Z", "Precipitation since 12 UTC, from radar", "mm", small)),
		},
		7: {
			one(0, "Model_SurfaceTemp", "Model's surface temperature", "degC", large),
			one(1, "Model_WetBulbTemp", "Model's surface wet-bulb temperature", "degC", large),
			one(2, "WarmRainProbability", "Probability of warm rain", "%", small),
			one(3, "Model_0degC_Height", "Altitude of the model's freezing level", "m", small),
			one(4, "BrightBandTopHeight", "Height of the bright band's top", "m", small),
			one(5, "BrightBandBottomHeight", "Height of the bright band's bottom", "m", small),
		},
		8: {
			one(0, "RadarQualityIndex", "Radar quality index", "1", small),
			several(1, "GaugeInflIndex_%02dH_Pass1", "Influence of gauges on the precipitation in %d h, first pass", "1", small, hours...),
			one(8, "SeamlessHSR", "Seamless hybrid scan reflectivity", "dBZ", echo),
			one(9, "SeamlessHSRHeight", "Height of the seamless hybrid scan", "km", small),
			several(10, "RadarAccumulationQualityIndex_%02dH", "Quality of the radar's precipitation in %d h", "1", small, hours...),
			several(17, "GaugeInflIndex_%02dH_Pass2", "Influence of gauges on the precipitation in %d h, second pass", "1", small, hours...),
		},
		9: {
			one(0, "MergedReflectivityQC", "Reflectivity", "dBZ", echo),
			one(1, "ConusPlusMergedReflectivityQC", "Reflectivity from all radars", "dBZ", echo),
			one(3, "MergedRhoHV", "Correlation coefficient", "1", large),
			one(4, "MergedZdr", "Differential reflectivity", "dB", large),
		},
		10: {
			one(0, "MergedReflectivityQCComposite", "Composite reflectivity", "dBZ", echo),
			one(1, "HeightCompositeReflectivity", "Altitude of the composite reflectivity", "m", small),
			one(2, "LowLevelCompositeReflectivity", "Composite reflectivity below 4 km", "dBZ", echo),
			one(3, "HeightLowLevelCompositeReflectivity", "Altitude of the composite reflectivity below 4 km", "m", small),
			several(4, "LayerCompositeReflectivity_%s", "Composite reflectivity of the layer %s", "dBZ", echo, "Low", "High", "Super"),
			over(field.Max, field.Hour, several(7, "CREF_%dHR_MAX", "Composite reflectivity, maximum of %d h", "dBZ", echo, 1)),
			one(8, "ReflectivityMaxAboveM10C", "Greatest reflectivity above the M10C level", "dBZ", echo),
			one(9, "LayerCompositeReflectivity_ANC", "Composite reflectivity from 2 to 4.5 km", "dBZ", echo),
			over(field.Max, field.Hour, several(10, "BREF_%dHR_MAX", "Base reflectivity, maximum of %d h", "dBZ", echo, 1)),
		},
		11: {
			one(0, "MergedBaseReflectivityQC", "Base reflectivity", "dBZ", echo),
			one(1, "MergedReflectivityComposite", "Composite reflectivity, without quality control", "dBZ", echo),
			one(2, "MergedReflectivityQComposite", "Composite reflectivity, greatest of all radars", "dBZ", echo),
			one(3, "MergedBaseReflectivity", "Base reflectivity, without quality control", "dBZ", echo),
		},
		12: slices.Concat(runoff(0, "CREST"), runoff(4, "SAC"), runoff(39, "HP")[:2], []run{
			several(14, "FLASH_QPE_ARI%s", "Average recurrence interval of the precipitation, %s", "years", ratio, "30M", "01H", "03H", "06H", "12H", "24H", "MAX"),
			several(26, "FLASH_QPE_FFG%s", "Ratio of the precipitation to flash flood guidance, %s", "1", ratio, "01H", "03H", "06H", "MAX"),
		}),
		13: {
			one(0, "ANC_ConvectiveLikelihood", "Likelihood of convection in the next hour", "1", nil),
			one(1, "ANC_FinalForecast", "Reflectivity forecast for one hour ahead", "dBZ", nil),
		},
		14: {
			one(0, "LVL3_HREET", "Enhanced echo top", "1000 ft", small),
			one(1, "LVL3_HighResVIL", "Vertically integrated liquid at high resolution", "kg m-2", small),
		},
	} {
		table := fmt.Sprintf("161:209.%d", category)
		for _, r := range runs {
			row := traits{name: r.name, longName: r.longName, units: r.units, missing: r.missing, statistic: r.statistic, isObserved: true}
			known.add(row, table, r.first)
			for i, variant := range r.variants {
				row.name, row.longName = fmt.Sprintf(r.name, variant), fmt.Sprintf(r.longName, variant)
				if r.statistic != "" {
					row.period = field.Seconds(variant.(int)) * r.unit
				}
				known.add(row, table, r.first+i)
			}
		}
	}
	known.change(func(t *traits) { t.restart = 12 * field.Hour }, "161:209.6", 46)
	// For products that this table lacks, mask only the codes that are a valid value of no product.
	known["161:209"] = traits{missing: codes{-999, -9999, -99900, -99903}}
}

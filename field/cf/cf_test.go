package cf

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/field"
	"isotach/field/units"
)

// parse reads "name; key=value; key=value".
func parse(text string) (name string, attrs Attributes) {
	entries, attrs := strings.Split(text, "; "), Attributes{}
	for _, entry := range entries[1:] {
		key, value, _ := strings.Cut(entry, "=")
		attrs[key] = value
	}
	return entries[0], attrs
}

func describe(text string) Description {
	name, attrs := parse(text)
	return Describe(name, attrs, nil, []string{"step"})
}

func TestStatistics(t *testing.T) {
	for want, variables := range map[field.Statistic][]string{
		field.Sum: {
			"a; cell_methods=area: time: Sum (interval: 1 hr)", "a; GRIB_stepType=accum", "a; Grib_Statistical_Interval_Type=Accumulation",
			"a; standard_name=precipitation_amount", "a; standard_name=lwe_thickness_of_snowfall_amount", "a; standard_name=graupel_fall_amount",
			"a; standard_name=water_evaporation_amount_from_canopy", "a; standard_name=duration_of_sunshine",
			"a; standard_name=integral_wrt_time_of_surface_downwelling_shortwave_flux_in_air", "a; standard_name=integral_of_toa_outgoing_longwave_flux_wrt_time",
			"a; standard_name=precipitation_amount; cell_methods=time: point", "tp; units=m; GRIB_stepType=instant",
			"a; long_name=Snowfall; units=m of water equivalent", "a; long_name=Top net solar radiation; units=J m**-2",
			"a; long_name=Eastward turbulent surface stress; units=N m**-2 s", "APCP_surface; units=kg/m^2",
		},
		field.Mean: {"a; cell_methods=time: maximum within days time: mean over days", "a; GRIB_stepType=instant; GRIB_dataType=fcmean", "tp; units=m; GRIB_stepType=avgad"},
		field.Max:  {"a; cell_methods=step: maximum", "a; Grib_Statistical_Interval_Type=Maximum"},
		"": {
			"a; cell_methods=lat: mean (comment: time: sum)", "a; standard_name=surface_snow_amount; units=kg m-2", "precipitation; units=mm/hr",
			"a; standard_name=precipitation_amount; units=mm/day", "a; long_name=Total column rain water; units=kg m-2", "a; long_name=Precipitable water; units=mm",
			"a; standard_name=number_of_days_with_lwe_thickness_of_precipitation_amount_above_threshold", "a; statistic=Individual Obs",
		},
		field.Instant: {"tp; units=m; statistic=instant"},
		"span":        {"a; level_type=surface; period_coordinate=period"},
	} {
		for _, variable := range variables {
			assert.Equal(t, want, describe(variable).Statistic, variable)
		}
	}
}

func TestARateThatGRIBAccumulatedIsAnAmount(t *testing.T) {
	for variable, want := range map[string]string{
		"a; units=kg m**-2 s**-1; GRIB_stepType=accum":                "mm",
		"a; units=W.m-2; Grib_Statistical_Interval_Type=Accumulation": "J m-2",
		"a; units=W m-2; GRIB_stepType=avg":                           "W m-2",
	} {
		assert.True(t, units.Same(describe(variable).Units, want), variable)
	}
}

func TestDifferences(t *testing.T) {
	for want, variables := range map[bool][]string{
		true: {
			"a; units_metadata=temperature: difference", "a; standard_name=air_temperature_anomaly", "a; standard_name=air_temperature standard_error",
			"a; cell_methods=realization: standard_deviation", "a; cell_methods=time: range time: mean", "a; standard_name=dew_point_depression",
			"a; standard_name=change_over_time_in_sea_water_temperature", "t2m; GRIB_dataType=es", "t2m_std", "sst_anom",
			"a; long_name=Diurnal temperature range", "a; long_name=SSES bias estimate", "T; description=perturbation potential temperature (theta-t0)",
		},
		false: {
			"t2m", "a; long_name=Bias-corrected temperature", "a; long_name=Medium-range forecast under climate change",
			"a; long_name=Temperature plus anomaly; units_metadata=temperature: on_scale", "t_std; level_type=surface; statistic=instant",
		},
	} {
		for _, variable := range variables {
			assert.Equal(t, want, describe(variable+"; units=K").Difference, variable)
		}
	}
}

func TestEachComponentHasItsOwnPartnerAndNoOther(t *testing.T) {
	const x, y = "; standard_name=x_wind", "; standard_name=y_wind"
	const flagged = "; GRIB_uvRelativeToGrid=1; long_name="
	byName := [][2]string{
		{"x_wind_10m" + x, "y_wind_10m" + y}, {"x_wind_100m" + x, "y_wind_100m" + y}, {"uas" + x, "vas" + y}, {"ua" + x, "va" + y},
		{"u" + x, "v" + y}, {"u10" + x, "v10" + y}, {"U10" + x, "V10" + y}, {"level_u" + x, "level_v" + y},
		{"U_10M; standard_name=grid_eastward_wind", "V_10M; standard_name=grid_northward_wind"},
		{"uo; standard_name=sea_water_x_velocity", "vo; standard_name=sea_water_y_velocity"},
		{"tauuo; standard_name=surface_downward_x_stress", "tauvo; standard_name=surface_downward_y_stress"},
		{"ustm" + flagged + "U-component storm motion", "vstm" + flagged + "V-component storm motion"},
	}
	inOneFile := append([][2]string{{"velx" + x, "vely" + y}, {"along" + x, "across" + y}}, byName...)
	check := func(pairs [][2]string, pair func([]*Description)) {
		var all []*Description
		for _, both := range pairs {
			all = append(all, new(describe(both[0])), new(describe(both[1])))
		}
		pair(all)
		for i, a := range all {
			assert.True(t, a.AlongGrid, a.Name)
			for k, b := range all {
				assert.Equal(t, i^1 == k, a.Pairs(b.Variable), "%s and %s", a.Name, b.Name)
			}
		}
	}
	check(byName, func([]*Description) {})
	check(inOneFile, Pair)

	strangers := []*Description{new(describe("u10" + x)), new(describe("v100" + y))}
	Pair(strangers)
	assert.False(t, strangers[0].Pairs(strangers[1].Variable))
}

func TestWhatIsNotTurned(t *testing.T) {
	for _, variable := range []string{
		"a; standard_name=eastward_wind", "a; standard_name=cell_x_length", "a; standard_name=x_wind standard_error",
		"a; standard_name=x_wind; cell_methods=time: maximum", "a; standard_name=x_wind; cell_methods=realization: standard_deviation",
	} {
		assert.False(t, describe(variable).AlongGrid, variable)
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add("v; standard_name=y_wind; cell_methods=area: mean where land time: maximum (interval: 1 hr)")
	f.Fuzz(func(t *testing.T, variable string) {
		d := describe(variable)
		assert.Equal(t, d.Vector == "", d.Component == "")
	})
}

package netcdf

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/ingest/source"
)

// The rules are those of CF's sections 4.4 (time), 5.7 (scalar coordinates), 7.1 (bounds) and 7.3 (cell methods).
func TestRunsLeadsAndPeriods(t *testing.T) {
	const hours = "hours since 2024-01-01"
	run := variable{"a", "", 6.0, attrs{"standard_name": "forecast_reference_time", "units": hours}}
	times := axis("time", attrs{"standard_name": "time", "units": hours}, 12, 18)
	leads := axis("b", attrs{"standard_name": "forecast_period", "units": "minutes"}, 360, 720)
	middles := axis("time", attrs{"standard_name": "time", "units": hours, "bounds": "edges"}, 9, 15)
	edges := variable{"edges", "time bound=2", []float64{6, 12, 12, 18}, nil}
	method := func(text string) attrs { return attrs{"cell_methods": text} }
	// Each field is written as its run, its lead, its statistic and its period.
	forecast := []string{"01-01T06 6h instant 0h", "01-01T06 12h instant 0h"}
	sums := []string{"01-01T06 6h sum 6h", "01-01T06 12h sum 6h"}
	for name, c := range map[string]struct {
		file     []variable
		settings source.Settings
		want     []string
	}{
		"a time that only its units show": {file: onGrid("c", nil, axis("c", attrs{"units": "days since 2024-01-01"}, 0, 1.5)),
			want: []string{"01-01T00 0h instant 0h", "01-02T12 0h instant 0h"}},
		"a scalar time":            {file: onGrid("", attrs{"coordinates": "time"}, noon), want: []string{"01-01T12 0h instant 0h"}},
		"a run and times":          {file: onGrid("time", attrs{"coordinates": "a"}, run, times), want: forecast},
		"a run and leads":          {file: onGrid("b", attrs{"coordinates": "a"}, run, leads), want: forecast},
		"times and leads":          {file: onGrid("time", attrs{"coordinates": "b"}, times, variable{"b", "time", leads.values, leads.attrs}), want: forecast},
		"times and the flag --run": {file: onGrid("time", nil, times), settings: source.Settings{Run: new(field.Time(1704088800))}, want: forecast},

		"a mean is filed under the end of its bounds": {file: onGrid("time", method("time: mean"), middles, edges),
			want: []string{"01-01T12 0h mean 6h", "01-01T18 0h mean 6h"}},
		"bounds of a time that descends": {
			file: onGrid("time", method("time: minimum"), axis("time", middles.attrs, 15, 3), variable{"edges", "time bound=2", []float64{18, 12, 12, 0}, nil}),
			want: []string{"01-01T18 0h min 6h", "01-01T12 0h min 12h"}},
		"the method over time counts among several": {file: onGrid("time", method("area: mean where land time: maximum (interval: 1 hr)"), middles, edges),
			want: []string{"01-01T12 0h max 6h", "01-01T18 0h max 6h"}},
		"a method may name the dimension": {file: onGrid("c", method("c: mean"), axis("c", middles.attrs, 9), variable{"edges", "c bound=2", []float64{6, 12}, nil}),
			want: []string{"01-01T12 0h mean 6h"}},
		"a point stays at its time": {file: onGrid("time", method("time: point area: mean"), middles, edges),
			want: []string{"01-01T09 0h instant 0h", "01-01T15 0h instant 0h"}},
		"an amount is a sum by default": {file: onGrid("time", attrs{"standard_name": "precipitation_amount", "units": "kg m-2"}, run, middles, edges), want: sums},
		"bounds of a lead": {file: onGrid("b", method("time: sum"), run,
			axis("b", attrs{"standard_name": "forecast_period", "units": "hours", "bounds": "edges"}, 3, 9),
			variable{"edges", "b bound=2", []float64{0, 6, 6, 12}, nil}), want: sums},
		"bounds of a time that has leads": {file: onGrid("time", method("time: sum"), middles, edges, variable{"b", "time", []float64{180, 540}, leads.attrs}), want: sums},
		"bounds come before the flag --period": {
			file: onGrid("time", method("time: sum"), run, middles, edges), settings: source.Settings{Period: new(field.Hour)}, want: sums},
		"without bounds the period is unknown": {file: onGrid("time", method("time: sum"), run, times), want: []string{"01-01T06 6h sum 0h", "01-01T06 12h sum 0h"}},
		"totals since the run": {file: onGrid("time", method("time: sum"), run, times), settings: source.Settings{SinceRun: true},
			want: []string{"01-01T06 6h sum 6h", "01-01T06 12h sum 12h"}},
		// January has 744 hours, and February 2024 has 696.
		"months of a seasonal forecast": {file: onGrid("forecastMonth", nil, variable{"a", "", 0.0, run.attrs}, axis("forecastMonth", nil, 1, 2)),
			want: []string{"01-01T00 744h mean 744h", "01-01T00 1440h mean 696h"}},
	} {
		t.Run(name, func(t *testing.T) {
			fields, err := decode(t, c.file, c.settings)
			require.NoError(t, err)
			var got []string
			for _, f := range fields {
				got = append(got, fmt.Sprintf("%s %s %s %s", f.Run.UTC().Format("01-02T15"), f.Lead, f.Variable.Statistic, f.Period))
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAVariableWithoutATimeIsStatic(t *testing.T) {
	f := mustDecode(t, onGrid("", nil))[0]
	assert.True(t, f.Variable.Static)
	assert.Equal(t, field.Timeless, f.Run)
}

func TestTimesThatCannotBeReadAreRefused(t *testing.T) {
	const days = "days since 2024-01-01"
	for cause, file := range map[string][]variable{
		"its calendar is 360_day": onGrid("time", nil, axis("time", attrs{"units": days, "calendar": "360_day"}, 0)),
		"name no date":            onGrid("time", nil, axis("time", attrs{"units": "days"}, 0)),
		"its time is missing":     onGrid("time", nil, axis("time", attrs{"units": days, "_FillValue": -1.0}, 0, -1)),
		"give one with --run":     onGrid("step", nil, axis("step", attrs{"units": "hours"}, 0, 6)),
		"two numbers for each value of time": onGrid("time", attrs{"cell_methods": "time: mean"},
			axis("time", attrs{"units": days, "bounds": "edges"}, 0), variable{"edges", "time bound=3", nil, nil}),
	} {
		_, err := decode(t, file, source.Settings{})
		assert.ErrorContains(t, err, cause)
	}
}

package query_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/query"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

// writeUneven stores a forecast that is 3-hourly to 144 h and 6-hourly to 240 h.
func (f *fixture) writeUneven(dataset string, run int) {
	power, energy := storetest.Surface("power", "MW"), rain
	energy.Name, energy.Units = "ssrd", "J m-2"
	var fields []storetest.Field
	for lead := 0; lead <= 240; lead += 3 * (1 + lead/144) {
		fields = append(fields, f.field(t2m, at(run, lead, 0), float32(6*math.Sin(float64(lead-9)*math.Pi/12))),
			f.field(power, at(run, lead, 0), 1), f.field(energy, at(run, lead, lead), float32(100*3600*lead)))
	}
	f.write(dataset, fields...)
}

func TestAMeanOfInstantsCoversExactlyItsSpan(t *testing.T) {
	f := newFixture(t)
	// New York's clocks go forward on 14 March.
	for dataset, day := range map[string]int{"winter": 0, "early": 31 + 28 + 11, "late": 31 + 28 + 5} {
		f.writeUneven(dataset, 24*day)
		means := f.origin(`"dataset": "` + dataset + `", "variables": "t2m", "over": "1d:mean", "timezone": "America/New_York"`)
		require.Len(t, means, 11)
		for day, mean := range means[1:10] {
			require.InDelta(t, 0, mean, 0.25, "%s, day %d", dataset, day)
		}
	}
	f.writeLeads("line", 0, 0, 3, 6, 9, 12, 18, 24, 30, 36, 42)
	f.requireAtOrigin(`"dataset": "line", "variables": "t2m", "over": "12h:mean", "offset": "5h"`, 11, 21, 33, nan)
	for _, keys := range []string{`"lead": 17`, `"time": "2027-01-01T17"`} {
		f.requireAtOrigin(`"dataset": "line", "variables": "t2m", "over": "12h:mean", `+keys, 11)
	}
}

func TestWhatDependsOnTheStepIsRefusedWhereTheStepChanges(t *testing.T) {
	f := newFixture(t)
	f.writeUneven("d", 0)
	const keys = `"dataset": "d", "lead": "120..168", "variables": `
	f.requireRefusal(keys+`"power", "over": "1d:sum"`, "both 3h and 6h", `over="24h:integral"`)
	f.requireRefusal(keys+`{"cold": "t2m < 0"}, "over": "1d:sum"`, "integral")
	f.requireRefusal(keys+`"ssrd", "over": "1d:mean"`, `over="24h:sum"`, `period="6h"`)
	f.requireRefusal(keys+`"ssrd", "over": "1d:max"`, `period="6h"`)
	f.requireRefusal(keys+`{"flux": "ssrd / 10800"}, "over": "1d:mean"`, "depend on the step")
	f.requireRefusal(keys+`{"sunny": "ssrd > 1000"}, "over": "1d:sum"`, "depend on the step")
	f.requireRefusal(keys+`"ssrd", "over": "1d:integral"`, "an amount already")

	f.requireAtOrigin(keys+`"power", "over": "1d:integral"`, 24, 24)
	require.Equal(t, "MWh", f.metadata(keys+`"power", "over": "1d:integral"`, 0, "units"))
	f.requireAtOrigin(keys+`"ssrd", "over": "1d:max", "period": "6h"`, 2.16e6, 2.16e6)
	f.requireAtOrigin(keys+`{"kept": "where(power > 0, ssrd / 1000, 0)"}, "over": "1d:sum"`, 8640, 8640)
	f.requireAtOrigin(`"dataset": "d", "lead": "..48", "variables": "power", "over": "1d:sum"`, 8, 8)

	f.writeLeads("hourly", 0, 0, 1, 2, 3, 4, 5, 6)
	f.requireRefusal(`"dataset": ["d", "hourly"], "lead": "..6", "variables": "t2m", "over": "6h:sum"`, "both 1h and 3h")
}

func TestARequestForNothingButNullsIsRefusedWithTheCause(t *testing.T) {
	f := newFixture(t)
	f.writeUneven("d", 0)
	const keys = `"dataset": "d", "variables": `
	f.requireRefusal(keys+`["t2m", "ssrd"], "over": "1d:sum", "lead": "..96", "timezone": "Europe/Berlin"`, "23:00:00 UTC", `offset="1h"`)
	require.InDelta(t, 8.64e6, f.origin(keys + `"ssrd", "over": "1d:sum", "timezone": "Europe/Berlin", "offset": "1h"`)[0], 1)
	f.requireRefusal(keys+`"t2m", "over": "1M:mean"`, "neither minute nor month")
	f.requireRefusal(keys+`"t2m", "over": "1m:mean"`, "its step is 3h")
	f.requireRefusal(keys+`"t2m", "over": "30d:max"`, "cover only")
	f.requireRefusal(keys+`["t2m", "ssrd"], "period": "4h"`, "no period of 4h")
	f.requireRefusal(keys+`"ssrd", "period": "6h", "lead": 3`, "before the run")
	require.Equal(t, 2, f.mustPlan(`%s["t2m", "ssrd"], "period": "6h", "lead": 3, "shape": "values"`, keys).Schema().NumFields())

	f.write("apart", f.field(t2m, at(0, 0, 0), 1), f.field(rain, at(0, 3, 3), 1))
	f.requireRefusal(`"dataset": "apart", "variables": {"x": "t2m * tp"}`, "never stored together")
}

func TestAnUnknownPeriodIsRefusedWhereItIsNeeded(t *testing.T) {
	f := newFixture(t)
	f.write("forecast", f.field(rain, at(0, 3, 0), 1), f.field(rain, at(0, 6, 0), 2))
	storetest.Write(t, f.store, "analysis", store.WriteOptions{Analysis: true}, f.field(rain, at(3, 0, 0), 1), f.field(rain, at(6, 0, 0), 2))
	for _, dataset := range []string{"forecast", "analysis"} {
		keys := `"dataset": "` + dataset + `", "variables": "tp"`
		f.requireAtOrigin(keys, 1, 2)
		f.requireRefusal(keys+`, "over": "6h:sum"`, "--period")
		f.requireRefusal(keys+`, "period": "3h"`, "--period")
	}
	f.requireRefusal(`"dataset": "forecast", "variables": "tp", "run": "best"`, "--period")
}

// failing is a driver whose nth read from now fails.
type failing struct {
	store.Driver
	left atomic.Int64
}

var errInjected = errors.New("the disk hiccuped")

func (d *failing) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if d.left.Add(-1) == 0 {
		return errInjected
	}
	return d.Driver.Read(ctx, dataset, id, indexes, into)
}

func TestAFailedReadLeavesNoTraceInLaterAnswers(t *testing.T) {
	folder := t.TempDir()
	f := newFixture(t)
	f.store = storetest.OpenFolder(t, folder, store.Options{})
	f.engine = query.New(f.store)
	for run := 0; run < 48; run += 12 {
		storetest.Write(t, f.store, "d", store.WriteOptions{PublishedAfter: field.Hour},
			f.field(t2m, at(run, 12, 0), float32(run)), f.field(t2m, at(run, 18, 0), float32(run+1)))
	}
	const keys = `"dataset": "d", "variables": "t2m", "run": "best", "as_of": "-6h"`
	want := f.origin(keys)
	for nth := int64(1); ; nth++ {
		opened, err := local.Open(folder)
		require.NoError(t, err)
		driver := &failing{Driver: opened}
		f.engine = query.New(storetest.OpenDriver(t, driver, store.Options{}))
		driver.left.Store(nth)
		if plan, err := f.plan(`"points": [[0, 0]], "shape": "array", %s`, keys); err == nil {
			_ = plan.Stream(t.Context(), func(arrow.RecordBatch) error { return nil }) // it may fail, or not
		}
		if driver.left.Load() > 0 {
			require.Greater(t, nth, int64(3), "the request read next to nothing")
			return
		}
		f.requireAtOrigin(keys, want...)
	}
}

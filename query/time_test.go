package query_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

func TestPeriodsOfGrowingResettingAndMixedBuckets(t *testing.T) {
	f := newFixture(t)
	// It rains 1, 2, 4 and 8 in successive three hours.
	f.write("growing", f.field(rain, at(0, 0, 0), 0), f.field(rain, at(0, 3, 3), 1), f.field(rain, at(0, 6, 6), 3),
		f.field(rain, at(0, 9, 9), 7), f.field(rain, at(0, 12, 12), 15))
	f.write("resetting", f.field(t2m, at(0, 0, 0), 0), f.field(rain, at(0, 3, 3), 1), f.field(rain, at(0, 6, 6), 3),
		f.field(rain, at(0, 9, 3), 4), f.field(rain, at(0, 12, 6), 12))
	f.write("mixed", f.field(rain, at(0, 3, 3), 1), f.field(rain, at(0, 6, 6), 3),
		f.field(rain, at(0, 9, 3), 4), f.field(rain, at(0, 12, 6), 12), f.field(rain, at(0, 12, 12), 15))
	for _, dataset := range []string{"growing", "resetting", "mixed"} {
		keys := `"dataset": "` + dataset + `", "variables": "tp", "lead": {"from": 0.5}, `
		f.requireAtOrigin(keys+`"period": "3h"`, 1, 2, 4, 8)
		f.requireAtOrigin(keys+`"period": "6h"`, nan, 3, 6, 12)
		f.requireAtOrigin(keys+`"period": "9h"`, nan, nan, 7, 14)
		f.requireRefusal(keys+`"period": "1h"`, "period: no period of 1h can be made of tp")
		f.requireAtOrigin(keys+`"over": "6h:sum"`, 3, 12)
		f.requireAtOrigin(keys+`"over": "12h:max"`, 8)
		f.requireAtOrigin(keys+`"over": "6h:sum", "rolling": true`, nan, 3, 6, 12)
		f.requireAtOrigin(keys+`"over": "12h:sum", "period": "6h"`, 15)
		f.requireAtOrigin(keys+`"run": "best"`, 1, 2, 4, 8)
	}
	f.requireAtOrigin(`"dataset": "mixed", "variables": "tp"`, 1, 3, 4, 15)
	f.requireAtOrigin(`"dataset": "growing", "variables": "tp", "lead": 12, "over": "9h:sum"`, 14)
}

func TestPeriodsOfMeansAndMaxima(t *testing.T) {
	f := newFixture(t)
	f.write("d", f.field(flux, at(0, 3, 3), 10), f.field(flux, at(0, 6, 6), 20), f.field(flux, at(0, 12, 6), 50),
		f.field(gust, at(0, 3, 3), 9), f.field(gust, at(0, 6, 6), 11), f.field(gust, at(0, 12, 6), 7))
	f.requireAtOrigin(`"dataset": "d", "variables": "ssrd", "period": "3h"`, 10, 30, nan)
	f.requireAtOrigin(`"dataset": "d", "variables": "ssrd", "period": "12h", "lead": 12`, 35)
	f.requireAtOrigin(`"dataset": "d", "variables": {"x": "ssrd * 2"}, "over": "12h:mean"`, 70)
	f.requireAtOrigin(`"dataset": "d", "variables": "gust", "period": "3h"`, 9, nan, nan)
	f.requireAtOrigin(`"dataset": "d", "variables": "gust", "period": "12h"`, nan, nan, 11)
	f.requireAtOrigin(`"dataset": "d", "variables": "gust", "over": "12h:max"`, 11)
}

func TestInputsOfAnExpressionShareAPeriod(t *testing.T) {
	f := newFixture(t)
	showers := rain
	showers.Name = "cp"
	f.write("d", f.field(rain, at(0, 12, 12), 15), f.field(rain, at(0, 12, 6), 12), f.field(showers, at(0, 12, 6), 2))
	require.Equal(t, `
run lead_hours valid_time tp_period_hours rest_period_hours point lat lon tp rest
01T00 12 01T12 12 6 0 0 0 15 10`, f.table(`"dataset": "d", "variables": ["tp", "rest = tp - cp"], "points": [[0, 0]]`))
}

// writeLeads stores t2m equal to the lead.
func (f *fixture) writeLeads(dataset string, run int, leads ...int) {
	var fields []storetest.Field
	for _, lead := range leads {
		fields = append(fields, f.field(t2m, at(run, lead, 0), float32(lead)))
	}
	f.write(dataset, fields...)
}

func TestSpansOfInstants(t *testing.T) {
	f := newFixture(t)
	f.writeLeads("even", 0, 0, 6, 12, 18, 24, 30, 36, 42, 48, 54)
	f.writeLeads("gap", 0, 0, 6, 12, 18, 24, 30, 42, 48, 54)
	f.writeLeads("widening", 0, 0, 3, 6, 9, 12, 18, 24, 30, 36)
	f.writeLeads("noon", 12, 0, 6, 12, 18, 24, 30, 36)
	const keys = `"variables": "t2m", "dataset": `
	f.requireAtOrigin(keys+`"even", "over": "24h:max"`, 24, 48, nan)
	f.requireAtOrigin(keys+`"even", "over": "24h:min"`, 6, 30, nan)
	f.requireAtOrigin(keys+`"even", "over": "24h:mean", "offset": "6h"`, 21, 45)
	f.requireAtOrigin(keys+`"even", "over": "24h:max", "timezone": "Asia/Shanghai"`, nan, 36, nan)
	f.requireAtOrigin(keys+`"even", "over": "24h:max", "lead": "24..48"`, 48)
	f.requireAtOrigin(keys+`"gap", "over": "24h:max"`, 24, nan, nan)
	f.requireAtOrigin(keys+`"gap", "over": "12h:max"`, 12, 24, nan, 48, nan)
	f.requireAtOrigin(keys+`"widening", "over": "24h:mean"`, 12, nan)
	f.requireAtOrigin(keys+`"noon", "over": "24h:max"`, nan, 36)
}

func TestGapsAreJudgedBeyondTheEndsOfARange(t *testing.T) {
	f := newFixture(t)
	leads := []int{0, 3, 6, 9, 12, 18, 24, 30, 36}
	f.writeLeads("widening", 0, leads...)
	f.writeLeads("gap", 0, 0, 3, 6, 9, 12, 18, 21, 24)
	var fields []storetest.Field
	for _, hour := range leads {
		fields = append(fields, f.field(t2m, at(hour, 0, 0), float32(hour)))
	}
	storetest.Write(t, f.store, "analysis", store.WriteOptions{Analysis: true}, fields...)
	const keys, mean = `"variables": "t2m", "dataset": `, 9
	f.requireAtOrigin(keys+`"widening", "over": "18h:mean", "lead": "..18"`, mean)
	f.requireAtOrigin(keys+`"widening", "over": "18h:mean", "lead": 18`, mean)
	f.requireAtOrigin(keys+`"widening", "over": "18h:mean", "lead": "..18", "run": "best"`, mean)
	f.requireAtOrigin(keys+`"widening", "over": "18h:mean", "time": "..2027-01-01T18"`, mean)
	f.requireAtOrigin(keys+`"analysis", "over": "18h:mean", "time": "..2027-01-01T18"`, mean)
	f.requireRefusal(keys+`"widening", "over": "12h:max", "lead": "..9"`, "the selected times cover only")
	f.requireRefusal(keys+`"gap", "over": "18h:mean", "lead": "..18"`, "a step is missing")
	f.requireRefusal(keys+`"gap", "over": "6h:max", "lead": "12..18", "offset": "12h"`, "a step is missing")
	f.requireAtOrigin(keys+`"gap", "over": "12h:max", "lead": [0, 6, 12, 18, 24]`, 12, 24)
}

func TestDaysFollowDaylightSaving(t *testing.T) {
	f := newFixture(t)
	const march27 = (31 + 28 + 26) * 24
	var fields []storetest.Field
	for hour := range 72 {
		fields = append(fields, f.field(rain, at(march27+hour, 0, 1), 1))
	}
	storetest.Write(t, f.store, "d", store.WriteOptions{Analysis: true}, fields...)
	f.requireAtOrigin(`"dataset": "d", "variables": "tp", "over": "24h:sum", "timezone": "Europe/Berlin"`, 24, 23, 24, nan)
	f.requireAtOrigin(`"dataset": "d", "variables": "tp", "period": "24h", "time": ["2027-03-29", "2027-03-27T12"]`, 24, nan)
}

func TestBestTakesTheNewestRunThatHasIt(t *testing.T) {
	f := newFixture(t)
	for _, run := range []int{0, 12} {
		var fields []storetest.Field
		for lead := 0; lead <= 18; lead += 6 {
			fields = append(fields, f.field(t2m, at(run, lead, 0), float32(100*run+lead)), f.field(rain, at(run, lead, lead), float32(lead*(run+1))))
		}
		storetest.Write(t, f.store, "d", store.WriteOptions{PublishedAfter: 5 * field.Hour}, fields...)
	}
	const keys = `"dataset": "d", "variables": "t2m", `
	f.requireAtOrigin(keys+`"run": "best"`, 0, 6, 1200, 1206, 1212, 1218)
	f.requireAtOrigin(keys+`"run": "best", "lead": "6.."`, 6, 12, 1206, 1212, 1218)
	f.requireAtOrigin(keys+`"time": ["2027-01-01T18", "2027-01-01T06"]`, 1206, 6)
	f.requireAtOrigin(keys+`"run": "all", "lead": 6`, 6, 1206)
	f.requireAtOrigin(keys+`"run": "all", "time": "2027-01-01T18"`, 18, 1206)
	f.requireAtOrigin(keys+`"as_of": "2027-01-01T16:59"`, 0, 6, 12, 18)
	f.requireAtOrigin(keys+`"as_of": "-1h"`, 6, 12, 1206, 1212, 1218)
	f.requireAtOrigin(keys+`"as_of": "-1d@17:00"`, 1212, 1218)
	f.requireAtOrigin(`"dataset": "d", "variables": "tp", "run": "best", "over": "24h:sum"`, 6+6+78+78, nan)
	require.Equal(t, `
run lead_hours valid_time period_hours point lat lon t2m tp
01T00 0 01T00 - 0 0 0 0 -
01T00 6 01T06 6 0 0 0 6 6
01T00 12 01T12 6 0 0 0 12 6
01T12 6 01T18 6 0 0 0 1206 78`, f.table(`"dataset": "d", "variables": ["t2m", "tp"], "time": "..2027-01-01T18", "points": [[0, 0]]`))
}

func TestLatestIsTheNewestSealedRun(t *testing.T) {
	f := newFixture(t)
	open := func(run int) {
		_, err := storetest.Commit(t.Context(), f.store, "d", store.WriteOptions{}, store.SealNone, f.field(t2m, at(run, 0, 0), float32(run)))
		require.NoError(t, err)
	}
	open(0)
	open(6)
	f.requireAtOrigin(`"dataset": "d", "variables": "t2m"`, 6)
	f.write("d", f.field(t2m, at(3, 0, 0), 3))
	f.requireAtOrigin(`"dataset": "d", "variables": "t2m"`, 3)
	f.requireAtOrigin(`"dataset": "d", "variables": "t2m", "run": "newest"`, 6)
	f.requireAtOrigin(`"dataset": "d", "variables": "t2m", "snapshot": 1`, 0)
}

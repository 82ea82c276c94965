package query_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/storetest"
)

// writeEnsemble stores two runs of three members; the first run lacks lead 6.
func (f *fixture) writeEnsemble(dataset string) {
	var fields []storetest.Field
	for _, key := range []field.Key{at(0, 0, 0), at(12, 0, 0), at(12, 6, 0)} {
		for m := range 3 {
			key = member(key, m)
			fields = append(fields, f.field(t2m, key, float32(280+m*m)), f.field(temp, level(key, 500), 250), f.field(temp, level(key, 850), 270))
		}
	}
	f.write(dataset, fields...)
}

func TestDimensionsAreDroppedForSingleValues(t *testing.T) {
	f := newFixture(t)
	f.writeEnsemble("d")
	for keys, want := range map[string]string{
		`"t"`:                             "3,2,2,3,4",
		`"t2m"`:                           "3,2,3,4",
		`"*", "run": "all"`:               "2,3,2,2,3,4",
		`"t", "member": 1, "level": 500`:  "2,3,4",
		`"t", "member": [1], "lead": [6]`: "1,2,1,3,4",
		`"t", "run": "best", "stride": 2`: "3,3,2,2,2",
		`"t2m", "time": "2027-01-01", "ensemble": "mean", "points": [[1, 2]]`: "1",
	} {
		require.Equal(t, want, f.shape(`"dataset": "d", "variables": `+keys), keys)
	}
}

func TestATableSkipsWhatAnArrayPads(t *testing.T) {
	f := newFixture(t)
	f.writeEnsemble("d")
	const keys = `"dataset": "d", "variables": {"lapse": "t2m - t"}, "run": "all", "member": 2, "level": [850, 500]`
	f.requireAtOrigin(keys, 14, nan, 34, nan, 14, 14, 34, 34)
	require.Equal(t, `
run member level lead_hours valid_time lat lon lapse
01T00 2 850 0 01T00 0 -90 14
01T00 2 850 0 01T00 0 0 14
01T00 2 500 0 01T00 0 -90 34
01T00 2 500 0 01T00 0 0 34`, f.table(keys+`, "box": [-90, 0, 0, 0], "time": "..2027-01-01T06"`))
}

func TestAxesSayWhereEachValueCameFrom(t *testing.T) {
	f := newFixture(t)
	f.writeEnsemble("d")
	plan := f.mustPlan(`"dataset": "d", "variables": "t2m", "run": "best", "member": 1, "shape": "array", "points": {"lat": [1], "lon": [2], "id": ["a"]}`)
	text, _ := plan.Schema().Metadata().GetValue(request.AxesKey)
	require.JSONEq(t, `{"dims": ["valid_time", "point"], "attrs": {"dataset": "d"}, "coords": {
		"valid_time": {"dims": ["valid_time"], "type": "time", "values": [1798761600, 1798804800, 1798826400]},
		"run": {"dims": ["valid_time"], "type": "time", "values": [1798761600, 1798804800, 1798804800]},
		"lead": {"dims": ["valid_time"], "type": "duration", "values": [0, 0, 21600]},
		"member": {"dims": [], "type": "int", "values": [1]},
		"point": {"dims": ["point"], "type": "text", "values": ["a"]},
		"lat": {"dims": ["point"], "type": "float", "values": [1], "units": "degrees_north"},
		"lon": {"dims": ["point"], "type": "float", "values": [2], "units": "degrees_east"}}}`, text)
}

func TestGroupsAreSummedPerMemberBeforeStatistics(t *testing.T) {
	f := newFixture(t)
	f.writeEnsemble("d")
	require.Equal(t, `
run lead_hours valid_time point t2m_q50 t2m_p_gt_850
01T12 6 01T18 north 844.5 0.33333334
01T12 6 01T18 south 282.5 0`, f.table(`"dataset": "d", "variables": "t2m", "lead": 6, "reduce": "sum", "ensemble": ["q50", "p>850"],
		"points": {"lat": [0, 0, 0], "lon": [0, 315, 135], "weight": [2, 1, 1], "group": ["north", "south", "north"]}`))
}

func TestDatasetsAreComparedInTheUnitsOfTheFirst(t *testing.T) {
	f := newFixture(t)
	f.write("one", f.field(storetest.Surface("t2m", "degC"), at(12, 6, 0), 5))
	f.write("two", f.field(t2m, member(at(12, 6, 0), 7), 273.15))
	require.Equal(t, `
dataset run member lead_hours valid_time point lat lon t2m
two 01T12 7 6 01T18 0 0 0 273.15
one 01T12 - 6 01T18 0 0 0 278.15`, f.table(`"dataset": ["two", "one"], "variables": "t2m", "points": [[0, 0]]`))
}

func TestPointsFollowAChangeOfGrid(t *testing.T) {
	f := newFixture(t)
	f.write("d", f.field(t2m, at(0, 0, 0), 10))
	f.grid = storetest.Grid(t, 5, 8)
	f.write("d", f.field(t2m, at(6, 0, 0), 20))
	got := f.columns(f.mustPlan(`"dataset": "d", "variables": "t2m", "run": "best", "shape": "values", "points": [[10, 45]]`))
	require.Equal(t, []float32{10.5, 21}, got[0])
	_, err := f.plan(`"dataset": "d", "variables": "t2m", "run": "best"`)
	require.ErrorContains(t, err, "a map has one grid")
}

func TestAWeightFieldScalesCells(t *testing.T) {
	f := newFixture(t)
	f.write("d", f.field(t2m, at(0, 0, 0), 10))
	f.write("static", f.field(storetest.Surface("people", "1"), at(-24, 0, 0), 1))
	const keys = `"dataset": "d", "variables": "t2m", "shape": "values", "areas": "POLYGON((-45 -45, 135 -45, 135 45, -45 45, -45 -45))"`
	require.InDelta(t, 10.5, f.columns(f.mustPlan(keys))[0][0], 1e-5)
	require.InDelta(t, (10+2*11)/3.0, f.columns(f.mustPlan(keys + `, "weights": "static/people"`))[0][0], 1e-5)
}

func TestVerificationScoresByLead(t *testing.T) {
	f := newFixture(t)
	f.writeEnsemble("d")
	celsius := storetest.Surface("tas", "degC")
	storetest.Write(t, f.store, "truth", store.WriteOptions{Analysis: true}, f.field(celsius, at(0, 0, 0), 8.85), f.field(celsius, at(12, 0, 0), 10.85))
	// Members are 280, 281 and 284; the truth is 282, then 284.
	got := f.columns(f.mustPlan(`"dataset": "d", "variables": "t2m", "run": "all", "shape": "array",
		"verify": {"against": {"dataset": "truth", "variables": {"t2m": "tas"}}, "scores": ["bias", "crps"]}`))
	require.InDelta(t, 845.0/3-283, got[0][0], 1e-4)
	require.InDelta(t, (5.0/3+7.0/3)/2-8.0/9, got[1][0], 1e-4)
	require.Equal(t, []float32{24, 0}, got[2])

	require.Equal(t, `
lead_hours t2m_rank_0 t2m_rank_1 t2m_rank_2 t2m_rank_3 t2m_count
0 - - - - 0
6 0.75 0 0.25 0 2`, f.table(`"dataset": "d", "variables": "t2m", "verify": {"scores": "rank_histogram", "units": "degC", "observations":
		{"lat": [0, 0], "lon": [0, 90], "time": ["2027-01-01T18", "2027-01-01T18"], "t2m": [9, 0], "weight": [1, 3]}}`))
}

func TestASavedProductReadsBackAsItsRequest(t *testing.T) {
	f := newFixture(t)
	f.grid = storetest.Grid(t, 300, 400)
	f.writeEnsemble("d")
	const keys = `"dataset": "d", "variables": ["t2m", "t"], "run": "all", "box": [-100, -80, 170, 85], "ensemble": ["mean", "p>300"]`
	asked, err := query.ParseRequest([]byte("{" + keys + "}"))
	require.NoError(t, err)
	receipt, err := f.engine.Save(t.Context(), asked, "product", false)
	require.NoError(t, err)
	require.Equal(t, 3*(2+2*2), receipt.Added)
	want := f.columns(f.mustPlan(keys + `, "shape": "values"`))
	got := f.columns(f.mustPlan(`"dataset": "product", "run": "all", "shape": "values", "variables": ["t2m_mean", "t2m_p_gt_300", "t_mean", "t_p_gt_300"]`))
	for i := range want {
		require.True(t, storetest.Same(want[i], got[i]), "column %d", i)
	}
}

func TestSenselessRequestsAreRefusedWithTheReason(t *testing.T) {
	f := newFixture(t)
	f.writeEnsemble("d")
	short := []storetest.Field{f.field(t2m, member(at(0, 0, 0), 0), 1), f.field(t2m, member(at(0, 0, 0), 1), 2)}
	short[0].EnsembleSize, short[1].EnsembleSize = 51, 51
	f.write("short", short...)
	soil, skin := temp, temp
	soil.Name, soil.LevelType, skin.LevelType, skin.SingleLevel = "st", "soil", "surface", true
	f.write("odd", f.field(soil, level(at(0, 0, 0), 1), 1), f.field(temp, level(at(0, 0, 0), 500), 1), f.field(skin, at(0, 0, 0), 1))
	f.grid = storetest.Grid(t, 5, 8)
	f.write("odd", f.field(t2m, at(0, 0, 0), 1))

	const d, odd = `"dataset": "d", "variables": "t2m", `, `"dataset": "odd", "variables": `
	for keys, want := range map[string]string{
		`"dataset": "d"`:                                               "variables: name at least one",
		`"dataset": "d", "variables": "t3m"`:                           `has no variable "t3m"; it has t2m, t`,
		`"dataset": "d", "variables": "t", "level": 700`:               "level: there is no level 700; t_isobaric has 500, 850 hPa",
		`"dataset": "d", "variables": "lat = t2m"`:                     "is the name of a coordinate",
		`"dataset": "d", "variables": ["t", "t"]`:                      `two columns would be named "t"`,
		d + `"leed": 6`:                                                "leed: not a key",
		d + `"stride": "two"`:                                          "stride: expected a whole number",
		d + `"lead": 7`:                                                "lead: there is no lead 7h; run 2027-01-01T12:00:00Z of dataset \"d\" has the leads 0h, 6h",
		d + `"lead": "soon"`:                                           "lead: \"soon\" is not a span of time",
		d + `"lead": []`:                                               "lead: the list is empty",
		d + `"run": "2026-01-01"`:                                      "newest first, are 2027-01-01T12:00:00Z, 2027-01-01T00:00:00Z",
		d + `"run": "last"`:                                            "or write latest, newest, all or best",
		d + `"time": "2027-01-01T13"`:                                  "time: there is no time 2027-01-01T13:00:00Z",
		d + `"member": 5`:                                              "member: there is no member 5; there are 0, 1, 2",
		d + `"level": 2`:                                               "level: t2m_surface is a single-level variable",
		d + `"member": 0, "ensemble": "mean"`:                          "needs at least two",
		d + `"period": "6h"`:                                           "period: applies to sums",
		d + `"over": "24h"`:                                            "over: \"24h\" is not a span and a statistic",
		d + `"units": "mm"`:                                            "units: t2m",
		d + `"units": {"tp": "mm"}`:                                    "units: \"tp\" is not in the request",
		d + `"box": [1, 1, 2, 2]`:                                      "box: ",
		d + `"box": [0, 0, 90, 90], "points": [[0, 0]]`:                "do not go with points or areas",
		d + `"as_of": "2000-01-01"`:                                    "no run as of 2000-01-01",
		d + `"as_of": "-6h", "run": "all"`:                             "needs run=best",
		d + `"timezone": "Mars/Olympus"`:                               "is not a time zone",
		d + `"verify": "short"`:                                        "the truth must be an analysis",
		d + `"part": {"index": 2, "of": 2}`:                            "part: index 2",
		d + `"areas": "POLYGON((0 0, 9 9, 9 0, 0 9, 0 0))"`:            "cross",
		odd + `"t"`:                                                    "choose from t_isobaric, t_surface",
		odd + `["t_isobaric", "st"]`:                                   "different vertical axes",
		odd + `"t2m - t_surface", "areas": "POLYGON((0 0, 9 0, 0 9))"`: "mixes variables on different grids",
		`"dataset": "short", "variables": "t2m", "ensemble": "mean"`:   "announce 51 members",
	} {
		_, err := f.plan("%s", keys)
		require.ErrorContains(t, err, want, keys)
		require.Contains(t, []fault.Kind{fault.Invalid, fault.NotFound}, fault.KindOf(err), keys)
	}
	f.requireAtOrigin(`"dataset": "short", "variables": "t2m", "ensemble": "mean", "min_members": 2`, 1.5)
}

func TestTextAndJSONGiveTheSameRequest(t *testing.T) {
	fromText, err := request.RequestFromText(map[string][]string{
		"dataset": {"a", "b"}, "variables": {"t2m, wind=hypot(u10, v10)"}, "units": {"t2m=degC"}, "lead": {"0..72h"}, "member": {"1,"},
		"level": {"850"}, "box": {"-10, 35, 30, 60"}, "points": {"1,2;3,4", "5,6"}, "ensemble": {"mean,p>3"}, "rolling": {"true"},
		"stride": {"2"}, "period": {"6"}, "against": {"era5"}, "scores": {"bias,mae"}, "snapshot": {"12345678"},
	})
	require.NoError(t, err)
	fromJSON, err := query.ParseRequest([]byte(`{"dataset": ["a", "b"], "variables": {"t2m": "t2m", "wind": "hypot(u10, v10)"},
		"units": {"t2m": "degC"}, "lead": {"from": 0, "to": "72h"}, "member": [1], "level": 850, "box": [-10, 35, 30, 60], "time": null,
		"points": [[1, 2], [3, 4], [5, 6]], "ensemble": ["mean", "p>3"], "rolling": true, "stride": 2, "period": 6,
		"verify": {"against": "era5", "scores": ["bias", "mae"]}, "snapshot": 12345678}`))
	require.NoError(t, err)
	require.Equal(t, fromJSON, fromText)

	text, err := json.Marshal(fromJSON)
	require.NoError(t, err)
	again, err := query.ParseRequest(text)
	require.NoError(t, err)
	require.Equal(t, fromJSON, again)
}

func FuzzRequest(fuzz *testing.F) {
	f := newFixture(fuzz)
	f.writeEnsemble("d")
	f.write("d", f.field(rain, member(at(12, 6, 6), 0), 1), f.field(rain, member(at(12, 12, 12), 0), 3))
	fuzz.Add(`"variables": {"x": "t - t2m"}, "level": "400..900", "run": "all", "ensemble": ["q10"], "box": [-90, 0, 90, 90], "shape": "array"`)
	fuzz.Add(`"variables": ["tp", "t2m"], "over": "12h:sum", "offset": -3, "timezone": "+08:00", "run": "best", "points": [[1, 2]], "reduce": "max"`)
	fuzz.Add(`"variables": "tp", "period": "6h", "lead": [12, 6], "part": {"index": 1, "of": 3}, "areas": "POLYGON((0 0, 9 0, 9 9, 0 0))"`)
	fuzz.Fuzz(func(t *testing.T, keys string) {
		asked, err := query.ParseRequest([]byte(`{"dataset": "d", ` + keys + "}"))
		var plan *query.Plan
		if err == nil {
			plan, err = f.engine.Plan(t.Context(), asked)
		}
		if err == nil {
			err = plan.Stream(t.Context(), discard)
		}
		require.NotEqual(t, fault.Internal, fault.KindOf(err), "%v", err)
	})
}

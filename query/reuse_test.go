package query_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/store"
	"isotach/store/retention"
	"isotach/store/storetest"
)

// printed returns a plan's schema and all its rows, and closes it.
func (f *fixture) printed(plan *query.Plan) string {
	f.Helper()
	defer plan.Close()
	text := plan.Schema().String()
	require.NoError(f, plan.Stream(f.Context(), func(batch arrow.RecordBatch) error {
		text += fmt.Sprint(batch.Columns())
		return nil
	}))
	return text
}

func TestAReusedPlanAnswersAsAFreshOne(t *testing.T) {
	f := newFixture(t)
	cover := storetest.Surface("cover", "1")
	cover.Kind = field.Category
	for dataset, rows := range map[string]int{"fine": 73, "coarse": 19} {
		var fields []storetest.Field
		for i := range 2 * 3 * 4 {
			key, g := at(i/12*12, 6+i%4*6, 0), storetest.Grid(t, rows-i/12*2, 2*rows)
			key = member(key, i/4%3)
			fields = append(fields, storetest.Sample(g, t2m, key, 0), storetest.Sample(g, cover, key, 0))
			key.Period = key.Lead
			fields = append(fields, storetest.Sample(g, rain, key, 0))
		}
		f.write(dataset, fields...)
	}
	random, reused := rand.New(rand.NewPCG(1, 2)), 0
	for _, keys := range []string{
		`"dataset": "fine", "variables": "t2m", "shape": "values"`,
		`"dataset": "fine", "variables": "t2m", "shape": "values", "layout": "map", "interpolation": "nearest"`,
		`"dataset": "fine", "variables": ["t2m", "cover * t2m"], "shape": "array", "run": "all"`,
		`"dataset": "fine", "variables": "tp", "period": 6, "run": "best", "ensemble": ["mean", "q90"]`,
		`"dataset": "fine", "variables": "t2m", "units": "degC", "over": "12h:max", "shape": "array"`,
		`"dataset": ["fine", "coarse"], "variables": "t2m", "member": 1`,
	} {
		for _, count := range []int{1, 3, 90} {
			var last *query.Plan
			for range 8 {
				points, spread := map[string][]any{}, []float64{0.01, 1}[random.IntN(2)]
				lat, lon, named := random.Float64()*178-89, random.Float64()*360-180, random.IntN(3) == 0
				for range count {
					points["lat"] = append(points["lat"], lat+spread*(random.Float64()*178-89-lat))
					points["lon"] = append(points["lon"], lon+spread*(random.Float64()*360-180-lon))
					if named {
						points["id"] = append(points["id"], fmt.Sprint("site ", random.Int()))
					}
				}
				table, err := json.Marshal(points)
				require.NoError(t, err)
				request := fmt.Sprintf(`%s, "points": %s`, keys, table)
				plan, fresh := f.mustPlan("%s", request), &fixture{TB: t, engine: query.New(f.store)}
				if plan == last {
					reused++
				}
				require.Equal(t, f.printed(fresh.mustPlan("%s", request)), f.printed(plan), request)
				last = plan
			}
		}
	}
	require.Positive(t, reused)
}

func TestAReusedPlanKeepsToCommitsRightsAndRetention(t *testing.T) {
	f := newFixture(t)
	const keys = `"dataset": "gfs", "variables": "t2m", "shape": "values", "points": [[0, 0]]`
	read := func(more string) []float32 {
		plan := f.mustPlan(keys + more)
		defer plan.Close()
		return f.columns(plan)[0]
	}
	f.write("gfs", f.field(t2m, at(0, 0, 0), 1))
	require.Equal(t, []float32{1}, read(""))
	first, _ := f.mustPlan(keys).Schema().Metadata().GetValue(query.SnapshotKey)
	read("")

	f.write("gfs", f.field(t2m, at(0, 6, 0), 2))
	require.Equal(t, []float32{1, 2}, read(""))
	require.Equal(t, []float32{1}, read(`, "snapshot": `+first))
	require.Equal(t, []float32{1, 2}, read(""))

	request, err := query.ParseRequest([]byte("{" + keys + "}"))
	require.NoError(t, err)
	_, err = f.engine.Plan(access.With(t.Context(), access.NewCaller("other", access.Rights{Read: []string{"ens"}})), request)
	require.Equal(t, fault.Forbidden, fault.KindOf(err))

	_, err = f.store.SetPolicy(t.Context(), "gfs", retention.Policy{Lifetime: field.Day, MaxReward: field.Day, Period: field.Hour})
	require.NoError(t, err)
	for range 5 {
		read("")
	}
	expiry, err := f.store.Expire(t.Context(), "gfs", store.ExpireOptions{DryRun: true, All: true})
	require.NoError(t, err)
	require.EqualValues(t, 5, expiry.Verdicts[0].Reads.Current)
}

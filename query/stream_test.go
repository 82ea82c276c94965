package query_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/storetest"
)

func discard(arrow.RecordBatch) error { return nil }

// writeRun stores members by six-hourly leads of t2m, and returns the fields in that order.
func (f *fixture) writeRun(dataset string, layouts store.Layouts, members, leads int) (fields []storetest.Field) {
	for m := range members {
		for lead := range leads {
			fields = append(fields, storetest.Sample(f.grid, t2m, member(at(0, 6*lead, 0), m), 0))
		}
	}
	storetest.Write(f, f.store, dataset, store.WriteOptions{Layouts: layouts}, fields...)
	return fields
}

func TestBoxesHoldTheStoredValues(t *testing.T) {
	f := newFixture(t)
	f.grid = storetest.Grid(t, 361, 360)
	fields := f.writeRun("both", store.Layouts{}, 2, 3)
	f.writeRun("series", store.Layouts{Series: true}, 2, 3)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		top, left, stride := random.IntN(361), random.IntN(720)-360, 1+random.IntN(4)/2*random.IntN(40)
		rows, cols := 1+random.IntN(361-top), 1+random.IntN(360)
		var want []float32
		for _, stored := range fields {
			for row := top; row < top+rows; row += stride {
				for col := left; col < left+cols; col += stride {
					want = append(want, stored.Values[row*360+(col+360)%360])
				}
			}
		}
		keys := fmt.Sprintf(`"variables": "t2m", "shape": "values", "stride": %d, "box": [%d, %g, %d, %g]`,
			stride, left, 90-float64(top+rows-1)/2, left+cols-1, 90-float64(top)/2)
		for _, dataset := range []string{"both", "series"} {
			require.True(t, storetest.Same(want, f.columns(f.mustPlan(`"dataset": %q, %s`, dataset, keys))[0]), "%s: %s", dataset, keys)
		}
	}
}

func randomPoints(random *rand.Rand, n int) string {
	pairs := make([]string, n)
	for i := range pairs {
		pairs[i] = fmt.Sprintf("[%.3f, %.3f]", random.Float64()*180-90, random.Float64()*360-180)
	}
	return `"points": [` + strings.Join(pairs, ", ") + "]"
}

func TestLayoutsThreadsAndPartsGiveOneAnswer(t *testing.T) {
	f := newFixture(t)
	f.grid = storetest.Grid(t, 70, 100)
	f.writeRun("d", store.Layouts{}, 9, 140)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	random := rand.New(rand.NewPCG(3, 4))
	for _, where := range []string{
		`"box": [-60, -70, 100, 80]`, randomPoints(random, 1), randomPoints(random, 1500), randomPoints(random, 90) + `, "reduce": "max"`,
		`"areas": ["POLYGON((-50 -40, 120 -10, 30 70, -50 -40))", "POLYGON((1 1, 3 1, 2 3, 1 1))"]`,
	} {
		for _, what := range []string{`"lead": "30..400"`, `"ensemble": ["std", "q30"]`, `"over": "800h:mean", "ensemble": "max"`, `"over": "18h:min", "rolling": true`} {
			keys := `"dataset": "d", "variables": "t2m", "shape": "values", ` + where + ", " + what
			runtime.GOMAXPROCS(1)
			want := f.columns(f.mustPlan(`%s, "layout": "map"`, keys))[0]
			runtime.GOMAXPROCS(4)
			plan := f.mustPlan(`%s, "layout": "series"`, keys)
			var got []float32
			for _, part := range plan.Split(plan.Rows() * 4 / 7) {
				partPlan, err := f.engine.Plan(t.Context(), part)
				require.NoError(t, err)
				got = append(got, f.columns(partPlan)[0]...)
			}
			require.True(t, storetest.Same(want, got), "%.60s, %s", where, what)
		}
	}
}

func TestThePlannerTakesTheLayoutThatReadsLess(t *testing.T) {
	f := newFixture(t)
	f.grid = storetest.Grid(t, 200, 300)
	f.writeRun("d", store.Layouts{}, 2, 20)
	explain := func(keys string) *request.Explanation {
		explanation, err := f.mustPlan(`"dataset": "d", "variables": "t2m", %s`, keys).Explain(t.Context())
		require.NoError(t, err)
		return explanation
	}
	whole, point := explain(`"lead": 6`), explain(`"points": [[0.1, 0.1]], "interpolation": "nearest"`)
	require.Equal(t, "map", whole.Layout)
	require.EqualValues(t, 2, whole.Fields)
	require.Equal(t, "series", point.Layout)
	require.EqualValues(t, 40, point.Fields)
	require.EqualValues(t, 1, point.Tiles)
	require.Less(t, point.Bytes, whole.Bytes)

	_, err := storetest.Commit(t.Context(), f.store, "d", store.WriteOptions{}, store.SealNone, storetest.Sample(f.grid, t2m, member(at(6, 0, 0), 0), 0))
	require.NoError(t, err)
	require.Contains(t, explain(`"run": "all", "points": [[0.1, 0.1]]`).String(), "layout:   mixed")
}

func TestStoppingEndsTheStream(t *testing.T) {
	f := newFixture(t)
	f.grid = storetest.Grid(t, 200, 300)
	f.writeRun("d", store.Layouts{Map: true}, 2, 20)
	plan := f.mustPlan(`"dataset": "d", "variables": "t2m", "shape": "values"`)

	ctx, cancel := context.WithCancel(t.Context())
	batches := 0
	err := plan.Stream(ctx, func(arrow.RecordBatch) error { batches++; cancel(); return nil })
	require.Equal(t, fault.Canceled, fault.KindOf(err))
	require.Equal(t, 1, batches)

	full := errors.New("the pipe is closed")
	require.ErrorIs(t, plan.Stream(t.Context(), func(arrow.RecordBatch) error { return full }), full)
}

package query_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/query"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

// newEnsemble has the dataset d: four members by six hours, at one degree.
func newEnsemble(t *testing.T) *fixture {
	f := newFixture(t)
	f.grid = storetest.Grid(t, 181, 360)
	var fields []storetest.Field
	for i := range 24 {
		fields = append(fields, f.field(t2m, member(at(0, i%6, 0), i/6), float32(i*i)))
	}
	f.write("d", fields...)
	return f
}

// jsonList returns count items, each made of a random latitude and longitude.
func jsonList(count int, item func(i int, lat, lon float64) string) string {
	random, items := rand.New(rand.NewPCG(1, 2)), make([]string, count)
	for i := range items {
		items[i] = item(i, 120*random.Float64()-60, 300*random.Float64()-150)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func somePoints(count int) string {
	return jsonList(count, func(_ int, lat, lon float64) string { return fmt.Sprintf("[%.3f,%.3f]", lat, lon) })
}

func someSquares(count int, side float64) string {
	return jsonList(count, func(_ int, y, x float64) string {
		return fmt.Sprintf(`"POLYGON((%.2f %.2f,%.2f %.2[2]f,%.2[3]f %.2[4]f,%.2[1]f %.2[4]f,%.2[1]f %.2[2]f))"`, x, y, x+side, y+side)
	})
}

func someQuantiles(count int) string {
	return jsonList(count, func(i int, _, _ float64) string { return fmt.Sprintf(`"q%.1f%%"`, float64(i+1)/10) })
}

func parseEnsembleRequest(t *testing.T, keys string) *query.Request {
	request, err := query.ParseRequest([]byte(`{"dataset": "d", "variables": "t2m", ` + keys + "}"))
	require.NoError(t, err)
	return request
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTheBudgetIsChargedAboutWhatARequestHolds(t *testing.T) {
	f := newEnsemble(t)
	for name, keys := range map[string]string{
		"points":      `"shape": "values", "points": ` + somePoints(100_000),
		"their axes":  `"shape": "array", "lead": 0, "points": ` + somePoints(100_000),
		"quantiles":   `"shape": "values", "ensemble": ` + someQuantiles(200) + `, "points": ` + somePoints(20_000),
		"small areas": `"shape": "values", "areas": ` + someSquares(20_000, 1.5),
		"large areas": `"shape": "values", "areas": ` + someSquares(1000, 29),
		"expressions": `"shape": "values", "points": [[0, 0]], "variables": ` + jsonList(30, func(i int, _, _ float64) string {
			return fmt.Sprintf(`"x%d = t2m%s"`, i, strings.Repeat("+t2m", 4000))
		}),
		"wide maps": `"shape": "values", "ensemble": ` + someQuantiles(200),
	} {
		budget := admission.NewBudget(admission.DefaultBytes)
		ctx, _ := budget.Open(t.Context(), nil)
		request, before := parseEnsembleRequest(t, keys), liveBytes()
		plan, err := f.engine.Plan(ctx, request)
		require.NoError(t, err)
		var held, charged int64
		require.NoError(t, plan.Stream(ctx, func(arrow.RecordBatch) error {
			if held == 0 {
				held, charged = liveBytes()-before, budget.Usage().Used
			}
			return nil
		}))
		// Each core has scratch space of its own.
		assert.Less(t, held-int64(runtime.GOMAXPROCS(0))<<22, charged*5/4, name)
		assert.Less(t, charged, 10*held, name)
		assert.Zero(t, budget.Usage().Used, name)
		runtime.KeepAlive(request)
	}
}

func TestASmallBudgetChangesNoAnswerOrRefusesBeforeTheFirstBatch(t *testing.T) {
	f := newEnsemble(t)
	read := func(ctx context.Context, keys string) (values [][]float32, err error) {
		plan, err := f.engine.Plan(ctx, parseEnsembleRequest(t, `"shape": "values", `+keys))
		if err != nil {
			return nil, err
		}
		return plan.Gather(ctx)
	}
	budget := admission.NewBudget(8 << 20)
	ctx, _ := budget.Open(t.Context(), nil)
	for _, keys := range []string{
		`"layout": "map"`, `"ensemble": ` + someQuantiles(20), `"over": "2h:mean", "rolling": true`,
		`"points": ` + somePoints(20_000), `"over": "3h:max", "ensemble": "mean", "areas": ` + someSquares(2000, 2),
	} {
		want, err := read(t.Context(), keys)
		require.NoError(t, err)
		got, err := read(ctx, keys)
		require.NoError(t, err, "%.40s", keys)
		assert.True(t, string(arrow.GetBytes(want[0])) == string(arrow.GetBytes(got[0])), "%.40s", keys)
	}
	for _, keys := range []string{
		`"points": ` + somePoints(100_000), `"areas": ` + someSquares(2000, 29), `"ensemble": ` + someQuantiles(999) + `, "points": ` + somePoints(5000),
	} {
		plan, err := f.engine.Plan(ctx, parseEnsembleRequest(t, keys))
		if err == nil {
			err = plan.Stream(ctx, func(arrow.RecordBatch) error { return errors.New("a batch was made") })
		}
		assert.Equal(t, fault.TooLarge, fault.KindOf(err), "%.40s: %v", keys, err)
	}
	assert.Zero(t, budget.Usage().Used)
}

// hooked is a remote store whose reads a test can take over.
type hooked struct {
	store.Driver
	read atomic.Pointer[func(context.Context) error]
}

func (*hooked) Remote() {}

func (d *hooked) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if read := d.read.Load(); read != nil {
		return (*read)(ctx)
	}
	return d.Driver.Read(ctx, dataset, id, indexes, into)
}

func TestFetchingAheadEndsWithItsQueryAndSurvivesAPanic(t *testing.T) {
	folder, err := local.Open(t.TempDir())
	require.NoError(t, err)
	driver := &hooked{Driver: folder}
	st := storetest.OpenDriver(t, driver, store.Options{CacheBytes: -1})
	f := &fixture{t, st, query.New(st), storetest.Grid(t, 361, 720)}
	f.write("d", f.field(t2m, at(0, 0, 0), 1))
	const keys = `"dataset": "d", "variables": "t2m", "shape": "values", "layout": "map"`
	f.columns(f.mustPlan(keys)) // the catalogue is cached from here on
	discard := func(arrow.RecordBatch) error { return nil }

	driver.read.Store(new(func(context.Context) error { panic("a defect in the driver") }))
	assert.ErrorContains(t, f.mustPlan(keys).Stream(t.Context(), discard), "a defect in the driver")

	ctx, leave := context.WithCancel(t.Context())
	var reading atomic.Int32
	driver.read.Store(new(func(ctx context.Context) error {
		reading.Add(1)
		defer reading.Add(-1)
		leave()
		<-ctx.Done()
		time.Sleep(50 * time.Millisecond) // it winds up
		return ctx.Err()
	}))
	assert.ErrorIs(t, f.mustPlan(keys).Stream(ctx, discard), context.Canceled)
	assert.Zero(t, reading.Load(), "the store may be closed once a query has returned")
}

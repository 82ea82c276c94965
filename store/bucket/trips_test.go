package bucket_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

func read(t *testing.T, st *store.Store, keys string) []float32 {
	var columns [][]float32
	assert.NoError(t, st.Promptly(t.Context(), func(ctx context.Context, _ func() error) error {
		plan, err := query.New(st).PlanArray(ctx, fmt.Appendf(nil, `{"dataset": "gfs", "variables": "t2m", %s}`, keys))
		if err == nil {
			columns, err = plan.Gather(ctx)
		}
		return err
	}))
	return slices.Concat(columns...)
}

// pause outlasts the time for which a store trusts a head that it has read.
func pause() { time.Sleep(260 * time.Millisecond) }

// delayed makes requests that are sent together overlap.
func delayed(_ *http.Request, pass func() *answer) *answer {
	time.Sleep(200 * time.Millisecond)
	return pass()
}

// fillWithLocalTwin writes the same runs to the bucket and to a folder, and returns the store in the folder.
func (p place) fillWithLocalTwin(t *testing.T, runs, leads int) *store.Store {
	var fields []storetest.Field
	for number := range runs {
		fields = append(fields, run(t, number, leads)...)
	}
	local := storetest.Open(t)
	storetest.Write(t, local, "gfs", store.WriteOptions{}, fields...)
	storetest.Write(t, open(t, p.direct, store.Options{}), "gfs", store.WriteOptions{}, fields...)
	return local
}

func testTrips(t *testing.T, p place) {
	local := p.fillWithLocalTwin(t, 1000, 6)

	const aMap, aPoint, oldRun = `"lead": 3`, `"points": [[48.1, 11.6]], "layout": "series"`, `"run": "1970-01-02T00", `
	for _, first := range []string{aMap, aPoint} {
		p.reset(delayed)
		st := open(t, p.proxied, store.Options{CacheBytes: -1})
		require.Equal(t, read(t, local, first), read(t, st, first))
		_, trips, _ := p.counts()
		require.Equal(t, 3, trips, "opening, and then %s", first)

		for _, later := range []struct {
			keys  string
			trips int
		}{{aMap, 1}, {aPoint, 1}, {oldRun + first, 2}, {oldRun + aMap, 1}, {oldRun + aPoint, 1}} {
			want := read(t, local, later.keys)
			pause()
			p.reset(delayed)
			require.Equal(t, want, read(t, st, later.keys))
			_, trips, _ = p.counts()
			require.LessOrEqual(t, trips, later.trips, later.keys)
		}
	}
}

func testCommitDuringAPause(t *testing.T, p place) {
	writer, reader := open(t, p.direct, store.Options{}), open(t, p.proxied, store.Options{})
	old, newer := run(t, 0, 2), run(t, 1, 3)
	storetest.Write(t, writer, "gfs", store.WriteOptions{}, old...)
	require.Equal(t, old[1].Values, read(t, reader, `"lead": 1`))
	storetest.Write(t, writer, "gfs", store.WriteOptions{}, newer...)
	pause()
	p.reset(delayed)
	var confirmed []int
	require.NoError(t, reader.Promptly(t.Context(), func(ctx context.Context, confirm func() error) error {
		snapshot, err := reader.Snapshot(ctx, "gfs", 0)
		if err == nil && confirm() == nil {
			confirmed = append(confirmed, snapshot.Totals().Fields)
		}
		return err
	}))
	require.Equal(t, []int{5}, confirmed, "the first attempt, on the old snapshot, may show nothing")

	newest := run(t, 2, 4)
	storetest.Write(t, writer, "gfs", store.WriteOptions{}, newest...)
	pause()
	require.Equal(t, newest[3].Values, read(t, reader, `"lead": 3`), "nor is its error shown")
}

func testBacktest(t *testing.T, p place) {
	local := p.fillWithLocalTwin(t, 300, 20)
	for _, runs := range []string{"all", "best"} {
		keys := fmt.Sprintf(`"points": [[48.1, 11.6]], "run": %q`, runs)
		requests := p.countingObjects(delayed)
		require.Equal(t, read(t, local, keys), read(t, open(t, p.proxied, store.Options{}), keys))
		_, trips, _ := p.counts()
		require.LessOrEqual(t, trips, 6, "the catalogue of all runs comes together")
		require.Less(t, requests.Load(), int64(20), "the runs share their series tiles")
	}
}

func isObject(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, ".tiles") }

// countingObjects returns the number of requests for objects from now on.
func (p place) countingObjects(meddle func(r *http.Request, pass func() *answer) *answer) *atomic.Int64 {
	var count atomic.Int64
	p.reset(func(r *http.Request, pass func() *answer) *answer {
		if !isObject(r) {
			return pass()
		}
		count.Add(1)
		return meddle(r, pass)
	})
	return &count
}

func testSharedMisses(t *testing.T, p place) {
	fields := run(t, 0, 2)
	storetest.Write(t, open(t, p.direct, store.Options{}), "gfs", store.WriteOptions{}, fields...)
	st, requests := open(t, p.proxied, store.Options{}), p.countingObjects(delayed)
	var readers sync.WaitGroup
	for range 10 {
		readers.Go(func() { assert.Equal(t, fields[1].Values, read(t, st, `"lead": 1`)) })
	}
	readers.Wait()
	require.LessOrEqual(t, requests.Load(), int64(2), "one, and its repetition for being slow")
}

func testSlowRequest(t *testing.T, p place) {
	fields := run(t, 0, 2)
	storetest.Write(t, open(t, p.direct, store.Options{}), "gfs", store.WriteOptions{}, fields...)
	var stalled atomic.Bool
	abandoned := make(chan struct{})
	p.countingObjects(func(r *http.Request, pass func() *answer) *answer {
		if stalled.Swap(true) {
			return pass()
		}
		<-r.Context().Done()
		close(abandoned)
		return nil
	})
	require.Equal(t, fields[1].Values, read(t, open(t, p.proxied, store.Options{}), `"lead": 1`))
	<-abandoned
}

func testDiskCache(t *testing.T, p place) {
	fields, cached := run(t, 0, 4), store.Options{DiskCache: t.TempDir()}
	storetest.Write(t, open(t, p.direct, store.Options{}), "gfs", store.WriteOptions{}, fields...)
	requestsOfNewProcess := func() int64 {
		requests := p.countingObjects(func(_ *http.Request, pass func() *answer) *answer { return pass() })
		storetest.RequireHolds(t, open(t, p.proxied, cached), "gfs", fields...)
		return requests.Load()
	}
	require.Positive(t, requestsOfNewProcess())
	require.Zero(t, requestsOfNewProcess())

	files, err := filepath.Glob(filepath.Join(cached.DiskCache, "*", "*"))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		slices.Reverse(content[:8])
		require.NoError(t, os.WriteFile(file, content, 0o600))
	}
	require.Positive(t, requestsOfNewProcess())
	require.Zero(t, requestsOfNewProcess())
}

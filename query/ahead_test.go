package query_test

import (
	"context"
	"math"
	"runtime"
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

// distant is a folder that says it is remote, and counts the trips to it.
type distant struct {
	store.Driver
	trips, tiles atomic.Int64
}

func (*distant) Remote() {}

func (d *distant) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	d.trips.Add(1)
	d.tiles.Add(int64(len(indexes)))
	return d.Driver.Read(ctx, dataset, id, indexes, into)
}

func TestMapsOfARemoteStoreAreFetchedWhole(t *testing.T) {
	near := newFixture(t)
	folder, err := local.Open(t.TempDir())
	require.NoError(t, err)
	driver := &distant{Driver: folder}
	st, err := store.Open(t.Context(), driver, store.Options{CacheBytes: -1})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, st.Close()) })
	far := &fixture{TB: t, store: st, engine: query.New(st)}

	wave := func(cell int) float32 { return float32(math.Round(100 * math.Sin(float64(cell)/50))) }
	global, cone := storetest.Grid(t, 361, 720), fan(t, 300, 600) // six tiles each
	for _, f := range []*fixture{near, far} {
		f.write("global", windOn(global, field.X, at(0, 0, 0), wave))
		f.write("fan", windOn(cone, field.X, at(0, 0, 0), wave), windOn(cone, field.Y, at(0, 0, 0), func(cell int) float32 { return wave(3 * cell) }))
	}
	for _, c := range []struct {
		keys         string
		trips, tiles int64
	}{
		{`"global"`, 1, 6},
		{`"global", "grid": 0.7`, 1, 6},
		{`"global", "grid": 0.7, "box": [10, 10, 60, 50]`, 1, 1},
		{`"global", "grid": 0.1, "box": [120, 10, 127.6, 12]`, 2, 2}, // only the corners of the last column lie in the second
		{`"fan"`, 1, 12},
		{`"fan", "grid": 0.5`, 1, 12},
	} {
		keys := `"shape": "values", "variables": "u", "layout": "map", "dataset": ` + c.keys
		want := near.columns(near.mustPlan("%s", keys))[0]
		far.columns(far.mustPlan("%s", keys)) // the catalogue is cached from here on
		driver.trips.Store(0)
		driver.tiles.Store(0)
		require.Equal(t, arrow.GetBytes(want), arrow.GetBytes(far.columns(far.mustPlan("%s", keys))[0]), c.keys)
		require.Equal(t, [2]int64{c.trips, c.tiles}, [2]int64{driver.trips.Load(), driver.tiles.Load()}, c.keys)
	}
}

// counted is a local folder that counts the tiles read.
type counted struct {
	store.Driver
	tiles atomic.Int64
}

func (c *counted) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	c.tiles.Add(int64(len(indexes)))
	return c.Driver.Read(ctx, dataset, id, indexes, into)
}

func TestThinnedMapsOfManyFieldsReadEachTileOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // more cores would each read a tile, to share its blocks
	const leads = 2500                              // more than one batch
	folder, err := local.Open(t.TempDir())
	require.NoError(t, err)
	driver, g := &counted{Driver: folder}, storetest.Grid(t, 2, 256)
	st := storetest.OpenDriver(t, driver, store.Options{CacheBytes: -1})
	var fields []storetest.Field
	for lead := range field.Seconds(leads) {
		fields = append(fields, storetest.Sample(g, storetest.Surface("t2m", "K"), field.Key{Member: field.NoMember, Step: field.Step{Lead: lead * field.Hour}}, 0))
	}
	storetest.Write(t, st, "long", store.WriteOptions{}, fields...)
	f := &fixture{TB: t, store: st, engine: query.New(st)}
	plan := f.mustPlan(`"shape": "values", "dataset": "long", "variables": "t2m", "layout": "map", "stride": 32`)
	driver.tiles.Store(0)
	require.Len(t, f.columns(plan)[0], leads*8)
	require.EqualValues(t, leads, driver.tiles.Load())
}

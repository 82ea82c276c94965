package cassandra

import (
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

func requireFault(t *testing.T, kind fault.Kind, words string, err error) {
	t.Helper()
	require.ErrorContains(t, err, words)
	require.Equal(t, kind, fault.KindOf(err), err)
}

func testSchema(t *testing.T, url string) {
	ctx := t.Context()
	_, err := OpenExisting(ctx, url)
	requireFault(t, fault.NotFound, "there is no store at "+url, err)
	_, err = Open(ctx, url+"?dc=moon")
	requireFault(t, fault.Invalid, "it has datacenter1", err)

	var openers errgroup.Group
	for i := range 3 {
		openers.Go(func() error {
			d, err := Open(ctx, url+"?dc=datacenter1")
			if err != nil {
				return err
			}
			defer d.Close()
			_, err = d.Swap(ctx, "table", strconv.Itoa(i), nil, []byte{})
			return err
		})
	}
	require.NoError(t, openers.Wait())
	d := openDriver(t, url)
	records, err := d.List(ctx, "table")
	require.NoError(t, err)
	require.Len(t, records, 3)

	require.NoError(t, d.define(ctx, "ALTER TABLE "+d.at.keyspace+".lists WITH comment = 'isotach 2'"))
	_, err = Open(ctx, url)
	requireFault(t, fault.Unsupported, "newer isotach", err)
	require.NoError(t, d.define(ctx, "CREATE TABLE "+d.at.keyspace+".accounts (id int PRIMARY KEY)"))
	_, err = Open(ctx, url)
	requireFault(t, fault.Invalid, "holds the table accounts", err)
}

// testLostAnswers sends transactions again, as the driver does when it gets no answer.
func testLostAnswers(t *testing.T, d *Driver) {
	ctx := t.Context()
	send := func(seen, next record) bool {
		swapped, err := d.transact(ctx, "lost", "key", seen, next)
		require.NoError(t, err)
		return swapped
	}
	holds := func(want []byte) {
		value, err := d.Get(ctx, "lost", "key")
		require.NoError(t, err)
		require.Equal(t, want, value)
	}
	a, b := []byte("a"), []byte("b")
	var none record
	created := none.followedBy(a)
	changed, rival := created.followedBy(b), created.followedBy(b)
	restored := changed.followedBy(a)
	require.True(t, send(none, created) && send(created, changed) && send(changed, restored))

	require.True(t, send(created, changed), "it has landed")
	require.False(t, send(created, rival), "it has not, though its values are the same")
	holds(a)
	require.True(t, send(restored, restored.followedBy(nil)))
	require.True(t, send(none, created))
	holds(nil)
}

func testEmptiedHours(t *testing.T, d *Driver) {
	ctx, list := t.Context(), recordList("hours")
	hours := func() int {
		found, err := d.between(ctx, list, allHours, 0, math.MaxInt64)
		require.NoError(t, err)
		return len(found)
	}
	// What processes left that died while they created a record.
	for _, age := range []time.Duration{50 * time.Hour, 30 * time.Hour, 2 * time.Hour} {
		require.NoError(t, d.enlist(ctx, list, entry{"key", time.Now().Add(-age).UnixMicro()}))
	}
	_, err := d.Swap(ctx, "hours", "key", nil, []byte("a"))
	require.NoError(t, err)
	require.Equal(t, 4, hours())
	for range 2 {
		records, err := d.List(ctx, "hours")
		require.NoError(t, err)
		require.Equal(t, []store.Record{{Key: "key", Value: []byte("a")}}, records)
	}
	require.Equal(t, 2, hours())
	require.NoError(t, d.Drop(ctx, "hours"))
	require.Zero(t, hours())

	_, err = d.Swap(ctx, "hours", "key", nil, []byte("b"))
	require.NoError(t, err)
	records, err := d.List(ctx, "hours")
	require.NoError(t, err)
	require.Len(t, records, 1)
}

// mostTombstones stands in for a node's limit of 100,000.
const mostTombstones = 2000

func testBusyHour(t *testing.T, d *Driver) {
	ctx, list := t.Context(), objectList("busy")
	start := time.Now().Truncate(time.Hour).UnixMicro()
	var kept []store.ObjectID
	deletions := d.session.Load().Batch(gocql.UnloggedBatch)
	for i := range int64(3 * mostTombstones) {
		o := object{id: store.ObjectID{Write: uint64(i)}, created: start + i*microsInHour/(4*mostTombstones)}
		if e := o.entry(); i%(mostTombstones/2) == 0 {
			require.NoError(t, d.enlist(ctx, list, e))
			kept = append(kept, o.id)
		} else {
			deletions.Query(d.cql.deleteEntry, e.listed+1, list, e.hour(), e.name, e.listed)
		}
	}
	require.NoError(t, deletions.ExecContext(ctx))
	found, err := d.Objects(ctx, "busy")
	require.NoError(t, err)
	require.Equal(t, kept, found)
}

func testDeletedWhileWritten(t *testing.T, d *Driver) {
	ctx, id := t.Context(), store.ObjectID{Write: 1, Serial: 1}
	w, err := d.Create(ctx, "aborted", id)
	require.NoError(t, err)
	_, err = d.Delete(ctx, "aborted", id)
	require.NoError(t, err)
	for i := range int64(3 * tilesInPart) {
		require.NoError(t, w.Put(ctx, i, []byte("tile")))
	}
	requireFault(t, fault.TooLarge, "bytes", w.Put(ctx, 0, make([]byte, maxTileBytes+1)))
	requireFault(t, fault.Expired, "aborted", w.Close(ctx))
	for part := range int64(3) {
		requireFault(t, fault.Corrupt, "has no tile", d.Read(ctx, "aborted", id, []int64{part * tilesInPart}, make([][]byte, 1)))
	}

	want, got := putObject(t, d, "aborted", id, 1, maxTileBytes), make([][]byte, 1)
	require.NoError(t, d.Read(ctx, "aborted", id, []int64{0}, got))
	require.Equal(t, want, got)
}

// spoil returns the values of putTile that outrank a part's first tile with a damaged one.
func spoil(dataset string, id store.ObjectID, part int) []any {
	o, damaged := object{dataset: dataset, id: id}, withChecksum([]byte("tile"))
	damaged[0]++
	return append(o.key(time.Now().UnixMicro(), len(damaged), damaged), part, 0)
}

func testDamagedEverywhere(t *testing.T, d *Driver) {
	id := store.ObjectID{Write: 2, Serial: 2}
	putObject(t, d, "damaged", id, 2, 10)
	require.NoError(t, d.exec(t.Context(), d.cql.putTile, spoil("damaged", id, 0)...))
	requireFault(t, fault.Corrupt, "sound copy of tile 0", d.Read(t.Context(), "damaged", id, []int64{1, 0}, make([][]byte, 2)))
	require.NoError(t, d.Read(t.Context(), "damaged", id, []int64{1}, make([][]byte, 1)))
}

func readValues(t *testing.T, st *store.Store, request string) (values []float32) {
	parsed, err := query.ParseRequest([]byte(request))
	require.NoError(t, err)
	plan, err := query.New(st).Plan(t.Context(), parsed)
	require.NoError(t, err)
	require.NoError(t, plan.Stream(t.Context(), func(batch arrow.RecordBatch) error {
		values = append(values, batch.Column(0).(*array.Float32).Float32Values()...)
		return nil
	}))
	return values
}

// testFewQueries reads with no cache of tiles, and compares with the same fields in a folder.
func testFewQueries(t *testing.T, d *Driver) {
	counted, g := &countedDriver{Driver: d}, storetest.Grid(t, 721, 1440)
	remote, local := storetest.OpenDriver(t, counted, store.Options{CacheBytes: -1}), storetest.Open(t)
	var fields []storetest.Field
	for lead := range field.Seconds(6) {
		key := field.Key{Member: field.NoMember, Step: field.Step{Lead: lead * field.Hour}}
		fields = append(fields, storetest.Sample(g, storetest.Surface("t2m", "K"), key, 0))
	}
	storetest.Write(t, remote, "few", store.WriteOptions{}, fields...)
	storetest.Write(t, local, "few", store.WriteOptions{}, fields...)
	for keys, reads := range map[string]int64{
		`"lead": 3`:       1,
		`"layout": "map"`: 6,
		`"lead": 1, "box": [-40, -30, 70, 50], "stride": 3`: 1,
		`"points": [[48.1, 11.6]], "layout": "series"`:      1,
		`"points": [[48.1, 11.6]], "layout": "map"`:         1,
	} {
		request := fmt.Sprintf(`{"dataset": "few", "variables": "t2m", "shape": "values", %s}`, keys)
		require.True(t, storetest.Same(readValues(t, local, request), readValues(t, remote, request)), keys)
		counted.reads.Store(0) // now that the catalogue is cached
		readValues(t, remote, request)
		require.Equal(t, reads, counted.reads.Load(), keys)
	}
}

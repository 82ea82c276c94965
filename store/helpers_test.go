package store_test

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

const (
	name = "gfs"
	hour = field.Time(3600)
	day  = 24 * hour
)

var t2m = storetest.Surface("t2m", "K")

// forecast returns fields of t2m at some leads, in hours.
func forecast(t testing.TB, run field.Time, leads ...int) (fields []storetest.Field) {
	g := storetest.Grid(t, 6, 10)
	for _, lead := range leads {
		key := field.Key{Run: run, Member: field.NoMember, Step: field.Step{Lead: field.Seconds(lead) * field.Hour}}
		fields = append(fields, storetest.Sample(g, t2m, key, 0))
	}
	return fields
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

// edited returns a changed copy of a field, with values to match.
func edited(f storetest.Field, revision int, edit func(*storetest.Field)) storetest.Field {
	if edit != nil {
		edit(&f)
	}
	f.Values = storetest.Sample(f.Grid, f.Variable, f.Key, revision).Values
	return f
}

func tryCommit(t testing.TB, st *store.Store, opts store.WriteOptions, fields ...storetest.Field) error {
	_, err := storetest.Commit(t.Context(), st, name, opts, store.SealAll, fields...)
	return err
}

func commit(t testing.TB, st *store.Store, sealing store.Sealing, fields ...storetest.Field) store.Receipt {
	t.Helper()
	receipt, err := storetest.Commit(t.Context(), st, name, store.WriteOptions{}, sealing, fields...)
	require.NoError(t, err)
	return receipt
}

// stage begins a write and closes a piece for each list of fields.
func stage(t testing.TB, st *store.Store, opts store.WriteOptions, pieces ...[]storetest.Field) *store.Write {
	t.Helper()
	w, err := st.Begin(t.Context(), name, opts)
	require.NoError(t, err)
	for i, fields := range pieces {
		piece := w.Piece(string(rune('a' + i)))
		require.NoError(t, storetest.Add(t.Context(), piece, fields...))
		require.NoError(t, piece.Close(t.Context()))
	}
	return w
}

func newest(t testing.TB, st *store.Store) *store.Snapshot {
	t.Helper()
	s, err := st.Snapshot(t.Context(), name, 0)
	require.NoError(t, err)
	return s
}

func allFields(t testing.TB, st *store.Store) (fields []*store.Field) {
	s := newest(t, st)
	for _, v := range s.Variables() {
		for _, h := range storetest.Holdings(t, s, v.FullName(), field.MinTime, field.MaxTime) {
			fields = append(fields, storetest.Fields(t, h)...)
		}
	}
	return fields
}

func requireFault(t testing.TB, kind fault.Kind, err error, mentions ...string) {
	t.Helper()
	require.Equal(t, kind, fault.KindOf(err), "%v", err)
	for _, text := range mentions {
		require.ErrorContains(t, err, text)
	}
}

func objectFiles(t testing.TB, folder string) []string {
	paths, err := filepath.Glob(filepath.Join(folder, "data", "*", "*"))
	require.NoError(t, err)
	return paths
}

func copyOf(t *testing.T, folder string) string {
	copied := storetest.QuickFolder(t)
	require.NoError(t, os.CopyFS(copied, os.DirFS(folder)))
	return copied
}

func requireSound(t testing.TB, st *store.Store, dataset string) {
	t.Helper()
	_, err := st.Check(t.Context(), dataset, func(d store.Damage) { t.Error(d) })
	require.NoError(t, err)
}

// watched is a driver that counts its work, and lets a test step in around each call that changes anything.
type watched struct {
	store.Driver
	gets, reads, readBytes, writtenBytes atomic.Int64
	around                               func(call string, do func() error) error
}

func openWatched(t testing.TB, folder string, opts store.Options) (*store.Store, *watched) {
	driver, err := local.Open(folder)
	require.NoError(t, err)
	w := &watched{Driver: driver, around: func(_ string, do func() error) error { return do() }}
	return storetest.OpenDriver(t, w, opts), w
}

func (w *watched) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	err := w.Driver.Read(ctx, dataset, id, indexes, into)
	w.reads.Add(int64(len(indexes)))
	for _, tile := range into {
		w.readBytes.Add(int64(len(tile)))
	}
	return err
}

func (w *watched) Get(ctx context.Context, table, key string) ([]byte, error) {
	w.gets.Add(1)
	return w.Driver.Get(ctx, table, key)
}

func (w *watched) Swap(ctx context.Context, table, key string, old, value []byte) (swapped bool, err error) {
	err = w.around("swap "+table, func() (err error) {
		swapped, err = w.Driver.Swap(ctx, table, key, old, value)
		return err
	})
	return swapped && err == nil, err
}

func (w *watched) Drop(ctx context.Context, table string) error {
	return w.around("drop", func() error { return w.Driver.Drop(ctx, table) })
}

func (w *watched) Delete(ctx context.Context, dataset string, id store.ObjectID) (freed int64, err error) {
	err = w.around("delete", func() (err error) {
		freed, err = w.Driver.Delete(ctx, dataset, id)
		return err
	})
	return freed, err
}

func (w *watched) Create(ctx context.Context, dataset string, id store.ObjectID) (store.ObjectWriter, error) {
	var writer store.ObjectWriter
	err := w.around("create", func() (err error) {
		writer, err = w.Driver.Create(ctx, dataset, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	return watchedWriter{writer, w}, nil
}

type watchedWriter struct {
	store.ObjectWriter
	*watched
}

func (w watchedWriter) Put(ctx context.Context, index int64, tile []byte) error {
	w.writtenBytes.Add(int64(len(tile)))
	return w.around("put", func() error { return w.ObjectWriter.Put(ctx, index, tile) })
}

func (w watchedWriter) Close(ctx context.Context) error {
	return w.around("close", func() error { return w.ObjectWriter.Close(ctx) })
}

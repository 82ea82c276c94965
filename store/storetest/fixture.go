// Package storetest holds the suite that every store.Driver passes, and helpers for tests that need a store.
package storetest

import (
	"context"
	"hash/crc32"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/store/local"
	"isotach/tiling"
)

// Open returns an empty store in a temporary folder, which the end of the test closes.
func Open(t testing.TB) *store.Store { return OpenFolder(t, t.TempDir(), store.Options{}) }

// QuickFolder returns a temporary folder, in memory if the system has such a place, for tests that would
// otherwise spend their time waiting for thousands of syncs.
func QuickFolder(t *testing.T) string {
	folder, err := os.MkdirTemp("/dev/shm", "isotach-test-") //nolint:usetesting // t.TempDir cannot choose the file system
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(folder)) })
	return folder
}

// OpenFolder opens or starts the store in a folder. The end of the test closes it.
func OpenFolder(t testing.TB, folder string, opts store.Options) *store.Store {
	t.Helper()
	driver, err := local.Open(folder)
	require.NoError(t, err)
	return OpenDriver(t, driver, opts)
}

// OpenDriver opens the store that a driver holds. The end of the test closes it.
func OpenDriver(t testing.TB, driver store.Driver, opts store.Options) *store.Store {
	t.Helper()
	st, err := store.Open(t.Context(), driver, opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = st.Close() })
	return st
}

// Grid returns a regular grid that reaches from pole to pole and around the globe, from 0 degrees east.
func Grid(t testing.TB, rows, cols int) *grid.Grid {
	t.Helper()
	lats, lons := make([]float64, rows), make([]float64, cols)
	for i := range lats {
		lats[i] = 90 - 180*float64(i)/float64(max(rows-1, 1))
	}
	for i := range lons {
		lons[i] = 360 * float64(i) / float64(cols)
	}
	g, err := grid.Rectilinear(lats, lons)
	require.NoError(t, err)
	return g
}

// Surface returns an instant single-level variable.
func Surface(name, units string) field.Variable {
	return field.Variable{Name: name, Units: units, LevelType: "surface", SingleLevel: true, Statistic: field.Instant}
}

// Field is a field with plain values.
type Field struct {
	field.Header
	Grid   *grid.Grid
	Values []float32
}

// Sample returns a field whose values depend on its variable, its key and a revision.
func Sample(g *grid.Grid, v field.Variable, key field.Key, revision int) Field {
	seed := int(crc32.ChecksumIEEE([]byte(v.FullName()+key.String())) % 1000)
	values := make([]float32, g.Rows()*g.Cols())
	for i := range values {
		values[i] = float32(seed+2000*revision+(i*i+seed)%61) / 4
	}
	return Field{field.Header{Variable: v, Key: key}, g, values}
}

// Add encodes fields and adds them to a piece.
func Add(ctx context.Context, piece *store.Piece, fields ...Field) error {
	for _, f := range fields {
		encoded, err := tiling.Encode(tiling.NewMap(f.Grid.Rows(), f.Grid.Cols()), f.Values, tiling.Hint{})
		if err != nil {
			return err
		}
		if err := piece.Add(ctx, f.Header, f.Grid, encoded); err != nil {
			return err
		}
	}
	return nil
}

// Commit writes fields as one commit, and does not build the series layout.
func Commit(ctx context.Context, st *store.Store, dataset string, opts store.WriteOptions, sealing store.Sealing, fields ...Field) (store.Receipt, error) {
	w, err := st.Begin(ctx, dataset, opts)
	if err != nil {
		return store.Receipt{}, err
	}
	defer w.Abort(ctx) //nolint:errcheck // the error that matters is the one that led here
	piece := w.Piece("all")
	if err := Add(ctx, piece, fields...); err != nil {
		return store.Receipt{}, err
	}
	if err := piece.Close(ctx); err != nil {
		return store.Receipt{}, err
	}
	return w.Commit(ctx, sealing)
}

// Write does what an ingest does: it commits fields, seals their runs, and builds the series layout.
func Write(t testing.TB, st *store.Store, dataset string, opts store.WriteOptions, fields ...Field) store.Receipt {
	t.Helper()
	receipt, err := Commit(t.Context(), st, dataset, opts, store.SealAll, fields...)
	require.NoError(t, err)
	require.NoError(t, st.BuildSeries(t.Context(), dataset, nil))
	return receipt
}

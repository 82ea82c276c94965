// Package storetest holds the suite that every store.Driver passes, and helpers for tests that need a store.
package storetest

import (
	"context"
	"math"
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

// ReadMap decodes a whole field from the map layout.
func ReadMap(ctx context.Context, s *store.Snapshot, h *store.Holding, f *store.Field) ([]float32, error) {
	encoded := tiling.Encoded{Coding: f.Coding}
	var err error
	if !f.Map.IsZero() {
		if encoded.Tiles, err = readBlob(ctx, s, f.Map, h.Layout.Tiles()); err != nil {
			return nil, err
		}
	}
	values := make([]float32, h.Layout.Rows*h.Layout.Cols)
	return values, tiling.Decode(h.Layout, &encoded, values)
}

// ReadSeries decodes a whole field from the series layout.
func ReadSeries(ctx context.Context, s *store.Snapshot, f *store.Field) ([]float32, error) {
	layout, stack := f.Series.Layout, f.Series.Stacks[f.Stack]
	tiles, err := readBlob(ctx, s, f.Series.Blob, layout.Tiles())
	if err != nil {
		return nil, err
	}
	decoder := new(tiling.Decoder)
	block, values := make([]float32, stack.Len()*tiling.Lanes), make([]float32, layout.Rows*layout.Cols)
	for top := 0; top < layout.Rows; top += tiling.PatchRows {
		for left := 0; left < layout.Cols; left += tiling.PatchCols {
			patchRow, patchCol := top/tiling.PatchRows, left/tiling.PatchCols
			err := decoder.SeriesBlock(layout, tiles[layout.TileOf(patchRow, patchCol)], patchRow, patchCol, int(f.Stack), stack, int(f.Row)+1, block)
			if err != nil {
				return nil, err
			}
			for row := top; row < min(top+tiling.PatchRows, layout.Rows); row++ {
				for col := left; col < min(left+tiling.PatchCols, layout.Cols); col++ {
					values[row*layout.Cols+col] = block[int(f.Row)*tiling.Lanes+tiling.Lane(row, col)]
				}
			}
		}
	}
	return values, nil
}

func readBlob(ctx context.Context, s *store.Snapshot, blob store.Blob, count int) ([][]byte, error) {
	refs, tiles := make([]store.TileRef, count), make([][]byte, count)
	for i := range refs {
		refs[i] = store.TileRef{Blob: blob, Index: int32(i)}
	}
	return tiles, s.Tiles(ctx, refs, tiles)
}

// Same reports whether two lists of values are equal bit for bit, all NaNs being alike.
func Same(a, b []float32) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if math.Float32bits(a[i]) != math.Float32bits(b[i]) && (a[i] == a[i] || b[i] == b[i]) {
			return false
		}
	}
	return true
}

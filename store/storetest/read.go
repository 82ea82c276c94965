package storetest

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/tiling"
)

// RequireHolds requires that a dataset holds exactly these fields, with their values in each layout that has them.
func RequireHolds(t testing.TB, st *store.Store, dataset string, fields ...Field) {
	t.Helper()
	s, err := st.Snapshot(t.Context(), dataset, 0)
	require.NoError(t, err)
	RequireSnapshotHolds(t, s, fields...)
}

// RequireSnapshotHolds is RequireHolds for any snapshot.
func RequireSnapshotHolds(t testing.TB, s *store.Snapshot, fields ...Field) {
	t.Helper()
	want := map[string]map[field.Key][]float32{}
	for _, f := range fields {
		name := f.Variable.FullName()
		if want[name] == nil {
			want[name] = map[field.Key][]float32{}
		}
		want[name][f.Key] = f.Values
	}
	require.Len(t, s.Variables(), len(want))
	for name, values := range want {
		requireValues(t, s, Holdings(t, s, name, field.MinTime, field.MaxTime), values)
	}
}

// Holdings collects what Snapshot.Holdings yields.
func Holdings(t testing.TB, s *store.Snapshot, fullName string, from, to field.Time) (holdings []*store.Holding) {
	t.Helper()
	for h, err := range s.Holdings(t.Context(), fullName, from, to) {
		require.NoError(t, err)
		holdings = append(holdings, h)
	}
	return holdings
}

// Fields lists a holding's fields, and requires that each is where its key says.
func Fields(t testing.TB, h *store.Holding) (fields []*store.Field) {
	t.Helper()
	require.True(t, slices.IsSorted(h.Members) && slices.IsSortedFunc(h.Levels, field.Level.Compare) && slices.IsSortedFunc(h.Steps, field.Step.Compare))
	for m, member := range h.Members {
		for l, level := range h.Levels {
			for s, step := range h.Steps {
				if f := h.Field(m, l, s); f != nil {
					require.True(t, f.Key == field.Key{Run: h.Run, Member: member, Level: level, Step: step}, "%s is misplaced", f.Key)
					fields = append(fields, f)
				}
			}
		}
	}
	return fields
}

func requireValues(t testing.TB, s *store.Snapshot, holdings []*store.Holding, want map[field.Key][]float32) {
	t.Helper()
	count := 0
	for i, h := range holdings {
		require.True(t, i == 0 || holdings[i-1].Run < h.Run, "run %s is out of order", h.Run)
		for _, f := range Fields(t, h) {
			count++
			if f.Series != nil {
				values, err := ReadSeries(t.Context(), s, f)
				require.NoError(t, err)
				require.True(t, Same(want[f.Key], values), "%s in the series layout", f.Key)
			}
			if f.Series == nil || !f.Map.IsZero() {
				values, err := ReadMap(t.Context(), s, h, f)
				require.NoError(t, err)
				require.True(t, Same(want[f.Key], values), "%s in the map layout", f.Key)
			}
		}
	}
	require.Equal(t, len(want), count, "number of fields")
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

var decoders = sync.Pool{New: func() any { return new(tiling.Decoder) }}

// ReadSeries decodes a whole field from the series layout.
func ReadSeries(ctx context.Context, s *store.Snapshot, f *store.Field) ([]float32, error) {
	layout, wanted := f.Series.Layout, []tiling.StackRows{{Stack: int(f.Stack), Rows: []tiling.Rows{{First: f.Row, Count: 1}}}}
	tiles, err := readBlob(ctx, s, f.Series.Blob, layout.Tiles())
	if err != nil {
		return nil, err
	}
	decoder := decoders.Get().(*tiling.Decoder)
	defer decoders.Put(decoder)
	values := make([]float32, layout.Rows*layout.Cols)
	var picks []tiling.Pick
	for top := 0; top < layout.Rows; top += tiling.PatchRows {
		for left := 0; left < layout.Cols; left += tiling.PatchCols {
			picks = picks[:0]
			for row := top; row < min(top+tiling.PatchRows, layout.Rows); row++ {
				for col := left; col < min(left+tiling.PatchCols, layout.Cols); col++ {
					picks = tiling.AppendPick(picks, tiling.Lane(row, col), row*layout.Cols+col)
				}
			}
			row, col := top/tiling.PatchRows, left/tiling.PatchCols
			patch := layout.Patch(row, col)
			if err := decoder.SeriesCells(&patch, tiles[layout.TileOf(row, col)], f.Series.Stacks, wanted, picks, values, len(values)); err != nil {
				return nil, err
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

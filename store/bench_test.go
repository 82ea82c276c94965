package store_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
	"isotach/store/storetest"
	"isotach/tiling"
)

// BenchmarkCountRead is what a point query pays under a policy that rewards use.
func BenchmarkCountRead(b *testing.B) {
	st := storetest.Open(b)
	storetest.Write(b, st, name, store.WriteOptions{}, forecast(b, 0, 0, 1)...)
	_, err := st.SetPolicy(b.Context(), name, retention.Policy{Lifetime: field.Day, MaxReward: field.Day})
	require.NoError(b, err)
	s, err := st.Snapshot(b.Context(), name, 0)
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		s.CountRead(&store.Visit{}, 0)
	}
}

func BenchmarkWarm(b *testing.B) {
	ensemble, year := storetest.Open(b), storetest.Open(b)
	fill(b, ensemble, store.WriteOptions{}, 2400, oneRun)
	fill(b, year, analysis, 8760, hourly)
	ctx, s := b.Context(), newest(b, ensemble)
	var refs []store.TileRef
	for _, f := range allFields(b, ensemble)[:1000] {
		refs = append(refs, store.TileRef{Blob: f.Map})
	}
	tiles := make([][]byte, len(refs))
	for title, job := range map[string]func() error{
		"snapshot":      func() error { _, err := ensemble.Snapshot(ctx, name, 0); return err },
		"one holding":   func() error { walk(b, ensemble); return nil },
		"8760 holdings": func() error { walk(b, year); return nil },
		"1000 tiles":    func() error { return s.Tiles(ctx, refs, tiles) },
	} {
		b.Run(title, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := job(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkColdStart opens a store and reads the newest field of an analysis.
func BenchmarkColdStart(b *testing.B) {
	for _, runs := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(runs, " runs"), func(b *testing.B) {
			folder := b.TempDir()
			st := storetest.OpenFolder(b, folder, store.Options{})
			fill(b, st, analysis, runs, hourly)
			require.NoError(b, st.Close())
			for b.Loop() {
				st := storetest.OpenFolder(b, folder, store.Options{})
				s := newest(b, st)
				h := storetest.Holdings(b, s, "t2m_surface", s.Totals().LastRun, field.MaxTime)[0]
				_, err := storetest.ReadMap(b.Context(), s, h, h.Field(0, 0, 0))
				require.NoError(b, err)
				require.NoError(b, st.Close())
			}
		})
	}
}

// BenchmarkSmallCommit adds a run to an analysis, in both layouts.
func BenchmarkSmallCommit(b *testing.B) {
	st := storetest.Open(b)
	for run := 0; b.Loop(); run++ {
		storetest.Write(b, st, name, analysis, hours(b, run, run+1)...)
	}
}

// BenchmarkEnsemble stores 51 x 24 global fields that are already encoded, and builds their series layout.
func BenchmarkEnsemble(b *testing.B) {
	const members, leads, rows, cols = 51, 24, 721, 1440
	g, values, random := storetest.Grid(b, rows, cols), make([]float32, rows*cols), rand.New(rand.NewPCG(1, 1))
	var encoded [leads]*tiling.Encoded
	for lead := range encoded {
		for i := range values {
			values[i] = float32(math.Round(9000+900*math.Sin(float64(i/cols+lead)/60)*math.Cos(float64(i%cols)/80)+2*random.NormFloat64())) / 32
		}
		var err error
		encoded[lead], err = tiling.Encode(tiling.NewMap(rows, cols), values, tiling.Hint{})
		require.NoError(b, err)
	}
	write := func(b *testing.B, st *store.Store) {
		w := stage(b, st, store.WriteOptions{})
		piece := w.Piece("all")
		for i := range members * leads {
			key := field.Key{Member: field.Member(i % members), Step: field.Step{Lead: field.Seconds(i/members) * field.Hour}}
			require.NoError(b, piece.Add(b.Context(), field.Header{Variable: t2m, Key: key}, g, encoded[i/members]))
		}
		require.NoError(b, piece.Close(b.Context()))
		receipt, err := w.Commit(b.Context(), store.SealAll)
		require.NoError(b, err)
		b.SetBytes(receipt.Bytes)
	}
	b.Run("map", func(b *testing.B) {
		for b.Loop() {
			write(b, storetest.Open(b))
		}
	})
	b.Run("series", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			st := storetest.Open(b)
			write(b, st)
			b.StartTimer()
			require.NoError(b, st.BuildSeries(b.Context(), name, nil))
		}
	})
}

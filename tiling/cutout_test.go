package tiling

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/internal/small"
)

func TestACutoutHasTheCellsOfItsRectangleAndSurvivesDamage(t *testing.T) {
	random, layout := rand.New(rand.NewPCG(1, 2)), NewMap(270, 301)
	within := func(size int) small.Interval {
		from := random.IntN(size)
		return small.Interval{From: from, To: from + 1 + random.IntN(size-from)}
	}
	for _, value := range []func(i int) float32{
		func(int) float32 { return 7 },
		func(i int) float32 { return float32(i%977) / 8 },
		func(i int) float32 { return []float32{random.Float32(), float32(math.NaN())}[i/5000%2] },
	} {
		values := make([]float32, layout.Rows*layout.Cols)
		for i := range values {
			values[i] = value(i)
		}
		whole, err := Encode(layout, values, Hint{})
		require.NoError(t, err)
		for range 40 {
			r, needed := Rectangle{within(layout.Rows), within(layout.Cols)}, Encoded{Coding: whole.Coding, Tiles: make([][]byte, len(whole.Tiles))}
			for _, tile := range layout.AppendTilesOf(nil, r) {
				if len(whole.Tiles) > 0 {
					needed.Tiles[tile] = whole.Tiles[tile]
				}
			}
			data, err := layout.AppendCutout(nil, &needed, r)
			require.NoError(t, err)

			stride := r.Cols.Len() + 3
			got := slices.Repeat([]float32{-1}, r.Rows.Len()*stride)
			want := slices.Clone(got)
			for row := range r.Rows.Len() {
				copy(want[row*stride:], values[(r.Rows.From+row)*layout.Cols:][r.Cols.From:r.Cols.To])
			}
			var cutout Cutout
			require.NoError(t, cutout.Borrow(data))
			require.NoError(t, cutout.Decode(got, stride))
			require.True(t, slices.EqualFunc(want, got, func(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }), r)
			require.Error(t, cutout.Decode(got[:len(got)-4], stride))

			data[random.IntN(min(len(data), 64))] ^= 1 << random.IntN(8)
			require.NotPanics(t, func() {
				if cutout.Borrow(data[:len(data)-random.IntN(2)]) == nil {
					_ = cutout.Decode(got, stride)
				}
			})
		}
	}
}

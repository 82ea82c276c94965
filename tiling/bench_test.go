package tiling

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/internal/simd"
)

var globe = NewMap(721, 1440)

// weather returns a global field that takes about 4 bits a value, as a temperature does.
func weather(hint Hint, hour int) []float32 {
	rng := rand.New(rand.NewPCG(uint64(hour), 3))
	values := make([]float32, globe.Rows*globe.Cols)
	for i := range values {
		y, x := float64(i/globe.Cols), float64(i%globe.Cols+hour)
		rough := 1 + 4*max(0, math.Sin(x/70)*math.Cos(y/50))
		values[i] = gribValue(hint, int64(1600+1200*math.Sin(y/230)+200*math.Sin(x/40+y/30)+rough*rng.NormFloat64()))
	}
	return values
}

var (
	binaryPacking  = Hint{Known: true, Reference: float64(float32(212.72694)), BinaryScale: -5}
	decimalPacking = Hint{Known: true, Reference: 2125.6357421875, BinaryScale: -1, DecimalScale: 1}
)

func benchEachKernel(b *testing.B, name string, values int, body func() error) {
	b.Helper()
	simd.Each(func(k simd.Kernel) {
		b.Run(fmt.Sprint(name, "/", k), func(b *testing.B) {
			for b.Loop() {
				if err := body(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*values), "ms/Mvalue")
		})
	})
}

func BenchmarkMap(b *testing.B) {
	for name, hint := range map[string]Hint{"binary": binaryPacking, "decimal": decimalPacking} {
		values := weather(hint, 0)
		e, err := Encode(globe, values, hint)
		require.NoError(b, err)
		benchEachKernel(b, "encode/"+name, len(values), func() error { _, err := Encode(globe, values, hint); return err })
		benchEachKernel(b, "unhinted/"+name, len(values), func() error { _, err := Encode(globe, values, Hint{}); return err })
		benchEachKernel(b, "field/"+name, len(values), func() error { return Decode(globe, e, values) })

		var d Decoder
		dst := make([]float32, BlockSize*BlockSize)
		benchEachKernel(b, "blocks/"+name, len(values), func() (err error) {
			for row := 0; row*BlockSize < globe.Rows; row++ {
				for col := 0; col*BlockSize < globe.Cols && err == nil; col++ {
					err = d.MapBlock(globe, &e.Coding, e.Tiles[globe.TileOf(row, col)], row, col, dst, BlockSize)
				}
			}
			return err
		})
	}
}

func BenchmarkSeries(b *testing.B) {
	var fields []*Encoded
	for hour := range 120 {
		e, err := Encode(globe, weather(binaryPacking, hour), binaryPacking)
		require.NoError(b, err)
		fields = append(fields, e)
	}
	for _, rows := range []int{24, 120} {
		s, sources := NewSeries(globe.Rows, globe.Cols, 1, rows), []Source{}
		for _, e := range fields[:rows] {
			sources = append(sources, Source{&e.Coding, e.Tiles[0]})
		}
		benchEachKernel(b, fmt.Sprint("transpose/", rows), rows*256*256, func() error {
			return Transpose(globe, s, 0, [][]Source{sources}, func(int, []byte) error { return nil })
		})

		tiles, stacks := transposeAll(b, globe, s, [][]*Encoded{fields[:rows]})
		var d Decoder
		dst, patch := make([]float32, rows*4), 0
		all, corners := []StackRows{{0, []Rows{{Count: int32(rows)}}}}, []Pick(nil)
		for cell, lane := range []int{9, 10, 22, 21} {
			corners = AppendPick(corners, lane, cell)
		}
		benchEachKernel(b, fmt.Sprint("block/", rows), rows*Lanes, func() error {
			patch = (patch + 1) % 180
			p := s.Patch(patch, patch)
			return d.SeriesCells(&p, tiles[s.TileOf(patch, patch)], stacks, all, corners, dst, 4)
		})
	}
}

package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/internal/simd"
)

func sameBits(values []float32) any { return bitsOf(values...) }

func TestWeightedSumAndExtremes(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for round := range 2000 {
		values := sample(r, round%90)
		weights := make([]float32, len(values))
		var sum, total, size float64
		var kept []float32
		for i, v := range values {
			if weights[i] = []float32{0, nan, r.Float32(), 1, 1}[r.IntN(5)]; v == v && weights[i] > 0 {
				term := float64(v) * float64(weights[i])
				sum, total, size, kept = sum+term, total+float64(weights[i]), size+math.Abs(term), append(kept, v)
			}
		}
		got := onEveryKernel(t, func() [2]float64 {
			sum, weight := WeightedSum(values, weights)
			return [2]float64{sum, weight}
		}, func(sums [2]float64) any { return fmt.Sprint(sums) })
		require.InDelta(t, total, got[1], 1e-12)
		if math.IsInf(size, 0) {
			require.Equal(t, fmt.Sprint(sum), fmt.Sprint(got[0]))
		} else {
			require.InDelta(t, sum, got[0], size*1e-14)
		}

		want := []float32{nan, nan}
		if kept != nil {
			want = []float32{slices.Min(kept), slices.Max(kept)}
		}
		require.Equal(t, bitsOf(want...), bitsOf(onEveryKernel(t, func() []float32 {
			least, greatest := Extremes(values, weights)
			return []float32{least, greatest}
		}, sameBits)...))
	}
}

func TestSumsOfWeights(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for round := range 1000 {
		cells, rows := 8+r.IntN(90), 1+round%11
		first := r.IntN(cells)
		values, weights := normal(rows*cells), make([]float32, 1+r.IntN(cells-first))
		for i := range weights {
			weights[i] = []float32{0, 0, 0, nan, r.Float32(), -1}[r.IntN(6)]
		}
		w, ok := NewWeights(weights, first, cells)
		require.True(t, ok)
		got := onEveryKernel(t, func() []float64 {
			sums := make([]float64, rows)
			w.Sums(sums, values)
			return sums
		}, func(sums []float64) any { return fmt.Sprint(sums) })
		for row := range rows {
			sum, total := WeightedSum(values[row*cells+first:][:len(weights)], weights)
			require.InDelta(t, sum, got[row], 1e-9)
			require.InDelta(t, total, w.Total, 1e-12)
		}
	}
}

func TestCombine(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for round := range 500 {
		n, offset := round%100, r.NormFloat64()
		var terms [][]float32
		var factors []float64
		for range 1 + r.IntN(6) {
			terms, factors = append(terms, sample(r, n)), append(factors, r.NormFloat64())
		}
		got := onEveryKernel(t, func() []float32 {
			dst := slices.Clone(terms[0])
			Combine(dst, append([][]float32{dst}, terms[1:]...), factors, offset)
			return dst
		}, sameBits)
		for i := range n {
			want := offset
			for k, term := range terms {
				want += float64(factors[k] * float64(term[i]))
			}
			require.Equal(t, bitsOf(float32(want)), bitsOf(got[i]))
		}
	}
}

func TestBilinearRows(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for round := range 500 {
		rows, stride, dstStride := 1+round%23, 4+r.IntN(5), 1+r.IntN(3)
		cells, weights := sample(r, (rows-1)*stride+4), [4]float64{r.Float64(), r.Float64(), r.Float64(), r.Float64()}
		want, wantMissing := make([]float32, (rows-1)*dstStride+1), false
		for row := range rows {
			var terms [4]float64
			for k := range terms {
				terms[k] = float64(weights[k] * float64(cells[row*stride+k]))
			}
			want[row*dstStride] = tidyNaN(float32((terms[0] + terms[1]) + (terms[2] + terms[3])))
			wantMissing = wantMissing || math.IsNaN(float64(want[row*dstStride]))
		}
		simd.Each(func(k simd.Kernel) {
			got := make([]float32, len(want))
			require.Equal(t, wantMissing, BilinearRows(got, dstStride, cells, stride, rows, &weights), k)
			for i := range got {
				got[i] = tidyNaN(got[i])
			}
			require.Equal(t, bitsOf(want...), bitsOf(got...), k)
		})
	}
}

func TestMinimumAndMaximumOfEveryPairOfOddities(t *testing.T) {
	var a, b, least, greatest []float32
	for _, x := range oddities {
		for _, y := range oddities {
			a, b = append(a, x), append(b, y)
			least, greatest = append(least, min(x, y)), append(greatest, max(x, y))
		}
	}
	simd.Each(func(k simd.Kernel) {
		for start := range 20 {
			low, high := slices.Clone(a[start:]), slices.Clone(a[start:])
			Minimum(low, b[start:])
			Maximum(high, b[start:])
			assert.Equal(t, bitsOf(least[start:]...), bitsOf(low...), k)
			assert.Equal(t, bitsOf(greatest[start:]...), bitsOf(high...), k)
		}
	})
}

func TestShortInputsPanicBeforeAKernelReadsThem(t *testing.T) {
	long, short := make([]float32, 64), make([]float32, 63)
	e, err := NewEnsemble(parseAll(t, "mean"), 2, 0, false)
	require.NoError(t, err)
	assert.Panics(t, func() { e.Reduce(new(Scratch), short, 32, rows(1, 32)) })
	assert.Panics(t, func() { Combine(long, [][]float32{short}, []float64{1}, 0) })
	assert.Panics(t, func() { Minimum(long, short) })
	assert.Panics(t, func() { WeightedSum(long, short) })
}

func BenchmarkWeightedSum(b *testing.B) {
	for _, n := range []int{5, 29, 1024} {
		values := normal(n)
		simd.Each(func(k simd.Kernel) {
			b.Run(fmt.Sprintf("%d/%s", n, k), func(b *testing.B) {
				for b.Loop() {
					WeightedSum(values, values)
				}
			})
		})
	}
}

func TestRunningSums(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	for round := range 500 {
		cells, rows := 1+round%70, 1+round%5
		values := normal(rows * cells)
		values[r.IntN(len(values))] = nan
		want := make([]float64, 3*cells)
		for i, v := range values {
			if want[i%cells] += float64(0.3 * float64(v)); v == v {
				want[cells+i%cells] += float64(v)
				want[2*cells+i%cells]++
			}
		}
		got := onEveryKernel(t, func() []float64 {
			sums := make([]float64, 3*cells)
			for row := range slices.Chunk(values, cells) {
				AddScaled(sums[:cells], row, 0.3)
			}
			AddPresent(sums[cells:2*cells], sums[2*cells:], values[:cells])
			AddPresent(sums[cells:2*cells], sums[2*cells:], values[cells:])
			return sums
		}, func(sums []float64) any { return fmt.Sprint(sums) })
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(got))
	}
}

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

func finite(values []float32) []float32 {
	for i, v := range values {
		if math.Abs(float64(v)) > 1e10 {
			values[i] = 1
		}
	}
	return values
}

// referenceErrors returns the rows of Errors for one case, and then its ranks.
func referenceErrors(cell []float32, y float32) []float64 {
	m := float64(len(cell))
	var mean, distance, pairs, squares float64
	var lower, tied int
	for _, x := range cell {
		mean, distance = mean+float64(x), distance+math.Abs(float64(x)-float64(y))/m
		lower, tied = lower+int(oneIf(x < y)), tied+int(oneIf(x == y))
		for _, other := range cell {
			pairs += math.Abs(float64(x) - float64(other))
		}
	}
	mean /= m
	for _, x := range cell {
		squares += (float64(x) - mean) * (float64(x) - mean)
	}
	miss := mean - float64(y)
	rows := []float64{miss, math.Abs(miss), miss * miss, distance - pairs/(2*m*m), 0, 0}
	if m > 1 {
		rows[4], rows[5] = distance-pairs/(2*m*(m-1)), squares/(m-1)
	}
	for rank := range len(cell) + 1 {
		rows = append(rows, float64(oneIf(lower <= rank && rank <= lower+tied))/float64(tied+1))
	}
	return rows
}

func errorsIn(rows [][]float32) Errors {
	return Errors{rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]}
}

func TestErrorsAndRanksAgreeWithTheDefinitions(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var s Scratch
	for round := range 200 {
		members, n := 1+round%55, 1+r.IntN(250)
		drawn := finite(sample(r, (members+1)*n))
		values, truth, whole := drawn[n:], drawn[:n], make([]float32, n)
		got := onEveryKernel(t, func() [][]float32 {
			rows := slices.Collect(slices.Chunk(make([]float32, (6+members+1)*n), n))
			errorsIn(rows).Measure(&s, values, truth)
			Ranks(&s, values, truth, rows[6:])
			MarkWhole(&s, values, truth, whole)
			for _, row := range rows {
				for i := range row {
					if whole[i] == 0 {
						row[i] = 0
					}
				}
			}
			return rows
		}, func(rows [][]float32) any { return rows })

		for i, y := range truth {
			cell := cellOf(values, n, i)
			require.Equal(t, IsMissing(y) || slices.ContainsFunc(cell, IsMissing), whole[i] == 0, "round %d", round)
			want := referenceErrors(cell, y)
			for k := 0; whole[i] == 1 && k < len(want); k++ {
				if gap := math.Abs(want[k] - float64(got[k][i])); !(gap <= 2e-7*math.Abs(want[k])+1e-9*want[3]+1e-30) {
					require.Failf(t, "a term differs", "round %d, row %d: %g, not %g", round, k, got[k][i], want[k])
				}
			}
		}
	}
}

func TestChances(t *testing.T) {
	for condition, want := range map[string][]float32{"p>2": {0.25, 1}, "p>=2": {0.75, 1}, "p<2": {0.25, 0}, "p<=2": {0.75, 0}} {
		event, err := Parse(condition)
		require.NoError(t, err)
		got := make([]float32, 2)
		event.Chances([]float32{1, 5, 2, 5, 2, 5, 3, 5}, got)
		assert.Equal(t, want, got, condition)
	}
}

func BenchmarkErrors(b *testing.B) {
	const n = 1024
	for _, members := range []int{51, 1} {
		values, s, out := normal((members+1)*n), new(Scratch), errorsIn(slices.Collect(slices.Chunk(make([]float32, 6*n), n)))
		simd.Each(func(k simd.Kernel) {
			b.Run(fmt.Sprintf("%d/%s", members, k), func(b *testing.B) {
				for b.Loop() {
					out.Measure(s, values[n:], values[:n])
				}
				perGlobe(b, n)
			})
		})
	}
}

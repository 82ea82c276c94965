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

// referenceScores returns bias, MAE, RMSE, CRPS, fair CRPS, spread and count, then the rank histogram.
func referenceScores(values []float32, n int, truth, weights []float32) []float64 {
	members := len(values) / n
	m, total, scores := float64(members), 0.0, make([]float64, 7+members+1)
	for i, y := range truth {
		cell, w := cellOf(values, n, i), float64(weights[i])
		if y != y || w == 0 || slices.ContainsFunc(cell, func(v float32) bool { return v != v }) {
			continue
		}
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
		for k, v := range []float64{miss, math.Abs(miss), miss * miss, distance - pairs/(2*m*m), distance - pairs/(2*m*(m-1)), squares / max(1, m-1)} {
			scores[k] += w * v
		}
		for rank := lower; rank <= lower+tied; rank++ {
			scores[7+rank] += w / float64(tied+1)
		}
		total += w
		scores[6]++
	}
	for k := range scores {
		if k != 6 {
			scores[k] /= total
		}
	}
	scores[2], scores[5] = math.Sqrt(scores[2]), math.Sqrt(scores[5])
	return scores
}

func TestScoresAgreeWithTheDefinitions(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var s Scratch
	for round := range 200 {
		members, n := 1+round%55, 1+r.IntN(250)
		drawn := finite(sample(r, (members+1)*n))
		values, truth, weights := drawn[n:], drawn[:n], make([]float32, n)
		for i := range weights {
			weights[i] = float32(r.IntN(8)) / 3
		}
		sc := onEveryKernel(t, func() (sc Scores) {
			sc.Add(&s, values, members, n, truth, weights, true)
			return sc
		}, func(sc Scores) any { return sc })

		got := append([]float64{sc.Bias(), sc.MAE(), sc.RMSE(), sc.CRPS(members), sc.FairCRPS(members), sc.Spread(), sc.Count}, sc.RankHistogram()...)
		want := referenceScores(values, n, truth, weights)
		require.Len(t, got, len(want))
		for k := range want {
			require.Equal(t, math.IsNaN(want[k]), math.IsNaN(got[k]), "round %d, score %d", round, k)
			if !math.IsNaN(want[k]) {
				require.InDelta(t, want[k], got[k], 1e-9*(math.Abs(want[k])+want[1]), "round %d, score %d", round, k)
			}
		}
	}
}

func TestMergedScoresAreThoseOfAllCells(t *testing.T) {
	var whole, merged, first, second Scores
	whole.Add(new(Scratch), []float32{1, 4, 3, 8}, 2, 2, []float32{3, 2}, nil, true)
	first.Add(new(Scratch), []float32{1, 3}, 2, 1, []float32{3}, nil, true)
	second.Add(new(Scratch), []float32{4, 8}, 2, 1, []float32{2}, nil, true)
	merged.Merge(&first)
	merged.Merge(&second)
	assert.Equal(t, whole, merged)
	assert.Equal(t, []float64{0.5, 0.25, 0.25}, merged.RankHistogram())
	assert.InDelta(t, (0.5+3)/2, merged.CRPS(2), 1e-15)
	assert.True(t, math.IsNaN(new(Scores).Bias()))
}

func BenchmarkScores(b *testing.B) {
	const n = 1024
	for _, members := range []int{51, 1} {
		values, s := normal((members+1)*n), new(Scratch)
		for _, ranks := range []bool{false, true} {
			simd.Each(func(k simd.Kernel) {
				b.Run(fmt.Sprintf("%d/ranks=%v/%s", members, ranks, k), func(b *testing.B) {
					var sc Scores
					for b.Loop() {
						sc.Add(s, values[n:], members, n, values[:n], values[:n], ranks)
					}
					perGlobe(b, n)
				})
			})
		}
	}
}

package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/internal/simd"
	"isotach/internal/small"
)

var (
	inf       = float32(math.Inf(1))
	minusZero = float32(math.Copysign(0, -1))
	oddities  = []float32{0, minusZero, inf, -inf, nan, -nan, 1, -1, math.MaxFloat32, math.SmallestNonzeroFloat32}
)

// sample draws values of one of the sorts that trouble statistics.
func sample(r *rand.Rand, n int) []float32 {
	draw := []func() float32{
		func() float32 { return float32(r.NormFloat64() * 8) },
		func() float32 { return float32(101325 + r.NormFloat64()/10) },
		func() float32 { return float32(r.IntN(5) - 2) },
		func() float32 { return float32(max(0, r.ExpFloat64()-3) * 40) },
		func() float32 { return float32(r.NormFloat64() * math.Pow(10, r.Float64()*60-30)) },
	}[r.IntN(5)]
	oddShare := []float64{0, 0, 0.002, 0.2}[r.IntN(4)]
	values := make([]float32, n)
	for i := range values {
		if values[i] = draw(); r.Float64() < oddShare {
			values[i] = oddities[r.IntN(len(oddities))]
		}
	}
	return values
}

func bitsOf(values ...float32) []uint32 {
	bits := make([]uint32, len(values))
	for i, v := range values {
		bits[i] = math.Float32bits(tidyNaN(v))
	}
	return bits
}

// onEveryKernel returns what compute gives, and requires it to be the same everywhere.
func onEveryKernel[T any](t *testing.T, compute func() T, same func(T) any) (result T) {
	t.Helper()
	simd.Each(func(k simd.Kernel) {
		if got := compute(); k == simd.Go {
			result = got
		} else {
			require.Equal(t, same(result), same(got), "%s differs from plain Go", k)
		}
	})
	return result
}

func parseAll(t testing.TB, texts ...string) []Statistic {
	stats := make([]Statistic, len(texts))
	for i, text := range texts {
		var err error
		stats[i], err = Parse(text)
		require.NoError(t, err)
	}
	return stats
}

func rows(count, n int) [][]float32 {
	out := make([][]float32, count)
	for k := range out {
		out[k] = make([]float32, n)
	}
	return out
}

func reduce(e *Ensemble, s *Scratch, values []float32, n int) [][]float32 {
	out := rows(len(e.stats), n)
	e.Reduce(s, slices.Clone(values), n, out)
	return out
}

func cellOf(values []float32, n, i int) (members []float32) {
	for ; i < len(values); i += n {
		members = append(members, values[i])
	}
	return members
}

// reference is the textbook's statistic, and the error that float64 itself may have in it.
func reference(stat Statistic, members []float32, minMembers int) (want, slack float64) {
	var xs []float64
	var sum, squares, hits float64
	threshold := float64(float32(stat.parameter))
	for _, v := range members {
		if x := float64(v); v == v {
			xs, sum, slack = append(xs, x), sum+x, slack+math.Abs(x)*1e-15
			if map[measure]bool{above: x > threshold, atLeast: x >= threshold, below: x < threshold, atMost: x <= threshold}[stat.measure] {
				hits++
			}
		}
	}
	n := float64(len(xs))
	if stat.measure == count {
		return n, 0
	}
	if len(xs) < minMembers {
		return math.NaN(), 0
	}
	slices.Sort(xs)
	for _, x := range xs {
		squares += (x - sum/n) * (x - sum/n)
	}
	switch stat.measure {
	case mean:
		return sum / n, slack
	case sampleStd:
		return math.Sqrt(squares / (n - 1)), 0
	case populationStd:
		return math.Sqrt(squares / n), 0
	case least:
		return xs[0], 0
	case greatest:
		return xs[len(xs)-1], 0
	case quantile:
		position := stat.parameter * (n - 1) / 100
		low, high := xs[int(position)], xs[int(math.Ceil(position))]
		switch {
		case low == high:
			return low, 0
		case math.IsInf(low, 0):
			return low + high, 0
		}
		return low + (high-low)*(position-math.Floor(position)), (math.Abs(low) + math.Abs(high)) * 1e-15
	}
	return hits / n, 0
}

func withinRounding(got float32, want, slack float64) bool {
	return got == float32(want) || (got != got && want != want) || math.Abs(float64(got)-want) <= math.Abs(want)*6.1e-8+slack+1e-45
}

func TestReduceAgreesWithTheDefinitions(t *testing.T) {
	all := parseAll(t, "std", "mean", "std_pop", "min", "max", "count", "q0", "q10", "q50", "q33.3", "q100", "p>0", "p>=0", "p<1", "p<=101325.1")
	r := rand.New(rand.NewPCG(1, 1))
	var s Scratch
	for round := range 400 {
		members, n := 1+round%70, 1+r.IntN(70)
		switch round % 40 {
		case 0:
			members, n = 100+r.IntN(1000), 1+r.IntN(20)
		case 1:
			members, n = 1+r.IntN(12), 1000+r.IntN(1200)
		}
		minMembers := []int{members, 1 + r.IntN(members)}[r.IntN(2)]
		stats := slices.Clone(all)
		r.Shuffle(len(stats), func(i, j int) { stats[i], stats[j] = stats[j], stats[i] })
		stats = stats[:1+r.IntN(len(stats))]
		values := sample(r, members*n)
		for range r.IntN(3) * r.IntN(2) {
			small.Fill(values[r.IntN(members)*n:][:n], nan)
		}
		e, err := NewEnsemble(stats, members, minMembers, false)
		require.NoError(t, err)

		out := onEveryKernel(t, func() [][]float32 { return reduce(e, &s, values, n) }, func(out [][]float32) any { return bitsOf(slices.Concat(out...)...) })
		for i := range n {
			cell := cellOf(values, n, i)
			alone := reduce(e, &s, cell, 1)
			for k, stat := range stats {
				if want, slack := reference(stat, cell, minMembers); !withinRounding(out[k][i], want, slack) {
					t.Fatalf("round %d: %s of %v with at least %d is %v, not %v", round, stat, cell, minMembers, out[k][i], want)
				}
				if !slices.Equal(bitsOf(alone[k][0]), bitsOf(out[k][i])) {
					t.Fatalf("round %d: %s of %v is %v alone, but %v among others", round, stat, cell, alone[k][0], out[k][i])
				}
			}
		}
	}
}

func TestEqualMembersHaveExactlyTheirValueAndNoSpread(t *testing.T) {
	e, err := NewEnsemble(parseAll(t, "mean", "q37", "std"), 51, 0, false)
	require.NoError(t, err)
	simd.Each(func(simd.Kernel) {
		out := reduce(e, new(Scratch), slices.Repeat([]float32{273.15}, 51*27), 27)
		assert.Equal(t, slices.Concat(slices.Repeat([]float32{273.15}, 54), make([]float32, 27)), slices.Concat(out...))
	})
}

// A network that sorts every sequence of zeros and ones sorts everything.
func TestSortOrdersEveryPatternOfZerosAndOnes(t *testing.T) {
	const members, n = 15, 1 << 15
	values, picks := make([]float32, members*n), make([]int32, members)
	for m := range members {
		picks[m] = int32(m)
		for i := range n {
			values[m*n+i] = float32(i >> m & 1)
		}
	}
	simd.Each(func(k simd.Kernel) {
		sorted := new(Scratch).sort(newMatrix(values, members, n), picks)
		for i := range n {
			want := cellOf(values, n, i)
			if slices.Sort(want); !slices.Equal(want, cellOf(sorted.values, n, i)) {
				t.Fatalf("%s does not sort %015b", k, i)
			}
		}
	})
}

func TestDirectionsAreAveragedAsVectors(t *testing.T) {
	e, err := NewEnsemble(parseAll(t, "mean", "count"), 3, 2, true)
	require.NoError(t, err)
	out := reduce(e, new(Scratch), []float32{
		350, 80, 90, 200, nan,
		10, 90, 270, nan, nan,
		0, 100, nan, 340, 5,
	}, 5)
	assert.Equal(t, bitsOf(0, 90, nan, 270, nan), bitsOf(out[0]...))
	assert.Equal(t, []float32{3, 3, 2, 2, 1}, out[1])
}

func TestStatisticsAreNamed(t *testing.T) {
	for text, suffix := range map[string]string{
		" Mean ": "mean", "std_pop": "std_pop", "q90": "q90", "q05": "q5", "q2.5": "q2_5", "p<273.15": "p_lt_273_15",
		"p > -5": "p_gt_m5", "p>=1e-3": "p_ge_0_001", "p<=-0": "p_le_0",
	} {
		stat := parseAll(t, text)[0]
		assert.Equal(t, suffix, stat.Suffix())
		assert.Equal(t, stat, parseAll(t, stat.String())[0])
	}
	assert.Equal(t, "K", parseAll(t, "std")[0].Units("K"))
	assert.Equal(t, "1", parseAll(t, "p>1")[0].Units("K"))
}

func TestNonsenseIsRefused(t *testing.T) {
	for _, text := range []string{"", "average", "q", "q101", "q-1", "p=3", "p>", "p>nan", "p>1e39", "p>1.2.3", "p90"} {
		_, err := Parse(text)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), text)
	}
	_, err := NewEnsemble(parseAll(t, "q50", "q50.0"), 5, 0, false)
	assert.ErrorContains(t, err, "twice")
	_, err = NewEnsemble(parseAll(t, "std"), 5, 0, true)
	assert.ErrorContains(t, err, "circle")
	_, err = NewEnsemble(parseAll(t, "mean"), 5, 6, false)
	assert.Equal(t, "min_members", fault.KeyOf(err))
}

func normal(n int) []float32 {
	r, values := rand.New(rand.NewPCG(2, 2)), make([]float32, n)
	for i := range values {
		values[i] = float32(280 + r.NormFloat64())
	}
	return values
}

// perGlobe reports the time for a grid of 1440 x 721.
func perGlobe(b *testing.B, n int) {
	b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N*n)*1440*721, "ms/globe")
}

func BenchmarkReduce(b *testing.B) {
	for _, job := range [][]string{{"mean", "std"}, {"q10", "q50", "q90"}, {"p>280"}, {"max"}} {
		for _, size := range [][2]int{{51, 1024}, {51, 24}, {51, 1}, {1000, 1024}} {
			members, n := size[0], size[1]
			e, err := NewEnsemble(parseAll(b, job...), members, 0, false)
			require.NoError(b, err)
			values, out, s := normal(members*n), rows(len(job), n), new(Scratch)
			simd.Each(func(k simd.Kernel) {
				b.Run(fmt.Sprintf("%s/%dx%d/%s", job[0], members, n, k), func(b *testing.B) {
					for b.Loop() {
						e.Reduce(s, values, n, out)
					}
					perGlobe(b, n)
				})
			})
		}
	}
}

package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInterpolationAgreesWithFloat64(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 9))
	for round := range 600 {
		n, thickness := 1+r.IntN(70), []float64{0.001, 0.1, 5}[round%3]
		l := Layer{Tops: make([]float32, n), Bottoms: make([]float32, n), AtTop: finite(sample(r, n)), AtBottom: finite(sample(r, n)), Logarithmic: round%2 == 0}
		targets, first := make([]float32, n), r.IntN(n)
		for i := range n {
			top := math.Exp(8 * r.Float64())
			l.Tops[i], l.Bottoms[i] = float32(top), float32(top*math.Exp(thickness*r.NormFloat64()))
			targets[i] = []float32{l.Tops[i], l.Bottoms[i], nan, l.Tops[i] + (1.5*r.Float32())*(l.Bottoms[i]-l.Tops[i])}[min(3, r.IntN(9))]
			if r.IntN(20) == 0 {
				l.Tops[i] = nan
			}
		}
		const untouched = -7
		both := onEveryKernel(t, func() []float32 {
			both := append(slices.Repeat([]float32{untouched}, n), targets...)
			l.Interpolate(both[:n], both[n:], first, nil)
			return both
		}, sameBits)
		for i, x := range targets {
			if i < first || !IsBetween(l.Tops[i], x, l.Bottoms[i]) {
				require.Equal(t, bitsOf(untouched, x), bitsOf(both[i], both[n+i]))
				continue
			}
			a, b, from, to := float64(l.Tops[i]), float64(l.Bottoms[i]), float64(l.AtTop[i]), float64(l.AtBottom[i])
			part := (float64(x) - a) / (b - a)
			if l.Logarithmic {
				part = math.Log(float64(x)/a) / math.Log(b/a)
			}
			switch require.True(t, IsMissing(both[n+i])); x {
			case l.Tops[i]:
				require.Equal(t, bitsOf(l.AtTop[i]), bitsOf(both[i]))
			case l.Bottoms[i]:
				require.Equal(t, bitsOf(l.AtBottom[i]), bitsOf(both[i]))
			default:
				require.InDelta(t, from+part*(to-from), both[i], 5e-7*(math.Abs(from)+math.Abs(to))+1e-40)
			}
		}
	}
}

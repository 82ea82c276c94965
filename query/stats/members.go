package stats

import (
	"math"

	"isotach/internal/small"
)

// The kernels in this file loop over the members of each cell. Each first calls its vector twin, which does as many
// cells as fill whole registers and returns the first cell that is left for plain Go.

// moments computes the mean and the standard deviation, whose sum of squares is divided by divisor. It takes one pass,
// with squares about the first member. That loses at most a factor of the number of members in float64's precision.
func moments(means, deviations []float32, m matrix, divisor int) {
	members := float64(m.members)
	perMember, perDivisor := 1/members, 1/float64(divisor)
	for i := momentsVector(means, deviations, m, perMember, perDivisor); i < m.cells; i++ {
		var sum, squares float64
		first := float64(m.values[i])
		for member := range m.members {
			v := float64(m.values[member*m.stride+i])
			sum, squares = sum+v, math.FMA(v-first, v-first, squares)
		}
		offset := sum - float64(members*first)
		means[i] = float32(sum / members)
		deviations[i] = float32(math.Sqrt((squares - float64(offset*offset*perMember)) * perDivisor))
	}
}

// tallies count, for each cell, the members below a threshold, above it, and not missing.
type tallies struct{ below, above, present []int32 }

func (s *Scratch) countPresent(m matrix) []int32 { return s.tally(m, m.row(0)).present }

func (s *Scratch) tally(m matrix, thresholds []float32) tallies {
	n := m.cells
	counts := small.Resize(&s.counts, 3*n)
	t := tallies{counts[:n], counts[n : 2*n], counts[2*n:]}
	for i := tallyVector(t, m, thresholds[:n]); i < n; i++ {
		var below, above, present int32
		for member := range m.members {
			v := m.values[member*m.stride+i]
			below, above, present = below+oneIf(v < thresholds[i]), above+oneIf(v > thresholds[i]), present+oneIf(v == v)
		}
		t.below[i], t.above[i], t.present[i] = below, above, present
	}
	return t
}

func oneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

// distances are sums over the sorted members x of each cell, whose truth is y.
type distances struct {
	offsets, squares []float64 // of x - x[0], and of its square
	pairs            []float64 // of |x[i] - x[j]| for i < j
	errors           []float64 // of |x - y|
}

func (s *Scratch) distances(sorted matrix, truth []float32) distances {
	n := sorted.cells
	sums := small.Resize(&s.sums, 4*n)
	d := distances{sums[:n], sums[n : 2*n], sums[2*n : 3*n], sums[3*n:]}
	for i := distancesVector(d, sorted, truth[:n]); i < n; i++ {
		var offsets, squares, pairs, errors float64
		first, y := float64(sorted.values[i]), float64(truth[i])
		for member := range sorted.members {
			x := float64(sorted.values[member*sorted.stride+i])
			offset := x - first
			offsets, squares = offsets+offset, math.FMA(offset, offset, squares)
			// A member is the greater in one pair for each member before it, and the lesser in the rest.
			pairs, errors = math.FMA(offset, float64(2*member+1-sorted.members), pairs), errors+math.Abs(x-y)
		}
		d.offsets[i], d.squares[i], d.pairs[i], d.errors[i] = offsets, squares, pairs, errors
	}
	return d
}

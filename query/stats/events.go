package stats

import "math"

// This file tests values against the condition of a probability, such as p>25.

// bounds returns the least and the greatest value that meet the condition.
func (e Statistic) bounds() (low, high float32) {
	low, high = float32(math.Inf(-1)), float32(math.Inf(1))
	switch threshold := float32(e.parameter); e.measure {
	case above:
		return math.Nextafter32(threshold, high), high
	case atLeast:
		return threshold, high
	case below:
		return low, math.Nextafter32(threshold, low)
	default:
		return low, threshold
	}
}

// IsMetByHigh reports whether the statistic is a probability of exceeding a threshold: p>X or p>=X.
func (e Statistic) IsMetByHigh() bool { return e.measure == above || e.measure == atLeast }

// IsMetByLow reports whether the statistic is a probability of staying below a threshold: p<X or p<=X.
func (e Statistic) IsMetByLow() bool { return e.measure == below || e.measure == atMost }

// Chances sets the share of each case's members that meet the condition. It is missing where a member is.
func (e Statistic) Chances(values, chances []float32) {
	e.shares(chances, newMatrix(values, len(values)/len(chances), len(chances)))
}

func (e Statistic) shares(dst []float32, m matrix) {
	low, high := e.bounds()
	for i := sharesVector(dst[:m.cells], m, low, high); i < m.cells; i++ {
		var meeting, missing int32
		for member := range m.members {
			v := m.values[member*m.stride+i]
			meeting, missing = meeting+oneIf(low <= v)&oneIf(v <= high), missing|oneIf(v != v)
		}
		if dst[i] = float32(meeting) / float32(m.members); missing != 0 {
			dst[i] = nan
		}
	}
}

// MissingFlag is the bit that Flag sets for a missing value.
const MissingFlag = 1 << 31

// Flag sets bit in words[i] if values[i] meets the condition, and MissingFlag if that value is missing.
func (e Statistic) Flag(words []uint32, values []float32, bit uint32) {
	low, high := e.bounds()
	values = values[:len(words)]
	for i := flagVector(words, values, low, high, bit); i < len(words); i++ {
		v := values[i]
		words[i] |= bit*uint32(oneIf(low <= v)&oneIf(v <= high)) | MissingFlag*uint32(oneIf(v != v))
	}
}

package stats

import (
	"math"

	"isotach/internal/small"
)

// This file compares ensembles with the truth, case by case. Member m of case i is values[m*n+i], where n is the
// length of truth. A case that lacks a member or its truth gives results that mean nothing.

// Errors has a row for each measure of how far an ensemble is from the truth.
type Errors struct {
	// These are of the ensemble's mean less the truth.
	Error, Absolute, Squared []float32
	// CRPS is that of the ensemble as it is. FairCRPS estimates what an infinite ensemble of such members would score.
	CRPS, FairCRPS []float32
	// Variance is the sample variance of the members, which divides by n - 1. Like FairCRPS, it is 0 for one member.
	Variance []float32
}

// scoredAtOnce keeps the sorted members of a usual ensemble in the first-level cache.
const scoredAtOnce = 96

// Measure fills the rows.
func (e Errors) Measure(s *Scratch, values, truth []float32) {
	members := len(values) / len(truth)
	if members == 1 {
		for i, y := range truth {
			miss := values[i] - y
			distance := float32(math.Abs(float64(miss)))
			e.Error[i], e.Absolute[i], e.Squared[i], e.CRPS[i], e.FairCRPS[i], e.Variance[i] = miss, distance, miss*miss, distance, 0, 0
		}
		return
	}
	s.picks = s.picks[:0]
	for rank := range int32(members) {
		s.picks = append(s.picks, rank)
	}
	all, perMember, perDegree := newMatrix(values, members, len(truth)), 1/float64(members), 1/float64(members-1)
	for start := 0; start < len(truth); start += scoredAtOnce {
		sorted := s.sort(all.slice(start, scoredAtOnce), s.picks)
		d := s.distances(sorted, truth[start:])
		for k, first := range sorted.row(0) {
			i, meanOffset := start+k, float64(d.offsets[k]*perMember)
			miss := float64(first) - float64(truth[i]) + meanOffset
			e.Error[i], e.Absolute[i], e.Squared[i] = float32(miss), float32(math.Abs(miss)), float32(miss*miss)
			e.CRPS[i] = float32((d.errors[k] - float64(d.pairs[k]*perMember)) * perMember)
			e.FairCRPS[i] = float32((d.errors[k] - float64(d.pairs[k]*perDegree)) * perMember)
			e.Variance[i] = float32((d.squares[k] - float64(d.offsets[k]*meanOffset)) * perDegree)
		}
	}
}

// MarkWhole sets 1 for each case that has all its members and its truth, and 0 for the others. It reports whether all do.
func MarkWhole(s *Scratch, values, truth, whole []float32) (all bool) {
	if !AnyMissing(values) && !AnyMissing(truth) {
		small.Fill(whole, 1)
		return true
	}
	members := len(values) / len(truth)
	for i, present := range s.tally(newMatrix(values, members, len(truth)), truth).present {
		whole[i] = float32(oneIf(int(present) == members && !IsMissing(truth[i])))
	}
	return false
}

// Ranks sets ranks[k][i] to 1 if k members of case i lie below the truth. If the truth equals some members, their ranks share that evenly.
func Ranks(s *Scratch, values, truth []float32, ranks [][]float32) {
	members := len(ranks) - 1
	for _, row := range ranks {
		clear(row)
	}
	t := s.tally(newMatrix(values, members, len(truth)), truth)
	for i := range truth {
		tied := ranks[t.below[i] : int32(members)-t.above[i]+1]
		for _, row := range tied {
			row[i] = 1 / float32(len(tied))
		}
	}
}

package stats

import "math"

// Scores holds the weighted sums from which an ensemble's scores follow. Its zero value is empty,
// and every score of an empty one is NaN.
type Scores struct {
	// Count is the number of cells that were scored, and Weight the sum of their weights.
	Count, Weight float64
	// These are of the ensemble's mean less the truth.
	Error, AbsError, SquaredError float64
	// MemberAbsError is of the members' mean distance from the truth.
	MemberAbsError float64
	// PairDistance is of the sum of the distances between members, each pair once.
	PairDistance float64
	// Variance is of the members' variance, with n - 1.
	Variance float64
	// Ranks[k] is the weight of the cells in which k members lie below the truth.
	Ranks []float64
}

// scoredAtOnce keeps the sorted members of a usual ensemble in the first-level cache.
const scoredAtOnce = 96

// Add scores n cells. Member m of cell i is values[m*n+i]; nil weights are all 1. It skips cells in
// which the truth or a member is missing, or whose weight is not positive. With ranks it also counts
// the truth's rank; if the truth equals some members, their ranks share its weight evenly.
func (sc *Scores) Add(s *Scratch, values []float32, members, n int, truth, weights []float32, ranks bool) {
	if ranks {
		sc.growRanks(members + 1)
	}
	s.picks = s.picks[:0]
	for rank := range int32(members) {
		s.picks = append(s.picks, rank)
	}
	all := newMatrix(values, members, n)
	for start := 0; start < n; start += scoredAtOnce {
		sorted := all.slice(start, scoredAtOnce)
		if members > 1 {
			sorted = s.sort(sorted, s.picks)
		}
		var partWeights []float32
		if weights != nil {
			partWeights = weights[start:]
		}
		sc.addSorted(s, sorted, truth[start:], partWeights, ranks)
	}
}

func (sc *Scores) addSorted(s *Scratch, sorted matrix, truth, weights []float32, ranks bool) {
	d := s.distances(sorted, truth)
	var t tallies
	if ranks {
		t = s.tally(sorted, truth)
	}
	perMember, perDegree := 1/float64(sorted.members), 1/float64(sorted.members-1)
	for i, first := range sorted.row(0) {
		y, weight := truth[i], 1.0
		if weights != nil {
			weight = float64(weights[i])
		}
		if first != first || y != y || !(weight > 0) {
			continue
		}
		meanOffset := float64(d.offsets[i] * perMember)
		miss := float64(first) - float64(y) + meanOffset
		sc.Count++
		sc.Weight += weight
		sc.Error += float64(weight * miss)
		sc.AbsError += float64(weight * math.Abs(miss))
		sc.SquaredError += float64(weight * miss * miss)
		sc.MemberAbsError += float64(weight * d.errors[i] * perMember)
		sc.PairDistance += float64(weight * d.pairs[i])
		if sorted.members > 1 {
			sc.Variance += float64(weight * (d.squares[i] - float64(d.offsets[i]*meanOffset)) * perDegree)
		}
		if ranks {
			tied := sc.Ranks[t.below[i] : int32(sorted.members)-t.above[i]+1]
			share := weight / float64(len(tied))
			for k := range tied {
				tied[k] += share
			}
		}
	}
}

func (sc *Scores) growRanks(n int) {
	sc.Ranks = append(sc.Ranks, make([]float64, max(0, n-len(sc.Ranks)))...)
}

// Merge adds the cells that other has scored. Merge in a fixed order to get the same bits each time.
func (sc *Scores) Merge(other *Scores) {
	sc.Count += other.Count
	sc.Weight += other.Weight
	sc.Error += other.Error
	sc.AbsError += other.AbsError
	sc.SquaredError += other.SquaredError
	sc.MemberAbsError += other.MemberAbsError
	sc.PairDistance += other.PairDistance
	sc.Variance += other.Variance
	sc.growRanks(len(other.Ranks))
	for k, weight := range other.Ranks {
		sc.Ranks[k] += weight
	}
}

// Bias returns the mean error of the ensemble's mean.
func (sc *Scores) Bias() float64 { return sc.Error / sc.Weight }

// MAE returns the mean absolute error of the ensemble's mean.
func (sc *Scores) MAE() float64 { return sc.AbsError / sc.Weight }

// RMSE returns the root mean square error of the ensemble's mean.
func (sc *Scores) RMSE() float64 { return math.Sqrt(sc.SquaredError / sc.Weight) }

// CRPS returns the mean continuous ranked probability score of the members as they are.
func (sc *Scores) CRPS(members int) float64 { return sc.crps(members * members) }

// FairCRPS returns the score to be expected of endlessly many such members. It is NaN for one.
func (sc *Scores) FairCRPS(members int) float64 { return sc.crps(members * (members - 1)) }

func (sc *Scores) crps(pairs int) float64 {
	return (sc.MemberAbsError - sc.PairDistance/float64(pairs)) / sc.Weight
}

// Spread returns the root of the members' mean variance. It is 0 for one member.
func (sc *Scores) Spread() float64 { return math.Sqrt(sc.Variance / sc.Weight) }

// RankHistogram returns the share of the weight at each rank of the truth.
func (sc *Scores) RankHistogram() []float64 {
	shares := make([]float64, len(sc.Ranks))
	for k, weight := range sc.Ranks {
		shares[k] = weight / sc.Weight
	}
	return shares
}

package score

import (
	"isotach/query/stats"
)

// Cases are forecasts with what they are compared to. Each row has a value for every case.
type Cases struct {
	// Members has a row for each member, end to end.
	Members []float32
	Truth   []float32
	// Others are the rows that the set asks for in Needs, in that order.
	Others [][]float32
}

// Need is a row that some scores need besides the members and the truth.
type Need struct {
	Kind  NeedKind
	Event stats.Statistic
}

// NeedKind says what such a row holds.
type NeedKind int

const (
	// Weight is how much each case counts.
	Weight NeedKind = iota
	// Normal is the climatology.
	Normal
	// ForecastFraction is the chance of the event, averaged over a neighbourhood. ObservedFraction is the same of the truth.
	ForecastFraction
	ObservedFraction
)

// family is some terms that are worked out together for each case. A score is a function of their means.
type family struct {
	// terms returns the number of terms for an ensemble of that size.
	terms func(members int) int
	needs []NeedKind
	// compute fills a row for each term. others are the rows that the family needs.
	compute func(s *stats.Scratch, c *Cases, event stats.Statistic, others, terms [][]float32)
}

func fixed(terms int) func(int) int { return func(int) int { return terms } }

// The terms of errorTerms.
const (
	meanError = iota
	absoluteError
	squaredError
	crps
	fairCRPS
	variance
)

var errorTerms = &family{terms: fixed(variance + 1), compute: func(s *stats.Scratch, c *Cases, _ stats.Statistic, _, t [][]float32) {
	stats.Errors{Error: t[meanError], Absolute: t[absoluteError], Squared: t[squaredError], CRPS: t[crps], FairCRPS: t[fairCRPS], Variance: t[variance]}.Measure(s, c.Members, c.Truth)
}}

var rankTerms = &family{terms: func(members int) int { return members + 1 }, compute: func(s *stats.Scratch, c *Cases, _ stats.Statistic, _, t [][]float32) {
	stats.Ranks(s, c.Members, c.Truth, t)
}}

// The terms of eventTerms. Each member counts as a forecast of yes or no.
const (
	forecast = iota
	observed
	hit
)

var eventTerms = &family{terms: fixed(hit + 1), compute: func(_ *stats.Scratch, c *Cases, event stats.Statistic, _, t [][]float32) {
	event.Chances(c.Members, t[forecast])
	event.Chances(c.Truth, t[observed])
	stats.Multiply(t[hit], t[forecast], t[observed])
}}

// brierTerms has one term: the square of the chance less the outcome.
var brierTerms = &family{terms: fixed(1), compute: func(s *stats.Scratch, c *Cases, event stats.Statistic, _, t [][]float32) {
	misses, happened := t[0], s.Row(len(c.Truth))
	event.Chances(c.Members, misses)
	event.Chances(c.Truth, happened)
	stats.Subtract(misses, misses, happened)
	stats.Multiply(misses, misses, misses)
}}

// binTerms sorts the cases by their chance into bins of a tenth. Each bin has the terms forecast, observed and inBin.
const bins, inBin, termsOfBin = 10, 2, 3

var binTerms = &family{terms: fixed(bins * termsOfBin), compute: func(_ *stats.Scratch, c *Cases, event stats.Statistic, _, t [][]float32) {
	for _, row := range t {
		clear(row)
	}
	event.Chances(c.Members, t[forecast])
	event.Chances(c.Truth, t[observed])
	for i, chance := range t[forecast] {
		if stats.IsMissing(chance) {
			continue
		}
		const rounding = 1e-4 // 7 of 10 members are a little less than 0.7 as float32
		bin, happened := t[min(bins-1, int(chance*bins+rounding))*termsOfBin:], t[observed][i]
		t[forecast][i], t[observed][i] = 0, 0
		bin[forecast][i], bin[observed][i], bin[inBin][i] = chance, happened, 1
	}
}}

// The terms of fractionTerms.
const (
	squaredDifference = iota
	squaredFractions
)

var fractionTerms = &family{
	terms: fixed(squaredFractions + 1), needs: []NeedKind{ForecastFraction, ObservedFraction},
	compute: func(_ *stats.Scratch, _ *Cases, _ stats.Statistic, fractions, t [][]float32) {
		for i, f := range fractions[0] {
			o := fractions[1][i]
			t[squaredDifference][i], t[squaredFractions][i] = (f-o)*(f-o), float32(f*f)+float32(o*o)
		}
	},
}

// The terms of anomalyTerms, after forecast and observed, which are the anomalies themselves.
const (
	product = observed + 1 + iota
	forecastSquared
	observedSquared
)

var anomalyTerms = &family{
	terms: fixed(observedSquared + 1), needs: []NeedKind{Normal},
	compute: func(_ *stats.Scratch, c *Cases, _ stats.Statistic, others, t [][]float32) {
		n, normals, sums := len(c.Truth), others[0], t[forecast]
		clear(sums)
		for first := 0; first < len(c.Members); first += n {
			for i, value := range c.Members[first:][:n] {
				sums[i] += value - normals[i]
			}
		}
		for i, normal := range normals {
			f, o := sums[i]/float32(len(c.Members)/n), c.Truth[i]-normal
			t[forecast][i], t[observed][i], t[product][i], t[forecastSquared][i], t[observedSquared][i] = f, o, f*o, f*f, o*o
		}
	},
}

// Compute fills a row for each term, multiplied by each case's weight. The first term is the weight itself. All terms
// are 0 for a case that lacks a member, its truth or a row in Others.
func (set *Set) Compute(s *stats.Scratch, c *Cases, terms [][]float32) {
	for _, used := range set.families {
		used.compute(s, c, used.event, c.Others[used.firstNeed:], terms[used.firstTerm:][:used.terms(set.members)])
	}
	weights := terms[0]
	if stats.MarkWhole(s, c.Members, c.Truth, weights) && set.Needs == nil {
		return
	}
	for k, need := range set.Needs {
		for i, value := range c.Others[k] {
			if stats.IsMissing(value) || need.Kind == Weight && value < 0 {
				weights[i] = 0
			} else if need.Kind == Weight {
				weights[i] *= value
			}
		}
	}
	for i, weight := range weights {
		for k := 1; weight != 1 && k < len(terms); k++ {
			if terms[k][i] *= weight; weight == 0 {
				terms[k][i] = 0
			}
		}
	}
}

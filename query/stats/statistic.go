// Package stats reduces ensembles, scores them against the truth, and sums and combines vectors.
//
// Missing is NaN. Every kernel has a plain Go twin, and all twins give the same bits: sums are taken
// in float64 in a fixed order, a multiply-add is fused in all twins or in none, and -0 sorts below 0.
package stats

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"isotach/fault"
)

type measure string

const (
	mean          measure = "mean"
	sampleStd     measure = "std"
	populationStd measure = "std_pop"
	least         measure = "min"
	greatest      measure = "max"
	count         measure = "count"
	quantile      measure = "q"
	above         measure = "p>"
	atLeast       measure = "p>="
	below         measure = "p<"
	atMost        measure = "p<="
)

var probabilityNames = map[measure]string{above: "p_gt_", atLeast: "p_ge_", below: "p_lt_", atMost: "p_le_"}

// Statistic is one way to reduce the members of an ensemble to a number.
type Statistic struct {
	measure   measure
	parameter float64 // a quantile's percent, or a probability's threshold
}

var withParameter = regexp.MustCompile(`^(q|p *[<>]=?) *([-+]?[\d.]+(?:e[-+]?\d+)?)$`)

// Parse reads mean, std, std_pop, min, max, count, a quantile such as q90, or a probability such as p>25.
func Parse(text string) (Statistic, error) {
	tidy := strings.ToLower(strings.TrimSpace(text))
	switch m := measure(tidy); m {
	case mean, sampleStd, populationStd, least, greatest, count:
		return Statistic{measure: m}, nil
	}
	if parts := withParameter.FindStringSubmatch(tidy); parts != nil {
		number, err := strconv.ParseFloat(parts[2], 64)
		s := Statistic{measure(strings.ReplaceAll(parts[1], " ", "")), number + 0} // adding 0 turns -0 into 0
		switch {
		case err != nil:
		case s.measure == quantile && (number < 0 || number > 100):
			return Statistic{}, fault.Invalid.Errorf("%q is not a quantile: they run from q0 to q100", text)
		case math.Abs(number) <= math.MaxFloat32:
			return s, nil
		}
	}
	return Statistic{}, fault.Invalid.Errorf("%q is not an ensemble statistic: there are mean, std, std_pop, min, max, count, "+
		"quantiles such as q10 or q50, and the probabilities p>X, p>=X, p<X and p<=X", text)
}

func (s Statistic) isProbability() bool { return probabilityNames[s.measure] != "" }

// String returns text that Parse reads.
func (s Statistic) String() string {
	if s.measure != quantile && !s.isProbability() {
		return string(s.measure)
	}
	return string(s.measure) + strconv.FormatFloat(s.parameter, 'f', -1, 64)
}

var toIdentifier = strings.NewReplacer(".", "_", "-", "m")

// Suffix returns what ends the name of the statistic's column: mean, q90, p_lt_273_15, p_gt_m5.
func (s Statistic) Suffix() string {
	text := s.String()
	if s.isProbability() {
		text = probabilityNames[s.measure] + text[len(s.measure):]
	}
	return toIdentifier.Replace(text)
}

// Units returns the units of the statistic of values that are in the given units.
func (s Statistic) Units(of string) string {
	if s.measure == count || s.isProbability() {
		return "1"
	}
	return of
}

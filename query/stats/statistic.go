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
	// isMedian is set for the quantile 50 if it is asked for under that name.
	isMedian bool
}

const median = "median"

var withParameter = regexp.MustCompile(`^(q|p *[<>]=?) *([-+]?[\d.]+(?:e[-+]?\d+)?)( *%)?$`)

// Parse reads mean, std, std_pop, median, min, max, count, a quantile such as q90, or a probability such as p>25.
func Parse(text string) (Statistic, error) {
	tidy := strings.ToLower(strings.TrimSpace(text))
	switch m := measure(tidy); m {
	case mean, sampleStd, populationStd, least, greatest, count:
		return Statistic{measure: m}, nil
	case median:
		return Statistic{quantile, 50, true}, nil
	}
	if parts := withParameter.FindStringSubmatch(tidy); parts != nil {
		number, err := strconv.ParseFloat(parts[2], 64)
		s := Statistic{measure: measure(strings.ReplaceAll(parts[1], " ", "")), parameter: number + 0} // adding 0 turns -0 into 0
		switch {
		case err != nil, s.measure != quantile && parts[3] != "":
		case s.looksLikeFraction() && parts[3] == "":
			return Statistic{}, fault.Invalid.Errorf("%q is ambiguous, as quantiles count in percent: write q%.6g, or q%s%% if you do mean %[3]s percent", text, 100*number, parts[2])
		case s.measure == quantile && (number < 0 || number > 100):
			return Statistic{}, fault.Invalid.Errorf("%q is not a quantile: they run from q0 to q100", text)
		case math.Abs(number) <= math.MaxFloat32:
			return s, nil
		}
	}
	return Statistic{}, fault.Invalid.Errorf("%q is not an ensemble statistic: there are mean, median, std, std_pop, min, max, count, "+
		"quantiles such as q10 or q50, and the probabilities p>X, p>=X, p<X and p<=X", text)
}

func (s Statistic) isProbability() bool { return probabilityNames[s.measure] != "" }

// looksLikeFraction reports a quantile such as q0.9, by which users of numpy mean q90.
func (s Statistic) looksLikeFraction() bool {
	return s.measure == quantile && s.parameter > 0 && s.parameter < 1
}

// String returns text that Parse reads.
func (s Statistic) String() string {
	switch {
	case s.isMedian:
		return median
	case s.measure != quantile && !s.isProbability():
		return string(s.measure)
	}
	text := string(s.measure) + strconv.FormatFloat(s.parameter, 'f', -1, 64)
	if s.looksLikeFraction() {
		text += "%"
	}
	return text
}

var toIdentifier = strings.NewReplacer(".", "_", "-", "m", "%", "")

// Suffix returns what ends the name of the statistic's column: mean, q90, p_lt_273_15, p_gt_m5.
func (s Statistic) Suffix() string {
	text := s.String()
	if s.isProbability() {
		text = probabilityNames[s.measure] + text[len(s.measure):]
	}
	return toIdentifier.Replace(text)
}

// KeepsUnits reports whether the statistic is in the units of the members.
func (s Statistic) KeepsUnits() bool { return s.measure != count && !s.isProbability() }

// IsSpread reports whether the statistic measures how far the members lie apart.
func (s Statistic) IsSpread() bool { return s.measure == sampleStd || s.measure == populationStd }

// Units returns the units of the statistic of values that are in the given units.
func (s Statistic) Units(of string) string {
	if s.KeepsUnits() {
		return of
	}
	return "1"
}

// Package score defines the scores of a verification. Each is a function of the weighted means of some terms, which
// are worked out case by case. So cases can be added up by lead, area or anything else before a score is taken.
package score

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/internal/small"
	"isotach/query/stats"
)

// definition is a score as a request names it.
type definition struct {
	name   string
	family *family
	// of computes the score from the means of the family's terms. A score with several columns has parts instead, or as well.
	of    func(mean []float64) float64
	parts func(terms int) []part
	traits
}

type part struct {
	suffix string
	of     func(mean []float64) float64
}

type traits int

const (
	inUnits traits = 1 << iota // those of the variable; other scores are pure numbers
	ofEnsemble
	ofEvent // it is followed by a condition, as in brier>10
)

var definitions = []definition{
	{"bias", errorTerms, meanOf(meanError), nil, inUnits},
	{"mae", errorTerms, meanOf(absoluteError), nil, inUnits},
	{"rmse", errorTerms, rootOf(squaredError), nil, inUnits},
	{"crps", errorTerms, meanOf(crps), nil, inUnits},
	{"crps_fair", errorTerms, meanOf(fairCRPS), nil, inUnits | ofEnsemble},
	{"spread", errorTerms, rootOf(variance), nil, inUnits | ofEnsemble},
	{"rank_histogram", rankTerms, nil, rankParts, ofEnsemble},
	{"brier", brierTerms, meanOf(0), nil, ofEvent},
	{"reliability", binTerms, reliability, binParts, ofEvent},
	{"pod", eventTerms, func(m []float64) float64 { return m[hit] / m[observed] }, nil, ofEvent},
	{"far", eventTerms, func(m []float64) float64 { return (m[forecast] - m[hit]) / m[forecast] }, nil, ofEvent},
	{"csi", eventTerms, func(m []float64) float64 { return threat(m, 0) }, nil, ofEvent},
	{"ets", eventTerms, func(m []float64) float64 { return threat(m, float64(m[forecast]*m[observed])) }, nil, ofEvent},
	{"fss", fractionTerms, func(m []float64) float64 { return 1 - m[squaredDifference]/m[squaredFractions] }, nil, ofEvent},
	{"acc", anomalyTerms, correlation, nil, 0},
}

func meanOf(term int) func([]float64) float64 { return func(m []float64) float64 { return m[term] } }

func rootOf(term int) func([]float64) float64 {
	return func(m []float64) float64 { return math.Sqrt(m[term]) }
}

// threat is the share of hits among hits, misses and false alarms, less the hits that chance would give.
func threat(m []float64, byChance float64) float64 {
	return (m[hit] - byChance) / (m[forecast] + m[observed] - m[hit] - byChance)
}

func correlation(m []float64) float64 {
	f, o := m[forecast], m[observed]
	return (m[product] - float64(f*o)) / math.Sqrt((m[forecastSquared]-float64(f*f))*(m[observedSquared]-float64(o*o)))
}

// reliability is that part of the Brier score which comes from chances that are too high or too low.
func reliability(m []float64) (sum float64) {
	for bin := range slices.Chunk(m, termsOfBin) {
		if gap := bin[forecast] - bin[observed]; bin[inBin] > 0 {
			sum += gap * gap / bin[inBin]
		}
	}
	return sum
}

func rankParts(terms int) (parts []part) {
	for rank := range terms {
		parts = append(parts, part{fmt.Sprint("_", rank), meanOf(rank)})
	}
	return parts
}

// binParts are the points of a reliability diagram.
func binParts(int) (parts []part) {
	for bin := range bins {
		first := bin * termsOfBin
		within := func(term int) func([]float64) float64 {
			return func(m []float64) float64 { return m[first+term] / m[first+inBin] }
		}
		parts = append(parts, part{fmt.Sprint("_forecast_", bin), within(forecast)}, part{fmt.Sprint("_observed_", bin), within(observed)},
			part{fmt.Sprint("_share_", bin), meanOf(first + inBin)})
	}
	return parts
}

// Set is the scores that a request wants of each variable.
type Set struct {
	Figures []Figure
	// Terms is how many rows Compute fills.
	Terms int
	Needs []Need

	members  int
	families []usedFamily
}

type usedFamily struct {
	*family
	event                stats.Statistic
	firstTerm, firstNeed int
}

// Figure is one column of scores.
type Figure struct {
	Name    string
	InUnits bool
	// Of takes the mean of every term.
	Of func(mean []float64) float64
}

// MaxScores bounds those that a request lists.
const MaxScores = 128

// Choose returns the named scores. Without names it returns the usual ones, which include those of an ensemble if
// mostMembers, the size of the request's largest dataset, is above 1. If the cases are weighted, their weights are the
// first of Needs.
func Choose(names []string, members, mostMembers int, weighted bool) (*Set, error) {
	set, named := &Set{Terms: 1, members: members}, names != nil
	if weighted {
		set.Needs = []Need{{Kind: Weight}}
	}
	if !named {
		if names = []string{"bias", "mae", "rmse"}; mostMembers > 1 {
			names = append(names, "crps", "crps_fair", "spread")
		}
	}
	if len(names) > MaxScores {
		return nil, fault.TooLarge.Errorf("%d scores are more than the limit of %d", len(names), MaxScores)
	}
	for _, name := range names {
		d, event, err := parse(name)
		switch {
		case err != nil:
			return nil, err
		case members > 1 || d.traits&ofEnsemble == 0:
			set.add(d, event)
		case named:
			return nil, fault.Invalid.Errorf("%s needs at least two members, and the selection has one", name)
		default:
			set.Figures = append(set.Figures, Figure{d.name, true, func([]float64) float64 { return math.NaN() }})
		}
	}
	return set, nil
}

func parse(text string) (d *definition, event stats.Statistic, err error) {
	name, condition := text, ""
	if i := strings.IndexAny(text, "<>"); i >= 0 {
		name, condition = strings.TrimSpace(text[:i]), text[i:]
	}
	i := slices.IndexFunc(definitions, func(d definition) bool { return d.name == name && (d.traits&ofEvent != 0) == (condition != "") })
	if i >= 0 && condition != "" {
		event, err = stats.Parse("p" + condition)
	}
	if i < 0 || err != nil {
		return nil, event, fault.Invalid.Errorf("%q is not a score; choose from %s", text, strings.Join(small.Collect(definitions, func(d definition) string {
			if d.traits&ofEvent != 0 {
				return d.name + ">X"
			}
			return d.name
		}), ", "))
	}
	return &definitions[i], event, nil
}

func (set *Set) add(d *definition, event stats.Statistic) {
	terms := d.family.terms(set.members)
	i := slices.IndexFunc(set.families, func(used usedFamily) bool { return used.family == d.family && used.event == event })
	if i < 0 {
		i, set.families = len(set.families), append(set.families, usedFamily{d.family, event, set.Terms, len(set.Needs)})
		set.Terms += terms
		for _, kind := range d.family.needs {
			set.Needs = append(set.Needs, Need{kind, event})
		}
	}
	name, first := strings.TrimSuffix(d.name, "_histogram"), set.families[i].firstTerm
	if d.traits&ofEvent != 0 {
		name += strings.TrimPrefix(event.Suffix(), "p")
	}
	var parts []part
	if d.of != nil {
		parts = []part{{"", d.of}}
	}
	if d.parts != nil {
		parts = append(parts, d.parts(terms)...)
	}
	for _, p := range parts {
		set.Figures = append(set.Figures, Figure{name + p.suffix, d.traits&inUnits != 0, func(mean []float64) float64 { return p.of(mean[first:][:terms]) }})
	}
}

// Wants reports whether any score needs rows of a kind.
func (set *Set) Wants(kind NeedKind) bool {
	return slices.ContainsFunc(set.Needs, func(need Need) bool { return need.Kind == kind })
}

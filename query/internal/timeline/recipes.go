package timeline

import (
	"context"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// maxTerms bounds the fields that make one period.
const maxTerms = 2048

// Recipes say how an input's value at consecutive samples comes from its stored periods.
type Recipes struct {
	// Spans are the stored periods to read for each layer. If Direct is set, Spans[i] is sample i itself, or nil if that
	// has no value.
	Spans  []*StoredPeriod
	Direct bool
	// Otherwise, sample i is made of the terms from Ends[i-1] to Ends[i].
	Ends    []int
	Sources []int // each term's index in Spans
	Factors []float64
}

func (r *Recipes) TermsOf(sample int) small.Interval {
	if sample == 0 {
		return small.Interval{From: 0, To: r.Ends[0]}
	}
	return small.Interval{From: r.Ends[sample-1], To: r.Ends[sample]}
}

// newRecipes takes the terms of consecutive samples, which end at the given offsets.
func newRecipes(terms []term, ends []int) *Recipes {
	r := &Recipes{Ends: ends, Direct: true, Spans: make([]*StoredPeriod, len(ends))}
	for i := 0; i < len(ends) && r.Direct; i++ {
		if own := r.TermsOf(i); own.Len() > 0 {
			first := terms[own.From]
			repeats := own.From > 0 && *first.StoredPeriod == *terms[own.From-1].StoredPeriod // as a static field does
			r.Spans[i], r.Direct = first.StoredPeriod, own.Len() == 1 && first.factor == 1 && !repeats
		}
	}
	if r.Direct {
		return r
	}
	r.Spans = r.Spans[:0]
	index := make(map[StoredPeriod]int, len(terms))
	for _, t := range terms {
		at, known := index[*t.StoredPeriod]
		if !known {
			at, index[*t.StoredPeriod] = len(r.Spans), len(r.Spans)
			r.Spans = append(r.Spans, t.StoredPeriod)
		}
		r.Sources, r.Factors = append(r.Sources, at), append(r.Factors, t.factor)
	}
	return r
}

// termsAt appends the stored periods that give the input's value at a sample.
func (s *Source) termsAt(ctx context.Context, terms []term, at Sample, rule PeriodRule, ahead field.Time) ([]term, error) {
	t, err := s.trackAt(ctx, at, ahead)
	if err != nil {
		return nil, err
	}
	// An input must cover just the period of the value that it pairs with.
	rule.Strict = rule.Strict || s.View.Pairing != nil
	before := len(terms)
	if terms = storedTerms(s.terms(terms, t, at.Valid(), at.Period, rule), before); len(terms)-before > maxTerms {
		return nil, fault.TooLarge.Keyf("period", "%s of %s takes more than %d fields; use over instead", at.Period, s.FullName, maxTerms)
	}
	return terms, nil
}

// FindRecipes works out how the variable's value at each sample comes from its stored periods.
func (s *Source) FindRecipes(ctx context.Context, samples []Sample, rule PeriodRule, scattered bool) (*Recipes, error) {
	ahead := field.MinTime
	terms, ends := make([]term, 0, len(samples)), make([]int, len(samples))
	for i, at := range samples {
		if at.Period != Absent {
			if !scattered && s.View.Analysis() && at.Valid() > ahead {
				ahead = s.View.endOfStretch(samples[i:])
			}
			var err error
			if terms, err = s.termsAt(ctx, terms, at, rule, ahead); err != nil {
				return nil, err
			}
		}
		ends[i] = len(terms)
	}
	return newRecipes(terms, ends), nil
}

// endOfStretch returns how far ahead to load an analysis's catalogue: to the last sample before the first long gap. For
// example, the samples of a climatology come in stretches a year apart.
func (v *View) endOfStretch(samples []Sample) field.Time {
	const mostSkipped = 64
	totals, end := v.Totals(), samples[0].Valid()
	reach := mostSkipped * field.Seconds(totals.LastRun-totals.FirstRun) / field.Seconds(max(1, totals.Runs-1))
	for _, at := range samples {
		if at.Period == Absent {
			continue
		}
		if at.Valid().Add(-at.Period) > end.Add(reach) {
			break
		}
		end = max(end, at.Valid())
	}
	return end
}

// UsualTerms returns about how many stored periods make one of a column's values, judging by its last value.
func (s *Source) UsualTerms(ctx context.Context, c *ColumnTimes, cal *Calendar) (int, error) {
	last := len(c.Periods) - 1
	if s.Statistic == field.Instant || c.Periods[last] == Absent || cal.Rule.Asked == 0 && s.View.Pairing == nil && !s.isStepped() {
		return 1, nil
	}
	terms, err := s.termsAt(ctx, nil, Sample{cal.StoredTimes[last], c.Periods[last]}, cal.Rule, field.MinTime)
	return max(1, len(terms)), err
}

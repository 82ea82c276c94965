package query

import (
	"context"

	"isotach/fault"
	"isotach/field"
)

// maxTerms bounds the fields that make one period.
const maxTerms = 2048

// recipes say how an input's value at consecutive samples comes from its stored spans.
type recipes struct {
	// spans are what is read for each layer. If direct, they are the samples, nil where there is none.
	spans  []*span
	direct bool
	// Otherwise, sample i is made of the terms from ends[i-1] to ends[i].
	ends    []int
	sources []int // indexes of spans
	factors []float64
}

func (r *recipes) termsOf(sample int) interval {
	if sample == 0 {
		return interval{0, r.ends[0]}
	}
	return interval{r.ends[sample-1], r.ends[sample]}
}

// newRecipes takes the terms of consecutive samples, which end at the given offsets.
func newRecipes(terms []term, ends []int) *recipes {
	r := &recipes{ends: ends, direct: true, spans: make([]*span, len(ends))}
	for i := 0; i < len(ends) && r.direct; i++ {
		if own := r.termsOf(i); own.len() > 0 {
			first := terms[own.from]
			repeats := own.from > 0 && *first.span == *terms[own.from-1].span // as a static field does
			r.spans[i], r.direct = first.span, own.len() == 1 && first.factor == 1 && !repeats
		}
	}
	if r.direct {
		return r
	}
	r.spans = r.spans[:0]
	index := make(map[span]int, len(terms))
	for _, t := range terms {
		at, known := index[*t.span]
		if !known {
			at, index[*t.span] = len(r.spans), len(r.spans)
			r.spans = append(r.spans, t.span)
		}
		r.sources, r.factors = append(r.sources, at), append(r.factors, t.factor)
	}
	return r
}

// termsAt appends the stored spans that give the input's value at a sample.
func (s *source) termsAt(ctx context.Context, terms []term, at sample, rule periodRule, ahead field.Time) ([]term, error) {
	t, err := s.trackAt(ctx, at, ahead)
	if err != nil {
		return nil, err
	}
	// An input must cover just the period of the value that it pairs with.
	rule.strict = rule.strict || s.view.pairing != nil
	before := len(terms)
	if terms = s.terms(terms, t, at.valid(), at.period, rule); len(terms)-before > maxTerms {
		return nil, fault.TooLarge.Keyf("period", "%s of %s takes more than %d fields; use over instead", at.period, s.fullName, maxTerms)
	}
	return terms, nil
}

// findRecipes works out how the variable's value at each sample comes from its stored spans.
func (s *source) findRecipes(ctx context.Context, samples []sample, rule periodRule, scattered bool) (*recipes, error) {
	ahead := field.MinTime
	for i := 0; i < len(samples) && !scattered && s.view.Analysis(); i++ {
		if samples[i].period != absent {
			ahead = max(ahead, samples[i].valid())
		}
	}
	terms, ends := make([]term, 0, len(samples)), make([]int, len(samples))
	for i, at := range samples {
		if at.period != absent {
			var err error
			if terms, err = s.termsAt(ctx, terms, at, rule, ahead); err != nil {
				return nil, err
			}
		}
		ends[i] = len(terms)
	}
	return newRecipes(terms, ends), nil
}

// usualTerms returns about how many stored spans make one of a column's values, judging by its last.
func (s *source) usualTerms(ctx context.Context, c *column, cal *calendar) (int, error) {
	last := len(c.periods) - 1
	if s.Statistic == field.Instant || c.periods[last] == absent || cal.rule.asked == 0 && s.view.pairing == nil {
		return 1, nil
	}
	terms, err := s.termsAt(ctx, nil, sample{cal.ticks[last], c.periods[last]}, cal.rule, field.MinTime)
	return max(1, len(terms)), err
}

package timeline

import (
	"slices"

	"isotach/field"
)

// Absent stands for the period of a value that does not exist.
const Absent field.Seconds = -1

// PeriodRule says which period a sum, mean or extreme is given with.
type PeriodRule struct {
	Asked    field.Seconds // 0 if none was
	Strict   bool          // an extreme of another period will not do
	Disjoint bool          // running totals are taken apart, as they must be across runs and in spans
}

// periodAt returns the period of the column's value at a valid time, given its inputs' tracks.
func (c *ColumnTimes) periodAt(tracks []*track, end field.Time, rule PeriodRule) field.Seconds {
	var room [4]field.Seconds
	candidates, additive := room[:0], slices.ContainsFunc(c.Own, (*Source).Additive)
	for i, in := range c.Own {
		spans := tracks[i].endingAt(end)
		switch {
		case len(spans) == 0:
			return Absent
		case in.Statistic == field.Instant || additive && !in.Additive():
		case rule.Asked != 0:
			candidates = append(candidates, rule.Asked)
		case rule.Disjoint && additive:
			candidates = append(candidates, tracks[i].disjoint(in.Statistic, end))
		case rule.Disjoint:
			candidates = append(candidates, spans[0].Period())
		default:
			for k := range spans {
				candidates = append(candidates, spans[k].Period())
			}
		}
	}
	if len(candidates) == 0 {
		return 0
	}
	slices.Sort(candidates)
	if rule.Disjoint && additive && candidates[len(candidates)-1] == 0 {
		return Absent // the zeros that start a running total cover no time
	}
	// The inputs of an expression must cover the same period: take the longest that all can give.
	for i := len(candidates) - 1; len(c.Own) > 1 && i >= 0; i-- {
		if c.canGive(tracks, end, candidates[i], rule) {
			return candidates[i]
		}
	}
	return candidates[len(candidates)-1]
}

// canGive reports whether every input has a value for a period.
func (c *ColumnTimes) canGive(tracks []*track, end field.Time, period field.Seconds, rule PeriodRule) bool {
	var room [4]term
	for i, in := range c.Own {
		if len(in.terms(room[:0], tracks[i], end, period, rule)) == 0 {
			return false
		}
	}
	return true
}

// terms appends the stored periods that give the variable's value for a period, or none.
func (s *Source) terms(terms []term, t *track, end field.Time, period field.Seconds, rule PeriodRule) []term {
	before := len(terms)
	if s.Statistic != field.Instant {
		terms = t.solve(terms, s.Statistic, end.Add(-period), end)
		if len(terms) > before || s.Additive() || rule.Strict {
			return terms
		}
	}
	if spans := t.endingAt(end); len(spans) > 0 {
		terms = append(terms, term{&spans[len(spans)-1], 1})
	}
	return terms
}

package query

import (
	"slices"

	"isotach/field"
)

// absent stands for the period of a value that does not exist.
const absent field.Seconds = -1

// periodRule says which period a sum, mean or extreme is given with.
type periodRule struct {
	asked    field.Seconds // 0 if none was
	strict   bool          // an extreme of another period will not do
	disjoint bool          // running totals are taken apart, as they must be across runs and in spans
}

// periodAt returns the period of the column's value at a valid time, given its inputs' tracks.
func (c *column) periodAt(tracks []*track, end field.Time, rule periodRule) field.Seconds {
	var room [4]field.Seconds
	candidates, additive := room[:0], slices.ContainsFunc(c.own, (*source).additive)
	for i, in := range c.own {
		spans := tracks[i].endingAt(end)
		switch {
		case len(spans) == 0:
			return absent
		case in.Statistic == field.Instant || additive && !in.additive():
		case rule.asked != 0:
			candidates = append(candidates, rule.asked)
		case rule.disjoint && additive:
			candidates = append(candidates, tracks[i].disjoint(in.Statistic, end))
		case rule.disjoint:
			candidates = append(candidates, spans[0].period())
		default:
			for k := range spans {
				candidates = append(candidates, spans[k].period())
			}
		}
	}
	if len(candidates) == 0 {
		return 0
	}
	slices.Sort(candidates)
	if rule.disjoint && additive && candidates[len(candidates)-1] == 0 {
		return absent // the zeros that start a running total cover no time
	}
	// The inputs of an expression must cover the same period: take the longest that all can give.
	for i := len(candidates) - 1; len(c.own) > 1 && i >= 0; i-- {
		if c.canGive(tracks, end, candidates[i], rule) {
			return candidates[i]
		}
	}
	return candidates[len(candidates)-1]
}

// canGive reports whether every input has a value for a period.
func (c *column) canGive(tracks []*track, end field.Time, period field.Seconds, rule periodRule) bool {
	var room [4]term
	for i, in := range c.own {
		if len(in.terms(room[:0], tracks[i], end, period, rule)) == 0 {
			return false
		}
	}
	return true
}

// terms appends the stored spans that give the variable's value for a period, or none.
func (s *source) terms(terms []term, t *track, end field.Time, period field.Seconds, rule periodRule) []term {
	before := len(terms)
	if s.Statistic != field.Instant {
		terms = t.solve(terms, s.Statistic, end.Add(-period), end)
		if len(terms) > before || s.additive() || rule.strict {
			return terms
		}
	}
	if spans := t.endingAt(end); len(spans) > 0 {
		terms = append(terms, term{&spans[len(spans)-1], 1})
	}
	return terms
}

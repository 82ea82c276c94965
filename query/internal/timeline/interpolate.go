package timeline

import (
	"cmp"
	"context"
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/admission"
	"isotach/query/request"
)

// This file implements the key step. It rewrites each track as it is loaded, so that all other code sees a field at every step.

const (
	// stepNeighbours is how many intervals on either side tell a gap from a change of step.
	stepNeighbours = 8
	// maxSteps bounds the times that step makes of one run, or of an analysis.
	maxSteps = 1 << 20
	// bytesOfStep is the memory of one StoredPeriod that step makes, with its parts.
	bytesOfStep = 96
)

// SetStep makes the view give its variables at every multiple of a request's step, if it has one.
func (v *View) SetStep(r *request.Request) (err error) {
	if r.Step != "" {
		v.Step, err = parseLength("step", string(r.Step))
	}
	return err
}

func (s *Source) isStepped() bool { return s.View.Step != 0 && !s.Static && !s.asStored }

// multiples returns the times, from one to another, that are multiples of a step.
func multiples(step field.Seconds, from, to field.Time) ([]field.Time, error) {
	from = from.Add((step - field.Seconds(from)%step) % step)
	if count := field.Seconds(to-from) / step; count >= maxSteps {
		return nil, fault.TooLarge.Keyf("step", "%s would make %d times, more than the limit of %d", step, count+1, maxSteps)
	}
	var times []field.Time
	for t := from; t <= to; t = t.Add(step) {
		times = append(times, t)
	}
	return times, nil
}

// analysisSteps returns the selected times of an analysis, which stand in for its runs.
func (t *TimeFinder) analysisSteps(ctx context.Context) ([]field.Time, error) {
	switch {
	case t.times.Names():
		return slices.DeleteFunc(slices.Clone(t.times.Sorted), func(at field.Time) bool { return !t.runs.Has(at) }), nil
	case t.runs.Names():
		return t.runs.Sorted, nil
	}
	first := field.MaxTime
	for _, s := range t.view.Sources {
		holding, err := s.firstFrom(ctx, field.Timeless+1)
		if err != nil {
			return nil, err
		}
		for i := 0; holding != nil && i < len(holding.Steps); i++ {
			first = min(first, holding.Run.Add(holding.Steps[i].Start()))
		}
	}
	return multiples(t.view.Step, max(first, t.times.From, t.runs.From), min(t.view.Totals().LastRun, t.times.To, t.runs.To))
}

// withNeighbours widens a range of an analysis by the fields that the steps within it may depend on.
func (s *Source) withNeighbours(ctx context.Context, from, to field.Time) (first, last field.Time, _ error) {
	first, last = from.Add(-s.View.Step), to
	for range stepNeighbours + 1 {
		holding, err := s.NewestBy(ctx, first-1)
		if err != nil {
			return 0, 0, err
		} else if holding == nil {
			break
		}
		first = holding.Run
	}
	found := 0
	for holding, err := range s.View.Holdings(ctx, s.FullName, to+1, field.MaxTime) {
		if err != nil {
			return 0, 0, err
		}
		if last, found = holding.Run, found+1; found > stepNeighbours {
			break
		}
	}
	return first, last, nil
}

// atSteps replaces the last track's stored periods with one for each step, from one time to another.
func (s *Source) atSteps(ctx context.Context, from, to field.Time) error {
	stored, step := s.last, s.View.Step
	if !s.isStepped() || len(stored.spans) == 0 {
		return nil
	}
	if s.Statistic != field.Instant && !s.Additive() {
		return fault.Invalid.Keyf("step", "%s is neither an instant, a sum nor a mean, so nothing says what it was in a part of its period", s.Name)
	}
	if err := s.CheckPeriodKnown("step"); err != nil {
		return err
	}
	pieces, at := stored.spans, s.instantAt
	if s.Additive() {
		pieces, at = stored.pieces(s.Statistic), s.sharesAt
	}
	s.last = &track{from: stored.from, to: stored.to, analysis: stored.analysis}
	if len(pieces) == 0 {
		return nil
	}
	ends, err := multiples(step, max(from, pieces[0].start), min(to, pieces[len(pieces)-1].End))
	if err == nil && len(ends) > s.stepsCharged {
		err, s.stepsCharged = admission.Charge(ctx, (len(ends)-s.stepsCharged)*bytesOfStep), len(ends)
	}
	if err != nil {
		return err
	}
	s.last.spans = make([]StoredPeriod, 0, len(ends))
	next := 0
	for _, end := range ends {
		for pieces[next].End < end {
			next++
		}
		if parts := at(pieces, next, end); parts != nil {
			made := StoredPeriod{start: end, End: end, Holding: pieces[next].Holding, Step: pieces[next].Step, parts: &parts}
			if s.Additive() {
				made.start = end.Add(-step)
			}
			s.last.spans = append(s.last.spans, made)
		}
	}
	return nil
}

// instantAt returns the terms that interpolate an instant at a time, or nil in a gap. instants[next] is the first stored
// instant that is not before that time.
func (s *Source) instantAt(instants []StoredPeriod, next int, at field.Time) []term {
	after := &instants[next]
	if after.End == at {
		return []term{{after, 1}}
	}
	before := &instants[next-1]
	share := float64(at-before.End) / float64(after.End-before.End)
	switch {
	case isGap(instants, next):
		return nil
	case s.Kind != field.Category:
		return []term{{before, 1 - share}, {after, share}}
	case share < 0.5:
		return []term{{before, 1}}
	}
	return []term{{after, 1}}
}

// isGap reports whether instants are missing just before instants[i]. It judges as a stepPattern does, but by the near
// intervals alone, so that it does not matter which part of an analysis has been loaded.
func isGap(instants []StoredPeriod, i int) bool {
	interval := func(k int) field.Seconds { return field.Seconds(instants[k].End - instants[k-1].End) }
	shortest := func(from, to int) (least field.Seconds) {
		for k := max(1, from); k <= min(to, len(instants)-1); k++ {
			least = min(cmp.Or(least, interval(k)), interval(k))
		}
		return least
	}
	earlier, later := shortest(i-stepNeighbours, i-1), shortest(i+1, i+stepNeighbours)
	if earlier == 0 || later == 0 {
		earlier, later = shortest(i-1, i-1), shortest(i+1, i+1)
	}
	usual := max(earlier, later)
	return usual != 0 && isMuchLonger(interval(i), usual)
}

// pieces cuts a sum or mean into the shortest periods that the track can give, one for each stored valid time. For
// example, running totals for 0-3h and 0-6h give 0-3h and 3-6h.
func (t *track) pieces(statistic field.Statistic) (pieces []StoredPeriod) {
	for i, s := range t.spans {
		if i > 0 && s.End == t.spans[i-1].End {
			continue
		}
		if s.start = s.End.Add(-t.disjoint(statistic, s.End)); s.start < s.End {
			parts := t.solve(nil, statistic, s.start, s.End)
			s.parts = &parts
			pieces = append(pieces, s)
		}
	}
	return pieces
}

// sharesAt returns the terms for the step that ends at end, or nil if the pieces do not cover it. It goes backwards from
// pieces[last], and takes of each piece the share that lies within the step.
func (s *Source) sharesAt(pieces []StoredPeriod, last int, end field.Time) (parts []term) {
	start := end.Add(-s.View.Step)
	for i := last; end > start; i-- {
		if i < 0 || pieces[i].End < end {
			return nil
		}
		piece := &pieces[i]
		if i > 0 && pieces[i-1].End >= end {
			continue // they overlap, and the one before still reaches
		}
		if piece.start >= end {
			return nil
		}
		from, whole := max(start, piece.start), s.View.Step
		if s.Statistic == field.Sum {
			whole = piece.Period()
		}
		for _, part := range *piece.parts {
			parts = append(parts, term{part.StoredPeriod, part.factor * float64(end-from) / float64(whole)})
		}
		end = from
	}
	return parts
}

// storedTerms expands terms[first:] into the stored periods that they are made of, and merges the terms of each. So the
// shares of one period add up to the whole again, and the running totals within a longer period cancel.
func storedTerms(terms []term, first int) []term {
	if first == len(terms) || terms[first].parts == nil {
		return terms
	}
	made := len(terms)
	for _, t := range terms[first:made] {
		for _, part := range *t.parts {
			terms = append(terms, term{part.StoredPeriod, t.factor * part.factor})
		}
	}
	parts := terms[made:]
	slices.SortStableFunc(parts, func(a, b term) int { return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.start, b.start)) })
	terms = terms[:first]
	for i := 0; i < len(parts); {
		sum := term{StoredPeriod: parts[i].StoredPeriod}
		for ; i < len(parts) && parts[i].StoredPeriod == sum.StoredPeriod; i++ {
			sum.factor += parts[i].factor
		}
		const roundingNoise = 1e-12
		if whole := math.Round(sum.factor); math.Abs(sum.factor-whole) < roundingNoise {
			sum.factor = whole
		}
		if sum.factor != 0 {
			terms = append(terms, sum)
		}
	}
	return terms
}

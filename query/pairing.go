package query

import (
	"context"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
)

// previousRun is the word by which an input asks for the run before that of the request's value.
const previousRun = "previous"

// pairing chooses the run of an input that goes with each value of a request.
type pairing struct {
	// named holds the runs that the input names, ascending. If it names none, they are those of stored.
	named    []field.Time
	stored   *view
	previous bool

	// The last answer about stored, which the next question mostly repeats.
	asked, answer field.Time
	cutoff        time.Time
	known, found  bool
}

// newPairing is for an input that names no runs, or asks for the previous one. Otherwise it returns nil.
func newPairing(stored *view, run Selector) (*pairing, error) {
	previous := run.is(previousRun)
	switch {
	case previous && stored.Analysis():
		return nil, fault.Invalid.Keyf("run", "%s is an analysis, which has no previous run", stored.title())
	case previous || run.IsZero():
		return &pairing{stored: stored, previous: previous}, nil
	}
	return nil, nil
}

// pairNamed pairs a view by the runs that a selector names of it.
func (v *view) pairNamed(ctx context.Context, run Selector) error {
	w, err := parseWhen(&Request{Run: run}, v, true)
	if err != nil {
		return err
	}
	v.pairing = &pairing{}
	if !v.Analysis() && v.Totals().Runs > 0 {
		runs, err := w.selectRuns(ctx, v)
		v.pairing.named = slices.Sorted(slices.Values(runs))
		return err
	}
	return nil
}

func (p *pairing) String() string {
	switch {
	case len(p.named) > 0:
		return "from run " + summarise(p.named)
	case p.stored == nil || p.stored.Analysis():
		return "by valid time"
	case p.previous:
		return "from the previous run"
	}
	return "from the newest run that is not later"
}

func (p *pairing) runFor(ctx context.Context, s *source, at tick) (run field.Time, found bool, err error) {
	switch {
	case p.stored != nil:
		return p.newestBy(ctx, at)
	case len(p.named) == 1:
		return p.named[0], true, nil
	}
	_, longest := s.view.LeadBounds()
	after, _ := slices.BinarySearch(p.named, at.run+1)
	for i := after - 1; i >= 0 && p.named[i].Add(longest) >= at.valid(); i-- {
		if t, err := s.inRun(ctx, p.named[i], at.valid()); err != nil || len(t.endingAt(at.valid())) > 0 {
			return p.named[i], err == nil, err
		}
	}
	return 0, false, nil
}

// newestBy returns the newest stored run that a value may know of.
func (p *pairing) newestBy(ctx context.Context, at tick) (field.Time, bool, error) {
	latest, cutoff := at.run, p.stored.asOf.cutoff(at.valid())
	if p.previous {
		latest--
	}
	if p.known && p.asked == latest && p.cutoff.Equal(cutoff) {
		return p.answer, p.found, nil
	}
	p.known, p.found = false, false
	for run, err := range p.stored.RunsBackward(ctx, latest) {
		if err != nil {
			return 0, false, err
		}
		if cutoff.IsZero() || !run.Arrived.After(cutoff) {
			p.answer, p.found = run.Time, true
			break
		}
	}
	p.known, p.asked, p.cutoff = true, latest, cutoff
	return p.answer, p.found, nil
}

// runsFor returns the stored runs that go with some ticks, ascending.
func (p *pairing) runsFor(ctx context.Context, ticks []tick) (runs []field.Time, _ error) {
	for _, at := range ticks {
		run, found, err := p.newestBy(ctx, at)
		if err != nil {
			return nil, err
		}
		if found && (runs == nil || runs[len(runs)-1] != run) {
			runs = append(runs, run)
		}
	}
	return distinct(runs), nil
}

// survey learns what an input holds at the selected times. It is refused if that is nothing.
func (t *ticker) survey(ctx context.Context, s *source) error {
	first, last := t.validRange()
	for i, at := range t.ticks {
		ahead := field.MinTime
		if !t.scattered() {
			ahead = t.ticks[min(len(t.ticks), i+analysisBatch)-1].valid()
		}
		found, err := s.trackAt(ctx, sample{tick: at}, ahead)
		if err != nil {
			return err
		}
		if spans := found.endingAt(at.valid()); len(spans) > 0 {
			s.note(spans[0].holding)
		}
	}
	if s.noted == nil {
		return fault.NotFound.Errorf("%s has no %s, %s, at the request's times, which are from %s to %s", s.view.title(), s.Name, s.view.pairing, first, last)
	}
	return nil
}

// validRange returns the first and the last of the selected valid times.
func (t *ticker) validRange() (first, last field.Time) {
	first, last = field.MaxTime, field.MinTime
	for _, at := range t.ticks {
		first, last = min(first, at.valid()), max(last, at.valid())
	}
	return first, last
}

// longestPeriod is that of any column.
func (t *ticker) longestPeriod() (longest field.Seconds) {
	for _, c := range t.columns {
		longest = max(longest, slices.Max(c.periods))
	}
	return longest
}

// borrowPeriods gives periods to a column in which only inputs have any. They are those asked for, or else those of the
// request's first variable that has some, or else the input's own.
func (t *ticker) borrowPeriods(ctx context.Context, c *column) error {
	hasPeriods := func(s *source) bool { return s.Statistic != field.Instant }
	own := func(c *column) bool { return slices.ContainsFunc(c.own, hasPeriods) }
	if own(c) || !c.spanned() {
		return nil
	}
	lender, in := slices.IndexFunc(t.columns, own), c.inputs[slices.IndexFunc(c.inputs, hasPeriods)]
	for i, at := range t.ticks {
		switch {
		case c.periods[i] == absent:
		case t.rule.asked != 0:
			c.periods[i] = t.rule.asked
		case lender >= 0:
			c.periods[i] = t.columns[lender].periods[i]
		default:
			found, err := in.trackAt(ctx, sample{tick: at}, field.MinTime)
			if err != nil {
				return err
			}
			c.periods[i] = (&column{own: []*source{in}}).periodAt([]*track{found}, at.valid(), t.rule)
		}
	}
	return nil
}

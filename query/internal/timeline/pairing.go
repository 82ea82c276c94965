package timeline

import (
	"context"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/request"
)

// previousRun is the word by which an input asks for the run before that of the request's value.
const previousRun = "previous"

// Pairing chooses the run of an input that goes with each value of a request.
type Pairing struct {
	// named holds the runs that the input names, ascending. If it names none, Stored is set, and all of its runs may pair.
	named    []field.Time
	Stored   *View
	previous bool

	// These cache the last call of newestBy, which the next call mostly repeats.
	asked, answer field.Time
	cutoff        time.Time
	known, found  bool
}

// NewPairing returns the pairing for an input that names no runs, or asks for the previous run. For any other it returns nil.
func NewPairing(stored *View, run request.Selector) (*Pairing, error) {
	previous := run.Is(previousRun)
	switch {
	case previous && stored.Analysis():
		return nil, fault.Invalid.Keyf("run", "%s is an analysis, which has no previous run", stored.Title())
	case previous || run.IsZero():
		return &Pairing{Stored: stored, previous: previous}, nil
	}
	return nil, nil
}

// PairNamed gives the view a pairing that chooses among the runs which the selector names.
func (v *View) PairNamed(ctx context.Context, run request.Selector) error {
	w, err := parseWhen(&request.Request{Run: run}, v, true)
	if err != nil {
		return err
	}
	v.Pairing = &Pairing{}
	if !v.Analysis() && v.Totals().Runs > 0 {
		runs, err := w.selectRuns(ctx, v)
		v.Pairing.named = slices.Sorted(slices.Values(runs))
		return err
	}
	return nil
}

func (p *Pairing) String() string {
	switch {
	case p != nil && len(p.named) > 0:
		return "from run " + fault.Summarise(p.named)
	case p == nil || p.Stored == nil || p.Stored.Analysis():
		return "by valid time"
	case p.previous:
		return "from the previous run"
	}
	return "from the newest run that is not later"
}

func (p *Pairing) runFor(ctx context.Context, s *Source, at StoredTime) (run field.Time, found bool, err error) {
	switch {
	case p.Stored != nil:
		return p.newestBy(ctx, at)
	case len(p.named) == 1:
		return p.named[0], true, nil
	}
	_, longest := s.View.LeadBounds()
	after, _ := slices.BinarySearch(p.named, at.Run+1)
	for i := after - 1; i >= 0 && p.named[i].Add(longest) >= at.Valid(); i-- {
		if t, err := s.inRun(ctx, p.named[i], at.Valid()); err != nil || len(t.endingAt(at.Valid())) > 0 {
			return p.named[i], err == nil, err
		}
	}
	return 0, false, nil
}

// newestBy returns the newest stored run that is not later than at.Run and that was available by the cutoff of as_of.
// For run="previous", it must be earlier than at.Run.
func (p *Pairing) newestBy(ctx context.Context, at StoredTime) (field.Time, bool, error) {
	latest, cutoff := at.Run, p.Stored.asOf.cutoff(at.Valid())
	if p.previous {
		latest--
	}
	if p.known && p.asked == latest && p.cutoff.Equal(cutoff) {
		return p.answer, p.found, nil
	}
	p.known, p.found = false, false
	for run, err := range p.Stored.RunsBackward(ctx, latest) {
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

// RunsFor returns the stored runs that go with some stored times, ascending.
func (p *Pairing) RunsFor(ctx context.Context, storedTimes []StoredTime) (runs []field.Time, _ error) {
	for _, at := range storedTimes {
		run, found, err := p.newestBy(ctx, at)
		if err != nil {
			return nil, err
		}
		if found && (runs == nil || runs[len(runs)-1] != run) {
			runs = append(runs, run)
		}
	}
	return small.Distinct(runs), nil
}

// Survey notes the members, levels and grids that an input has at the selected times. It refuses an input that has no
// fields then.
func (t *TimeFinder) Survey(ctx context.Context, s *Source) error {
	if !t.grouped {
		s.answerForAnyTime()
	} else if s.View.Climate.Attribute() != t.view.Climate.Attribute() && !s.Static {
		return fault.Invalid.Errorf("the request reads a climatology by its groups, which pair only with those of one like it; give time to read it at valid times")
	}
	first, last := t.ValidRange()
	for i, at := range t.StoredTimes {
		ahead := field.MinTime
		if !t.scattered() {
			ahead = t.StoredTimes[min(len(t.StoredTimes), i+analysisBatch)-1].Valid()
		}
		found, err := s.trackAt(ctx, Sample{StoredTime: at}, ahead)
		if err != nil {
			return err
		}
		if spans := found.endingAt(at.Valid()); len(spans) > 0 {
			s.Note(spans[0].Holding)
		}
	}
	if s.Noted == nil {
		return fault.NotFound.Errorf("%s has no %s, %s, at the request's times, which are from %s to %s", s.View.Title(), s.Name, s.View.Pairing, first, last)
	}
	return nil
}

// ValidRange returns the first and the last of the selected valid times.
func (t *TimeFinder) ValidRange() (first, last field.Time) {
	first, last = field.MaxTime, field.MinTime
	for _, at := range t.StoredTimes {
		first, last = min(first, at.Valid()), max(last, at.Valid())
	}
	return first, last
}

// LongestPeriod returns the longest period of any column at any selected time.
func (t *TimeFinder) LongestPeriod() (longest field.Seconds) {
	for _, c := range t.Columns {
		longest = max(longest, slices.Max(c.Periods))
	}
	return longest
}

// borrowPeriods gives periods to a column whose only sums, means or extremes come from other datasets, as in t2m *
// gfs.tp. It takes the period asked for, or else those of the request's first variable that has periods, or else the
// input's own.
func (t *TimeFinder) borrowPeriods(ctx context.Context, c *ColumnTimes) error {
	hasPeriods := func(s *Source) bool { return s.Statistic != field.Instant }
	own := func(c *ColumnTimes) bool { return slices.ContainsFunc(c.Own, hasPeriods) }
	if own(c) || !c.Spanned() {
		return nil
	}
	lender, in := slices.IndexFunc(t.Columns, own), c.Inputs[slices.IndexFunc(c.Inputs, hasPeriods)]
	for i, at := range t.StoredTimes {
		switch {
		case c.Periods[i] == Absent:
		case t.Rule.Asked != 0:
			c.Periods[i] = t.Rule.Asked
		case lender >= 0:
			c.Periods[i] = t.Columns[lender].Periods[i]
		default:
			found, err := in.trackAt(ctx, Sample{StoredTime: at}, field.MinTime)
			if err != nil {
				return err
			}
			c.Periods[i] = (&ColumnTimes{Own: []*Source{in}}).periodAt([]*track{found}, at.Valid(), t.Rule)
		}
	}
	return nil
}

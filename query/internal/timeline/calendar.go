package timeline

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// ResultTime is a time of the result: a stored time, or a span of stored times that is labelled by its end.
type ResultTime struct {
	StoredTime
	Number     int // among the calendar's result times
	Series     int
	First, end int           // the range of Calendar.StoredTimes that it covers
	Length     field.Seconds // of a span
}

// Calendar arranges the times of a result along an outer and an inner dimension. Those are run and lead for a forecast.
// A timeline, which is an analysis or the best of all runs, has valid time as its outer dimension and an inner one of
// length 1.
type Calendar struct {
	StoredTimes []StoredTime
	Series      []Series
	ResultTimes []ResultTime
	Rule        PeriodRule
	Over        *Over
	// Groups, if not nil, label the result in place of its times, as month and hour do. The outer dimension then goes
	// through all their combinations, with the last changing fastest.
	Groups []GroupAxis
	// Climate is set if they are the groups of a climatology.
	Climate *Climate
	// Spans is set if the result times are the ends of spans, from this request's over or an earlier one's. If Dated is
	// set, the result also shows each span's date.
	Spans *Spans
	Dated bool

	Timeline             bool
	Timeless             bool // of static fields that came without a time
	Scattered            bool
	backtest             bool // as_of is relative, so each valid time has its own cutoff
	oneTime              bool // a single valid time was asked for, so each run has a lead of its own
	Outer, Inner         int
	DropOuter, DropInner bool
	Leads                []field.Seconds    // the inner axis, if the runs share one
	index                []int32            // into ResultTimes for each position, or -1; nil if they are in order
	seriesOf             map[field.Time]int // by run; made on first use
}

// maxResultTimes bounds runs times leads.
const maxResultTimes = 1 << 22

// Calendar lays the selected times out. All inputs of the columns must be known by now.
func (t *TimeFinder) Calendar(ctx context.Context) (*Calendar, error) {
	c := &Calendar{StoredTimes: t.StoredTimes, Series: t.series, Rule: t.Rule, Over: t.Over, Timeline: t.isTimeline() && !t.Timeless, Timeless: t.Timeless, Scattered: t.scattered()}
	c.backtest = t.view.asOf.relative != nil
	if t.Timeless && t.Over != nil {
		return nil, fault.Invalid.Keyf("over", "%s is a static field, which has no times", t.view.Sources[0].FullName)
	}
	if t.Over != nil {
		if err := t.Over.assign(t.Columns); err != nil {
			return nil, err
		}
		c.Spans = &t.Over.Spans
	} else if r := t.view.result; r != nil && t.view.Step == 0 {
		c.Spans, c.Dated = r.calendar.Spans, r.calendar.Dated
	}
	for _, column := range t.Columns {
		if err := t.borrowPeriods(ctx, column); err != nil {
			return nil, err
		}
	}
	if err := c.makeResultTimes(t); err != nil {
		return nil, err
	}
	if c.Over != nil {
		if err := c.surround(ctx, t); err != nil {
			return nil, err
		}
	}
	if err := c.layOut(t); err != nil {
		return nil, err
	}
	if t.grouped {
		t.view.Climate.label(c)
	}
	// A dimension that the request before has dropped from its array stays dropped.
	if r := t.view.result; r != nil {
		c.DropOuter, c.DropInner = c.DropOuter || r.calendar.DropOuter && c.Outer == 1, c.DropInner || r.calendar.DropInner && c.Inner == 1
	}
	return c, nil
}

func (c *Calendar) layOut(t *TimeFinder) error {
	c.oneTime = t.oneTime || c.Over == nil && t.view.result != nil && t.view.result.calendar.oneTime
	oneTime, oneLead, o := c.oneTime, t.oneLead, c.Over
	switch {
	case c.Timeless:
		c.Outer, c.Inner, c.DropOuter, c.DropInner = 1, 1, true, true
		return nil
	case c.Timeline:
		c.Outer, c.Inner, c.DropInner = len(c.ResultTimes), 1, true
		c.DropOuter = oneTime || t.oneRun()
		c.keepListedOrder(&t.timeKeys)
		return nil
	case oneTime:
		c.Inner = 1
	case t.leads.Names() && o == nil:
		c.Leads = t.leads.Values
	default:
		c.Leads = make([]field.Seconds, len(c.ResultTimes))
		for i := range c.ResultTimes {
			c.Leads[i] = c.ResultTimes[i].Lead
		}
		if len(c.Series) > 1 {
			c.Leads = slices.Clone(small.Distinct(c.Leads))
		}
	}
	c.Outer, c.Inner = len(c.Series), max(1, len(c.Leads))
	c.DropOuter, c.DropInner = t.oneRun(), oneTime || oneLead
	if c.Outer*c.Inner > maxResultTimes {
		return fault.TooLarge.Keyf("run", "%d runs by %d leads are more than the limit of %d times", c.Outer, c.Inner, maxResultTimes)
	}
	if len(c.ResultTimes) != c.Outer*c.Inner || !slices.IsSorted(c.Leads) {
		c.indexByLead()
	}
	return nil
}

func (c *Calendar) makeResultTimes(t *TimeFinder) error {
	if c.Over == nil {
		c.ResultTimes = make([]ResultTime, len(c.StoredTimes))
		for index, s := range c.Series {
			for i := s.First; i < s.end; i++ {
				c.ResultTimes[i] = ResultTime{StoredTime: c.StoredTimes[i], Number: i, Series: index, First: i, end: i + 1}
			}
		}
		return nil
	}
	for index, s := range c.Series {
		if s.First == s.end {
			continue
		}
		end := t.times.To
		if !c.Timeline {
			end = min(end, s.Run.Add(t.leads.To))
		}
		c.ResultTimes = c.Over.resultTimes(c.ResultTimes, c.StoredTimes, index, s, c.origin(t, s), end)
	}
	if len(c.ResultTimes) == 0 {
		return fault.NotFound.Keyf("over", "no span holds any of the selected times, which end at %s; a span leaves out its start",
			c.StoredTimes[len(c.StoredTimes)-1].Valid())
	}
	return nil
}

// origin returns a time in the first day of a series: where the selection starts, or else the data.
func (c *Calendar) origin(t *TimeFinder, s Series) field.Time {
	origin := field.MinTime
	if t.times.HasFrom {
		origin = t.times.From
	}
	if !c.Timeline {
		if t.leads.HasFrom {
			return max(origin, s.Run.Add(t.leads.From))
		}
		return max(origin, s.Run)
	}
	if origin == field.MinTime {
		var longest field.Seconds
		for _, column := range t.Columns {
			longest = max(longest, column.Periods[s.First])
		}
		origin = c.StoredTimes[s.First].Valid().Add(-longest)
	}
	return origin
}

func (c *Calendar) keepListedOrder(w *timeKeys) {
	listed := w.times.Values
	if listed == nil {
		listed = w.runs.Values
	}
	if c.Over != nil || len(listed) != len(c.ResultTimes) || slices.IsSorted(listed) {
		return
	}
	for _, valid := range listed {
		i, _ := slices.BinarySearchFunc(c.ResultTimes, valid, func(m ResultTime, t field.Time) int { return cmp.Compare(m.Valid(), t) })
		c.index = append(c.index, int32(i))
	}
}

func (c *Calendar) indexByLead() {
	position := make(map[field.Seconds]int, len(c.Leads))
	for i, lead := range c.Leads {
		position[lead] = i
	}
	c.index = slices.Repeat([]int32{-1}, c.Outer*c.Inner)
	for i := range c.ResultTimes {
		c.index[c.ResultTimes[i].Series*c.Inner+position[c.ResultTimes[i].Lead]] = int32(i)
	}
}

// At returns the result time at a position, or nil where a run lacks a lead that others have.
func (c *Calendar) At(outer, inner int) *ResultTime {
	i := outer*c.Inner + inner
	if c.index != nil {
		if i = int(c.index[i]); i < 0 {
			return nil
		}
	}
	return &c.ResultTimes[i]
}

// Widest returns the largest number of stored times in a result time.
func (c *Calendar) Widest() int {
	most := 1
	for i := 0; c.Over != nil && i < len(c.ResultTimes); i++ {
		most = max(most, c.ResultTimes[i].end-c.ResultTimes[i].First)
	}
	return most
}

// InSeries returns the result times of one series.
func (c *Calendar) InSeries(series int) []ResultTime {
	first, _ := slices.BinarySearchFunc(c.ResultTimes, series, func(m ResultTime, series int) int { return m.Series - series })
	n := sort.Search(len(c.ResultTimes)-first, func(i int) bool { return c.ResultTimes[first+i].Series > series })
	return c.ResultTimes[first : first+n]
}

// FindIn returns the result time of a series at a valid time, or nil.
func (c *Calendar) FindIn(series int, valid field.Time) *ResultTime {
	i, found := slices.BinarySearchFunc(c.ResultTimes, valid, func(m ResultTime, t field.Time) int { return cmp.Or(m.Series-series, cmp.Compare(m.Valid(), t)) })
	if !found {
		return nil
	}
	return &c.ResultTimes[i]
}

// seriesFor returns the series that holds a run's result times.
func (c *Calendar) seriesFor(run field.Time) int {
	if len(c.Series) == 1 {
		return 0
	}
	if c.seriesOf == nil {
		c.seriesOf = make(map[field.Time]int, len(c.Series))
		for i, s := range c.Series {
			c.seriesOf[s.Run] = i
		}
	}
	return c.seriesOf[run]
}

// Find returns the result time of a sample, or nil if that is absent.
func (c *Calendar) Find(at Sample) *ResultTime {
	if at.Period == Absent {
		return nil
	}
	return c.FindIn(c.seriesFor(at.Run), at.Valid())
}

// resultTimesOf returns the result times of a run. In a timeline, each valid time counts as a run.
func (c *Calendar) resultTimesOf(run field.Time) []ResultTime {
	if c.Timeline {
		return c.ResultTimes[c.FindIn(0, run).Number:][:1]
	}
	return c.InSeries(c.seriesFor(run))
}

func (c *Calendar) leadBounds() (least, greatest field.Seconds) {
	if len(c.Leads) > 0 {
		return slices.Min(c.Leads), slices.Max(c.Leads)
	}
	leads := small.Collect(c.ResultTimes, func(m ResultTime) field.Seconds { return m.Lead })
	return slices.Min(leads), slices.Max(leads)
}

// ByValidTime returns a timeline that has each valid time of some calendars once, with the newest run that has it.
func ByValidTime(calendars []*Calendar) *Calendar {
	c := &Calendar{Timeline: true, Inner: 1, DropInner: true, DropOuter: true}
	for _, other := range calendars {
		c.ResultTimes, c.DropOuter = append(c.ResultTimes, other.ResultTimes...), c.DropOuter && other.oneTime
		c.Spans, c.Dated = other.Spans, other.Dated
	}
	slices.SortFunc(c.ResultTimes, func(a, b ResultTime) int { return cmp.Or(cmp.Compare(a.Valid(), b.Valid()), cmp.Compare(b.Run, a.Run)) })
	c.ResultTimes = slices.CompactFunc(c.ResultTimes, func(a, b ResultTime) bool { return a.Valid() == b.Valid() })
	for i, m := range c.ResultTimes {
		c.ResultTimes[i], c.StoredTimes = ResultTime{StoredTime: m.StoredTime, Number: i, First: i, end: i + 1}, append(c.StoredTimes, m.StoredTime)
	}
	c.Outer, c.Series = len(c.ResultTimes), []Series{{end: len(c.ResultTimes)}}
	return c
}

package query

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"isotach/fault"
	"isotach/field"
)

// moment is a time of the result: a tick, or a span of ticks that is labelled by its end.
type moment struct {
	tick
	number     int // among the calendar's moments
	series     int
	first, end int           // its ticks
	length     field.Seconds // of a span
}

// calendar lays a result's moments out along its outer and inner dimension: run and lead for a
// forecast, and valid time alone for a timeline.
type calendar struct {
	ticks   []tick
	series  []series
	moments []moment
	rule    periodRule
	over    *over

	timeline             bool
	timeless             bool // of static fields that came without a time
	scattered            bool
	backtest             bool // each time has a cutoff of its own
	oneTime              bool // was asked for, so that each run has a lead of its own
	outer, inner         int
	dropOuter, dropInner bool
	leads                []field.Seconds    // the inner axis, if the runs share one
	index                []int32            // of the moment in each place, or -1; nil if they are in order
	seriesOf             map[field.Time]int // by run; made on first use
}

// maxMoments bounds runs times leads.
const maxMoments = 1 << 22

// calendar lays the selected times out. All inputs of the columns must be known by now.
func (t *ticker) calendar(ctx context.Context) (*calendar, error) {
	c := &calendar{ticks: t.ticks, series: t.series, rule: t.rule, over: t.over, timeline: t.isTimeline() && !t.timeless, timeless: t.timeless, scattered: t.scattered()}
	c.backtest = t.view.asOf.relative != nil
	if t.timeless && t.over != nil {
		return nil, fault.Invalid.Keyf("over", "%s is a static field, which has no times", t.view.sources[0].fullName)
	}
	for _, column := range t.columns {
		if err := t.borrowPeriods(ctx, column); err != nil {
			return nil, err
		}
	}
	if err := c.makeMoments(t); err != nil {
		return nil, err
	}
	if c.over != nil {
		if err := c.surround(ctx, t); err != nil {
			return nil, err
		}
	}
	if err := c.layOut(t); err != nil {
		return nil, err
	}
	// What the request before has dropped stays dropped.
	if r := t.view.result; r != nil {
		c.dropOuter, c.dropInner = c.dropOuter || r.calendar.dropOuter && c.outer == 1, c.dropInner || r.calendar.dropInner && c.inner == 1
	}
	return c, nil
}

func (c *calendar) layOut(t *ticker) error {
	c.oneTime = t.oneTime || c.over == nil && t.view.result != nil && t.view.result.calendar.oneTime
	oneTime, oneLead, o := c.oneTime, t.oneLead, c.over
	switch {
	case c.timeless:
		c.outer, c.inner, c.dropOuter, c.dropInner = 1, 1, true, true
		return nil
	case c.timeline:
		c.outer, c.inner, c.dropInner = len(c.moments), 1, true
		c.dropOuter = oneTime || t.oneRun()
		c.keepListedOrder(&t.when)
		return nil
	case oneTime:
		c.inner = 1
	case t.leads.names() && o == nil:
		c.leads = t.leads.values
	default:
		c.leads = make([]field.Seconds, len(c.moments))
		for i := range c.moments {
			c.leads[i] = c.moments[i].lead
		}
		if len(c.series) > 1 {
			c.leads = slices.Clone(distinct(c.leads))
		}
	}
	c.outer, c.inner = len(c.series), max(1, len(c.leads))
	c.dropOuter, c.dropInner = t.oneRun(), oneTime || oneLead
	if c.outer*c.inner > maxMoments {
		return fault.TooLarge.Keyf("run", "%d runs by %d leads are more than the limit of %d times", c.outer, c.inner, maxMoments)
	}
	if len(c.moments) != c.outer*c.inner || !slices.IsSorted(c.leads) {
		c.indexByLead()
	}
	return nil
}

func (c *calendar) makeMoments(t *ticker) error {
	if c.over == nil {
		c.moments = make([]moment, len(c.ticks))
		for index, s := range c.series {
			for i := s.first; i < s.end; i++ {
				c.moments[i] = moment{tick: c.ticks[i], number: i, series: index, first: i, end: i + 1}
			}
		}
		return nil
	}
	for index, s := range c.series {
		if s.first == s.end {
			continue
		}
		end := t.times.to
		if !c.timeline {
			end = min(end, s.run.Add(t.leads.to))
		}
		c.moments = c.over.spans(c.moments, c.ticks, index, s, c.origin(t, s), end)
	}
	if len(c.moments) == 0 {
		return fault.NotFound.Keyf("over", "no span holds any of the selected times, which end at %s; a span leaves out its start",
			c.ticks[len(c.ticks)-1].valid())
	}
	return nil
}

// origin returns a time in the first day of a series: where the selection starts, or else the data.
func (c *calendar) origin(t *ticker, s series) field.Time {
	origin := field.MinTime
	if t.times.hasFrom {
		origin = t.times.from
	}
	if !c.timeline {
		if t.leads.hasFrom {
			return max(origin, s.run.Add(t.leads.from))
		}
		return max(origin, s.run)
	}
	if origin == field.MinTime {
		var longest field.Seconds
		for _, column := range t.columns {
			longest = max(longest, column.periods[s.first])
		}
		origin = c.ticks[s.first].valid().Add(-longest)
	}
	return origin
}

func (c *calendar) keepListedOrder(w *when) {
	listed := w.times.values
	if listed == nil {
		listed = w.runs.values
	}
	if c.over != nil || len(listed) != len(c.moments) || slices.IsSorted(listed) {
		return
	}
	for _, valid := range listed {
		i, _ := slices.BinarySearchFunc(c.moments, valid, func(m moment, t field.Time) int { return cmp.Compare(m.valid(), t) })
		c.index = append(c.index, int32(i))
	}
}

func (c *calendar) indexByLead() {
	position := make(map[field.Seconds]int, len(c.leads))
	for i, lead := range c.leads {
		position[lead] = i
	}
	c.index = slices.Repeat([]int32{-1}, c.outer*c.inner)
	for i := range c.moments {
		c.index[c.moments[i].series*c.inner+position[c.moments[i].lead]] = int32(i)
	}
}

// at returns the moment at a position, or nil where a run lacks a lead that others have.
func (c *calendar) at(outer, inner int) *moment {
	i := outer*c.inner + inner
	if c.index != nil {
		if i = int(c.index[i]); i < 0 {
			return nil
		}
	}
	return &c.moments[i]
}

// widest returns the largest number of ticks in a moment.
func (c *calendar) widest() int {
	most := 1
	for i := 0; c.over != nil && i < len(c.moments); i++ {
		most = max(most, c.moments[i].end-c.moments[i].first)
	}
	return most
}

// inSeries returns the moments of one series.
func (c *calendar) inSeries(series int) []moment {
	first, _ := slices.BinarySearchFunc(c.moments, series, func(m moment, series int) int { return m.series - series })
	n := sort.Search(len(c.moments)-first, func(i int) bool { return c.moments[first+i].series > series })
	return c.moments[first : first+n]
}

// findIn returns the moment of a series at a valid time, or nil.
func (c *calendar) findIn(series int, valid field.Time) *moment {
	i, found := slices.BinarySearchFunc(c.moments, valid, func(m moment, t field.Time) int { return cmp.Or(m.series-series, cmp.Compare(m.valid(), t)) })
	if !found {
		return nil
	}
	return &c.moments[i]
}

// seriesFor returns the series that holds a run's moments.
func (c *calendar) seriesFor(run field.Time) int {
	if len(c.series) == 1 {
		return 0
	}
	if c.seriesOf == nil {
		c.seriesOf = make(map[field.Time]int, len(c.series))
		for i, s := range c.series {
			c.seriesOf[s.run] = i
		}
	}
	return c.seriesOf[run]
}

// find returns the moment of a sample, or nil if that is absent.
func (c *calendar) find(at sample) *moment {
	if at.period == absent {
		return nil
	}
	return c.findIn(c.seriesFor(at.run), at.valid())
}

// momentsOf returns the moments of a run. In a timeline, each valid time counts as a run.
func (c *calendar) momentsOf(run field.Time) []moment {
	if c.timeline {
		return c.moments[c.findIn(0, run).number:][:1]
	}
	return c.inSeries(c.seriesFor(run))
}

func (c *calendar) leadBounds() (least, greatest field.Seconds) {
	if len(c.leads) > 0 {
		return slices.Min(c.leads), slices.Max(c.leads)
	}
	leads := collect(c.moments, func(m moment) field.Seconds { return m.lead })
	return slices.Min(leads), slices.Max(leads)
}

// byValidTime returns a timeline that has each valid time of some calendars once, with the newest run that has it.
func byValidTime(calendars []*calendar) *calendar {
	c := &calendar{timeline: true, inner: 1, dropInner: true, dropOuter: true}
	for _, other := range calendars {
		c.moments, c.dropOuter = append(c.moments, other.moments...), c.dropOuter && other.oneTime
	}
	slices.SortFunc(c.moments, func(a, b moment) int { return cmp.Or(cmp.Compare(a.valid(), b.valid()), cmp.Compare(b.run, a.run)) })
	c.moments = slices.CompactFunc(c.moments, func(a, b moment) bool { return a.valid() == b.valid() })
	for i, m := range c.moments {
		c.moments[i], c.ticks = moment{tick: m.tick, number: i, first: i, end: i + 1}, append(c.ticks, m.tick)
	}
	c.outer, c.series = len(c.moments), []series{{end: len(c.moments)}}
	return c
}

// byLead returns a calendar that has each lead once, as scores do. Its moments keep their numbers.
func (c *calendar) byLead() *calendar {
	leads := &calendar{outer: 1, dropOuter: true, over: c.over}
	leads.moments = slices.SortedStableFunc(slices.Values(c.moments), func(a, b moment) int { return a.lead.Compare(b.lead) })
	leads.moments = slices.CompactFunc(leads.moments, func(a, b moment) bool { return a.lead == b.lead })
	leads.leads, leads.inner = collect(leads.moments, func(m moment) field.Seconds { return m.lead }), len(leads.moments)
	leads.dropInner = c.dropInner && !c.timeline && leads.inner == 1
	return leads
}

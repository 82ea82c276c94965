package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
)

// moment is a time of the result: a tick, or a span of ticks that is labelled by its end.
type moment struct {
	tick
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
	outer, inner         int
	dropOuter, dropInner bool
	leads                []field.Seconds // the inner axis, if the runs share one
	index                []int32         // of the moment in each place, or -1; nil if they are in order
}

// maxMoments bounds runs times leads.
const maxMoments = 1 << 22

func newCalendar(ctx context.Context, t *ticker, o *over) (*calendar, error) {
	if timeless, err := t.view.isTimeless(ctx); timeless && !t.fillsStatics {
		return timelessCalendar(ctx, t, o)
	} else if err != nil {
		return nil, err
	}
	c := &calendar{rule: t.rule, over: o, timeline: t.view.Analysis() || t.word == bestRun}
	oneTime, oneLead := t.times.form == one, t.leads.form == one
	if o != nil {
		o.widen(t.when, c.timeline)
	}
	if err := t.find(ctx); err != nil {
		return nil, err
	}
	c.ticks, c.series, c.scattered = t.ticks, t.series, t.scattered()
	if err := c.makeMoments(t); err != nil {
		return nil, err
	}
	if o != nil {
		if err := c.surround(ctx, t); err != nil {
			return nil, err
		}
	}
	switch {
	case c.timeline:
		c.outer, c.inner, c.dropInner = len(c.moments), 1, true
		c.dropOuter = oneTime || t.oneRun()
		c.keepListedOrder(t.when)
		return c, nil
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
		return nil, fault.TooLarge.Keyf("run", "%d runs by %d leads are more than the limit of %d times", c.outer, c.inner, maxMoments)
	}
	if len(c.moments) != c.outer*c.inner || !slices.IsSorted(c.leads) {
		c.indexByLead()
	}
	return c, nil
}

func (c *calendar) makeMoments(t *ticker) error {
	if c.over == nil {
		c.moments = make([]moment, len(c.ticks))
		for index, s := range c.series {
			for i := s.first; i < s.end; i++ {
				c.moments[i] = moment{tick: c.ticks[i], series: index, first: i, end: i + 1}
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

// periodOf returns the period that a column's value covers, or absent.
func (c *calendar) periodOf(column *column, m *moment) field.Seconds {
	switch {
	case m == nil || c.over == nil && !column.spanned():
		return absent
	case c.over != nil:
		return m.length
	}
	return column.periods[m.first]
}

// widest returns the largest number of ticks in a moment.
func (c *calendar) widest() int {
	most := 1
	for i := 0; c.over != nil && i < len(c.moments); i++ {
		most = max(most, c.moments[i].end-c.moments[i].first)
	}
	return most
}

package query

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
)

// over is a statistic over spans of time.
type over struct {
	length    field.Seconds
	statistic field.Statistic
	zone      *time.Location
	offset    field.Seconds
	rolling   bool
	// single is set where one lead or time was asked for: that is the end of the only span.
	single bool
}

func parseOver(r *Request, zone *time.Location) (*over, error) {
	if r.Over == "" {
		if r.Rolling || r.Offset != "" {
			return nil, fault.Invalid.Keyf("over", "rolling and offset shape the spans of over, which is not given")
		}
		return nil, nil
	}
	length, statistic, ok := strings.Cut(r.Over, ":")
	if !ok || statistic == "" {
		return nil, fault.Invalid.Keyf("over", "%q is not a span and a statistic, such as 24h:max", r.Over)
	}
	o := &over{zone: zone, rolling: r.Rolling}
	var err error
	if o.length, err = parseLength("over", length); err != nil {
		return nil, err
	}
	if o.statistic, err = oneOf("over", field.Statistic(strings.TrimSpace(statistic)), field.Sum, field.Mean, field.Min, field.Max); err != nil {
		return nil, err
	}
	if r.Offset != "" {
		if o.rolling {
			return nil, fault.Invalid.Keyf("offset", "rolling spans end at every time, so they take no offset")
		}
		o.offset, err = field.ParseSeconds(string(r.Offset))
	}
	return o, blame("offset", err)
}

// widen turns a single lead or time into the range of the span that ends there.
func (o *over) widen(w *when, timeline bool) {
	switch {
	case w.times.form == one:
		w.times = choice[field.Time]{form: between, from: w.times.to.Add(-o.length), to: w.times.to}
	case w.leads.form == one && !timeline:
		w.leads = choice[field.Seconds]{form: between, from: w.leads.to - o.length, to: w.leads.to}
	default:
		return
	}
	o.single = true
}

// boundary returns the start of the nth span after a midnight. Whole days follow the zone's clock.
func (o *over) boundary(midnight time.Time, n int64) field.Time {
	if o.length%field.Day != 0 {
		return field.TimeOf(midnight).Add(o.offset + field.Seconds(n)*o.length)
	}
	year, month, day := midnight.Date()
	return field.TimeOf(time.Date(year, month, day+int(n*int64(o.length/field.Day)), 0, 0, int(o.offset), 0, o.zone))
}

// spans appends a moment for each span that holds some of a series' ticks. origin lies in the first day.
func (o *over) spans(moments []moment, ticks []tick, index int, s series, origin, singleEnd field.Time) []moment {
	after := func(t field.Time) int {
		i, _ := slices.BinarySearchFunc(ticks[s.first:s.end], t+1, func(k tick, t field.Time) int { return cmp.Compare(k.valid(), t) })
		return s.first + i
	}
	add := func(start, end field.Time) int {
		m := moment{series: index, length: field.Seconds(end - start), first: after(start), end: after(end)}
		if m.first < m.end {
			run := ticks[m.end-1].run
			m.tick = tick{run, field.Seconds(end - run)}
			moments = append(moments, m)
		}
		return m.end
	}
	switch {
	case o.single:
		add(singleEnd.Add(-o.length), singleEnd)
	case o.rolling:
		for _, t := range ticks[s.first:s.end] {
			add(t.valid().Add(-o.length), t.valid())
		}
	default:
		year, month, day := origin.UTC().In(o.zone).Date()
		midnight := time.Date(year, month, day, 0, 0, 0, 0, o.zone)
		zero := o.boundary(midnight, 0)
		for i := after(zero); i < s.end; {
			valid := ticks[i].valid()
			n := max(0, int64(valid-zero)/int64(o.length)-1)
			for o.boundary(midnight, n+1) < valid {
				n++
			}
			i = add(o.boundary(midnight, n), o.boundary(midnight, n+1))
		}
	}
	return moments
}

// piece is a value that goes into a span.
type piece struct {
	sample
	weight float64
}

// sample is a column's value at one tick, for one period.
type sample struct {
	tick
	period field.Seconds
}

// pieces appends what goes into the column's value for a span, in order of time. It appends nothing
// if the span is incomplete. With whole, the span is asked of the run as one period.
func (o *over) pieces(pieces []piece, c *column, cal *calendar, m *moment, whole bool) []piece {
	start, end := m.valid().Add(-m.length), m.valid()
	if !c.spanned() {
		if c.rhythm == nil || c.rhythm.series != m.series {
			c.rhythm = newRhythm(c, cal, m.series)
		}
		return c.rhythm.pieces(pieces, start, end, o.statistic)
	}
	before, covered := len(pieces), end
	adds := o.statistic == field.Sum || o.statistic == field.Mean
	for i := m.end - 1; i >= m.first; i-- {
		t, period := cal.ticks[i], c.periods[i]
		if period == absent || t.valid().Add(-period) < start || adds && t.valid() > covered {
			continue
		}
		if t.valid() < covered {
			break
		}
		weight := 1.0
		if o.statistic == field.Mean {
			weight = float64(period) / float64(m.length)
		}
		pieces = append(pieces, piece{sample{t, period}, weight})
		covered = min(covered, t.valid().Add(-period))
	}
	switch {
	case covered != start:
		return pieces[:before]
	case whole:
		return append(pieces[:before], piece{sample{m.tick, m.length}, 1})
	}
	slices.Reverse(pieces[before:])
	return pieces
}

// rhythm knows the times at which a column has instants in a series, and where some are missing.
type rhythm struct {
	series int
	ticks  []tick
	// steps[i] is the time that tick i stands for: the usual step that leads to it.
	steps []field.Seconds
	// holes[i] counts the intervals before tick i in which times are missing.
	holes []int32
}

// newRhythm tells a hole from a change of step: a hole is longer than the steps both before and after it.
func newRhythm(c *column, cal *calendar, index int) *rhythm {
	r := &rhythm{series: index}
	for i := cal.series[index].first; i < cal.series[index].end; i++ {
		if c.periods[i] != absent {
			r.ticks = append(r.ticks, cal.ticks[i])
		}
	}
	n := len(r.ticks)
	r.steps, r.holes = make([]field.Seconds, n), make([]int32, n)
	const none = field.Seconds(math.MaxInt64)
	later := make([]field.Seconds, n) // the shortest interval after each
	for i, shortest := n-1, none; i > 0; i-- {
		later[i] = shortest
		shortest = min(shortest, r.interval(i))
	}
	for i, earlier := 1, none; i < n; i++ {
		usual := max(earlier, later[i])
		// The first and the last interval have one side, on which the step may have changed further off.
		switch {
		case n == 2:
		case i == 1:
			usual = r.interval(2)
		case i == n-1:
			usual = r.steps[i-1]
		}
		r.steps[i], r.holes[i] = r.interval(i), r.holes[i-1]
		// Months and radar scans vary a little in length.
		if usual != none && 2*r.steps[i] >= 3*usual {
			r.steps[i] = usual
			r.holes[i]++
		}
		earlier = min(earlier, r.interval(i))
	}
	if n > 1 {
		r.steps[0] = r.steps[1]
	}
	return r
}

func (r *rhythm) interval(i int) field.Seconds {
	return field.Seconds(r.ticks[i].valid() - r.ticks[i-1].valid())
}

func (r *rhythm) pieces(pieces []piece, start, end field.Time, statistic field.Statistic) []piece {
	compare := func(k tick, t field.Time) int { return cmp.Compare(k.valid(), t) }
	first, _ := slices.BinarySearchFunc(r.ticks, start+1, compare)
	after, _ := slices.BinarySearchFunc(r.ticks, end+1, compare)
	if last := after - 1; first > last || r.holes[last] != r.holes[first] ||
		r.ticks[first].valid().Add(-r.steps[first]) > start ||
		r.ticks[last].valid().Add(r.steps[min(after, len(r.steps)-1)]) <= end {
		return pieces
	}
	var total field.Seconds
	for _, step := range r.steps[first:after] {
		total += step
	}
	for i := first; i < after; i++ {
		weight := 1.0
		if statistic == field.Mean {
			weight = float64(r.steps[i]) / float64(total)
		}
		pieces = append(pieces, piece{sample{tick: r.ticks[i]}, weight})
	}
	return pieces
}

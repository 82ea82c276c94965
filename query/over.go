package query

import (
	"cmp"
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

// integral is the mean over a span times its hours. It turns a power into an energy.
const integral field.Statistic = "integral"

// adds reports whether the statistic is a weighted sum, and not an extreme.
func (o *over) adds() bool { return o.statistic != field.Max && o.statistic != field.Min }

// weight returns how much a value counts in a span, if it stands for a share of it.
func (o *over) weight(share float64, span field.Seconds) float64 {
	switch o.statistic {
	case field.Mean:
		return share
	case integral:
		return share * span.Hours()
	}
	return 1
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
	if o.statistic, err = oneOf("over", field.Statistic(strings.TrimSpace(statistic)), field.Sum, field.Mean, field.Min, field.Max, integral); err != nil {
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
		m := moment{number: len(moments), series: index, length: field.Seconds(end - start), first: after(start), end: after(end)}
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
	// step is the time that the value stands for: its period, or the usual step that leads to an instant.
	step field.Seconds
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
		return c.rhythm.pieces(pieces, start, end, o)
	}
	before, covered := len(pieces), end
	for i := m.end - 1; i >= m.first; i-- {
		t, period := cal.ticks[i], c.periods[i]
		if period == absent || t.valid().Add(-period) < start || o.adds() && t.valid() > covered {
			continue
		}
		if t.valid() < covered {
			break
		}
		pieces = append(pieces, piece{sample{t, period}, o.weight(float64(period)/float64(m.length), m.length), period})
		covered = min(covered, t.valid().Add(-period))
	}
	switch {
	case covered != start:
		return pieces[:before]
	case whole:
		return append(pieces[:before], piece{sample{m.tick, m.length}, 1, m.length})
	}
	slices.Reverse(pieces[before:])
	return pieces
}

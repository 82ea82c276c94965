package timeline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/query/request"
)

// Over is a statistic over spans of time.
type Over struct {
	Length    field.Seconds
	Statistic field.Statistic
	zone      *time.Location
	offset    field.Seconds
	Rolling   bool
	// Single is set where one lead or time was asked for: that is the end of the only span.
	Single bool
}

// Integral is the mean over a span times its hours. It turns a power into an energy.
const Integral field.Statistic = "integral"

// Adds reports whether the statistic is a weighted sum, and not an extreme.
func (o *Over) Adds() bool { return o.Statistic != field.Max && o.Statistic != field.Min }

// Weight returns how much a value counts in a span, if it stands for a share of it.
func (o *Over) weight(share float64, span field.Seconds) float64 {
	switch o.Statistic {
	case field.Mean:
		return share
	case Integral:
		return share * span.Hours()
	}
	return 1
}

func ParseOver(r *request.Request, zone *time.Location) (*Over, error) {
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
	o := &Over{zone: zone, Rolling: r.Rolling}
	var err error
	if o.Length, err = parseLength("over", length); err != nil {
		return nil, err
	}
	if o.Statistic, err = request.OneOf("over", field.Statistic(strings.TrimSpace(statistic)), field.Sum, field.Mean, field.Min, field.Max, Integral); err != nil {
		return nil, err
	}
	if r.Offset != "" {
		if o.Rolling {
			return nil, fault.Invalid.Keyf("offset", "rolling spans end at every time, so they take no offset")
		}
		o.offset, err = field.ParseSeconds(string(r.Offset))
	}
	return o, fault.Blame("offset", err)
}

// widen turns a single lead or time into the range of the span that ends there.
func (o *Over) widen(w *timeKeys, timeline bool) {
	switch {
	case w.times.Form == request.OneValue:
		w.times = request.Choice[field.Time]{Form: request.ValueRange, From: w.times.To.Add(-o.Length), To: w.times.To}
	case w.leads.Form == request.OneValue && !timeline:
		w.leads = request.Choice[field.Seconds]{Form: request.ValueRange, From: w.leads.To - o.Length, To: w.leads.To}
	default:
		return
	}
	o.Single = true
}

// boundary returns the start of the nth span after a midnight. Whole days follow the zone's clock.
func (o *Over) boundary(midnight time.Time, n int64) field.Time {
	if o.Length%field.Day != 0 {
		return field.TimeOf(midnight).Add(o.offset + field.Seconds(n)*o.Length)
	}
	year, month, day := midnight.Date()
	return field.TimeOf(time.Date(year, month, day+int(n*int64(o.Length/field.Day)), 0, 0, int(o.offset), 0, o.zone))
}

// spans appends a result time for each span that holds some of a series' stored times. origin lies in the first day.
func (o *Over) spans(resultTimes []ResultTime, storedTimes []StoredTime, index int, s Series, origin, singleEnd field.Time) []ResultTime {
	after := func(t field.Time) int {
		i, _ := slices.BinarySearchFunc(storedTimes[s.First:s.end], t+1, func(k StoredTime, t field.Time) int { return cmp.Compare(k.Valid(), t) })
		return s.First + i
	}
	add := func(start, end field.Time) int {
		m := ResultTime{Number: len(resultTimes), Series: index, Length: field.Seconds(end - start), First: after(start), end: after(end)}
		if m.First < m.end {
			run := storedTimes[m.end-1].Run
			m.StoredTime = StoredTime{run, field.Seconds(end - run)}
			resultTimes = append(resultTimes, m)
		}
		return m.end
	}
	switch {
	case o.Single:
		add(singleEnd.Add(-o.Length), singleEnd)
	case o.Rolling:
		for _, t := range storedTimes[s.First:s.end] {
			add(t.Valid().Add(-o.Length), t.Valid())
		}
	default:
		year, month, day := origin.UTC().In(o.zone).Date()
		midnight := time.Date(year, month, day, 0, 0, 0, 0, o.zone)
		zero := o.boundary(midnight, 0)
		for i := after(zero); i < s.end; {
			valid := storedTimes[i].Valid()
			n := max(0, int64(valid-zero)/int64(o.Length)-1)
			for o.boundary(midnight, n+1) < valid {
				n++
			}
			i = add(o.boundary(midnight, n), o.boundary(midnight, n+1))
		}
	}
	return resultTimes
}

// Contribution is a value that goes into a span.
type Contribution struct {
	Sample
	Weight float64
	// step is the time that the value stands for: its period, or the usual step that leads to an instant.
	step field.Seconds
}

// Sample is a column's value at one stored time, for one period.
type Sample struct {
	StoredTime
	Period field.Seconds
}

// Contributions appends what goes into the column's value for a span, in order of time. It appends nothing
// if the span is incomplete. With whole, the span is asked of the run as one period.
func (o *Over) Contributions(contributions []Contribution, c *ColumnTimes, cal *Calendar, m *ResultTime, whole bool) []Contribution {
	start, end := m.Valid().Add(-m.Length), m.Valid()
	if !c.Spanned() {
		if c.stepPattern == nil || c.stepPattern.series != m.Series {
			c.stepPattern = newStepPattern(c, cal, m.Series)
		}
		return c.stepPattern.contributions(contributions, start, end, o)
	}
	before, covered := len(contributions), end
	for i := m.end - 1; i >= m.First; i-- {
		t, period := cal.StoredTimes[i], c.Periods[i]
		if period == Absent || t.Valid().Add(-period) < start || o.Adds() && t.Valid() > covered {
			continue
		}
		if t.Valid() < covered {
			break
		}
		contributions = append(contributions, Contribution{Sample{t, period}, o.weight(float64(period)/float64(m.Length), m.Length), period})
		covered = min(covered, t.Valid().Add(-period))
	}
	switch {
	case covered != start:
		return contributions[:before]
	case whole:
		return append(contributions[:before], Contribution{Sample{m.StoredTime, m.Length}, 1, m.Length})
	}
	slices.Reverse(contributions[before:])
	return contributions
}

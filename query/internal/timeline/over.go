package timeline

import (
	"maps"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/request"
	"isotach/query/stats"
)

// Over is some statistics over spans of time.
type Over struct {
	Spans
	// statistics are by column. Those of request.AllColumns are for each column that has none of its own.
	statistics map[string][]field.Statistic
}

// The statistics over spans, besides those that fields are stored with, deviations and quantiles.
const (
	// Integral is the mean over a span times its hours. It turns a power into an energy.
	Integral field.Statistic = "integral"
	// Hours is how long a condition holds, and First when it first does.
	Hours     field.Statistic = "hours"
	First     field.Statistic = "first"
	TimeOfMax field.Statistic = "time_of_max"
	TimeOfMin field.Statistic = "time_of_min"
)

var namedStatistics = []field.Statistic{field.Sum, field.Mean, field.Min, field.Max, Integral, TimeOfMax, TimeOfMin, First, Hours}

// picks reports whether a statistic looks for one of the values, whose periods may then overlap.
func picks(statistic field.Statistic) bool {
	return statistic == field.Min || statistic == field.Max || statistic == TimeOfMax || statistic == TimeOfMin || statistic == First
}

// averages reports whether a statistic counts each value by the time that it stands for.
func averages(statistic field.Statistic) bool {
	return statistic == field.Mean || statistic == Integral || statistic == Hours
}

// weight returns the factor of a value in a statistic over a span. share is the part of the span that the value stands for.
func weight(statistic field.Statistic, share float64, span field.Seconds) float64 {
	switch statistic {
	case field.Mean:
		return share
	case Integral, Hours:
		return share * span.Hours()
	}
	return 1
}

func parseOverStatistic(text string) (field.Statistic, error) {
	if statistic := field.Statistic(strings.ToLower(text)); slices.Contains(namedStatistics, statistic) {
		return statistic, nil
	}
	parsed, err := stats.Parse(text)
	switch {
	case err == nil && parsed.KeepsUnits():
		return field.Statistic(parsed.String()), nil
	case err != nil && strings.HasPrefix(text, "q"):
		return "", fault.Blame("over", err)
	}
	return "", fault.Invalid.Keyf("over", "%q is not known; choose from %s, std, median and quantiles such as q90", text,
		strings.Join(small.Collect(namedStatistics, func(s field.Statistic) string { return string(s) }), ", "))
}

// ParseOver returns nil for a request without that key.
func ParseOver(r *request.Request, zone *time.Location) (*Over, error) {
	if r.Over == "" {
		if r.Rolling || r.Offset != "" {
			return nil, fault.Invalid.Keyf("over", "rolling and offset shape the spans of over, which is not given")
		}
		return nil, nil
	}
	items, err := r.Over.Items()
	if err != nil {
		return nil, err
	}
	o := &Over{statistics: map[string][]field.Statistic{}}
	for i, item := range items {
		spans, err := parseSpanLength(item.Span)
		if err != nil {
			return nil, err
		}
		statistic, err := parseOverStatistic(item.Statistic)
		switch {
		case err != nil:
			return nil, err
		case i > 0 && spans != o.Spans:
			return nil, fault.Invalid.Keyf("over", "a result has one axis of time, so its spans cannot be both %s and %s; ask for each on its own", o.Name, spans.Name)
		case slices.Contains(o.statistics[item.Column], statistic):
			return nil, fault.Invalid.Keyf("over", "%s is listed twice", statistic)
		}
		o.Spans, o.statistics[item.Column] = spans, append(o.statistics[item.Column], statistic)
	}
	return o, o.align(r, zone)
}

// assign gives each column its statistics.
func (o *Over) assign(columns []*ColumnTimes) error {
	names := small.Collect(columns, func(c *ColumnTimes) string { return c.Name })
	for _, name := range slices.Sorted(maps.Keys(o.statistics)) {
		if name != request.AllColumns && !slices.Contains(names, name) {
			return fault.Invalid.Keyf("over", "%q is not among the variables, which are %s", name, fault.Summarise(names))
		}
	}
	for _, c := range columns {
		if c.Statistics = o.statistics[c.Name]; c.Statistics == nil {
			c.Statistics = o.statistics[request.AllColumns]
		}
		if c.Statistics == nil {
			return fault.Invalid.Keyf("over", `has no statistic for %s; give it one, or give one for all others under the name "*"`, c.Name)
		}
	}
	return nil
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

// SpanOf returns the length of a column's span. If one span covers all times, it starts where the column's own values do.
func (cal *Calendar) SpanOf(c *ColumnTimes, m *ResultTime) field.Seconds {
	for i := m.First; cal.Over.All && i < m.end; i++ {
		if c.Periods[i] != Absent {
			return field.Seconds(m.Valid()-cal.StoredTimes[i].Valid()) + c.Periods[i]
		}
	}
	return m.Length
}

// Contributions appends what goes into a statistic of the column over a span, in order of time. It appends nothing
// if the span is incomplete. With whole, the span is asked of the run as one period.
func (cal *Calendar) Contributions(contributions []Contribution, c *ColumnTimes, statistic field.Statistic, m *ResultTime, whole bool) []Contribution {
	length := cal.SpanOf(c, m)
	start, end := m.Valid().Add(-length), m.Valid()
	if !c.Spanned() {
		if c.stepPattern == nil || c.stepPattern.series != m.Series {
			c.stepPattern = newStepPattern(c, cal, m.Series)
		}
		if cal.Over.All && statistic != Integral && statistic != Hours {
			return c.stepPattern.all(contributions, end, statistic)
		}
		return c.stepPattern.contributions(contributions, start, end, statistic)
	}
	before, covered := len(contributions), end
	for i := m.end - 1; i >= m.First; i-- {
		t, period := cal.StoredTimes[i], c.Periods[i]
		if period == Absent || t.Valid().Add(-period) < start || !picks(statistic) && t.Valid() > covered {
			continue
		}
		if t.Valid() < covered {
			break
		}
		contributions = append(contributions, Contribution{Sample{t, period}, weight(statistic, float64(period)/float64(length), length), period})
		covered = min(covered, t.Valid().Add(-period))
	}
	switch {
	case covered != start || length == 0:
		return contributions[:before]
	case whole:
		return append(contributions[:before], Contribution{Sample{m.StoredTime, length}, 1, length})
	}
	slices.Reverse(contributions[before:])
	return contributions
}

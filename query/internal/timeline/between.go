package timeline

import (
	"sort"

	"isotach/field"
)

// Between says which samples give a column's value at some time. Count is 0 where there is no value.
type Between struct {
	// Samples holds the instant at that time, or the period that contains it, or the two instants on either side of it.
	Samples [2]Sample
	Count   int
}

// Part returns how far a time lies from the first of two samples towards the second.
func (b *Between) Part(t field.Time) float64 {
	return float64(t-b.Samples[0].Valid()) / float64(b.Samples[1].Valid()-b.Samples[0].Valid())
}

// Bracket returns a function that finds a column's samples for any time, in a calendar of one series. It finds none in a
// gap where stored times are missing.
func (c *Calendar) Bracket(column *ColumnTimes) func(field.Time) Between {
	var samples []Sample
	for i, at := range c.StoredTimes {
		if column.Periods[i] != Absent {
			samples = append(samples, Sample{at, column.Periods[i]})
		}
	}
	pattern, static, spanned := newStepPattern(column, c, 0), column.IsStatic(), column.Spanned()
	holes := pattern.holes[pattern.selected.From:]
	return func(t field.Time) Between {
		switch i := sort.Search(len(samples), func(i int) bool { return static || samples[i].Valid() >= t }); {
		case i == len(samples):
		case static || samples[i].Valid() == t || spanned && samples[i].Valid().Add(-samples[i].Period) < t:
			return Between{[2]Sample{samples[i]}, 1}
		case !spanned && i > 0 && holes[i] == holes[i-1]:
			return Between{[2]Sample{samples[i-1], samples[i]}, 2}
		}
		return Between{}
	}
}

// RunAt returns the run of the first stored time that is not before some time, or else of the last.
func (c *Calendar) RunAt(t field.Time) field.Time {
	return c.StoredTimes[sort.Search(len(c.StoredTimes)-1, func(i int) bool { return c.StoredTimes[i].Valid() >= t })].Run
}

// WithoutTimes returns the calendar of a result that has no time axis, as its places have times of their own.
func WithoutTimes() *Calendar {
	at := StoredTime{Run: field.Timeless}
	return &Calendar{
		StoredTimes: []StoredTime{at}, Series: []Series{{Run: at.Run, end: 1}}, ResultTimes: []ResultTime{{StoredTime: at, end: 1}},
		Timeless: true, Outer: 1, Inner: 1, DropOuter: true, DropInner: true,
	}
}

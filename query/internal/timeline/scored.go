package timeline

import (
	"cmp"
	"slices"
	"time"

	"isotach/field"
	"isotach/internal/small"
)

// ScoredBy says which result times get separate scores. If Run, Lead and Month are all unset, all times go into one score.
type ScoredBy struct {
	Run, Lead bool
	// Month is that of the valid time in Zone. Spanned is set if the values cover periods: one that ends at midnight
	// then belongs to the day before.
	Month, Spanned bool
	Zone           *time.Location
}

// Scored returns the calendar of scores, and for each of c's result times the position of its score there.
func (c *Calendar) Scored(by ScoredBy) (scores *Calendar, positions []int32) {
	scores, positions = &Calendar{Groups: []GroupAxis{}, Over: c.Over, Outer: 1, Inner: 1, DropInner: true}, make([]int32, len(c.ResultTimes))
	if by.Run {
		runs := labelsOf(c, positions, func(m *ResultTime) field.Time { return m.Run })
		scores.addGroup("run", small.Collect(runs, func(run field.Time) any { return run }))
	}
	if by.Month {
		months := labelsOf(c, positions, func(m *ResultTime) int32 {
			last := int64(m.Valid())
			if by.Spanned {
				last--
			}
			return int32(time.Unix(last, 0).In(by.Zone).Month())
		})
		scores.addGroup("month", small.Collect(months, func(month int32) any { return month }))
	}
	if by.Lead {
		scores.Leads = labelsOf(c, positions, func(m *ResultTime) field.Seconds { return m.Lead })
		scores.Inner = len(scores.Leads)
		scores.DropInner = c.DropInner && !c.Timeline && scores.Inner == 1
	}
	if scores.Outer*scores.Inner > maxResultTimes {
		return nil, nil
	}
	scores.index = slices.Repeat([]int32{-1}, scores.Outer*scores.Inner)
	for i, at := range positions {
		if scores.index[at] < 0 {
			scores.index[at] = int32(len(scores.ResultTimes))
			scores.ResultTimes = append(scores.ResultTimes, ResultTime{StoredTime: c.ResultTimes[i].StoredTime, Number: len(scores.ResultTimes)})
		}
	}
	return scores, positions
}

func (c *Calendar) addGroup(name string, labels []any) {
	c.Groups, c.Outer = append(c.Groups, GroupAxis{name, labels}), c.Outer*len(labels)
}

// labelsOf returns the distinct labels of the result times, ascending. It adds them to positions as a new innermost axis.
func labelsOf[T cmp.Ordered](c *Calendar, positions []int32, label func(*ResultTime) T) []T {
	all := make([]T, len(positions))
	for i := range all {
		all[i] = label(&c.ResultTimes[i])
	}
	labels := slices.Compact(slices.Sorted(slices.Values(all)))
	for i := range positions {
		at, _ := slices.BinarySearch(labels, all[i])
		positions[i] = positions[i]*int32(len(labels)) + int32(at)
	}
	return labels
}

// CommonPeriods returns the period of each score, given the periods of the times that go into it. It is Absent where
// they differ.
func (c *Calendar) CommonPeriods(positions []int32, periods []field.Seconds) []field.Seconds {
	common, seen := slices.Repeat([]field.Seconds{Absent}, len(c.ResultTimes)), make([]bool, len(c.ResultTimes))
	for i, period := range periods {
		switch at := c.index[positions[i]]; {
		case period == Absent:
		case !seen[at]:
			common[at], seen[at] = period, true
		case common[at] != period:
			common[at] = Absent
		}
	}
	return common
}

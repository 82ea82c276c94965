package timeline

import (
	"slices"

	"isotach/field"
)

// ColumnTimes is the times of one of a request's variables: those at which its inputs are stored, and their periods.
type ColumnTimes struct {
	Name string
	// Own are the inputs from the request's dataset, which decide the times. Inputs has those from other datasets too.
	Own, Inputs []*Source
	Derived     bool
	// Degree says how the values grow with their period: 1 for an amount, and 0 for an instant or a mean. An expression
	// may have any other, or NaN: see expr.Program.Degree.
	Degree float64

	// Periods holds, for each stored time of the calendar, the period of the column's value, or Absent.
	Periods     []field.Seconds
	around      []surroundings // for each series, the stored instants just outside the selected range
	stepPattern *stepPattern   // of the series last asked about
	// Statistics are those that the key over takes of it.
	Statistics []field.Statistic
	// Step is the shortest step between the values in a span. It is only set if some statistic depends on the step, and
	// sensitive is the first statistic that does.
	Step      field.Seconds
	sensitive field.Statistic
}

func (c *ColumnTimes) anyInput(test func(*Source) bool) bool {
	return slices.ContainsFunc(c.Inputs, test)
}

// Spanned reports whether the column's values cover periods.
func (c *ColumnTimes) Spanned() bool {
	return c.anyInput(func(s *Source) bool { return s.Statistic != field.Instant })
}

// IsStatic reports whether the column's values are the same at all times.
func (c *ColumnTimes) IsStatic() bool { return !c.anyInput(func(s *Source) bool { return !s.Static }) }

func (c *ColumnTimes) HasMembers() bool { return c.anyInput((*Source).HasMembers) }
func (c *ColumnTimes) HasLevels() bool {
	return c.anyInput(func(s *Source) bool { return !s.SingleLevel })
}

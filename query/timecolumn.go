package query

import (
	"slices"

	"isotach/field"
)

// column is the times of one of a request's variables: those at which its inputs are stored, and their periods.
type column struct {
	name string
	// own are the inputs from the request's dataset, which decide the times. inputs has those from other datasets too.
	own, inputs []*source
	derived     bool
	// degree says how the values grow with their period: 1 for an amount, 0 for an instant or a mean, else anything.
	degree float64

	// periods holds, for each tick of the calendar, the period of the column's value, or absent.
	periods []field.Seconds
	around  []surroundings // of each series, where a range cuts them
	rhythm  *rhythm        // of the series last asked about
	// step is that of the values in a span, where the statistic over it depends on their step.
	step field.Seconds
}

func (c *column) anyInput(test func(*source) bool) bool { return slices.ContainsFunc(c.inputs, test) }

// spanned reports whether the column's values cover periods.
func (c *column) spanned() bool {
	return c.anyInput(func(s *source) bool { return s.Statistic != field.Instant })
}

// isStatic reports whether the column's values are the same at all times.
func (c *column) isStatic() bool { return !c.anyInput(func(s *source) bool { return !s.Static }) }

func (c *column) hasMembers() bool { return c.anyInput((*source).hasMembers) }
func (c *column) hasLevels() bool  { return c.anyInput(func(s *source) bool { return !s.SingleLevel }) }

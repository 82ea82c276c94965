package timeline

import (
	"slices"

	"isotach/query/request"
)

// GroupAxis is a dimension that takes the place of run, lead and valid time in a result, as the month does in a climatology.
type GroupAxis struct {
	Name string
	// Labels are all of one type: int32, string, field.Time, or field.Seconds, which a table gives as NAME_hours.
	Labels []any
}

// GroupLabel returns the label that a position on the outer dimension has on one of the group axes.
func (c *Calendar) GroupLabel(axis, outer int) any {
	for _, inner := range c.Groups[axis+1:] {
		outer /= len(inner.Labels)
	}
	labels := c.Groups[axis].Labels
	return labels[outer%len(labels)]
}

// HasLabel reports whether name is an extra time coordinate of the result, such as "date" or "month".
func (c *Calendar) HasLabel(name string) bool {
	return c.Dated && name == request.DateLabel || slices.ContainsFunc(c.Groups, func(axis GroupAxis) bool { return axis.Name == name })
}

package tables

import (
	"slices"

	"isotach/grid"
)

// This file tells a client that writes rows back what they were read from.

// VariableName returns the full name of the variable whose values a column has. It is empty for a coordinate.
func (c *Column) VariableName() string {
	if c.Role != Value {
		return ""
	}
	return c.fullName
}

// Grids lists those that the table has rows on, the newest run's first.
func (t *Table) Grids() (grids []*grid.Grid) {
	for _, r := range slices.Backward(t.runs) {
		for _, on := range r.tables[t.Name] {
			grids = grid.With(grids, on.grid)
		}
	}
	return grids
}

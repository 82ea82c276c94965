// Package filter holds conditions that compare numeric columns with constants.
//
// Every value is a float64: times count seconds, and null is NaN. A condition has no negation, so one
// that is unknown in SQL's three-valued logic simply does not hold.
package filter

import (
	"math"
	"slices"
)

type operator uint8

const (
	all operator = iota
	some
	between
	among
	outside
	null
)

// Condition says which rows are wanted. It is immutable. The zero Condition always holds.
type Condition struct {
	operator operator
	column   int
	values   []float64 // ascending: the two ends of a range, or the members of a set
	parts    []Condition
}

// All holds where every part does.
func All(parts ...Condition) Condition { return Condition{operator: all, parts: parts} }

// Some holds where any part does. Without parts it never holds.
func Some(parts ...Condition) Condition { return Condition{operator: some, parts: parts} }

// Between includes both ends.
func Between(column int, from, to float64) Condition {
	return Condition{operator: between, column: column, values: []float64{from, to}}
}

// Among holds for the listed values.
func Among(column int, values ...float64) Condition {
	return Condition{operator: among, column: column, values: slices.Sorted(slices.Values(values))}
}

// Outside holds for all values but null and the listed ones.
func Outside(column int, values ...float64) Condition {
	return Condition{operator: outside, column: column, values: slices.Sorted(slices.Values(values))}
}

// Null holds where the value is missing.
func Null(column int) Condition { return Condition{operator: null, column: column} }

// Conjuncts returns conditions that together say the same, and of which none is an All.
func (c Condition) Conjuncts() []Condition {
	if c.operator != all {
		return []Condition{c}
	}
	var conjuncts []Condition
	for _, part := range c.parts {
		conjuncts = append(conjuncts, part.Conjuncts()...)
	}
	return conjuncts
}

// Columns lists the columns that the condition looks at, perhaps with repeats.
func (c Condition) Columns() []int {
	if c.operator != all && c.operator != some {
		return []int{c.column}
	}
	var columns []int
	for _, part := range c.parts {
		columns = append(columns, part.Columns()...)
	}
	return columns
}

// Bounds returns a range outside which no value of a column, other than null, meets the condition.
func (c Condition) Bounds(column int) (from, to float64) {
	from, to = math.Inf(-1), math.Inf(1)
	switch {
	case c.operator == all:
		for _, part := range c.parts {
			low, high := part.Bounds(column)
			from, to = max(from, low), min(to, high)
		}
	case c.operator == some, c.operator == among && len(c.values) == 0:
		from, to = to, from
		for _, part := range c.parts {
			low, high := part.Bounds(column)
			from, to = min(from, low), max(to, high)
		}
	case c.column == column && (c.operator == between || c.operator == among):
		from, to = c.values[0], c.values[len(c.values)-1]
	}
	return from, to
}

// Row is some of the values of a row, by column. The others are not known.
type Row struct {
	values []float64
	known  []bool
}

// NewRow returns a row of so many columns, of which nothing is known.
func NewRow(columns int) Row { return Row{make([]float64, columns), make([]bool, columns)} }

// Set makes a value known.
func (r Row) Set(column int, value float64) { r.values[column], r.known[column] = value, true }

// Forget makes all values unknown.
func (r Row) Forget() { clear(r.known) }

// MayHold reports false only if no row with these values meets the condition. It is exact if all the
// condition's columns are known.
func (c *Condition) MayHold(row *Row) bool {
	if c.operator != all && c.operator != some {
		return c.column >= len(row.known) || !row.known[c.column] || c.accepts(row.values[c.column])
	}
	decisive := c.operator == some
	for i := range c.parts {
		if c.parts[i].MayHold(row) == decisive {
			return decisive
		}
	}
	return !decisive
}

// Given simplifies the condition for rows in which a column has a known value.
func (c Condition) Given(column int, value float64) Condition {
	if c.operator != all && c.operator != some {
		switch {
		case c.column != column:
			return c
		case c.accepts(value):
			return All()
		}
		return Some()
	}
	left := Condition{operator: c.operator}
	for _, part := range c.parts {
		switch part = part.Given(column, value); {
		case len(part.parts) > 0 || part.operator != all && part.operator != some:
			left.parts = append(left.parts, part)
		case part.operator != c.operator:
			return part
		}
	}
	return left
}

func (c *Condition) accepts(value float64) bool {
	switch {
	case c.operator == between:
		return c.values[0] <= value && value <= c.values[1]
	case math.IsNaN(value) || c.operator == null:
		return math.IsNaN(value) && c.operator == null
	}
	_, listed := slices.BinarySearch(c.values, value)
	return listed == (c.operator == among)
}

// Mark sets, for each row, whether it meets the condition. column returns the values of a column.
func (c *Condition) Mark(holds []bool, column func(int) []float64) {
	if c.operator != all && c.operator != some {
		for i, value := range column(c.column) {
			holds[i] = c.accepts(value)
		}
		return
	}
	if len(c.parts) == 0 {
		for i := range holds {
			holds[i] = c.operator == all
		}
		return
	}
	c.parts[0].Mark(holds, column)
	var next []bool
	for k := 1; k < len(c.parts); k++ {
		next = slices.Grow(next[:0], len(holds))[:len(holds)]
		c.parts[k].Mark(next, column)
		for i, also := range next {
			if also == (c.operator == some) {
				holds[i] = also
			}
		}
	}
}

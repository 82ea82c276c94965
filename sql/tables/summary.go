package tables

import (
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/sql/filter"
)

// Aggregate is a statistic across members that skips those which are missing.
type Aggregate struct {
	// Column is that of a variable, or negative to count rows.
	Column int
	// Statistic is as the key "ensemble" of a request has it.
	Statistic string
	// Type is float32, float64, or for a count, int64.
	Type arrow.DataType
}

const countStatistic = "count"

func (a *Aggregate) isProbability() bool { return a.Statistic[0] == 'p' }

// summary returns a table that has t's columns in their places, and room for more.
func (t *Table) summary(f form) *Table {
	return &Table{Name: t.Name, Columns: slices.Clip(t.Columns), Dataset: t.Dataset, form: f}
}

func (t *Table) addSummaryColumn(c Column, kind arrow.DataType) {
	// No variable's name has a space.
	c.Field = arrow.Field{Name: "aggregate " + strconv.Itoa(len(t.Columns)), Type: kind, Nullable: true}
	t.Columns = append(t.Columns, c)
}

// residualWithin reports whether the conditions that are left look at no other roles.
func (s *Selection) residualWithin(allowed func(Role) bool) bool {
	return !slices.ContainsFunc(filter.All(s.Residual...).Columns(), func(column int) bool { return !allowed(s.Columns[column].Role) })
}

// PerPlane returns a table with one row for each plane, and a last column that counts its cells. Reading it
// takes no values from the store. It is nil unless the selection's conditions give the same cells there.
func (s *Selection) PerPlane() *Table {
	if !s.residualWithin(func(r Role) bool { return r <= Period }) {
		return nil
	}
	t := s.summary(perPlane)
	t.addSummaryColumn(Column{Role: Count}, arrow.PrimitiveTypes.Int64)
	return t
}

// Pooled returns a table with the rows of the selection grouped by some columns, and last columns for the
// aggregates. It is nil unless the rows of each group differ in their member alone, and the engine can
// work out every aggregate.
func (s *Selection) Pooled(keys []int, aggregates []Aggregate) *Table {
	grouped := map[Role]bool{}
	for _, key := range keys {
		grouped[s.Columns[key].Role] = true
	}
	if grouped[Member] || grouped[Value] || !s.residualWithin(func(r Role) bool { return r != Member && r != Value }) || !s.identifies(grouped) {
		return nil
	}
	t := s.summary(pooled)
	for i, a := range aggregates {
		if a.Column < 0 {
			t.addSummaryColumn(Column{Role: Count}, a.Type)
			continue
		}
		of := s.Columns[a.Column]
		// The engine averages directions on the circle, and SQL does not.
		if of.Role != Value || of.direction || slices.ContainsFunc(s.blocks, func(b block) bool { return !b.canPool(of.fullName) }) {
			return nil
		}
		t.addSummaryColumn(Column{Role: Value, fullName: of.fullName, aggregate: &aggregates[i]}, a.Type)
	}
	return t
}

// canPool reports whether a variable is absent, or has the two members that a request needs for a statistic.
func (b *block) canPool(fullName string) bool {
	p, members := b.parts[fullName], 0
	if p == nil {
		return true
	}
	for _, m := range b.memberAt {
		if _, found := slices.BinarySearch(p.members, b.members[m]); found {
			members++
		}
	}
	return members >= 2
}

// identifies reports whether the grouped columns identify a row up to its member, so that a group is one place, level and time.
func (s *Selection) identifies(grouped map[Role]bool) bool {
	varies := func(values []float64) bool { return slices.Min(values) != slices.Max(values) }
	type key [ValidTime + 1]uint64
	seen := map[key]bool{}
	for i := range s.blocks {
		b := &s.blocks[i]
		if !grouped[Lat] && varies(b.cells.lats) || !grouped[Lon] && varies(b.cells.lons) {
			return false
		}
		for _, r := range b.runs {
			for _, level := range b.levelAt {
				for _, lead := range b.leadAt {
					var k key
					for role := range Role(len(k)) {
						if grouped[role] {
							k[role] = math.Float64bits((&Column{Role: role}).at(b.sheet, position{r.Time, 0, level, lead}) + 0) // -0 is 0
						}
					}
					if seen[k] {
						return false
					}
					seen[k] = true
				}
			}
		}
	}
	return true
}

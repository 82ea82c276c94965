package tables

import (
	"cmp"
	"slices"
	"sort"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
)

// This file tells other fronts what a table holds, so that they can offer the same collections.

// Content is what some runs hold of one column of values. Its axes ascend, and are read-only.
type Content struct {
	Column
	// Variable is the full name.
	Variable string
	Grids    []*grid.Grid
	// Members and Levels are nil where the variable has none.
	Members []field.Member
	Levels  []field.Level
	// Times are valid times.
	Times []field.Time
}

// Runs lists the runs that give the table rows, in ascending order.
func (t *Table) Runs() (times []field.Time) {
	for i := range t.runs {
		if t.runs[i].stored.tables[t.Name] != nil {
			times = append(times, t.runs[i].Time)
		}
	}
	return times
}

// LatestRun returns the newest sealed run that gives the table rows, or the newest if none is sealed.
func (t *Table) LatestRun() field.Time {
	newest := field.MinTime
	for _, r := range slices.Backward(t.runs) {
		if r.stored.tables[t.Name] != nil {
			if r.Sealed {
				return r.Time
			}
			newest = max(newest, r.Time)
		}
	}
	return newest
}

// Contents describes the columns of which the runs from one time to another hold any field.
func (t *Table) Contents(from, to field.Time) (contents []*Content) {
	runs := t.runs[sort.Search(len(t.runs), func(i int) bool { return t.runs[i].Time >= from }):]
	runs = runs[:sort.Search(len(runs), func(i int) bool { return runs[i].Time > to })]
	for _, column := range t.Columns {
		if column.Role != Value {
			continue
		}
		c := &Content{Column: column, Variable: column.fullName}
		for i := range runs {
			for _, s := range runs[i].stored.tables[t.Name] {
				c.add(runs[i].Time, s, t.Name != singleLevels)
			}
		}
		if slices.Sort(c.Times); c.Times != nil {
			c.Times, contents = slices.Compact(c.Times), append(contents, c)
		}
	}
	return contents
}

func (c *Content) add(run field.Time, s *sheet, hasLevels bool) {
	p := s.parts[c.Variable]
	if p == nil {
		return
	}
	if !slices.ContainsFunc(c.Grids, func(g *grid.Grid) bool { return g.ID() == s.grid.ID() }) {
		c.Grids = append(c.Grids, s.grid)
	}
	if p.hasMembers() {
		c.Members = small.Union(c.Members, p.members, cmp.Compare)
	}
	if hasLevels {
		c.Levels = small.Union(c.Levels, p.levels, field.Level.Compare)
	}
	for _, lead := range p.leads {
		c.Times = append(c.Times, run.Add(lead))
	}
}

package tables

import (
	"context"
	"math"
	"slices"
	"sort"

	"isotach/field"
	"isotach/sql/filter"
)

// Selection is the rows of a table that may meet some conditions. It never changes.
type Selection struct {
	*Table
	// Residual has the conditions that the rows must still be tested against.
	Residual []filter.Condition
	blocks   []block
}

// block is a hypercube of rows: consecutive runs, and some of the members, levels, leads and cells of their sheet.
type block struct {
	*sheet
	runs []run
	// These are indexes into the sheet's axes.
	memberAt, levelAt, leadAt []int
	cells                     *cells
}

// mostMoments keeps the runs times leads of a block within what one request may have.
const mostMoments = 1 << 16

// Select finds the rows from the catalogue. It reads no values.
func (t *Table) Select(ctx context.Context, conjuncts []filter.Condition) (*Selection, error) {
	s := &Selection{Table: t}
	p := picker{Table: t, where: filter.All(conjuncts...), row: filter.NewRow(t.column(Lon) + 1), alike: map[*sheet]*block{}}
	p.tested = slices.Compact(slices.Sorted(slices.Values(p.where.Columns())))
	last := -1 // the run that ends the last block
	for i, end := p.runRange(); i < end; i++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, on := range t.runs[i].tables[t.Name] {
			b := p.block(i, on)
			if b == nil {
				continue
			}
			if n := len(s.blocks) - 1; n >= 0 && last == i-1 && s.blocks[n].continuesWith(b) {
				s.blocks[n].runs = s.blocks[n].runs[:len(s.blocks[n].runs)+1]
			} else {
				s.blocks = append(s.blocks, *b)
				s.blocks[n+1].leadAt = slices.Clone(b.leadAt)
			}
			last = i
		}
	}
	spareCells := slices.ContainsFunc(s.blocks, func(b block) bool { return !b.cells.exact })
	for _, c := range conjuncts {
		if axis := t.axisOf(c); axis < 0 && len(s.blocks) > 0 || axis == int(Lat) && spareCells {
			s.Residual = append(s.Residual, c)
		}
	}
	return s, nil
}

func (b *block) continuesWith(next *block) bool {
	return b.sheet == next.sheet && slices.Equal(b.leadAt, next.leadAt) && len(b.runs)*len(b.leadAt) < mostMoments
}

// axisOf returns the axis that all of a condition's columns belong to. It is negative if they span several, or hold values.
func (t *Table) axisOf(c filter.Condition) int {
	axis := int(Run)
	for i, column := range c.Columns() {
		if i > 0 && t.Columns[column].Role.axis() != axis {
			return -1
		}
		axis = t.Columns[column].Role.axis()
	}
	return axis
}

// picker tests the values of one axis at a time against the conditions.
type picker struct {
	*Table
	where filter.Condition
	// tested lists the columns that the conditions look at.
	tested []int
	row    filter.Row
	// alike holds what is the same for all runs of a sheet.
	alike map[*sheet]*block
	grids []*cells
}

func (p *picker) runRange() (first, end int) {
	if !p.where.MayHold(&p.row) {
		return 0, 0
	}
	from, to := p.where.Bounds(p.column(Run))
	validFrom, validTo := p.where.Bounds(p.column(ValidTime))
	from, to = max(from, validFrom-float64(p.leadBounds[1])), min(to, validTo-float64(p.leadBounds[0]))
	return sort.Search(len(p.runs), func(i int) bool { return float64(p.runs[i].Time) >= from }),
		sort.Search(len(p.runs), func(i int) bool { return float64(p.runs[i].Time) > to })
}

// block returns what is selected of one sheet of a run, or nil. The next call reuses its leads.
func (p *picker) block(run int, on *sheet) *block {
	b := p.alike[on]
	if b == nil {
		b = &block{sheet: on, cells: p.cellsOf(on.grid)}
		b.memberAt = p.pick(nil, Member, len(on.members), func(c *Column, i int) float64 { return c.at(on, position{member: i}) })
		b.levelAt = p.pick(nil, Level, len(on.levels), func(c *Column, i int) float64 { return c.at(on, position{level: i}) })
		p.alike[on] = b
	}
	if len(b.memberAt) == 0 || len(b.levelAt) == 0 || b.cells.size == 0 {
		return nil
	}
	b.runs = p.runs[run : run+1]
	b.leadAt = p.pick(b.leadAt[:0], Run, len(on.leads), func(c *Column, i int) float64 { return c.at(on, position{run: b.runs[0].Time, lead: i}) })
	if len(b.leadAt) == 0 {
		return nil
	}
	return b
}

// pick appends the indexes along an axis at which the conditions may hold.
func (p *picker) pick(into []int, axis Role, length int, value func(c *Column, i int) float64) []int {
	var room [8]int
	tested := room[:0]
	for _, column := range p.tested {
		if p.Columns[column].Role.axis() == int(axis) {
			tested = append(tested, column)
		}
	}
	p.row.Forget()
	into = slices.Grow(into, length)
	for i := range length {
		for _, column := range tested {
			p.row.Set(column, value(&p.Columns[column], i))
		}
		if len(tested) == 0 || p.where.MayHold(&p.row) {
			into = append(into, i)
		}
	}
	return into
}

// position identifies a plane by its run, and by indexes into the axes of its sheet.
type position struct {
	run                 field.Time
	member, level, lead int
}

// at returns a column's value in a plane, for a column that is the same in all cells. As in package filter,
// times count seconds and null is NaN.
func (c *Column) at(s *sheet, p position) float64 {
	if p.run == field.Timeless && c.Role.isOfTime() {
		return math.NaN()
	}
	switch c.Role {
	case Run:
		return float64(p.run)
	case Member:
		if s.hasMembers() {
			return float64(s.members[p.member])
		}
	case Level:
		return s.levels[p.level].Value
	case LevelTo:
		if s.levels[p.level].Layer {
			return s.levels[p.level].To
		}
	case Lead:
		return s.leads[p.lead].Hours()
	case ValidTime:
		return float64(p.run.Add(s.leads[p.lead]))
	case Period:
		if period := s.period(c.fullName, p.lead); period != noPeriod {
			return period.Hours()
		}
	}
	return math.NaN()
}

// Rows is an upper bound.
func (s *Selection) Rows() (rows int64) {
	for i := range s.blocks {
		b := &s.blocks[i]
		members, cells := len(b.memberAt), b.cells.size
		switch s.form {
		case pooled:
			members = 1
		case perPlane:
			cells = 1
		}
		rows += int64(len(b.runs)*members*len(b.levelAt)*len(b.leadAt)) * int64(cells)
	}
	return rows
}

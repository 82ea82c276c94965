package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/query/stats"
)

// cube is a request resolved against one dataset: a hypercube of planes, and how to make them.
type cube struct {
	outline
	view    *view
	columns []*column
	space   space
	reduce  string // empty unless the space is reduced
	layout  string
	// packed and tabled results have only those cells of a map that count.
	packed, tabled bool
	// pooled lists the members that are reduced away, by ensemble statistics or by scores.
	pooled     []field.Member
	statistics []stats.Statistic
}

// outline is all that a result's schema and coordinates need.
type outline struct {
	dataset    string
	attributes map[string]string
	analysis   bool
	outputs    []output

	calendar              *calendar
	members               []field.Member // {NoMember} if there is no such axis
	levels                []field.Level
	vertical              *source // nil if there is no level axis
	dropMember, dropLevel bool
	geography             *geography
	// scored is set for scores, which are of all runs together and so have a lead but no run.
	scored bool
	// asStored leaves winds relative to the grid.
	asStored bool
}

func (o *outline) hasMembers() bool { return len(o.members) > 1 || o.members[0] != field.NoMember }

func (o *outline) hasLayers() bool {
	return slices.ContainsFunc(o.levels, func(level field.Level) bool { return level.Layer })
}

func (o *outline) lengths() [planeAxes]int {
	return [planeAxes]int{o.calendar.outer, len(o.members), len(o.levels), o.calendar.inner}
}

func (o *outline) planes() int {
	return o.calendar.outer * len(o.members) * len(o.levels) * o.calendar.inner
}

// newCube resolves a request. like, if given, are another dataset's columns, whose units it takes.
func newCube(ctx context.Context, r *Request, v *view, o *over, weights *weightField, onto *regridding, like []*column) (*cube, error) {
	c := &cube{view: v, layout: r.Layout}
	c.asStored, c.packed, c.tabled = r.Winds == gridWinds, r.packed, r.Shape == "" || r.Shape == Table
	c.dataset, c.attributes, c.analysis = v.Name(), v.Attributes(), v.Analysis()
	var err error
	if c.columns, err = bindColumns(v, r.Variables, r.Units); err != nil {
		return nil, err
	}
	for i, other := range like {
		if c.columns[i], err = bindColumn(v, other.Variable, other.inputUnits()); err == nil {
			err = c.columns[i].convertTo(other.units)
		}
		if err != nil {
			return nil, fault.Invalid.Keyf("dataset", "%q cannot be compared with the first: %w", c.dataset, err)
		}
	}
	if err := c.chooseAxes(ctx, r, o); err != nil {
		return nil, err
	}
	if err := c.chooseSpace(ctx, r, weights, onto); err != nil {
		return nil, err
	}
	for _, column := range c.columns {
		if err := c.checkColumn(column); err != nil {
			return nil, err
		}
	}
	if err := c.checkTimes(ctx, r); err != nil {
		return nil, err
	}
	if err := c.bindEnsemble(ctx, r); err != nil {
		return nil, err
	}
	return c, c.nameOutputs()
}

func (c *cube) chooseAxes(ctx context.Context, r *Request, o *over) error {
	selected, err := parseWhen(r, c.view)
	if err != nil {
		return err
	}
	if selected.rule.asked != 0 && !slices.ContainsFunc(c.columns, (*column).spanned) {
		return fault.Invalid.Keyf("period", "applies to sums, means, maxima and minima, and %s is an instant; over=\"%s:mean\" averages instants",
			c.view.sources[0].fullName, selected.rule.asked)
	}
	members, err := parseMembers(r.Member)
	if err != nil {
		return err
	}
	if c.vertical, err = verticalAxis(c.view); err != nil {
		return err
	}
	if c.calendar, err = newCalendar(ctx, &ticker{when: &selected, view: c.view, columns: c.columns, members: &members}, o); err != nil {
		return err
	}
	if err := c.dropAbsentColumns(r); err != nil {
		return err
	}
	c.view.shareStaticMembers(r.fillsStatics)
	if c.members, err = chooseMembers(c.view, &members); err != nil {
		return err
	}
	c.levels, err = chooseLevels(c.view, c.vertical, r.Level)
	c.dropMember, c.dropLevel = r.Member.form == one, r.Level.form == one
	return err
}

// dropAbsentColumns refuses a variable that the selected runs lack, unless it came of "*".
func (c *cube) dropAbsentColumns(r *Request) (err error) {
	lacking := func(s *source) bool { return s.noted == nil }
	i := slices.IndexFunc(c.view.sources, lacking)
	if i < 0 {
		return nil
	}
	if r.Variables[0].Expression != "*" {
		return notInRuns(c.view.sources[i])
	}
	c.columns = slices.DeleteFunc(c.columns, func(column *column) bool { return column.anyInput(lacking) })
	c.view.sources = slices.DeleteFunc(c.view.sources, lacking)
	c.vertical, err = verticalAxis(c.view)
	return err
}

func (c *cube) chooseSpace(ctx context.Context, r *Request, weights *weightField, onto *regridding) (err error) {
	switch c.reduce = r.Reduce; {
	case r.Points != nil:
		c.space, err = newPointSpace(r)
	case r.Areas != nil:
		c.reduce = cmp.Or(c.reduce, reduceMean)
		c.space, err = newAreaSpace(r, c.reduce, weights, c.view.Memo())
	default:
		c.space, err = c.newMap(r, onto)
	}
	if err != nil {
		return err
	}
	c.geography = c.space.geography()
	return c.layOnGrids(ctx, c.view)
}

func (c *cube) newMap(r *Request, onto *regridding) (space, error) {
	g := c.view.sources[0].grids[0]
	if onto == nil {
		return newBoxSpace(g, r)
	}
	g, err := onto.target(g, boxOf(r.Box))
	if err != nil {
		return nil, blame("grid", err)
	}
	box, err := newBoxSpace(g, r)
	elsewhere := func(s *source) bool { return len(s.grids) > 1 || !sameGrid(s.grids[0], g) }
	if err != nil || r.Verify == nil && !slices.ContainsFunc(c.view.sources, elsewhere) {
		return box, err
	}
	return &regridSpace{boxSpace: box, nearest: r.Interpolation == "nearest", digest: box.digest(), memo: c.view.Memo()}, nil
}

// layOnGrids finds now, and not in mid-stream, a grid on which the space cannot lie, or a wind that cannot be turned.
func (c *cube) layOnGrids(ctx context.Context, v *view) error {
	for _, s := range v.sources {
		if s.alongGrid && !c.asStored {
			if err := s.findPartner(); err != nil {
				return err
			}
		}
		for _, g := range s.grids {
			if _, err := c.space.on(ctx, g, false); err != nil {
				return blame("variables", err)
			}
		}
	}
	return nil
}

func (c *cube) checkColumn(column *column) error {
	first := column.inputs[0]
	for _, in := range column.inputs[1:] {
		if !slices.ContainsFunc(in.grids, func(g *grid.Grid) bool { return sameGrid(g, first.grids[0]) }) {
			return fault.Invalid.Keyf("variables", "%s mixes variables on different grids: %s is on %s, and %s on %s",
				column.Name, first.fullName, first.grids[0], in.fullName, in.grids[0])
		}
	}
	switch o := c.calendar.over; {
	case column.kind != field.Direction:
	case c.reduce != "" && c.reduce != reduceMean:
		return fault.Invalid.Keyf("reduce", "%s is a direction, which has a mean but no %s", column.Name, c.reduce)
	case o != nil && o.statistic != field.Mean:
		return fault.Invalid.Keyf("over", "%s is a direction, which has a mean but no %s", column.Name, o.statistic)
	}
	return nil
}

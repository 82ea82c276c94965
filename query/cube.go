package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/grid"
)

// maxColumns bounds the columns of a result, statistics included.
const maxColumns = 4096

// The dimensions of a cube's planes, outermost first.
const (
	outerAxis = iota
	memberAxis
	levelAxis
	innerAxis
	planeAxes
)

// cube is a labelled hypercube: its axes, and for each column a description and the stage that makes its values.
// Each operator changes it into the next. Nothing in it is a value.
type cube struct {
	dataset    string
	attributes map[string]string
	analysis   bool

	calendar              *calendar
	members               []field.Member // {NoMember} if there is no such axis
	levels                []field.Level
	vertical              *field.Variable // one that has the level axis, or nil if there is none
	dropMember, dropLevel bool
	// space is nil for areas that have not been reduced yet, and for an input that is read at another request's places.
	space space
	// grouping is set until the areas or groups have been reduced.
	grouping grouping

	columns []*output

	// scored is set for scores, which are of all runs together and so have a lead but no run.
	scored bool
	// sharesFields is set if neighbouring planes come from the same stored stacks or fields.
	sharesFields bool
	// selections are those whose members must all have arrived before a statistic is taken of them.
	selections []*ticker
}

// output is a float32 column of a cube.
type output struct {
	// Variable describes it. Its Statistic is empty where periods must not be combined.
	field.Variable
	stage stage
	// periods has, for each moment of the calendar, the period that the value covers: 0 for an instant, or absent.
	periods    []field.Seconds
	hasMembers bool
	// alongGrid is set for a wind that is left relative to its grid, and alongEarth if some of its runs are not.
	alongGrid, alongEarth bool

	// times and derived belong to the request's variable, before any reduction.
	times   *column
	derived stage
	// runningTotal is set if the stage can give a long period in one go, as the difference of two totals.
	runningTotal bool
	// amount is set for an expression of sums whose periods do not overlap, so that a later request may add them up.
	amount bool
	// together lists members that each plane holds side by side, in place of an axis.
	together []field.Member
}

func (c *cube) hasMembers() bool { return len(c.members) > 1 || c.members[0] != field.NoMember }

func (c *cube) hasLayers() bool {
	return slices.ContainsFunc(c.levels, func(level field.Level) bool { return level.Layer })
}

// lengths returns those of the dimensions of the planes.
func (c *cube) lengths() [planeAxes]int {
	return [planeAxes]int{c.calendar.outer, len(c.members), len(c.levels), c.calendar.inner}
}

// planes is the number of maps, or of lists of places, in a column.
func (c *cube) planes() int {
	return c.calendar.outer * len(c.members) * len(c.levels) * c.calendar.inner
}

// dropMembers takes the member axis away, once a statistic or a score has been taken across it.
func (c *cube) dropMembers(ctx context.Context, key string, minMembers int) error {
	for i := 0; i < len(c.selections) && minMembers == 0; i++ {
		if err := c.selections[i].checkWholeEnsemble(ctx, key); err != nil {
			return err
		}
	}
	c.members, c.selections = []field.Member{field.NoMember}, nil
	return nil
}

// view lets another request select from the cube. For an input, an axis that was asked for with one value is no axis.
func (c *cube) view(isInput bool) *view {
	columns := make([]resultColumn, len(c.columns))
	for i, column := range c.columns {
		seen := resultColumn{column.Variable, column.periods, c.members, c.levels}
		if !column.hasMembers || isInput && c.dropMember {
			seen.members = []field.Member{field.NoMember}
		}
		if seen.SingleLevel = seen.SingleLevel || isInput && c.dropLevel; seen.SingleLevel {
			seen.levels = []field.Level{{}}
		}
		if column.amount {
			seen.Statistic = field.Sum
		}
		columns[i] = seen
	}
	var on *grid.Grid
	if c.space != nil && c.space.geography().isMap() {
		on = c.space.geography().grid
	}
	return resultView(c.dataset, c.calendar, on, columns)
}

// spanned reports whether the values cover periods.
func (o *output) spanned() bool { return o.Statistic != field.Instant }

// periodAt returns the period that the value at a moment covers. It is absent for an instant.
func (o *output) periodAt(m *moment) field.Seconds {
	if m == nil || !o.spanned() {
		return absent
	}
	return o.periods[m.number]
}

// spelling returns the units in a form that also says whether they are those of a difference.
func (o *output) spelling() string { return spelling(o.Units, o.Difference) }

// mix notes that values have been added or averaged. The mean of some codes is no code.
func (o *output) mix() {
	if o.Kind == field.Category {
		o.Kind = field.Continuous
	}
}

// leaveVector notes that the values are no longer a component of a vector.
func (o *output) leaveVector() {
	o.Vector, o.Component, o.alongGrid, o.alongEarth = "", "", false, false
}

// statistic describes a column that is worked out from this one across members, such as t2m_q90.
func (o *output) statistic(suffix, in string) *output {
	made := &output{periods: o.periods, times: o.times, Variable: field.Variable{
		Name: o.Name + "_" + suffix, LongName: cmp.Or(o.LongName, o.Name) + ", " + suffix, Units: in, Difference: units.IsDifference(in),
		LevelType: o.LevelType, LevelUnits: o.LevelUnits, SingleLevel: o.SingleLevel,
	}}
	if !o.spanned() {
		made.Statistic = field.Instant
	}
	return made
}

// coordinateNames are taken by the columns and dimensions of results.
var coordinateNames = []string{
	"dataset", "run", "member", "level", "level_to", "lead", "lead_hours", "valid_time", "period", "period_hours",
	"point", "area", "lat", "lon",
}

// checkNames refuses columns that a result could not tell apart.
func (c *cube) checkNames() error {
	names, warped := make(map[string]bool, len(c.columns)), c.space != nil && c.space.geography().isWarped()
	for _, column := range c.columns {
		if name := column.Name; slices.Contains(coordinateNames, name) || warped && (name == "y" || name == "x") {
			return fault.Invalid.Keyf("variables", "%q is the name of a coordinate; give the variable another, as in my_%[1]s=...", name)
		}
		if names[column.Name] {
			return fault.Invalid.Keyf("variables", "two columns would be named %q", column.Name)
		}
		names[column.Name] = true
	}
	return nil
}

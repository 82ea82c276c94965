package stage

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/grid"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
)

// MaxColumns bounds the columns of a result, statistics included.
const MaxColumns = 4096

// The dimensions of a cube's planes, outermost first.
const (
	OuterAxis = iota
	MemberAxis
	LevelAxis
	InnerAxis
	PlaneAxes
)

// Cube is a labelled hypercube: its axes, and for each column a description and the stage that makes its values.
// Each operator changes it into the next. Nothing in it is a value.
type Cube struct {
	Dataset    string
	Attributes map[string]string
	Analysis   bool

	Calendar              *timeline.Calendar
	Members               []field.Member // {NoMember} if there is no such axis
	Levels                []field.Level
	Vertical              *field.Variable // a variable that has the level axis, or nil if there is none
	DropMember, DropLevel bool
	// Space is nil for areas that have not been reduced yet, and for an input that is read at another request's places.
	Space space.Space
	// Grouping is set until the areas or groups have been reduced.
	Grouping space.Grouping

	Columns []*Column

	// Scored is set if its values are added up into scores, whose last bits depend on how they are cut into slabs.
	Scored bool
	// SharesFields is set if neighbouring planes are made from the same stored stacks or fields, so large slabs save decoding.
	SharesFields bool
	// Selections chose the members. DropMembers asks them whether the whole ensemble has arrived.
	Selections []*timeline.TimeFinder
}

// Column is a float32 column of a cube.
type Column struct {
	// Variable describes it. Its Statistic is empty where periods must not be combined.
	field.Variable
	Stage Stage
	// Periods has, for each result time of the calendar, the period that the value covers: 0 for an instant, and
	// timeline.Absent where there is no value.
	Periods    []field.Seconds
	HasMembers bool
	// AlongGrid is set for a wind that is left relative to its grid, and AlongEarth if some of its runs are not.
	AlongGrid, AlongEarth bool

	// These describe the request's variable before any reduction: its times, the stage that reads each of its inputs,
	// and the stage that derives it from those.
	Times   *timeline.ColumnTimes
	Reads   []Stage
	Derived Stage
	// runningTotal is set if the stage can give a long period in one go, as the difference of two totals.
	runningTotal bool
	// actsAs is Sum or Mean for an expression that behaves like one, such as tp - cp, if its periods do not overlap. A
	// later request may then combine those periods.
	actsAs field.Statistic
}

func (c *Cube) HasMembers() bool { return len(c.Members) > 1 || c.Members[0] != field.NoMember }

func (c *Cube) HasLayers() bool {
	return slices.ContainsFunc(c.Levels, func(level field.Level) bool { return level.Layer })
}

// Lengths returns the length of each axis, from OuterAxis to InnerAxis.
func (c *Cube) Lengths() [PlaneAxes]int {
	return [PlaneAxes]int{c.Calendar.Outer, len(c.Members), len(c.Levels), c.Calendar.Inner}
}

// Planes is the number of maps, or of lists of places, in a column.
func (c *Cube) Planes() int {
	return c.Calendar.Outer * len(c.Members) * len(c.Levels) * c.Calendar.Inner
}

// DropMembers takes the member axis away, once a statistic or a score has been taken across it.
func (c *Cube) DropMembers(ctx context.Context, key string, minMembers int) error {
	for i := 0; i < len(c.Selections) && minMembers == 0; i++ {
		if err := c.Selections[i].CheckWholeEnsemble(ctx, key); err != nil {
			return err
		}
	}
	c.Members, c.Selections = []field.Member{field.NoMember}, nil
	return nil
}

// View lets another request select from the cube. If the cube is an input, a member or level axis that was asked for
// with a single value is hidden, so that its values pair with every member or level.
func (c *Cube) View(isInput bool) *timeline.View {
	columns := make([]timeline.ResultColumn, len(c.Columns))
	for i, column := range c.Columns {
		seen := timeline.ResultColumn{Variable: column.Variable, Periods: column.Periods, Members: c.Members, Levels: c.Levels}
		if !column.HasMembers || isInput && c.DropMember {
			seen.Members = []field.Member{field.NoMember}
		}
		if seen.SingleLevel = seen.SingleLevel || isInput && c.DropLevel; seen.SingleLevel {
			seen.Levels = []field.Level{{}}
		}
		seen.Statistic = cmp.Or(column.actsAs, seen.Statistic)
		columns[i] = seen
	}
	var on *grid.Grid
	if c.Space != nil && c.Space.Places().IsMap() {
		on = c.Space.Places().Grid
	}
	return timeline.ResultView(c.Dataset, c.Calendar, on, columns)
}

// Spanned reports whether the values cover periods.
func (o *Column) Spanned() bool { return o.Statistic != field.Instant }

// PeriodAt returns the period that the value at a result time covers. It is absent for an instant.
func (o *Column) PeriodAt(m *timeline.ResultTime) field.Seconds {
	if m == nil || !o.Spanned() {
		return timeline.Absent
	}
	return o.Periods[m.Number]
}

// spelling returns the units in a form that also says whether they are those of a difference.
func (o *Column) spelling() string { return spelling(o.Units, o.Difference) }

// mix notes that values have been added or averaged, so a category's codes are now plain numbers.
func (o *Column) mix() {
	if o.Kind == field.Category {
		o.Kind = field.Continuous
	}
}

// leaveVector notes that the values are no longer a component of a vector.
func (o *Column) leaveVector() {
	o.Vector, o.Component, o.AlongGrid, o.AlongEarth = "", "", false, false
}

// Across describes a column that is worked out from this one across members, such as t2m_q90.
func (o *Column) Across(suffix, in string) *Column {
	made := &Column{Periods: o.Periods, Times: o.Times, Variable: field.Variable{
		Name: o.Name + "_" + suffix, LongName: cmp.Or(o.LongName, o.Name) + ", " + suffix, Units: in, Difference: units.IsDifference(in),
		LevelType: o.LevelType, LevelUnits: o.LevelUnits, SingleLevel: o.SingleLevel,
	}}
	if !o.Spanned() {
		made.Statistic = field.Instant
	}
	return made
}

// coordinateNames are taken by the columns and dimensions of results.
var coordinateNames = []string{
	"dataset", "run", "member", "level", "level_to", "lead", "lead_hours", "valid_time", "period", "period_hours",
	"point", "area", "lat", "lon",
}

// CheckNames refuses columns that a result could not tell apart.
func (c *Cube) CheckNames() error {
	names, warped := make(map[string]bool, len(c.Columns)), c.Space != nil && c.Space.Places().IsWarped()
	for _, column := range c.Columns {
		if name := column.Name; slices.Contains(coordinateNames, name) || c.Calendar.HasLabel(name) || warped && (name == "y" || name == "x") {
			return fault.Invalid.Keyf("variables", "%q is the name of a coordinate; give the variable another, as in my_%[1]s=...", name)
		}
		if names[column.Name] {
			return fault.Invalid.Keyf("variables", "two columns would be named %q", column.Name)
		}
		names[column.Name] = true
	}
	return nil
}

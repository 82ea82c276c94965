package query

import (
	"cmp"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/query/stats"
)

// output is a float32 column of the result.
type output struct {
	name, longName string
	column         *column
	quantity
	// statistic is of the output's period. It is empty where periods must not be combined.
	statistic field.Statistic
	static    bool
	// of is the stored variable whose values these are, or whose means. It is nil for what is derived.
	of *source
}

// coordinateNames are taken by the columns and dimensions of results.
var coordinateNames = []string{
	"dataset", "run", "member", "level", "level_to", "lead", "lead_hours", "valid_time", "period", "period_hours",
	"point", "area", "lat", "lon",
}

func (c *cube) nameOutputs() error {
	for _, column := range c.columns {
		own := c.newOutput(column)
		if c.statistics == nil {
			c.outputs = append(c.outputs, own)
		}
		for _, statistic := range c.statistics {
			c.outputs = append(c.outputs, own.acrossMembers(statistic))
		}
	}
	return c.checkNames()
}

// newOutput describes a column after the reductions over space and time.
func (c *cube) newOutput(column *column) output {
	out := output{name: column.Name, longName: column.longName(), column: column, quantity: column.quantity}
	if column.program == nil {
		out.of = column.inputs[0].source
	}
	mixes := c.reduce == reduceMean || c.reduce == reduceSum
	switch o := c.calendar.over; {
	case o == nil:
		out.statistic, out.static = column.statistic(), column.isStatic()
	case o.statistic == integral:
		out.statistic, out.quantity = field.Sum, quantity{units: units.TimesHours(column.spelling())}
	case o.adds():
		out.statistic, mixes = o.statistic, true
	default:
		out.statistic, out.of = o.statistic, nil
	}
	if mixes && out.kind == field.Category {
		out.kind = field.Continuous // the mean of some codes is no code
	}
	return out
}

// statistic says what the column's values are of their periods. It is empty if they must not be combined.
func (c *column) statistic() field.Statistic {
	if c.program == nil || !c.spanned() {
		return c.inputs[0].Statistic
	}
	return ""
}

func (o output) acrossMembers(statistic stats.Statistic) output {
	pooled := o.derived(statistic.Suffix(), statistic.Units(o.units))
	pooled.static = o.static
	pooled.difference = statistic.IsSpread() || o.difference && statistic.KeepsUnits()
	isMean := statistic.Suffix() == "mean"
	if isMean {
		if pooled.of = o.of; o.kind == field.Direction {
			pooled.kind = o.kind
		}
	}
	// Quantiles and probabilities of two periods do not add up to those of both.
	if o.statistic == field.Instant || isMean && (o.statistic == field.Sum || o.statistic == field.Mean) {
		pooled.statistic = o.statistic
	}
	return pooled
}

func (o output) derived(suffix, in string) output {
	return output{
		name: o.name + "_" + suffix, longName: cmp.Or(o.longName, o.name) + ", " + suffix, column: o.column,
		quantity: quantity{units: in, difference: units.IsDifference(in)},
	}
}

func (o *outline) checkNames() error {
	names := make(map[string]bool, len(o.outputs))
	for _, out := range o.outputs {
		if slices.Contains(coordinateNames, out.name) || o.geography.isWarped() && (out.name == "y" || out.name == "x") {
			return fault.Invalid.Keyf("variables", "%q is the name of a coordinate; give the variable another, as in my_%s=%s", out.name, out.name, out.column.Expression)
		}
		if names[out.name] {
			return fault.Invalid.Keyf("variables", "two columns would be named %q", out.name)
		}
		names[out.name] = true
	}
	return nil
}

// alongGrid reports whether an output is a wind that is relative to a grid.
func (o *outline) alongGrid(out output) bool { return o.asStored && out.of != nil && out.of.alongGrid }

// variable describes an output as a stored variable is described.
func (o *outline) variable(out output) field.Variable {
	on := out.column.inputs[0].source
	if out.column.hasLevels() {
		on = o.vertical
	}
	v := field.Variable{
		Name: out.name, LongName: out.longName, Units: out.units, Difference: out.difference, Kind: out.kind,
		Statistic: out.statistic, Static: out.static,
		LevelType: on.LevelType, LevelUnits: on.LevelUnits, SingleLevel: !out.column.hasLevels(),
	}
	if out.of != nil {
		v.Vector, v.Component = out.of.Vector, out.of.Component
	}
	return v
}

// describe returns the metadata of an output's column. What does not apply is empty.
func (o *outline) describe(out output) map[string]string {
	v := o.variable(out)
	about := map[string]string{
		"units": v.Units, "long_name": v.LongName, "statistic": string(v.Statistic), "kind": string(v.Kind),
		"level_type": v.LevelType, "level_units": v.LevelUnits, "vector": v.Vector, "component": string(v.Component),
	}
	for key, isSet := range map[string]bool{"single_level": v.SingleLevel, "difference": v.Difference, "static": v.Static} {
		if isSet {
			about[key] = "true"
		}
	}
	if o.alongGrid(out) {
		about["winds"] = gridWinds
	}
	return about
}

// Package cf works out what a variable is from its attributes, by the CF conventions, by the habits of common
// producers, and by Isotach's own attributes. It knows no file format.
package cf

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"isotach/field"
	"isotach/field/units"
)

// Attributes are those of a variable or a file. Numbers are given as text, such as "1".
type Attributes map[string]string

// Description is what attributes say of a variable. Its Statistic is empty if they say nothing of one.
type Description struct {
	field.Variable
	// AlongGrid is as in field.Header, for a grid that is not rectilinear.
	AlongGrid bool
	// IsOwn is set where Isotach wrote the attributes. Only then is the type of its levels described.
	IsOwn bool
	// IsImplied is set where the Statistic follows from the kind of quantity, and no attribute states it.
	IsImplied bool
	Totals

	// family is the kind of vector, such as "wind".
	family string
}

// Describe works out what a variable is from its attributes and the file's global ones, which may be nil. timeNames are
// the names by which cell_methods may refer to the variable's time.
func Describe(name string, attrs, global Attributes, timeNames []string) Description {
	d := Description{IsOwn: isOwn(attrs)}
	d.Name, d.Units, d.ShortName = name, attrs["units"], cmp.Or(attrs["short_name"], attrs["GRIB_shortName"])
	d.LongName = cmp.Or(attrs["long_name"], attrs["description"], strings.ReplaceAll(attrs["standard_name"], "_", " "))
	if !d.IsOwn {
		q := newQuantity(name, attrs)
		known := habitOf(name, attrs, global)
		d.Totals = known.totals(name, global)
		if d.Statistic = cmp.Or(statedStatistic(attrs, timeNames), known.statistic); q.isAmount() && cmp.Or(d.Statistic, field.Instant) == field.Instant {
			d.Statistic, d.IsImplied = field.Sum, true
		}
		if d.Statistic == field.Sum && (attrs["GRIB_stepType"] == "accum" || attrs["Grib_Statistical_Interval_Type"] == "Accumulation") {
			d.Units = units.Accumulated(d.Units, d.LongName) // converters copy the rate's from GRIB's tables
		}
		d.Kind = cmp.Or(known.kind, q.kind())
		d.Difference, d.Static = q.isDifference(), q.isInvariant() && cmp.Or(d.Statistic, field.Instant) == field.Instant
		d.findVector(q, known)
	}
	d.readOwn(attrs)
	return d
}

var levelTypeSyntax = regexp.MustCompile(`^\w+$`)

// isOwn reports whether Isotach wrote the attributes. It requires two of them, since other producers use each name by itself.
func isOwn(attrs Attributes) bool {
	return levelTypeSyntax.MatchString(attrs["level_type"]) && (attrs["statistic"] != "" || attrs["period_coordinate"] != "")
}

// readOwn applies the attributes that Isotach gives to results, and that users may set. They win over all others.
func (d *Description) readOwn(attrs Attributes) {
	// NCEP's files use the name "statistic" for prose.
	switch statistic := field.Statistic(attrs["statistic"]); {
	case d.IsOwn || attrs["period_coordinate"] != "":
		// A quantile over time, say, covers a period but has no statistic by which it combines.
		d.Statistic, d.IsImplied = cmp.Or(statistic, d.Statistic, "span"), false
	case slices.Contains([]field.Statistic{field.Instant, field.Sum, field.Mean, field.Max, field.Min}, statistic):
		d.Statistic, d.IsImplied = statistic, false
	}
	if d.IsOwn {
		d.LevelType, d.LevelUnits, d.SingleLevel = attrs["level_type"], attrs["level_units"], attrs["single_level"] == "true"
	}
	if kind := field.Kind(attrs["kind"]); kind == field.Category || kind == field.Direction {
		d.Kind = kind
	}
	if component := field.Component(attrs["component"]); attrs["vector"] != "" && (component == field.X || component == field.Y) {
		d.Vector, d.Component, d.family = attrs["vector"], component, ""
	}
	d.Qualifier = attrs["qualifier"]
	d.Difference = d.Difference || attrs["difference"] == "true" || temperatureScale(attrs) == "difference" || units.IsDifference(d.Units)
	d.Static = (d.Static || attrs["static"] == "true") && cmp.Or(d.Statistic, field.Instant) == field.Instant
	d.AlongGrid = d.AlongGrid || attrs["winds"] == "grid" && (d.Vector != "" || d.Kind == field.Direction)
}

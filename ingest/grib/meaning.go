package grib

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/field"
	"isotach/field/units"
)

// measure says how a field's values relate to its parameter: a spread of temperature, for example, holds differences. If
// two measures apply, the later in this list wins.
type measure int

const (
	ownValues   measure = iota
	differences         // in the same units, which convert without an offset
	squares             // of differences: a variance
	ratios              // without units
)

func (id identity) measure() measure { return max(id.product.measure, id.timing.measure) }

// differenceName matches parameters that are differences by definition, in whichever centre's table.
var differenceName = regexp.MustCompile(`(?i)\b(anomal(y|ies|ous)|deviation|error|depression|difference|increment|departure|tendency|` +
	`(lifted|showalter|totals|KO) index)\b`)

// describe says what a named variable's values are: their units and kind, and whether they are differences, static, or part of a vector.
func (id identity) describe(v *field.Variable) {
	p, measure := id.parameter, id.measure()
	if v.Statistic == field.Sum { // ecCodes does this only for the accumulations that it has names for
		v.Units = units.Accumulated(v.Units, v.LongName)
	}
	switch {
	case id.product.isProbability:
		v.Units = "%"
		return
	case measure == squares:
		v.Units = squaredUnits(v.Units)
	case measure == ratios && !units.Same(v.Units, "1"):
		v.Units = "1"
	}
	v.Difference = measure == differences || measure == squares || differenceName.MatchString(v.LongName)
	v.Static = v.Statistic == field.Instant && slices.Contains(p.staticOn, id.vertical.surface)
	if !id.product.isOtherQuantity && measure == ownValues {
		if v.Kind = p.kind; v.Kind == field.Continuous {
			v.Kind = kindOf(*v)
		}
	}
	if p.component != "" && id.makesVector() {
		v.Vector, v.Component = p.vector.name, p.component
		if v.SingleLevel && v.LevelType == "height" {
			v.Vector += " " + number(id.vertical.level.Value)
		}
	}
}

func kindOf(v field.Variable) field.Kind {
	units, name := strings.ToLower(v.Units), strings.ToLower(v.LongName)
	switch {
	case strings.Contains(units, "table") || strings.Contains(units, "flag") || strings.HasPrefix(name, "categorical"):
		return field.Category
	case strings.Contains(units, "degree true"), strings.HasPrefix(units, "deg") && slices.Contains(strings.Fields(name), "direction"):
		return field.Direction
	}
	return field.Continuous
}

var unitTerm = regexp.MustCompile(`^([A-Za-z%]+)(?:\*\*)?(-?\d)?$`)

// squaredUnits gives unknown units for anything but a plain product.
func squaredUnits(text string) string {
	terms := strings.Fields(text)
	for i, term := range terms {
		match := unitTerm.FindStringSubmatch(term)
		if match == nil {
			return ""
		}
		power, err := strconv.Atoi(match[2])
		if err != nil {
			power = 1
		}
		terms[i] = match[1] + "**" + strconv.Itoa(2*power)
	}
	return strings.Join(terms, " ")
}

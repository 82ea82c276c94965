package expr

import (
	"errors"
	"strings"

	"isotach/field"
	"isotach/field/units"
)

// meaning is what is known about a value. Units are "" for a constant, and wherever arithmetic may
// have changed them: t2m - 273.15 is no longer in K, and nothing says what it is in.
type meaning struct {
	units    string
	kind     field.Kind
	constant bool
	flag     bool // 0 or 1, which goes with any units
}

// scaling says what a function's result does when all its arguments are multiplied by one positive number.
type scaling uint8

const (
	irregular    scaling = iota // as round and exp
	proportional                // as max and +
	invariant                   // as < and wind_direction
)

// rule gives the meaning of a function's result.
type rule struct {
	scaling scaling
	// alike is set if the arguments from index first on must be brought to the same units.
	alike bool
	first int
	// takes has the units to which each argument is converted, if the function is a law of physics.
	takes []string
	// result gets the meanings of the arguments after conversion, and what those have in common.
	result func(arguments []meaning, shared meaning) (meaning, error)
}

func always(m meaning) func([]meaning, meaning) (meaning, error) {
	return func([]meaning, meaning) (meaning, error) { return m, nil }
}

func asShared(_ []meaning, shared meaning) (meaning, error) { return shared, nil }

func givesRule(units string) rule { return rule{result: always(meaning{units: units})} }

var (
	unknownRule    = rule{result: always(meaning{})}
	flagRule       = rule{scaling: invariant, result: always(meaning{flag: true})}
	comparisonRule = rule{scaling: invariant, alike: true, result: always(meaning{flag: true})}
	angleRule      = rule{scaling: invariant, alike: true, result: always(meaning{units: "rad"})}
	directionRule  = rule{scaling: invariant, alike: true, result: always(meaning{units: "degree", kind: field.Direction})}
	sharedRule     = rule{scaling: proportional, alike: true, result: asShared}
	roundingRule   = rule{alike: true, result: asShared}
	choiceRule     = rule{scaling: proportional, alike: true, first: 1, result: asShared}

	magnitudeRule = rule{scaling: proportional, result: func(a []meaning, _ meaning) (meaning, error) {
		if units.IsTemperature(a[0].units) {
			return meaning{}, nil
		}
		return meaning{units: a[0].units}, nil
	}}

	sumRule = rule{scaling: proportional, alike: true, result: func(a []meaning, _ meaning) (meaning, error) {
		switch left, right := units.IsTemperature(a[0].units), units.IsTemperature(a[1].units); {
		case a[0].units == "" || a[1].units == "" || (left && right):
			return turned(a), nil
		case right:
			return meaning{units: a[1].units}, nil
		}
		return meaning{units: a[0].units}, nil
	}}

	differenceRule = rule{scaling: proportional, alike: true, result: func(a []meaning, _ meaning) (meaning, error) {
		switch {
		case a[0].units == "" || a[1].units == "":
			return turned(a), nil
		case a[0].units == a[1].units:
			return meaning{units: units.Difference(a[0].units)}, nil
		case units.IsTemperature(a[0].units): // less a difference
			return meaning{units: a[0].units}, nil
		}
		return meaning{}, nil
	}}

	quotientRule = rule{scaling: invariant, result: func(a []meaning, _ meaning) (meaning, error) {
		if a[0].units != "" && a[0].units == a[1].units {
			return meaning{units: "1"}, nil
		}
		return meaning{}, nil
	}}

	remainderRule = rule{scaling: proportional, alike: true, result: func(a []meaning, _ meaning) (meaning, error) { return turned(a), nil }}

	ofRadiansRule = rule{result: func(a []meaning, _ meaning) (meaning, error) {
		if factor, _, err := units.Conversion(a[0].units, "degree"); err == nil && factor == 1 {
			return meaning{}, errors.New("the angle is in degrees, but this function takes radians: put radians() around it")
		}
		return meaning{}, nil
	}}
)

// turned keeps a direction a direction when a constant turns it, as in (d + 180) % 360.
func turned(a []meaning) meaning {
	for i, m := range a {
		if m.kind == field.Direction && a[1-i].constant {
			return m
		}
	}
	return meaning{}
}

// common returns the units to which arguments are brought, and the kind that they share. The units
// of the result are known only if those of every argument but the constants are.
func common(arguments []meaning) (target string, shared meaning) {
	known, first := true, true
	for _, m := range arguments {
		if m.constant {
			continue
		}
		if first {
			shared, first = m, false
		}
		if target == "" {
			target = m.units
		}
		if m.kind != shared.kind {
			shared.kind = field.Continuous
		}
		known = known && m.units != ""
	}
	shared.units, shared.flag = "", false
	if known {
		shared.units = target
	}
	return target, shared
}

// onScaleOf returns the units to which a value in from is converted to go with one in target. A temperature stays a
// temperature, and a difference of temperatures stays a difference.
func onScaleOf(from, target string) string {
	switch {
	case units.IsDifference(from):
		return units.Difference(target)
	case units.IsTemperature(from):
		return strings.TrimPrefix(target, units.DifferencePrefix)
	}
	return target
}

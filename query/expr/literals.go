package expr

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"isotach/field"
	"isotach/field/units"
)

// This file handles numbers that have units, as in gust > 25 kt.

var (
	// unitTerm is one factor of a literal's units. No space may surround a slash, which would then divide by a variable.
	unitTerm = regexp.MustCompile(`^( +|/)((?:delta_)?[\pL°]+)(?:(?:\*\*|\^)?-?\d)?([\d_.(\[]?)`)
	// percent matches a % that is a unit and not the remainder operator, since no operand follows it.
	percent = regexp.MustCompile(`^( *%) *(?:$|[),<>=&|*/]|!=|and\b|or\b)`)
)

// cutUnits blanks out the units of the numbers in a text. It also returns those units, by the offset of their number.
func cutUnits(text string) (string, map[int]string) {
	rest, found, done := []byte(text), map[int]string{}, 0
	for _, match := range operandPattern.FindAllStringSubmatchIndex(text, -1) {
		if start, end := match[0], match[1]; match[2] < 0 && start >= done {
			if n := unitsLength(text[end:]); n > 0 {
				found[start], done = strings.TrimSpace(text[end:end+n]), end+n
				copy(rest[end:], strings.Repeat(" ", n))
			}
		}
	}
	return string(rest), found
}

// unitsLength returns how many bytes at the start of a text are units.
func unitsLength(text string) (n int) {
	if match := percent.FindStringSubmatch(text); match != nil {
		return len(match[1])
	}
	for {
		term := unitTerm.FindStringSubmatch(text[n:])
		if term == nil || term[3] != "" || n == 0 && term[1] == "/" || !units.Known(term[2]) {
			return n
		}
		n += len(term[0])
	}
}

func (n *node) hasUnits() bool { return n.units != "" }

// convertLiterals brings the literals with units among a function's operands to the units of what they meet.
func (c *compiler) convertLiterals(n *node, operands []value) error {
	r, target := n.function.rule, ""
	if !r.alike || slices.ContainsFunc(n.arguments[:r.first], (*node).hasUnits) {
		return errors.New("this takes plain numbers; a number with units can be added, compared, chosen, multiplied or divided")
	}
	arguments, operands := n.arguments[r.first:], operands[r.first:]
	for i, v := range operands {
		if !arguments[i].isConstant() {
			if target = cmp.Or(target, v.units); v.units == "" {
				return errors.New("the units of the other side are not known, so give a plain number")
			}
		}
	}
	for i, literal := range arguments {
		if !literal.hasUnits() {
			continue
		}
		target = cmp.Or(target, literal.units)
		from, to := literal.units, onScaleOf(literal.units, target)
		// In t2m + 2 degC and in anomaly > 2 degC, the number is a difference.
		if units.IsDifference(target) || n.function == operators["+"] && !arguments[1-i].isConstant() {
			from, to = units.Difference(from), units.Difference(target)
		}
		if err := c.convert(&operands[i], literal, from, to); err != nil {
			return err
		}
		if slices.ContainsFunc(operands, func(v value) bool { return v.kind == field.Direction }) {
			operands[i].meaning = meaning{constant: true} // it turns a direction, which stays one
		}
	}
	return nil
}

// productUnits returns the units of a product or quotient in which a literal has some. A factor without any counts as a number.
func productUnits(n *node, operands []value) (meaning, error) {
	a, b := operands[0].units, operands[1].units
	switch {
	case n.function == operators["/"] && b != "":
		quotient, err := units.Product(cmp.Or(a, "1"), b, -1)
		return meaning{units: quotient}, err
	case a == "" || a == "1":
		return meaning{units: cmp.Or(b, a)}, nil
	case b == "" || b == "1":
		return meaning{units: a}, nil
	}
	product, err := units.Product(a, b, 1)
	return meaning{units: product}, err
}

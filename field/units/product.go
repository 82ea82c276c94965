package units

import (
	"strconv"
	"strings"

	"isotach/fault"
)

// Known reports whether a text spells units that can be converted.
func Known(text string) bool {
	_, err := parse(text)
	return err == nil
}

// Product returns the units of a value in a times one in b to the power 1 or -1. A temperature that comes of it,
// as of K/km times m, is a difference.
func Product(a, b string, power int) (string, error) {
	var terms []string
	for i, text := range []string{a, b} {
		if _, err := parse(text); err != nil {
			return "", err
		}
		if source, _ := parse(text); source.offset != 0 && !IsDifference(text) {
			return "", fault.Invalid.Errorf("a temperature in %s cannot be multiplied by other units; convert it to K", text)
		}
		var p product
		p.multiplyAll(tidy(UDUNITS(text)), []int{1, power}[i])
		if terms = append(terms, p.terms...); p.factor != 0 && p.factor != 1 {
			terms = append([]string{strconv.FormatFloat(p.factor, 'g', -1, 64)}, terms...)
		}
	}
	if terms == nil {
		return "1", nil
	}
	return Difference(strings.Join(terms, " ")), nil
}

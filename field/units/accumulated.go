package units

import (
	"regexp"
	"slices"
	"strings"
)

// Same reports whether two texts spell the same units.
func Same(a, b string) bool {
	factor, offset, err := Conversion(a, b)
	return err == nil && factor == 1 && offset == 0
}

var (
	perTime = regexp.MustCompile(`[ .]?(\b(s|h|hr)(\*\*|\^)?-1|/ ?(s|h|hr))$`)
	// integrals has the rates whose units do not end in "per second".
	integrals = map[string]string{"W m**-2": "J m**-2", "W m**-1": "J m**-1", "W": "J", "N m**-2": "N m**-2 s", "m s**-2": "m s**-1"}
)

// Accumulated returns the units of a GRIB accumulation. GRIB's tables list the rate, which an accumulation
// multiplies by time. Units that are not a rate come back unchanged.
func Accumulated(text, longName string) string {
	// A sum in m/s is an accumulated acceleration, unless it is named as a rate of snow or rain.
	if text == "" || Same(text, "m s**-1") && !slices.Contains(strings.Fields(strings.ToLower(longName)), "rate") {
		return text
	}
	for rate, amount := range integrals {
		if Same(text, rate) && !strings.Contains(text, "Pa") {
			return amount
		}
	}
	if amount := perTime.ReplaceAllString(strings.TrimSpace(text), ""); amount != "" {
		return amount
	}
	return "1"
}

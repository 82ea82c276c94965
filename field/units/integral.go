package units

import (
	"regexp"
	"strings"
)

var (
	startsWithPower = regexp.MustCompile(`^([mkMG]?W)($|[ /])`)
	endsPerHour     = regexp.MustCompile(`( ?/ ?(h|hr|hour)| (h|hr|hour)(\*\*|\^)?-1)$`)
)

// TimesHours returns the units of an integral over hours: MWh for MW, mm for mm/h, and h for a share of the time.
// They are unknown for a temperature, whose integral depends on where its scale has its zero.
func TimesHours(text string) string {
	switch {
	case text == "" || IsTemperature(text):
		return ""
	case text == "1":
		return "h"
	case startsWithPower.MatchString(text):
		return startsWithPower.ReplaceAllString(text, "${1}h$2")
	case endsPerHour.MatchString(text):
		return endsPerHour.ReplaceAllString(text, "")
	}
	// In front, because everything after a slash divides.
	return "h " + strings.TrimPrefix(text, DifferencePrefix)
}

package field

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // time zones must not depend on the host
)

var offsetSyntax = regexp.MustCompile(`^(?i:UTC|GMT)?([+-]?)(\d{1,2})(?::?([0-5]\d))?$`)

// ParseZone reads "UTC", an offset such as "+08:00", "+8" or "UTC+8", or a name such as "Asia/Shanghai".
// It refuses abbreviations such as CST or EST, which may mean several zones.
func ParseZone(text string) (zone *time.Location, ok bool) {
	if strings.EqualFold(text, "UTC") || strings.EqualFold(text, "Z") {
		return time.UTC, true
	}
	if parts := offsetSyntax.FindStringSubmatch(text); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + parts[3])
		return time.FixedZone(text, hours*3600+minutes*60), -12 <= hours && hours <= 14
	}
	zone, err := time.LoadLocation(text)
	return zone, err == nil && strings.Contains(text, "/")
}

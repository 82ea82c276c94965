package source

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones

	"isotach/fault"
	"isotach/field"
)

// Settings is what the user says of files that leave it unsaid. Each is a flag of the same name, and nil or
// empty if it was not given.
type Settings struct {
	// Timezone is that of times which state none.
	Timezone Zone
	// Variable names a file's one nameless variable.
	Variable string
	// Variables picks from the variables of a file that has several.
	Variables []string
	Units     string
	Run       *field.Time
	Lead      *field.Seconds
	Period    *field.Seconds
	// SinceRun is --period run: periods begin with the run.
	SinceRun  bool
	Statistic field.Statistic
	Member    *field.Member
	Level     *field.Level
	LevelType string
	// Dimensions gives the role of a dimension or coordinate, by its name: "member", "level" and so on.
	Dimensions map[string]string
	// Text lists the columns of a table that are text even where they look like numbers.
	Text []string
	// Dataset is the one that is being written.
	Dataset string
	// Analysis says that fields will be filed under their valid time, so that a run need not be known.
	Analysis bool
}

// Zone is a time zone: "UTC", an offset such as "+08:00", "+8" or "UTC+8", or a name such as "Asia/Shanghai".
type Zone string

var offsetSyntax = regexp.MustCompile(`^(?i:UTC|GMT)?([+-]?)(\d{1,2})(?::?([0-5]\d))?$`)

// Location returns nil for the empty Zone.
func (z Zone) Location() (*time.Location, error) {
	text := string(z)
	if text == "" {
		return nil, nil
	}
	if strings.EqualFold(text, "UTC") || strings.EqualFold(text, "Z") {
		return time.UTC, nil
	}
	if parts := offsetSyntax.FindStringSubmatch(text); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + parts[3])
		if -12 <= hours && hours <= 14 {
			return time.FixedZone(text, hours*3600+minutes*60), nil
		}
	}
	// An abbreviation such as CST or EST means several zones.
	if location, err := time.LoadLocation(text); err == nil && strings.Contains(text, "/") {
		return location, nil
	}
	return nil, fault.Invalid.Keyf("--timezone", "%q is not UTC, an offset such as +08:00, or a name such as Asia/Shanghai", text)
}

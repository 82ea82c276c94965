package source

import (
	"time"

	"isotach/fault"
	"isotach/field"
)

// Settings holds the flags that choose fields, and those that supply what a file does not state. Each member is the flag of
// the same name, and is nil or empty if that was not given.
type Settings struct {
	Choice
	// Timezone is that of times which state none.
	Timezone Zone
	// Variable names a file's one nameless variable.
	Variable string
	Units    string
	Run      *field.Time
	Lead     *field.Seconds
	Period   *field.Seconds
	// SinceRun is --period run: periods begin with the run.
	SinceRun bool
	// Restart is how often running totals start again from zero, counted from midnight UTC.
	Restart   *field.Seconds
	Statistic field.Statistic
	// Static and Difference set the members of field.Variable that have these names.
	Static, Difference bool
	// Missing lists values that stand for a missing one.
	Missing []float64
	// MissingMarks lists those that are not numbers.
	MissingMarks []string
	Member       *field.Member
	Level        *field.Level
	LevelType    string
	// Dimensions gives the role of a dimension or coordinate, by its name: "member", "level" and so on.
	Dimensions map[string]string
	// Grids are the files that describe the mesh of unstructured data.
	Grids []string
	// Text lists the columns of a table that are text even where they look like numbers.
	Text []string
	// Optional holds the flags that may go unused without an error, such as a time zone taken from the environment.
	Optional Flags
	// Dataset is the one that is being written.
	Dataset string
	// Analysis says that fields will be filed under their valid time, so that a run need not be known.
	Analysis bool
	// ListOnly says that fields need a header and a grid, but no values.
	ListOnly bool
}

// Zone is a time zone, as field.ParseZone takes it.
type Zone string

// Location returns nil for the empty Zone.
func (z Zone) Location() (*time.Location, error) {
	if z == "" {
		return nil, nil
	}
	if zone, ok := field.ParseZone(string(z)); ok {
		return zone, nil
	}
	return nil, fault.Invalid.Keyf("--timezone", "%q is not UTC, an offset such as +08:00, or a name such as Asia/Shanghai", z)
}

// Agreeing returns TimezoneFlag if the zone is given and has the same UTC offset as stated, a time whose file gives its
// zone.
func (z Zone) Agreeing(stated time.Time) Flags {
	if zone, _ := z.Location(); zone == nil || stated.In(zone).Format(time.DateTime) != stated.Format(time.DateTime) {
		return 0
	}
	return TimezoneFlag
}

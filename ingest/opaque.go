package ingest

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/source"
	"isotach/store"
)

// Naming gives a path and a time to files that are stored as they are.
type Naming struct {
	// Path, if set, is that of all files. Otherwise it is a file's folder within one of Roots.
	Path  string
	Roots []string
	// Run, if set, is the time of all files. Otherwise that is in each one's name, in Timezone.
	source.Settings
}

var (
	timeInName = regexp.MustCompile(`(?:^|\D)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[T_ .-]?(\d\d)(?:[:_-]?(\d\d)(?:[:-]?(\d\d))?)?(Z|UTC)?`)
	dayFolder  = regexp.MustCompile(`^(19|20)\d\d-?\d\d-?\d\d$`)
)

// File returns the name, path and time under which a file is stored. An empty path means standard input.
func (n Naming) File(path string) (f store.File, err error) {
	if path == "" && (n.Path == "" || n.Run == nil) {
		return f, fault.Invalid.Errorf("it has no name to take a path and a time from: give --path and --run")
	}
	if f.Path = n.Path; path != "" {
		f.Name, f.Path = filepath.Base(path), cmp.Or(n.Path, n.folder(path))
	}
	if n.Run != nil {
		f.Time = *n.Run
	} else if f.Time, err = n.time(f.Name); err != nil {
		return f, err
	}
	return f, f.Check()
}

// used returns the flags that have given a file its time, or that its name agrees with.
func (n Naming) used(f store.File) source.Flags {
	if parts := timeInName.FindStringSubmatch(f.Name); n.Run != nil || parts != nil && parts[7] != "" {
		return source.RunFlag | n.Timezone.Agreeing(f.Time.UTC())
	}
	return source.TimezoneFlag
}

// folder returns the stored path of a file. It leaves out date folders such as 20240131, which would give each day a path
// of its own.
func (n Naming) folder(path string) string {
	isDay := func(name string) bool { return name == "." || dayFolder.MatchString(name) }
	for _, root := range n.Roots {
		if within, err := filepath.Rel(root, filepath.Dir(path)); err == nil && filepath.IsLocal(within) {
			if names := slices.DeleteFunc(strings.Split(within, "/"), isDay); len(names) > 0 {
				return strings.Join(names, "/")
			}
		}
	}
	absolute, _ := filepath.Abs(filepath.Dir(path)) // without it the path is empty, and is refused
	names := slices.DeleteFunc(strings.Split(absolute, "/"), isDay)
	return names[len(names)-1]
}

func (n Naming) time(name string) (field.Time, error) {
	zone, err := n.Timezone.Location()
	if err != nil {
		return 0, err
	}
	for _, parts := range timeInName.FindAllStringSubmatch(name, -1) {
		if parts[7] != "" {
			zone = time.UTC
		}
		digits := strings.Join(parts[1:5], "") + cmp.Or(parts[5], "00") + cmp.Or(parts[6], "00")
		at, err := time.ParseInLocation("20060102150405", digits, cmp.Or(zone, time.UTC))
		if err == nil && zone == nil {
			return 0, fault.Invalid.Errorf("its name has the time %s but no zone: give --timezone UTC, or another such as +08:00", at.Format(time.DateTime))
		} else if err == nil {
			return field.TimeOf(at), nil
		}
	}
	return 0, fault.Invalid.Errorf("its name holds no time such as 202401311830: give one with --run")
}

package store

import (
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/station"
	"isotach/store/internal/catalog"
)

// Layouts says in which layouts a dataset keeps its fields.
type Layouts struct {
	Map    bool `json:"map,omitempty"`
	Series bool `json:"series,omitempty"`
}

// ParseLayouts reads "map", "series" or "map,series". Empty text gives the zero value.
func ParseLayouts(text string) (Layouts, error) {
	var layouts Layouts
	for name := range strings.SplitSeq(text, ",") {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "":
		case "map":
			layouts.Map = true
		case "series":
			layouts.Series = true
		default:
			return Layouts{}, fault.Invalid.Keyf("layouts", "%q is not a layout: choose map, series or map,series", name)
		}
	}
	return layouts, nil
}

func (l Layouts) String() string {
	switch {
	case l.Map && l.Series:
		return "map,series"
	case l.Map:
		return "map"
	case l.Series:
		return "series"
	}
	return ""
}

// WriteOptions say how a write treats its dataset.
type WriteOptions struct {
	// Analysis declares a new dataset to be an analysis: many runs, each with lead 0 alone.
	Analysis bool `json:"analysis,omitempty"`
	// Layouts, if zero, means both for a new dataset and no change to an existing one.
	Layouts Layouts `json:"layouts,omitzero"`
	// Replace lets a field supersede a different one that the dataset holds under the same identity.
	Replace bool `json:"replace,omitempty"`
	// Available is when the fields became available. If it is zero, that is PublishedAfter past the
	// start of each run or, failing that, each field's own time of publication or the time of the commit.
	Available      time.Time     `json:"available,omitzero"`
	PublishedAfter field.Seconds `json:"published_after,omitempty"`
	// Attributes are added to those of the dataset.
	Attributes map[string]string `json:"attributes,omitempty"`
	// MustBeNew makes it a conflict if the dataset exists.
	MustBeNew bool `json:"must_be_new,omitempty"`
	// KeepGoing makes the commit leave out the station reports that conflict, instead of failing.
	KeepGoing bool `json:"keep_going,omitempty"`
	// SealLead, if set, is the model's last lead. SealKnown leaves a run open until it has reached it.
	SealLead field.Seconds `json:"seal_lead,omitempty"`
}

// maxAttributeBytes bounds a write's attributes, which every later commit rewrites.
const maxAttributeBytes = 1 << 20

func (o *WriteOptions) check() error {
	size := 0
	for name, value := range o.Attributes {
		size += len(name) + len(value)
	}
	switch {
	case size > maxAttributeBytes:
		return fault.TooLarge.Errorf("the attributes take %d bytes, and the limit is %d", size, maxAttributeBytes)
	case !o.Available.IsZero() && o.PublishedAfter != 0:
		return fault.Invalid.Errorf("give the time at which the fields became available, or their delay after the run, but not both")
	case !o.Available.IsZero() && !inCalendar(field.TimeOf(o.Available)):
		return fault.Invalid.Errorf("the fields cannot have become available at %s", o.Available)
	case o.PublishedAfter < 0 || o.PublishedAfter > field.MaxSeconds:
		return fault.Invalid.Errorf("a run cannot be published %s after its start", o.PublishedAfter)
	}
	return nil
}

// suit refuses options that contradict an existing dataset.
func (o *WriteOptions) suit(existing *Snapshot) error {
	switch {
	case !existing.exists():
		return nil
	case o.MustBeNew:
		return fault.Conflict.Keyf("dataset", "dataset %q exists already", existing.name)
	case o.Analysis && !existing.Analysis() && existing.Totals().Runs > 0:
		return fault.Conflict.Keyf("dataset", "dataset %q is a forecast, and cannot become an analysis: use another name", existing.name)
	}
	return nil
}

func (o *WriteOptions) availability(run field.Time, commit moment) moment {
	switch {
	case !o.Available.IsZero():
		return catalog.MomentOf(o.Available)
	case o.PublishedAfter != 0:
		return catalog.MomentOf(run.Add(o.PublishedAfter).UTC())
	}
	return commit
}

// inCalendar reports whether t lies in the years 1 to 9999.
func inCalendar(t field.Time) bool { return t >= -62135596800 && t < 253402300800 }

// Sealing says which of the runs that a write touched its commit seals.
type Sealing int

// The rules for sealing.
const (
	SealComplete Sealing = iota // those that lack nothing
	SealNone
	SealAll
	// SealKnown is SealComplete for runs that come a file at a time. A run that lacks nothing only because there
	// is nothing to compare it with stays open.
	SealKnown
	// SealAccept seals all as the model's new shape: later runs do not wait for what these lack.
	SealAccept
)

func (s Sealing) check() error {
	if s < SealComplete || s > SealAccept {
		return fault.Invalid.Errorf("%d is not a rule for sealing", s)
	}
	return nil
}

// Receipt says what a commit did.
type Receipt struct {
	// Commit is the dataset's commit number afterwards. It stays as it was if nothing changed.
	Commit int64 `json:"commit"`
	// Kind is set if the counts are of reports or files rather than fields.
	Kind      Kind `json:"kind,omitempty"`
	Added     int  `json:"added"`
	Unchanged int  `json:"unchanged"`
	Replaced  int  `json:"replaced"`
	// Refused says which reports KeepGoing left out, by origin.
	Refused []station.Refusal `json:"refused,omitempty"`
	// Bytes is the size of the map tiles of the added and replacing fields.
	Bytes int64 `json:"bytes"`
	// Variables are the full names of the variables that were written, sorted.
	Variables []string     `json:"variables"`
	Runs      []RunOutcome `json:"runs"`
}

// RunOutcome is the state in which a commit left a run.
type RunOutcome struct {
	Time   field.Time `json:"time"`
	Sealed bool       `json:"sealed"`
	// Why says what an open run waits for. It is empty if the run lacks nothing, and was not to be sealed.
	Why string `json:"why,omitempty"`
}

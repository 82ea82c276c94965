package catalog

import (
	"context"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
)

// staticRun stands, in place of a run, for the static fields that came without any time.
const staticRun = "static"

// selection is a listing resolved against one snapshot.
type selection struct {
	*store.Snapshot
	variables []field.Variable
	from, to  field.Time
}

func newSelection(ctx context.Context, st *store.Store, listing Listing) (*selection, error) {
	if listing.Dataset == "" {
		return nil, fault.Invalid.Keyf("dataset", "name the dataset whose %s to list", listing.List)
	}
	snapshot, err := st.SnapshotAt(ctx, listing.Dataset, listing.Snapshot)
	if err != nil {
		return nil, err
	}
	s := &selection{snapshot, snapshot.Variables(), field.MinTime, field.MaxTime}
	if err := s.narrowVariables(listing.Variable); err != nil {
		return nil, err
	}
	return s, s.narrowRuns(ctx, strings.TrimSpace(listing.Run))
}

func (s *selection) narrowVariables(name string) error {
	if name == "" {
		return nil
	}
	if err := s.Require(store.Grids); err != nil {
		return err
	}
	var matching []field.Variable
	var names []string
	for _, v := range s.variables {
		if names = append(names, v.Name); name == v.Name || name == v.ShortName || name == v.FullName() {
			matching = append(matching, v)
		}
	}
	if len(matching) == 0 {
		slices.Sort(names)
		return fault.NotFound.Keyf("variable", "%s has no variable %q; it has %s", s.Name(), name, fault.Alternatives(name, slices.Compact(names)))
	}
	s.variables = matching
	return nil
}

func (s *selection) narrowRuns(ctx context.Context, text string) (err error) {
	if text == "" || text == "all" {
		return nil
	}
	if text == staticRun {
		if s.from, s.to = field.Timeless, field.Timeless; !s.HasTimeless() {
			return fault.NotFound.Keyf("run", "%s has no static fields outside its runs", s.Name())
		}
		return nil
	}
	newest, hasRuns, err := lastRun(ctx, s.Snapshot, field.MinTime, field.MaxTime, anyRun)
	if err != nil {
		return err
	}
	if !hasRuns {
		return fault.NotFound.Keyf("run", "%s has no runs", s.Name())
	}
	switch text {
	case "latest":
		sealed, found, err := lastRun(ctx, s.Snapshot, field.MinTime, field.MaxTime, func(run store.Run) bool { return run.Sealed })
		if found {
			newest = sealed
		}
		s.from, s.to = newest.Time, newest.Time
		return err
	case "newest":
		s.from, s.to = newest.Time, newest.Time
		return nil
	}
	if s.from, s.to, err = parseRange(text); err != nil {
		return err
	}
	s.from = max(s.from, field.Timeless+1)
	if _, found, err := lastRun(ctx, s.Snapshot, s.from, s.to, anyRun); found || err != nil {
		return err
	}
	return fault.NotFound.Keyf("run", "%s has no run at %s; its newest is %s", s.Name(), text, newest.Time)
}

func parseRange(text string) (from, to field.Time, err error) {
	first, last, isRange := strings.Cut(text, "..")
	if !isRange {
		last = first
	}
	if strings.TrimSpace(first+last) == "" {
		return 0, 0, fault.Invalid.Keyf("run", "a range needs at least one end")
	}
	if from, err = parseEnd(first, field.MinTime); err == nil {
		to, err = parseEnd(last, field.MaxTime)
	}
	return from, to, err
}

func parseEnd(text string, open field.Time) (field.Time, error) {
	if strings.TrimSpace(text) == "" {
		return open, nil
	}
	t, err := field.ParseTime(text)
	if err != nil {
		return 0, fault.Invalid.Keyf("run", "%w; a range FROM..TO, latest, newest and static also work", err)
	}
	return field.TimeOf(t), nil
}

func anyRun(store.Run) bool { return true }

// lastRun finds the newest run in an inclusive range that suits.
func lastRun(ctx context.Context, s *store.Snapshot, from, to field.Time, suits func(store.Run) bool) (store.Run, bool, error) {
	for run, err := range s.RunsBackward(ctx, to) {
		if err != nil || run.Time < from {
			return store.Run{}, false, err
		}
		if suits(run) {
			return run, true, nil
		}
	}
	return store.Run{}, false, nil
}

package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"isotach/field"
	"isotach/store"
)

// This file pairs static fields, such as orography, with every run and time.

// holdingFor returns the holding that stands for a static variable in a run which lacks it: the newest before the
// run, or else the first after it.
func (s *source) holdingFor(ctx context.Context, run field.Time) (*store.Holding, error) {
	if found, err := s.newestBy(ctx, run); found != nil || err != nil {
		return found, err
	}
	return s.firstFrom(ctx, run)
}

// newestBy returns the variable's newest holding that is not later than a run, or nil.
func (s *source) newestBy(ctx context.Context, run field.Time) (found *store.Holding, err error) {
	run = min(run, max(s.view.Totals().LastRun, field.Timeless))
	// Holdings come oldest first, so look back in stretches that grow.
	for width := field.Hour; found == nil && run >= field.Timeless; run, width = run.Add(-width), 8*width {
		for holding, err := range s.view.Holdings(ctx, s.fullName, run.Add(1-width), run) {
			if err != nil {
				return nil, err
			}
			found = holding
		}
	}
	return found, nil
}

func (s *source) firstFrom(ctx context.Context, run field.Time) (*store.Holding, error) {
	for holding, err := range s.view.Holdings(ctx, s.fullName, run, field.MaxTime) {
		return holding, err
	}
	return nil, nil
}

// known returns as much of a holding as a request may know. A static field has always been what it is, so as_of
// chooses among its versions but never hides it.
func (s *source) known(holding *store.Holding, cutoff time.Time) *store.Holding {
	if s.Static {
		return cmp.Or(knownBy(holding, cutoff), holding)
	}
	return knownBy(holding, cutoff)
}

// isStatic reports whether none of the request's variables changes with time.
func (v *view) isStatic() bool {
	return !slices.ContainsFunc(v.sources, func(s *source) bool { return !s.Static })
}

// isTimeless reports whether all of the request's variables came without a time.
func (v *view) isTimeless(ctx context.Context) (bool, error) {
	if !v.HasTimeless() || !v.isStatic() {
		return false, nil
	}
	for _, s := range v.sources {
		if timed, err := s.firstFrom(ctx, field.Timeless+1); timed != nil || err != nil {
			return false, err
		}
	}
	return true, nil
}

// addStatic gives a request for static fields alone its only time.
func (t *ticker) addStatic(ctx context.Context, at tick) error {
	for _, s := range t.view.sources {
		if _, err := s.trackAt(ctx, sample{tick: at}, field.MinTime); err != nil {
			return err
		}
	}
	t.noteSources(at.valid())
	t.add(at, t.periodsAt(at.valid()))
	t.series = []series{{run: at.run, end: 1}}
	return nil
}

// findStaticTick finds a time for static fields that are stored at none of the selected ones: the first of the newest run.
func (t *ticker) findStaticTick(ctx context.Context, runs []field.Time) error {
	run := slices.Max(runs)
	at := tick{run, max(0, t.leads.from, field.Seconds(t.times.from-run))}
	if !t.leads.has(at.lead) || !t.times.has(at.valid()) || t.view.Analysis() && at.lead != 0 {
		return nil
	}
	return t.addStatic(ctx, at)
}

// namedEnds returns the valid times from one to another that the request names for a run, or for an analysis.
func (t *ticker) namedEnds(run, from, to field.Time) []field.Time {
	named := slices.Clone(t.times.sorted)
	if t.view.Analysis() {
		named = append(named, t.runs.sorted...)
	} else {
		if named = append(named, collect(t.leads.sorted, run.Add)...); !t.fillsStatics {
			from = max(from, run)
		}
	}
	return slices.DeleteFunc(named, func(end field.Time) bool { return end < from || end > to })
}

// shareStaticMembers lets a static field that only one member brought, as the control often does, serve them all.
func (v *view) shareStaticMembers(always bool) {
	if !always && !slices.ContainsFunc(v.sources, func(s *source) bool { return !s.Static && s.hasMembers() }) {
		return
	}
	for _, s := range v.sources {
		if s.Static && len(s.members) == 1 {
			s.members = nil
		}
	}
}

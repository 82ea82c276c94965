package timeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"isotach/field"
	"isotach/internal/small"
	"isotach/store"
)

// This file pairs static fields, such as orography, with every run and time.

// holdingFor returns the holding that stands for a static variable in a run which lacks it: the newest before the
// run, or else the first after it.
func (s *Source) holdingFor(ctx context.Context, run field.Time) (*store.Holding, error) {
	if found, err := s.NewestBy(ctx, run); found != nil || err != nil {
		return found, err
	}
	return s.firstFrom(ctx, run)
}

// NewestBy returns the variable's newest holding that is not later than a run, or nil.
func (s *Source) NewestBy(ctx context.Context, run field.Time) (found *store.Holding, err error) {
	run = min(run, max(s.View.Totals().LastRun, field.Timeless))
	// Holdings come oldest first, so look back in stretches that grow.
	for width := field.Hour; found == nil && run >= field.Timeless; run, width = run.Add(-width), 8*width {
		for holding, err := range s.View.Holdings(ctx, s.FullName, run.Add(1-width), run) {
			if err != nil {
				return nil, err
			}
			found = holding
		}
	}
	return found, nil
}

func (s *Source) firstFrom(ctx context.Context, run field.Time) (*store.Holding, error) {
	for holding, err := range s.View.Holdings(ctx, s.FullName, run, field.MaxTime) {
		return holding, err
	}
	return nil, nil
}

// known returns the part of a holding that was available by the cutoff. A static field such as orography does not depend
// on when it was ingested, so as_of chooses among its versions but never hides it.
func (s *Source) known(holding *store.Holding, cutoff time.Time) *store.Holding {
	if s.Static {
		return cmp.Or(knownBy(holding, cutoff), holding)
	}
	return knownBy(holding, cutoff)
}

// isStatic reports whether none of the request's variables changes with time.
func (v *View) isStatic() bool {
	return !slices.ContainsFunc(v.Sources, func(s *Source) bool { return !s.Static })
}

// isTimeless reports whether all of the request's variables came without a time.
func (v *View) isTimeless(ctx context.Context) (bool, error) {
	if !v.HasTimeless() || !v.isStatic() {
		return false, nil
	}
	for _, s := range v.Sources {
		if timed, err := s.firstFrom(ctx, field.Timeless+1); timed != nil || err != nil {
			return false, err
		}
	}
	return true, nil
}

// addStatic adds the single stored time of a request that reads only static fields.
func (t *TimeFinder) addStatic(ctx context.Context, at StoredTime) error {
	for _, s := range t.view.Sources {
		if _, err := s.trackAt(ctx, Sample{StoredTime: at}, field.MinTime); err != nil {
			return err
		}
	}
	t.noteSources(at.Valid())
	t.Add(at, t.periodsAt(at.Valid()))
	t.series = []Series{{Run: at.Run, end: 1}}
	return nil
}

// findStaticStoredTime handles static fields that are stored at none of the selected times. It gives them the first
// selected time of the newest run.
func (t *TimeFinder) findStaticStoredTime(ctx context.Context, runs []field.Time) error {
	run := slices.Max(runs)
	at := StoredTime{run, max(0, t.leads.From, field.Seconds(t.times.From-run))}
	if !t.leads.Has(at.Lead) || !t.times.Has(at.Valid()) || t.view.Analysis() && at.Lead != 0 {
		return nil
	}
	return t.addStatic(ctx, at)
}

// namedEnds returns the valid times from one to another that the request names for a run, or for an analysis.
func (t *TimeFinder) namedEnds(run, from, to field.Time) []field.Time {
	named := slices.Clone(t.times.Sorted)
	if t.view.Analysis() {
		named = append(named, t.runs.Sorted...)
	} else {
		if named = append(named, small.Collect(t.leads.Sorted, run.Add)...); !t.fillsStatics {
			from = max(from, run)
		}
	}
	return slices.DeleteFunc(named, func(end field.Time) bool { return end < from || end > to })
}

// ShareStaticMembers lets all members use a static field that is stored for only one, as orography often is for the control.
func (v *View) ShareStaticMembers(always bool) {
	if !always && !slices.ContainsFunc(v.Sources, func(s *Source) bool { return !s.Static && s.HasMembers() }) {
		return
	}
	for _, s := range v.Sources {
		if s.Static && len(s.Members) == 1 {
			s.Members = nil
		}
	}
}

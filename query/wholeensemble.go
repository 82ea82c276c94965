package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
)

// checkWholeEnsemble refuses to take the members that have arrived so far for all of them, unless the request names members.
func (t *ticker) checkWholeEnsemble(ctx context.Context, key string) error {
	if t.view.snapshot == nil || t.members.names() || !slices.ContainsFunc(t.view.sources, (*source).hasMembers) {
		return nil
	}
	for _, s := range t.view.sources {
		if s.hasMembers() && !s.whole && t.members.form == everything {
			return fault.Invalid.Keyf(key, "the files of %s announce %d members, and no lead has them all (%d are stored); "+
				"choose members with member, or accept fewer with min_members", s.fullName, s.announced, len(s.members))
		}
	}
	return t.checkUsualMembers(ctx, key)
}

// checkUsualMembers refuses to take the members that an open run has so far for its ensemble. A member that is on the
// axis needs no check, as a statistic is null wherever that member is missing.
func (t *ticker) checkUsualMembers(ctx context.Context, key string) error {
	run, found, err := t.newestOpenRun(ctx)
	if err != nil || !found {
		return err
	}
	usual, err := t.view.snapshot.UsualMembers(ctx, run)
	if err != nil {
		return err
	}
	for _, s := range t.view.sources {
		all, here := 0, 0
		for _, member := range usual[s.fullName] {
			if !t.members.has(member) {
				continue
			}
			if all++; slices.Contains(s.members, member) {
				here++
			}
		}
		if here < all {
			return fault.Invalid.Keyf(key, "run %s is open, and has %d of the usual %d members of %s; "+
				"wait for the rest, list the members with member, or accept fewer with min_members", run, here, all, s.fullName)
		}
	}
	return nil
}

// newestOpenRun looks among the selected runs for one that is open, or was so as of the time asked for.
func (t *ticker) newestOpenRun(ctx context.Context) (newest field.Time, found bool, _ error) {
	first, last := field.MaxTime, field.MinTime
	for _, at := range t.ticks {
		first, last = min(first, at.run), max(last, at.run)
	}
	read := t.view.Runs
	if t.view.asOf.cutoff(last).IsZero() {
		read = t.view.snapshot.OpenRuns
	}
	runs, err := read(ctx, first, last)
	if len(runs) == 0 {
		return 0, false, err
	}
	for _, at := range t.ticks {
		i, ok := slices.BinarySearchFunc(runs, at.run, func(r store.Run, t field.Time) int { return cmp.Compare(r.Time, t) })
		if ok && (!found || at.run > newest) && (!runs[i].Sealed || runs[i].SealedAt.After(t.view.asOf.cutoff(at.valid()))) {
			newest, found = at.run, true
		}
	}
	return newest, found, nil
}

// usualMembers returns the members of each variable in a whole run, if the run that has just been loaded is an
// open one of an ensemble. Otherwise it returns nil.
func (v *view) usualMembers(ctx context.Context, run field.Time) (map[string][]field.Member, error) {
	if v.snapshot == nil || !slices.ContainsFunc(v.sources, func(s *source) bool { return s.lastStored != nil && s.lastStored.Members[0] != field.NoMember }) {
		return nil, nil
	}
	if open, err := v.snapshot.OpenRuns(ctx, run, run); open == nil {
		return nil, err
	}
	return v.snapshot.UsualMembers(ctx, run)
}

func hasAnnouncedMembers(holding *store.Holding) bool {
	if len(holding.Members) < holding.EnsembleSize {
		return false
	}
	for step := range holding.Steps {
		for level := range holding.Levels {
			present := 0
			for member := 0; member < len(holding.Members) && present < holding.EnsembleSize; member++ {
				if holding.Field(member, level, step) != nil {
					present++
				}
			}
			if present >= holding.EnsembleSize {
				return true
			}
		}
	}
	return false
}

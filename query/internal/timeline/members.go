package timeline

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/query/request"
	"isotach/store"
)

// CheckWholeEnsemble refuses a statistic of an ensemble whose members have not all arrived, unless the request names members.
func (t *TimeFinder) CheckWholeEnsemble(ctx context.Context, key string) error {
	if t.view.Snapshot == nil || t.members.Names() || !slices.ContainsFunc(t.view.Sources, (*Source).HasMembers) {
		return nil
	}
	for _, s := range t.view.Sources {
		if s.HasMembers() && !s.whole && t.members.Form == request.AllValues {
			return fault.Invalid.Keyf(key, "the files of %s announce %d members, and no lead has them all (%d are stored); "+
				"choose members with member, or accept fewer with min_members", s.FullName, s.announced, len(s.Members))
		}
	}
	return t.checkUsualMembers(ctx, key)
}

// checkUsualMembers refuses an open run that lacks members which recent runs had. A member that is on the result's axis
// needs no check, as a statistic is null wherever that member is missing.
func (t *TimeFinder) checkUsualMembers(ctx context.Context, key string) error {
	run, found, err := t.newestOpenRun(ctx)
	if err != nil || !found {
		return err
	}
	usual, err := t.view.Snapshot.UsualMembers(ctx, run)
	if err != nil {
		return err
	}
	for _, s := range t.view.Sources {
		all, here := 0, 0
		for _, member := range usual[s.FullName] {
			if !t.members.Has(member) {
				continue
			}
			if all++; slices.Contains(s.Members, member) {
				here++
			}
		}
		if here < all {
			return fault.Invalid.Keyf(key, "run %s is open, and has %d of the usual %d members of %s; "+
				"wait for the rest, list the members with member, or accept fewer with min_members", run, here, all, s.FullName)
		}
	}
	return nil
}

// newestOpenRun looks among the selected runs for one that is open, or was so as of the time asked for.
func (t *TimeFinder) newestOpenRun(ctx context.Context) (newest field.Time, found bool, _ error) {
	first, last := field.MaxTime, field.MinTime
	for _, at := range t.StoredTimes {
		first, last = min(first, at.Run), max(last, at.Run)
	}
	read := t.view.Runs
	if t.view.asOf.cutoff(last).IsZero() {
		read = t.view.Snapshot.OpenRuns
	}
	runs, err := read(ctx, first, last)
	if len(runs) == 0 {
		return 0, false, err
	}
	for _, at := range t.StoredTimes {
		i, ok := slices.BinarySearchFunc(runs, at.Run, func(r store.Run, t field.Time) int { return cmp.Compare(r.Time, t) })
		if ok && (!found || at.Run > newest) && (!runs[i].Sealed || runs[i].SealedAt.After(t.view.asOf.cutoff(at.Valid()))) {
			newest, found = at.Run, true
		}
	}
	return newest, found, nil
}

// usualMembers returns the members that each variable has in a whole run. It returns nil unless run, which must be the
// one last loaded, is an open run of an ensemble.
func (v *View) usualMembers(ctx context.Context, run field.Time) (map[string][]field.Member, error) {
	if v.Snapshot == nil || !slices.ContainsFunc(v.Sources, func(s *Source) bool { return s.lastStored != nil && s.lastStored.Members[0] != field.NoMember }) {
		return nil, nil
	}
	if open, err := v.Snapshot.OpenRuns(ctx, run, run); open == nil {
		return nil, err
	}
	return v.Snapshot.UsualMembers(ctx, run)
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

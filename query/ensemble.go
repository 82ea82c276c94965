package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/query/stats"
	"isotach/store"
)

func (c *cube) bindEnsemble(ctx context.Context, r *Request) error {
	if r.Ensemble == nil {
		if r.MinMembers != 0 {
			return fault.Invalid.Keyf("min_members", "applies to ensemble statistics, and ensemble is not given")
		}
		return nil
	}
	if len(r.Ensemble) == 0 {
		return emptyList("ensemble")
	}
	if len(r.Ensemble)*len(c.columns) > maxColumns {
		return fault.TooLarge.Keyf("ensemble", "the result would have more than the limit of %d columns", maxColumns)
	}
	for _, text := range r.Ensemble {
		statistic, err := stats.Parse(text)
		if err != nil {
			return blame("ensemble", err)
		}
		c.statistics = append(c.statistics, statistic)
	}
	if r.MinMembers < 0 || r.MinMembers > len(c.members) {
		return fault.Invalid.Keyf("min_members", "%d is not between 1 and the %d members selected", r.MinMembers, len(c.members))
	}
	for _, column := range c.columns {
		if !column.hasMembers() || len(c.members) < 2 {
			return fault.Invalid.Keyf("ensemble", "a statistic across members needs at least two, and %s has one in this selection", column.Name)
		}
		var err error
		if column.ensemble, err = stats.NewEnsemble(c.statistics, len(c.members), r.MinMembers, column.kind == field.Direction); err != nil {
			return blame("ensemble", err)
		}
	}
	return c.poolMembers(ctx, "ensemble", r)
}

// poolMembers takes the member axis out of the result.
func (c *cube) poolMembers(ctx context.Context, key string, r *Request) error {
	for _, s := range c.view.sources {
		if s.hasMembers() && !s.whole && r.Member.IsZero() && r.MinMembers == 0 {
			return fault.Invalid.Keyf(key, "the files of %s announce %d members, and no lead has them all (%d are stored); "+
				"choose members with member, or accept fewer with min_members", s.fullName, s.announced, len(s.members))
		}
	}
	if r.MinMembers == 0 && c.hasMembers() && (r.Member.IsZero() || r.Member.form == between) {
		if err := c.checkUsualMembers(ctx, key, r.Member); err != nil {
			return err
		}
	}
	c.pooled, c.members = c.members, []field.Member{field.NoMember}
	return nil
}

// checkUsualMembers refuses to take the members that an open run has so far for its ensemble. A member that is on the
// axis needs no check, as a statistic is null wherever that member is missing.
func (c *cube) checkUsualMembers(ctx context.Context, key string, selected Selector) error {
	run, found, err := c.newestOpenRun(ctx)
	if err != nil || !found {
		return err
	}
	wanted, err := parseMembers(selected)
	if err != nil {
		return err
	}
	usual, err := c.view.UsualMembers(ctx, run)
	if err != nil {
		return err
	}
	for _, s := range c.view.sources {
		all, here := 0, 0
		for _, member := range usual[s.fullName] {
			if !wanted.has(member) {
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
func (c *cube) newestOpenRun(ctx context.Context) (newest field.Time, found bool, _ error) {
	first, last := field.MaxTime, field.MinTime
	for _, t := range c.calendar.ticks {
		first, last = min(first, t.run), max(last, t.run)
	}
	read := c.view.Runs
	if c.view.asOf.cutoff(last).IsZero() {
		read = c.view.OpenRuns
	}
	runs, err := read(ctx, first, last)
	if len(runs) == 0 {
		return 0, false, err
	}
	for _, t := range c.calendar.ticks {
		i, ok := slices.BinarySearchFunc(runs, t.run, func(r store.Run, t field.Time) int { return cmp.Compare(r.Time, t) })
		if ok && (!found || t.run > newest) && (!runs[i].Sealed || runs[i].SealedAt.After(c.view.asOf.cutoff(t.valid()))) {
			newest, found = t.run, true
		}
	}
	return newest, found, nil
}

// usualMembers returns the members of each variable in a whole run, if the run that has just been loaded is an
// open one of an ensemble. Otherwise it returns nil.
func (v *view) usualMembers(ctx context.Context, run field.Time) (map[string][]field.Member, error) {
	if !slices.ContainsFunc(v.sources, func(s *source) bool { return s.lastStored != nil && s.lastStored.Members[0] != field.NoMember }) {
		return nil, nil
	}
	if open, err := v.OpenRuns(ctx, run, run); open == nil {
		return nil, err
	}
	return v.UsualMembers(ctx, run)
}

package query

import (
	"context"

	"isotach/fault"
	"isotach/field"
	"isotach/query/stats"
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
func (c *cube) poolMembers(_ context.Context, key string, r *Request) error {
	for _, s := range c.view.sources {
		if s.hasMembers() && !s.whole && r.Member.IsZero() && r.MinMembers == 0 {
			return fault.Invalid.Keyf(key, "the files of %s announce %d members, and no lead has them all (%d are stored); "+
				"choose members with member, or accept fewer with min_members", s.fullName, s.announced, len(s.members))
		}
	}
	c.pooled, c.members = c.members, []field.Member{field.NoMember}
	return nil
}

package store

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/store/retention"
)

// policy is a retention policy as the catalogue stores it. Policies, pins and expiries are all commits, so an expiry
// cannot miss a pin or a new policy that came before it.
type policy struct {
	retention.Policy
	// Since is when reads began to be counted in periods of this length.
	Since moment `json:"since,omitempty"`
}

// Policy returns how long the dataset keeps its runs.
func (s *Snapshot) Policy() retention.Policy { return s.settings.Retention.Policy }

// adopt returns the dataset's policy if it were set to wanted now.
func (s *Snapshot) adopt(wanted retention.Policy, now moment) (policy, error) {
	wanted, err := wanted.Complete()
	switch old := s.settings.Retention; {
	case err != nil:
		return old, err
	case wanted.MapLifetime > 0 && s.Layouts() != Layouts{Map: true, Series: true}:
		return old, fault.Invalid.Errorf("maps can go early only from a dataset that keeps both layouts, and %q keeps %s alone", s.name, s.Layouts())
	case wanted.Period == old.Period:
		return policy{wanted, old.Since}, nil
	case wanted.Adaptive():
		return policy{wanted, now}, nil
	}
	return policy{Policy: wanted}, nil
}

// SetPolicy says how long a dataset keeps its runs, and returns the policy with its defaults. Expire applies it.
func (s *Store) SetPolicy(ctx context.Context, name string, wanted retention.Policy) (retention.Policy, error) {
	var set policy
	_, err := dataset{s, name}.amend(ctx, false, func(c *change) (_ Receipt, err error) {
		set, err = c.base.adopt(wanted, c.time)
		c.next.settings.Retention, c.dirty = set, set != c.base.settings.Retention
		return Receipt{}, err
	})
	return set.Policy, err
}

// Pin exempts runs from expiry in both layouts or, with pinned false, stops doing so. Remove still takes them.
func (s *Store) Pin(ctx context.Context, name string, runs []field.Time, pinned bool) error {
	if len(runs) == 0 {
		return fault.Invalid.Keyf("runs", "name some runs")
	}
	if slices.Contains(runs, field.Timeless) {
		return fault.Invalid.Keyf("runs", "static fields never expire: remove them if they are not wanted")
	}
	_, err := dataset{s, name}.amend(ctx, false, func(c *change) (Receipt, error) {
		runs, err := c.existingRuns(ctx, runs)
		for i := 0; err == nil && i < len(runs); i++ {
			var r *runEntry
			if r, err = c.run(ctx, runs[i]); err == nil && r.pinned != pinned {
				if r, err = c.editRun(ctx, runs[i]); err == nil {
					r.pinned = pinned
				}
			}
		}
		return Receipt{}, err
	})
	return err
}

package store

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
)

// Seal seals runs whether or not they are complete; with none given, every open run. Call BuildSeries afterwards.
func (s *Store) Seal(ctx context.Context, name string, runs []field.Time) (Receipt, error) {
	return dataset{s, name}.amend(ctx, false, func(c *change) (receipt Receipt, err error) {
		chosen, err := c.existingRuns(ctx, runs)
		if err != nil {
			return receipt, err
		}
		if len(runs) == 0 {
			for r, err := range c.heldRuns.scan(ctx, everyRun(markOpen)) {
				if err != nil {
					return receipt, err
				}
				chosen = append(chosen, r.time)
			}
		}
		receipt.Runs, err = c.sealRuns(ctx, chosen, SealAll, &WriteOptions{})
		return receipt, err
	})
}

// existingRuns sorts a list of runs, and refuses it if the dataset lacks one.
func (c *change) existingRuns(ctx context.Context, runs []field.Time) ([]field.Time, error) {
	runs = slices.Compact(slices.Sorted(slices.Values(runs)))
	for _, t := range runs {
		r, err := c.run(ctx, t)
		switch totals := c.base.Totals(); {
		case err != nil:
			return nil, err
		case r == nil && totals.Runs == 0:
			return nil, fault.NotFound.Keyf("run", "dataset %q has no runs", c.base.name)
		case r == nil:
			return nil, fault.NotFound.Keyf("run", "dataset %q has no run %s: its runs go from %s to %s", c.base.name, t, totals.FirstRun, totals.LastRun)
		}
	}
	return runs, nil
}

// sealRuns applies a rule to some runs, given in ascending order.
func (c *change) sealRuns(ctx context.Context, runs []field.Time, rule Sealing, opts *WriteOptions) ([]RunOutcome, error) {
	outcomes := make([]RunOutcome, len(runs))
	models := map[field.Seconds]*runEntry{} // the last of these runs to end up sealed, by time of day
	for i, t := range runs {
		r, err := c.run(ctx, t)
		if err != nil {
			return nil, err
		}
		outcome := RunOutcome{Time: t, Sealed: r.sealed || rule == SealAll}
		if !r.sealed && rule == SealComplete {
			model, err := c.modelFor(ctx, t, models[timeOfDay(t)])
			if err != nil {
				return nil, err
			}
			outcome.Why = r.shortfall(model)
			outcome.Sealed = outcome.Why == ""
		}
		if outcome.Sealed && !r.sealed {
			if r, err = c.editRun(ctx, t); err != nil {
				return nil, err
			}
			r.seal(opts.availability(t, c.time))
			c.events = append(c.events, Event{Run: t, Kind: Sealed, Fields: r.fields})
		}
		if outcomes[i] = outcome; r.sealed {
			models[timeOfDay(t)] = r
		}
	}
	return outcomes, nil
}

func timeOfDay(t field.Time) field.Seconds {
	return (field.Seconds(t)%field.Day + field.Day) % field.Day
}

// modelSearch bounds the runs that are searched for one of the same time of day. It covers a day of runs
// that come every minute.
const modelSearch = 2000

// modelFor returns the last sealed run before t of the same time of day, given the last such run of this change.
func (c *change) modelFor(ctx context.Context, t field.Time, model *runEntry) (*runEntry, error) {
	if c.next.settings.Analysis {
		return nil, nil
	}
	earlier := span{from: field.Timeless + 1, to: t - 1, backward: true}
	if model != nil {
		earlier.from = model.time + 1
	}
	searched := 0
	for r, err := range c.heldRuns.scan(ctx, earlier) {
		if err != nil || r.sealed && timeOfDay(r.time) == timeOfDay(t) {
			return r, err
		}
		if searched++; searched == modelSearch {
			break
		}
	}
	return model, nil
}

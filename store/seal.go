package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/store/internal/catalog"
)

// Seal seals runs whether or not they are whole; with none given, every open run. Call BuildSeries afterwards.
func (s *Store) Seal(ctx context.Context, name string, runs []field.Time) (Receipt, error) {
	return s.SealBy(ctx, name, runs, SealAll)
}

// SealBy is Seal for those of the runs that a rule seals. The receipt says what the others wait for.
func (s *Store) SealBy(ctx context.Context, name string, runs []field.Time, rule Sealing) (Receipt, error) {
	if err := rule.check(); err != nil {
		return Receipt{}, err
	}
	if rule == SealAccept && len(runs) == 0 {
		return Receipt{}, fault.Invalid.Keyf("runs", "name the run to accept, as an open one may still be arriving")
	}
	if slices.Contains(runs, field.Timeless) {
		return Receipt{}, fault.Invalid.Keyf("runs", "static fields belong to no run, and need no seal")
	}
	return dataset{s, name}.amend(ctx, false, func(c *change) (receipt Receipt, err error) {
		chosen, err := c.existingRuns(ctx, runs)
		if err != nil {
			return receipt, err
		}
		if len(runs) == 0 {
			for r, err := range c.heldRuns.Scan(ctx, catalog.EveryRun(markOpen)) {
				if err != nil {
					return receipt, err
				}
				chosen = append(chosen, r.time)
			}
		}
		receipt.Runs, err = c.newSealer(&WriteOptions{}, nil).sealRuns(ctx, chosen, rule)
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
		case r == nil && t == field.Timeless:
			return nil, fault.NotFound.Keyf("run", "dataset %q has no static fields outside its runs", c.base.name)
		case r == nil && totals.Runs == 0:
			return nil, fault.NotFound.Keyf("run", "dataset %q has no runs", c.base.name)
		case r == nil:
			return nil, fault.NotFound.Keyf("run", "dataset %q has no run %s: its runs go from %s to %s", c.base.name, t, totals.FirstRun, totals.LastRun)
		}
	}
	return runs, nil
}

// sealer seals runs within a change.
type sealer struct {
	*change
	*examiner
	options *WriteOptions
	// since is when a seal becomes available, unless the options say otherwise or a field of its run came later.
	since moment
}

// newSealer takes the fields that the change has added, if any, in the order of their keys.
func (c *change) newSealer(options *WriteOptions, arriving map[*variable][]incoming) sealer {
	e := c.base.newExaminer(c.next)
	e.arriving = arriving
	// In an analysis, the times of one write differ by design: only some have a daily sum beside the hourly values, say.
	// So they are not compared with each other.
	if !c.next.settings.Analysis || arriving == nil {
		e.edited, e.editedTimes = c.runs, slices.Sorted(maps.Keys(c.runs))
	}
	return sealer{c, e, options, c.time}
}

// sealRuns applies a rule to some runs, given in ascending order.
func (s sealer) sealRuns(ctx context.Context, runs []field.Time, rule Sealing) ([]RunOutcome, error) {
	outcomes := make([]RunOutcome, len(runs))
	for i, t := range runs {
		var err error
		if outcomes[i], err = s.sealRun(ctx, t, rule); err == nil {
			err = cmp.Or(s.storeInventory(ctx, s.runs[t]), ctx.Err())
		}
		if err != nil {
			return nil, err
		}
	}
	if rule != SealAccept || len(runs) == 0 {
		return outcomes, nil
	}
	released, err := s.release(ctx, s.base.newExaminer(&s.base.catalogue))
	return append(outcomes, released...), err
}

func (s sealer) sealRun(ctx context.Context, t field.Time, rule Sealing) (outcome RunOutcome, err error) {
	r, err := s.run(ctx, t)
	if err != nil || r.sealed && (rule != SealAccept || r.accepted) {
		return RunOutcome{Time: t, Sealed: true}, err
	}
	outcome = RunOutcome{Time: t, Sealed: rule == SealAll || rule == SealAccept}
	judged := !outcome.Sealed
	if judged {
		if outcome.Why, err = s.awaited(ctx, r, rule); err != nil || outcome.Why != "" || rule == SealNone {
			return outcome, err
		}
	}
	if r, err = s.editRun(ctx, t); err != nil {
		return outcome, err
	}
	if outcome.Sealed, r.whole, r.accepted = true, judged, rule == SealAccept; !r.sealed {
		r.seal(s.options.availability(t, s.since))
		s.events = append(s.events, Event{Run: t, Kind: Sealed, Fields: r.fields})
	}
	if s.edited != nil {
		s.editedTimes = small.Include(s.editedTimes, t, cmp.Compare)
	}
	return outcome, nil
}

// awaited says what keeps a rule from sealing a run, or returns "".
func (s sealer) awaited(ctx context.Context, r *runEntry, rule Sealing) (string, error) {
	verdict, err := s.assess(ctx, r)
	switch last := s.options.SealLead; {
	case fault.KindOf(err) == fault.Corrupt:
		// Damage to some of its other fields must not refuse these.
		return "what it holds cannot be read: " + err.Error(), nil
	case err != nil:
		return "", err
	case verdict.Gaps.List != nil || rule != SealKnown || s.next.settings.Analysis:
		return verdict.Gaps.String(), nil
	case r.lastLead() < last:
		return "no lead " + last.String(), nil
	case verdict.measure.Usual != nil || verdict.measure.Declared.GivesLeads() || last > 0 && verdict.changing.Reaches(last):
		return "", nil
	}
	return "more may come, and there is no sealed run to compare it with", nil
}

// release seals the open runs after the latest sealed one that had gaps before the change, and have none now. A run that
// was open without gaps was left so on purpose.
func (s sealer) release(ctx context.Context, before *examiner) (outcomes []RunOutcome, _ error) {
	pending, err := s.base.pendingRuns(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range pending {
		if s.runs[r.time] != nil {
			continue
		}
		rule := SealNone
		if verdict, err := before.assess(ctx, r); err == nil && verdict.Gaps.List != nil {
			rule = SealComplete
		}
		outcome, err := s.sealRun(ctx, r.time, rule)
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

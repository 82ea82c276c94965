package store

import (
	"context"

	"isotach/field"
	"isotach/store/internal/catalog"
)

// Remove takes runs out of a dataset; with none given, it removes the dataset, even a damaged one, unless it
// has tags. The space that no tag keeps comes back with the first Sweep after the grace period, or with Purge.
func (s *Store) Remove(ctx context.Context, name string, runs []field.Time) error {
	return s.freeing(func() error {
		_, err := dataset{s, name}.amend(ctx, len(runs) == 0, func(c *change) (Receipt, error) {
			if c.dirty = true; len(runs) == 0 {
				c.next = nil
				return Receipt{}, c.requireUntagged(ctx)
			}
			return Receipt{}, c.removeRuns(ctx, runs)
		})
		if err == nil && len(runs) == 0 {
			_ = s.driver.Drop(ctx, readsTable(name)) // if this fails, later runs ignore the old counts
		}
		return err
	})
}

func (c *change) removeRuns(ctx context.Context, runs []field.Time) error {
	runs, err := c.existingRuns(ctx, runs)
	if err != nil {
		return err
	}
	for _, t := range runs {
		r, err := c.run(ctx, t)
		if err != nil {
			return err
		}
		c.next.totals.Runs--
		c.next.totals.Fields -= r.fields
		c.next.totals.Bytes -= r.bytes
		c.events = append(c.events, Event{Run: t, Kind: Removed})
	}
	for _, v := range c.next.variables.all {
		if v.fields, err = without(ctx, c.base.fieldTree(v), runs, c.out); err != nil {
			return err
		}
	}
	c.next.runs, err = without(ctx, c.base.runTree(), runs, c.out)
	return err
}

// without returns the root of a tree that lacks some runs, given in ascending order.
func without[T any](ctx context.Context, t *catalog.Tree[T], runs []field.Time, out *documentWriter) (catalog.Link, error) {
	edit := t.Edit(out)
	for _, run := range runs {
		if run >= t.Root.First.Run && run <= t.Root.LastRun {
			edit.DropRun(ctx, run)
		}
	}
	return edit.Finish(ctx)
}

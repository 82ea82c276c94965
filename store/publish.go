package store

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"isotach/access"
	"isotach/fault"
)

// errUnsettled marks the failure of a commit that may have landed all the same.
var errUnsettled = errors.New("the commit may or may not have landed; it is safe to repeat")

const maxRebases = 100

// publish applies a change to the newest commit, and starts over if another lands first. It returns the
// change that landed or, if that changes nothing, one with the newest commit's number.
func (w *Write) publish(ctx context.Context, apply func(*change) error) (*change, error) {
	turn, _ := w.store.turns.LoadOrStore(w.name, make(chan struct{}, 1))
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for rebases := range maxRebases {
		old, err := w.readHead(ctx)
		if err != nil {
			return nil, err
		}
		c, err := w.tryChange(ctx, old, apply)
		if c != nil && c.misdated != nil {
			_ = w.store.driver.Drop(ctx, readsTable(w.name)) // the wrong clock may have advanced their periods
			continue
		}
		if c != nil || err != nil && (errors.Is(err, errUnsettled) || !w.overtaken(ctx, old.value, err)) {
			return c, err
		}
		time.Sleep(rand.N(time.Duration(1+rebases) * time.Millisecond))
	}
	return nil, fault.Conflict.Errorf("other writers to dataset %q got in first %d times in a row: try again", w.name, maxRebases)
}

// tryChange returns nil if another commit landed first. If the clock turns out to have been wrong, it makes the
// commit that corrects that instead.
func (w *Write) tryChange(ctx context.Context, old record[head], apply func(*change) error) (*change, error) {
	if err := w.keepAlive(ctx); err != nil {
		return nil, err
	}
	from := old.value.Doc
	if w.blind {
		from = Blob{}
	}
	base, err := w.snapshot(ctx, from)
	if err != nil {
		return nil, err
	}
	c := w.newChange(old.value, base)
	if c.misdated != nil {
		apply = func(c *change) error { return c.redate(ctx, c.misdated) }
	}
	if err := apply(c); err != nil {
		return nil, c.discard(ctx, err)
	}
	if !c.dirty {
		c.number = old.value.Commit
		return c, c.discard(ctx, nil)
	}
	next, err := c.write(ctx)
	landed := false
	if err == nil {
		landed, err = w.swapHead(ctx, old, next, c.holds)
	}
	switch {
	case landed:
		w.keepHead(ctx)
		w.writePrimer(ctx, next.Doc)
		return c, nil
	case errors.Is(err, errUnsettled):
		return nil, err
	}
	return nil, c.discard(ctx, err)
}

// swapHead publishes a commit. It reports false if another commit has landed since old, or if a sweep has expired the
// past commit holds, which the new one tags.
func (w *Write) swapHead(ctx context.Context, old record[head], next head, holds int64) (landed bool, err error) {
	for base := old.value.Commit; old.value.Commit == base && (holds == 0 || holds >= old.value.Oldest); {
		// Whoever ends the lease fences the head before deleting anything. So if the lease still holds after
		// the head was read, and the swap succeeds, the write's objects are all there.
		if _, err := w.readLease(ctx); err != nil {
			return false, err
		}
		next.Oldest, next.Fences, next.ReadsSince = old.value.Oldest, old.value.Fences, cmp.Or(next.ReadsSince, old.value.ReadsSince)
		landed, err = old.swap(ctx, w.store.driver, next)
		if err != nil && fault.KindOf(err) != fault.NoSpace {
			return w.settle(context.WithoutCancel(ctx), next, err)
		}
		if landed || err != nil {
			return landed, err
		}
		if old, err = w.readHead(ctx); err != nil {
			return false, err
		}
	}
	return false, nil
}

// settle finds out whether a swap that failed has landed nevertheless.
func (w *Write) settle(ctx context.Context, tried head, cause error) (landed bool, err error) {
	h, err := w.fence(ctx)
	if err == nil {
		err = w.history(ctx, h, func(at Blob, m *commit) bool {
			landed = at == tried.Doc
			return m.number > tried.Commit
		})
	}
	switch {
	case landed:
		return true, nil
	case err != nil, h.Oldest > tried.Commit:
		return false, fault.Unavailable.Errorf("%w: %w", cause, errUnsettled)
	}
	return false, cause
}

// conclude runs work, which publishes the write, and counts it in the lease's Committers meanwhile. If work succeeds,
// conclude ends the lease and deletes the objects that work returns as unused.
func (w *Write) conclude(ctx context.Context, work func() (Receipt, []ObjectID, error)) (Receipt, error) {
	if l, err := w.updateLease(ctx, func(l *lease) { l.Committers++ }); l.Receipt != nil {
		return *l.Receipt, nil
	} else if err != nil {
		return Receipt{}, err
	}
	receipt, unused, err := work()
	ctx = context.WithoutCancel(ctx)
	if errors.Is(err, errUnsettled) {
		return Receipt{}, err
	}
	if err != nil {
		// If this fails too, Committers stays raised, and Abort checks the catalogue before it deletes anything.
		if l, _ := w.updateLease(ctx, func(l *lease) { l.Committers-- }); l.Receipt != nil {
			return *l.Receipt, nil
		}
		return Receipt{}, err
	}
	// The commit stands whatever happens now, and a sweep removes what is not cleared up here.
	w.ended.Store(true)
	kept := receipt
	kept.Runs = kept.Runs[:min(len(kept.Runs), maxKeptOutcomes)]
	l, err := w.updateLease(ctx, func(l *lease) { l.Ended, l.Receipt = true, &kept })
	if err == nil && l.Committers == 1 {
		_, _ = w.deleteObjects(ctx, unused)
	}
	return receipt, nil
}

// maxKeptOutcomes keeps a lease small: the receipt of a repeated Commit lists no more runs.
const maxKeptOutcomes = 1000

// amend commits a change to an existing dataset that needs no pieces. A blind one starts from an empty
// catalogue, and so works even if the stored one is damaged.
func (d dataset) amend(ctx context.Context, blind bool, apply func(*change) (Receipt, error)) (Receipt, error) {
	if err := access.CheckWrite(ctx, d.name); err != nil {
		return Receipt{}, err
	}
	if h, err := d.readHead(ctx); err != nil {
		return Receipt{}, err
	} else if !h.value.Exists {
		return Receipt{}, d.notFound(ctx)
	}
	w, err := d.begin(ctx, WriteOptions{})
	if err != nil {
		return Receipt{}, err
	}
	w.blind = blind
	receipt, err := w.commitChange(ctx, nil, func(c *change) (Receipt, error) {
		if !c.existed {
			return Receipt{}, d.notFound(ctx)
		}
		return apply(c)
	})
	if err != nil {
		return Receipt{}, errors.Join(err, w.Abort(ctx))
	}
	return receipt, nil
}

// commitChange concludes a write that has made the given objects.
func (w *Write) commitChange(ctx context.Context, objects []ObjectID, apply func(*change) (Receipt, error)) (Receipt, error) {
	return w.conclude(ctx, func() (Receipt, []ObjectID, error) { return w.publishReceipt(ctx, objects, apply) })
}

func (w *Write) publishReceipt(ctx context.Context, objects []ObjectID, apply func(*change) (Receipt, error)) (receipt Receipt, unused []ObjectID, err error) {
	c, err := w.publish(ctx, func(c *change) (err error) {
		receipt, err = apply(c)
		return err
	})
	if err != nil {
		return Receipt{}, nil, err
	}
	receipt.Commit = c.number
	return receipt, slices.DeleteFunc(objects, func(id ObjectID) bool { return c.used[id] }), nil
}

package store

import (
	"context"
	"errors"
	"maps"
	"slices"

	"isotach/field"
	"isotach/store/internal/catalog"
)

// change is one attempt to work out a dataset's next commit from its newest.
type change struct {
	base    *Snapshot
	existed bool
	// next is the catalogue being made; nil removes the dataset.
	next   *catalogue
	number int64
	time   moment
	parent Blob
	// holds is the number of a past commit that this change tags, or 0. The change must not land once that is swept.
	holds int64
	// head is the current head, with its clock updated to now. If misdated is set, earlier commits were stamped by a
	// wrong clock, and this change corrects them.
	head     head
	misdated *misdating
	out      *documentWriter
	// merged stores the tiles that the commit itself encodes when it merges station reports.
	merged    *packer
	keepAlive func(context.Context) error

	// dirty is set once next differs from base.
	dirty    bool
	twinned  bool
	events   []Event
	heldRuns catalog.Finder[runEntry]
	runs     map[field.Time]*runEntry // those that were edited
	// used has the write's objects that next refers to.
	used map[ObjectID]bool
}

func (w *Write) newChange(h head, base *Snapshot) *change {
	at := stamp(catalog.MomentOf(w.store.now()), base.time)
	h, misdated := base.readClock(h, at)
	if !base.exists() {
		misdated = nil
	}
	return &change{
		head: h, misdated: misdated, parent: h.Doc,
		base: base, existed: h.Exists, next: base.clone(), number: h.Commit + 1, twinned: base.twinned || !base.exists(),
		time: at, out: w.newCatalogueWriter(), merged: w.newPacker(), keepAlive: w.keepAlive,
		heldRuns: catalog.Finder[runEntry]{Tree: *base.runTree()}, runs: map[field.Time]*runEntry{}, used: map[ObjectID]bool{},
	}
}

// run returns a run as it is so far, or nil.
func (c *change) run(ctx context.Context, t field.Time) (*runEntry, error) {
	if r := c.runs[t]; r != nil {
		return r, nil
	}
	return c.heldRuns.Find(ctx, field.Key{Run: t})
}

// editRun returns a run that may be changed, making it if it is new.
func (c *change) editRun(ctx context.Context, t field.Time) (*runEntry, error) {
	if r := c.runs[t]; r != nil {
		return r, nil
	}
	r, err := c.run(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		r = &runEntry{time: t, stored: c.time}
		if c.next.totals.Runs++; t == field.Timeless {
			r.sealed, r.sealedAt, r.pinned = true, c.time, true // nothing more is awaited, and it never expires
		}
	default:
		r = r.clone()
	}
	c.runs[t], c.dirty = r, true
	return r, nil
}

// grow adds to the totals of a run and of the dataset.
func (c *change) grow(r *runEntry, fields int, bytes int64) {
	r.fields, r.bytes = r.fields+fields, r.bytes+bytes
	c.next.totals.Fields += fields
	c.next.totals.Bytes += bytes
}

// discard deletes what the change has written, and returns cause along with any failure to do so.
func (c *change) discard(ctx context.Context, cause error) error {
	if err := c.merged.discard(ctx); err != nil {
		cause = errors.Join(cause, err)
	}
	return c.out.discard(ctx, cause)
}

// interpose inserts an extra commit with the given catalogue before the change's own, for a copied tag to point at. The
// head skips that commit, so it is never the newest.
func (c *change) interpose(ctx context.Context, cat *catalogue) (number int64, doc Blob, err error) {
	m := commit{number: c.number, time: c.time, parent: c.parent, commitExtra: commitExtra{c.base.name, true}}
	if m.catalogue, err = c.out.Write(ctx, catalog.CatalogueDocument, cat.code); err == nil {
		c.parent, err = c.out.Write(ctx, catalog.CommitDocument, m.code)
	}
	c.number++
	return m.number, c.parent, err
}

// write stores the rest of the change, and returns the head that would publish it.
func (c *change) write(ctx context.Context) (h head, err error) {
	if _, err := c.merged.close(ctx); err != nil {
		return h, err
	}
	m := commit{number: c.number, time: c.time, parent: c.parent, commitExtra: commitExtra{c.base.name, c.twinned}}
	if c.events = slices.DeleteFunc(c.events, func(e Event) bool { return e.Run == field.Timeless }); len(c.events) > 0 {
		if m.events, err = c.out.Write(ctx, catalog.EventsDocument, func(out *catalog.Coder) { codeEvents(&c.events, out) }); err != nil {
			return h, err
		}
	}
	if len(c.runs) > 0 {
		runs := c.base.runTree().Edit(c.out)
		for _, t := range slices.Sorted(maps.Keys(c.runs)) {
			runs.Put(ctx, *c.runs[t])
		}
		if c.next.runs, err = runs.Finish(ctx); err != nil {
			return h, err
		}
	}
	if c.next != nil {
		c.next.variables.dropEmpty()
		if m.catalogue, err = c.out.Write(ctx, catalog.CatalogueDocument, c.next.code); err != nil {
			return h, err
		}
	}
	h = head{Dataset: c.base.name, Commit: c.number, Exists: c.next != nil, ReadsSince: c.head.ReadsSince, Clock: c.head.Clock}
	if c.next != nil && c.next.settings.Retention.Policy != c.base.Policy() {
		h.Clock.Doubted, h.Clock.Prior.Doubted = 0, 0 // setting a policy also vouches for the clock
	}
	if h.Doc, err = c.out.writeCommit(ctx, &m); err != nil {
		return h, err
	}
	return h, c.out.close(ctx)
}

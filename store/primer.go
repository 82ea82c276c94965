package store

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/store/internal/catalog"
)

// A dataset in a remote store has a primer: a record with copies of the documents that a first read needs. It is fetched
// together with the head. One that is missing, damaged or out of date costs trips, and changes no answer.

const maxPrimerBytes = 512 << 10

// prime starts to read the primer, and returns a function that waits for it.
func (d dataset) prime(ctx context.Context) (wait func()) {
	if !d.remote() {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		var err error
		defer fault.Recover(&err)
		var a appendix
		raw, _ := d.store.driver.Get(ctx, primersTable, d.name)
		if body, err := catalog.Unwrap(catalog.PrimerDocument, raw); err == nil && catalog.Decode(body, a.code) == nil {
			d.learn(a)
		}
	}()
	return func() { <-done }
}

// writePrimer follows a commit. If it fails or loses a race, the next commit makes up for it.
func (d dataset) writePrimer(ctx context.Context, commit Blob) {
	if !d.remote() {
		return
	}
	old, err := d.store.driver.Get(ctx, primersTable, d.name)
	if err != nil {
		return
	}
	s, err := d.snapshot(ctx, commit)
	if err != nil {
		return
	}
	var next []byte
	if s.exists() {
		a := s.primer(ctx)
		body, _ := catalog.Encode(a.code)
		next = catalog.Wrap(catalog.PrimerDocument, body)
	}
	_, _ = d.store.driver.Swap(ctx, primersTable, d.name, old, next)
}

// wanted is a document for a primer.
type wanted struct {
	catalog.Link
	kind catalog.Kind
}

// primer collects the documents for a primer, in this order until it is full: the commit and the catalogue; the rightmost
// branches of the trees; the newest grid; the rightmost leaves; and older leaves of runs.
func (s *Snapshot) primer(ctx context.Context) (a appendix) {
	room := maxPrimerBytes
	add := func(documents ...wanted) {
		for part := range slices.Chunk(documents, parallelReads) {
			if room <= 0 {
				return
			}
			found := make(appendix, len(part))
			_ = inParallel(len(part), func(i int) error {
				found[i].at = part[i].Doc
				found[i].document, _ = s.copyOf(ctx, part[i].Doc, part[i].kind)
				return nil
			})
			for _, e := range found {
				if room -= len(e.document); room >= 0 {
					a = append(a, e)
				}
			}
		}
	}
	m, err := s.commit(ctx, s.doc)
	if err != nil {
		return nil
	}
	add(wanted{catalog.Link{Doc: s.doc}, catalog.CommitDocument}, wanted{catalog.Link{Doc: m.catalogue}, catalog.CatalogueDocument})

	level := []wanted{{s.runs, catalog.RunsDocument}}
	for _, v := range s.variables.all {
		level = append(level, wanted{v.fields, catalog.FieldsDocument})
	}
	var leaves []wanted
	for len(level) > 0 && room > 0 {
		var branches, below []wanted
		for _, w := range level {
			if w.Height > 0 {
				branches = append(branches, wanted{w.Link, catalog.BranchDocument})
			} else if !w.Doc.IsZero() {
				leaves = append(leaves, w)
			}
		}
		add(branches...)
		for _, w := range level {
			if w.Height > 0 && room > 0 {
				if links, err := s.runTree().Branch(ctx, w.Link); err == nil {
					below = append(below, wanted{links[len(links)-1], w.kind})
				}
			}
		}
		level = below
	}
	slices.SortStableFunc(leaves, func(a, b wanted) int { return int(b.kind) - int(a.kind) }) // runs before fields
	// The grid of a large mesh would take all the room.
	if n := len(s.grids); n > 0 {
		if g, err := s.grid(ctx, s.grids[n-1].doc); err == nil && g.Memory() < maxPrimerBytes {
			add(wanted{catalog.Link{Doc: s.grids[n-1].doc}, catalog.GridDocument})
		}
	}
	add(leaves...)
	add(s.olderRunLeaves(ctx)...)
	return a
}

// maxOlderRunLeaves bounds how many older leaves of runs each commit reads for its primer.
const maxOlderRunLeaves = 16

// olderRunLeaves returns the leaves of the tree of runs before the last one, newest first. With them in the primer,
// reading an old run takes one round trip before its tiles.
func (s *Snapshot) olderRunLeaves(ctx context.Context) (leaves []wanted) {
	newestFirst := catalog.EveryRun(0)
	newestFirst.Backward = true
	_, _ = s.runTree().Leaves(ctx, s.runs, newestFirst, func(leaf catalog.Link) (bool, error) {
		leaves = append(leaves, wanted{leaf, catalog.RunsDocument})
		return len(leaves) <= maxOlderRunLeaves, nil
	})
	return leaves[min(1, len(leaves)):]
}

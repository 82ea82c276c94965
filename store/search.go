package store

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"

	"isotach/fault"
	"isotach/store/internal/catalog"
)

// foundCommit is a commit that was found in an object, and may never have landed.
type foundCommit struct {
	commit
	doc Blob
}

// findCommits returns the commits in some objects, newest first.
func (d dataset) findCommits(ctx context.Context, objects []ObjectID) ([]foundCommit, error) {
	all := make([]foundCommit, len(objects))
	err := inParallel(len(objects), func(i int) (err error) {
		if all[i], err = d.commitIn(ctx, objects[i]); fault.KindOf(err) == fault.Corrupt {
			all[i], err = foundCommit{}, nil
		}
		return err
	})
	all = slices.DeleteFunc(all, func(f foundCommit) bool { return f.number == 0 })
	slices.SortFunc(all, func(a, b foundCommit) int {
		return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(b.time, a.time))
	})
	return all, err
}

// commitIn returns the commit in an object, or fault.Corrupt.
func (d dataset) commitIn(ctx context.Context, id ObjectID) (found foundCommit, err error) {
	var tile [1][]byte
	if err := d.store.driver.Read(ctx, d.name, id, []int64{0}, tile[:]); err != nil {
		return found, err
	}
	if len(tile[0]) == 0 {
		return found, nil
	}
	kind := catalog.Kind(tile[0][0])
	if _, err := catalog.Unwrap(kind, tile[0]); err != nil || !strings.ContainsRune(catalog.CommittedKinds, rune(kind)) {
		return found, nil // most objects hold no documents
	}
	if found.doc.Object = id; kind != catalog.CommitDocument { // in format 1 it is the last tile
		lacks := func(index int) bool {
			failure := d.store.driver.Read(ctx, d.name, id, []int64{int64(index)}, tile[:])
			if fault.KindOf(failure) != fault.Corrupt {
				err = cmp.Or(err, failure)
			}
			return failure != nil
		}
		bound := 8
		for !lacks(bound) {
			bound *= 2
		}
		if found.doc.First = int64(sort.Search(bound, lacks) - 1); err != nil {
			return found, err
		}
	}
	_, err = d.readCopy(ctx, found.doc, catalog.CommitDocument, found.code)
	return found, err
}

// landed reports whether the commit must be taken as published: its write has a receipt for it, or has no lease at all. A
// failed write's lease is deleted only after its objects, so a missing lease means success or lost records.
func (f *foundCommit) landed(leases []record[lease]) bool {
	i := slices.IndexFunc(leases, func(l record[lease]) bool { return l.key == writeID(f.doc.Object.Write) })
	return i < 0 || leases[i].value.Receipt != nil && leases[i].value.Receipt.Commit >= f.number
}

// search looks through all objects of a dataset for commits that have landed.
type search struct {
	objects map[ObjectID]bool
	leases  []record[lease]
	commits []foundCommit
}

// run lists the objects before the leases, for the reason that Store.sweep gives. The caller reads the head afterwards.
func (s *search) run(ctx context.Context, d dataset) error {
	objects, err := d.store.driver.Objects(ctx, d.name)
	if err != nil {
		return err
	}
	leases, err := d.store.listLeases(ctx)
	if err != nil {
		return err
	}
	underWay := map[string]bool{}
	for _, l := range leases {
		underWay[l.key] = l.value.Receipt == nil
	}
	s.leases, s.objects = leasesOf(d.name, leases), map[ObjectID]bool{}
	for _, id := range objects {
		s.objects[id] = true
	}
	found, err := d.findCommits(ctx, slices.DeleteFunc(objects, func(id ObjectID) bool { return underWay[writeID(id.Write)] }))
	s.commits = slices.DeleteFunc(found, func(f foundCommit) bool { return !f.landed(s.leases) })
	return err
}

// newest returns the head of the newest whole commit that follows the known one, or else the known one. If
// neither can be read, it takes the newest there is.
func (s *search) newest(ctx context.Context, d dataset, known head) (head, error) {
	later := slices.DeleteFunc(s.commits, func(f foundCommit) bool { return f.number <= known.Commit })
	if len(later) == 0 {
		return known, nil
	}
	base, err := d.snapshot(ctx, known.Doc)
	if err != nil && fault.KindOf(err) != fault.Corrupt {
		return known, err
	}
	readable := err == nil && known.Commit > 0
	for _, f := range later {
		// A commit with a higher number but an earlier time belongs to an abandoned history, and would undo the known one.
		if readable && f.time < base.time {
			continue
		}
		if whole, err := s.isWhole(ctx, d, &f); whole || err != nil {
			return f.head(), err
		}
	}
	if readable {
		return known, nil
	}
	return later[0].head(), nil
}

func (f *foundCommit) head() head {
	return head{Commit: f.number, Doc: f.doc, Exists: !f.catalogue.IsZero(), Oldest: f.number}
}

// isWhole reports whether a commit's catalogue can be read, and all objects of its write that it uses exist. That tells
// it from the remains of a commit that was aborted or swept.
func (s *search) isWhole(ctx context.Context, d dataset, f *foundCommit) (bool, error) {
	m := newMarker()
	if err := m.markCatalogue(ctx, d, f.catalogue); fault.KindOf(err) == fault.Corrupt {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for id := range m.objects {
		if id.Write == f.doc.Object.Write && !s.objects[id] && !s.objects[id.Twin()] {
			return false, nil
		}
	}
	return true, nil
}

package store

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"isotach/access"
	"isotach/fault"
)

// Listed is a dataset as it is now.
type Listed struct {
	Name string
	// Snapshot is nil if the catalogue is damaged, which must not hide the other datasets.
	Snapshot *Snapshot
	head     []byte
}

// listing is a cached list of all datasets, those that were removed included.
type listing struct {
	all   []Listed
	epoch uint64
	read  time.Time
}

// List returns the datasets that the caller may read, sorted by name. It is much quicker than a Snapshot of each.
func (s *Store) List(ctx context.Context) ([]Listed, error) {
	last, epoch := s.listed.Load(), s.driver.Epoch()
	// A remote driver's epoch does not tell of a dataset that another process has just made.
	if last == nil || last.epoch != epoch || time.Since(last.read) >= headLifetime || (dataset{store: s}).remote() {
		next := &listing{epoch: epoch, read: time.Now()}
		if err := next.fill(ctx, s, last); err != nil {
			return nil, err
		}
		last = next
		s.listed.Store(next)
	}
	return slices.DeleteFunc(slices.Clone(last.all), func(l Listed) bool {
		return l.Snapshot != nil && !l.Snapshot.exists() || access.CheckRead(ctx, l.Name) != nil
	}), nil
}

// fill reads the heads, and loads the snapshots of those that have changed.
func (now *listing) fill(ctx context.Context, s *Store, last *listing) error {
	records, err := s.listHeads(ctx)
	if err != nil {
		return err
	}
	var before []Listed
	if last != nil {
		before = last.all
	}
	all, changed := make([]Listed, len(records)), []*Listed{}
	for i, r := range records {
		for len(before) > 0 && before[0].Name < r.Key {
			before = before[1:]
		}
		if len(before) > 0 && before[0].Name == r.Key && before[0].Snapshot != nil && bytes.Equal(before[0].head, r.Value) {
			all[i] = before[0]
		} else {
			all[i], changed = Listed{Name: r.Key, head: r.Value}, append(changed, &all[i])
		}
	}
	workers := runtime.GOMAXPROCS(0)
	if (dataset{store: s}).remote() {
		workers = parallelReads
	}
	var group errgroup.Group
	for part := range slices.Chunk(changed, len(changed)/workers+1) {
		group.Go(func() (err error) {
			for i := 0; err == nil && i < len(part); i++ {
				err = now.load(ctx, dataset{s, part[i].Name}, part[i])
			}
			return err
		})
	}
	now.all = all
	return group.Wait()
}

func (now *listing) load(ctx context.Context, d dataset, l *Listed) error {
	h, err := d.listedHead(ctx, l.head)
	if err != nil {
		return err
	}
	if !h.Exists {
		l.Snapshot = &Snapshot{dataset: d, root: noRoot}
		return nil
	}
	if _, known := d.store.heads.Load(d.name); !known && d.store.bucket != nil {
		d.prime(ctx)()
	}
	seen := &seenHead{head: h, epoch: now.epoch, read: now.read}
	if seen.snapshot, err = d.snapshot(ctx, seen.Doc); fault.KindOf(err) == fault.Corrupt {
		d.refresh()
		seen, err = d.current(ctx)
	}
	switch {
	case err == nil:
		l.Snapshot = seen.snapshot
		d.store.heads.LoadOrStore(d.name, seen) // whoever lists is about to read
	case fault.KindOf(err) != fault.Corrupt:
		return err
	}
	return nil
}

package store

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"slices"

	"isotach/fault"
	"isotach/store/internal/catalog"
)

// A head is only a pointer to the newest commit, and every commit is in the objects. So a head that is lost, damaged
// or older than it should be is made again, as soon as that is noticed.

func (d dataset) parseHead(raw []byte) (record[head], error) {
	r, err := parseRecord[head](headsTable, d.name, raw)
	if err == nil && cmp.Or(r.value.Dataset, d.name) != d.name {
		err = fault.Corrupt.Errorf("the head of dataset %q is recorded under the name %q", r.value.Dataset, d.name)
	}
	if err != nil {
		r.value = head{}
	}
	return r, err
}

func (d dataset) recordedHead(ctx context.Context) (record[head], error) {
	raw, err := d.store.driver.Get(ctx, headsTable, d.name)
	if err != nil {
		return record[head]{}, err
	}
	return d.parseHead(raw)
}

// keptHead returns the driver's copy of the head, or zero. The copy is written after the record. So if the copy is read
// first and is still the newer of the two, the record has been replaced by an older one.
func (d dataset) keptHead() head {
	if d.store.keeper == nil {
		return head{}
	}
	r, _ := d.parseHead(d.store.keeper.KeptHead(d.name))
	return r.value
}

// keepHead has the driver copy the head. It looks again, in case it has overwritten the copy of a later commit.
func (d dataset) keepHead(ctx context.Context) {
	for tries := 0; d.store.keeper != nil && d.store.formatIsOurs.Load() && tries < 3; tries++ {
		kept := d.store.keeper.KeptHead(d.name)
		r, err := d.recordedHead(context.WithoutCancel(ctx))
		if newest, _ := d.parseHead(kept); err != nil || r.value.Commit == 0 || bytes.Equal(kept, r.raw) || r.value.precedes(newest.value) {
			return
		}
		d.store.keeper.KeepHead(d.name, r.raw)
	}
}

func (h head) precedes(other head) bool {
	return cmp.Or(cmp.Compare(h.Commit, other.Commit), cmp.Compare(h.Oldest, other.Oldest)) < 0
}

// readHead returns the dataset's head, which is zero if it has never had a commit.
func (d dataset) readHead(ctx context.Context) (record[head], error) {
	kept := d.keptHead()
	r, err := d.recordedHead(ctx)
	if fault.KindOf(err) == fault.Corrupt || err == nil && (r.value.precedes(kept) || r.value.Commit == 0 && d.mayHaveLostHead(ctx)) {
		return d.recoverHead(ctx)
	}
	return r, err
}

// mayHaveLostHead reports whether a dataset without a head has objects that have not been searched yet.
func (d dataset) mayHaveLostHead(ctx context.Context) bool {
	if d.store.keeper == nil || d.searched() || CheckName(d.name) != nil {
		return false
	}
	objects, _ := d.store.driver.Objects(ctx, d.name)
	return len(objects) > 0
}

func (d dataset) searched() bool {
	_, searched := d.store.searched.Load(d.name)
	return searched
}

// vouchForHead makes sure before a write that the head's record is neither lost nor out of date. If a HeadKeeper has no
// copy of the head, as in format 1, only a search of the objects can show that. With other drivers it searches only a
// dataset that seems new, which is cheap as that should have no objects.
func (d dataset) vouchForHead(ctx context.Context) error {
	r, err := d.readHead(ctx)
	if err == nil && r.value.Commit == 0 && d.store.bucket != nil {
		if known, err := d.store.bucket.EverHeld(ctx, headsTable, d.name); !known || err != nil {
			return err
		}
	}
	unkept := d.store.keeper != nil && r.value.Commit > 0 && d.keptHead().Commit == 0
	if err == nil && (unkept || d.store.keeper == nil && r.value.Commit == 0 && !d.searched()) {
		_, err = d.recoverHead(ctx)
	}
	return err
}

// recoverHead points the head at the newest commit that has landed, and returns it.
func (d dataset) recoverHead(ctx context.Context) (record[head], error) {
	for {
		kept := d.keptHead()
		var found search
		if d.store.readOnly == nil || kept.Commit == 0 { // a read-only store's records lack the newest leases
			if err := found.run(ctx, d); err != nil {
				return record[head]{}, err
			}
		}
		r, damage := d.recordedHead(ctx)
		if damage != nil && fault.KindOf(damage) != fault.Corrupt {
			return r, damage
		}
		newest := r.value
		if newest.precedes(kept) {
			// Whoever copies the files of a store in use may get a kept head without the objects of its commit.
			if newest.Commit == 0 || !d.isLost(ctx, kept) || d.isLost(ctx, newest) {
				newest = kept
			} else if d.keptHead() != kept {
				continue
			} else {
				d.store.keeper.KeepHead(d.name, r.raw)
			}
		}
		newest, err := found.newest(ctx, d, newest)
		if err != nil {
			return r, err
		}
		if damage == nil && newest == r.value {
			d.store.searched.Store(d.name, true)
			d.keepHead(ctx)
			return r, nil
		}
		if replaced, err := d.replaceHead(ctx, r, newest, found.leases); err != nil {
			return r, err
		} else if replaced {
			d.keepHead(ctx)
			return d.recordedHead(ctx)
		}
	}
}

func (d dataset) isLost(ctx context.Context, h head) bool {
	_, err := d.snapshot(ctx, h.Doc)
	return fault.KindOf(err) == fault.Corrupt
}

func (d dataset) replaceHead(ctx context.Context, old record[head], newest head, leases []record[lease]) (replaced bool, err error) {
	driver := d.store.driver
	if newest.Commit == 0 {
		return driver.Swap(ctx, old.table, old.key, old.raw, nil)
	} else if d.store.readOnly != nil {
		return old.swap(ctx, driver, newest)
	}
	err = d.store.raiseFormat(ctx)
	// An old lease may be that of a write which has since committed, and whose objects an abort would delete.
	for _, l := range leases {
		if err == nil && !l.value.Ended {
			l.value.Ended = true
			_, err = l.swap(ctx, driver, l.value)
		}
	}
	if err != nil {
		return false, err
	}
	newest.Dataset, newest.Fences, newest.ReadsSince = d.name, max(newest.Fences, old.value.Fences)+1, catalog.MomentOf(d.store.now())
	if replaced, err = old.swap(ctx, driver, newest); replaced {
		slog.Warn("restored a dataset whose record was lost, damaged or out of date", "dataset", d.name, "snapshot", newest.Commit)
	}
	return replaced, err
}

// checkHeads restores the heads that a listing would lack or find out of date.
func (s *Store) checkHeads(ctx context.Context) error {
	// Once is enough, except in a read-only store, whose copy of the records misses other processes' commits.
	if s.keeper == nil || s.headsChecked.Load() && s.readOnly == nil {
		return nil
	}
	records, err := s.driver.List(ctx, headsTable)
	if err != nil {
		return err
	}
	var known, doubtful []string
	for _, r := range records {
		if known = append(known, r.Key); !bytes.Equal(s.keeper.KeptHead(r.Key), r.Value) {
			doubtful = append(doubtful, r.Key)
		}
	}
	others, _, err := s.otherDatasets(ctx, known)
	for _, name := range append(doubtful, others...) {
		if err == nil {
			_, err = dataset{s, name}.readHead(ctx)
		}
	}
	s.headsChecked.Store(err == nil)
	return err
}

// otherDatasets returns the datasets that have objects and are not among those known, and counts those whose name is lost.
func (s *Store) otherDatasets(ctx context.Context, known []string) (names []string, nameless int, err error) {
	others, err := s.keeper.OtherDatasets(known)
	if err != nil {
		return nil, 0, err
	}
	for _, name := range others {
		if CheckName(name) != nil {
			var found search
			if err := found.run(ctx, dataset{s, name}); err != nil {
				return nil, 0, err
			} else if len(found.commits) == 0 {
				continue
			}
			if name = found.commits[0].Dataset; name == "" {
				nameless++
				continue
			}
		}
		names = append(names, name)
	}
	return names, nameless, nil
}

// Nameless counts the datasets of format 1 whose names were lost with the records. Asking for one by name restores it.
func (s *Store) Nameless(ctx context.Context) (int, error) {
	if s.keeper == nil {
		return 0, nil
	}
	records, err := s.listHeads(ctx)
	if err != nil {
		return 0, err
	}
	known := make([]string, len(records))
	for i, r := range records {
		known[i] = r.Key
	}
	_, nameless, err := s.otherDatasets(ctx, known)
	return nameless, err
}

func (s *Store) listHeads(ctx context.Context) ([]Record, error) {
	if err := s.checkHeads(ctx); err != nil {
		return nil, err
	}
	return s.driver.List(ctx, headsTable)
}

// listedHead returns the head in a record of listHeads.
func (d dataset) listedHead(ctx context.Context, raw []byte) (head, error) {
	r, err := d.parseHead(raw)
	if err != nil {
		r, err = d.readHead(ctx)
	}
	return r.value, err
}

// listLeases returns the leases of all writes. It deletes those that are damaged, which ends their writes.
func (s *Store) listLeases(ctx context.Context) (leases []record[lease], err error) {
	records, err := s.driver.List(ctx, writesTable)
	for i := 0; err == nil && i < len(records); i++ {
		l, damage := parseRecord[lease](writesTable, records[i].Key, records[i].Value)
		if _, misnamed := parseWriteID(l.key); damage == nil && misnamed == nil {
			leases = append(leases, l)
		} else {
			_, err = s.driver.Swap(ctx, l.table, l.key, l.raw, nil)
		}
	}
	return leases, err
}

func leasesOf(name string, all []record[lease]) []record[lease] {
	return slices.DeleteFunc(all, func(l record[lease]) bool { return l.value.Dataset != name })
}

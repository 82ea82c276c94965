package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"isotach/access"
	"isotach/fault"
	"isotach/store/internal/catalog"
)

// Sweep deletes what has been unreachable or abandoned for the grace period, and returns the bytes freed.
// It reads the whole catalogue, and is safe beside readers, writers and other sweeps.
func (s *Store) Sweep(ctx context.Context) (freedBytes int64, err error) {
	heads, err := s.listHeads(ctx)
	if err != nil {
		return 0, err
	}
	leases, err := s.listLeases(ctx)
	if err != nil {
		return 0, err
	}
	names := map[string]bool{}
	for _, h := range heads {
		names[h.Key] = true
	}
	for _, l := range leases {
		names[l.value.Dataset] = true
	}
	return s.sweep(ctx, slices.Sorted(maps.Keys(names)), s.lapsed)
}

// SweepIfDue is Sweep, unless some process has called it within the last half of the grace period. So it
// is cheap enough to call after every commit.
func (s *Store) SweepIfDue(ctx context.Context) (freedBytes int64, err error) {
	last, err := getRecord[moment](ctx, s.driver, settingsTable, "swept")
	if err != nil && fault.KindOf(err) != fault.Corrupt {
		return 0, err
	} else if s.readOnly != nil || s.now().Sub(last.value.Time()).Abs() < s.grace/2 {
		return 0, nil
	}
	if ours, err := last.swap(ctx, s.driver, catalog.MomentOf(s.now())); !ours && fault.KindOf(err) != fault.NoSpace {
		return 0, err
	}
	return s.Sweep(ctx)
}

// Purge sweeps one dataset, which may have been removed, without waiting for its older snapshots to expire.
// Whoever still reads one gets fault.Expired. Writes under way are not harmed.
func (s *Store) Purge(ctx context.Context, name string) (freedBytes int64, err error) {
	if err := access.CheckWrite(ctx, name); err != nil {
		return 0, err
	}
	d := dataset{s, name}
	if h, err := d.readHead(ctx); err != nil || h.raw == nil {
		return 0, err
	}
	return s.sweep(ctx, []string{name}, func(moment) bool { return true })
}

// freeing runs work that frees space but must first write a little. If the disk is full, it has the driver give up its
// reserve, and tries once more.
func (s *Store) freeing(work func() error) error {
	err := work()
	if fault.KindOf(err) == fault.NoSpace && s.driver.MakeRoom() {
		return work()
	}
	return err
}

// sweep expires each snapshot for which lapsed accepts the time of the next commit, and deletes the objects that nothing
// needs any more. A damaged dataset is left alone, and does not hold up the others.
//
// The order matters: objects are listed first, then leases, and the head is read last. So a listed object's
// write either still has a live lease, or has ended. If it has ended, its commit is in the head's history,
// or the fence keeps it from ever landing.
func (s *Store) sweep(ctx context.Context, names []string, lapsed func(moment) bool) (freed int64, failures error) {
	if s.readOnly != nil {
		return 0, s.readOnly
	}
	objects := map[string][]ObjectID{}
	for _, name := range names {
		listed, err := s.driver.Objects(ctx, name)
		if failures = errors.Join(failures, err); err == nil {
			objects[name] = listed
		}
	}
	all, err := s.listLeases(ctx)
	if err != nil {
		return 0, errors.Join(failures, err)
	}
	leases := map[string][]record[lease]{}
	for _, l := range all {
		leases[l.value.Dataset] = append(leases[l.value.Dataset], l)
	}
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		failures = errors.Join(failures, s.freeing(func() error {
			bytes, err := dataset{s, name}.sweep(ctx, slices.Clone(objects[name]), leases[name], lapsed)
			freed += bytes
			return err
		}))
	}
	return freed, failures
}

func (d dataset) sweep(ctx context.Context, objects []ObjectID, leases []record[lease], lapsed func(moment) bool) (int64, error) {
	live, stale, err := d.endIdleWrites(ctx, leases)
	if err != nil || len(objects)+len(stale) == 0 {
		return 0, err
	}
	h, err := d.giveUpSnapshots(ctx, lapsed)
	if err == nil {
		objects, err = d.unreachable(ctx, h, slices.DeleteFunc(objects, func(id ObjectID) bool { return live[id.Write] }))
	}
	var spared map[string]bool
	if err == nil {
		spared, err = d.writesAfter(ctx, h, objects, leases)
	}
	if d.recovered(ctx, h, err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	d.keepHead(ctx)
	freed, err := d.deleteObjects(ctx, slices.DeleteFunc(objects, func(id ObjectID) bool { return spared[writeID(id.Write)] }))
	for _, l := range slices.DeleteFunc(stale, func(l record[lease]) bool { return spared[l.key] }) {
		if err == nil {
			err = d.store.driver.Drop(ctx, piecesTable(l.key))
		}
		if err == nil {
			_, err = d.store.driver.Swap(ctx, l.table, l.key, l.raw, nil)
		}
	}
	return freed, err
}

// writesAfter searches objects for commits that are newer than the head, and returns their writes. Mostly such a writer
// died just before swapping the head, and its objects are spared until the head has passed that number. If such a commit
// has landed, the head is out of date, and the error is fault.Corrupt.
func (d dataset) writesAfter(ctx context.Context, h head, objects []ObjectID, leases []record[lease]) (map[string]bool, error) {
	found, err := d.findCommits(ctx, objects)
	writes := map[string]bool{}
	for i := 0; err == nil && i < len(found) && found[i].number > h.Commit; i++ {
		if writes[writeID(found[i].doc.Object.Write)] = true; found[i].landed(leases) {
			err = fault.Corrupt.Errorf("dataset %q is at snapshot %d, and has a damaged snapshot %d: nothing of it is swept", d.name, h.Commit, found[i].number)
		}
	}
	return writes, err
}

// endIdleWrites ends the writes that have lain idle. It returns those that go on, and the leases that ended long ago.
func (d dataset) endIdleWrites(ctx context.Context, leases []record[lease]) (live map[uint64]bool, stale []record[lease], err error) {
	live = map[uint64]bool{}
	for _, l := range leases {
		id, err := parseWriteID(l.key)
		if err == nil && d.store.lapsed(l.value.Touched) && !l.value.Ended {
			l.value.Ended = true
			if _, err = l.swap(ctx, d.store.driver, l.value); err == nil {
				l, err = getRecord[lease](ctx, d.store.driver, l.table, l.key)
			}
		}
		switch {
		case err != nil:
			return nil, nil, err
		case !l.value.Ended:
			live[id] = true
		case d.store.lapsed(l.value.Touched):
			stale = append(stale, l)
		}
	}
	return live, stale, nil
}

// giveUpSnapshots moves head.Oldest past the snapshots that have lapsed, and fences the head.
func (d dataset) giveUpSnapshots(ctx context.Context, lapsed func(moment) bool) (head, error) {
	var read head
	h, err := d.updateHead(ctx, func(h *head) error {
		read = *h
		h.Fences++
		var readable int64
		err := d.history(ctx, read, func(_ Blob, m *commit) bool {
			if readable = m.number; !lapsed(m.time) {
				return true
			}
			if h.Oldest = m.number; m.number == h.Commit && !h.Exists {
				h.Doc, h.Oldest = Blob{}, h.Commit+1
			}
			return false
		})
		if readable > 0 && fault.KindOf(err) == fault.Corrupt {
			h.Oldest, err = readable, nil // the snapshots before it are lost in any case
		}
		return err
	})
	if d.overtaken(ctx, read, err) {
		return d.giveUpSnapshots(ctx, lapsed)
	}
	return h, err
}

// unreachable returns those of some objects that no commit from the head's oldest onwards refers to, nor any of their tags.
func (d dataset) unreachable(ctx context.Context, h head, objects []ObjectID) ([]ObjectID, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	m := newMarker()
	var failure error
	err := d.history(ctx, h, func(at Blob, c *commit) bool {
		m.objects[at.Object], m.objects[c.events.Object] = true, true
		failure = m.markCatalogue(ctx, d, c.catalogue)
		return failure == nil
	})
	if err = errors.Join(err, failure); d.overtaken(ctx, h, err) {
		// Another sweep is ahead of this one.
		now, err := d.readHead(ctx)
		if err != nil {
			return nil, err
		}
		return d.unreachable(ctx, now.value, objects)
	} else if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(objects, func(id ObjectID) bool { return m.objects[id] || m.objects[id.Twin()] }), nil
}

// marker finds the objects that catalogues refer to, and reads each of their nodes only once.
type marker struct {
	objects map[ObjectID]bool
	nodes   map[Blob]bool
}

func newMarker() *marker { return &marker{objects: map[ObjectID]bool{}, nodes: map[Blob]bool{}} }

// markCatalogue marks a catalogue and the snapshots that it has tags on.
func (m *marker) markCatalogue(ctx context.Context, d dataset, at Blob) error {
	if at.IsZero() {
		return nil
	}
	var cat catalogue
	if err := m.markContent(ctx, d, at, &cat); err != nil {
		return err
	}
	for name, tag := range cat.settings.Tags {
		if m.nodes[tag.Doc] {
			continue
		}
		m.nodes[tag.Doc], m.objects[tag.Doc.Object] = true, true
		tagged, err := d.commit(ctx, tag.Doc)
		if err == nil {
			err = m.markContent(ctx, d, tagged.catalogue, new(catalogue))
		}
		if err != nil {
			return fmt.Errorf("tag %q: %w", name, err)
		}
	}
	return nil
}

// markContent reads a catalogue, and marks its runs and fields.
func (m *marker) markContent(ctx context.Context, d dataset, at Blob, cat *catalogue) error {
	if _, err := d.readDocument(ctx, at, catalog.CatalogueDocument, cat.code); err != nil {
		return err
	}
	m.objects[at.Object] = true
	for _, g := range cat.grids {
		m.objects[g.doc.Object] = true
	}
	for _, v := range cat.variables.all {
		if err := markTree(ctx, m, d.fieldTree(v), v.fields, m.markEntry); err != nil {
			return err
		}
	}
	return markTree(ctx, m, &catalog.Tree[runEntry]{Source: documents(d), Schema: runSchema, Root: cat.runs}, cat.runs, nil)
}

func (m *marker) markEntry(e *entry) {
	m.objects[e.grid.Object] = true
	for v := range e.versions {
		m.objects[v.tiles.Object], m.objects[v.series.segment.Object] = true, true
	}
}

// markTree marks the nodes under a link and, unless markItem is nil, what their items refer to.
func markTree[T any](ctx context.Context, m *marker, t *catalog.Tree[T], at catalog.Link, markItem func(*T)) error {
	if at.Doc.IsZero() || m.nodes[at.Doc] {
		return nil
	}
	m.nodes[at.Doc], m.objects[at.Doc.Object] = true, true
	if at.Height > 0 {
		links, err := t.Branch(ctx, at)
		for i := 0; err == nil && i < len(links); i++ {
			err = markTree(ctx, m, t, links[i], markItem)
		}
		return err
	}
	if markItem == nil {
		return nil
	}
	items, err := t.ReadItems(ctx, at)
	for i := range items {
		markItem(&items[i])
	}
	return err
}

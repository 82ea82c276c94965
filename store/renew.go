package store

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/store/internal/catalog"
)

// Writing a field again with the same values mends it: the new tiles replace damaged ones, and no version is added.

// mayKeep reports whether the stored tiles of a field that is written again are sound, so that the new ones are not
// needed. If the field has a map, its segment is read only by a write with Replace, as a segment is much larger.
func (p *Piece) mayKeep(ctx context.Context, e *entry) (bool, error) {
	f := e.current(p.write.dataset)
	damaged, err := f.mapIsDamaged(ctx)
	if err == nil && !damaged && (p.write.options.Replace || !e.inMapLayout()) {
		damaged, err = p.inspector.segmentIsDamaged(ctx, f)
	}
	return !damaged, err
}

// renew gives a damaged field the tiles of a staged one with the same values.
func (m *merger) renew(ctx context.Context, id variableID, old *entry, s *staged, on *grid.Grid, edit *catalog.Editor[entry]) error {
	found, err := m.inspector.inspect(ctx, old.current(m.base.dataset))
	if err != nil || found == (flaws{}) {
		m.receipt.Unchanged++
		return err
	}
	e := *old
	e.version, _ = e.without(found)
	e.setMap(s.coding, s.tiles, s.bytes)
	if _, err = m.base.grid(ctx, e.grid); fault.KindOf(err) == fault.Corrupt {
		e.grid, err = m.storeGrid(ctx, on)
	}
	if err != nil {
		return err
	}
	m.receipt.Replaced++
	m.receipt.Bytes += s.bytes
	return m.putMended(ctx, id, old, e, edit)
}

// renewParcels returns a copy of old in which each damaged version has the tiles of a staged parcel with the same
// content, if there is one.
func (m *merger) renewParcels(ctx context.Context, old *entry, arrived []*staged) (*entry, error) {
	if old == nil {
		return nil, nil
	}
	e := old.clone()
	for v := range e.versions {
		i := slices.IndexFunc(arrived, func(s *staged) bool { return s.digest == v.digest && !s.tiles.IsZero() })
		if i < 0 {
			continue
		}
		if damaged, err := (storedField{dataset: m.base.dataset, entry: old, version: v}).mapIsDamaged(ctx); err != nil {
			return nil, err
		} else if damaged {
			v.tiles, m.used[arrived[i].tiles.Object] = arrived[i].tiles, true
		}
	}
	return &e, nil
}

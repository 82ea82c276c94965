package store

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/store/internal/catalog"
)

// What is written again with the same values takes the place of stored tiles that are damaged, and stays the same version.

// mayKeep reports whether stored values that have come again can be read. Only a write that replaces also reads the
// segment of a field that has a map, as that is much larger.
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

// renewParcels returns an entry whose damaged versions have the tiles of staged parcels with the same content.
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

package store

import (
	"context"
	"slices"

	"isotach/grid"
)

func (m *merger) storeGrid(ctx context.Context, g *grid.Grid) (doc Blob, err error) {
	if doc, ok := m.grids[g.ID()]; ok {
		return doc, nil
	}
	if i := slices.IndexFunc(m.next.grids, func(s storedGrid) bool { return s.id == g.ID() }); i >= 0 {
		doc = m.next.grids[i].doc
	} else {
		doc, err = m.out.write(ctx, gridDocument, func(c *coder) { codeGrid(&g, c) })
		m.next.grids = append(m.next.grids[max(0, len(m.next.grids)+1-rememberedGrids):], storedGrid{g.ID(), doc})
	}
	m.grids[g.ID()] = doc
	return doc, err
}

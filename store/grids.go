package store

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/store/internal/catalog"
)

// storeGrid returns the document of a grid. It reuses one only if that is sound, or the new fields would be
// acknowledged and unreadable.
func (m *merger) storeGrid(ctx context.Context, g *grid.Grid) (doc Blob, err error) {
	if doc, ok := m.grids[g.ID()]; ok {
		return doc, nil
	}
	if doc = m.next.newestGrid(g.ID()); !doc.IsZero() {
		err = m.base.checkCopies(ctx, doc, catalog.GridDocument, false)
	}
	if doc.IsZero() || fault.KindOf(err) == fault.Corrupt {
		doc, err = m.writeGrid(ctx, g)
		m.next.grids = append(m.next.grids[max(0, len(m.next.grids)+1-rememberedGrids):], storedGrid{g.ID(), doc})
	}
	m.grids[g.ID()] = doc
	return doc, err
}

func (c *change) writeGrid(ctx context.Context, g *grid.Grid) (Blob, error) {
	return c.out.Write(ctx, catalog.GridDocument, func(out *catalog.Coder) { codeGrid(&g, out) })
}

// newestGrid returns the last document that was written for a grid, or zero.
func (cat *catalogue) newestGrid(id grid.ID) Blob {
	for _, g := range slices.Backward(cat.grids) {
		if g.id == id {
			return g.doc
		}
	}
	return Blob{}
}

// gridIn returns the id of the grid that a document holds, if the catalogue remembers it.
func (cat *catalogue) gridIn(doc Blob) (id grid.ID, known bool) {
	i := slices.IndexFunc(cat.grids, func(g storedGrid) bool { return g.doc == doc })
	if i < 0 {
		return id, false
	}
	return cat.grids[i].id, true
}

// gridRewriter writes the grids of a catalogue anew, each once.
type gridRewriter struct {
	*change
	moved map[Blob]Blob
}

// rewrite writes a grid's document again, and returns its new place. If the document is damaged, the grid comes from a
// newer document of the same grid or from elsewhere. If neither has it, rewrite returns the old place.
func (r *gridRewriter) rewrite(ctx context.Context, doc Blob, elsewhere func() *grid.Grid) (Blob, error) {
	if to, ok := r.moved[doc]; ok {
		return to, nil
	}
	g, err := r.base.grid(ctx, doc)
	if id, known := r.base.gridIn(doc); known && fault.KindOf(err) == fault.Corrupt {
		if again := r.base.newestGrid(id); again != doc {
			r.moved[doc], err = r.rewrite(ctx, again, elsewhere)
			return r.moved[doc], err
		}
	}
	if fault.KindOf(err) == fault.Corrupt {
		if g, err = elsewhere(), nil; g == nil {
			r.moved[doc] = doc
			return doc, nil
		}
	}
	if err == nil {
		r.moved[doc], err = r.writeGrid(ctx, g)
	}
	return r.moved[doc], err
}

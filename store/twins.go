package store

import (
	"context"
	"errors"

	"isotach/fault"
	"isotach/grid"
	"isotach/store/internal/catalog"
)

// Many runs depend on each document of the catalogue, so each is stored twice: in an object and in its twin.

// twinWriter fills an object and its twin.
type twinWriter [2]ObjectWriter

func (d dataset) createTwins(ctx context.Context, id ObjectID) (ObjectWriter, error) {
	first, err := d.store.driver.Create(ctx, d.name, id)
	if err != nil {
		return nil, err
	}
	second, err := d.store.driver.Create(ctx, d.name, id.Twin())
	if err != nil {
		first.Abandon()
		return nil, err
	}
	return twinWriter{first, second}, nil
}

func (w twinWriter) Put(ctx context.Context, index int64, tile []byte) error {
	if err := w[0].Put(ctx, index, tile); err != nil {
		return err
	}
	return w[1].Put(ctx, index, tile)
}

// Close waits for both at once, so that the twin costs a commit no time.
func (w twinWriter) Close(ctx context.Context) error {
	return inParallel(len(w), func(i int) error { return w[i].Close(ctx) })
}

func (w twinWriter) Abandon() {
	w[0].Abandon()
	w[1].Abandon()
}

// checkCopies reads a document's copies past the cache, and returns the damage of the first that has any.
func (d dataset) checkCopies(ctx context.Context, at Blob, kind catalog.Kind, twinned bool) error {
	skip := func(c *catalog.Coder) { c.Data = nil }
	_, err := d.readCopy(ctx, at, kind, skip)
	if err == nil && twinned {
		_, err = d.readCopy(ctx, Blob{Object: at.Object.Twin(), First: at.First}, kind, skip)
	}
	return err
}

// migrate gives a dataset of format 1 the second copy of its catalogue.
func (d dataset) migrate(ctx context.Context) error {
	seen, err := d.current(ctx)
	if err != nil || !seen.snapshot.exists() || seen.snapshot.twinned {
		return err
	}
	_, err = d.amend(ctx, false, func(c *change) (Receipt, error) {
		if c.base.twinned {
			return Receipt{}, nil
		}
		return Receipt{}, c.rewriteCatalogue(ctx, nil)
	})
	return err
}

// rewriteCatalogue writes all documents of the catalogue anew, each from a copy that is sound. A document without a sound
// copy stays as it is. The exception is a grid, if the dataset has stored it again since or findGrid returns it.
func (c *change) rewriteCatalogue(ctx context.Context, findGrid func(*variable, *entry) *grid.Grid) (err error) {
	grids := gridRewriter{change: c, moved: map[Blob]Blob{{}: {}}}
	for _, v := range c.next.variables.all {
		v.fields, err = rewriteTree(ctx, c, c.base.fieldTree(v), func(e *entry) (err error) {
			e.grid, err = grids.rewrite(ctx, e.grid, func() *grid.Grid {
				if findGrid == nil {
					return nil
				}
				return findGrid(v, e)
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	c.next.grids = nil
	for _, g := range c.base.grids {
		if doc, used := grids.moved[g.doc]; used {
			c.next.grids = append(c.next.grids, storedGrid{g.id, doc})
		}
	}
	c.next.runs, err = rewriteTree(ctx, c, c.base.runTree(), func(*runEntry) error { return nil })
	c.dirty, c.twinned = true, true
	return err
}

// rewriteTree returns the root of a tree of new nodes, whose items have been through edit.
func rewriteTree[T any](ctx context.Context, c *change, t *catalog.Tree[T], edit func(*T) error) (catalog.Link, error) {
	to := catalog.Tree[T]{Source: t.Source, Schema: t.Schema}.Edit(c.out)
	var visit func(at catalog.Link) error
	visit = func(at catalog.Link) error {
		links, items, err := t.ReadNode(ctx, at)
		if fault.KindOf(err) == fault.Corrupt && !c.base.overtaken(ctx, head{Oldest: c.base.number}, err) {
			to.Flush(ctx, at.Height)
			to.KeepLink(ctx, at)
			return nil
		}
		for i := 0; err == nil && i < len(links); i++ {
			err = visit(links[i])
		}
		for i := 0; err == nil && i < len(items); i++ {
			err = edit(&items[i])
			to.KeepItem(ctx, items[i])
		}
		return errors.Join(err, c.keepAlive(ctx))
	}
	if t.Root.Doc.IsZero() {
		return catalog.Link{}, nil
	} else if err := visit(t.Root); err != nil {
		return catalog.Link{}, err
	}
	return to.Finish(ctx)
}

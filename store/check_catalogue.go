package store

import (
	"context"

	"isotach/fault"
	"isotach/store/internal/catalog"
)

// checkCatalogue reads both copies of each document of a snapshot, past the cache, and reports those that are damaged
// with the variable that they belong to, if any.
func (s *Snapshot) checkCatalogue(ctx context.Context, report func(variable string, damage error)) error {
	c := catalogueCheck{Snapshot: s, report: report, grids: map[Blob]bool{{}: true}, objects: map[ObjectID]bool{}}
	m, err := s.commit(ctx, s.doc)
	if err != nil {
		return c.note(ctx, err)
	}
	if err = c.document(ctx, s.doc, catalog.CommitDocument); err == nil {
		err = c.document(ctx, m.catalogue, catalog.CatalogueDocument)
	}
	if err == nil {
		err = checkTree(ctx, &c, s.runTree(), s.runs, func(*runEntry) error { return nil })
	}
	for i := 0; err == nil && i < len(s.variables.all); i++ {
		v := s.variables.all[i]
		c.variable = s.Kind().label(v)
		err = checkTree(ctx, &c, s.fieldTree(v), v.fields, func(e *entry) error {
			if c.grids[e.grid] {
				return nil
			}
			c.grids[e.grid] = true
			return c.document(ctx, e.grid, catalog.GridDocument)
		})
	}
	return err
}

type catalogueCheck struct {
	*Snapshot
	report   func(variable string, damage error)
	variable string
	grids    map[Blob]bool
	objects  map[ObjectID]bool
}

// note reports an error that is damage, and returns any other.
func (c *catalogueCheck) note(ctx context.Context, err error) error {
	if err = c.explain(ctx, err); fault.KindOf(err) == fault.Corrupt {
		c.report(c.variable, err)
		return nil
	}
	return err
}

func (c *catalogueCheck) document(ctx context.Context, at Blob, kind catalog.Kind) error {
	err := c.checkCopies(ctx, at, kind, c.twinned)
	for _, id := range []ObjectID{at.Object, at.Object.Twin()} {
		if err == nil && !c.objects[id] {
			c.objects[id], err = true, c.checkIndex(ctx, id)
		}
	}
	return c.note(ctx, err)
}

func (d dataset) checkIndex(ctx context.Context, id ObjectID) error {
	if driver, ok := d.store.driver.(IndexedDriver); ok {
		return driver.CheckIndex(ctx, d.name, id)
	}
	return nil
}

func checkTree[T any](ctx context.Context, c *catalogueCheck, t *catalog.Tree[T], at catalog.Link, check func(*T) error) error {
	if at.Doc.IsZero() {
		return nil
	}
	kind := catalog.BranchDocument
	if at.Height == 0 {
		kind = t.Leaf
	}
	if err := c.document(ctx, at.Doc, kind); err != nil {
		return err
	}
	links, items, err := t.ReadNode(ctx, at)
	err = unlessDamaged(err) // it has been reported
	for i := 0; err == nil && i < len(links); i++ {
		err = checkTree(ctx, c, t, links[i], check)
	}
	for i := 0; err == nil && i < len(items); i++ {
		err = check(&items[i])
	}
	return err
}

package store

import (
	"cmp"
	"context"
	"slices"

	"isotach/access"
	"isotach/fault"
)

// inspector reads stored tiles to tell whether they are damaged. Its zero value is ready for use.
type inspector struct {
	// segments has the verdicts so far, as many fields share one.
	segments map[Blob]bool
}

// flaws says which of a version's layouts cannot be read.
type flaws struct{ inMap, inSeries bool }

func (i *inspector) inspect(ctx context.Context, f storedField) (found flaws, err error) {
	if !f.version.tiles.IsZero() {
		x, err := f.mapExtent(ctx)
		if found.inMap, err = f.unreadable(ctx, x, err); err != nil {
			return found, err
		}
	}
	at, known := f.version.series.segment, false
	if found.inSeries, known = i.segments[at]; known || at.IsZero() {
		return found, nil
	}
	x, _, err := f.seriesExtent(ctx)
	if found.inSeries, err = f.unreadable(ctx, x, err); err != nil {
		return found, err
	}
	if i.segments == nil {
		i.segments = map[Blob]bool{}
	}
	i.segments[at] = found.inSeries
	return found, nil
}

// unreadable reads an extent, unless finding it has failed, and tells damage from other errors.
func (d dataset) unreadable(ctx context.Context, x extent, err error) (bool, error) {
	if err == nil {
		err = d.readExtent(ctx, x, func(_ int, _ []byte, err error) error { return err })
	}
	if fault.KindOf(err) == fault.Corrupt {
		return true, nil
	}
	return false, err
}

// sound reports whether a field's current version can be read in each layout that has it.
func (i *inspector) sound(ctx context.Context, d dataset, e *entry) (bool, error) {
	found, err := i.inspect(ctx, storedField{dataset: d, entry: e, version: &e.version})
	return found == flaws{}, err
}

// renew gives a damaged field the tiles of a staged one with the same values. It stays the same version.
func (m *merger) renew(ctx context.Context, id variableID, old *entry, s *staged, edit *editor[entry]) error {
	found, err := m.inspector.inspect(ctx, storedField{dataset: m.base.dataset, entry: old, version: &old.version})
	if err != nil || found == (flaws{}) {
		m.receipt.Unchanged++
		return err
	}
	e := *old
	if e.coding, e.tiles, e.bytes = s.coding, s.tiles, s.bytes; found.inSeries || e.coding != old.coding {
		e.series = placement{}
	}
	m.used[s.tiles.Object] = true
	m.receipt.Replaced++
	m.receipt.Bytes += s.bytes
	return m.putMended(ctx, id, old, e, edit)
}

// putMended stores a field's new entry, and has its run's series looked at again.
func (c *change) putMended(ctx context.Context, id variableID, old *entry, e entry, edit *editor[entry]) error {
	run, err := c.editRun(ctx, e.key.Run)
	if err != nil {
		return err
	}
	c.grow(run, 0, e.size()-old.size())
	run.unbuilt, run.grown, run.mapsDropped = include(run.unbuilt, id, cmp.Compare), c.number, false
	edit.put(ctx, e)
	return nil
}

// repair is a field as it was found, and as it is without its damaged layouts.
type repair struct {
	found  *entry
	mended entry
}

// Mend reads every tile of a dataset's fields. Where a field is damaged in one layout and sound in the other, it
// gives up the damaged one. It returns how many fields that were. Call BuildSeries afterwards.
func (s *Store) Mend(ctx context.Context, name string) (fields int, err error) {
	if err := access.CheckWrite(ctx, name); err != nil {
		return 0, err
	}
	d := dataset{s, name}
	snapshot, err := d.newest(ctx)
	if err != nil {
		return 0, err
	}
	for _, v := range snapshot.variables.all {
		repairs, err := findRepairs(ctx, snapshot, v)
		if err != nil {
			return fields, snapshot.explain(ctx, err)
		}
		if len(repairs) == 0 {
			continue
		}
		var applied int
		_, err = d.amend(ctx, false, func(c *change) (_ Receipt, err error) {
			applied, err = c.applyRepairs(ctx, v.id, repairs)
			return Receipt{}, err
		})
		if err != nil {
			return fields, err
		}
		fields += applied
	}
	return fields, nil
}

func findRepairs(ctx context.Context, s *Snapshot, variable *variable) (repairs []repair, err error) {
	var i inspector
	for old, err := range s.fieldTree(variable).scan(ctx, everyRun(0)) {
		if err != nil {
			return nil, err
		}
		e := *old
		e.replaced = slices.Clone(e.replaced)
		for v := range e.versions {
			switch found, err := i.inspect(ctx, storedField{s.dataset, variable, old, v}); {
			case err != nil:
				return nil, err
			case found == flaws{inSeries: true} && v.inMapLayout():
				v.series = placement{}
			case found == flaws{inMap: true} && v.mapIsSpare():
				v.tiles, v.bytes = Blob{}, 0
			}
		}
		if !e.equal(old) {
			repairs = append(repairs, repair{old, e})
		}
	}
	return repairs, nil
}

func (c *change) applyRepairs(ctx context.Context, id variableID, repairs []repair) (applied int, err error) {
	v := c.next.variables.byID(id)
	if v == nil {
		return 0, nil
	}
	held := finder[entry]{tree: *c.base.fieldTree(v)}
	edit := held.edit(c.out)
	for _, r := range repairs {
		// A field that has changed since it was read is left alone.
		old, err := held.find(ctx, r.found.key)
		if err == nil && old.equal(r.found) {
			applied, err = applied+1, c.putMended(ctx, id, old, r.mended, edit)
		}
		if err != nil {
			return 0, err
		}
	}
	v.fields, err = edit.finish(ctx)
	return applied, err
}

package store

import (
	"context"
	"slices"

	"isotach/field"
)

// dropMaps takes the map layout from those fields of some runs that are in the series layout too. Confirm
// says, within the commit, which of the runs it is still due for.
func (d dataset) dropMaps(ctx context.Context, runs []*runEntry, confirm func(*change) ([]field.Time, error)) error {
	s, err := d.newest(ctx)
	if err != nil {
		return err
	}
	m, err := d.newMover(ctx)
	if err != nil {
		return err
	}
	moved := map[Blob]Blob{}
	for i := 0; err == nil && i < len(runs); i++ {
		err = rescueMaps(ctx, s, runs[i].time, m, moved)
	}
	return m.finish(ctx, err, func(c *change) error {
		due, err := confirm(c)
		for i := 0; err == nil && len(due) > 0 && i < len(c.next.variables.all); i++ {
			err = c.dropMaps(ctx, c.next.variables.all[i], due, moved)
		}
		for i := 0; err == nil && i < len(due); i++ {
			var r *runEntry
			if r, err = c.editRun(ctx, due[i]); err == nil {
				r.mapsDropped = true
			}
		}
		return err
	})
}

func (v *version) mapIsSpare() bool { return !v.tiles.IsZero() && !v.series.segment.IsZero() }

// rescueMaps copies the maps that must stay out of the objects whose other maps go. One replaced field, or one
// of a single time, would otherwise keep a whole object on disk.
func rescueMaps(ctx context.Context, s *Snapshot, run field.Time, m *mover, moved map[Blob]Blob) error {
	var needed []storedField
	going := map[ObjectID]bool{}
	for _, variable := range s.variables.all {
		for e, err := range s.fieldTree(variable).scan(ctx, span{from: run, to: run}) {
			if err != nil {
				return err
			}
			for v := range e.versions {
				if v.mapIsSpare() {
					going[v.tiles.Object] = true
				} else if !v.tiles.IsZero() {
					needed = append(needed, storedField{s.dataset, variable, e, v})
				}
			}
		}
	}
	for _, f := range needed {
		if going[f.version.tiles.Object] {
			to, err := m.moveMap(f)
			if err != nil {
				return err
			}
			moved[f.version.tiles] = to
		}
	}
	return nil
}

func (c *change) dropMaps(ctx context.Context, variable *variable, runs []field.Time, moved map[Blob]Blob) (err error) {
	held := c.base.fieldTree(variable)
	edit := held.edit(c.out)
	for _, run := range runs {
		for old, err := range held.scan(ctx, span{from: run, to: run}) {
			if err != nil {
				return err
			}
			e := *old
			e.replaced = slices.Clone(e.replaced)
			for v := range e.versions {
				if to, ok := moved[v.tiles]; v.mapIsSpare() {
					v.tiles, v.bytes = Blob{}, 0
				} else if ok {
					v.tiles, c.used[to.Object] = to, true
				}
			}
			if e.equal(old) {
				continue
			}
			r, err := c.editRun(ctx, run)
			if err != nil {
				return err
			}
			c.grow(r, 0, e.size()-old.size())
			edit.put(ctx, e)
		}
	}
	variable.fields, err = edit.finish(ctx)
	return err
}

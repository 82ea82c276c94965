package store

import (
	"context"

	"isotach/field"
	"isotach/store/internal/catalog"
)

// dropMaps removes the maps of those fields of the runs that are also in the series layout. It calls confirm within the
// commit, to learn which of the runs should still lose their maps.
func (d dataset) dropMaps(ctx context.Context, runs []*runEntry, confirm func(*change) ([]field.Time, error)) error {
	s, err := d.newest(ctx)
	if err != nil {
		return err
	}
	m, err := d.newMover(ctx)
	if err != nil {
		return err
	}
	plan := mapDrop{mover: m, moved: map[Blob]Blob{}, rebuilt: map[field.Time]bool{}}
	for i := 0; err == nil && i < len(runs); i++ {
		err = plan.rescueMaps(ctx, s, runs[i].time)
	}
	return m.finish(ctx, err, func(c *change) error {
		due, err := confirm(c)
		for i := 0; err == nil && len(due) > 0 && i < len(c.next.variables.all); i++ {
			err = plan.apply(ctx, c, c.next.variables.all[i], due)
		}
		for i := 0; err == nil && i < len(due); i++ {
			var r *runEntry
			if r, err = c.editRun(ctx, due[i]); err == nil {
				r.mapsDropped = !plan.rebuilt[due[i]]
			}
		}
		return err
	})
}

// mapDrop is the commit that drops the maps of some runs.
type mapDrop struct {
	*mover
	inspector
	moved map[Blob]Blob
	// rebuilt has the runs that have gained segments since they were inspected, and so are left for the next time.
	rebuilt map[field.Time]bool
}

// isSpare reports whether a version's map can be dropped, because its segment has been read and found sound.
func (d *mapDrop) isSpare(v *version) bool {
	damaged, inspected := d.inspector.segments[v.series.segment]
	return !v.tiles.IsZero() && inspected && !damaged
}

// rescueMaps copies the maps that must stay into new objects, if they share an object with maps that are dropped.
// Otherwise a single map without a segment, such as that of a replaced field, would keep the whole object on disk.
func (d *mapDrop) rescueMaps(ctx context.Context, s *Snapshot, run field.Time) error {
	var needed []storedField
	going := map[ObjectID]bool{}
	for _, variable := range s.variables.all {
		for e, err := range s.fieldTree(variable).Scan(ctx, catalog.Span{From: run, To: run}) {
			if err != nil {
				return err
			}
			for v := range e.versions {
				f := storedField{s.dataset, variable, e, v}
				if v.tiles.IsZero() {
					continue
				} else if _, err := d.segmentIsDamaged(ctx, f); err != nil {
					return err
				}
				if d.isSpare(v) {
					going[v.tiles.Object] = true
				} else {
					needed = append(needed, f)
				}
			}
		}
	}
	for _, f := range needed {
		if !going[f.version.tiles.Object] {
			continue
		}
		damaged, err := f.mapIsDamaged(ctx)
		if err == nil && !damaged {
			d.moved[f.version.tiles], err = d.moveMap(f)
		}
		if err != nil {
			return err
		}
	}
	return d.keepAlive(ctx)
}

func (d *mapDrop) apply(ctx context.Context, c *change, variable *variable, runs []field.Time) (err error) {
	held := c.base.fieldTree(variable)
	edit := held.Edit(c.out)
	for _, run := range runs {
		for old, err := range held.Scan(ctx, catalog.Span{From: run, To: run}) {
			if err != nil {
				return err
			}
			e := old.clone()
			for v := range e.versions {
				if to, ok := d.moved[v.tiles]; d.isSpare(v) {
					v.tiles, v.bytes = Blob{}, 0
				} else if ok {
					v.tiles, c.used[to.Object] = to, true
				}
				if _, inspected := d.inspector.segments[v.series.segment]; !inspected && !v.tiles.IsZero() && !v.series.segment.IsZero() {
					d.rebuilt[run] = true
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
			edit.Put(ctx, e)
		}
	}
	variable.fields, err = edit.Finish(ctx)
	return err
}

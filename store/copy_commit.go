package store

import (
	"context"
	"maps"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/store/internal/catalog"
)

// apply adds the batch to the destination's newest commit.
func (b *copyBatch) apply(ctx context.Context, c *change) error {
	if err := b.suits(c.base); err != nil {
		return err
	}
	if b.leansOnEarlier && c.base.number != b.lastCommit {
		return errStale
	}
	from := b.source.settings
	m := merger{change: c, grids: map[grid.ID]Blob{}, options: &WriteOptions{Analysis: from.Analysis, Layouts: from.Layouts, Attributes: from.Attributes}}
	schema, err := c.base.Stations().Union(from.Stations)
	if err != nil {
		return err
	}
	m.applySettings(b.source.Kind(), schema)
	c.dirty = c.next.settings.adoptExpected(from) || c.dirty
	taken := map[*variable]bool{}
	for _, theirs := range b.source.variables.all {
		if b.arrivals[theirs] == nil {
			continue
		}
		ours, err := c.next.variables.adopt(theirs, b.redescribes)
		if err == nil && taken[ours] {
			err = fault.Conflict.Errorf("two variables of the source are both %s in the destination", ours.FullName())
		}
		if err == nil {
			err = m.takeFields(ctx, ours, b.arrivals[theirs])
		}
		if err != nil {
			return err
		}
		taken[ours] = true
	}
	for _, t := range slices.Sorted(maps.Keys(c.runs)) {
		if r := c.runs[t]; r.grown == c.number {
			c.events = append(c.events, Event{Run: t, Kind: Grew, Fields: r.fields})
		}
	}
	for _, theirs := range b.whole {
		if err := b.takeState(ctx, c, theirs); err != nil {
			return err
		}
	}
	return nil
}

// adopt finds or adds the variable that matches one of the source store, and adds that one's aliases to it.
func (t *variableTable) adopt(theirs *variable, replace bool) (*variable, error) {
	ours, err := t.resolve(theirs.Variable, replace)
	for i := 0; err == nil && i < len(theirs.aliases); i++ {
		alias := ours.Variable
		alias.Codes = theirs.aliases[i]
		_, err = t.resolve(alias, false)
	}
	return ours, err
}

func (m *merger) takeFields(ctx context.Context, v *variable, fields []copiedField) (err error) {
	held := &catalog.Finder[entry]{Tree: *m.base.fieldTree(v)}
	edit := held.Edit(m.out)
	for _, f := range fields {
		old, err := f.predecessor(ctx, v, held)
		if err != nil {
			return err
		}
		if !old.equal(f.old) {
			return errStale
		}
		run, err := m.editRun(ctx, f.key.Run)
		if err != nil {
			return err
		}
		if err := m.account(ctx, run, &f.entry, old, f.on); err != nil {
			return err
		}
		if run.mapsDropped = false; f.grown {
			run.note(v.id, &f.entry, m.number)
		}
		for version := range f.versions {
			run.arrived, run.latest = min(run.arrived, version.available), max(run.latest, version.available)
			m.used[version.tiles.Object], m.used[version.series.segment.Object] = true, true
		}
		edit.Put(ctx, f.entry)
	}
	v.fields, err = edit.Finish(ctx)
	return err
}

// takeState gives a run that has all its fields the source's seal and pin.
func (b *copyBatch) takeState(ctx context.Context, c *change, theirs *runEntry) error {
	if r, err := c.run(ctx, theirs.time); err != nil {
		return err
	} else if r == nil || r.fields < theirs.fields {
		b.at.variable = 0 // the run was removed from the destination meanwhile, so copy all its variables again
		return errStale
	}
	r, err := c.editRun(ctx, theirs.time)
	if err != nil {
		return err
	}
	if r.pinned = r.pinned || theirs.pinned; r.fields == theirs.fields && len(theirs.unbuilt) == 0 && !b.unbuilt[r.time] {
		r.unbuilt = nil
	}
	if theirs.sealed && !r.sealed {
		r.takeSeal(theirs)
		c.events = append(c.events, Event{Run: r.time, Kind: Sealed, Fields: r.fields})
	}
	return nil
}

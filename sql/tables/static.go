package tables

import (
	"context"
	"maps"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/store"
)

// This file gives a static variable, such as orography, a value in every row on its grid. The engine decides which
// stored field that is. Here only its grid, members and levels matter.

// static is a static variable, and its version for the run at hand.
type static struct {
	fullName, table string
	grid            *grid.Grid
	axes            axes
	// isTimed is set if any run has it, and isPaired if any run has rows on its grid.
	isTimed, isPaired bool
}

// takeFrom adopts the grid and axes that the variable has in a layout. It reports whether the layout has the variable,
// and whether these have changed.
func (s *static) takeFrom(l *layout) (found, changed bool) {
	for _, on := range l.tables[s.table] {
		if p := on.parts[s.fullName]; p != nil {
			changed = s.grid == nil || s.grid.ID() != on.grid.ID() || !s.axes.equal(&p.axes)
			s.grid, s.axes = on.grid, p.axes
			return true, changed
		}
	}
	return false, false
}

// pairStatics gives each run the layout of its rows. As in a request, a run that lacks a static variable takes the
// newest before it, or else the first after it.
func (d *Dataset) pairStatics(ctx context.Context, snapshot *store.Snapshot) (err error) {
	var timeless map[field.Time][]held
	if snapshot.HasTimeless() {
		if timeless, err = holdingsOf(ctx, snapshot, field.Timeless, field.Timeless); err != nil {
			return err
		}
	}
	first := newLayout(timeless[field.Timeless])
	var statics []*static
	for _, v := range snapshot.Variables() {
		if !v.Static {
			continue
		}
		s := &static{fullName: v.FullName(), table: tableOf(&v)}
		for i := 0; !s.isTimed && i < len(d.runs); i++ {
			s.isTimed, _ = s.takeFrom(d.runs[i].stored)
		}
		if s.takeFrom(first); s.grid != nil {
			statics = append(statics, s)
		}
	}
	paired := map[*layout]*layout{}
	for i := range d.runs {
		r := &d.runs[i]
		for _, s := range statics {
			if _, changed := s.takeFrom(r.stored); changed {
				clear(paired)
			}
		}
		if paired[r.stored] == nil {
			paired[r.stored] = r.stored.with(statics)
		}
		r.layout = paired[r.stored]
	}
	// A field that came without a time, on a grid that no run has, gets rows without a time.
	alone := slices.DeleteFunc(timeless[field.Timeless], func(h held) bool {
		return slices.ContainsFunc(statics, func(s *static) bool { return s.fullName == h.fullName && (s.isTimed || s.isPaired) })
	})
	if len(alone) > 0 {
		d.runs = slices.Insert(d.runs, 0, run{Run: store.Run{Time: field.Timeless}, layout: newLayout(alone), stored: &layout{}})
	}
	return nil
}

// with returns a copy of the layout in which each static variable is present at every lead of the sheets on its grid.
func (l *layout) with(statics []*static) *layout {
	paired := &layout{tables: make(map[string][]*sheet, len(l.tables))}
	for table, sheets := range l.tables {
		for _, stored := range sheets {
			on := *stored
			on.parts = maps.Clone(stored.parts)
			for _, s := range statics {
				if s.table != table || s.grid.ID() != on.grid.ID() {
					continue
				}
				p := &part{axes: axes{s.axes.members, s.axes.levels, on.leads}, isStatic: true}
				if len(p.members) == 1 { // often only the control has it, and it holds for all members
					p.members = []field.Member{field.NoMember}
				}
				on.parts[s.fullName], s.isPaired = p, true
			}
			paired.tables[table] = append(paired.tables[table], &on)
		}
	}
	return paired
}

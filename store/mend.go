package store

import (
	"cmp"
	"context"

	"isotach/access"
	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store/internal/catalog"
)

// Mended says what MendFrom has done.
type Mended struct {
	// Fields counts those that were mended, and Lost those with values that neither a layout nor the backup has.
	Fields, Lost int
	// Catalogue is set if that was written anew.
	Catalogue bool
}

// Mend is MendFrom without a backup. It returns how many fields it has mended.
func (s *Store) Mend(ctx context.Context, name string) (fields int, err error) {
	mended, err := s.MendFrom(ctx, nil, name)
	return mended.Fields, err
}

// MendFrom reads all of a dataset, and mends what is damaged: the catalogue from its second copy, and a field from
// its other layout, or from a backup that has the same values. The backup may be nil. Call BuildSeries afterwards.
func (s *Store) MendFrom(ctx context.Context, backup *Store, name string) (Mended, error) {
	if err := cmp.Or(access.CheckWrite(ctx, name), CheckName(name)); err != nil {
		return Mended{}, err
	}
	m := mender{dataset: dataset{s, name}, reindexed: map[ObjectID]bool{}}
	if err := m.prepareWrite(ctx); err != nil {
		return Mended{}, err
	}
	if _, err := m.recoverHead(ctx); err != nil {
		return Mended{}, err
	}
	if backup != nil {
		var err error
		if m.backup, err = (dataset{backup, name}).newest(ctx); err != nil && fault.KindOf(err) != fault.NotFound {
			return Mended{}, err
		}
	}
	if err := m.mendCatalogue(ctx); err != nil {
		return m.Mended, err
	}
	snapshot, err := m.newest(ctx)
	for i := 0; err == nil && i < len(snapshot.variables.all); i++ {
		err = m.mendVariable(ctx, snapshot.variables.all[i].id)
	}
	return m.Mended, err
}

type mender struct {
	dataset
	Mended
	backup         *Snapshot // nil if there is none
	ours, ofBackup inspector
	// reindexed has the objects whose index has been looked at, and whether it was mended.
	reindexed map[ObjectID]bool
}

func (m *mender) mendCatalogue(ctx context.Context) error {
	s, err := m.newest(ctx)
	if err != nil {
		return err
	}
	damaged := false
	if err := s.checkCatalogue(ctx, func(string, error) { damaged = true }); err != nil || s.twinned && !damaged {
		return err
	}
	_, err = m.amend(ctx, false, func(c *change) (Receipt, error) {
		return Receipt{}, c.rewriteCatalogue(ctx, func(v *variable, e *entry) *grid.Grid {
			if theirs, _ := m.inBackup(ctx, v, e, &e.version); theirs != nil {
				g, _ := theirs.grid(ctx, theirs.entry.grid) // without it the grid stays lost
				return g
			}
			return nil
		})
	})
	m.Catalogue = damaged && err == nil
	return err
}

// inBackup returns the backup's version of a field with the same values, or nil.
func (m *mender) inBackup(ctx context.Context, of *variable, e *entry, v *version) (*storedField, error) {
	if m.backup == nil {
		return nil, nil
	}
	variable := cmp.Or(m.backup.variables.byName[of.FullName()], m.backup.variables.byCodes[of.Codes])
	theirs, err := (&catalog.Finder[entry]{Tree: *m.backup.fieldTree(variable)}).Find(ctx, e.key)
	if theirs == nil {
		return nil, unlessDamaged(err)
	}
	for other := range theirs.versions {
		if other.digest == v.digest {
			return &storedField{m.backup.dataset, variable, theirs, other}, nil
		}
	}
	return nil, nil
}

// repair is a field as it was found, and as it is to be.
type repair struct {
	found  *entry
	mended entry
}

// variableRepair is the commit that mends a variable.
type variableRepair struct {
	*mender
	variable *variable
	mover    *mover // nil until there is something to mend
	repairs  []*repair
	// segments maps the backup's segments to their copies in this store. remakes lists, for each of this store's
	// segments, the fields whose maps are to be rebuilt from it.
	segments map[Blob]Blob
	remakes  map[Blob][]storedField
}

func (m *mender) mendVariable(ctx context.Context, id variableID) error {
	s, err := m.newest(ctx)
	if err != nil {
		return err
	}
	r := variableRepair{mender: m, variable: s.variables.byID(id), segments: map[Blob]Blob{}, remakes: map[Blob][]storedField{}}
	fields := s.fieldTree(r.variable)
	_, err = fields.Leaves(ctx, fields.Root, catalog.EveryRun(0), func(leaf catalog.Link) (bool, error) {
		entries, err := fields.ReadItems(ctx, leaf)
		if fault.KindOf(err) == fault.Corrupt {
			m.Lost++
			return true, unlessDamaged(s.explain(ctx, err))
		}
		for i := 0; err == nil && i < len(entries); i++ {
			err = r.plan(ctx, &entries[i])
		}
		return true, err
	})
	if r.mover == nil {
		return s.explain(ctx, err)
	}
	for _, maps := range r.remakes {
		if err == nil {
			err = r.mover.remakeMaps(maps)
		}
	}
	var applied int
	err = r.mover.finish(ctx, err, func(c *change) (err error) {
		applied, err = c.applyRepairs(ctx, id, r.repairs)
		return err
	})
	if err == nil {
		m.Fields += applied
	}
	return s.explain(ctx, err)
}

// plan inspects a field, and starts to mend it if it can.
func (r *variableRepair) plan(ctx context.Context, old *entry) error {
	if r.mover != nil {
		if err := r.mover.keepAlive(ctx); err != nil {
			return err
		}
	}
	if old.pieces == 0 {
		// Without its grid a sound map would look damaged.
		if _, err := r.grid(ctx, old.grid); err != nil {
			r.Lost++
			return unlessDamaged(err)
		}
	}
	fix := &repair{old, old.clone()}
	var reindexed, changed, lost bool
	for v := range fix.mended.versions {
		for _, id := range []ObjectID{v.tiles.Object, v.series.segment.Object} {
			if err := r.reindex(ctx, id); err != nil {
				return err
			}
			reindexed = reindexed || r.reindexed[id]
		}
		f := storedField{r.dataset, r.variable, old, v}
		found, err := r.ours.inspect(ctx, f)
		if err == nil && found != (flaws{}) {
			var mended bool
			mended, err = r.mendVersion(ctx, f, found)
			changed, lost = changed || mended, lost || !mended
		}
		if err != nil {
			return err
		}
	}
	if lost {
		r.Lost++
	}
	if changed {
		r.repairs = append(r.repairs, fix)
	} else if reindexed && !lost {
		r.Fields++
	}
	return nil
}

func (m *mender) reindex(ctx context.Context, id ObjectID) error {
	if _, seen := m.reindexed[id]; seen {
		return nil
	}
	err := m.checkIndex(ctx, id)
	if m.reindexed[id] = fault.KindOf(err) == fault.Corrupt; m.reindexed[id] {
		return m.store.driver.(IndexedDriver).MendIndex(ctx, m.name, id)
	}
	return err
}

// mendVersion changes a damaged version into a sound one, if its values are anywhere to be had.
func (r *variableRepair) mendVersion(ctx context.Context, f storedField, found flaws) (mended bool, err error) {
	rest, readable := f.version.without(found)
	var theirs *storedField
	if found.inMap || !readable {
		if theirs, err = r.soundInBackup(ctx, f); err != nil {
			return false, err
		}
	}
	if !readable && theirs == nil {
		return false, nil
	}
	if r.mover == nil {
		if r.mover, err = r.newMover(ctx); err != nil {
			return false, err
		}
	}
	switch *f.version = rest; {
	case theirs != nil && !theirs.version.tiles.IsZero():
		at, err := r.mover.moveMap(*theirs)
		f.version.setMap(theirs.version.coding, at, theirs.version.bytes)
		return true, err
	case !readable:
		f.version.coding, f.version.series = theirs.version.coding, theirs.version.series
		from := theirs.version.series.segment
		if _, moved := r.segments[from]; !moved {
			r.segments[from], err = r.mover.moveSegment(*theirs)
		}
		f.version.series.segment = r.segments[from]
	case found.inMap:
		r.remakes[rest.series.segment] = append(r.remakes[rest.series.segment], f)
	}
	return true, err
}

// soundInBackup returns what the backup can still read of a version, or nil.
func (m *mender) soundInBackup(ctx context.Context, f storedField) (*storedField, error) {
	theirs, err := m.inBackup(ctx, f.variable, f.entry, f.version)
	if theirs == nil {
		return nil, err
	}
	if f.version.pieces == 0 {
		ours, failure := f.grid(ctx, f.entry.grid)
		other, err := theirs.grid(ctx, theirs.entry.grid)
		if err = cmp.Or(failure, err); err != nil || ours.ID() != other.ID() {
			return nil, unlessDamaged(err)
		}
	}
	found, err := m.ofBackup.inspect(ctx, *theirs)
	rest, readable := theirs.version.without(found)
	if theirs.version = &rest; err != nil || !readable {
		return nil, err
	}
	return theirs, nil
}

func (c *change) applyRepairs(ctx context.Context, id variableID, repairs []*repair) (applied int, err error) {
	v := c.next.variables.byID(id)
	if v == nil {
		return 0, nil
	}
	held := catalog.Finder[entry]{Tree: *c.base.fieldTree(v)}
	edit := held.Edit(c.out)
	for _, r := range repairs {
		// A field that has changed since it was read is left alone.
		old, err := held.Find(ctx, r.found.key)
		if err == nil && old.equal(r.found) {
			applied, err = applied+1, c.putMended(ctx, id, old, r.mended, edit)
		}
		if err != nil {
			return 0, err
		}
	}
	v.fields, err = edit.Finish(ctx)
	return applied, err
}

// putMended stores a field's new entry, and marks its run so that the next BuildSeries looks at that variable again.
func (c *change) putMended(ctx context.Context, id variableID, old *entry, e entry, edit *catalog.Editor[entry]) error {
	run, err := c.editRun(ctx, e.key.Run)
	if err != nil {
		return err
	}
	c.grow(run, 0, e.size()-old.size())
	if e.pieces == 0 {
		run.unbuilt, run.grown, run.mapsDropped = small.Include(run.unbuilt, id, cmp.Compare), c.number, false
	}
	for v := range e.versions {
		c.used[v.tiles.Object], c.used[v.series.segment.Object] = true, true
	}
	edit.Put(ctx, e)
	return nil
}

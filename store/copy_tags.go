package store

import (
	"context"
	"errors"
	"fmt"

	"isotach/fault"
	"isotach/store/internal/catalog"
)

// copyTags gives the destination the source's tags that it lacks. It goes on past one that is damaged or in conflict.
func (c *copier) copyTags(ctx context.Context) (left error) {
	source, err := c.from.newest(ctx)
	if err != nil {
		return err
	}
	for _, name := range source.tagNames() {
		err := c.copyTag(ctx, name, source.settings.Tags[name])
		for replans := 0; replans < maxReplans && errors.Is(err, errStale); replans++ {
			err = c.copyTag(ctx, name, source.settings.Tags[name])
		}
		if kind := fault.KindOf(err); kind == fault.Conflict || kind == fault.Corrupt {
			left = errors.Join(left, fmt.Errorf("tag %q was left: %w", name, err))
		} else if err != nil {
			return err
		}
	}
	return left
}

// tagCopy is the commit that brings a tag. The tagged snapshot may have runs that neither store's newest has, and
// lack others, so it gets a catalogue of its own. That shares all tiles that the destination has already.
type tagCopy struct {
	*mover
	name   string
	tag    storedTag
	source *Snapshot
	moved  map[Blob]Blob
	fields int64 // that had to be moved
}

func (c *copier) copyTag(ctx context.Context, name string, tag storedTag) error {
	target, err := c.to.newest(ctx)
	if err != nil {
		return err
	}
	if held, ok := target.settings.Tags[name]; ok && held.ID == tag.ID {
		return nil
	} else if ok {
		return fault.Conflict.Errorf("the destination has another tag of that name: untag it there, and copy again")
	}
	t := tagCopy{name: name, tag: tag, moved: map[Blob]Blob{}}
	if t.source, err = c.from.snapshot(ctx, tag.Doc); err != nil {
		return err
	}
	if t.mover, err = c.to.newMover(ctx); err != nil {
		return err
	}
	if err := t.finish(ctx, t.plan(ctx, target), func(c *change) error { return t.apply(ctx, c) }); err != nil {
		return t.source.explain(ctx, err)
	}
	c.at.Tags, c.at.Fields, c.at.Bytes = c.at.Tags+1, c.at.Fields+t.fields, c.at.Bytes+t.bytes
	return nil
}

// plan moves the tiles that the destination lacks.
func (t *tagCopy) plan(ctx context.Context, target *Snapshot) error {
	for _, v := range t.source.variables.all {
		held, err := target.keptFields(ctx, v)
		if err != nil {
			return err
		}
		for e, err := range t.source.fieldTree(v).Scan(ctx, catalog.EveryRun(0)) {
			if err != nil {
				return err
			}
			before := len(t.moved)
			for version := range e.versions {
				if same, err := held.find(ctx, e, version); err != nil {
					return err
				} else if same == nil {
					if err := t.moveVersion(storedField{t.source.dataset, v, e, version}); err != nil {
						return err
					}
				}
			}
			if len(t.moved) > before {
				t.fields += int64(e.count())
			}
			if err := t.keepAlive(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tagCopy) moveVersion(f storedField) (err error) {
	if at := f.version.tiles; !at.IsZero() {
		t.moved[at], err = t.moveMap(f)
	}
	if at := f.version.series.segment; err == nil && !at.IsZero() && t.moved[at].IsZero() {
		t.moved[at], err = t.moveSegment(f)
	}
	return err
}

// apply writes the tagged catalogue as a commit of its own, and then goes on from the destination's newest.
func (t *tagCopy) apply(ctx context.Context, c *change) (err error) {
	if _, taken := c.base.settings.Tags[t.name]; taken || !c.base.exists() {
		return errStale
	}
	cat, grids := t.source.clone(), map[Blob]Blob{{}: {}}
	cat.settings.Tags, cat.grids = nil, nil
	for _, v := range cat.variables.all {
		held, err := c.base.keptFields(ctx, v)
		if err != nil {
			return err
		}
		v.fields, err = copyTree(ctx, c, t.source.fieldTree(v), func(e *entry) error {
			*e = e.clone()
			if _, written := grids[e.grid]; !written {
				g, err := t.source.grid(ctx, e.grid)
				if err == nil {
					grids[e.grid], err = c.writeGrid(ctx, g)
				}
				if err != nil {
					return err
				}
			}
			e.grid = grids[e.grid]
			return t.relocate(ctx, c, held, e)
		})
		if err != nil {
			return err
		}
	}
	if cat.runs, err = copyTree(ctx, c, t.source.runTree(), func(*runEntry) error { return nil }); err != nil {
		return err
	}
	tag := t.tag
	if tag.Commit, tag.Doc, err = c.interpose(ctx, cat); err != nil {
		return err
	}
	return c.addTag(t.name, tag)
}

// relocate points an entry of the source at the destination's tiles.
func (t *tagCopy) relocate(ctx context.Context, c *change, held keptFields, e *entry) error {
	for v := range e.versions {
		same, err := held.find(ctx, e, v)
		if err != nil {
			return err
		} else if same != nil {
			v.tiles, v.bytes, v.series = same.tiles, same.bytes, same.series
			continue
		}
		for _, at := range []*Blob{&v.tiles, &v.series.segment} {
			if !at.IsZero() && t.moved[*at].IsZero() {
				return errStale // the destination had it when the copy was planned
			}
			*at = t.moved[*at]
			c.used[at.Object] = true
		}
	}
	return nil
}

// copyTree writes the items of another store's tree as a new one, after edit has seen each.
func copyTree[T any](ctx context.Context, c *change, from *catalog.Tree[T], edit func(*T) error) (catalog.Link, error) {
	to := catalog.Tree[T]{Schema: from.Schema}.Edit(c.out)
	for shared, err := range from.Scan(ctx, catalog.EveryRun(0)) {
		if err != nil {
			return catalog.Link{}, err
		}
		item := *shared
		if err := errors.Join(edit(&item), c.keepAlive(ctx)); err != nil {
			return catalog.Link{}, err
		}
		to.KeepItem(ctx, item)
	}
	return to.Finish(ctx)
}

// keptFields finds a variable's fields in a snapshot and in each of the dataset's tagged snapshots.
type keptFields []*catalog.Finder[entry]

func (s *Snapshot) keptFields(ctx context.Context, of *variable) (keptFields, error) {
	fieldsIn := func(s *Snapshot) *catalog.Finder[entry] {
		return &catalog.Finder[entry]{Tree: *s.fieldTree(s.variables.byName[of.FullName()])}
	}
	kept := keptFields{fieldsIn(s)}
	for _, name := range s.tagNames() {
		tagged, err := s.snapshot(ctx, s.settings.Tags[name].Doc)
		if err != nil {
			return nil, err
		}
		kept = append(kept, fieldsIn(tagged))
	}
	return kept, nil
}

// find returns a stored version with the same key, values and coding as one of the source store, so that its tiles can be
// reused. It returns nil if there is none.
func (k keptFields) find(ctx context.Context, of *entry, like *version) (*version, error) {
	for _, fields := range k {
		e, err := fields.Find(ctx, of.key)
		if err != nil {
			return nil, err
		} else if e == nil {
			continue
		}
		for v := range e.versions {
			if v.digest == like.digest && v.coding == like.coding && v.parcel == like.parcel {
				return v, nil
			}
		}
	}
	return nil, nil
}

package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// Damage is a tile, or a document of the catalogue, that cannot be read.
type Damage struct {
	Dataset string `json:"dataset"`
	// Layout is "map", "series", "stations", "files" or "catalogue".
	Layout string `json:"layout"`
	// Variable is a full name, or the path of files. It is empty for the part of the catalogue that lists runs.
	Variable string `json:"variable,omitempty"`
	// Field is the first of the Fields that the tile has a part of, if that is known.
	Field    *field.Key `json:"field,omitempty"`
	Fields   int        `json:"fields,omitempty"`
	Replaced bool       `json:"replaced,omitempty"`
	// Tag is set if the damage was found in a tagged snapshot.
	Tag   string `json:"tag,omitempty"`
	Cause string `json:"cause"`
}

func (d Damage) String() string {
	text := d.Dataset
	if d.Tag != "" {
		text += " as tagged " + d.Tag
	}
	if d.Variable != "" {
		text += ", " + d.Variable
	}
	if d.Layout == string(Stations) || d.Layout == string(Files) {
		text += fmt.Sprintf(" (%s)", d.Field.Run)
	} else if d.Field != nil {
		text += fmt.Sprintf(" (%s)", d.Field)
	}
	if d.Replaced {
		text += " before it was replaced"
	}
	if d.Fields > 1 {
		text += fmt.Sprintf(" and the %d other fields of its segment", d.Fields-1)
	}
	return fmt.Sprintf("%s, %s: %s", text, d.Layout, d.Cause)
}

// Checked counts what Check has read.
type Checked struct {
	// Kind is set if Fields counts reports or files.
	Kind    Kind  `json:"kind,omitempty"`
	Fields  int64 `json:"fields"`
	Tiles   int64 `json:"tiles"`
	Bytes   int64 `json:"bytes"`
	Damaged int64 `json:"damaged"`
}

// Check reads both copies of a dataset's catalogue, and every tile in both layouts and of replaced fields and tagged snapshots too, and verifies
// their checksums. It reports each damage and goes on. An error means that it could not finish.
func (s *Store) Check(ctx context.Context, name string, report func(Damage)) (Checked, error) {
	if err := access.CheckRead(ctx, name); err != nil {
		return Checked{}, err
	}
	c := checker{dataset: dataset{s, name}, report: report, segments: map[Blob]bool{}, objects: map[ObjectID]bool{}, leaves: map[Blob]bool{}}
	for {
		var err error
		if c.snapshot, err = c.newest(ctx); fault.KindOf(err) == fault.Corrupt {
			c.inCatalogue("", err)
			return c.Checked, nil
		} else if err != nil {
			return c.Checked, err
		}
		c.Kind = c.snapshot.settings.Holds
		// A long check outlasts its snapshot, and goes on in the next.
		if err = c.walk(ctx); err == nil {
			err = c.walkTags(ctx)
			return c.Checked, err
		} else if fault.KindOf(err) != fault.Expired {
			return c.Checked, err
		}
	}
}

// walkTags checks what the tagged snapshots do not share with the newest. Their fields are not counted.
func (c *checker) walkTags(ctx context.Context) error {
	newest, report, fields := c.snapshot, c.report, c.Fields
	for _, name := range newest.tagNames() {
		c.report = func(d Damage) {
			d.Tag = name
			report(d)
		}
		c.variable, c.last, c.catalogueChecked = 0, nil, false
		var err error
		if c.snapshot, err = newest.snapshot(ctx, newest.settings.Tags[name].Doc); err == nil {
			err = c.walk(ctx)
		}
		if c.Fields = fields; fault.KindOf(err) == fault.Corrupt {
			c.inCatalogue("", err)
		} else if err != nil && fault.KindOf(err) != fault.Expired { // Expired: it was untagged meanwhile
			return err
		}
	}
	return nil
}

type checker struct {
	dataset
	Checked
	snapshot *Snapshot
	report   func(Damage)

	// variable and last mark how far the check has come, so that it can resume in a newer snapshot. last is
	// nil at the start of a variable.
	variable         variableID
	last             *entry
	segments         map[Blob]bool
	objects          map[ObjectID]bool
	leaves           map[Blob]bool
	catalogueChecked bool
}

func (c *checker) inCatalogue(variable string, damage error) {
	c.Damaged++
	c.report(Damage{Dataset: c.name, Layout: "catalogue", Variable: variable, Cause: damage.Error()})
}

func (c *checker) walk(ctx context.Context) error {
	if !c.catalogueChecked {
		if err := c.snapshot.checkCatalogue(ctx, c.inCatalogue); err != nil {
			return err
		}
		c.catalogueChecked = true
	}
	for _, v := range c.snapshot.variables.all {
		if v.id < c.variable {
			continue
		}
		within := catalog.EveryRun(0)
		if v.id == c.variable && c.last != nil {
			within.From = c.last.key.Run
		} else {
			c.variable, c.last = v.id, nil
			clear(c.segments)
		}
		fields := c.fieldTree(v)
		_, err := fields.Leaves(ctx, fields.Root, within, func(leaf catalog.Link) (bool, error) {
			if c.leaves[leaf.Doc] {
				return true, nil
			}
			entries, err := fields.ReadItems(ctx, leaf)
			if err != nil {
				return true, unlessDamaged(c.snapshot.explain(ctx, err))
			}
			err = c.checkFields(ctx, v, entries)
			c.leaves[leaf.Doc] = err == nil
			return true, err
		})
		// Damage to the catalogue has been reported.
		if err = unlessDamaged(c.snapshot.explain(ctx, err)); err != nil {
			return err
		}
	}
	return nil
}

// blobCheck is the check of one field's map, or of a whole segment, which is reported under its first field.
type blobCheck struct {
	storedField
	kind   Kind
	layout string
	extent extent
	found  []Damage
	// withIndex is set in the first check of each object.
	withIndex bool
}

func (c *checker) checkFields(ctx context.Context, variable *variable, entries []entry) error {
	if c.last != nil {
		entries = slices.DeleteFunc(entries, func(e entry) bool { return catalog.CompareKeys(e.key, c.last.key) <= 0 })
	}
	var checks []*blobCheck
	begun := map[Blob]bool{{}: true}
	kind, count := c.snapshot.Kind(), 0
	for i := range entries {
		count += entries[i].count()
		for v := range entries[i].versions {
			f := storedField{c.dataset, variable, &entries[i], v}
			if !v.tiles.IsZero() {
				checks = append(checks, &blobCheck{storedField: f, kind: kind, layout: cmp.Or(string(c.snapshot.settings.Holds), "map")})
			}
			if at := v.series.segment; !begun[at] && !c.segments[at] {
				checks, begun[at] = append(checks, &blobCheck{storedField: f, kind: kind, layout: "series"}), true
			}
		}
	}
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(parallelBlobs)
	for _, check := range checks {
		check.withIndex, c.objects[check.object()] = !c.objects[check.object()], true
		group.Go(func() error { return check.run(working) })
	}
	if err := group.Wait(); err != nil || len(entries) == 0 {
		return err
	}
	if slices.ContainsFunc(checks, func(b *blobCheck) bool { return b.found != nil }) {
		// What a sweep has taken is not damaged.
		if err := c.snapshot.explain(ctx, fault.Corrupt.Errorf("damage")); fault.KindOf(err) == fault.Expired {
			return err
		}
	}
	for _, check := range checks {
		c.Tiles, c.Bytes, c.Damaged = c.Tiles+int64(check.extent.tiles), c.Bytes+check.extent.bytes, c.Damaged+int64(len(check.found))
		if check.layout == "series" {
			c.segments[check.version.series.segment] = true
		}
		for _, damage := range check.found {
			c.report(damage)
		}
	}
	c.Fields, c.last = c.Fields+int64(count), &entries[len(entries)-1]
	return nil
}

func (b *blobCheck) object() ObjectID {
	if b.layout == "series" {
		return b.version.series.segment.Object
	}
	return b.version.tiles.Object
}

func (b *blobCheck) run(ctx context.Context) (err error) {
	fields := 0
	note := func(_ int, _ []byte, err error) error {
		if fault.KindOf(err) != fault.Corrupt {
			return err
		}
		if tile, ok := errors.AsType[*TileError](err); ok {
			err = tile
		}
		b.found = append(b.found, Damage{
			Dataset: b.name, Layout: b.layout, Variable: b.kind.label(b.variable), Field: &b.entry.key, Fields: max(fields, 1),
			Replaced: b.version != &b.entry.version && b.kind != Stations, Cause: err.Error(),
		})
		return nil
	}
	var header *segmentHeader
	if b.layout != "series" {
		b.extent, err = b.mapExtent(ctx)
	} else if b.extent, header, err = b.seriesExtent(ctx); err == nil {
		for _, stack := range header.codings {
			fields += len(stack)
		}
		_, err = b.grid(ctx, b.entry.grid)
	}
	if err != nil {
		return note(0, nil, err)
	}
	if err := b.readExtent(ctx, b.extent, note); err != nil || !b.withIndex || b.found != nil {
		return err
	}
	return note(0, nil, b.checkIndex(ctx, b.object()))
}

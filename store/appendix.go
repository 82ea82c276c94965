package store

import (
	"context"
	"slices"

	"isotach/store/internal/catalog"
)

// appendix is extra data at the end of a document that saves a remote reader round trips, such as the byte ranges of the tiles
// that the document refers to. It only repeats immutable data that is stored elsewhere, so any of it may be left out.
type appendix []enclosure

// enclosure is an appendix's entry for one blob: the byte ranges of its tiles (directions) and, if its first tile is a
// document, a copy of that.
type enclosure struct {
	at                   Blob
	directions, document []byte
}

// maxEnclosedBytes bounds the part of a leaf's appendix that describes segments.
const maxEnclosedBytes = 1 << 20

func (a *appendix) code(c *catalog.Coder) {
	catalog.List(c, (*[]enclosure)(a), func(e *enclosure, c *catalog.Coder) {
		c.Blob(&e.at)
		c.Bytes(&e.directions)
		c.Bytes(&e.document)
	})
}

func (d dataset) learn(a appendix) {
	for _, e := range a {
		if d.store.bucket != nil && len(e.directions) > 0 {
			d.store.bucket.Learn(d.name, e.at, e.directions)
		}
		if len(e.document) > 0 {
			d.keepCopy(e.at, e.document)
		}
	}
}

// direct returns an enclosure with only the byte ranges of a blob's tiles. It ignores errors: whoever reads
// the tiles will find any damage.
func (d dataset) direct(ctx context.Context, at Blob, tiles int) enclosure {
	e := enclosure{at: at}
	if d.store.bucket != nil {
		e.directions, _ = d.store.bucket.Directions(ctx, d.name, at, tiles)
	}
	return e
}

// appendixOf builds the appendix for a document that has just been encoded. Only documents in a bucket get one.
func (d dataset) appendixOf(ctx context.Context, kind catalog.Kind, written *catalog.Coder) (a appendix, err error) {
	switch {
	case d.store.bucket == nil:
	case kind == catalog.FieldsDocument:
		var entries []entry
		if err := catalog.Decode(written.Data, func(c *catalog.Coder) { catalog.List(c, &entries, (*entry).code) }); err != nil {
			return nil, err
		}
		return d.appendixOfLeaf(ctx, entries), nil
	case kind == catalog.BranchDocument, kind == catalog.CatalogueDocument:
		a = make(appendix, len(written.Named))
		err = inParallel(len(a), func(i int) error {
			a[i] = d.direct(ctx, written.Named[i], 1)
			return nil
		})
	}
	return a, err
}

func (d dataset) appendixOfLeaf(ctx context.Context, entries []entry) appendix {
	var maps, segments []storedField
	var a appendix
	seen := map[Blob]bool{{}: true}
	isNew := func(at Blob) bool {
		defer func() { seen[at] = true }()
		return !seen[at]
	}
	for i := range slices.Backward(entries) { // newest first, so that the oldest are dropped if room runs out
		f := entries[i].current(d)
		if isNew(f.entry.grid) {
			a = append(a, d.direct(ctx, f.entry.grid, 1))
		}
		if isNew(f.version.tiles) {
			maps = append(maps, f)
		}
		if isNew(f.version.series.segment) {
			segments = append(segments, f)
		}
	}
	found := make(appendix, len(maps)+len(segments))
	_ = inParallel(len(found), func(i int) error {
		if i >= len(maps) {
			found[i] = d.encloseSegment(ctx, segments[i-len(maps)].version.series.segment)
		} else if x, err := maps[i].mapExtent(ctx); err == nil {
			found[i] = d.direct(ctx, x.Blob, x.tiles)
		}
		return nil
	})
	a = append(a, found[:len(maps)]...)
	room := maxEnclosedBytes
	for _, e := range found[len(maps):] {
		if room -= len(e.directions) + len(e.document); room >= 0 {
			a = append(a, e)
		}
	}
	return a
}

func (d dataset) encloseSegment(ctx context.Context, at Blob) enclosure {
	segment, err := d.segment(ctx, at)
	if err != nil {
		return enclosure{}
	}
	e := d.direct(ctx, at, 1+segment.Layout.Tiles())
	e.document, _ = d.copyOf(ctx, at, catalog.SegmentDocument)
	return e
}

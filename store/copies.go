package store

import (
	"bytes"
	"context"

	"isotach/fault"
	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// This file caches the raw bytes that a remote store has sent: documents in memory and, with Options.DiskCache, both
// documents and tiles on disk.

func (d dataset) diskKey(at Blob) string { return d.name + "/" + at.String() }

func (d dataset) keepCopy(at Blob, document []byte) {
	if d.remote() {
		d.store.copies.Put(at, bytes.Clone(document), len(document))
	}
}

// copyOf returns a document as it is stored, with its checksum verified.
func (d dataset) copyOf(ctx context.Context, at Blob, kind catalog.Kind) (document []byte, err error) {
	if document, ok := d.store.copies.Get(at); ok {
		return document, nil
	}
	if document = d.store.disk.Get(d.diskKey(at)); document == nil {
		if document, err = d.fetchDocument(ctx, at, kind); err != nil {
			return nil, err
		}
		d.store.disk.Put(d.diskKey(at), document)
	}
	d.keepCopy(at, document)
	return document, nil
}

// readKept is like readDocument, but on a remote store it uses the cached bytes. Checks must use readDocument, which
// reads what is really stored.
func (d dataset) readKept(ctx context.Context, at Blob, kind catalog.Kind, walk func(*catalog.Coder)) (int, error) {
	if d.remote() {
		if document, err := d.copyOf(ctx, at, kind); err == nil {
			return d.decodeDocument(document, at, kind, walk)
		} else if fault.KindOf(err) != fault.Corrupt {
			return 0, err
		}
	}
	return d.readDocument(ctx, at, kind, walk)
}

// fetchAhead fetches and caches, in parallel, leaves that the caller is about to read one after another.
func (d dataset) fetchAhead(ctx context.Context, leaves []catalog.Link) {
	if d.remote() && len(leaves) > 1 {
		_ = inParallel(len(leaves), func(i int) error {
			_, err := d.copyOf(ctx, leaves[i].Doc, catalog.FieldsDocument)
			return err // whoever reads the leaf meets it again
		})
	}
}

// fetchTiles is readTiles for the readers of a remote store. Those who want a tile at the same time share one request.
func (d dataset) fetchTiles(ctx context.Context, refs []TileRef, wanted []int, into [][]byte) error {
	return d.store.fetching.Fetch(ctx, func(i int) Blob { return refs[i].address() }, wanted, into, func(own []int) error {
		var missing []int
		for _, i := range own {
			if into[i] = nil; d.store.disk != nil {
				into[i] = d.store.disk.Get(d.diskKey(refs[i].address()))
			}
			if into[i] == nil {
				missing = append(missing, i)
			}
		}
		if err := d.readTiles(ctx, refs, missing, into); err != nil {
			return err
		}
		for _, i := range missing {
			if d.store.bucket == nil && d.store.keepsTiles {
				into[i] = bytes.Clone(into[i]) // or it would pin the whole reply that it came in
			}
			if d.store.disk != nil {
				d.store.disk.Put(d.diskKey(refs[i].address()), into[i])
			}
		}
		return nil
	})
}

// readWritten reads tiles from the temporary files that a bucket's driver keeps after an upload. It returns the indexes
// of the wanted tiles that it did not find there.
func (d dataset) readWritten(refs []TileRef, wanted []int, into [][]byte) (rest []int) {
	if d.store.bucket == nil {
		return wanted
	}
	for _, i := range wanted {
		at := refs[i].address()
		if !d.store.bucket.ReadWritten(d.name, at.Object, []int64{at.First}, into[i:i+1]) || tiling.Verify(into[i]) != nil {
			rest = append(rest, i)
		}
	}
	return rest
}

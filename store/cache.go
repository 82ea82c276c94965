package store

import (
	"context"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/store/internal/cache"
	"isotach/store/internal/catalog"
)

// caches is all that a store keeps in memory to spare work. It takes twice Options.CacheBytes.
type caches struct {
	tiles   *cache.Clock[Blob, []byte]
	decoded *catalog.Cache
	past    *cache.Clock[pastKey, pastCommit]
	memo    *memo.Cache

	// These serve a remote store alone.
	copies   *cache.Clock[Blob, []byte]
	fetching cache.Claims[Blob, []byte]
	disk     *cache.Disk
}

// Memo is the store's cache for what its readers work out, such as the weights of a regridding.
func (s *Store) Memo() *memo.Cache { return s.memo }

// Memo is that of the snapshot's store.
func (s *Snapshot) Memo() *memo.Cache { return s.store.memo }

// These values of catalog.Key.View name the data that is derived from a leaf of fields and cached.
const (
	viewShelf   = 1 + iota // the holdings of all runs in a leaf but the last
	viewHolding            // the holding of a leaf's last run, which may continue in later leaves
)

func (s *Store) makeCaches(bytes int64) {
	var copies int64
	if (dataset{store: s}).remote() {
		copies = bytes / 8
	}
	s.tiles, s.copies = cache.NewClock[Blob, []byte](bytes-copies), cache.NewClock[Blob, []byte](copies)
	s.decoded = cache.NewLoader[catalog.Key, any](bytes / 2)
	s.past = cache.NewClock[pastKey, pastCommit](4096 * cache.Overhead)
	s.memo = memo.New(bytes / 2)
}

// documents is a dataset as a catalog.Source.
type documents dataset

func (d documents) Cache() *catalog.Cache { return d.store.decoded }

func (d documents) Read(ctx context.Context, at Blob, kind catalog.Kind, walk func(*catalog.Coder)) (int, error) {
	return dataset(d).readKept(ctx, at, kind, walk)
}

func datasetOf[T any](t *catalog.Tree[T]) dataset { return dataset(t.Source.(documents)) }

// readDocument fetches and decodes a document, past the cache, and returns its size. If it is damaged, its twin is read.
func (d dataset) readDocument(ctx context.Context, at Blob, kind catalog.Kind, walk func(*catalog.Coder)) (int, error) {
	size, err := d.readCopy(ctx, at, kind, walk)
	if fault.KindOf(err) != fault.Corrupt {
		return size, err
	}
	if size, twinErr := d.readCopy(ctx, Blob{Object: at.Object.Twin(), First: at.First}, kind, walk); fault.KindOf(twinErr) != fault.Corrupt {
		return size, twinErr
	}
	return 0, err
}

// readCopy reads a document from exactly the given object, without falling back to its twin.
func (d dataset) readCopy(ctx context.Context, at Blob, kind catalog.Kind, walk func(*catalog.Coder)) (int, error) {
	document, err := d.fetchDocument(ctx, at, kind)
	if err != nil {
		return 0, err
	}
	return d.decodeDocument(document, at, kind, walk)
}

func (d dataset) fetchDocument(ctx context.Context, at Blob, kind catalog.Kind) ([]byte, error) {
	var document [1][]byte
	err := d.store.driver.Read(ctx, d.name, at.Object, []int64{at.First}, document[:])
	if err == nil {
		_, err = catalog.Unwrap(kind, document[0])
	} else if fault.KindOf(err) != fault.Corrupt {
		return nil, err
	}
	return document[0], d.damagedDocument(at, err)
}

func (d dataset) decodeDocument(document []byte, at Blob, kind catalog.Kind, walk func(*catalog.Coder)) (size int, _ error) {
	var a appendix
	body, err := catalog.Unwrap(kind, document)
	if err == nil {
		err = catalog.Decode(body, func(c *catalog.Coder) {
			walk(c)
			if size = len(body) - len(c.Data); len(c.Data) > 0 {
				a.code(c)
			}
		})
	}
	if err == nil {
		d.learn(a)
	}
	return size, d.damagedDocument(at, err)
}

func (d dataset) damagedDocument(at Blob, cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Corrupt.Errorf("catalogue document %s of dataset %q is damaged: %w", at, d.name, cause)
}

func codeGrid(g **grid.Grid, c *catalog.Coder) {
	var form []byte
	var err error
	if !c.Reading {
		form, err = (*g).MarshalBinary()
	}
	if c.Bytes(&form); c.Reading {
		*g, err = grid.Unmarshal(form)
	}
	c.Fail(err)
}

func (d dataset) grid(ctx context.Context, at Blob) (*grid.Grid, error) {
	if g, ok := catalog.Cached[*grid.Grid](d.store.decoded, catalog.Key{Doc: at}); ok {
		return g, nil
	}
	return catalog.Load(ctx, d.store.decoded, catalog.Key{Doc: at}, func(ctx context.Context) (g *grid.Grid, bytes int, err error) {
		if _, err = d.readKept(ctx, at, catalog.GridDocument, func(c *catalog.Coder) { codeGrid(&g, c) }); err != nil {
			return nil, 0, err
		}
		return g, g.Memory(), nil
	})
}

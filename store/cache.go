package store

import (
	"context"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/inflight"
	"isotach/internal/memo"
)

// caches is all that a store keeps in memory to spare work. It takes twice Options.CacheBytes.
type caches struct {
	tiles          *clock[Blob, []byte]
	decoded        *clock[decodedKey, any]
	largestDecoded int
	loading        inflight.Group[decodedKey, any]
	past           *clock[pastKey, pastCommit]
	memo           *memo.Cache
}

// Memo is the store's cache for what its readers work out, such as the weights of a regridding.
func (s *Store) Memo() *memo.Cache { return s.memo }

// Memo is that of the snapshot's store.
func (s *Snapshot) Memo() *memo.Cache { return s.store.memo }

// decodedKey names something that was worked out from documents. As those never change, nor does it.
type decodedKey struct {
	doc  Blob
	view view
	// leaves digests the further leaves of a holding that spans several.
	leaves uint64
}

type view int64

const (
	viewItself  view = iota // the document, decoded
	viewShelf               // the holdings that end within a leaf
	viewHolding             // the holding that a leaf ends with
)

func (s *Store) makeCaches(bytes int64) {
	s.tiles = newClock[Blob, []byte](bytes)
	s.decoded, s.largestDecoded = newClock[decodedKey, any](bytes/2), int(bytes/3)
	s.past = newClock[pastKey, pastCommit](4096 * clockOverhead)
	s.memo = memo.New(bytes / 2)
}

// cached is the quick half of a look-up; it is apart from load so that a hit allocates no closure.
func cached[T any](s *Store, key decodedKey) (value T, ok bool) {
	found, _ := s.decoded.get(key)
	value, ok = found.(T)
	return value, ok
}

// load works a value out, once for all who want it at the same time, and caches it.
func load[T any](ctx context.Context, s *Store, key decodedKey, work func(context.Context) (value T, bytes int, err error)) (value T, err error) {
	found, err := s.loading.Do(ctx, key, func(ctx context.Context) (any, error) {
		if found, ok := s.decoded.get(key); ok {
			return found, nil
		}
		value, bytes, err := work(ctx)
		if err == nil {
			// A holding that is larger than the cache still gets in, as each of its readers would load a copy.
			s.decoded.put(key, value, min(bytes, s.largestDecoded))
		}
		return value, err
	})
	if err != nil {
		return value, err
	}
	value, ok := found.(T)
	if !ok {
		return value, fault.Corrupt.Errorf("catalogue document %s is damaged: %w", key.doc, errMalformed)
	}
	return value, nil
}

// readDocument fetches and decodes a document, past the cache, and returns its size. If it is damaged, its twin is read.
func (d dataset) readDocument(ctx context.Context, at Blob, kind documentKind, walk func(*coder)) (int, error) {
	size, err := d.readCopy(ctx, at, kind, walk)
	if fault.KindOf(err) != fault.Corrupt {
		return size, err
	}
	if size, twinErr := d.readCopy(ctx, Blob{at.Object.twin(), at.First}, kind, walk); fault.KindOf(twinErr) != fault.Corrupt {
		return size, twinErr
	}
	return 0, err
}

// readCopy is readDocument for one of a document's copies.
func (d dataset) readCopy(ctx context.Context, at Blob, kind documentKind, walk func(*coder)) (int, error) {
	var doc [1][]byte
	err := d.store.driver.Read(ctx, d.name, at.Object, []int64{at.First}, doc[:])
	if err != nil && fault.KindOf(err) != fault.Corrupt {
		return 0, err
	}
	var body []byte
	if err == nil {
		body, err = unwrap(kind, doc[0])
	}
	if err == nil {
		err = decode(body, walk)
	}
	if err != nil {
		return 0, fault.Corrupt.Errorf("catalogue document %s of dataset %q is damaged: %w", at, d.name, err)
	}
	return len(body), nil
}

// document returns a decoded document through the cache. It takes about growth times its stored size in memory.
func document[T any](ctx context.Context, d dataset, at Blob, kind documentKind, growth int, walk func(*T, *coder)) (*T, error) {
	if value, ok := cached[*T](d.store, decodedKey{doc: at}); ok {
		return value, nil
	}
	return load(ctx, d.store, decodedKey{doc: at}, func(ctx context.Context) (*T, int, error) {
		value := new(T)
		size, err := d.readDocument(ctx, at, kind, func(c *coder) { walk(value, c) })
		return value, size * growth, err
	})
}

func codeGrid(g **grid.Grid, c *coder) {
	var form []byte
	var err error
	if !c.reading {
		form, err = (*g).MarshalBinary()
	}
	if c.bytes(&form); c.reading {
		*g, err = grid.Unmarshal(form)
	}
	c.fail(err)
}

func (d dataset) grid(ctx context.Context, at Blob) (*grid.Grid, error) {
	if g, ok := cached[*grid.Grid](d.store, decodedKey{doc: at}); ok {
		return g, nil
	}
	return load(ctx, d.store, decodedKey{doc: at}, func(ctx context.Context) (g *grid.Grid, bytes int, err error) {
		if _, err = d.readDocument(ctx, at, gridDocument, func(c *coder) { codeGrid(&g, c) }); err != nil {
			return nil, 0, err
		}
		return g, g.Memory(), nil
	})
}

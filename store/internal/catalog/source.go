package catalog

import (
	"context"

	"isotach/fault"
	"isotach/store/internal/cache"
)

// Source has the documents of one dataset.
type Source interface {
	// Read fetches and decodes a document, past the cache, and returns its size.
	Read(ctx context.Context, at Blob, kind Kind, walk func(*Coder)) (int, error)
	Cache() *Cache
}

// Sink takes the documents of a new tree.
type Sink interface {
	Write(ctx context.Context, kind Kind, walk func(*Coder)) (Blob, error)
	Shape() Shape
}

// Cache keeps decoded documents, and what is worked out from them.
type Cache = cache.Loader[Key, any]

// Key names a cached value that was derived from documents. Documents never change, so the value never goes stale.
type Key struct {
	Doc Blob
	// View says what was worked out. It is 0 for the decoded document itself.
	View int64
	// More digests whatever else it depends on, such as the further leaves of a holding that spans several.
	More uint64
}

// Cached returns a value if it is in the cache. Callers try it before Load, so that a hit allocates no closure.
func Cached[T any](c *Cache, key Key) (value T, ok bool) {
	found, _ := c.Get(key)
	value, ok = found.(T)
	return value, ok
}

// Load works a value out, once for all who want it at the same time, and caches it.
func Load[T any](ctx context.Context, c *Cache, key Key, work func(context.Context) (value T, bytes int, err error)) (value T, err error) {
	found, err := c.Load(ctx, key, func(ctx context.Context) (any, int, error) { return work(ctx) })
	if err != nil {
		return value, err
	}
	value, ok := found.(T)
	if !ok {
		return value, fault.Corrupt.Errorf("catalogue document %s is damaged: %w", key.Doc, ErrMalformed)
	}
	return value, nil
}

// Document returns a decoded document through the cache.
func Document[T any](ctx context.Context, from Source, at Blob, kind Kind, walk func(*T, *Coder)) (*T, error) {
	if value, ok := Cached[*T](from.Cache(), Key{Doc: at}); ok {
		return value, nil
	}
	return Load(ctx, from.Cache(), Key{Doc: at}, func(ctx context.Context) (*T, int, error) {
		value := new(T)
		size, err := from.Read(ctx, at, kind, func(c *Coder) { walk(value, c) })
		return value, size * growth, err
	})
}

// growth is about how many times larger a document is in memory than stored.
const growth = 5

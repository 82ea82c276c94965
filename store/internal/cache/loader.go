package cache

import (
	"context"

	"isotach/internal/inflight"
)

// Loader is a Clock that works a missing value out once for all who want it at the same time.
type Loader[K comparable, V any] struct {
	*Clock[K, V]
	loading inflight.Group[K, V]
}

// NewLoader returns a cache of some size.
func NewLoader[K comparable, V any](bytes int64) *Loader[K, V] {
	return &Loader[K, V]{Clock: NewClock[K, V](bytes)}
}

// Load returns the value of a key, which work makes if it is not there. Ask Get first where speed counts.
func (l *Loader[K, V]) Load(ctx context.Context, key K, work func(context.Context) (value V, bytes int, err error)) (V, error) {
	return l.loading.Do(ctx, key, func(ctx context.Context) (V, error) {
		if found, ok := l.Get(key); ok {
			return found, nil
		}
		value, bytes, err := work(ctx)
		if err == nil {
			// A value that is larger than the cache still gets in, as each of its readers would load a copy.
			l.Put(key, value, min(bytes, int(l.limit/3*2)))
		}
		return value, err
	})
}

// Wait returns when no work runs any more.
func (l *Loader[K, V]) Wait() { l.loading.Wait() }

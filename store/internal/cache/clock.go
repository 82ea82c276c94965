// Package cache keeps what a store has read. Nothing in a store changes under its name, so nothing here goes stale.
package cache

import (
	"sync"
	"sync/atomic"
)

// Clock is a cache with CLOCK (second chance) eviction. It admits everything, because a run that has just arrived is what
// everybody is about to read: a cache that favours frequent keys, as otter does, keeps it out for many requests. A hit
// costs one look-up in a map.
type Clock[K comparable, V any] struct {
	mutex        sync.RWMutex
	entries      map[K]*clockEntry[K, V]
	queue        []*clockEntry[K, V] // oldest first
	limit, bytes int64
}

type clockEntry[K comparable, V any] struct {
	value V
	used  atomic.Bool
	key   K
	bytes int64
}

// Overhead is about what a clock spends on an entry, in bytes.
const Overhead = 160

// NewClock returns a cache of some size.
func NewClock[K comparable, V any](bytes int64) *Clock[K, V] {
	return &Clock[K, V]{entries: map[K]*clockEntry[K, V]{}, limit: bytes}
}

// Get returns the value of a key, if it is there.
func (c *Clock[K, V]) Get(key K) (V, bool) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.getLocked(key)
}

// GetAll sets into[i] to the value of key(i), under one lock, and returns the indexes of those that are not there.
func (c *Clock[K, V]) GetAll(key func(i int) K, into []V) (missing []int) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	for i := range into {
		var ok bool
		if into[i], ok = c.getLocked(key(i)); !ok {
			missing = append(missing, i)
		}
	}
	return missing
}

func (c *Clock[K, V]) getLocked(key K) (value V, ok bool) {
	e := c.entries[key]
	if e == nil {
		return value, false
	}
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value, true
}

// Put adds a value of some size, unless its key is there.
func (c *Clock[K, V]) Put(key K, value V, bytes int) {
	added := &clockEntry[K, V]{key: key, value: value, bytes: int64(bytes) + Overhead}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries[key] != nil || added.bytes > c.limit {
		return
	}
	for c.bytes += added.bytes; c.bytes > c.limit; {
		oldest := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]
		if oldest.used.Swap(false) {
			c.queue = append(c.queue, oldest)
		} else {
			delete(c.entries, oldest.key)
			c.bytes -= oldest.bytes
		}
	}
	c.entries[key], c.queue = added, append(c.queue, added)
}

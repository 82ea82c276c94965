package store

import (
	"sync"
	"sync/atomic"
)

// clock is a cache that evicts its oldest entry, but gives one that has been used another turn. It admits everything,
// because a run that has just arrived is what everybody is about to read: a cache that favours frequent keys, as
// otter does, keeps it out for many requests. A hit costs one look-up in a map.
type clock[K comparable, V any] struct {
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

// clockOverhead is about what a clock spends on an entry, in bytes.
const clockOverhead = 160

func newClock[K comparable, V any](bytes int64) *clock[K, V] {
	return &clock[K, V]{entries: map[K]*clockEntry[K, V]{}, limit: bytes}
}

func (c *clock[K, V]) get(key K) (V, bool) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.getLocked(key)
}

// getLocked lets a caller look many keys up under one read lock.
func (c *clock[K, V]) getLocked(key K) (value V, ok bool) {
	e := c.entries[key]
	if e == nil {
		return value, false
	}
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value, true
}

// put adds a value of some size, unless its key is there.
func (c *clock[K, V]) put(key K, value V, bytes int) {
	added := &clockEntry[K, V]{key: key, value: value, bytes: int64(bytes) + clockOverhead}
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

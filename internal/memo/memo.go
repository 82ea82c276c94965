// Package memo is a cache that several packages share for what they have worked out, so that one size bounds it all.
// As with the values of a context, each kind of entry has a type of key of its own.
package memo

import (
	"container/list"
	"sync"
)

// entryBytes is about what the cache spends on an entry.
const entryBytes = 256

// Cache drops the entry that has gone unused for longest. It is safe for concurrent use.
type Cache struct {
	mutex           sync.Mutex
	entries         map[any]*Entry
	order           list.List // the last used comes first
	bytes, capacity int64
}

// Entry is a value in a cache, or one that has been dropped.
type Entry struct {
	cache      *Cache
	key, value any
	bytes      int64
	place      *list.Element // nil once it has been dropped
}

// Dropper is a value that lets go of its memory when it leaves the cache, even if it is still in use.
type Dropper interface{ Drop() }

// New returns a cache of so many bytes.
func New(bytes int64) *Cache { return &Cache{entries: map[any]*Entry{}, capacity: bytes} }

// Get returns the value under a key.
func Get[V any](c *Cache, key any) (value V, ok bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if e := c.entries[key]; e != nil {
		c.order.MoveToFront(e.place)
		value, ok = e.value.(V)
	}
	return value, ok
}

// Put sets the value under a key, unless it is larger than the cache. Its size includes what the key refers to.
func (c *Cache) Put(key, value any, bytes int) *Entry {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if old := c.entries[key]; old != nil {
		c.drop(old)
	}
	e := &Entry{cache: c, key: key, value: value}
	if size := int64(bytes) + entryBytes; size <= c.capacity {
		c.entries[key], e.place = e, c.order.PushFront(e)
		c.makeRoom(e, size)
	}
	return e
}

// Grow calls add to make the value larger by so many bytes, if it is still in the cache and dropping older entries
// frees enough.
func (e *Entry) Grow(bytes int, add func()) {
	e.cache.mutex.Lock()
	defer e.cache.mutex.Unlock()
	if e.place != nil && e.cache.makeRoom(e, int64(bytes)) {
		add()
	}
}

func (c *Cache) makeRoom(e *Entry, bytes int64) bool {
	for c.bytes+bytes > c.capacity {
		oldest, _ := c.order.Back().Value.(*Entry)
		if oldest == e {
			return false
		}
		c.drop(oldest)
	}
	c.bytes, e.bytes = c.bytes+bytes, e.bytes+bytes
	return true
}

func (c *Cache) drop(e *Entry) {
	c.order.Remove(e.place)
	delete(c.entries, e.key)
	c.bytes, e.place = c.bytes-e.bytes, nil
	if value, ok := e.value.(Dropper); ok {
		value.Drop()
	}
}

package query

import (
	linked "container/list"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"isotach/grid"
)

// maxKeptBytes bounds the weights that are kept for later fields and requests. A cell takes about 50 where
// either grid is not rectilinear, and next to none otherwise.
const maxKeptBytes = 256 << 20

// weightsKey names a regridding. A grid's ID would not do, as it is the same for coordinates that differ a little.
type weightsKey struct {
	source  weak.Pointer[grid.Grid]
	target  digest
	nearest bool
}

// weightSet is the chunks of one regridding that have been made and kept.
type weightSet struct {
	key    weightsKey
	chunks []atomic.Pointer[chunk]
	bytes  int
	place  *linked.Element // nil once it has been dropped
}

// keeper drops whole sets, the one longest unused first. A set is read from end to end for each field, which
// defeats a cache of single chunks: one that is too large for the keeper holds on to its first part.
type keeper struct {
	mutex    sync.Mutex
	sets     map[weightsKey]*weightSet
	order    linked.List // the last used comes first
	bytes    int
	capacity int
}

var keptWeights = &keeper{sets: map[weightsKey]*weightSet{}, capacity: maxKeptBytes}

func (k *keeper) set(key weightsKey, chunks int) *weightSet {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	s := k.sets[key]
	if s == nil {
		s = &weightSet{key: key, chunks: make([]atomic.Pointer[chunk], chunks)}
		k.sets[key], s.place = s, k.order.PushFront(s)
		k.makeRoom(s, int(unsafe.Sizeof(*s))+8*chunks)
	}
	k.order.MoveToFront(s.place)
	return s
}

func (k *keeper) keep(s *weightSet, i int, c *chunk) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if s.place != nil && s.chunks[i].Load() == nil && k.makeRoom(s, c.bytes()) {
		s.chunks[i].Store(c)
	}
}

// makeRoom counts some more bytes for a set, if dropping older ones frees enough.
func (k *keeper) makeRoom(s *weightSet, bytes int) bool {
	for k.bytes+bytes > k.capacity {
		oldest, _ := k.order.Back().Value.(*weightSet)
		if oldest == s {
			return false
		}
		k.order.Remove(oldest.place)
		delete(k.sets, oldest.key)
		k.bytes, oldest.place = k.bytes-oldest.bytes, nil
		for i := range oldest.chunks { // a request may still hold the set
			oldest.chunks[i].Store(nil)
		}
	}
	k.bytes, s.bytes = k.bytes+bytes, s.bytes+bytes
	return true
}

func (c *chunk) bytes() int {
	size := unsafe.Sizeof(*c) + uintptr(len(c.stencils))*unsafe.Sizeof(stencil{})
	if c.lattice != nil {
		size += uintptr(c.width+c.height) * unsafe.Sizeof(tap{})
	}
	for _, cut := range c.blocks {
		size += unsafe.Sizeof(cut) + uintptr(len(cut.runs))*unsafe.Sizeof(run{})
	}
	return int(size)
}

package space

import (
	"sync/atomic"
	"unsafe"
	"weak"

	"isotach/grid"
	"isotach/internal/memo"
)

// This file keeps the weights of regriddings for later fields and requests. A cell takes about 50 bytes where either
// grid is not rectilinear, and next to none otherwise.

// weightsKey names a regridding. A grid's ID would not do, as it is the same for coordinates that differ a little.
type weightsKey struct {
	source weak.Pointer[grid.Grid]
	target digest
	method method
	// rows and cols give the size of a chunk.
	rows, cols int
}

// weightSet caches the chunks of one regridding as a single entry. Each field goes through all chunks in order, so a
// cache of single chunks would evict each before its next use. A set that is too large for the cache keeps its first
// part.
type weightSet struct {
	chunks []atomic.Pointer[Chunk]
	entry  atomic.Pointer[memo.Entry]
}

func keptWeights(cache *memo.Cache, key weightsKey, chunks int) *weightSet {
	s, known := memo.Get[*weightSet](cache, key)
	if !known {
		s = &weightSet{chunks: make([]atomic.Pointer[Chunk], chunks)}
		s.entry.Store(cache.Put(key, s, 8*chunks))
	}
	return s
}

func (s *weightSet) keep(i int, c *Chunk) {
	if entry := s.entry.Load(); entry != nil && s.chunks[i].Load() == nil {
		entry.Grow(c.bytes(), func() { s.chunks[i].Store(c) })
	}
}

// Drop lets go of the chunks, as a request may still hold the set.
func (s *weightSet) Drop() {
	for i := range s.chunks {
		s.chunks[i].Store(nil)
	}
}

func (c *Chunk) bytes() int {
	size := unsafe.Sizeof(*c) + uintptr(len(c.stencils))*unsafe.Sizeof(stencil{})
	if c.lattice != nil {
		size += uintptr(c.Width+c.Height) * unsafe.Sizeof(tap{})
	}
	if o := c.overlaps; o != nil {
		size += 4*uintptr(len(o.ends)) + uintptr(cap(o.shares))*unsafe.Sizeof(overlap{})
	}
	for _, cut := range c.Blocks {
		size += unsafe.Sizeof(cut) + uintptr(len(cut.Runs))*unsafe.Sizeof(run{})
	}
	return int(size)
}

package query

import (
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// recycler hands out Arrow buffers that are not zeroed, and takes them back on their last Release.
// Fresh memory would cost a large read more in page faults and clearing than decoding does.
type recycler struct{ bySize [bits.UintSize]sync.Pool }

var buffers recycler

func newBuffer(size int) *memory.Buffer {
	return memory.NewBufferWithAllocator(buffers.Allocate(size), &buffers)
}

func sizeClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

// Allocate returns size bytes with undefined contents.
func (r *recycler) Allocate(size int) []byte {
	if used, ok := r.bySize[sizeClass(size)].Get().(*[]byte); ok {
		return (*used)[:size]
	}
	return make([]byte, size, 1<<sizeClass(size))
}

// Reallocate moves the bytes to an allocation of another size.
func (r *recycler) Reallocate(size int, old []byte) []byte {
	moved := r.Allocate(size)
	copy(moved, old)
	r.Free(old)
	return moved
}

// Free takes back what Allocate gave.
func (r *recycler) Free(used []byte) { r.bySize[sizeClass(cap(used))].Put(&used) }

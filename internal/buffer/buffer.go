// Package buffer recycles the memory of Arrow batches.
package buffer

import (
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// recycler hands out Arrow buffers that are not zeroed, and takes them back on their last Release.
// Fresh memory would cost a large read more in page faults and clearing than decoding does.
type recycler struct{ bySize [4 * bits.UintSize]sync.Pool }

var buffers recycler

func New(size int) *memory.Buffer {
	return memory.NewBufferWithAllocator(buffers.Allocate(size), &buffers)
}

// sizeClass rounds a small size up to a power of two, and a large one to 5/8, 6/8, 7/8 or all of one. That wastes less,
// which matters because the memory budget counts only the size that was asked for.
func sizeClass(size int) (class, rounded int) {
	const large = 4 << 10
	power := bits.Len(uint(max(size, 64) - 1))
	if size <= large {
		return 4*power + 3, 1 << power
	}
	eighths := (size-1)>>(power-3) + 1 // from 5 to 8
	return 4*power + eighths - 5, eighths << (power - 3)
}

// Allocate returns size bytes with undefined contents.
func (r *recycler) Allocate(size int) []byte {
	class, rounded := sizeClass(size)
	if used, ok := r.bySize[class].Get().(*[]byte); ok {
		return (*used)[:size]
	}
	return make([]byte, size, rounded)
}

// Reallocate moves the bytes to an allocation of another size.
func (r *recycler) Reallocate(size int, old []byte) []byte {
	moved := r.Allocate(size)
	copy(moved, old)
	r.Free(old)
	return moved
}

// Free takes back what Allocate gave.
func (r *recycler) Free(used []byte) {
	class, _ := sizeClass(cap(used))
	r.bySize[class].Put(&used)
}

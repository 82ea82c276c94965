package buffer

import "github.com/apache/arrow-go/v18/arrow/memory"

// Allocator returns the allocator that New uses. Its memory is recycled, and is not zeroed.
func Allocator() memory.Allocator { return allocator{&buffers} }

type allocator struct{ *recycler }

// Free skips what was never allocated. Arrow frees a buffer that has stayed empty too.
func (a allocator) Free(used []byte) {
	if cap(used) > 0 {
		a.recycler.Free(used)
	}
}

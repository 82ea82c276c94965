package admission

import (
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
)

// MaxUnpackedBytes bounds what the compressed batches of one upload may take at a time.
const MaxUnpackedBytes = 256 << 20

// unpacker is an allocator with a limit. Arrow's reader allocates whatever size a compressed buffer claims.
type unpacker struct {
	memory.Allocator
	used atomic.Int64
}

// NewUnpacker returns the allocator for reading one client's Arrow stream. Past the limit it panics with an error,
// which Arrow's reader recovers and returns.
func NewUnpacker() memory.Allocator { return &unpacker{Allocator: memory.DefaultAllocator} }

func (u *unpacker) count(bytes int) {
	if bytes > MaxUnpackedBytes || u.used.Add(int64(bytes)) > MaxUnpackedBytes {
		panic(fault.TooLarge.Errorf("a batch unpacks to more than the limit of %d MiB: send smaller ones", MaxUnpackedBytes>>20))
	}
}

func (u *unpacker) Allocate(size int) []byte {
	u.count(size)
	return u.Allocator.Allocate(size)
}

func (u *unpacker) Reallocate(size int, old []byte) []byte {
	u.count(size - len(old))
	return u.Allocator.Reallocate(size, old)
}

func (u *unpacker) Free(used []byte) {
	u.used.Add(-int64(len(used)))
	u.Allocator.Free(used)
}

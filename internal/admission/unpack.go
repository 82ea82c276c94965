package admission

import (
	"context"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
)

// MaxUnpackedBytes bounds what the compressed batches of one upload may take at a time.
const MaxUnpackedBytes = 256 << 20

// unpacker is an allocator with a limit. Arrow's reader allocates whatever size a compressed buffer claims.
type unpacker struct {
	memory.Allocator
	ctx  context.Context
	hold *Hold
	used atomic.Int64
}

// Unpacker returns the allocator for reading one client's Arrow stream, within the budget. Past a limit it panics with
// an error, which Arrow's reader recovers and returns.
func Unpacker(ctx context.Context) memory.Allocator {
	return &unpacker{Allocator: memory.DefaultAllocator, ctx: ctx, hold: NewHold(ctx)}
}

func (u *unpacker) count(bytes int) {
	if bytes > MaxUnpackedBytes || u.used.Add(int64(bytes)) > MaxUnpackedBytes {
		panic(fault.TooLarge.Errorf("a batch unpacks to more than the limit of %d MiB: send smaller ones", MaxUnpackedBytes>>20))
	}
	if err := u.hold.Add(u.ctx, int64(bytes)); err != nil {
		panic(err)
	}
	u.hold.Trim()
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
	_ = u.hold.Add(u.ctx, -int64(len(used))) // only growing can fail
	u.hold.Trim()
	u.Allocator.Free(used)
}

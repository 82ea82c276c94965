package child

import (
	"context"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sys/unix"

	"isotach/fault"
	"isotach/flight"
	"isotach/internal/small"
)

// maxInlineValues is about where a copy through the socket costs as much as lending a buffer.
const maxInlineValues = 8 << 10

// sendArray answers with the shape and perhaps the schema. The frame's number names the buffer that holds the
// values. If that is 0, they follow the frame.
func (l *line) sendArray(ctx context.Context, call frame) (err error) {
	var taken loan
	defer func() { l.buffers.giveBack(taken) }()
	array := flight.Array{Allocate: func(count int) (values []float32, err error) {
		if l.buffers.giveBack(taken); count <= maxInlineValues {
			taken = loan{}
			return small.Resize(&l.inline, count), nil
		}
		if err := checkRoom(count); err != nil {
			return nil, err
		}
		if taken = l.buffers.take(count); taken.buffer == nil {
			return make([]float32, count), nil
		}
		return taken.values()[:count], nil
	}}
	if err := l.ReadArray(ctx, call.number, call.body, &array); err != nil {
		return err
	}
	body := make([]byte, 0, 64)
	for _, length := range array.Shape {
		body = append(strconv.AppendInt(body, int64(length), 10), ' ')
	}
	if body = append(body, '\n'); array.Schema != nil {
		body = append(body, arrowflight.SerializeSchema(array.Schema, memory.DefaultAllocator)...)
	}
	if taken.buffer == nil {
		l.write(valuesFrame, 0, body)
		_, _ = l.out.Write(arrow.GetBytes(array.Values))
		return l.out.Flush()
	}
	l.lent, taken = taken, loan{}
	if l.lent.isShared {
		l.write(valuesFrame, l.lent.number, body)
		return l.out.Flush()
	}
	l.lent.isShared = true
	header := appendHeader(nil, valuesFrame, l.lent.number, len(body))
	if err := unix.Sendmsg(l.fd, header, unix.UnixRights(int(l.lent.file.Fd())), nil, 0); err != nil {
		return err
	}
	_, err = l.socket.Write(body)
	return err
}

// checkRoom refuses a large array that the machine could never hold. Shared memory is granted in any size, and the
// process is killed when it uses too much; the kernel judges only private memory in advance.
func checkRoom(count int) error {
	const plausibleValues = 64 << 20
	if count <= plausibleValues {
		return nil
	}
	trial, err := unix.Mmap(-1, 0, count*arrow.Float32SizeBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fault.TooLarge.Errorf("an array of %.1f GB does not fit this machine's memory: ask for less, or stream it with batches() or to_zarr()",
			float64(count)*float64(arrow.Float32SizeBytes)/1e9)
	}
	return unix.Munmap(trial)
}

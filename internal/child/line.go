package child

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"isotach/fault"
	"isotach/flight"
	"isotach/flight/transport"
)

// The kinds of frame.
const (
	callFrame     = 'C' // the name of a method of Flight, a line feed, and its first message
	valuesFrame   = 'V' // a ticket, and the array that answers it
	viewFrame     = 'W'
	resultFrame   = 'R'
	metadataFrame = 'M'
	arrowFrame    = 'A' // Arrow IPC
	endFrame      = 'Z'
	errorFrame    = 'E'
)

const (
	headerBytes = 8
	// watchInterval is how long work may go on for a caller who has hung up.
	watchInterval = 100 * time.Millisecond
)

// frame is a message. What its number means depends on its kind.
type frame struct {
	kind   byte
	number int
	body   []byte
}

// line is a socket that carries one call at a time. The parent cancels a call by closing it.
type line struct {
	Service
	socket  *os.File
	fd      int
	in      *bufio.Reader
	out     *bufio.Writer
	buffers *pool
	// lent is the buffer of the last answer. If the line closes, the parent may never have seen it.
	lent loan
	// inline is the memory of small arrays.
	inline []float32
}

func (l *line) serve(ctx context.Context) {
	defer l.socket.Close()
	defer func() { l.buffers.disown(l.lent) }()
	ctx, cancel := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		l.watch(ctx)
		cancel()
	}()
	defer func() { cancel(); <-watched }()
	for {
		call, err := l.receive()
		if err != nil {
			l.fail(err, false)
			return
		}
		l.lent = loan{}
		// After a failed upload the line is closed, as its remaining frames would be taken for new calls.
		if reusable, err := l.answer(ctx, call); err != nil && !l.fail(err, reusable) {
			return
		}
	}
}

// watch returns once the parent has hung up, or hangs up itself when ctx ends.
func (l *line) watch(ctx context.Context) {
	defer l.hangUp()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			polled := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(polled, 0); err == nil && polled[0].Revents&unix.POLLHUP != 0 {
				return
			}
		}
	}
}

func (l *line) hangUp() { _ = unix.Shutdown(l.fd, unix.SHUT_RDWR) } // it fails only if the parent was first

func (l *line) answer(ctx context.Context, call frame) (reusable bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("panic in a call", "cause", cause, "stack", string(debug.Stack()))
			err = fault.Internal.Errorf("the engine met a defect, and has logged where: %v", cause)
		}
	}()
	switch {
	case call.kind == valuesFrame:
		return true, l.sendArray(ctx, call)
	case call.kind == callFrame && l.Answer != nil:
		s := newStream(ctx, l, call.body)
		if err := l.Answer(s.method, s); err != nil {
			return s.method != uploadMethod, flight.Failure(err)
		}
		return true, l.send(endFrame, nil)
	case call.kind == viewFrame && l.View != nil:
		url, err := l.View()
		if err != nil {
			return true, err
		}
		l.write(resultFrame, 0, []byte(url))
		return true, l.send(endFrame, nil)
	}
	return false, fault.Unsupported.Errorf("this child takes no frame of kind %q", call.kind)
}

func (l *line) receive() (frame, error) {
	header, err := l.in.Peek(headerBytes)
	if err != nil {
		return frame{}, fault.Canceled.Errorf("the caller has hung up")
	}
	f, size := frame{kind: header[0], number: int(binary.LittleEndian.Uint16(header[2:]))}, binary.LittleEndian.Uint32(header[4:])
	if size > transport.MaxMessageBytes {
		return f, transport.ErrTooLarge
	}
	whole := make([]byte, headerBytes+size)
	if _, err := io.ReadFull(l.in, whole); err != nil {
		return f, fault.Canceled.Errorf("the caller has hung up")
	}
	f.body = whole[headerBytes:]
	return f, nil
}

func appendHeader(dst []byte, kind byte, number, size int) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16(append(dst, kind, 0), uint16(number)), uint32(size))
}

// write queues a frame. The writer keeps an error for the next Flush.
func (l *line) write(kind byte, number int, body []byte) {
	_, _ = l.out.Write(appendHeader(l.out.AvailableBuffer(), kind, number, len(body)))
	_, _ = l.out.Write(body)
}

func (l *line) send(kind byte, body []byte) error {
	l.write(kind, 0, body)
	return l.out.Flush()
}

// fail tells the parent of an error, and reports whether the line goes on. If not, the frame's number is 1.
func (l *line) fail(err error, reusable bool) bool {
	isLast := 1
	if reusable {
		isLast = 0
	}
	l.write(errorFrame, isLast, Describe(err))
	return l.out.Flush() == nil && reusable
}

// Describe returns an error as the JSON that the parent raises.
func Describe(err error) []byte {
	body, _ := json.Marshal(map[string]string{"kind": string(fault.KindOf(err)), "key": fault.KeyOf(err), "message": err.Error()})
	return body
}

package web

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/valyala/fasthttp"
)

const (
	// heldBytes is how much of an answer is made before its status is sent, so that most failures still get an error status.
	heldBytes = 256 << 10
	// chunkBytes is the least that is sent at once, except at the end of an answer.
	chunkBytes = 64 << 10
)

// producer writes the body of an answer.
type producer = func(context.Context, io.Writer) error

// stream sends what produce writes. If that fails once the status has left, the connection is cut without the last
// chunk, which every HTTP client reports. Fiber's stream writer and its compression would both end the body cleanly.
func (s *server) stream(c *fiber.Ctx, produce producer) error {
	ctx, cancel := context.WithCancel(c.UserContext())
	b := &body{cancel: cancel}
	b.next, b.stop = iter.Pull(func(yield func([]byte) bool) {
		defer recoverInto(&b.err)
		b.err = produce(ctx, yielder(yield))
	})
	for part, more := b.next(); more; part, more = b.next() {
		if len(b.held)+len(part) >= heldBytes {
			path := strings.Clone(c.Path())
			b.part, b.zip, b.report = part, agreeOnGzip(c), func(err error) { s.report(path, err) }
			c.Response().ImmediateHeaderFlush = true
			c.Response().SetBodyStream(b, -1)
			return nil
		}
		b.held = append(b.held, part...)
	}
	b.Close()
	c.Response().SetBodyRaw(b.held)
	return b.err
}

// yielder is a writer that passes each write to the yield function of an iterator, without a copy.
type yielder func([]byte) bool

func (yield yielder) Write(part []byte) (int, error) {
	if !yield(part) {
		return 0, context.Canceled
	}
	return len(part), nil
}

// body is the stream of a long answer. Its producer is paused while each part is sent.
type body struct {
	held, part []byte
	next       func() ([]byte, bool)
	stop       func()
	cancel     context.CancelFunc
	// err is what the producer returned.
	err    error
	report func(error)
	zip    bool
}

var _ fasthttp.BodyWriterTo = (*body)(nil)

// SupportsBodyWriteTo makes fasthttp call WriteTo. With Read, it would send a chunk for every 4 KiB.
func (*body) SupportsBodyWriteTo() bool { return true }

// Read is never called. It exists because SetBodyStream takes an io.Reader.
func (*body) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WriteTo sends the whole answer. If it returns an error, fasthttp closes the connection without the last chunk.
func (b *body) WriteTo(w io.Writer) (written int64, err error) {
	// Each write to w becomes a chunk and a system call, so small writes are gathered first.
	out := bufio.NewWriterSize(w, chunkBytes)
	if b.zip {
		zipper, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // It fails only for an unknown level.
		if written, err = b.writeParts(zipper); err == nil {
			err = zipper.Close()
		}
	} else {
		written, err = b.writeParts(out)
	}
	return written, cmp.Or(err, out.Flush())
}

// writeParts writes what was held back, and then each part as the producer makes it.
func (b *body) writeParts(w io.Writer) (written int64, _ error) {
	n, err := w.Write(b.held)
	for more := true; more && err == nil; {
		written += int64(n)
		if n, err = w.Write(b.part); err == nil {
			b.part, more = b.next()
		}
	}
	if err == nil {
		b.report(b.err)
		err = b.err
	}
	return written + int64(n), err
}

// Close stops the producer, and waits for it.
func (b *body) Close() error {
	b.cancel()
	b.stop()
	return nil
}

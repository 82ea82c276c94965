package web

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"iter"
	"net/http/httputil"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/klauspost/compress/gzip"
)

// heldBytes of an answer are made before its status is sent, so that most failures can still be proper errors.
const heldBytes = 256 << 10

// producer writes the body of an answer.
type producer = func(context.Context, io.Writer) error

// stream sends what produce writes. If that fails once the status has left, the connection is cut without the last
// chunk, which every HTTP client reports. Fiber's stream writer and its compression would both end the body cleanly.
func (s *server) stream(c *fiber.Ctx, produce producer) error {
	ctx, cancel := context.WithCancel(c.UserContext())
	b := &body{cancel: cancel, connection: c.Context().Conn()}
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

// yielder hands on what is written, without a copy.
type yielder func([]byte) bool

func (yield yielder) Write(part []byte) (int, error) {
	if !yield(part) {
		return 0, context.Canceled
	}
	return len(part), nil
}

// body is a long answer, whose producer waits while a part is sent.
type body struct {
	held, part []byte
	next       func() ([]byte, bool)
	stop       func()
	cancel     context.CancelFunc
	err        error // the producer's
	report     func(error)
	zip        bool
	connection io.Writer
}

// Read sends all chunks but the last itself, as the server would make a chunk and a system call of every 4 KiB.
// The header has been flushed by now.
func (b *body) Read([]byte) (int, error) {
	out := bufio.NewWriterSize(b.connection, 32<<10)
	_, err := b.WriteTo(httputil.NewChunkedWriter(out))
	return 0, cmp.Or(err, out.Flush(), io.EOF)
}

// WriteTo is what the server calls once a handler has set the length.
func (b *body) WriteTo(w io.Writer) (written int64, err error) {
	if b.zip {
		zipper, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for an unknown level
		defer func() {
			if err == nil {
				err = zipper.Close()
			}
		}()
		w = zipper
	}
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

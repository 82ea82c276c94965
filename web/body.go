package web

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/internal/admission"
)

var errBodyTooLarge = fault.TooLarge.Errorf("a request's body may take %d MiB", maxBodyBytes>>20)

// receive reads the body of a request that has been admitted, as the budget allows.
func receive(c *fiber.Ctx) error {
	on := connectionOf(c)
	if hasBody(c) {
		body, err := readBody(c)
		if err != nil {
			return err
		}
		c.Request().SetBodyRaw(body)
		c.Response().Header.ResetConnectionClose()
		on.call.body = body
	}
	on.watch()
	if err := on.account.Received(on.ctx, on.call.body); err != nil {
		return err
	}
	return c.Next()
}

// bodyOf returns the body as it was sent. Fiber's own Body would unpack a compressed one, to any size.
func bodyOf(c *fiber.Ctx) []byte { return connectionOf(c).call.body }

// hasBody reports whether a request has a body. A length of -1 means that the body comes in chunks.
func hasBody(c *fiber.Ctx) bool {
	length := c.Request().Header.ContentLength()
	return length > 0 || length == -1
}

func readBody(c *fiber.Ctx) (body []byte, err error) {
	const firstChunks = 16 << 10
	on, length := connectionOf(c), c.Request().Header.ContentLength()
	if length > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	sent := io.LimitReader(c.Context().RequestBodyStream(), maxBodyBytes+1)
	for err == nil {
		if len(body) == cap(body) {
			// One byte more than the length leaves room for the read that finds the end.
			size := min(max(length+1, 2*len(body)), maxBodyBytes+2)
			if length < 0 {
				size = max(size, firstChunks)
			}
			refusal := on.account.Expect(on.ctx, size)
			_ = on.SetReadDeadline(time.Now().Add(readTimeout)) // The wait for memory must not count against the client.
			if refusal != nil {
				_, _ = io.Copy(io.Discard, sent) // most clients read the answer only when they have sent everything
				return nil, refusal
			}
			body = slices.Grow(body, size-len(body))[:len(body):size]
		}
		body, err = on.readMore(body, sent)
	}
	switch {
	case !errors.Is(err, io.EOF) || len(body) < length:
		return nil, fault.Invalid.Errorf("the request's body broke off after %d bytes", len(body))
	case len(body) > maxBodyBytes:
		return nil, errBodyTooLarge
	}
	return body, nil
}

// readMore reads into the spare capacity of body.
func (c *connection) readMore(body []byte, from io.Reader) ([]byte, error) {
	c.account.Away()
	n, err := from.Read(body[len(body):cap(body)])
	c.account.Back()
	c.moved(n)
	return body[:len(body)+n], err
}

// moved counts bytes that the client has sent or taken, which shows that it has not stalled.
func (c *connection) moved(bytes int) {
	if c.movedBytes.Add(int64(bytes)) >= admission.ProgressBytes {
		c.movedBytes.Store(0)
		c.account.Progress()
	}
}

package web

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/valyala/fasthttp"
)

const (
	// heldBytes of an answer are made before its status is sent, so that most failures can still be proper errors.
	heldBytes = 256 << 10
	// compressFrom is about one packet.
	compressFrom = 1400
)

// producer writes the body of an answer.
type producer func(context.Context, io.Writer) error

// pipe is the output of a producer that runs beside its reader. A failure ends it with that error, never with io.EOF.
type pipe struct {
	*io.PipeReader
	cancel context.CancelFunc
	done   chan struct{}
}

func startPipe(ctx context.Context, produce producer) *pipe {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	p := &pipe{reader, cancel, make(chan struct{})}
	go func() {
		var err error
		defer close(p.done)
		defer func() { writer.CloseWithError(err) }()
		defer recoverInto(&err)
		err = produce(ctx, writer)
	}()
	return p
}

// Close stops the producer, and waits for it.
func (p *pipe) Close() error {
	p.cancel()
	p.CloseWithError(context.Canceled)
	<-p.done
	return nil
}

// stream sends what produce writes. If that fails once the status has left, the connection is cut without the last
// chunk, which every HTTP client reports. Fiber's stream writer and its compression would both end the body cleanly.
func (s *server) stream(c *fiber.Ctx, produce producer) error {
	body := startPipe(c.UserContext(), produce)
	held, err := io.ReadAll(io.LimitReader(body, heldBytes))
	if err != nil || len(held) < heldBytes {
		body.Close()
		c.Response().SetBodyRaw(held)
		return err
	}
	path, zip := strings.Clone(c.Path()), agreeOnGzip(c)
	c.Response().SetBodyStream(startPipe(c.UserContext(), func(ctx context.Context, w io.Writer) (err error) {
		defer func() { s.report(path, err) }()
		defer body.Close()
		defer context.AfterFunc(ctx, body.cancel)()
		if zip {
			zipper, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for an unknown level
			defer func() {
				if err == nil {
					err = zipper.Close()
				}
			}()
			w = zipper
		}
		if _, err = w.Write(held); err == nil {
			_, err = io.Copy(w, body)
		}
		return err
	}), -1)
	return nil
}

// agreeOnGzip reports whether the answer is text that the client takes compressed, and if so announces that it is.
func agreeOnGzip(c *fiber.Ctx) bool {
	header := &c.Response().Header
	kind := string(header.ContentType())
	if len(header.ContentEncoding()) > 0 || !strings.HasPrefix(kind, "text/") && !strings.Contains(kind, "json") && !strings.Contains(kind, "javascript") {
		return false
	}
	c.Vary(fiber.HeaderAcceptEncoding)
	if c.Get(fiber.HeaderAcceptEncoding) == "" || c.AcceptsEncodings("gzip") == "" {
		return false
	}
	header.SetContentEncoding("gzip")
	return true
}

// compress serves the answers that are not streamed.
func compress(c *fiber.Ctx) error {
	err := c.Next()
	if response := c.Response(); err == nil && !response.IsBodyStream() && len(response.Body()) >= compressFrom && agreeOnGzip(c) {
		response.SetBodyRaw(fasthttp.AppendGzipBytesLevel(nil, response.Body(), fasthttp.CompressBestSpeed))
	}
	return err
}

// unchanged tags the answer to a GET with all that decides it besides its URL. If the client has that version, it
// sets the status and reports true.
func (s *server) unchanged(c *fiber.Ctx, version string) bool {
	if c.Method() == fiber.MethodPost {
		return false
	}
	digest := sha256.Sum256([]byte(s.instance + version))
	tag := fmt.Sprintf(`"%x"`, digest[:12])
	c.Set(fiber.HeaderETag, "W/"+tag) // weak, as it stands for the compressed form too
	c.Set(fiber.HeaderCacheControl, "no-cache")
	if !strings.Contains(c.Get(fiber.HeaderIfNoneMatch), tag) {
		return false
	}
	c.Status(fiber.StatusNotModified)
	return true
}

// sendSmall sends an answer that is its own version.
func (s *server) sendSmall(c *fiber.Ctx, body []byte) error {
	if s.unchanged(c, string(body)) {
		return nil
	}
	return c.Send(body)
}

func (s *server) sendJSON(c *fiber.Ctx, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.sendSmall(c.Type("json"), body)
}

package web

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"
)

// compressFrom is the smallest body that is compressed. Less than this fits in one packet anyway.
const compressFrom = 1400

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

// compress applies gzip to answers that are not streamed. Streamed ones compress themselves.
func compress(c *fiber.Ctx) error {
	err := c.Next()
	if response := c.Response(); err == nil && !response.IsBodyStream() && len(response.Body()) >= compressFrom && agreeOnGzip(c) {
		response.SetBodyRaw(fasthttp.AppendGzipBytesLevel(nil, response.Body(), fasthttp.CompressBestSpeed))
	}
	return err
}

// unchanged sets an ETag from version, which must cover all that decides the answer besides its URL. If the client has
// that ETag already, it sets the status 304 and reports true.
func (s *server) unchanged(c *fiber.Ctx, version string) bool {
	if c.Method() == fiber.MethodPost {
		return false
	}
	digest := sha256.Sum256([]byte(s.instance + version))
	tag := fmt.Sprintf(`"%x"`, digest[:12])
	c.Set(fiber.HeaderETag, "W/"+tag) // The tag is weak because it also stands for the compressed form.
	c.Set(fiber.HeaderCacheControl, "no-cache")
	if !strings.Contains(c.Get(fiber.HeaderIfNoneMatch), tag) {
		return false
	}
	c.Status(fiber.StatusNotModified)
	return true
}

// sendSmall sends a body with an ETag that is made from the body itself.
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

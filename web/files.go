package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"path"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"isotach/query"
	"isotach/query/files"
	"isotach/query/request"
)

func (s *server) planFiles(c *fiber.Ctx, p *parameters, content bool) (query.Result, error) {
	var asked request.FileRequest
	if err := p.fill(c, &asked); err != nil {
		return nil, err
	}
	asked.Dataset, asked.Content = p.dataset, content
	return s.engine.PlanFiles(c.UserContext(), &asked)
}

func (s *server) files(c *fiber.Ctx) error {
	p := parametersOf(c)
	f, err := takeFormat(c, p, p.dataset+"-files")
	if err != nil {
		return err
	}
	list, err := s.planFiles(c, p, false)
	if err != nil {
		return err
	}
	return s.sendResult(c, f, list)
}

// file sends a file as a download of no known type, whatever its name, so that no browser shows or runs it.
func (s *server) file(c *fiber.Ctx) error {
	result, err := s.planFiles(c, parametersOf(c), true)
	if err != nil {
		return err
	}
	f := result.(*files.Content)
	tag := fmt.Sprintf(`"%x-%d"`, f.Digest, f.Time)
	from, size := int64(0), f.Size
	// A range that cannot be met is ignored, as HTTP allows.
	first, last, err := fasthttp.ParseByteRange(c.Request().Header.Peek(fiber.HeaderRange), int(f.Size))
	if c.Get(fiber.HeaderIfNoneMatch) == tag {
		c.Status(fiber.StatusNotModified)
		size = 0
	} else if err == nil && c.Get(fiber.HeaderIfRange, tag) == tag {
		from, size = int64(first), int64(last-first+1)
		c.Status(fiber.StatusPartialContent).Response().Header.SetContentRange(first, last, int(f.Size))
	}
	c.Set(fiber.HeaderContentType, fiber.MIMEOctetStream)
	err = s.stream(c, func(ctx context.Context, w io.Writer) error {
		content := f.Open(ctx)
		_, err := content.Seek(from, io.SeekStart)
		if err == nil {
			_, err = io.CopyBuffer(w, io.LimitReader(content, size), make([]byte, heldBytes))
		}
		return err
	})
	if err != nil {
		return err
	}
	c.Response().Header.SetContentLength(int(size))
	name := cmp.Or(f.Name, path.Base(f.Path)+f.Time.UTC().Format("-20060102T150405Z"))
	c.Set(fiber.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	c.Set(fiber.HeaderContentSecurityPolicy, "sandbox; default-src 'none'")
	c.Set(fiber.HeaderETag, tag)
	c.Set(fiber.HeaderCacheControl, "no-cache")
	c.Set(fiber.HeaderAcceptRanges, "bytes")
	c.Set("Isotach-Time", f.Time.String())
	return nil
}

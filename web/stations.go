package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"path"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"isotach/fault"
	"isotach/query"
	"isotach/query/files"
	"isotach/query/request"
	"isotach/station"
	"isotach/store"
)

func (s *server) mountStations(dataset fiber.Router) {
	dataset.Get("/elements", s.elements)
	dataset.Get("/stations", s.reports).Post("/stations", s.reports)
	dataset.Get("/files", s.files)
	dataset.Get("/file", s.file)
}

// fill sets a request's keys from the body of a POST, or else from the parameters that are left.
func (p *parameters) fill(c *fiber.Ctx, asked any) error {
	if c.Method() != fiber.MethodPost {
		return cmp.Or(p.err, request.SetKeysFromText(asked, p.values))
	}
	return cmp.Or(p.end(), request.SetKeys(asked, bodyOf(c)))
}

func (s *server) elements(c *fiber.Ctx) error {
	p := parametersOf(c)
	if err := p.end(); err != nil {
		return err
	}
	snapshot, err := s.store.Snapshot(c.UserContext(), p.dataset, 0)
	if err != nil {
		return err
	}
	if err := snapshot.Require(store.Stations); err != nil {
		return err
	}
	schema := snapshot.Stations()
	return s.sendJSON(c, fiber.Map{"levels": schema.Levels, "elements": append([]station.Element{}, schema.Elements...)})
}

func (s *server) reports(c *fiber.Ctx) error {
	p := parametersOf(c)
	var asked request.StationRequest
	f, err := takeFormat(c, p, p.dataset)
	if err = cmp.Or(err, p.fill(c, &asked)); err != nil {
		return err
	}
	asked.Dataset = p.dataset
	plan, err := s.engine.PlanReports(c.UserContext(), &asked)
	if err != nil {
		return err
	}
	rows, err := plan.Rows(c.UserContext())
	if err = cmp.Or(err, f.checkRows(rows, plan.Schema())); err != nil {
		return err
	}
	return s.sendResult(c, f, plan)
}

func (f format) checkRows(rows int64, schema *arrow.Schema) error {
	if f.checkSize(rows, schema.NumFields()) == nil {
		return nil
	}
	return fault.TooLarge.Keyf("format", "the result has more than the %d values that %s may have; use %s, or select less", f.maxCells, f.name, f.instead)
}

// sendResult streams a table, and checks the format's limit as it goes, since the number of rows may not be known before.
func (s *server) sendResult(c *fiber.Ctx, f format, result query.Result) error {
	schema := result.Schema()
	if commit, _ := schema.Metadata().GetValue(request.SnapshotKey); s.unchanged(c, commit) {
		return nil
	}
	return s.stream(c, func(ctx context.Context, w io.Writer) error {
		encoder, err := f.encoder(ctx, w, schema)
		if err != nil {
			return err
		}
		var rows int64
		err = result.Stream(ctx, func(batch arrow.RecordBatch) error {
			rows += batch.NumRows()
			if err := f.checkRows(rows, schema); err != nil {
				return err
			}
			return encoder.Write(batch)
		})
		if err != nil {
			return err
		}
		return encoder.Close()
	})
}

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
	} else if err == nil && first <= last && c.Get(fiber.HeaderIfRange, tag) == tag {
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

package web

import (
	"cmp"
	"context"
	"io"
	"mime"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"
	"github.com/gofiber/fiber/v2"

	"isotach/export/parquetfile"
	"isotach/fault"
	"isotach/internal/admission"
	"isotach/internal/render"
)

const parquet render.Format = "parquet"

// format is a way to send a result.
type format struct {
	name                 render.Format
	mediaType, extension string
	// maxCells is the limit on rows times columns, or 0 for none. instead names what the error suggests for a larger result.
	maxCells int64
	instead  string
}

var formats = []format{
	{render.JSON, fiber.MIMEApplicationJSON, ".json", 1 << 24, "format=parquet or format=arrow"},
	{render.CSV, "text/csv; charset=utf-8", ".csv", 1 << 27, "format=parquet or format=arrow"},
	{parquet, "application/vnd.apache.parquet", ".parquet", 1 << 34, "format=arrow, or the command isotach export"},
	{render.Arrow, "application/vnd.apache.arrow.stream", ".arrows", 0, ""},
}

// takeFormat reads format and download, and sets the headers that follow from them.
func takeFormat(c *fiber.Ctx, p *parameters, filename string) (format, error) {
	name := render.Format(cmp.Or(p.take("format"), string(render.JSON)))
	download, err := strconv.ParseBool(cmp.Or(p.take("download"), "false"))
	if err != nil {
		return format{}, fault.Invalid.Keyf("download", "is either true or false")
	}
	for _, f := range formats {
		if f.name != name {
			continue
		}
		if c.Set(fiber.HeaderContentType, f.mediaType); download {
			c.Set(fiber.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": filename + f.extension}))
		}
		return f, nil
	}
	return format{}, fault.Invalid.Keyf("format", "%q is not a format: there are json, csv, arrow and parquet", name)
}

func (f format) checkSize(rows int64, columns int) error {
	if f.maxCells == 0 || rows <= f.maxCells/int64(columns) {
		return nil
	}
	return fault.TooLarge.Keyf("format", "%s rows by %d columns are more than the %s values that %s may have; use %s, or select less with box, stride, lead or member",
		humanize.Comma(rows), columns, humanize.Comma(f.maxCells), f.name, f.instead)
}

func (f format) encoder(ctx context.Context, w io.Writer, schema *arrow.Schema) (render.Encoder, error) {
	if f.name != parquet {
		return render.New(f.name, w, schema)
	}
	fileSchema, err := parquetfile.NewSchema(schema)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(w, parquetfile.Magic)
	return &parquetEncoder{
		ctx: ctx, hold: admission.NewHold(ctx), groupBytes: min(rowGroupBytes, admission.Of(ctx).Limit()/8),
		w: w, schema: fileSchema, rows: fileSchema.NewRows(),
	}, err
}

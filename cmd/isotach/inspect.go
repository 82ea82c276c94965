package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach"
	"isotach/fault"
	"isotach/field"
	"isotach/ingest"
	"isotach/internal/render"
)

func init() {
	register("inspect", "List the variables, levels, members and leads in files, without storing them.", &inspectCommand{})
}

type inspectCommand struct {
	inputFlags
	JSON bool `help:"Print an array of objects, for scripts."`
}

func (*inspectCommand) Help() string {
	return `With the flags that choose, it lists what ingest would store. Of an address with an index, it fetches only headers.

Examples:

  isotach inspect gfs.t00z.pgrb2.0p25.f006
  isotach inspect --variables t,u,v --json downloads/era5.nc`
}

// Validate is called by kong.
func (*inspectCommand) Validate(parsed *kong.Context) error { return refuseEmptyFlags(parsed) }

func (c *inspectCommand) Run(ctx context.Context, parsed *kong.Context) error {
	options, err := c.options(typedIn(parsed))
	if err != nil {
		return err
	}
	var failed failures
	options.KeepGoing = failed.report
	contents, report, err := ingest.Inspect(ctx, c.Paths, options)
	if err != nil {
		return err
	}
	if len(contents) == 0 {
		return cmp.Or(failed.first, fault.Invalid).Errorf("no field or report could be read")
	}
	out, batch := printer{format: render.Table}, tabulate(contents)
	defer batch.Release()
	if c.JSON {
		out.format = render.JSON
	}
	err = out.print(func(to isotach.Receiver) error {
		if err := to.Start(batch.Schema()); err != nil {
			return err
		}
		return to.Write(batch)
	})
	for _, note := range report.Notes {
		fmt.Fprintln(os.Stderr, "note:", render.Printable(note))
	}
	return cmp.Or(err, failed.err("listed"))
}

// contentColumns give levels, members and leads as the flags take them.
var contentColumns = []struct {
	name string
	text func(*ingest.Content) string
}{
	{"name", func(c *ingest.Content) string { return c.Name }},
	{"full_name", func(c *ingest.Content) string {
		if c.IsElement {
			return ""
		}
		return c.FullName()
	}},
	{"long_name", func(c *ingest.Content) string { return c.LongName }},
	{"units", func(c *ingest.Content) string { return c.Units }},
	{"levels", func(c *ingest.Content) string {
		var texts []string
		for _, level := range c.Levels {
			texts = append(texts, level.String())
		}
		return strings.Join(texts, ",")
	}},
	{"members", func(c *ingest.Content) string { return field.RangesOf(c.Members).String() }},
	{"leads", func(c *ingest.Content) string { return field.RangesOf(c.Leads).String() }},
	{"runs", func(c *ingest.Content) string {
		if c.FirstRun == c.LastRun {
			return c.FirstRun.String()
		}
		return c.FirstRun.String() + ".." + c.LastRun.String()
	}},
	{"grid", func(c *ingest.Content) string { return strings.Join(c.Grids, "; ") }},
}

func tabulate(contents []*ingest.Content) arrow.RecordBatch {
	var columns []arrow.Field
	for _, column := range contentColumns {
		columns = append(columns, arrow.Field{Name: column.name, Type: arrow.BinaryTypes.String, Nullable: true})
	}
	table := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(append(columns, arrow.Field{Name: "count", Type: arrow.PrimitiveTypes.Int64}), nil))
	defer table.Release()
	for _, content := range contents {
		for i, column := range contentColumns {
			text := column.text(content)
			table.Field(i).(*array.StringBuilder).AppendValues([]string{text}, []bool{text != ""})
		}
		table.Field(len(contentColumns)).(*array.Int64Builder).Append(int64(content.Fields))
	}
	return table.NewRecordBatch()
}

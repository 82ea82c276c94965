package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach"
	"isotach/fault"
	"isotach/internal/render"
	"isotach/query/request"
)

func init() { register("files", "List stored files, or fetch one.", &filesCommand{}) }

type filesCommand struct {
	target
	Dataset  string `required:"" placeholder:"NAME" help:"A dataset of files."`
	Path     values `placeholder:"PATH" help:"A path such as FY4A/C012, or its first parts."`
	Time     values `placeholder:"TIME" help:"latest, a time, a list or a range FROM..TO."`
	Before   values `placeholder:"TIME" help:"The last file before this time."`
	After    values `placeholder:"TIME" help:"The first file after this time."`
	AsOf     values `placeholder:"TIME" help:"See only the files that were available by then."`
	Snapshot values `placeholder:"N|TAG" help:"Read the dataset as of this commit or tag."`
	Output   string `short:"o" env:"-" xor:"form" placeholder:"FILE" help:"Fetch the file, by default the latest, into a new file; - is standard output."`
	JSON     bool   `xor:"form" env:"-" help:"List as an array of objects, for scripts."`
}

func (*filesCommand) Help() string {
	return `Files are stored by isotach ingest --files.

Examples:

  isotach files --store data --dataset radar --time latest
  isotach files --store data --dataset radar --path Z9010 --output latest.bin
  isotach files --store data --dataset radar --path Z9010 --before 2027-01-31T12:00 --output - | decode`
}

func (c *filesCommand) Run(ctx context.Context) error {
	asked := &request.FileRequest{Dataset: c.Dataset, Content: c.Output != ""}
	err := setKeys(asked, map[string]values{
		"path": c.Path, "time": c.Time, "before": c.Before, "after": c.After, "as_of": c.AsOf, "snapshot": c.Snapshot,
	})
	if err != nil {
		return err
	}
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	fetch := func(to isotach.Receiver) error { return b.Files(ctx, asked, to) }
	switch {
	case c.Output == "-" && isTerminal(os.Stdout):
		return fault.Invalid.Errorf("the file may not be text: redirect the output, or name a file")
	case c.Output == "-":
		return fetch(contentWriter{os.Stdout})
	case c.Output != "":
		return saveNew(c.Output, fetch)
	case c.JSON:
		return (&printer{format: render.JSON}).print(fetch)
	}
	return (&printer{format: render.Table}).print(fetch)
}

// saveNew overwrites nothing, and leaves no part of a file behind.
func saveNew(path string, fetch func(isotach.Receiver) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fault.Invalid.Keyf("--output", "%w", err)
	}
	if err := errors.Join(fetch(contentWriter{file}), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// contentWriter is a receiver of a file's content.
type contentWriter struct{ to io.Writer }

func (contentWriter) Start(*arrow.Schema) error { return nil }

func (w contentWriter) Write(batch arrow.RecordBatch) error {
	if batch.NumRows() == 0 {
		return nil
	}
	_, err := w.to.Write(batch.Column(0).(*array.Binary).ValueBytes())
	return err
}

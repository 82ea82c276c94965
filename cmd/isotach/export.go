package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"isotach/export"
	"isotach/export/bucket"
	"isotach/fault"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
)

func init() {
	register("export", "Write a request's result as Parquet, to a folder or a bucket.", &exportCommand{})
}

type exportCommand struct {
	target
	Request requestFlags `embed:""`

	To          string   `group:"Output" required:"" env:"-" placeholder:"FOLDER|URL" help:"A new or empty folder, or s3://bucket/prefix. With --server, a place that the gateway allows."`
	PartitionBy []string `group:"Output" placeholder:"KEY" help:"Make Hive partitions by dataset, run, run_date, member, level, lead_hours, valid_time, valid_date, point or area."`
	FileSize    string   `group:"Output" placeholder:"SIZE" help:"Keep files below this size. The default is 128MiB."`
	JSON        bool     `group:"Output" name:"json" help:"Print the outcome as JSON."`
}

func (*exportCommand) Help() string {
	return `The request is that of read. Nothing is ever overwritten, and the same command finishes an export that was interrupted.

Examples:

  isotach export --store data --dataset demo --variables t2m,tp --to out/surface
  isotach export --store data --dataset demo --variables t2m --run all --partition-by run,lead_hours --to out/t2m
  isotach export --store data --dataset demo --variables t2m --ensemble mean,std --to s3://lake/demo/spread`
}

// exporter is a backend's way to run an export to its end. It calls report several times a second.
type exporter interface {
	export(ctx context.Context, asked *query.Request, to string, options export.Options, report func(export.Progress)) (exported, error)
}

// exported is the outcome of an export.
type exported struct {
	To string `json:"to"`
	export.Progress
}

func (c *exportCommand) Run(ctx context.Context) error {
	asked, err := c.Request.parse()
	if err != nil {
		return err
	}
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()

	bar := progressBar{label: "exporting"}
	options := export.Options{PartitionBy: c.PartitionBy, FileSize: request.Text(c.FileSize)}
	outcome, err := b.export(ctx, asked, c.To, options, func(p export.Progress) { bar.set(p.RowsRead, p.RowsExpected) })
	bar.clear()
	switch kind := fault.KindOf(err); {
	case err != nil && outcome.To != "" && kind != fault.Conflict && kind != fault.Expired:
		return fmt.Errorf("the export to %s is unfinished, and the same command will carry on with it: %w", outcome.To, err)
	case err != nil:
		return err
	case c.JSON:
		return printJSON(outcome)
	}
	fmt.Printf("%s holds %s rows in %s, %s\n", outcome.To, humanize.Comma(outcome.Rows),
		english.Plural(int(outcome.Files), "file", ""), humanize.Bytes(uint64(outcome.Bytes)))
	if outcome.RowsKept > 0 {
		fmt.Printf("%s of them were there already, and all are of snapshot %v\n", humanize.Comma(outcome.RowsKept), outcome.Snapshot)
	}
	return nil
}

func openDestination(ctx context.Context, location string) (export.Destination, error) {
	switch {
	case location == "": // an unset shell variable must not mean the current folder
		return nil, fault.Invalid.Keyf("to", "the value is empty")
	case strings.Contains(location, "://") && !strings.HasPrefix(location, "file://"):
		return bucket.Open(ctx, location)
	}
	return export.Folder(strings.TrimPrefix(location, "file://"))
}

func (b *storeBackend) export(ctx context.Context, asked *query.Request, to string, options export.Options, report func(export.Progress)) (exported, error) {
	destination, err := openDestination(ctx, to)
	if err != nil {
		return exported{}, err
	}
	prepared, err := export.Prepare(ctx, b.Store, asked, destination, options)
	if err != nil {
		return exported{}, err
	}
	ended := make(chan error)
	go func() { ended <- prepared.Run(ctx) }()
	for {
		select {
		case err := <-ended:
			return exported{destination.String(), prepared.Progress()}, err
		case <-time.After(100 * time.Millisecond):
			report(prepared.Progress())
		}
	}
}

func (b gatewayBackend) export(ctx context.Context, asked *query.Request, to string, options export.Options, report func(export.Progress)) (exported, error) {
	started, err := b.StartExport(ctx, asked, to, options)
	if err != nil {
		return exported{}, err
	}
	if isTerminal(os.Stderr) {
		fmt.Fprintln(os.Stderr, "job", started.Job)
	}
	ended, err := b.AwaitExport(ctx, started.Job, func(status export.Status) { report(status.Progress) })
	if err != nil && ctx.Err() != nil {
		_, cancelErr := b.CancelExport(context.WithoutCancel(ctx), started.Job)
		err = errors.Join(ctx.Err(), cancelErr)
	}
	return exported{started.To, ended.Progress}, err
}

// exportFlags are those of serve that say where clients may export.
type exportFlags struct {
	ExportTo []string `placeholder:"FOLDER|URL" help:"Let clients export to this folder or s3://bucket/prefix, and below it. Repeat it for several. By default they may export nowhere."`
}

func (f exportFlags) startJobs(ctx context.Context, st *store.Store, log *slog.Logger) (*export.Jobs, error) {
	allowed := make([]export.Destination, len(f.ExportTo))
	for i, location := range f.ExportTo {
		var err error
		if allowed[i], err = openDestination(ctx, location); err != nil {
			return nil, fmt.Errorf("--export-%w", err)
		}
	}
	return export.NewJobs(st, allowed, log), nil
}

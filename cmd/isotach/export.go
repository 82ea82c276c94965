package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"isotach"
	"isotach/export"
	"isotach/fault"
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
	outcome, err := b.Export(ctx, asked, c.To, options, func(p export.Progress) { bar.set(p.RowsRead, p.RowsExpected) })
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

// exportFlags are those of serve that say where clients may export.
type exportFlags struct {
	ExportTo []string `placeholder:"FOLDER|URL" help:"Let clients export to this folder or s3://bucket/prefix, and below it. Repeat it for several. By default they may export nowhere."`
}

func (f exportFlags) startJobs(ctx context.Context, st *store.Store, log *slog.Logger) (*export.Jobs, error) {
	allowed := make([]export.Destination, len(f.ExportTo))
	for i, location := range f.ExportTo {
		var err error
		if allowed[i], err = isotach.OpenDestination(ctx, location); err != nil {
			return nil, fmt.Errorf("--export-%w", err)
		}
	}
	return export.NewJobs(st, allowed, log), nil
}

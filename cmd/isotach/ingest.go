package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest"
	"isotach/ingest/source"
	"isotach/store"
)

func init() { register("ingest", "Load GRIB files into a dataset, as one commit.", &ingestCommand{}) }

type ingestCommand struct {
	target
	Dataset   string   `required:"" placeholder:"NAME" help:"The dataset to load into. It is created on first use."`
	Analysis  bool     `help:"File each field under its valid time, at lead 0, as for ERA5 or radar."`
	Open      bool     `help:"Leave the runs open, because more of them is coming."`
	Replace   bool     `env:"-" help:"Let a field replace a different one with the same identity."`
	Layouts   string   `placeholder:"map,series" help:"The layouts that the dataset keeps. A new one keeps both."`
	KeepGoing bool     `help:"Store what can be read and report the rest. The exit status still shows a failure."`
	Published string   `placeholder:"WHEN" help:"When archived runs became available, for as_of: a time, or a delay after each run's start such as 6h."`
	Workers   int      `placeholder:"N" help:"The most fields to decode at once. The default is one for each core, as far as 1 GiB allows."`
	JSON      bool     `help:"Print the summary as JSON."`
	Paths     []string `arg:"" name:"path" sep:"none" help:"Files, folders, or - for standard input."`
}

func (*ingestCommand) Help() string {
	return `If any field cannot be read, nothing is stored. Runs are sealed unless they are plainly incomplete.

Examples:

  isotach ingest --store data --dataset gfs gfs.t00z.pgrb2.0p25.f*
  isotach ingest --store data --dataset era5 --analysis downloads/era5
  bzip2 -dc icon.grib2.bz2 | isotach ingest --server grpc://127.0.0.1:8815 --dataset icon --open -`
}

func (c *ingestCommand) writeOptions() (options store.WriteOptions, err error) {
	options = store.WriteOptions{Analysis: c.Analysis, Replace: c.Replace}
	if c.Layouts != "" {
		if options.Layouts, err = store.ParseLayouts(c.Layouts); err != nil {
			return options, err
		}
	}
	if c.Published == "" {
		return options, nil
	}
	if options.Available, err = field.ParseTime(c.Published); err == nil {
		return options, nil
	}
	// The upper bound keeps a mistyped date from passing as a number of hours.
	if options.PublishedAfter, err = field.ParseSeconds(c.Published); err != nil || options.PublishedAfter <= 0 || options.PublishedAfter > 1000*field.Day {
		return options, fault.Invalid.Keyf("--published", "%q is neither a time, such as 2027-01-31T18:30, nor a delay between 1s and 1000d, such as 6h30m", c.Published)
	}
	return options, nil
}

func (c *ingestCommand) Run(ctx context.Context) error {
	started := time.Now()
	options, err := c.writeOptions()
	if err != nil {
		return err
	}
	if c.Workers < 0 || c.Workers > 1024 {
		return fault.Invalid.Keyf("--workers", "%d is not between 1 and 1024", c.Workers)
	}
	b, err := c.open(ctx, createIfMissing)
	if err != nil {
		return err
	}
	defer b.Close()
	w, err := b.Begin(ctx, c.Dataset, options)
	if err != nil {
		return err
	}
	defer w.Abort(ctx) //nolint:errcheck // what a failed abort leaves is never visible, and is swept later

	report, failure, err := c.read(ctx, w)
	if err != nil {
		return fmt.Errorf("%w\nNothing was stored", err)
	}
	sealing := store.SealComplete
	if c.Open {
		sealing = store.SealNone
	}
	bar := &progressBar{label: "building series"}
	receipt, err := w.Commit(ctx, sealing, bar.set)
	bar.clear()
	if err != nil {
		return fmt.Errorf("storing %s: %w", abridge(c.Paths, 3), err)
	}
	if err := c.summarise(report, receipt, time.Since(started)); err != nil || failure == "" {
		return err
	}
	return failure.Errorf("%s; the rest is stored", count(report.Failures, "failure"))
}

// read also returns the kind of the first failure that --keep-going passed over.
func (c *ingestCommand) read(ctx context.Context, sink ingest.Sink) (report ingest.Report, failure fault.Kind, err error) {
	executable, err := os.Executable()
	if err != nil {
		return report, "", err
	}
	bar := &progressBar{label: "reading", countsBytes: true}
	defer bar.clear()
	options := ingest.Options{
		Worker: []string{executable, workerName}, Workers: c.Workers, Stdin: os.Stdin, Settings: source.Settings{Analysis: c.Analysis}, Progress: bar.set,
	}
	if c.KeepGoing {
		options.KeepGoing = func(_ string, err error) {
			if failure == "" {
				failure = fault.KindOf(err)
			}
			bar.clear()
			fmt.Fprintln(os.Stderr, "isotach:", err)
		}
	}
	report, err = ingest.Files(ctx, c.Paths, sink, options)
	if err == nil && report.Fields == 0 {
		err = failure.Errorf("no field could be read")
	}
	return report, failure, err
}

func (c *ingestCommand) summarise(report ingest.Report, receipt store.Receipt, took time.Duration) error {
	if c.JSON {
		return printJSON(struct {
			store.Receipt
			Read ingest.Report `json:"read"`
		}{receipt, report})
	}
	fmt.Printf("read %s from %s (%s) in %.1f s\n",
		count(report.Fields, "field"), count(report.Files, "file"), humanize.Bytes(uint64(report.Bytes)), took.Seconds())
	if len(report.Skipped) > 0 {
		fmt.Printf("skipped as hidden, an index or no plain file: %s\n", abridge(report.Skipped, 3))
	}
	fmt.Printf("variables: %s\n", abridge(receipt.Variables, 12))
	printReceipt(os.Stdout, c.Dataset, receipt)
	return nil
}

// abridge lists the first few items and counts the others.
func abridge(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest"
	"isotach/ingest/source"
	"isotach/internal/render"
	"isotach/store"
)

func init() {
	register("ingest", "Load GRIB, NetCDF, MICAPS, station reports or any files into a dataset, as one commit.", &ingestCommand{})
}

type ingestCommand struct {
	target
	Dataset     string   `required:"" placeholder:"NAME" help:"The dataset to load into. It is created on first use."`
	Analysis    bool     `help:"File each field under its valid time, at lead 0, as for ERA5 or radar."`
	Open        bool     `help:"Leave the runs open, because more of them is coming."`
	Replace     bool     `env:"-" help:"Let a field replace a different one with the same identity."`
	Layouts     string   `placeholder:"map,series" help:"The layouts that the dataset keeps. A new one keeps both."`
	KeepGoing   bool     `help:"Store what can be read and report the rest. The exit status still shows a failure."`
	Published   string   `placeholder:"WHEN" help:"When archived runs became available, for as_of: a time, or a delay after each run's start such as 6h."`
	Workers     int      `placeholder:"N" help:"The most fields to decode at once. The default is one for each core, as far as 1 GiB allows."`
	Split       []string `enum:"grid,centre" placeholder:"grid,centre" help:"Add the grid or the centre to each variable's full name, for input that mixes them."`
	MaxUnpacked string   `default:"4GiB" placeholder:"SIZE" help:"The most that one compressed file or archive may unpack to."`
	Files       bool     `env:"-" help:"Store the files byte for byte, such as radar or satellite data, by the time in their names."`
	Path        string   `env:"-" placeholder:"PATH" help:"With --files, the path to store them under. The default is each one's folder."`
	JSON        bool     `help:"Print the summary as JSON."`
	Unsaid      unsaid   `embed:"" group:"What files leave unsaid"`
	Watching    watching `embed:"" group:"Watching"`
	Paths       []string `arg:"" name:"path" sep:"none" help:"Files, folders, or - for standard input."`
}

func (*ingestCommand) Help() string {
	return `If any field cannot be read, nothing is stored. Runs are sealed unless they are plainly incomplete.

Examples:

  isotach ingest --store data --dataset gfs gfs.t00z.pgrb2.0p25.f*
  isotach ingest --store data --dataset era5 --analysis downloads/era5
  isotach ingest --store data --dataset radar --files --timezone UTC downloads/radar
  isotach ingest --server grpc://127.0.0.1:8815 --dataset icon --watch incoming`
}

func (c *ingestCommand) writeOptions() (options store.WriteOptions, err error) {
	options = store.WriteOptions{Analysis: c.Analysis, Replace: c.Replace, KeepGoing: c.KeepGoing || c.Watching.Watch}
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

func (c *ingestCommand) Run(ctx context.Context, parsed *kong.Context) error {
	started, typed := time.Now(), typedIn(parsed)
	options, err := c.writeOptions()
	if err != nil {
		return err
	}
	reading, err := c.readOptions(typed)
	if err != nil {
		return err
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

	if c.Watching.Watch {
		// The write has shown that the dataset's name and the options will do.
		if err := w.Abort(ctx); err != nil {
			return err
		}
		dataset := watchedDataset{b, c.Dataset, options, store.SealKnown}
		if c.Open {
			dataset.sealing = store.SealNone
		}
		return c.watch(ctx, dataset, reading)
	}
	report, failure, err := c.read(ctx, w, reading)
	if err = cmp.Or(err, checkGridFlags(typed, report)); err != nil {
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
		return fmt.Errorf("storing %s: %w", fault.Abridge(c.Paths, ", ", 3), err)
	}
	for _, refusal := range receipt.Refused {
		warn(refusal.Err())
		failure, report.Failures = cmp.Or(failure, fault.Conflict), report.Failures+1
	}
	if err := c.summarise(report, receipt, time.Since(started)); err != nil || failure == "" {
		return err
	}
	return failure.Errorf("%s; the rest is stored", count(report.Failures, "failure"))
}

func (c *ingestCommand) readOptions(typed typedFlags) (options ingest.Options, err error) {
	if c.Workers < 0 || c.Workers > 1024 {
		return options, fault.Invalid.Keyf("--workers", "%d is not between 1 and 1024", c.Workers)
	}
	limit, err := humanize.ParseBytes(c.MaxUnpacked)
	if err != nil || limit == 0 || limit > math.MaxInt64 {
		return options, fault.Invalid.Keyf("--max-unpacked", "%q is not a size such as 20GiB", c.MaxUnpacked)
	}
	if c.Path != "" && !c.Files {
		return options, fault.Invalid.Keyf("--path", "it is only for --files")
	}
	executable, err := os.Executable()
	if err != nil {
		return options, err
	}
	options = ingest.Options{
		Worker: []string{executable, workerName}, Workers: c.Workers, Stdin: os.Stdin, MaxUnpacked: int64(limit),
		Split: ingest.Split{Centre: slices.Contains(c.Split, "centre"), Grid: slices.Contains(c.Split, "grid")},
	}
	if options.Settings, err = c.Unsaid.settings(); err != nil {
		return options, err
	}
	if !slices.Contains(typed, "--timezone") {
		options.Optional = source.TimezoneFlag
	}
	if options.Analysis, options.Dataset = c.Analysis, c.Dataset; c.Files {
		options.Opaque = &ingest.Naming{Path: c.Path, Roots: c.Paths, Settings: options.Settings}
	}
	return options, c.checkModes(typed, options.Settings)
}

// read also returns the kind of the first failure that --keep-going passed over.
func (c *ingestCommand) read(ctx context.Context, sink ingest.Sink, options ingest.Options) (report ingest.Report, failure fault.Kind, err error) {
	bar := &progressBar{label: "reading", countsBytes: true}
	defer bar.clear()
	options.Progress = bar.set
	if c.KeepGoing {
		options.KeepGoing = func(_ string, err error) {
			if failure == "" {
				failure = fault.KindOf(err)
			}
			bar.clear()
			warn(err)
		}
	}
	report, err = ingest.Files(ctx, c.Paths, sink, options)
	if err == nil && report.IsEmpty() {
		err = cmp.Or(failure, fault.Invalid).Errorf("no field, report or file could be read")
	}
	return report, failure, err
}

type summary struct {
	store.Receipt
	Read ingest.Report `json:"read"`
}

func (c *ingestCommand) summarise(report ingest.Report, receipt store.Receipt, took time.Duration) error {
	if c.JSON {
		return printJSON(summary{receipt, report})
	}
	what := count(report.Fields, "field") + " from "
	if report.Reports > 0 {
		what = count(report.Reports, "report") + " from "
	} else if report.Opaque > 0 {
		what = ""
	}
	fmt.Printf("read %s%s (%s) in %.1f s\n", what, count(report.Files, "file"), humanize.Bytes(uint64(report.Bytes)), took.Seconds())
	if len(report.Skipped) > 0 {
		fmt.Printf("skipped as hidden, an index, a document, a store or no plain file: %s\n", fault.Abridge(report.Skipped, ", ", 3))
	}
	printNotes(report.Notes)
	if label := map[store.Kind]string{"": "variables", store.Files: "paths"}[receipt.Kind]; label != "" && len(receipt.Variables) > 0 {
		fmt.Printf("%s: %s\n", label, fault.Abridge(receipt.Variables, ", ", 12))
	}
	printReceipt(os.Stdout, c.Dataset, receipt)
	if !c.Open && slices.ContainsFunc(receipt.Runs, func(run store.RunOutcome) bool { return !run.Sealed }) {
		fmt.Println(`if no more will come, "isotach seal" seals a run as it is; add --accept if the model has changed for good`)
	}
	if receipt.Commit == 1 && !c.Analysis && report.Fields > 0 && !report.HasLeads && len(receipt.Runs) > 1 {
		fmt.Println("each time became a run of a forecast, with lead 0 alone; to read along them by default, and sooner, ingest with --analysis")
	}
	return nil
}

// printNotes quotes files, whose text must not steer the terminal.
func printNotes(notes []string) {
	for _, note := range notes {
		fmt.Println("note:", render.Printable(note))
	}
}

// warn reports a failure that does not end the command. It quotes files, whose text must not steer the terminal.
func warn(err error) { fmt.Fprintln(os.Stderr, "isotach:", render.Printable(err.Error())) }

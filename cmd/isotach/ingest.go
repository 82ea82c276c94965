package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest"
	"isotach/internal/render"
	"isotach/store"
)

func init() {
	register("ingest", "Load GRIB, NetCDF, MICAPS, station reports or any files into a dataset, from disk or from servers.", &ingestCommand{})
}

type ingestCommand struct {
	target
	Dataset   string       `required:"" placeholder:"NAME" help:"The dataset to load into. It is created on first use."`
	Analysis  bool         `help:"File each field under its valid time, at lead 0, as for ERA5 or radar."`
	Open      bool         `help:"Leave the runs open, because more of them is coming."`
	Replace   bool         `env:"-" help:"Let a field replace a different one with the same identity."`
	Layouts   string       `placeholder:"map,series" help:"The layouts that the dataset keeps. A new one keeps both."`
	KeepGoing bool         `help:"Store what can be read and report the rest. The exit status still shows a failure."`
	Published string       `placeholder:"WHEN" help:"When archived runs became available, for as_of: a time, or a delay after each run's start such as 6h."`
	Split     []string     `enum:"grid,centre" placeholder:"grid,centre" help:"Add the grid or the centre to each variable's full name, for input that mixes them."`
	Files     bool         `env:"-" help:"Store the files byte for byte, such as radar or satellite data, by the time in their names."`
	Path      string       `env:"-" placeholder:"PATH" help:"With --files, the path to store them under. The default is each one's folder."`
	JSON      bool         `help:"Print the summary as JSON."`
	Runs      []string     `env:"-" placeholder:"FROM..TO/STEP" help:"The runs that fill {run} in a pattern, such as 2026-12-01..2026-12-31T18/6h. Each is a commit."`
	Share     ingest.Share `env:"-" placeholder:"K/N" help:"With --runs, take only the Kth of N equal shares of the runs, so that N machines can do a backfill."`
	inputFlags
	Watching watching `embed:"" group:"Watching"`
}

func (*ingestCommand) Help() string {
	return `If any field cannot be read, nothing is stored. Runs are sealed unless they are plainly incomplete.

Examples:

  isotach ingest --store data --dataset gfs gfs.t00z.pgrb2.0p25.f*
  isotach ingest --store data --dataset era5 --analysis downloads/era5
  isotach ingest --store data --dataset era5 --analysis era5.zarr
  isotach ingest --store data --dataset radar --files --timezone UTC downloads/radar
  isotach ingest --server grpc://127.0.0.1:8815 --dataset icon --watch incoming
  isotach ingest --store data --dataset gfs --variables t2m,tp --box -20,30,40,70 --leads 0..120h/3h \
      --runs 2026-12-01../6h 'https://host/gfs.{run:%Y%m%d}/{run:%H}/gfs.f{lead:03}'`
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
	if c.namesArchive() {
		return c.ingestArchive(ctx, typed, options, reading.Settings)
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

	if c.Watching.Watch || len(c.Runs) > 0 {
		// This write only checked the dataset's name and the options. A watch or a backfill begins its own writes.
		if err := w.Abort(ctx); err != nil {
			return err
		}
		dataset := watchedDataset{b, c.Dataset, options, c.Open}
		if len(c.Runs) > 0 {
			return c.backfill(ctx, dataset, reading)
		}
		return c.watch(ctx, dataset, reading)
	}
	var failed failures
	report, err := c.read(ctx, w, reading, &failed)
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
		return fmt.Errorf("storing %s: %w", fault.Abridge(redacted(c.Paths), ", ", 3), err)
	}
	for _, refusal := range receipt.Refused {
		failed.report("", refusal.Err())
	}
	report.Failures = failed.count
	return cmp.Or(c.summarise(report, receipt, time.Since(started)), failed.err("stored"))
}

func (c *ingestCommand) readOptions(typed typedFlags) (options ingest.Options, err error) {
	if c.Path != "" && !c.Files {
		return options, fault.Invalid.Keyf("--path", "it is only for --files")
	}
	if options, err = c.options(typed); err != nil {
		return options, err
	}
	options.Split = ingest.Split{Centre: slices.Contains(c.Split, "centre"), Grid: slices.Contains(c.Split, "grid")}
	if options.Analysis, options.Dataset = c.Analysis, c.Dataset; c.Files {
		options.Opaque = &ingest.Naming{Path: c.Path, Roots: c.Paths, Settings: options.Settings}
	}
	return options, c.checkModes(typed, options.Settings)
}

func (c *ingestCommand) read(ctx context.Context, sink ingest.Sink, options ingest.Options, failed *failures) (report ingest.Report, err error) {
	bar := &progressBar{label: "reading", countsBytes: true}
	defer bar.clear()
	options.Progress = bar.set
	if c.KeepGoing {
		options.KeepGoing = func(path string, err error) {
			bar.clear()
			failed.report(path, err)
		}
	}
	report, err = ingest.Files(ctx, c.Paths, sink, options)
	if err == nil && report.IsEmpty() {
		err = cmp.Or(failed.first, fault.Invalid).Errorf("no field, report or file could be read")
	}
	return report, err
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

// printNotes escapes control characters, since notes quote text from files.
func printNotes(notes []string) {
	for _, note := range notes {
		fmt.Println("note:", render.Printable(note))
	}
}

// warn reports a failure that does not end the command. It escapes control characters, since errors quote text from files.
func warn(err error) { fmt.Fprintln(os.Stderr, "isotach:", render.Printable(err.Error())) }

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"isotach"
	"isotach/fault"
	"isotach/field"
	"isotach/ingest"
	"isotach/query/catalog"
	"isotach/store"
)

// watching holds the flags of --watch.
type watching struct {
	Watch     bool          `help:"Take files from the folders as they finish arriving, until stopped."`
	Settle    time.Duration `default:"5s" help:"How long a file must stay unchanged before it is taken."`
	SealAfter time.Duration `default:"30m" help:"Seal a run that lacks nothing once it has had nothing new for this long; 0 for never."`
	SealLead  string        `placeholder:"SPAN" help:"The model's last lead, such as 240h. Only --seal-after seals a run that does not reach it."`
	State     string        `placeholder:"FILE" help:"Where to remember what has been stored. The default is in the user's cache folder."`
}

func (c *ingestCommand) watchOptions(reading ingest.Options) (options ingest.WatchOptions, err error) {
	flags := c.Watching
	options = ingest.WatchOptions{Options: reading, State: flags.State, Settle: flags.Settle}
	if flags.Settle < 0 || flags.SealAfter < 0 {
		return options, fault.Invalid.Errorf("--settle and --seal-after cannot be negative")
	}
	if !c.Open {
		options.SealAfter = flags.SealAfter
	}
	if options.State != "" {
		return options, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return options, fault.Invalid.Keyf("--state", "name a file, since there is no cache folder: %w", err)
	}
	words := []string{c.Server, c.Dataset, fmt.Sprint(c.Files, c.Path, c.Unsaid.Variables)}
	for _, place := range append([]string{c.Store}, c.Paths...) {
		if absolute, err := filepath.Abs(place); err == nil && place != "" && !strings.Contains(place, "://") {
			place = absolute
		}
		words = append(words, place)
	}
	options.State = filepath.Join(cache, "isotach", fmt.Sprintf("watch-%s-%016x.jsonl", c.Dataset, xxh3.HashString(strings.Join(words, "\x00"))))
	return options, nil
}

func (c *ingestCommand) watch(ctx context.Context, dataset watchedDataset, reading ingest.Options) error {
	options, err := c.watchOptions(reading)
	if lead := optional(&err, "--seal-lead", c.Watching.SealLead, parseSpan); lead != nil {
		dataset.options.SealLead = *lead
	}
	if err != nil {
		return err
	}
	var first fault.Kind
	failures := 0
	options.KeepGoing = func(_ string, err error) {
		first, failures = cmp.Or(first, fault.KindOf(err)), failures+1
		warn(err)
	}
	options.Delayed = func(err error) { warn(fmt.Errorf("%w; trying again", err)) }
	options.Warn = func(err error) { warn(fmt.Errorf("so far, %w", err)) }
	options.Committed = func(report ingest.Report, receipt store.Receipt) {
		switch {
		case c.JSON:
			_ = json.NewEncoder(os.Stdout).Encode(summary{receipt, report}) // a reader that has gone must not stop the work
		case report.Files == 0:
			printOutcomes(os.Stdout, receipt.Runs)
		default:
			fmt.Printf("%s read %s\n", field.TimeOf(time.Now()), count(report.Files, "file"))
			printNotes(report.Notes)
			printReceipt(os.Stdout, c.Dataset, receipt)
		}
	}
	if err := ingest.Watch(ctx, c.Paths, dataset, options); err != nil || failures == 0 {
		return err
	}
	return first.Errorf("%s; the rest is stored", count(failures, "failure"))
}

// watchedDataset implements ingest.Dataset.
type watchedDataset struct {
	backend isotach.Client
	name    string
	options store.WriteOptions
	sealing store.Sealing
}

func (d watchedDataset) Write(ctx context.Context, fill func(ingest.FullSink) error) (store.Receipt, error) {
	w, err := d.backend.Begin(ctx, d.name, d.options)
	if err != nil {
		return store.Receipt{}, err
	}
	defer w.Abort(ctx) //nolint:errcheck // what a failed abort leaves is never visible, and is swept later
	if err := fill(w); err != nil {
		return store.Receipt{}, err
	}
	return w.Commit(ctx, d.sealing, nil)
}

func (d watchedDataset) Seal(ctx context.Context, run field.Time) (store.Receipt, error) {
	return d.backend.SealBy(ctx, d.name, []field.Time{run}, store.SealComplete)
}

func (d watchedDataset) Commit(ctx context.Context) (int64, error) {
	var commit newestCommit
	err := d.backend.List(ctx, catalog.Listing{List: "datasets", Dataset: d.name}, &commit)
	if fault.KindOf(err) == fault.NotFound {
		return 0, nil
	}
	return int64(commit), err
}

// newestCommit is a receiver of a dataset's row in the list of datasets.
type newestCommit int64

func (*newestCommit) Start(*arrow.Schema) error { return nil }

func (n *newestCommit) Write(batch arrow.RecordBatch) error {
	if column, ok := batch.Column(batch.Schema().FieldIndices("snapshot")[0]).(*array.Int64); ok && column.Len() > 0 {
		*n = newestCommit(column.Value(0))
	}
	return nil
}

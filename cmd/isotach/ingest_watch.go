package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
	Watch     bool          `help:"Take files as they finish arriving in the folders, or with --runs at the source, until stopped."`
	Settle    time.Duration `default:"5s" help:"How long a file must stay unchanged before it is taken."`
	SealAfter time.Duration `default:"30m" help:"Seal a run that lacks nothing once it has had nothing new for this long; 0 for never."`
	SealLead  string        `placeholder:"SPAN" help:"The model's last lead, such as 240h. Only --seal-after seals a run that does not reach it."`
	Poll      time.Duration `default:"1m" help:"With --runs, how often to look for new files."`
	GiveUp    time.Duration `default:"24h" help:"With --runs, how long after its start a run is still looked for."`
	State     string        `placeholder:"FILE" help:"Where to remember what has been stored. The default is in the user's cache folder."`
}

// statePath names the default state after what is read and where it goes.
func (c *ingestCommand) statePath() (string, error) {
	if c.Watching.State != "" {
		return c.Watching.State, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fault.Invalid.Keyf("--state", "name a file, since there is no cache folder: %w", err)
	}
	choice := c.Choosing
	words := slices.Concat([]string{c.Server, c.Dataset, fmt.Sprint(c.Files, c.Path, choice.Variables) + choice.Box}, choice.Levels, choice.Members, choice.Leads)
	for _, place := range append([]string{c.Store}, c.Paths...) {
		if absolute, err := filepath.Abs(place); err == nil && place != "" && !strings.Contains(place, "://") {
			place = absolute
		}
		words = append(words, place)
	}
	if c.Share.Of > 1 {
		words = append(words, fmt.Sprint(c.Share))
	}
	// A backfill may run beside a watch of the same source.
	kind := map[bool]string{true: "watch", false: "backfill"}[c.Watching.Watch]
	return filepath.Join(cache, "isotach", fmt.Sprintf("%s-%s-%016x.jsonl", kind, c.Dataset, xxh3.HashString(strings.Join(words, "\x00")))), nil
}

func (c *ingestCommand) tracking() (t ingest.Tracking, err error) {
	if c.Watching.Settle < 0 || c.Watching.SealAfter < 0 {
		return t, fault.Invalid.Errorf("--settle and --seal-after cannot be negative")
	}
	t.Delayed = func(err error) { warn(fmt.Errorf("%w; trying again", err)) }
	t.Warn = func(err error) { warn(fmt.Errorf("so far, %w", err)) }
	t.Committed = func(report ingest.Report, receipt store.Receipt) {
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
	t.State, err = c.statePath()
	return t, err
}

func (c *ingestCommand) watch(ctx context.Context, dataset watchedDataset, reading ingest.Options) (err error) {
	options := ingest.WatchOptions{Options: reading, Settle: c.Watching.Settle}
	if !c.Open {
		options.SealAfter = c.Watching.SealAfter
	}
	options.Tracking, err = c.tracking()
	if lead := optional(&err, "--seal-lead", c.Watching.SealLead, parseSpan); lead != nil {
		dataset.options.SealLead = *lead
	}
	if err != nil {
		return err
	}
	var failed failures
	options.KeepGoing = failed.report
	err = ingest.Watch(ctx, c.Paths, dataset, options)
	return cmp.Or(err, failed.err("stored"))
}

// watchedDataset implements ingest.Dataset.
type watchedDataset struct {
	backend isotach.Client
	name    string
	options store.WriteOptions
	// isOpen is set if no run is to be sealed.
	isOpen bool
}

func (d watchedDataset) Write(ctx context.Context, fill func(ingest.FullSink) (store.Sealing, error)) (store.Receipt, error) {
	w, err := d.backend.Begin(ctx, d.name, d.options)
	if err != nil {
		return store.Receipt{}, err
	}
	defer w.Abort(ctx) //nolint:errcheck // what a failed abort leaves is never visible, and is swept later
	sealing, err := fill(w)
	if err != nil {
		return store.Receipt{}, err
	}
	if d.isOpen {
		sealing = store.SealNone
	}
	return w.Commit(ctx, sealing, nil)
}

func (d watchedDataset) Seal(ctx context.Context, run field.Time) (store.Receipt, error) {
	if d.isOpen {
		return store.Receipt{}, nil
	}
	return d.backend.SealBy(ctx, d.name, []field.Time{run}, store.SealComplete)
}

func (d watchedDataset) Runs(ctx context.Context) ([]field.Time, error) {
	runs := runSet{}
	err := d.backend.List(ctx, catalog.Listing{List: "runs", Dataset: d.name}, runs)
	if fault.KindOf(err) == fault.NotFound {
		return nil, nil
	}
	return runs.times(), err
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

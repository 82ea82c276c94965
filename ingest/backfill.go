package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/remote"
	"isotach/store"
)

// BackfillOptions says which runs to ingest. All its callbacks except KeepGoing must be set. They are called on the
// goroutine of Backfill.
type BackfillOptions struct {
	Options
	Tracking
	Runs field.Ranges[field.Time]
	// Share, if set, limits this process to its part of Runs, such as every eighth run.
	Share Share
	// Again also reads the files that the state file lists as stored.
	Again bool
	// Lacking is called with an error for each file of a run that the source lacks, and the number of files expected.
	Lacking func(run field.Time, lacking []error, of int)
	// Follow, if set, waits for the runs that are still to come.
	Follow *Following
}

// Outcome counts the runs of a backfill.
type Outcome struct {
	// Whole counts the runs that had all their files, and Earlier those that a previous backfill had completed. Partial
	// runs lack some files, and Absent runs lack all.
	Whole, Earlier, Partial, Absent int
}

// Backfill ingests the files that patterns name, with a commit for each run, oldest first.
func Backfill(ctx context.Context, paths []string, dataset Dataset, opts BackfillOptions) (Outcome, error) {
	hasRuns := func(r field.Range[field.Time]) bool {
		return r.To != field.MaxTime || r.From <= field.TimeOf(time.Now())
	}
	if opts.Follow == nil && !slices.ContainsFunc(opts.Runs, hasRuns) {
		return Outcome{}, fault.NotFound.Keyf("--runs", "none of them has started yet: add --watch to wait for them")
	}
	opts.Runs = opts.Share.of(opts.Runs)
	b := &backfill{opts: opts, dataset: dataset, flags: newFlagUse(opts.Settings), told: warned{}}
	var err error
	if b.patterns, err = parsePatterns(paths, opts.Choice, true); err != nil {
		return Outcome{}, err
	}
	if b.settings, err = json.Marshal([]any{opts.Settings, opts.Split, paths}); err != nil {
		return Outcome{}, err
	}
	if b.journal, err = openJournalOf(ctx, dataset, opts.State); err != nil {
		return Outcome{}, err
	}
	defer b.journal.close()
	if opts.Again {
		clear(b.journal.stored)
	}
	b.isOnTrial = len(b.journal.stored) == 0
	b.pipeline = newPipeline(opts.Options)
	defer func() { b.pipeline.close() }()
	if opts.Follow != nil {
		err = b.follow(ctx)
	} else {
		err = b.fill(ctx)
	}
	return b.outcome, err
}

type backfill struct {
	opts     BackfillOptions
	dataset  Dataset
	patterns patterns
	pipeline *pipeline
	journal  *journal
	// settings is part of every version, since other flags would store something else of the same file.
	settings []byte
	flags    *flagUse
	told     warned
	// isOnTrial is set until a complete run has shown that the flags suit the source.
	isOnTrial bool
	outcome   Outcome
}

// version returns the journal's key for a complete run, for a stored file of an incomplete run, or for a heldRun.
func (b *backfill) version(of any) version { return versionOf(string(b.settings), of) }

// heldRun records in the journal that the files of a run were stored under that same run time, which is not so with
// --analysis, for example. Only for such a run does its absence from the dataset prove that it was removed.
type heldRun struct{ field.Time }

func (r heldRun) String() string { return "held " + r.Time.String() }

func (b *backfill) fill(ctx context.Context) error {
	ranges := slices.Clone(b.opts.Runs)
	for i := range ranges {
		if ranges[i].To == field.MaxTime {
			ranges[i].To = field.TimeOf(time.Now())
		}
	}
	runs, err := runsBetween(ranges, field.MinTime, field.MaxTime)
	if err == nil {
		err = b.forgetRemoved(ctx, runs)
	}
	if err != nil {
		return err
	}
	return b.takeAll(ctx, runs)
}

// forgetRemoved drops from the journal the runs that have since been removed from the dataset, so that they are read again.
func (b *backfill) forgetRemoved(ctx context.Context, runs []field.Time) error {
	if len(b.journal.stored) == 0 {
		return nil
	}
	held, err := b.dataset.Runs(ctx)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if _, isHeld := slices.BinarySearch(held, run); !isHeld && b.journal.stored[b.version(heldRun{run})] {
			delete(b.journal.stored, b.version(heldRun{run}))
			delete(b.journal.stored, b.version(run))
			b.forgetFiles(run)
		}
	}
	return b.journal.rewrite()
}

func (b *backfill) forgetFiles(run field.Time) {
	for _, path := range b.patterns.paths(run) {
		delete(b.journal.stored, b.version(path))
	}
}

// batch holds the files of one run that go into one commit.
type batch struct {
	run    field.Time
	paths  []string
	inputs []input // one for each path
	// files is the number of files that the whole run should have. later counts those neither stored nor in this batch.
	files, later int
}

// pending returns a batch, without inputs, of a run's files that are not stored yet.
func (b *backfill) pending(run field.Time, stored map[version]bool) *batch {
	paths := b.patterns.paths(run)
	return &batch{run: run, files: len(paths), paths: slices.DeleteFunc(paths, func(path string) bool { return stored[b.version(path)] })}
}

// takeAll reads each run once, and reports what it lacks.
func (b *backfill) takeAll(ctx context.Context, runs []field.Time) error {
	stored := maps.Clone(b.journal.stored)
	unfinished := slices.DeleteFunc(slices.Clone(runs), func(run field.Time) bool { return stored[b.version(run)] })
	b.outcome.Earlier += len(runs) - len(unfinished)

	// The files of later runs are fetched while earlier ones are decoded and committed.
	ctx, cancel := context.WithCancel(ctx)
	batches := make(chan *batch, filesAhead)
	go func() {
		defer close(batches)
		for i := 0; i < len(unfinished) && ctx.Err() == nil; i++ {
			next := b.pending(unfinished[i], stored)
			next.findInputs()
			batches <- next
			b.pipeline.downloads.start(ctx, next.inputs)
		}
	}()
	var err error
	for next := range batches {
		if err == nil {
			var lacking []error
			if lacking, err = b.take(ctx, next); err == nil {
				b.count(next, lacking)
			}
		}
		if err != nil {
			cancel()
		}
	}
	defer cancel()
	return cmp.Or(err, ctx.Err())
}

func (t *batch) findInputs() {
	for _, path := range t.paths {
		t.inputs = append(t.inputs, expectedInput(path))
	}
}

func (b *backfill) count(t *batch, lacking []error) {
	switch {
	case b.journal.stored[b.version(t.run)]:
		b.outcome.Whole++
	case len(lacking) == t.files:
		b.outcome.Absent++
	default:
		b.outcome.Partial++
	}
	if len(lacking) > 0 {
		b.opts.Lacking(t.run, lacking, t.files)
	}
}

var errNothing = errors.New("there is nothing to commit")

// take commits a batch whose downloads have been started. It returns an error for each file that the source lacks.
func (b *backfill) take(ctx context.Context, t *batch) (lacking []error, _ error) {
	opts, failed := b.opts.Options, map[string]bool{}
	if opts.KeepGoing != nil {
		opts.KeepGoing = func(path string, err error) {
			failed[path] = true
			b.opts.KeepGoing(path, err)
		}
	}
	var report Report
	var stored []version
	isRead, isWhole := len(t.inputs) == 0, t.later == 0
	receipt, err := store.Receipt{}, errNothing
	if !isRead {
		receipt, err = b.dataset.Write(ctx, func(sink FullSink) (_ store.Sealing, err error) {
			if report, err = b.pipeline.read(ctx, &inventory{inputs: t.inputs, bytes: -1, skipped: []string{}}, sink, opts, b.flags); err != nil {
				return 0, err
			}
			for i, in := range t.inputs {
				if cause := in.lack(); cause != nil {
					lacking = append(lacking, fmt.Errorf("%s: %w", in.name(), cause))
				} else if !failed[in.path] {
					stored = append(stored, b.version(t.paths[i]))
				}
			}
			isRead, isWhole, report.Files = true, isWhole && len(stored) == len(t.inputs), len(t.inputs)-len(lacking)
			if err = b.judgeFlags(&report, isWhole && len(t.inputs) == t.files); err == nil && report.IsEmpty() {
				err = errNothing
			}
			// While files are missing, the store must not infer completeness: a dataset's first run has no other to compare
			// with.
			return map[bool]store.Sealing{true: store.SealComplete, false: store.SealKnown}[isWhole], err
		})
	}
	switch {
	case errors.Is(err, errNothing) && isWhole && len(t.inputs) < t.files:
		if receipt, err = b.dataset.Seal(ctx, t.run); err != nil && fault.KindOf(err) != fault.NotFound {
			return nil, err
		}
	case errors.Is(err, errNothing):
	case isRead && fault.IsRefusal(err) && opts.KeepGoing != nil && !errors.Is(err, errFlags):
		opts.KeepGoing("", fmt.Errorf("run %s: %w", t.run, err))
		return lacking, nil
	case err != nil:
		return nil, fmt.Errorf("run %s: %w", t.run, err)
	}
	for _, refusal := range receipt.Refused {
		opts.KeepGoing(refusal.Origin, refusal.Err())
		// A file with a refused report is not stored, so the next backfill must read it again.
		if i := slices.IndexFunc(t.inputs, func(in input) bool { return in.path == refusal.Origin }); i >= 0 {
			stored, isWhole = slices.DeleteFunc(stored, func(v version) bool { return v == b.version(t.paths[i]) }), false
		}
	}
	if err := b.record(t, receipt, stored, isWhole); err != nil {
		return nil, err
	}
	if !report.IsEmpty() {
		b.opts.Committed(report, receipt)
	}
	return lacking, nil
}

var errFlags = errors.New("nothing of this run was stored")

// judgeFlags fails if a flag has no effect on the first complete run, so that a mistake shows before years of data are
// fetched. On later runs such a flag only gets a warning, since models change.
func (b *backfill) judgeFlags(report *Report, isWholeRun bool) error {
	idle := b.flags.idle()
	switch {
	case !isWholeRun:
		return nil
	case b.isOnTrial && len(idle) > 0 && (b.opts.KeepGoing == nil || b.opts.Follow != nil):
		return fmt.Errorf("%w; %w", idle[0], errFlags)
	case b.isOnTrial:
		report.Notes, b.isOnTrial = slices.Concat(report.Notes, b.flags.notes(), b.flags.lacks()), false
	}
	b.told.warn(idle, b.opts.Warn)
	return nil
}

func (b *backfill) record(t *batch, receipt store.Receipt, stored []version, isWhole bool) error {
	if isWhole {
		b.forgetFiles(t.run)
		stored = []version{b.version(t.run)}
	}
	if slices.ContainsFunc(receipt.Runs, func(run store.RunOutcome) bool { return run.Time == t.run }) {
		stored = append(stored, b.version(heldRun{t.run}))
	}
	if len(stored) == 0 {
		return nil
	}
	return b.journal.record(receipt.Commit, stored)
}

// expectedInput is one of a pattern's files, which the source may lack.
func expectedInput(path string) input {
	in := addressInput(path)
	if !remote.IsAddress(path) {
		in = fileInput(path)
	}
	in.mayLack = in.download != nil || in.err != nil // a local file that exists now must not vanish before it is read
	return in
}

package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/remote"
	"isotach/store"
)

// Dataset is where a watch or a backfill stores what arrives.
type Dataset interface {
	// Write commits what fill adds, unless that fails. It may seal runs by the rule that fill returns.
	Write(ctx context.Context, fill func(FullSink) (store.Sealing, error)) (store.Receipt, error)
	// Seal seals a run if it lacks nothing.
	Seal(ctx context.Context, run field.Time) (store.Receipt, error)
	// Commit returns the number of the newest commit, or 0 if the dataset does not exist.
	Commit(ctx context.Context) (int64, error)
	// Runs lists the dataset's runs in ascending order.
	Runs(ctx context.Context) ([]field.Time, error)
}

// Tracking is what a watch and a backfill have in common.
type Tracking struct {
	// State is the file that remembers what has been stored.
	State string
	// Committed is called after each commit. The report is empty if the commit only sealed a run.
	Committed func(Report, store.Receipt)
	// Delayed is called after a failure that no file caused, such as a gateway that is down. The work is tried again.
	Delayed func(error)
	// Warn is called once for each flag that has had no effect on the files so far. It may still apply to later ones.
	Warn func(error)
}

// WatchOptions says how to watch. KeepGoing and the callbacks of Tracking must be set. They are called on the goroutine of
// Watch.
type WatchOptions struct {
	Options
	Tracking
	// Settle is how long a file must stay unchanged.
	Settle time.Duration
	// SealAfter is how long an open run must have had nothing new for Dataset.Seal to be tried. Zero means never.
	SealAfter time.Duration
}

// A commit takes at most this many files or bytes, so that a backlog becomes visible, and is journalled, bit by bit.
const (
	batchFiles = 256
	batchBytes = 1 << 30
)

var errChanged = errors.New("a file changed while it was being read")

// Watch ingests the files in and under paths as they finish arriving, until ctx ends. Then it returns the
// failure that was holding it up, if any.
func Watch(ctx context.Context, paths []string, dataset Dataset, opts WatchOptions) error {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return fault.Invalid.Keyf("--watch", "%s is not a folder; to follow a pattern, give --runs", remote.Redact(path))
		}
	}
	w := &watch{
		opts: opts, dataset: dataset, arrivals: arrivals{paths: paths, settle: opts.Settle},
		failed: map[version]bool{}, touched: map[field.Time]time.Time{}, flags: newFlagUse(opts.Settings), told: warned{},
	}
	var err error
	if w.journal, err = openJournalOf(ctx, dataset, opts.State); err != nil {
		return err
	}
	defer w.journal.close()

	var trouble error
	for delay := time.Duration(0); ; {
		scanTime, err := w.round(ctx)
		switch {
		case ctx.Err() != nil:
			return trouble
		case err == nil:
			delay = 0
		default:
			delay = min(2*delay+time.Second, time.Minute)
			opts.Delayed(err)
		}
		trouble = err
		// Looking takes a tenth of the time at most, however many files there are.
		select {
		case <-ctx.Done():
		case <-time.After(max(delay, 10*scanTime, min(opts.Settle/4, time.Second), 20*time.Millisecond)):
		}
	}
}

type watch struct {
	opts     WatchOptions
	dataset  Dataset
	arrivals arrivals
	journal  *journal
	// failed files are read again once they change, and after a restart, whose flags may suit them better.
	failed  map[version]bool
	touched map[field.Time]time.Time // of the open runs
	flags   *flagUse
	told    warned
}

func (w *watch) round(ctx context.Context) (scanTime time.Duration, _ error) {
	started := time.Now()
	ready, present := w.arrivals.scan(started, func(v version) bool { return w.journal.stored[v] || w.failed[v] })
	if scanTime = time.Since(started); present != nil {
		isGone := func(v version, _ bool) bool { return !present[v] }
		maps.DeleteFunc(w.journal.stored, isGone)
		maps.DeleteFunc(w.failed, isGone)
	}
	for len(ready) > 0 {
		count, bytes := 0, int64(0)
		for ; count < min(len(ready), batchFiles) && bytes < batchBytes; count++ {
			bytes += ready[count].size
		}
		if err := w.take(ctx, ready[:count]); err != nil {
			return scanTime, err
		}
		ready = ready[count:]
	}
	return scanTime, w.seal(ctx, started)
}

// take halves a batch that is refused as a whole, to find the file at fault. Some conflicts show only at the commit.
func (w *watch) take(ctx context.Context, batch []input) error {
	err := w.commit(ctx, batch)
	switch isChanged := errors.Is(err, errChanged); {
	case !isChanged && !fault.IsRefusal(err):
		return err
	case len(batch) > 1:
		if err := w.take(ctx, batch[:len(batch)/2]); err != nil {
			return err
		}
		return w.take(ctx, batch[len(batch)/2:])
	case !isChanged:
		w.failed[batch[0].version()] = true
		w.opts.KeepGoing(batch[0].path, fmt.Errorf("%s: %w", batch[0].path, err))
	}
	return nil
}

func (w *watch) commit(ctx context.Context, batch []input) error {
	// Failures are told only once it is certain that their files will not be read again.
	failures, opts := map[string][]error{}, w.opts.Options
	opts.KeepGoing = func(path string, err error) { failures[path] = append(failures[path], err) }
	var report Report
	receipt, err := w.dataset.Write(ctx, func(sink FullSink) (_ store.Sealing, err error) {
		switch report, err = (&inventory{inputs: batch, bytes: -1, skipped: []string{}}).read(ctx, sink, opts, w.flags); {
		case slices.ContainsFunc(batch, input.hasChanged):
			err = errChanged
		case err == nil && report.IsEmpty():
			err = errNothing
		}
		return store.SealKnown, err
	})
	if err != nil && !errors.Is(err, errNothing) {
		return err
	}
	if len(failures) < len(batch) {
		w.told.warn(w.flags.idle(), w.opts.Warn)
	}
	for _, refusal := range receipt.Refused {
		failures[refusal.Origin] = append(failures[refusal.Origin], refusal.Err())
	}
	var stored []version
	for _, in := range batch {
		if failures[in.path] == nil {
			stored = append(stored, in.version())
		}
		for _, err := range failures[in.path] {
			w.failed[in.version()] = true
			w.opts.KeepGoing(in.path, err)
		}
	}
	for _, run := range receipt.Runs {
		if run.Sealed {
			w.forget(run.Time)
		} else if receipt.Kind == "" && w.opts.SealAfter > 0 {
			w.journal.open[run.Time], w.touched[run.Time] = true, time.Now()
		}
	}
	if err = w.journal.record(receipt.Commit, stored); !report.IsEmpty() {
		w.opts.Committed(report, receipt)
	}
	return err
}

// warned holds the flags of which there has been a warning.
type warned map[string]bool

func (told warned) warn(idle []error, warn func(error)) {
	for _, refusal := range idle {
		if !told[fault.KeyOf(refusal)] {
			warn(refusal)
		}
	}
	for _, refusal := range idle {
		told[fault.KeyOf(refusal)] = true
	}
}

// seal tries to seal the runs that have had no new file for SealAfter. It measures up to the latest scan and not up to now,
// since files may have arrived unseen while others were being read.
func (w *watch) seal(ctx context.Context, scanned time.Time) error {
	for _, run := range slices.Sorted(maps.Keys(w.journal.open)) {
		w.touched[run] = cmp.Or(w.touched[run], scanned) // after a restart, the wait begins again
		if w.opts.SealAfter == 0 || scanned.Sub(w.touched[run]) < w.opts.SealAfter {
			continue
		}
		receipt, err := w.dataset.Seal(ctx, run)
		if err != nil && fault.KindOf(err) != fault.NotFound { // it may have expired
			return err
		}
		w.forget(run) // if it stays open, its next file brings it back
		if err := w.journal.record(receipt.Commit, nil); err != nil {
			return err
		}
		if err == nil {
			w.opts.Committed(Report{}, receipt)
		}
	}
	return nil
}

func (w *watch) forget(run field.Time) {
	delete(w.journal.open, run)
	delete(w.touched, run)
}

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
	"isotach/store"
)

// Dataset is where a watch stores what arrives.
type Dataset interface {
	// Write commits what fill adds, unless that fails. It may seal the runs that are known to be whole.
	Write(ctx context.Context, fill func(FullSink) error) (store.Receipt, error)
	// Seal seals a run if it lacks nothing.
	Seal(ctx context.Context, run field.Time) (store.Receipt, error)
	// Commit returns the number of the newest commit, or 0 if the dataset does not exist.
	Commit(ctx context.Context) (int64, error)
}

// WatchOptions says how to watch. Its KeepGoing and its functions are needed, and are called on the goroutine of Watch.
type WatchOptions struct {
	Options
	// State is the file in which the watch remembers what it has stored.
	State string
	// Settle is how long a file must stay unchanged.
	Settle time.Duration
	// SealAfter is how long an open run must have had nothing new for Dataset.Seal to be tried. Zero means never.
	SealAfter time.Duration
	// Committed hears of each commit. That of a seal has an empty report.
	Committed func(Report, store.Receipt)
	// Delayed hears of a failure that is no file's fault, such as a gateway that is down. The work is tried again.
	Delayed func(error)
	// Warn hears once of each flag for which the files so far have had no use. Later ones still may.
	Warn func(error)
}

// A commit takes this many files or bytes at most, so that a backlog shows, and is remembered, as it is worked off.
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
			return fault.Invalid.Keyf("--watch", "%s is not a folder", path)
		}
	}
	commit, err := dataset.Commit(ctx)
	if err != nil {
		return err
	}
	w := &watch{
		opts: opts, dataset: dataset, arrivals: arrivals{paths: paths, settle: opts.Settle},
		failed: map[version]bool{}, touched: map[field.Time]time.Time{}, flags: newFlagUse(opts.Settings), told: map[string]bool{},
	}
	if w.journal, err = openJournal(opts.State, commit); err != nil {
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
	told    map[string]bool // the flags of which Warn has heard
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
	errEmpty := errors.New("there is nothing to commit")
	receipt, err := w.dataset.Write(ctx, func(sink FullSink) (err error) {
		switch report, err = (&inventory{inputs: batch, bytes: -1, skipped: []string{}}).read(ctx, sink, opts, w.flags); {
		case slices.ContainsFunc(batch, input.hasChanged):
			return errChanged
		case err == nil && report.IsEmpty():
			return errEmpty
		}
		return err
	})
	if err != nil && !errors.Is(err, errEmpty) {
		return err
	}
	if len(failures) < len(batch) {
		w.warnOfIdleFlags()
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
	if err = w.record(receipt, stored); !report.IsEmpty() {
		w.opts.Committed(report, receipt)
	}
	return err
}

func (w *watch) warnOfIdleFlags() {
	idle := w.flags.idle()
	for _, refusal := range idle {
		if flag := fault.KeyOf(refusal); !w.told[flag] {
			w.opts.Warn(refusal)
		}
	}
	for _, refusal := range idle {
		w.told[fault.KeyOf(refusal)] = true
	}
}

func (w *watch) record(receipt store.Receipt, stored []version) error {
	if err := w.journal.record(receipt.Commit, stored); err != nil {
		return fault.Unavailable.Errorf("cannot write down what has been stored: %w", err)
	}
	return nil
}

// seal goes by the time of the latest scan, so that a run is not sealed for the time that others took to read.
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
		if err := w.record(receipt, nil); err != nil {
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

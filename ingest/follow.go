package ingest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/remote"
)

// Following says how a backfill waits for new runs.
type Following struct {
	// Poll is the time between two looks at the source.
	Poll time.Duration
	// Settle is how old a file must be, so that it is not still being written.
	Settle time.Duration
	// GiveUp is how long after its start a run is still looked for.
	GiveUp time.Duration
}

const (
	// A normal poll of a run stops after this many missing files in a row, since a model writes its files in order.
	missesInARow = 4
	// thoroughEvery makes every 30th poll a thorough one, which asks for all missing files and retries those that failed.
	thoroughEvery = 30
)

// follow polls the source until every run is complete or given up. If ctx ends first, it returns the last poll's error, if
// any.
func (b *backfill) follow(ctx context.Context) (trouble error) {
	f := &follower{backfill: b, through: field.MinTime, tried: map[string]bool{}}
	last := slices.MaxFunc(b.opts.Runs, func(a, b field.Range[field.Time]) int { return int(a.To - b.To) }).To
	for round := 1; ; round++ {
		err := f.round(ctx, round%thoroughEvery == 0)
		switch kind := fault.KindOf(err); {
		case ctx.Err() != nil:
			return trouble
		case errors.Is(err, errFlags), kind == fault.Invalid || kind == fault.TooLarge, err == nil && len(f.awaited) == 0 && f.through >= last:
			return err
		case err != nil:
			b.opts.Delayed(err)
			// A read that broke off leaves work in the pipeline.
			b.pipeline.close()
			b.pipeline = newPipeline(b.opts.Options)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(b.opts.Follow.Poll):
			trouble = err
		}
	}
}

type follower struct {
	*backfill
	// awaited lists the runs that had started by the time through, and are neither complete nor given up.
	awaited []field.Time
	through field.Time
	// tried holds the files that were taken since the last thorough look. Those that are still not stored have failed.
	tried map[string]bool
}

func (f *follower) round(ctx context.Context, isThorough bool) error {
	now := field.TimeOf(time.Now())
	started, err := runsBetween(f.opts.Runs, f.through, now)
	if err != nil {
		return err
	}
	if f.awaited, f.through = append(f.awaited, started...), max(f.through, now); isThorough {
		clear(f.tried)
	}
	// Old runs get one more look, at all of their files.
	old, _ := slices.BinarySearch(f.awaited, now.Add(-field.Seconds(f.opts.Follow.GiveUp.Seconds())))
	if err := f.takeAll(ctx, f.awaited[:old]); err != nil {
		return err
	}
	f.awaited = f.awaited[old:]
	for _, run := range f.awaited {
		if !f.journal.stored[f.version(run)] {
			if err := f.look(ctx, run, isThorough); err != nil {
				return err
			}
		}
	}
	f.awaited = slices.DeleteFunc(f.awaited, func(run field.Time) bool { return f.journal.stored[f.version(run)] })
	return nil
}

// look takes the files of a run that have come.
func (f *follower) look(ctx context.Context, run field.Time, isThorough bool) error {
	t := f.pending(run, f.journal.stored)
	candidates := slices.DeleteFunc(slices.Clone(t.paths), func(path string) bool { return f.tried[path] })
	arrived, err := f.arrived(ctx, candidates, isThorough)
	if err != nil || len(arrived) == 0 && len(t.paths) > 0 {
		return err
	}
	t.paths, t.later = arrived, len(t.paths)-len(arrived)
	t.findInputs()
	defer f.pipeline.start(ctx, t.inputs)()
	if _, err := f.take(ctx, t); err != nil {
		return err
	}
	for _, path := range arrived {
		f.tried[path] = true
	}
	return nil
}

// arrived returns the paths whose files exist and have settled. It checks them in groups that double in size, as long as it
// keeps finding files.
func (f *follower) arrived(ctx context.Context, paths []string, isThorough bool) (found []string, _ error) {
	for count := missesInARow; len(paths) > 0; count = min(2*count, filesAhead) {
		asked := paths[:min(count, len(paths))]
		isThere := make([]bool, len(asked))
		group, ctx := errgroup.WithContext(ctx)
		for i, path := range asked {
			group.Go(func() (err error) {
				isThere[i], err = f.hasSettled(ctx, path)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for i, path := range asked {
			if isThere[i] {
				found = append(found, path)
			}
		}
		if paths = paths[len(asked):]; !isThorough && !slices.Contains(isThere[max(0, len(asked)-missesInARow):], true) {
			break
		}
	}
	return found, nil
}

func (f *follower) hasSettled(ctx context.Context, path string) (bool, error) {
	isOld := func(modified time.Time) bool { return time.Since(modified).Abs() >= f.opts.Follow.Settle }
	if !remote.IsAddress(path) {
		info, err := os.Stat(path)
		return err == nil && info.Size() > 0 && isOld(info.ModTime()) && !isBeingWritten(path), nil
	}
	file, err := f.pipeline.downloads.client.File(ctx, path)
	if err != nil {
		return false, err
	}
	info, err := file.Stat(ctx)
	if remote.IsLacking(err) || err == nil && info.Size == 0 {
		return false, nil
	}
	return err == nil && isOld(info.Modified), blameFile(path, err)
}

func blameFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", remote.Redact(path), err)
}

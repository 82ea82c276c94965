package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest"
	"isotach/internal/render"
)

// lackingRun is a line of --json.
type lackingRun struct {
	Run     field.Time `json:"run"`
	Files   int        `json:"files"`
	Lacking []string   `json:"lacking"`
}

func (c *ingestCommand) backfill(ctx context.Context, dataset watchedDataset, reading ingest.Options) (err error) {
	started, flags := time.Now(), c.Watching
	options := ingest.BackfillOptions{Options: reading, Again: c.Replace && !flags.Watch}
	if options.Runs, err = ingest.ParseRuns(c.Runs, started); err != nil {
		return err
	}
	if options.Tracking, err = c.tracking(); err != nil {
		return err
	}
	var failed failures
	if c.KeepGoing || flags.Watch {
		options.KeepGoing = failed.report
	}
	if flags.Watch {
		if flags.Poll <= 0 || flags.GiveUp <= 0 {
			return fault.Invalid.Errorf("--poll and --give-up must be longer than 0")
		}
		options.Follow = &ingest.Following{Poll: flags.Poll, Settle: flags.Settle, GiveUp: flags.GiveUp}
	}
	lacks := 0
	options.Lacking = func(run field.Time, lacking []error, files int) {
		lacks += len(lacking)
		c.printLacking(run, lacking, files)
	}

	outcome, err := ingest.Backfill(ctx, c.Paths, dataset, options)
	if !c.JSON && outcome != (ingest.Outcome{}) && !flags.Watch {
		fmt.Printf("%s in %.1f s\n", describeOutcome(outcome), time.Since(started).Seconds())
	}
	switch {
	case err != nil && outcome.Whole+outcome.Partial > 0:
		return fmt.Errorf("%w\nThe runs before it are stored, and the same command goes on from there", err)
	case err == nil && lacks > 0 && !flags.Watch:
		err = fault.NotFound.Errorf("the source lacks %s; the same command asks for them again", count(lacks, "file"))
		return cmp.Or(failed.err("stored"), err)
	}
	return cmp.Or(err, failed.err("stored"))
}

func (c *ingestCommand) printLacking(run field.Time, lacking []error, files int) {
	line := lackingRun{Run: run, Files: files}
	for _, cause := range lacking {
		line.Lacking = append(line.Lacking, cause.Error())
	}
	if c.JSON {
		_ = json.NewEncoder(os.Stdout).Encode(line) // a reader that has gone must not stop the work
		return
	}
	fmt.Printf("run %s lacks %d of %s: %s\n", run, len(lacking), count(files, "file"), render.Printable(fault.Abridge(line.Lacking, "; ", 2)))
}

func describeOutcome(outcome ingest.Outcome) string {
	words := []string{count(outcome.Whole, "whole run") + " read"}
	for _, other := range []struct {
		runs int
		what string
	}{{outcome.Earlier, "stored earlier"}, {outcome.Partial, "in part"}, {outcome.Absent, "not at the source"}} {
		if other.runs > 0 {
			words = append(words, fmt.Sprint(other.runs, " ", other.what))
		}
	}
	return strings.Join(words, ", ")
}

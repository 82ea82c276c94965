package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest"
	"isotach/internal/render"
	"isotach/store"
)

// lackingRun is what --json says of a run that lacks files.
type lackingRun struct {
	Run     field.Time `json:"run"`
	Files   int        `json:"files"`
	Lacking []string   `json:"lacking"`
}

// backfillSummary is the summary of all commits together.
type backfillSummary struct {
	summary
	Lacking []lackingRun `json:"lacking,omitempty"`
}

func (s *backfillSummary) add(report ingest.Report, receipt store.Receipt) {
	s.Commit, s.Kind, s.Bytes = receipt.Commit, receipt.Kind, s.Bytes+receipt.Bytes
	s.Added, s.Unchanged, s.Replaced = s.Added+receipt.Added, s.Unchanged+receipt.Unchanged, s.Replaced+receipt.Replaced
	s.Runs, s.Variables = append(s.Runs, receipt.Runs...), slices.Compact(slices.Sorted(slices.Values(append(s.Variables, receipt.Variables...))))
	read := &s.Read
	read.Files, read.Bytes, read.Fields = read.Files+report.Files, read.Bytes+report.Bytes, read.Fields+report.Fields
	read.Reports, read.Opaque, read.Notes = read.Reports+report.Reports, read.Opaque+report.Opaque, append(read.Notes, report.Notes...)
}

func (c *ingestCommand) backfill(ctx context.Context, dataset watchedDataset, reading ingest.Options) (err error) {
	started, flags := time.Now(), c.Watching
	options := ingest.BackfillOptions{Options: reading, Share: c.Share, Again: c.Replace && !flags.Watch}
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
	lacks, isSummed := 0, c.JSON && !flags.Watch
	total := backfillSummary{summary: summary{store.Receipt{Variables: []string{}, Runs: []store.RunOutcome{}}, ingest.Report{Skipped: []string{}}}}
	if isSummed {
		options.Committed = total.add
	}
	options.Lacking = func(run field.Time, causes []error, files int) {
		line := lackingRun{Run: run, Files: files}
		for _, cause := range causes {
			line.Lacking = append(line.Lacking, cause.Error())
		}
		if lacks += len(causes); isSummed {
			total.Lacking = append(total.Lacking, line)
		} else {
			c.printLacking(line)
		}
	}

	outcome, err := ingest.Backfill(ctx, c.Paths, dataset, options)
	if total.Read.Failures = failed.count; isSummed {
		err = cmp.Or(err, printJSON(total))
	} else if outcome != (ingest.Outcome{}) && !flags.Watch {
		fmt.Printf("%s in %.1f s\n", describeOutcome(outcome), time.Since(started).Seconds())
	}
	switch {
	case err != nil && outcome.Whole+outcome.Partial > 0:
		return fmt.Errorf("%w\nThe runs before it are stored, and the same command goes on from there", err)
	case err == nil && lacks > 0 && !flags.Watch:
		err = fault.NotFound.Errorf("the source lacks %s; the rest is stored, and the same command asks for them again", count(lacks, "file"))
		return cmp.Or(failed.err("stored"), err)
	}
	return cmp.Or(err, failed.err("stored"))
}

func (c *ingestCommand) printLacking(line lackingRun) {
	if c.JSON {
		_ = json.NewEncoder(os.Stdout).Encode(line) // a reader that has gone must not stop the work
		return
	}
	fmt.Printf("run %s lacks %d of %s: %s\n", line.Run, len(line.Lacking), count(line.Files, "file"), render.Printable(fault.Abridge(line.Lacking, "; ", 2)))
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

// Package ingest turns files into encoded fields.
//
// This process cuts files into parts of one field each. Worker processes decode and encode them, so
// that a crash in a format's library is only an error. Fields reach the sink in the order of the input.
package ingest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/tiling"
)

// Sink takes the fields of one write. A piece of a store's write is one, and so is a gateway's.
type Sink interface {
	Add(context.Context, field.Header, *grid.Grid, *tiling.Encoded) error
}

// Options says how to ingest. Only Worker is needed. The functions are called on the goroutine that calls Files.
type Options struct {
	// Worker is the command line of a process that calls Work.
	Worker []string
	// Workers is the most processes to run at once: by default one for each core, as far as 1 GiB
	// allows. Asking for more raises that bound.
	Workers int
	// Patience is how long a worker may take over one field before it counts as hung: by default two minutes.
	Patience time.Duration
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Analysis files each field under its valid time, at lead 0.
	Analysis bool
	// KeepGoing, if set, is told of each file or field that cannot be read, and the rest is ingested.
	KeepGoing func(error)
	// Progress, if set, is told the bytes done and in all, which is -1 if an input is a pipe.
	Progress func(done, total int64)
}

// Report says what was read.
type Report struct {
	Files  int   `json:"files"`
	Bytes  int64 `json:"bytes"`
	Fields int   `json:"fields"`
	// Failures counts the calls of KeepGoing.
	Failures int `json:"failures"`
	// Skipped lists the hidden files, indexes and the like that were passed over.
	Skipped []string `json:"skipped"`
}

// task is one step through the input: a field, or a failure.
type task struct {
	origin string
	end    int64 // bytes of all inputs dealt with after it
	done   chan struct{}
	// Set once done is closed.
	result *result
	err    error
}

// Files reads files, folders and "-" into sink. After an error the caller aborts its write.
func Files(ctx context.Context, paths []string, sink Sink, opts Options) (Report, error) {
	found := findInputs(paths)
	if len(found.inputs) == 0 {
		return Report{}, found.nothingError(paths)
	}
	r := &reading{opts: opts, sink: sink, firsts: map[holding]first{}, origin: found.inputs[0].name()}
	r.report.Files, r.report.Skipped = len(found.inputs), found.skipped
	for _, in := range found.inputs {
		// A mistyped last path should not be reported only after all the others were read.
		if in.err != nil && opts.KeepGoing == nil {
			return r.report, fmt.Errorf("%s: %w", in.name(), readError(in.err))
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	workers := newPool(opts.Worker, opts.Workers, cmp.Or(opts.Patience, 2*time.Minute))
	defer workers.close()
	defer cancel()

	tasks := make(chan *task, 2*workers.limit)
	// Nothing waits for this goroutine, since it may be stuck in reading a pipe.
	go (&dispatcher{workers: workers, tasks: tasks, stdin: opts.Stdin}).run(ctx, found.inputs)

	err := r.collect(ctx, tasks, found.bytes)
	if ctx.Err() != nil {
		err = fault.Canceled.Errorf("%s: interrupted: %w", r.origin, ctx.Err())
	}
	return r.report, err
}

// reading hands finished tasks to the sink.
type reading struct {
	opts   Options
	sink   Sink
	report Report
	origin string // of the latest task
	firsts map[holding]first
}

// holding is one variable in one run, which has one grid and one producer.
type holding struct {
	variable string
	run      field.Time
}

type first struct {
	grid             *grid.Grid
	producer, origin string
}

func (r *reading) collect(ctx context.Context, tasks <-chan *task, total int64) error {
	for {
		var t *task
		select {
		case t = <-tasks:
		case <-ctx.Done():
		}
		if t == nil {
			return nil
		}
		r.origin = t.origin
		<-t.done
		isOwnFault, err := r.deliver(ctx, t)
		switch {
		case err == nil:
			r.report.Fields++
		case r.opts.KeepGoing == nil || !isOwnFault || ctx.Err() != nil:
			return fmt.Errorf("%s: %w", t.origin, err)
		default:
			r.report.Failures++
			r.opts.KeepGoing(fmt.Errorf("%s: %w", t.origin, err))
		}
		r.report.Bytes = max(r.report.Bytes, t.end)
		if r.opts.Progress != nil {
			r.opts.Progress(r.report.Bytes, total)
		}
	}
}

// deliver also reports whether an error is this field's own, so that the next one may fare better.
func (r *reading) deliver(ctx context.Context, t *task) (isOwnFault bool, err error) {
	if t.err != nil {
		return fault.KindOf(t.err) != fault.Unavailable, t.err
	}
	defer t.result.release()
	h, g := t.result.header, t.result.grid
	h.Origin = t.origin
	if r.opts.Analysis {
		h.Run, h.Lead = h.Valid(), 0
	}

	key := holding{h.Variable.FullName(), h.Run}
	earlier, isSeen := r.firsts[key]
	switch {
	case isSeen && earlier.producer != t.result.producer:
		return true, mixed(h, "centres", t.result.producer, earlier.producer, earlier.origin)
	case isSeen && earlier.grid.ID() != g.ID():
		return true, mixed(h, "grids", g.String(), earlier.grid.String(), earlier.origin)
	}
	if err := r.sink.Add(ctx, h, g, &t.result.encoded); err != nil {
		kind := fault.KindOf(err)
		return kind == fault.Conflict || kind == fault.Invalid, err
	}
	if !isSeen {
		r.firsts[key] = first{g, t.result.producer, t.origin}
	}
	return false, nil
}

func mixed(h field.Header, what, here, there, origin string) error {
	return fault.Conflict.Errorf("the input mixes %s: %s of run %s has %s here, but %s in %s. Put each in a dataset of its own",
		what, h.Variable.FullName(), h.Run, here, there, origin)
}

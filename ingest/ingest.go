// Package ingest turns files into encoded fields and station reports.
//
// This process cuts files into parts. Worker processes decode and encode them, so that a crash in a
// format's library is only an error. Everything reaches the sink in the order of the input.
package ingest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/remote"
	"isotach/ingest/source"
	"isotach/station"
	"isotach/store"
	"isotach/tiling"
)

// Sink takes the fields of one write, to a store or through a gateway. It must not keep a reference to the tiles.
type Sink interface {
	Add(context.Context, field.Header, *grid.Grid, *tiling.Encoded) error
}

// FullSink is a Sink that also takes station reports, and files as they are.
type FullSink interface {
	Sink
	AddReports(context.Context, *station.Table) error
	AddFile(context.Context, store.File, io.Reader) error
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
	// Settings holds the flags that choose fields, and those that supply what files do not state. With Analysis set, each
	// field is stored under its valid time, at lead 0.
	source.Settings
	// Remote limits what is asked of servers.
	Remote remote.Options
	// MaxUnpacked is the most bytes that a compressed file or an archive may unpack to: by default DefaultMaxUnpacked.
	MaxUnpacked int64
	// Split stores fields from different centres or grids as separate variables.
	Split Split
	// Opaque, if set, has files stored as they are.
	Opaque *Naming
	// KeepGoing, if set, is told of each file or field that cannot be read, and the rest is ingested.
	KeepGoing func(path string, err error)
	// Progress, if set, is told the bytes done and in all, which is -1 if an input is a pipe.
	Progress func(done, total int64)
}

// Report says what was read.
type Report struct {
	Files  int   `json:"files"`
	Bytes  int64 `json:"bytes"`
	Fields int   `json:"fields"`
	// HasLeads says whether any field is past its run's start.
	HasLeads bool `json:"-"`
	// Reports counts station reports, and Opaque the files that were taken as they are.
	Reports int `json:"reports,omitempty"`
	Opaque  int `json:"opaque,omitempty"`
	// Failures counts the calls of KeepGoing.
	Failures int `json:"failures"`
	// Skipped lists the hidden files, indexes and the like that were passed over.
	Skipped []string `json:"skipped"`
	// Notes say what else was passed over or put right.
	Notes []string `json:"notes,omitempty"`
}

// mostSkipped bounds what archives add to Report.Skipped.
const mostSkipped = 10_000

// IsEmpty reports whether nothing reached the sink.
func (r Report) IsEmpty() bool { return r.Fields+r.Reports+r.Opaque == 0 }

// Files reads files, folders, addresses, patterns and "-" into sink. After an error the caller aborts its write.
func Files(ctx context.Context, paths []string, sink Sink, opts Options) (Report, error) {
	return readAll(ctx, paths, sink, opts, newFlagUse(opts.Settings))
}

func readAll(ctx context.Context, paths []string, sink Sink, opts Options, flags *flagUse) (Report, error) {
	patterns, err := parsePatterns(paths, opts.Choice, false)
	if err != nil {
		return Report{}, err
	}
	found := findInputs(patterns.paths(0))
	if len(found.inputs) == 0 {
		return Report{}, found.nothingError(paths)
	}
	report, err := found.read(ctx, sink, opts, flags)
	if err != nil || report.IsEmpty() && report.Failures > 0 {
		return report, err
	}
	refusals := flags.idle()
	if len(refusals) > 0 && report.Failures == 0 {
		return report, refusals[0]
	}
	// The flags may have been meant for what could not be read.
	for _, refusal := range refusals {
		report.Notes = append(report.Notes, refusal.Error())
	}
	report.Notes = append(report.Notes, slices.Concat(flags.notes(), flags.lacks())...)
	return report, nil
}

func (v *inventory) read(ctx context.Context, sink Sink, opts Options, flags *flagUse) (Report, error) {
	p := newPipeline(opts)
	defer p.close()
	defer p.start(ctx, v.inputs)()
	return p.read(ctx, v, sink, opts, flags)
}

// pipeline holds the workers and the connections, which may serve one read after another as long as none fails.
type pipeline struct {
	workers   *pool
	downloads *downloader
}

func newPipeline(opts Options) *pipeline {
	workers := newPool(opts.Worker, opts.Workers, cmp.Or(opts.Patience, 2*time.Minute))
	return &pipeline{workers, newDownloader(&opts, workers)}
}

// close must be called only after all downloads have been stopped.
func (p *pipeline) close() {
	p.workers.close()
	p.downloads.client.Close()
}

// start has the downloads among the inputs run until the returned function is called.
func (p *pipeline) start(ctx context.Context, inputs []input) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var starting sync.WaitGroup
	starting.Go(func() { p.downloads.start(ctx, inputs) })
	return func() {
		cancel()
		starting.Wait()
	}
}

func (p *pipeline) read(ctx context.Context, v *inventory, sink Sink, opts Options, flags *flagUse) (Report, error) {
	r := &reading{opts: opts, sink: sink, flags: flags, identities: identities{split: opts.Split, firsts: map[holding]first{}}, origin: v.inputs[0].name()}
	r.report.Files, r.report.Skipped = len(v.inputs), v.skipped
	for _, in := range v.inputs {
		// A mistyped last path should not be reported only after all the others were read.
		if in.err != nil && in.lack() == nil && opts.KeepGoing == nil {
			return r.report, fmt.Errorf("%s: %w", in.name(), readError(in.err))
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	tasks := make(chan *task, 2*p.workers.limit)
	d := &dispatcher{opts: opts, workers: p.workers, tasks: tasks}
	defer d.spool.close()
	defer cancel()
	// Nothing waits for this goroutine, since it may be stuck in reading a pipe.
	go d.run(ctx, v.inputs)

	err := r.collect(ctx, tasks, v.bytes)
	if ctx.Err() != nil {
		err = fault.Canceled.Errorf("%s: interrupted: %w", r.origin, ctx.Err())
	}
	r.report.Notes = r.notes.lines()
	return r.report, err
}

// reading hands results to the sink.
type reading struct {
	opts       Options
	sink       Sink
	report     Report
	origin     string // of the latest result
	identities identities
	notes      notes
	flags      *flagUse
}

// until yields what a channel brings, as long as ctx lasts.
func until[T any](ctx context.Context, channel <-chan T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			select {
			case item, ok := <-channel:
				if !ok || !yield(item) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func (r *reading) collect(ctx context.Context, tasks <-chan *task, total int64) error {
	for t := range until(ctx, tasks) {
		r.origin = t.origin
		for one := range until(ctx, t.results) {
			r.origin = within(t.origin, one.header.Origin)
			isOwnFault, err := r.deliver(ctx, t, one)
			if err == nil {
				continue
			}
			if err = fmt.Errorf("%s: %w", r.origin, err); r.opts.KeepGoing == nil || !isOwnFault || ctx.Err() != nil {
				return err
			}
			r.report.Failures++
			r.opts.KeepGoing(t.path, err)
		}
		r.report.Bytes = max(r.report.Bytes, t.end)
		if r.opts.Progress != nil {
			r.opts.Progress(r.report.Bytes, total)
		}
	}
	r.report.Bytes = max(r.report.Bytes, total)
	return nil
}

// deliver hands one result to the sink. isOwnFault says that the error concerns only this result, so that ingest can go on.
func (r *reading) deliver(ctx context.Context, t *task, one *result) (isOwnFault bool, err error) {
	if one.release != nil {
		defer one.release()
	}
	r.notes.add(r.origin, one.part.Notes...)
	r.flags.origin = r.origin
	r.flags.take(one.part)
	switch {
	case one.err != nil:
		kind := fault.KindOf(one.err)
		return kind != fault.Unavailable && kind != fault.NoSpace, one.err
	case one.skipped != "":
		if len(r.report.Skipped) < mostSkipped {
			r.report.Skipped = append(r.report.Skipped, one.skipped)
		}
	case one.file != nil:
		if err = r.addFile(ctx, t.path, one.file); err == nil {
			r.report.Opaque++
		}
	case one.reports != nil:
		isWanted := false
		if isWanted, err = r.flags.describeReports(one.reports, one.part.Used); isWanted && err == nil {
			r.notes.add(r.origin, r.flags.maskCodes(one.reports)...)
			err = r.addReports(ctx, one.reports)
		}
	case one.undecoded != nil:
		return false, r.list(one, formats[t.format])
	case one.grid != nil:
		r.flags.meet(&one.header, formats[t.format].isSurveyed())
		if err := r.flags.describe(&one.header, one.part.Used, formats[t.format]); err != nil {
			return false, err
		}
		if t.published >= one.header.Run { // a modification time before the run cannot be when it was published
			one.header.Published = t.published
		}
		if err = r.addField(ctx, one); err == nil {
			r.report.Fields++
			r.report.HasLeads = r.report.HasLeads || one.header.Lead != 0
		}
	}
	return fault.IsRefusal(err), err
}

// list notes the fields that come without values.
func (r *reading) list(one *result, from format) error {
	for _, f := range one.undecoded {
		if r.flags.meet(&f.header, from.isSurveyed()) && r.opts.ListOnly {
			if err := r.flags.describe(&f.header, one.part.Used, from); err != nil {
				return err
			}
			r.flags.listed.addField(&f.header, f.header.Member, f.grid)
			r.report.Fields++
		}
	}
	return nil
}

// addReports hands a table to the sink. With KeepGoing, if some reports contradict each other, it stores the rest and
// returns the conflict.
func (r *reading) addReports(ctx context.Context, table *station.Table) error {
	if r.opts.ListOnly {
		r.flags.listed.addReports(table)
		r.report.Reports += table.Len()
		return nil
	}
	sink, ok := r.sink.(FullSink)
	if !ok {
		return fault.Invalid.Errorf("it holds station reports, and only grids can be taken here")
	}
	table.Origin = r.origin
	err := sink.AddReports(ctx, table)
	if err == nil {
		r.report.Reports += table.Len()
	} else if rest, conflict := table.Tidy(); rest != nil && conflict != nil && r.opts.KeepGoing != nil {
		return cmp.Or(r.addReports(ctx, rest), conflict)
	}
	return err
}

func (r *reading) addFile(ctx context.Context, path string, content io.Reader) error {
	sink, ok := r.sink.(FullSink)
	if !ok {
		return fault.Invalid.Errorf("only grids can be taken here")
	}
	if path == standardInput {
		path = ""
	}
	file, err := r.opts.Opaque.File(remote.WithoutQuery(path))
	if err != nil {
		return err
	}
	r.flags.acted |= r.opts.Opaque.used(file)
	return sink.AddFile(ctx, file, content)
}

func (r *reading) addField(ctx context.Context, one *result) error {
	h := one.header
	h.Origin = r.origin
	if r.opts.Analysis {
		h.Run, h.Lead = h.Valid(), 0
	}
	return r.identities.admit(h, one.grid, one.producer, func(h field.Header) error { return r.sink.Add(ctx, h, one.grid, &one.encoded) })
}

package ingest

import (
	"context"
	"errors"
	"iter"
	"math"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"isotach/field"
	"isotach/ingest/source"
)

// A task waits once it has this many results, or bytes of results, that the sink has not taken yet.
const (
	resultsAhead = 512
	bytesAhead   = 64 << 20
)

// task is one unit of work: decoding one part of a file, or a whole file that has no parts.
type task struct {
	path, origin string
	format       int
	published    field.Time
	end          int64 // the progress, in bytes of all inputs, once this task is done
	// results is closed when there are no more.
	results chan *result
}

// dispatcher cuts the inputs into parts, and starts a task for each.
type dispatcher struct {
	opts    Options
	workers *pool
	tasks   chan<- *task
	spool   spool
	isWarm  atomic.Bool
	before  int64 // bytes of the earlier inputs
	ceiling int64 // caps progress at the end of this input, since progress counts compressed bytes
}

func (d *dispatcher) run(ctx context.Context, inputs []input) {
	defer close(d.tasks)
	ahead := make(chan *opened, min(runtime.GOMAXPROCS(0), 8))
	go func() {
		defer close(ahead)
		for i := 0; i < len(inputs) && ctx.Err() == nil; i++ {
			o := &opened{input: inputs[i], ready: make(chan struct{})}
			ahead <- o
			go func() {
				defer close(o.ready)
				o.err = d.open(ctx, o)
			}()
		}
	}()
	for o := range ahead {
		<-o.ready
		if d.ceiling = math.MaxInt64; o.isRegular {
			d.ceiling = d.before + o.size
		}
		d.read(ctx, &reader{opened: o})
	}
}

// reader closes an input once the dispatcher and all of its tasks have finished with it.
type reader struct {
	*opened
	users atomic.Int32
}

func (r *reader) leave() {
	if r.users.Add(-1) == 0 {
		r.close()
	}
}

func (d *dispatcher) read(ctx context.Context, in *reader) {
	in.users.Add(1)
	defer in.leave()
	end := d.before + in.size
	if got := in.download; got != nil && in.err == nil {
		d.start(ctx, in, "", d.before, func(emit func(*result)) { emit(&result{undecoded: got.undecoded, part: source.Part{Notes: got.notes}}) })
	}
	switch {
	case ctx.Err() != nil || in.lack() != nil:
	case in.err != nil:
		d.fail(ctx, in, in.err)
	case d.opts.Opaque != nil:
		in.users.Add(1)
		d.start(ctx, in, "", end, func(emit func(*result)) { emit(&result{file: in.content, release: in.leave}) })
	case in.archive != nil:
		d.readArchive(ctx, in)
	case formats[in.format].reports != nil:
		d.readReports(ctx, in, end)
	default:
		end = max(end, d.readParts(ctx, in))
	}
	d.before = max(d.before, end)
}

func (d *dispatcher) readReports(ctx context.Context, in *reader, end int64) {
	done := make(chan struct{})
	d.start(ctx, in, "", end, func(emit func(*result)) {
		defer close(done)
		for reports, err := range formats[in.format].reports(in.file, in.content) {
			if emit(&result{reports: reports.Table, part: source.Part{Notes: reports.Notes, Used: reports.Used}, err: readError(err)}); ctx.Err() != nil {
				return
			}
		}
	})
	if in.member != nil { // the next member comes from the same stream
		<-done
	}
}

func (d *dispatcher) readParts(ctx context.Context, in *reader) (end int64) {
	end = d.before
	for part, err := range in.parts() {
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			d.fail(ctx, in, err)
			continue
		}
		if len(part.Notes)+len(part.Offered)+len(part.Chosen) > 0 || part.Used != 0 {
			d.start(ctx, in, "", end, func(emit func(*result)) { emit(&result{part: part}) })
		}
		if len(part.Data) == 0 {
			continue
		}
		if in.download != nil && in.download.isPart {
			part.Place = "fetched " + part.Place // the number counts fetched messages, not those of the whole file
		}
		w, err := d.workers.acquire(ctx, part.Memory)
		if err != nil {
			d.fail(ctx, in, err)
			break
		}
		end = min(d.before+part.End, d.ceiling)
		d.start(ctx, in, part.Place, end, func(emit func(*result)) {
			if err := d.workers.run(ctx, w, request{Format: in.format}, in.file, part, emit); err != nil {
				emit(&result{err: err})
			}
		})
	}
	return end
}

func (o *opened) parts() iter.Seq2[source.Part, error] {
	if split := formats[o.format].split; split != nil {
		return split(o.file, o.content)
	}
	return func(yield func(source.Part, error) bool) {
		for i, s := range o.survey {
			if s.part.End = o.size * int64(i+1) / int64(len(o.survey)); !yield(s.part, s.err) {
				return
			}
		}
	}
}

// start queues a task, whose results come from a goroutine of its own.
func (d *dispatcher) start(ctx context.Context, in *reader, place string, end int64, produce func(emit func(*result))) {
	t := &task{path: in.path, origin: within(in.name(), place), format: in.format, published: in.published, end: end, results: make(chan *result, resultsAhead)}
	room := semaphore.NewWeighted(bytesAhead)
	in.users.Add(1)
	go func() {
		defer close(t.results)
		defer in.leave()
		produce(func(r *result) {
			size := min(r.size, bytesAhead)
			if room.Acquire(ctx, size) != nil {
				return
			}
			if size > 0 {
				free := d.workers.setAside(r.size)
				r.release = func() { bodies.Put(r.body); room.Release(size); free() }
			}
			select {
			case t.results <- r:
			case <-ctx.Done():
			}
		})
	}()
	select {
	case d.tasks <- t:
	case <-ctx.Done():
	}
}

func (d *dispatcher) fail(ctx context.Context, in *reader, err error) {
	if !errors.Is(err, context.Canceled) {
		d.start(ctx, in, "", d.before, func(emit func(*result)) { emit(&result{err: readError(err)}) })
	}
}

// within names a place in a file or in a part.
func within(whole, place string) string {
	if place == "" {
		return whole
	}
	return whole + ", " + place
}

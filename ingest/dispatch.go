package ingest

import (
	"context"
	"errors"
	"io"
)

// dispatcher cuts the inputs into parts, and starts a task for each.
type dispatcher struct {
	workers *pool
	tasks   chan<- *task
	stdin   io.Reader
	before  int64 // bytes of the earlier inputs
}

func (d *dispatcher) run(ctx context.Context, inputs []input) {
	defer close(d.tasks)
	for _, in := range inputs {
		if err := d.read(ctx, in); err != nil {
			d.fail(ctx, in.name(), err)
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (d *dispatcher) read(ctx context.Context, in input) error {
	file, err := in.open(d.stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	kind, content, err := recognise(file)
	if err != nil {
		return err
	}
	end := d.before
	defer func() { d.before = max(end, d.before+in.size) }()
	for part, err := range formats[kind].split(content) {
		if err != nil {
			d.fail(ctx, in.name(), err)
		} else if w, err := d.workers.acquire(ctx, part.Memory); err != nil {
			return err
		} else {
			end = d.before + part.End
			t := &task{origin: in.name() + ", " + part.Place, end: end, done: make(chan struct{})}
			go func() {
				t.result, t.err = d.workers.run(ctx, w, kind, part)
				close(t.done)
			}()
			d.queue(ctx, t)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return nil
}

func (d *dispatcher) fail(ctx context.Context, origin string, err error) {
	if !errors.Is(err, context.Canceled) {
		t := &task{origin: origin, err: readError(err), done: make(chan struct{})}
		close(t.done)
		d.queue(ctx, t)
	}
}

func (d *dispatcher) queue(ctx context.Context, t *task) {
	select {
	case d.tasks <- t:
	case <-ctx.Done():
	}
}

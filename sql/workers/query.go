package workers

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/sql/batches"
	"isotach/sql/duck"
)

// statementBytes is reserved for a statement's batches on their way in and out. Being above admission.Small, it also
// makes the statement take turns on the cores.
const statementBytes = 2 << 20

// Query is a statement that a worker has prepared. It holds that worker until it has run, or is closed.
type Query struct {
	// Schema is nil if it depends on parameters.
	Schema *arrow.Schema
	// Parameters has the types of those for which the statement implies one, by name.
	Parameters map[string]arrow.DataType

	worker *worker
	tables []duck.Table
	// release frees the worker. It may be called again.
	release func()
	isSpent bool
}

// Prepare binds one SELECT, and reads nothing. The caller closes the query.
func (p *Pool) Prepare(ctx context.Context, text string, tables []duck.Table) (*Query, error) {
	request := message{Verb: prepare, Text: text}
	for _, table := range tables {
		schema, err := packSchema(table.Fields())
		if err != nil {
			return nil, err
		}
		request.Tables = append(request.Tables, tableHeader{schema, table.Rows()})
	}
	w, answer, err := p.ask(ctx, request)
	if err != nil {
		return nil, err
	}
	q := &Query{Parameters: map[string]arrow.DataType{}, worker: w, tables: tables, release: sync.OnceFunc(func() { p.release(w) })}
	if err := q.describe(answer); err != nil {
		q.Close()
		return nil, err
	}
	return q, nil
}

func (q *Query) describe(answer message) (err error) {
	if answer.Parameters != nil {
		parameters, err := unpackSchema(answer.Parameters)
		if err != nil {
			return err
		}
		for _, parameter := range parameters.Fields() {
			q.Parameters[parameter.Name] = parameter.Type
		}
	}
	if answer.Schema != nil {
		q.Schema, err = unpackSchema(answer.Schema)
	}
	return err
}

// Close frees the worker. It may be called again.
func (q *Query) Close() {
	if !q.isSpent && q.worker.send(message{Verb: forget}) != nil {
		q.worker.kill(nil)
	}
	q.isSpent = true
	q.release()
}

// Stream runs the query once, and emits its rows as DuckDB makes them. It must have no parameters. No table is being
// read once it returns.
func (q *Query) Stream(ctx context.Context, emit batches.Emit) error {
	if q.isSpent {
		return fault.Internal.Errorf("a statement that is closed, or has run, cannot run again")
	}
	giveBack, err := admission.Reserve(ctx, statementBytes)
	if err != nil {
		return err
	}
	defer giveBack()
	q.isSpent = true
	r := &run{Query: q, scans: map[int]*scan{}}
	defer r.end()
	defer q.worker.killWhenDone(ctx)()
	if q.worker.send(message{Verb: execute}) != nil {
		return q.worker.lost()
	}
	for !r.isDone {
		if err := r.step(ctx, emit); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return nil
}

// run is a query while it runs.
type run struct {
	*Query
	result   unpacker
	scans    map[int]*scan
	scanning sync.WaitGroup
	isDone   bool
}

// scan is one pass over a table.
type scan struct {
	// sent holds a token for each batch that the worker has not used yet.
	sent chan struct{}
	stop context.CancelFunc
}

// step acts on the worker's next message.
func (r *run) step(ctx context.Context, emit batches.Emit) error {
	m, err := r.worker.receive()
	if err != nil || r.worker.isKilled() {
		return r.worker.lost()
	}
	switch m.Verb {
	case batch:
		return r.pass(ctx, m, emit)
	case scanStart:
		scanning, stop := context.WithCancel(ctx)
		s := &scan{make(chan struct{}, scanWindow), stop}
		r.scans[m.Scan] = s
		r.scanning.Go(func() { r.feed(scanning, s, m) })
	case scanMore:
		select {
		case <-r.scans[m.Scan].sent:
		default:
		}
	case scanStop:
		r.scans[m.Scan].stop()
		delete(r.scans, m.Scan)
	default:
		r.isDone = true
	}
	return m.err()
}

// pass emits a batch of the result.
func (r *run) pass(ctx context.Context, m message, emit batches.Emit) error {
	if m.Size > statementBytes {
		giveBack, err := admission.Reserve(ctx, int64(m.Size))
		if err != nil {
			return err
		}
		defer giveBack()
	}
	rows, err := r.worker.receiveBatch(&r.result, m)
	if err != nil {
		return r.worker.lost()
	}
	r.worker.stalled.Store(new(time.Now()))
	defer r.worker.stalled.Store(nil)
	return emit(rows)
}

// feed sends a scan's rows. If reading them fails, so does the statement: they must not pass for all the rows.
func (r *run) feed(ctx context.Context, s *scan, start message) {
	defer func() {
		if cause := recover(); cause != nil { // no server guards this goroutine
			r.worker.kill(fault.Internal.Errorf("the scan failed: %v\n%s", cause, debug.Stack()))
		}
	}()
	var stream packer
	err := r.tables[start.Table].Stream(ctx, start.Columns, func(rows arrow.RecordBatch) error {
		select {
		case s.sent <- struct{}{}:
			return r.worker.sendBatch(&stream, start.Scan, rows)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err == nil {
		_ = r.worker.send(message{Verb: scanEnd, Scan: start.Scan}) // step finds out if the worker is gone
	} else if ctx.Err() == nil && !errors.Is(err, errBroken) {
		r.worker.kill(err)
	}
}

func (r *run) end() {
	if !r.isDone {
		r.worker.kill(nil)
	}
	for _, s := range r.scans {
		s.stop()
	}
	r.scanning.Wait()
	r.result.release()
	r.release()
}

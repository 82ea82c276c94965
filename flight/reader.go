package flight

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"

	"isotach/fault"
	"isotach/query/request"
)

// reader is the answer to a ticket. If its stream breaks, it asks for the same snapshot again, whose rows are
// the same on every gateway, and skips those that it has had. Releasing it ends the call.
type reader struct {
	client     *Client
	ctx        context.Context
	cancel     context.CancelFunc
	references atomic.Int64
	ticket     []byte
	schema     *arrow.Schema

	from   *channel
	stream *flight.Reader
	batch  arrow.RecordBatch
	rows   int64
	ended  bool
	err    error
}

func (c *Client) get(ctx context.Context, message any) (array.RecordReader, error) {
	ticket, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	r := &reader{client: c, ticket: ticket}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.references.Store(1)
	if err := c.persist(ctx, r.open); err != nil {
		r.Release()
		return nil, err
	}
	r.schema = r.stream.Schema()
	return r, nil
}

func (r *reader) open(to *channel) error {
	call, err := to.rpc.DoGet(r.ctx, &flight.Ticket{Ticket: r.ticket})
	if err != nil {
		return err
	}
	stream, err := flight.NewRecordReader(call)
	if err != nil {
		return err
	}
	if r.stream != nil {
		r.stream.Release()
	}
	r.from, r.stream = to, stream
	return nil
}

func (r *reader) Next() bool {
	if r.dropBatch(); r.ended {
		return false
	}
	if r.err = r.from.failure(r.advance(0)); fault.KindOf(r.err) == fault.Unavailable && r.pin() {
		r.err = r.client.persist(r.ctx, r.resume)
	}
	r.ended = r.batch == nil
	return !r.ended
}

// advance takes the stream's next rows after skipping some, and leaves the batch nil at its end.
func (r *reader) advance(skip int64) error {
	for r.stream.Next() {
		batch := r.stream.RecordBatch()
		switch {
		case skip >= batch.NumRows():
			skip -= batch.NumRows()
			continue
		case skip > 0:
			batch = batch.NewSlice(skip, batch.NumRows())
		default:
			batch.Retain()
		}
		r.batch, r.rows = batch, r.rows+batch.NumRows()
		return nil
	}
	if err := r.stream.Err(); err != nil || skip == 0 {
		return err
	}
	return r.differs()
}

// pin ties the ticket to the snapshot that is being read, and reports whether the stream can be resumed.
// A listing has no snapshot.
func (r *reader) pin() bool {
	commits, found := r.schema.Metadata().GetValue(request.SnapshotKey)
	if !found {
		return r.rows == 0
	}
	asked, err := request.ParseRequest(r.ticket)
	if err != nil {
		return false
	}
	asked.Snapshot = nil
	for text := range strings.SplitSeq(commits, ",") {
		commit, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return false
		}
		asked.Snapshot = append(asked.Snapshot, request.Commits(commit)...)
	}
	r.ticket, err = json.Marshal(asked)
	return err == nil
}

// resume asks again and skips the rows already read. It succeeds only once a new row or the end has come, so that a
// request which crashes every gateway is not retried for ever.
func (r *reader) resume(to *channel) error {
	if err := r.open(to); err != nil {
		return err
	}
	if schema := r.stream.Schema(); !schema.Equal(r.schema) || !schema.Metadata().Equal(r.schema.Metadata()) {
		return r.differs()
	}
	return r.advance(r.rows)
}

func (r *reader) differs() error {
	return fault.Conflict.Errorf("the gateway at %s has another result than the one that broke off: do all gateways serve one store?", r.from.url)
}

func (r *reader) dropBatch() {
	if r.batch != nil {
		r.batch.Release()
		r.batch = nil
	}
}

func (r *reader) Schema() *arrow.Schema          { return r.schema }
func (r *reader) RecordBatch() arrow.RecordBatch { return r.batch }
func (r *reader) Record() arrow.RecordBatch      { return r.batch }
func (r *reader) Err() error                     { return r.err }
func (r *reader) Retain()                        { r.references.Add(1) }

func (r *reader) Release() {
	if r.references.Add(-1) > 0 {
		return
	}
	r.cancel()
	if r.dropBatch(); r.stream != nil {
		r.stream.Release()
	}
}

package transport

import (
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
)

// Heartbeat is how often a quiet stream sends an empty message. pyarrow cannot be interrupted while
// it waits for a message, so these let Ctrl-C reach a Python program, which then cancels the call.
const Heartbeat = 500 * time.Millisecond

// Stream answers a DoGet with the batches that produce emits, and with empty ones while it is quiet.
// The schema leaves with the first batch, so that a small answer is one packet. A batch may be released
// as soon as emit returns, but not changed.
func Stream(stream grpc.ServerStream, schema *arrow.Schema, produce func(emit func(arrow.RecordBatch) error) error) error {
	s := &sender{stream: stream, schema: schema}
	s.writer = ipc.NewWriterWithPayloadWriter(s, ipc.WithSchema(schema))
	if err := s.run(produce); err != nil {
		return err
	}
	return s.writer.Close()
}

// sender is an ipc.PayloadWriter on a gRPC stream.
type sender struct {
	stream grpc.ServerStream
	schema *arrow.Schema

	mutex  sync.Mutex
	writer *ipc.Writer
	batch  arrow.RecordBatch // the one being written
	timer  *time.Timer       // nil once produce has returned
	busy   bool              // whether a batch has left since the last beat
}

func (s *sender) run(produce func(emit func(arrow.RecordBatch) error) error) error {
	s.mutex.Lock()
	s.timer = time.AfterFunc(Heartbeat, s.beat)
	s.mutex.Unlock()
	defer func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.timer.Stop()
		s.timer = nil
	}()
	return produce(s.emit)
}

func (s *sender) emit(batch arrow.RecordBatch) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.batch, s.busy = batch, true
	return s.writer.Write(batch)
}

func (s *sender) beat() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.timer == nil {
		return
	}
	if !s.busy {
		builder := array.NewRecordBuilder(memory.DefaultAllocator, s.schema)
		defer builder.Release()
		s.batch = builder.NewRecordBatch()
		defer s.batch.Release()
		if s.writer.Write(s.batch) != nil {
			return // the writer keeps the error for emit and Close
		}
	}
	s.busy = false
	s.timer.Reset(Heartbeat)
}

func (*sender) Start() error { return nil }

func (*sender) Close() error { return nil }

func (s *sender) WritePayload(payload ipc.Payload) error {
	return s.stream.SendMsg(&message{payload: payload, batch: s.batch})
}

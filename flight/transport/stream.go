package transport

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
)

// Stream answers a DoGet with the batches that produce emits. The schema leaves with the first batch,
// so that a small answer is one packet. A batch may be released as soon as emit returns, but not changed.
func Stream(stream grpc.ServerStream, schema *arrow.Schema, produce func(emit func(arrow.RecordBatch) error) error) error {
	out := &sender{stream: stream}
	writer := ipc.NewWriterWithPayloadWriter(out, ipc.WithSchema(schema))
	err := produce(func(batch arrow.RecordBatch) error {
		out.batch = batch
		return writer.Write(batch)
	})
	if err != nil {
		return err
	}
	return writer.Close()
}

// sender is an ipc.PayloadWriter on a gRPC stream.
type sender struct {
	stream grpc.ServerStream
	batch  arrow.RecordBatch
}

func (*sender) Start() error { return nil }

func (*sender) Close() error { return nil }

func (s *sender) WritePayload(payload ipc.Payload) error {
	return s.stream.SendMsg(&message{payload: payload, batch: s.batch})
}

package transport

import (
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of FlightData, from Flight.proto.
const (
	dataHeaderField protowire.Number = 2
	dataBodyField   protowire.Number = 1000
)

const bodyAlignment = 16

// codec is gRPC's protobuf codec, and also knows this package's messages.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	switch m := v.(type) {
	case *message:
		return m.marshal()
	case ResultFrom:
		return m.marshal()
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if take, ok := v.(ResultTo); ok {
		return take.unmarshal(data)
	}
	return c.CodecV2.Unmarshal(data, v)
}

// message is an IPC payload that travels as a FlightData. Its body lies in the buffers of batch.
type message struct {
	payload ipc.Payload
	batch   arrow.RecordBatch
	body    mem.BufferSlice
}

func (m *message) marshal() (mem.BufferSlice, error) {
	m.body = make(mem.BufferSlice, 1, 4) // the first place is for the head
	if err := m.payload.SerializeBody(m); err != nil {
		m.body[1:].Free()
		return nil, err
	}
	header := m.payload.Meta()
	defer header.Release()
	m.body[0] = mem.SliceBuffer(head(header.Bytes(), m.body[1:].Len()))
	return m.body, nil
}

// WriteTo writes the message as a part of an IPC stream, for a caller that is not behind gRPC.
func (m *message) WriteTo(w io.Writer) (int64, error) {
	n, err := m.payload.WritePayload(w)
	return int64(n), err
}

// head returns all of a FlightData that precedes the bytes of its body. It pads the header, which
// Arrow allows, so that the body is aligned in a client that uses the message where it lies.
func head(header []byte, bodyBytes int) []byte {
	var tail []byte
	if bodyBytes > 0 {
		tail = protowire.AppendVarint(protowire.AppendTag(make([]byte, 0, 16), dataBodyField, protowire.BytesType), uint64(bodyBytes))
	}
	padded := len(header)
	size := func() int { return protowire.SizeTag(dataHeaderField) + protowire.SizeBytes(padded) + len(tail) }
	for bodyBytes > 0 && size()%bodyAlignment != 0 {
		padded++
	}
	out := protowire.AppendTag(make([]byte, 0, size()), dataHeaderField, protowire.BytesType)
	out = append(protowire.AppendVarint(out, uint64(padded)), header...)
	return append(out[:size()-len(tail)], tail...)
}

// Write adds a buffer to the body. gRPC reads it after SendMsg has returned, so it holds on to the batch.
func (m *message) Write(data []byte) (int, error) {
	if mem.IsBelowBufferPoolingThreshold(len(data)) { // gRPC would not say when it is done with so small a buffer
		m.body = append(m.body, mem.Copy(data, nil))
		return len(data), nil
	}
	m.batch.Retain()
	// When a connection dies, gRPC drops its queued buffers without calling Put. The cleanup then releases the batch,
	// whose memory the garbage collector may be unable to free.
	forgotten := runtime.AddCleanup(&data, arrow.RecordBatch.Release, m.batch)
	m.body = append(m.body, mem.NewBuffer(&data, loan{m.batch, forgotten}))
	return len(data), nil
}

// loan poses as the pool of a batch's buffer, to learn when gRPC has written or dropped it.
type loan struct {
	batch     arrow.RecordBatch
	forgotten runtime.Cleanup
}

func (l loan) Put(data *[]byte) {
	l.forgotten.Stop()
	runtime.KeepAlive(data)
	l.batch.Release()
}

func (loan) Get(length int) *[]byte { return new(make([]byte, length)) }

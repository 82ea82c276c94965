package transport

import (
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// This file moves the body of an action's Result with one copy at each end. For a message of over 32 KiB,
// gRPC's own codec also clears a buffer of at least 1 MiB.

// resultBodyField is the only field of Result, from Flight.proto.
const resultBodyField protowire.Number = 1

// ResultFrom is a Result for SendMsg. It appends the body.
type ResultFrom func(dst []byte) ([]byte, error)

// ResultTo is a Result for RecvMsg, in a call that has the option Results. It calls free when it is done with the body.
type ResultTo func(body []byte, free func())

// Results lets a call receive a ResultTo.
var Results = grpc.ForceCodecV2(newCodec())

func (appendBody ResultFrom) marshal() (_ mem.BufferSlice, err error) {
	body := bodies.Get(0)
	if *body, err = appendBody(*body); err != nil {
		return nil, err
	}
	head := protowire.AppendTag(make([]byte, 0, 16), resultBodyField, protowire.BytesType)
	return mem.BufferSlice{mem.SliceBuffer(protowire.AppendVarint(head, uint64(len(*body)))), mem.NewBuffer(body, bodies)}, nil
}

func (take ResultTo) unmarshal(data mem.BufferSlice) error {
	whole := data.MaterializeToBuffer(bodies)
	var body []byte
	for fields := whole.ReadOnlyData(); len(fields) > 0; {
		number, kind, size := protowire.ConsumeField(fields)
		if size < 0 {
			whole.Free()
			return protowire.ParseError(size)
		}
		if number == resultBodyField && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(fields)
			body, _ = protowire.ConsumeBytes(fields[tagSize:])
		}
		fields = fields[size:]
	}
	take(body, whole.Free)
	return nil
}

// bufferPool is a mem.BufferPool that does not clear its buffers.
type bufferPool struct{ free sync.Pool }

var bodies = &bufferPool{sync.Pool{New: func() any { return new([]byte) }}}

func (p *bufferPool) Get(length int) *[]byte {
	buffer := p.free.Get().(*[]byte)
	*buffer = slices.Grow((*buffer)[:0], length)[:length]
	return buffer
}

func (p *bufferPool) Put(buffer *[]byte) { p.free.Put(buffer) }

package transport

import (
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // clients may compress their messages
	"google.golang.org/grpc/mem"

	"isotach/fault"
)

// gRPC's RecvMsg tells the size of a message only when all of it is in memory. This file reads messages from the
// stream underneath, where each starts with a flag for compression and its size in four bytes.

// pieceBytes is how much of a message is read, or unpacked, between two calls of a Meter.
const pieceBytes = 1 << 20

// rawStream is what gRPC's HTTP/2 transport offers besides grpc.ServerTransportStream.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(bytes int) (mem.BufferSlice, error)
	RecvCompress() string
}

// Meter follows the arrival of a message.
type Meter interface {
	// Expect is called before memory is spent on a message of this size, and may wait or refuse. A compressed
	// message calls it again as it grows.
	Expect(bytes int) error
	// Progress is called for each megabyte that has come.
	Progress()
}

// ErrTooLarge refuses a message past MaxMessageBytes.
var ErrTooLarge = fault.TooLarge.Errorf("a message may take %d MiB: send it in parts", MaxMessageBytes>>20)

// Receive is a server stream's RecvMsg, under a meter. With only set, the client must send no further message.
func Receive(stream grpc.ServerStream, message any, only bool, meter Meter) error {
	raw, ok := grpc.ServerTransportStreamFromContext(stream.Context()).(rawStream)
	if !ok {
		return stream.RecvMsg(message)
	}
	var header [5]byte
	if err := raw.ReadMessageHeader(header[:]); only && errors.Is(err, io.EOF) {
		return fault.Invalid.Errorf("the call has no message")
	} else if err != nil {
		return broken(err)
	}
	data, err := readMessage(raw, int(binary.BigEndian.Uint32(header[1:])), meter)
	defer data.Free()
	whole := data
	if err == nil && header[0] != 0 {
		whole, err = unpack(data, raw.RecvCompress(), meter)
	}
	if err != nil {
		return err
	}
	if err := newCodec().Unmarshal(whole, message); err != nil {
		return fault.Invalid.Errorf("the message is not one of Flight: %w", err)
	}
	if !only {
		return nil
	}
	if err = raw.ReadMessageHeader(header[:]); err == nil {
		return fault.Invalid.Errorf("the call takes one message")
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return broken(err)
}

// broken turns the failure of a stream into an error with a kind. An orderly end stays io.EOF.
func broken(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Invalid.Errorf("a message broke off")
	case err == io.EOF: //nolint:errorlint // a failed connection may wrap it
		return err
	}
	return fault.Canceled.Errorf("the call broke off: %v", err) // it must not pass for io.EOF
}

func readMessage(raw rawStream, size int, meter Meter) (data mem.BufferSlice, err error) {
	if size > MaxMessageBytes {
		return nil, ErrTooLarge
	}
	if err := meter.Expect(size); err != nil {
		return nil, err
	}
	for ; size > 0; size -= pieceBytes {
		piece, err := raw.Read(min(size, pieceBytes))
		if err == io.EOF { //nolint:errorlint // as in broken
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return data, broken(err)
		}
		if data == nil {
			data = piece
		} else {
			data = append(data, piece...)
		}
		meter.Progress()
	}
	return data, nil
}

func unpack(packed mem.BufferSlice, compression string, meter Meter) (data mem.BufferSlice, err error) {
	compressor := encoding.GetCompressor(compression)
	if compressor == nil {
		return nil, fault.Invalid.Errorf("a message is compressed, and the call names no known compression")
	}
	from := packed.Reader()
	defer from.Close()
	unpacked, err := compressor.Decompress(from)
	for size, more := 0, true; err == nil && more; {
		var piece []byte
		piece, err = io.ReadAll(io.LimitReader(unpacked, pieceBytes))
		if size, more = size+len(piece), len(piece) == pieceBytes; size > MaxMessageBytes {
			return nil, ErrTooLarge
		}
		if err := meter.Expect(size + packed.Len()); err != nil {
			return nil, err
		}
		data = append(data, mem.SliceBuffer(piece))
	}
	if err != nil {
		return nil, fault.Invalid.Errorf("a message cannot be unpacked: %w", err)
	}
	return data, nil
}

// Streaming registers a service's unary methods as streams, which look the same on the wire. gRPC would read their
// messages before any interceptor could call Receive.
type Streaming struct {
	*grpc.Server
	// Registered gets each method, by its name.
	Registered map[string]grpc.StreamDesc
}

// RegisterService implements grpc.ServiceRegistrar.
func (s Streaming) RegisterService(service *grpc.ServiceDesc, implementation any) {
	streams := *service
	streams.Methods, streams.Streams = nil, append([]grpc.StreamDesc{}, service.Streams...)
	for _, method := range service.Methods {
		handle := func(server any, stream grpc.ServerStream) error {
			reply, err := method.Handler(server, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(reply)
		}
		streams.Streams = append(streams.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: handle, ServerStreams: true})
	}
	for _, method := range streams.Streams {
		s.Registered[method.StreamName] = method
	}
	s.Server.RegisterService(&streams, implementation)
}

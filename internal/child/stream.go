package child

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/metadata"

	"isotach/fault"
	"isotach/flight/transport"
)

const uploadMethod = "DoPut"

// stream poses as gRPC's, so that a gateway's own handlers answer the calls on a line.
type stream struct {
	ctx    context.Context
	line   *line
	method string
	first  []byte
	begun  bool
}

func newStream(ctx context.Context, on *line, call []byte) *stream {
	method, first, _ := bytes.Cut(call, []byte("\n"))
	return &stream{ctx: ctx, line: on, method: string(method), first: first}
}

func (s *stream) RecvMsg(message any) error {
	if s.begun {
		return s.receiveData(message.(*flight.FlightData))
	}
	s.begun = true
	switch m := message.(type) {
	case *flight.Ticket:
		m.Ticket = s.first
	case *flight.FlightDescriptor:
		m.Type, m.Cmd = flight.DescriptorCMD, s.first
	case *flight.FlightData:
		m.FlightDescriptor = &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: s.first}
	case *flight.Action:
		name, body, _ := bytes.Cut(s.first, []byte("\n"))
		m.Type, m.Body = string(name), body
	default:
		return fault.Unsupported.Errorf("a child does not answer %s", s.method)
	}
	return nil
}

func (s *stream) receiveData(data *flight.FlightData) error {
	const prefixBytes = 8 // of an IPC message: a marker, and the length of its header
	f, err := s.line.receive()
	switch {
	case err != nil:
		return err
	case f.kind == endFrame:
		return io.EOF
	case f.kind == metadataFrame:
		data.AppMetadata = f.body
		return nil
	case f.kind == arrowFrame && len(f.body) >= prefixBytes:
		if end := prefixBytes + int(binary.LittleEndian.Uint32(f.body[4:])); end <= len(f.body) {
			data.DataHeader, data.DataBody = f.body[prefixBytes:end], f.body[end:]
			return nil
		}
	}
	return fault.Invalid.Errorf("a frame of kind %q and %d bytes is no part of an upload", f.kind, len(f.body))
}

func (s *stream) SendMsg(message any) error {
	switch m := message.(type) {
	case io.WriterTo:
		if _, err := m.WriteTo(arrowFrames{s.line}); err != nil {
			return err
		}
	case transport.ResultFrom:
		body, err := m(nil)
		if err != nil {
			return err
		}
		s.line.write(resultFrame, 0, body)
	case *flight.Result:
		s.line.write(resultFrame, 0, m.GetBody())
	case *flight.PutResult:
		s.line.write(resultFrame, 0, m.GetAppMetadata())
	case *flight.SchemaResult:
		s.line.write(resultFrame, 0, m.GetSchema())
	default:
		return fault.Unsupported.Errorf("a child sends no %T", message)
	}
	if err := s.line.out.Flush(); err != nil {
		return fault.Canceled.Errorf("the caller has hung up")
	}
	return nil
}

// arrowFrames makes a frame of each write.
type arrowFrames struct{ *line }

func (a arrowFrames) Write(data []byte) (int, error) {
	a.write(arrowFrame, 0, data)
	return len(data), nil
}

func (s *stream) Close() error {
	s.line.hangUp()
	return nil
}

func (s *stream) Context() context.Context   { return s.ctx }
func (*stream) SetHeader(metadata.MD) error  { return nil }
func (*stream) SendHeader(metadata.MD) error { return nil }
func (*stream) SetTrailer(metadata.MD)       {}

package server

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
)

// confirmedStream is one attempt of store.Promptly. It sends nothing before that is confirmed.
type confirmedStream struct {
	grpc.ServerStream
	ctx     context.Context
	confirm func() error
}

func (c *confirmedStream) Context() context.Context { return c.ctx }

func (c *confirmedStream) SendMsg(message any) error {
	if err := c.confirm(); err != nil {
		return err
	}
	return c.ServerStream.SendMsg(message)
}

func (c *confirmedStream) Send(result *flight.Result) error { return c.SendMsg(result) }

func (s *service) promptly(stream grpc.ServerStream, read func(*confirmedStream) error) error {
	return s.store.Promptly(stream.Context(), func(ctx context.Context, confirm func() error) error {
		return read(&confirmedStream{stream, ctx, confirm})
	})
}

// reading wraps a read-only action: it adds heartbeats, and runs the action under store.Promptly, so perhaps twice.
func reading(run actionHandler) actionHandler {
	return beating(func(s *service, body []byte, stream flight.FlightService_DoActionServer) error {
		return s.promptly(stream, func(attempt *confirmedStream) error { return run(s, body, attempt) })
	})
}

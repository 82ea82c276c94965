package flight

import (
	"context"
	"net"
	"path"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"isotach/access"
	"isotach/admission"
	"isotach/fault"
	"isotach/monitor"
)

// This file is what every call goes through, whichever service it is for.

const (
	frontName           = "flight"
	authorizationHeader = "authorization"
)

// admit puts the caller into a call's context. gRPC asks as soon as it has the headers, so a stranger's messages
// are never read.
func (s *service) admit(ctx context.Context, call *tap.Info) (context.Context, error) {
	caller, err := s.Gate.Admit(firstOf(call.Header[authorizationHeader]))
	if err != nil {
		s.Monitor.End(monitor.Call{Front: frontName, Name: "admit", Began: s.Monitor.Begin(), Err: err}, (&served{ctx: ctx}).details)
		return ctx, toStatus(err)
	}
	return access.With(ctx, caller), nil
}

func firstOf(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// Handshake is how ADBC and JDBC trade a user and a password for the bearer token of their later calls. The
// password is that token, so there is no session, and any gateway takes any call.
func (*service) Handshake(stream flight.FlightService_HandshakeServer) error {
	secret := access.Secret(firstOf(metadata.ValueFromIncomingContext(stream.Context(), authorizationHeader)))
	if secret == "" {
		return nil
	}
	if err := stream.SendHeader(metadata.Pairs(authorizationHeader, "Bearer "+secret)); err != nil {
		return err
	}
	// Arrow's C++ and Go clients take a call that ends before they have finished sending for a failure.
	for stream.RecvMsg(new(flight.HandshakeRequest)) == nil {
	}
	return nil
}

// served is a call under way. For a streaming call it is also the stream.
type served struct {
	grpc.ServerStream
	ctx     context.Context
	account *admission.Account
	name    string
	request []byte
	release func()
}

func (s *service) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	call := &served{ServerStream: stream, ctx: stream.Context(), name: path.Base(info.FullMethod)}
	return s.serve(call, func() error { return handler(service, call) })
}

func (s *service) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	call := &served{ctx: ctx, name: path.Base(info.FullMethod)}
	err = s.serve(call, func() (err error) {
		if err = call.note(request); err == nil {
			reply, err = handler(call.ctx, request)
		}
		return err
	})
	return reply, err
}

// serve does a call's work, turns its error into a status, and logs what an operator should know of.
func (s *service) serve(call *served, work func() error) error {
	began, ctx := s.Monitor.Begin(), call.ctx
	call.ctx, call.account = s.Budget.Open(ctx, func() { hangUp(ctx) })
	err := s.guard(work)
	if call.release != nil {
		call.release()
	}
	if err != nil {
		err = fromStatus(err)
	}
	s.Monitor.End(monitor.Call{Front: frontName, Name: call.name, Began: began, Lasting: call.name == subscribeAction, Err: err}, call.details)
	switch kind := fault.KindOf(err); kind {
	case "":
		return nil
	case fault.Internal, fault.Corrupt, fault.NoSpace:
		if ctx.Err() == nil {
			s.Log.Error("Flight call failed", "call", call.name, "kind", kind, "error", err)
		}
	}
	return toStatus(err)
}

// guard turns a panic of work into an error.
func (s *service) guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error("panic in a Flight call", "cause", cause, "stack", string(debug.Stack()))
			err = fault.Internal.Errorf("the server met a defect, and has logged where: %v", cause)
		}
	}()
	return work()
}

func (c *served) Context() context.Context { return c.ctx }

func (c *served) SendMsg(message any) error {
	c.account.Away()
	defer c.account.Back()
	return c.ServerStream.SendMsg(message)
}

func (c *served) RecvMsg(message any) error {
	c.account.Away()
	err := c.ServerStream.RecvMsg(message)
	if c.account.Back(); err != nil || c.release != nil {
		return err
	}
	return c.note(message)
}

// note takes a call's first message, and waits for the memory to plan it.
func (c *served) note(message any) (err error) {
	switch m := message.(type) {
	case *flight.Ticket:
		c.request = m.GetTicket()
	case *flight.FlightDescriptor:
		c.request = m.GetCmd()
	case *flight.FlightData:
		c.request = m.GetFlightDescriptor().GetCmd()
	case *flight.Action:
		if c.request = m.GetBody(); findAction(m.GetType()) != nil {
			c.name = m.GetType()
		}
	}
	c.release, err = admission.Reserve(c.ctx, admission.PlanBytes(c.request))
	return err
}

func (c *served) details() monitor.Details {
	d := monitor.Details{Token: access.CallerOf(c.ctx).Name(), Request: string(c.request)}
	if client, ok := peer.FromContext(c.ctx); ok {
		d.Client = client.Addr.String()
	}
	return d
}

// hangUp closes the connection of a call. Ending the call alone would leave gRPC holding its unsent batch. Isotach's
// clients go on with a read where it broke off.
func hangUp(ctx context.Context) {
	if client, ok := peer.FromContext(ctx); ok {
		client.AuthInfo.(connected).connection.Close()
	}
}

// closable lets calls reach their connection, which gRPC shows only to its credentials.
type closable struct {
	credentials.TransportCredentials
}

type connected struct {
	credentials.AuthInfo
	connection net.Conn
}

func (c closable) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := c.TransportCredentials.ServerHandshake(raw)
	return secured, connected{info, raw}, err
}

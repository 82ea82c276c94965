package server

import (
	"context"
	"io"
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
	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/flight/transport"
	"isotach/internal/admission"
	"isotach/internal/monitor"
)

// This file is what every call goes through, whichever service it is for.

const (
	frontName = "flight"
	// maxLoggedBytes is how much of a request is copied for the log, which shows even less.
	maxLoggedBytes = 4096
)

// admit puts the caller into a call's context. gRPC asks as soon as it has the headers, so a stranger's messages
// are never read.
func (s *service) admit(ctx context.Context, call *tap.Info) (context.Context, error) {
	caller, err := s.Gate.Admit(firstOf(call.Header[protocol.AuthorizationHeader]))
	if err != nil {
		s.Monitor.End(monitor.Call{Front: frontName, Name: "admit", Began: s.Monitor.Begin(), Err: err}, (&served{ctx: ctx}).details)
		return ctx, protocol.ToStatus(err)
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
	secret := access.Secret(firstOf(metadata.ValueFromIncomingContext(stream.Context(), protocol.AuthorizationHeader)))
	if secret == "" {
		return nil
	}
	if err := stream.SendHeader(metadata.Pairs(protocol.AuthorizationHeader, "Bearer "+secret)); err != nil {
		return err
	}
	// Arrow's C++ and Go clients take a call that ends before they have finished sending for a failure.
	for stream.RecvMsg(new(flight.HandshakeRequest)) == nil {
	}
	return nil
}

// served is a call under way, and its stream.
type served struct {
	grpc.ServerStream
	ctx     context.Context
	account *admission.Account
	name    string
	request []byte
	// An upload has many messages. begun is set after the first, and message holds the memory budget of the latest.
	isUpload, begun bool
	message         *admission.Hold
}

func (s *service) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	call := &served{ServerStream: stream, ctx: stream.Context(), name: path.Base(info.FullMethod), isUpload: info.IsClientStream}
	return s.serve(call, func() error { return handler(service, call) })
}

// serve does a call's work, turns its error into a status, and logs what an operator should know of.
func (s *service) serve(call *served, work func() error) error {
	began, ctx := s.Monitor.Begin(), call.ctx
	call.ctx, call.account = s.Budget.Open(ctx, func() { hangUp(ctx) })
	if call.isUpload {
		call.account.Pipeline()
		call.message = admission.NewHold(call.ctx)
	}
	err := s.guard(work)
	if call.account.End(); err != nil {
		err = protocol.FromStatus(err)
	}
	s.Monitor.End(monitor.Call{Front: frontName, Name: call.name, Began: began, Lasting: call.name == protocol.SubscribeAction, Err: err}, call.details)
	switch kind := fault.KindOf(err); kind {
	case "":
		return nil
	case fault.Internal, fault.Corrupt, fault.NoSpace:
		if ctx.Err() == nil {
			s.Log.Error("Flight call failed", "call", call.name, "kind", kind, "error", err)
		}
	}
	return protocol.ToStatus(err)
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
	defer c.Progress()
	return c.ServerStream.SendMsg(message)
}

func (c *served) RecvMsg(message any) error {
	c.message.Release()
	c.account.Away()
	err := transport.Receive(c.ServerStream, message, !c.isUpload, c)
	if c.account.Back(); err != nil || c.begun {
		return err
	}
	c.begun = true
	return c.note(message)
}

// Expect waits for the memory that a message will take.
func (c *served) Expect(bytes int) error {
	c.account.Back() // this wait is not the client's doing
	defer c.account.Away()
	if c.isUpload {
		return c.message.Add(c.ctx, 2*int64(bytes)-c.message.Bytes()) // once as received, and once decoded
	}
	return c.account.Expect(c.ctx, bytes)
}

// Progress notes that the client has not stalled.
func (c *served) Progress() { c.account.Progress() }

// note takes a call's first message, and waits for the memory to parse it.
func (c *served) note(message any) error {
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
	return c.account.Received(c.ctx, c.request)
}

func (c *served) details() monitor.Details {
	d := monitor.Details{Token: access.CallerOf(c.ctx).Name(), Request: string(c.request[:min(len(c.request), maxLoggedBytes)])}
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

// closable wraps credentials so that hangUp can reach a call's connection, which gRPC passes only to credentials.
type closable struct {
	credentials.TransportCredentials
}

type connected struct {
	credentials.AuthInfo
	connection io.Closer
}

func (c closable) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := c.TransportCredentials.ServerHandshake(raw)
	return secured, connected{info, raw}, err
}

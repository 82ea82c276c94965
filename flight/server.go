// Package flight serves a store over Arrow Flight, and holds the Go client. It translates calls and
// computes nothing. docs/flight.md describes the protocol.
package flight

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"

	"isotach/fault"
	"isotach/flight/sqlfront"
	"isotach/flight/transport"
	"isotach/query"
	"isotach/sql/statement"
	"isotach/store"
)

// DefaultAddress is where a gateway listens unless told otherwise.
const DefaultAddress = "127.0.0.1:8815"

// Options configure a Server. The zero value is right for most uses.
type Options struct {
	// Log takes the failures that are not the caller's fault. The default is slog's.
	Log *slog.Logger
	// PartBytes is about the size of one endpoint of GetFlightInfo. The default is 64 MiB.
	PartBytes int64
	// Exporter runs export jobs. Without one, they are refused.
	Exporter Exporter
	// SQL answers Flight SQL on the same port. Without it there is none.
	SQL statement.Engine
}

// Server answers Flight calls from a store.
type Server struct {
	rpc   *grpc.Server
	drain context.CancelFunc
}

// service implements the calls.
type service struct {
	flight.BaseFlightServer
	Options
	store  *store.Store
	engine *query.Engine
	// draining ends when the server starts to shut down.
	draining context.Context
}

// NewServer returns a server that does not listen yet.
func NewServer(st *store.Store, engine *query.Engine, options Options) *Server {
	options.Log = cmp.Or(options.Log, slog.Default())
	options.PartBytes = cmp.Or(options.PartBytes, 64<<20)
	draining, drain := context.WithCancel(context.Background())
	s := &service{Options: options, store: st, engine: engine, draining: draining}
	rpc := grpc.NewServer(append(transport.ServerOptions(),
		grpc.WaitForHandlers(true), // the store may be closed once Shutdown returns
		grpc.ChainStreamInterceptor(s.interceptStream),
		grpc.ChainUnaryInterceptor(s.interceptUnary),
	)...)
	var front flight.FlightServer = s
	if options.SQL != nil {
		front = sqlfront.Beside(s, st, options.SQL)
	}
	flight.RegisterFlightServiceServer(rpc, front)
	return &Server{rpc: rpc, drain: drain}
}

// Serve answers calls until Shutdown, and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.rpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Shutdown refuses new calls, ends subscriptions, and waits for the other calls. It cancels those
// that still run when ctx ends. No handler runs once it has returned.
func (s *Server) Shutdown(ctx context.Context) {
	s.drain()
	defer context.AfterFunc(ctx, s.rpc.Stop)()
	s.rpc.GracefulStop()
}

func (s *service) interceptStream(service any, stream grpc.ServerStream, call *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	err := s.guard(func() error { return handler(service, stream) })
	return s.report(stream.Context(), call.FullMethod, err)
}

func (s *service) interceptUnary(ctx context.Context, request any, call *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	err = s.guard(func() (err error) {
		reply, err = handler(ctx, request)
		return err
	})
	return reply, s.report(ctx, call.FullMethod, err)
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

// report turns a handler's error into a status, and logs what an operator should know of.
func (s *service) report(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	err = fromStatus(err)
	switch kind := fault.KindOf(err); kind {
	case fault.Internal, fault.Corrupt, fault.NoSpace:
		if ctx.Err() == nil {
			s.Log.Error("Flight call failed", "method", method, "kind", kind, "error", err)
		}
	}
	return toStatus(err)
}

// Package server serves a store over Arrow Flight. It translates calls and computes nothing.
// docs/flight.md describes the protocol.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"

	"github.com/apache/arrow-go/v18/arrow/flight"
	flightpb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"

	"isotach/access"
	"isotach/fault"
	"isotach/flight/sqlfront"
	"isotach/flight/transport"
	"isotach/internal/admission"
	"isotach/internal/monitor"
	"isotach/query"
	"isotach/sql/statement"
	"isotach/store"
)

const maxHeaderBytes = 64 << 10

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
	// Changed, unless nil, is called after each write or removal, for a store that nothing else looks after.
	Changed func(context.Context)
	// TLS, unless nil, encrypts every connection.
	TLS *tls.Config
	// These are shared with the gateway's other fronts. If they are nil, there is no access control, no
	// limit on memory, and no metrics.
	Gate    *access.Gate
	Budget  *admission.Budget
	Monitor *monitor.Monitor
}

// Server answers Flight calls from a store.
type Server struct {
	rpc     *grpc.Server
	drain   context.CancelFunc
	service *service
	front   flight.FlightServer
	methods map[string]grpc.StreamDesc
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

// New returns a server that does not listen yet.
func New(st *store.Store, engine *query.Engine, options Options) *Server {
	options.Log = cmp.Or(options.Log, slog.Default())
	options.PartBytes = cmp.Or(options.PartBytes, 64<<20)
	if options.Changed == nil {
		options.Changed = func(context.Context) {}
	}
	draining, drain := context.WithCancel(context.Background())
	s := &service{Options: options, store: st, engine: engine, draining: draining}
	security := insecure.NewCredentials()
	if options.TLS != nil {
		security = credentials.NewTLS(options.TLS)
	}
	rpc := grpc.NewServer(append(transport.ServerOptions(),
		grpc.Creds(closable{security}),
		grpc.InTapHandle(s.admit),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.WaitForHandlers(true), // the store may be closed once Shutdown returns
		grpc.ChainStreamInterceptor(s.interceptStream),
	)...)
	var front flight.FlightServer = s
	if options.SQL != nil {
		front = sqlfront.Beside(s, st, options.SQL)
	}
	methods := map[string]grpc.StreamDesc{}
	flightpb.RegisterFlightServiceServer(transport.Streaming{Server: rpc, Registered: methods}, front)
	return &Server{rpc: rpc, drain: drain, service: s, front: front, methods: methods}
}

// Answer takes a call, such as "DoGet", that does not come through gRPC and so does not pass the Gate. Closing the
// stream cuts its caller off.
func (s *Server) Answer(method string, stream interface {
	grpc.ServerStream
	io.Closer
},
) error {
	described, ok := s.methods[method]
	if !ok {
		return fault.Unsupported.Errorf("Flight has no method %q", method)
	}
	ctx := peer.NewContext(stream.Context(), &peer.Peer{Addr: &net.UnixAddr{}, AuthInfo: connected{connection: stream}})
	call := &served{ServerStream: stream, ctx: ctx, name: method, isUpload: described.ClientStreams}
	return s.service.serve(call, func() error { return described.Handler(s.front, call) })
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

// Package spark is the gateway's side of the Spark connector, whose jar only passes on what Spark asks.
//
// Flight's Java client clashes with Spark's own libraries, so the jar speaks plain HTTP, on the same port. Each call is a
// POST of JSON, and is answered with frames. docs/spark-protocol.md describes both.
package spark

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"isotach/access"
	"isotach/fault"
	"isotach/internal/admission"
	"isotach/internal/monitor"
	"isotach/query"
	"isotach/sql"
	"isotach/store"
)

// pathPrefix has the version of the protocol.
const pathPrefix = "/spark/1/"

// Options configure the front.
type Options struct {
	// Log takes the failures that are not the caller's fault. The default is slog's.
	Log *slog.Logger
	// Drain is how long the calls under way may take once the server is to stop.
	Drain time.Duration
	// TLS, unless nil, encrypts every connection.
	TLS *tls.Config
	// These are shared with the gateway's other fronts. If they are nil, there is no access control, no
	// limit on memory, and no metrics.
	Gate    *access.Gate
	Budget  *admission.Budget
	Monitor *monitor.Monitor
}

type server struct {
	Options
	store   *store.Store
	engine  *query.Engine
	planner *sql.Engine
	// serving is held shared by each call, so that the store outlasts them.
	serving sync.RWMutex
}

// handler returns the result of a call.
type handler func(*server, context.Context, *call) (any, error)

var handlers = map[string]handler{
	"load":    taking((*server).load),
	"tables":  taking((*server).tables),
	"plan":    taking((*server).plan),
	"read":    taking((*server).read),
	"prepare": taking((*server).prepare),
	"begin":   taking((*server).begin),
	"piece":   taking((*server).piece),
	"commit":  taking((*server).commit),
	"abort":   taking((*server).abort),
}

// taking makes a handler of a method that takes the call's JSON.
func taking[Command any](method func(*server, context.Context, *call, *Command) (any, error)) handler {
	return func(s *server, ctx context.Context, c *call) (any, error) {
		command := new(Command)
		if err := json.Unmarshal(c.command, command); err != nil {
			return nil, fault.Invalid.Errorf("the call is not the JSON expected: %w", err)
		}
		return method(s, ctx, c, command)
	}
}

// Serve answers on a listener until ctx ends, and returns when no call uses the store any more.
func Serve(ctx context.Context, on net.Listener, st *store.Store, engine *query.Engine, planner *sql.Engine, options Options) error {
	options.Log = cmp.Or(options.Log, slog.Default())
	s := &server{Options: options, store: st, engine: engine, planner: planner}
	if s.TLS != nil {
		on = tls.NewListener(on, s.TLS)
	}
	front := &http.Server{
		Handler: s, ReadHeaderTimeout: greetingTimeout, IdleTimeout: greetingTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- front.Serve(on) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Drain)
	defer cancel()
	_ = front.Shutdown(draining) // Close ends those that are late
	_ = front.Close()
	s.serving.Lock()
	defer s.serving.Unlock()
	if errors.Is(err, net.ErrClosed) { // Flight has stopped first
		return nil
	}
	return err
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.serving.RLock()
	defer s.serving.RUnlock()
	name := strings.TrimPrefix(r.URL.Path, pathPrefix)
	// Browsers send Origin with every POST. Refusing that keeps web pages out, even through DNS rebinding.
	if handlers[name] == nil || r.Method != http.MethodPost || r.Header["Origin"] != nil {
		http.Error(w, "This is the Flight port of an Isotach gateway. Over HTTP, it answers only the Spark connector of its own release.", http.StatusNotFound)
		return
	}
	ended := monitor.Call{Front: "spark", Name: name, Began: s.Monitor.Begin()}
	ctx, c := s.open(w, r)
	var result any
	caller, err := s.Gate.Admit(r.Header.Get("Authorization"))
	if err == nil {
		result, err = s.run(access.With(ctx, caller), handlers[name], c)
		c.account.End()
		_, _ = io.Copy(io.Discard, c) // a client reads the answer only when it has sent everything
	}
	c.finish(result, err)
	ended.Err = err
	s.Monitor.End(ended, func() monitor.Details {
		return monitor.Details{Token: caller.Name(), Client: r.RemoteAddr, Request: string(c.command[:min(len(c.command), 4096)])}
	})
	if kind := fault.KindOf(err); r.Context().Err() == nil && (kind == fault.Internal || kind == fault.Corrupt || kind == fault.NoSpace) {
		s.Log.Error("a call of Spark failed", "call", name, "kind", kind, "error", err)
	}
}

func (s *server) run(ctx context.Context, handle handler, c *call) (_ any, err error) {
	defer fault.Recover(&err)
	if err := c.receiveCommand(ctx); err != nil {
		return nil, err
	}
	return handle(s, ctx, c)
}

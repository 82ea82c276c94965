// Package web is the HTTP front: REST and map tiles under /v1, OGC EDR under /edr, Zarr under /zarr, and the viewer at /.
// It translates to the requests of package query, and only reads. docs/http.md describes it.
package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/cors"

	"isotach/access"
	"isotach/internal/admission"
	"isotach/internal/monitor"
	"isotach/query"
	"isotach/store"
	"isotach/web/edr"
	"isotach/web/scale"
	"isotach/web/viewer"
	"isotach/web/zarr"
)

const (
	maxBodyBytes   = 64 << 20 // A message of Flight has the same limit.
	maxHeaderBytes = 64 << 10 // The URL counts towards it.
	readTimeout    = time.Minute

	resourcePolicy = "Cross-Origin-Resource-Policy"
	mainFront      = "http"
)

// Options tune a server.
type Options struct {
	// Log hears of the failures that are not the client's fault. Nil means slog's default.
	Log *slog.Logger
	// Origins are the sites whose pages may read, such as "https://maps.example.org".
	Origins []string
	// FlightPort is where the same gateway speaks Flight. /v1 tells clients of it.
	FlightPort int
	// Drain is how long the requests under way may take once the server is to stop.
	Drain time.Duration
	// Stopping, unless nil, makes /readyz fail once it has ended.
	Stopping context.Context
	// TLS, unless nil, encrypts every connection.
	TLS *tls.Config
	// Gate, Budget and Monitor are shared with the gateway's other fronts. If they are nil, there is no access control, no
	// limit on memory or cores, and no metrics.
	Gate    *access.Gate
	Budget  *admission.Budget
	Monitor *monitor.Monitor
}

type server struct {
	Options
	front    string
	loopback bool
	store    *store.Store
	engine   *query.Engine
	scales   *scale.Chooser
	// draining ends when the server is to stop.
	draining context.Context
	// instance keeps the ETags of one store from fitting another that is later served at its address.
	instance string
}

// Serve answers on a listener until ctx ends, and returns when no request uses the store any more.
func Serve(ctx context.Context, on net.Listener, st *store.Store, engine *query.Engine, opts Options) error {
	s := &server{Options: opts, front: mainFront, store: st, engine: engine, draining: ctx, instance: rand.Text()}
	s.scales = scale.NewChooser(engine, st.Memo())
	defer s.scales.Wait()
	return s.serve(ctx, on, s.mount)
}

// ServeOther is Serve for the routes of another protocol over HTTP, which get the same guards, budget and metrics.
func ServeOther(ctx context.Context, on net.Listener, st *store.Store, front string, opts Options, mount func(fiber.Router)) error {
	s := &server{Options: opts, front: front, store: st}
	return s.serve(ctx, on, func(app *fiber.App) { mount(app) })
}

func (s *server) serve(ctx context.Context, on net.Listener, mount func(*fiber.App)) error {
	s.Log, s.loopback = cmp.Or(s.Log, slog.Default()), isLoopback(on.Addr().String())
	connections := newListener(on, s.Options)
	defer connections.hangUp()
	app := s.guardedApp()
	mount(app)

	defer context.AfterFunc(ctx, func() { connections.Close() })()
	err := app.Listener(connections)
	_ = app.ShutdownWithTimeout(s.Drain) // hangUp ends the requests that take longer.
	return err
}

// guardedApp returns an app whose further routes are reached only by those who have been admitted.
func (s *server) guardedApp() *fiber.App {
	app := fiber.New(fiber.Config{
		DisableStartupMessage:        true,
		DisablePreParseMultipartForm: true,
		StreamRequestBody:            true,
		CaseSensitive:                true,
		ErrorHandler:                 s.sendError,
		ReadBufferSize:               maxHeaderBytes,
		ReadTimeout:                  readTimeout,
		IdleTimeout:                  2 * time.Minute,
	})
	app.Server().ConnState = endCall
	app.Use(s.prepare, avoidChunks, compress, s.refuseOtherSites)
	if len(s.Origins) > 0 {
		app.Use(cors.New(cors.Config{
			AllowOriginsFunc: func(origin string) bool { return slices.Contains(s.Origins, origin) },
			AllowMethods:     "GET,HEAD,POST",
			ExposeHeaders:    fiber.HeaderETag,
		}))
	}
	s.mountProbes(app)
	if s.front == mainFront { // these pages are the same for every store, and one of them is where a user signs in
		viewer.Mount(app)
		app.Get("/docs", sendReference)
	}
	app.Use(s.admit, receive)
	return app
}

func (s *server) mount(app *fiber.App) {
	s.mountMetrics(app)
	app.Get("/login", s.login)
	app.Get("/openapi.json", sendOpenAPI)
	app.Get("/v1", func(c *fiber.Ctx) error {
		own, _ := netip.ParseAddrPort(c.Context().LocalAddr().String())
		return c.JSON(fiber.Map{
			"flight_port": s.FlightPort, "http_port": own.Port(), "tls": s.TLS != nil,
			"anonymous": s.isAnonymous(c), "token": access.CallerOf(c.UserContext()).Name(),
		})
	})
	app.Get("/v1/datasets", s.datasets)
	dataset := app.Group("/v1/datasets/:dataset")
	dataset.Get("", s.row("datasets", ""))
	dataset.Get("/latest", s.row("runs", "latest"))
	for _, table := range []string{"runs", "variables", "fields", "tags"} {
		dataset.Get("/"+table, s.listing(table))
	}
	dataset.Get("/neighbours", s.neighbours)
	s.mountStations(dataset)
	dataset.Get("/read", s.read).Post("/read", s.read)
	dataset.Get("/axes", s.axes).Post("/axes", s.axes)
	dataset.Get("/tiles/:z/:x/:y.png", s.tile)
	dataset.Get("/legend", s.legend)
	dataset.Get("/events", s.events)
	edr.Mount(app, s.store, s.engine, s.stream)
	zarr.Mount(app, s.store, s.engine)
}

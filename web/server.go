// Package web is the HTTP front: REST and map tiles under /v1, OGC EDR under /edr, and the viewer at /.
// It translates to the requests of package query, and only reads. docs/http.md describes it.
package web

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/cors"

	"isotach/fault"
	"isotach/query"
	"isotach/store"
	"isotach/web/edr"
	"isotach/web/scale"
	"isotach/web/viewer"
)

const (
	maxBodyBytes   = 64 << 20 // as for a message of Flight
	maxHeaderBytes = 64 << 10 // with the URL

	resourcePolicy = "Cross-Origin-Resource-Policy"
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
}

type server struct {
	Options
	store  *store.Store
	engine *query.Engine
	scales *scale.Chooser
	// draining ends when the server is to stop.
	draining context.Context
	// instance keeps the ETags of one store from fitting another that is later served at its address.
	instance string
}

// Serve answers on a listener until ctx ends, and returns when no request uses the store any more.
func Serve(ctx context.Context, on net.Listener, st *store.Store, engine *query.Engine, opts Options) error {
	if opts.Log == nil {
		opts.Log = slog.Default()
	}
	connections := newListener(on)
	defer connections.hangUp()
	s := &server{opts, st, engine, scale.NewChooser(connections.ctx, engine), ctx, rand.Text()}
	app := s.app(isLoopback(on.Addr().String()))

	defer context.AfterFunc(ctx, func() { connections.Close() })()
	err := app.Listener(connections)
	_ = app.ShutdownWithTimeout(opts.Drain) // hangUp ends those that are late
	return err
}

// CheckOrigins refuses text that no browser would send as an origin, and that would therefore allow nothing.
func CheckOrigins(origins []string) error {
	for _, origin := range origins {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != strings.ToLower(u.Scheme+"://"+u.Host) || strings.Contains(origin, "*") {
			return fault.Invalid.Errorf("%q is not an origin: give one site in lower case and without a path, such as http://localhost:3000", origin)
		}
	}
	return nil
}

func (s *server) app(loopback bool) *fiber.App {
	app := fiber.New(fiber.Config{
		DisableStartupMessage:        true,
		DisablePreParseMultipartForm: true,
		CaseSensitive:                true,
		ErrorHandler:                 s.sendError,
		BodyLimit:                    maxBodyBytes,
		ReadBufferSize:               maxHeaderBytes,
		ReadTimeout:                  time.Minute,
		IdleTimeout:                  2 * time.Minute,
	})
	app.Use(prepare, compress)
	if loopback {
		app.Use(requireLocalName)
	}
	if len(s.Origins) > 0 {
		app.Use(cors.New(cors.Config{
			AllowOriginsFunc: func(origin string) bool { return slices.Contains(s.Origins, origin) },
			AllowMethods:     "GET,HEAD,POST",
			ExposeHeaders:    fiber.HeaderETag,
		}))
	}

	app.Get("/healthz", func(c *fiber.Ctx) error { return c.SendString("ok\n") })
	app.Get("/openapi.json", sendOpenAPI)
	app.Get("/v1", func(c *fiber.Ctx) error { return c.JSON(fiber.Map{"flight_port": s.FlightPort}) })
	app.Get("/v1/datasets", s.datasets)
	dataset := app.Group("/v1/datasets/:dataset")
	dataset.Get("", s.row("datasets", ""))
	dataset.Get("/latest", s.row("runs", "latest"))
	for _, table := range []string{"runs", "variables", "fields"} {
		dataset.Get("/"+table, s.listing(table))
	}
	dataset.Get("/neighbours", s.neighbours)
	dataset.Get("/read", s.read).Post("/read", s.read)
	dataset.Get("/axes", s.axes).Post("/axes", s.axes)
	dataset.Get("/tiles/:z/:x/:y.png", s.tile)
	dataset.Get("/legend", s.legend)
	dataset.Get("/events", s.events)
	edr.Mount(app, s.store, s.engine)
	viewer.Mount(app)
	return app
}

// prepare gives handlers a context that ends when the client goes away, and survives their defects.
func prepare(c *fiber.Ctx) (err error) {
	defer recoverInto(&err)
	c.SetUserContext(c.Context().Conn().(*connection).watch())
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	c.Set(resourcePolicy, "same-origin")
	return c.Next()
}

// requireLocalName stops a page whose own name has been pointed at 127.0.0.1, and which the browser therefore takes
// for the gateway's. Fiber's Hostname would not do: it believes X-Forwarded-Host, which such a page can set.
func requireLocalName(c *fiber.Ctx) error {
	if !isLoopback(string(c.Request().Header.Host())) {
		return fiber.NewError(fiber.StatusForbidden,
			"this gateway listens on loopback, and answers only if the Host header is localhost or a loopback address")
	}
	return c.Next()
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

package web

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/adaptor"
	"github.com/valyala/fasthttp"

	"isotach/access"
	"isotach/internal/monitor"
)

// maxLoggedBytes is how much of a request's body is copied for the log, which shows less than that.
const maxLoggedBytes = 4096

// call is the request that a connection is answering. It outlives its handler if the answer is streamed.
type call struct {
	monitor.Call
	details monitor.Details
	body    []byte
}

// prepare gives handlers a context that ends when the client goes away, and turns their panics into errors.
func (s *server) prepare(c *fiber.Ctx) (err error) {
	on := connectionOf(c)
	on.call = call{
		Call:    monitor.Call{Front: s.front, Began: s.Monitor.Begin()},
		details: monitor.Details{Request: string(c.Request().Header.RequestURI())},
	}
	defer func() {
		on.call.Name, on.call.Lasting = c.Route().Path, strings.HasSuffix(c.Route().Path, "/events")
	}()
	defer recoverInto(&err)
	c.SetUserContext(on.ctx)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	c.Set(resourcePolicy, "same-origin")
	if hasBody(c) { // An unread body would be taken for the next request. receive undoes this once it has read the body.
		c.Response().SetConnectionClose()
	}
	return c.Next()
}

// endCall records a call in the metrics once its answer has been sent, or its connection has closed.
func endCall(accepted net.Conn, state fasthttp.ConnState) {
	if state != fasthttp.StateIdle && state != fasthttp.StateClosed {
		return
	}
	c := ownConnection(accepted)
	ended := &c.call
	if ended.Front == "" {
		return
	}
	c.account.End()
	c.monitor.End(ended.Call, func() monitor.Details {
		d := ended.details
		if d.Client = c.RemoteAddr().String(); ended.body != nil {
			d.Request += " " + string(ended.body[:min(len(ended.body), maxLoggedBytes)])
		}
		return d
	})
	c.call = call{}
}

// mountProbes serves the health checks. They need no token, so they must reveal nothing of what is stored.
func (s *server) mountProbes(app *fiber.App) {
	const patience = 2 * time.Second
	app.Get("/healthz", func(c *fiber.Ctx) error { return c.SendString("ok\n") })
	app.Get("/readyz", func(c *fiber.Ctx) error {
		if s.Stopping != nil && s.Stopping.Err() != nil {
			return c.Status(fiber.StatusServiceUnavailable).SendString("stopping\n")
		}
		ctx, cancel := context.WithTimeout(c.UserContext(), patience)
		defer cancel()
		if _, err := s.store.Datasets(ctx); err != nil {
			s.Log.Error("not ready", "error", err)
			return c.Status(fiber.StatusServiceUnavailable).SendString("the store does not answer\n")
		}
		return c.SendString("ok\n")
	})
}

func (s *server) mountMetrics(app *fiber.App) {
	if s.Monitor != nil {
		app.Get("/metrics", func(c *fiber.Ctx) error {
			return adaptor.HTTPHandler(s.Monitor.Handler(access.CallerOf(c.UserContext()), s.store))(c)
		})
	}
}

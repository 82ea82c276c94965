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

// maxLoggedBytes is more of a body than the log shows. The rest is not worth a copy.
const maxLoggedBytes = 4096

// call is the request that a connection is answering. It outlives its handler if the answer is streamed.
type call struct {
	monitor.Call
	details monitor.Details
	body    []byte
}

// prepare gives handlers a context that ends when the client goes away, and survives their defects.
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
	if hasBody(c) { // unless it is read, it would pass for the next request
		c.Response().SetConnectionClose()
	}
	return c.Next()
}

// endCall records a call once the last byte of its answer has left, or cannot.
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

// mountProbes serves what needs no token, and so says nothing of the store.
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

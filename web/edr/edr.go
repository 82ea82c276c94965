// Package edr serves OGC API - Environmental Data Retrieval 1.1. It turns each query into a request for
// the engine, and lays the values out as CoverageJSON. Its collections are the SQL tables.
package edr

import (
	"context"
	"errors"
	"io"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/query"
	"isotach/sql/tables"
	"isotach/store"
)

const prefix = "/edr"

type service struct {
	store  *store.Store
	engine *query.Engine
	tables *tables.Cache
	stream Streamer
}

// Streamer answers with what produce writes, which may go on after the handler has returned.
type Streamer func(c *fiber.Ctx, produce func(context.Context, io.Writer) error) error

// Mount serves /edr and all below it. The app's error handler gives each kind of fault its status.
func Mount(router fiber.Router, st *store.Store, engine *query.Engine, stream Streamer) {
	s := &service{store: st, engine: engine, tables: tables.NewCache(), stream: stream}
	get := func(path string, handler fiber.Handler) {
		router.Get(prefix+path, func(c *fiber.Ctx) error { return report(c, handler(c)) })
	}
	get("/collections/:collection/instances", document(s.listInstances))
	for _, path := range []string{"/collections/:collection", "/collections/:collection/instances/:instance"} {
		get(path+"/:query", s.answer)
		get(path, document(s.describeCollection))
	}
	get("/collections", document(s.listCollections))
	get("/conformance", document(conformance))
	get("/api", func(c *fiber.Ctx) error { return c.JSON(openAPI(root(c)), openAPIType) })
	get("", document(landingPage))
	get("/*", func(c *fiber.Ctx) error {
		return fault.NotFound.Errorf("there is nothing at %s; %s/api lists the paths", c.Path(), root(c))
	})
}

func root(c *fiber.Ctx) string { return c.BaseURL() + prefix }

// errNoData means that a valid query matches nothing. It becomes the status 204.
var errNoData = errors.New("no data")

// report turns a handler's error, if there is one, into the status and the JSON body that EDR specifies.
func report(c *fiber.Ctx, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoData):
		c.Status(fiber.StatusNoContent)
		return nil
	}
	if err := c.App().ErrorHandler(c, err); err != nil {
		return err
	}
	return c.JSON(object{"code": fault.KindOf(err), "description": err.Error()})
}

package web

import (
	"context"
	"io"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/internal/render"
	"isotach/query"
	"isotach/query/request"
)

func (s *server) read(c *fiber.Ctx) error {
	p := parametersOf(c)
	f, err := takeFormat(c, p, p.dataset)
	if err != nil {
		return err
	}
	asked, err := p.request(c)
	if err != nil {
		return err
	}
	plan, err := s.engine.Plan(c.UserContext(), asked)
	if err != nil {
		return err
	}
	schema := plan.Schema()
	isArray := schema.Metadata().FindKey(request.ShapeKey) >= 0
	if isArray && f.name != render.JSON && f.name != render.Arrow {
		return fault.Invalid.Keyf("shape", "%s holds a table; an array comes as format=json or format=arrow", f.name)
	}
	if err := f.checkSize(plan.Rows(), schema.NumFields()); err != nil {
		return err
	}
	if s.unchanged(c, versionOf(plan)) {
		return nil
	}
	return s.stream(c, func(ctx context.Context, w io.Writer) error {
		if isArray && f.name == render.JSON {
			return writeArray(ctx, w, plan)
		}
		encoder, err := f.encoder(ctx, w, schema)
		if err != nil {
			return err
		}
		if err := plan.Stream(ctx, encoder.Write); err != nil {
			return err
		}
		return encoder.Close()
	})
}

// axes describes the array of a request, and reads no values.
func (s *server) axes(c *fiber.Ctx) error {
	asked, err := parametersOf(c).request(c)
	if err != nil {
		return err
	}
	asked.Shape = request.Array
	plan, err := s.engine.Plan(c.UserContext(), asked)
	if err != nil || s.unchanged(c, versionOf(plan)) {
		return err
	}
	return writeDescription(c.Type("json"), plan.Schema(), nil)
}

// versionOf returns the commits that a plan reads.
func versionOf(plan *query.Plan) string {
	commits, _ := plan.Schema().Metadata().GetValue(request.SnapshotKey)
	return commits
}

package web

import (
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/query"
	"isotach/query/request"
	"isotach/station"
	"isotach/store"
)

func (s *server) mountStations(dataset fiber.Router) {
	dataset.Get("/elements", s.elements)
	dataset.Get("/stations", s.reports).Post("/stations", s.reports)
	dataset.Get("/files", s.files)
	dataset.Get("/file", s.file)
}

// fill sets a request's keys from the body of a POST, or else from the parameters that are left.
func (p *parameters) fill(c *fiber.Ctx, asked any) error {
	if c.Method() != fiber.MethodPost {
		return cmp.Or(p.err, request.SetKeysFromText(asked, p.values))
	}
	return cmp.Or(p.end(), request.SetKeys(asked, bodyOf(c)))
}

func (s *server) elements(c *fiber.Ctx) error {
	p := parametersOf(c)
	if err := p.end(); err != nil {
		return err
	}
	snapshot, err := s.store.Snapshot(c.UserContext(), p.dataset, 0)
	if err != nil {
		return err
	}
	if err := snapshot.Require(store.Stations); err != nil {
		return err
	}
	schema := snapshot.Stations()
	return s.sendJSON(c, fiber.Map{"levels": schema.Levels, "elements": append([]station.Element{}, schema.Elements...)})
}

func (s *server) reports(c *fiber.Ctx) error {
	p := parametersOf(c)
	var asked request.StationRequest
	f, err := takeFormat(c, p, p.dataset)
	if err = cmp.Or(err, p.fill(c, &asked)); err != nil {
		return err
	}
	asked.Dataset = p.dataset
	plan, err := s.engine.PlanReports(c.UserContext(), &asked)
	if err != nil {
		return err
	}
	rows, err := plan.Rows(c.UserContext())
	if err = cmp.Or(err, f.checkRows(rows, plan.Schema())); err != nil {
		return err
	}
	return s.sendResult(c, f, plan)
}

func (f format) checkRows(rows int64, schema *arrow.Schema) error {
	if f.checkSize(rows, schema.NumFields()) == nil {
		return nil
	}
	return fault.TooLarge.Keyf("format", "the result has more than the %d values that %s may have; use %s, or select less", f.maxCells, f.name, f.instead)
}

// sendResult streams a table, and checks the format's limit as it goes, since the number of rows may not be known before.
func (s *server) sendResult(c *fiber.Ctx, f format, result query.Result) error {
	schema := result.Schema()
	if commit, _ := schema.Metadata().GetValue(request.SnapshotKey); s.unchanged(c, commit) {
		return nil
	}
	return s.stream(c, func(ctx context.Context, w io.Writer) error {
		encoder, err := f.encoder(ctx, w, schema)
		if err != nil {
			return err
		}
		var rows int64
		err = result.Stream(ctx, func(batch arrow.RecordBatch) error {
			rows += batch.NumRows()
			if err := f.checkRows(rows, schema); err != nil {
				return err
			}
			return encoder.Write(batch)
		})
		if err != nil {
			return err
		}
		return encoder.Close()
	})
}

package web

import (
	"bytes"
	"context"
	"io"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/internal/render"
	"isotach/query/catalog"
)

func (s *server) datasets(c *fiber.Ctx) error {
	p := parametersOf(c)
	f, err := takeListFormat(c, p, "datasets")
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if err := s.writeList(c.UserContext(), &body, f, catalog.Listing{List: "datasets"}); err != nil {
		return err
	}
	return s.sendSmall(c, body.Bytes())
}

// listing serves one of a dataset's tables.
func (s *server) listing(table string) fiber.Handler {
	return func(c *fiber.Ctx) error {
		p := parametersOf(c)
		listing := catalog.Listing{List: table, Dataset: p.dataset, Run: p.take("run"), Variable: p.take("variable")}
		f, err := takeListFormat(c, p, p.dataset+"-"+table)
		if err != nil {
			return err
		}
		// Should a commit come between this snapshot and the listing's, the client merely fetches it once more.
		snapshot, err := s.store.Snapshot(c.UserContext(), p.dataset, 0)
		if err != nil || s.unchanged(c, strconv.FormatInt(snapshot.Commit(), 10)) {
			return err
		}
		return s.stream(c, func(ctx context.Context, w io.Writer) error { return s.writeList(ctx, w, f, listing) })
	}
}

// row serves a table that has one row, as an object.
func (s *server) row(table, run string) fiber.Handler {
	return func(c *fiber.Ctx) error {
		p := parametersOf(c)
		if err := p.end(); err != nil {
			return err
		}
		var body bytes.Buffer
		listing := catalog.Listing{List: table, Dataset: p.dataset, Run: run}
		if err := s.writeList(c.UserContext(), &body, render.JSON, listing); err != nil {
			return err
		}
		return s.sendSmall(c.Type("json"), bytes.Trim(body.Bytes(), "[]\n"))
	}
}

func (s *server) neighbours(c *fiber.Ctx) error {
	p := parametersOf(c)
	place := catalog.Place{
		Dataset: p.dataset, Variable: p.take("variable"), Run: p.take("run"), Lead: p.take("lead"), Level: p.take("level"), Member: p.take("member"),
	}
	if err := p.end(); err != nil {
		return err
	}
	around, err := catalog.NeighboursOf(c.UserContext(), s.store, place)
	if err != nil {
		return err
	}
	return s.sendJSON(c, around)
}

// takeListFormat takes the last parameters of a listing.
func takeListFormat(c *fiber.Ctx, p *parameters, filename string) (render.Format, error) {
	f, err := takeFormat(c, p, filename)
	if err != nil {
		return "", err
	}
	if f.name == parquet {
		return "", fault.Invalid.Keyf("format", "the catalogue comes as json, csv or arrow")
	}
	return f.name, p.end()
}

func (s *server) writeList(ctx context.Context, w io.Writer, f render.Format, listing catalog.Listing) error {
	table, err := catalog.List(ctx, s.store, listing)
	if err != nil {
		return err
	}
	defer table.Release()
	encoder, err := render.New(f, w, table.Schema())
	if err != nil {
		return err
	}
	for batch, err := range array.IterFromReader(table) {
		if err == nil {
			err = encoder.Write(batch)
		}
		if err != nil {
			return err
		}
	}
	return encoder.Close()
}

package spark

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/internal/small"
	"isotach/store"
)

// writeCommand serves every step of a write, each of which adds to what the one before has said.
type writeCommand struct {
	Options options `json:"options"`
	Schema  schema  `json:"schema"`
	Replace bool    `json:"replace"`
	// Write is what begin has answered.
	Write string `json:"write"`
	Piece string `json:"piece"`
	// Reports are what the pieces have answered.
	Reports []report `json:"reports"`
}

// settings are the options of a write that the store takes.
type settings struct {
	store.WriteOptions
	seal protocol.Sealing
}

func (w *writeCommand) parse() (c *columns, s settings, err error) {
	o := w.Options
	if err := o.allow("dataset", "grid", "units", "statistic", "difference", "static", "level_type",
		"analysis", "replace", "seal", "layouts", "available", "published_after"); err != nil {
		return nil, s, err
	} else if o["dataset"] == "" {
		return nil, s, fault.Invalid.Keyf("dataset", "name the dataset to write")
	}
	if c, err = newColumns(w.Schema, o); err != nil {
		return nil, s, err
	}
	layouts, badLayouts := o.items("layouts")
	replace, badReplace := o.flag("replace", false)
	s.WriteOptions, err = protocol.WriteOptions{
		Analysis: c.isAnalysis, Replace: replace || w.Replace, Layouts: strings.Join(layouts, ","), Available: o["available"], PublishedAfter: o["published_after"],
	}.Parse()
	return c, s, cmp.Or(badLayouts, badReplace, err, s.seal.UnmarshalText([]byte(cmp.Or(strings.ToLower(o["seal"]), "complete"))))
}

// prepare checks a write before Spark does any work for it. It returns the columns by which Spark must bring rows
// together, and those of the variables.
func (s *server) prepare(ctx context.Context, _ *call, command *writeCommand) (any, error) {
	c, _, err := command.parse()
	if err != nil {
		return nil, err
	}
	_, err = s.namedGrids(ctx, c, command.Options)
	return map[string][]string{
		"keys":      schema{Fields: c.keys}.names(),
		"variables": small.Collect(c.variables, func(v variable) string { return v.Name }),
	}, err
}

func (s *server) begin(ctx context.Context, _ *call, command *writeCommand) (any, error) {
	_, given, err := command.parse()
	if err != nil {
		return nil, err
	}
	write, err := s.store.Begin(ctx, command.Options["dataset"], given.WriteOptions)
	if err != nil {
		return nil, err
	}
	return write.ID(), nil
}

func (s *server) join(ctx context.Context, command *writeCommand) (*store.Write, error) {
	return s.store.Join(ctx, command.Options["dataset"], command.Write)
}

// commit may be repeated. A write without rows stores nothing.
func (s *server) commit(ctx context.Context, c *call, command *writeCommand) (any, error) {
	_, given, err := command.parse()
	var all report
	for _, piece := range command.Reports {
		err = cmp.Or(err, all.add(piece))
	}
	if err != nil {
		return nil, err
	} else if all.Fields == 0 {
		return s.abort(ctx, c, command)
	}
	write, err := s.join(ctx, command)
	if err != nil {
		return nil, err
	}
	receipt, err := write.Commit(ctx, store.Sealing(given.seal))
	if err != nil {
		return nil, err
	}
	if err := s.store.BuildSeries(ctx, command.Options["dataset"], nil); err != nil {
		return nil, fmt.Errorf("the commit is stored and readable, but its series layout is not; sealing the dataset tries again: %w", err)
	}
	return receipt, nil
}

func (s *server) abort(ctx context.Context, _ *call, command *writeCommand) (any, error) {
	write, err := s.join(ctx, command)
	if err != nil {
		return nil, err
	}
	return struct{}{}, write.Abort(ctx)
}

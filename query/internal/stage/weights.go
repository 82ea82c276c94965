package stage

import (
	"context"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
)

// FindWeights returns a reader of a weight field: the variable's first field in the newest run that has it.
func FindWeights(ctx context.Context, v *timeline.View, name string) (space.CellWeights, error) {
	s, err := v.Source(name)
	if err != nil {
		return nil, err
	}
	holding, err := s.NewestBy(ctx, field.MaxTime)
	switch {
	case err != nil:
		return nil, err
	case holding == nil:
		return nil, fault.NotFound.Errorf("no run of dataset %q has %s", v.Name(), s.FullName)
	case len(holding.Levels) > 1 && !s.Pinned:
		return nil, fault.Invalid.Errorf("%s has %d levels, and a weight field has one", s.FullName, len(holding.Levels))
	}
	s.Note(holding)
	if err := s.ResolveLevel(); err != nil {
		return nil, err
	}
	member := 0
	for member < len(holding.Members)-1 && holding.Field(member, 0, 0) == nil {
		member++
	}
	step := holding.Steps[0]
	want := Selection{
		Layers: []layer{{holding.Members[member], holding.Levels[0]}}, Samples: []timeline.Sample{{StoredTime: timeline.StoredTime{Run: holding.Run, Lead: step.Lead}, Period: step.Period}},
		Bands: small.Interval{From: 0, To: 1}, Members: 1,
	}
	read := &readStage{Input: Input{Source: s, units: s.Units}, origin: &storedOrigin{Source: s}, terms: 1}
	return func(ctx context.Context, cells space.CellsOf, visit func(int, []float32) error) error {
		if !grid.Same(cells.Grid, holding.Grid) {
			return fault.Invalid.Errorf("%s is on another grid (%s) than the data (%s)", s.FullName, holding.Grid, cells.Grid)
		}
		want.Space = cells
		return visitChunks(ctx, read, want, visit)
	}, nil
}

// FindMask is FindWeights for the share of each cell that is land, which may be stored in per cent.
func FindMask(ctx context.Context, v *timeline.View, name string) (space.CellWeights, error) {
	read, err := FindWeights(ctx, v, name)
	if err != nil {
		return nil, err
	}
	s, _ := v.Source(name)
	toShare, _ := NewConversion(&s.Variable, name, s.Units, "1") // a mask without units is 0 or 1
	return func(ctx context.Context, cells space.CellsOf, visit func(int, []float32) error) error {
		return read(ctx, cells, func(chunk int, values []float32) error {
			toShare.Apply(values)
			return visit(chunk, values)
		})
	}, nil
}

// visitChunks computes a small selection on the caller's goroutine.
func visitChunks(ctx context.Context, s Stage, want Selection, visit func(chunk int, values []float32) error) error {
	k, err := s.Prepare(&Job{Ctx: ctx}, want)
	if err != nil {
		return err
	}
	return Task(func(w *Worker) error {
		return w.Through(small.Interval{From: 0, To: want.Space.Count(want.Bands)}, func(chunk int) error {
			values := w.Borrow(want.rows() * want.Space.Destination(chunk, want.Bands).Size)
			if err := w.Eval(k, chunk, values); err != nil {
				return err
			}
			return visit(chunk, values)
		})
	}).Run(ctx)
}

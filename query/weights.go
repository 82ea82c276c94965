package query

import (
	"context"

	"isotach/fault"
	"isotach/field"
)

// findWeights takes a variable's first field in the newest run that has it.
func findWeights(ctx context.Context, v *view, name string) (cellWeights, error) {
	s, err := v.source(name)
	if err != nil {
		return nil, err
	}
	holding, err := s.newestBy(ctx, field.MaxTime)
	switch {
	case err != nil:
		return nil, err
	case holding == nil:
		return nil, fault.NotFound.Errorf("no run of dataset %q has %s", v.Name(), s.fullName)
	case len(holding.Levels) > 1 && !s.pinned:
		return nil, fault.Invalid.Errorf("%s has %d levels, and a weight field has one", s.fullName, len(holding.Levels))
	}
	s.note(holding)
	if err := s.resolveLevel(); err != nil {
		return nil, err
	}
	member := 0
	for member < len(holding.Members)-1 && holding.Field(member, 0, 0) == nil {
		member++
	}
	step := holding.Steps[0]
	want := selection{
		layers: []layer{{holding.Members[member], holding.Levels[0]}}, samples: []sample{{tick{holding.Run, step.Lead}, step.Period}},
		bands: interval{0, 1}, members: 1,
	}
	read := &readStage{input: input{source: s, units: s.Units}, origin: &storedOrigin{source: s}, terms: 1}
	return func(ctx context.Context, cells cellsOf, visit func(int, []float32) error) error {
		if !sameGrid(cells.grid, holding.Grid) {
			return fault.Invalid.Errorf("%s is on another grid (%s) than the data (%s)", s.fullName, holding.Grid, cells.grid)
		}
		want.space = cells
		return visitChunks(ctx, read, want, visit)
	}, nil
}

// visitChunks computes a small selection on the caller's goroutine.
func visitChunks(ctx context.Context, s stage, want selection, visit func(chunk int, values []float32) error) error {
	k, err := s.prepare(&job{ctx: ctx}, want)
	if err != nil {
		return err
	}
	return task(func(w *worker) error {
		return w.through(interval{0, want.space.count(want.bands)}, func(chunk int) error {
			values := w.borrow(want.rows() * want.space.destination(chunk, want.bands).size)
			if err := w.eval(k, chunk, values); err != nil {
				return err
			}
			return visit(chunk, values)
		})
	}).run(ctx)
}

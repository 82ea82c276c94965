package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/store"
)

// choosePlaces gives the cube its map or points, and what gathers its cells or points into fewer places.
func (s *step) choosePlaces(ctx context.Context) (err error) {
	r, c, from := s.r, s.cube, s.from
	switch {
	case !r.hasPlaces() && from != nil:
		c.space = from.space
	case !r.hasPlaces() && s.input != nil:
		// It is read wherever the request that uses it is.
	case from != nil && from.space != nil && !from.space.geography().isMap() && r.Points != s.placed().Points:
		return fault.Invalid.Errorf("the result before has a value for each %s, and is no map to cut or to take places from", from.space.geography().dimension)
	case r.Points != nil:
		points, err := newPointSpace(r)
		if err != nil {
			return err
		}
		if c.space = points; r.Reduce != "" {
			c.grouping = points
		}
	case r.Areas != nil:
		var weights cellWeights
		if dataset, variable := splitWeights(r.Weights); r.Weights != "" {
			if weights, err = findWeights(ctx, storedView(s.snapshots[cmp.Or(dataset, s.stored().Name())], asOf{}), variable); err != nil {
				return blame("weights", err)
			}
		}
		c.grouping, err = newAreaSpace(r, weights, s.stored().Memo())
	default:
		c.space, err = s.newMap(ctx)
	}
	return err
}

// head returns the step that reads a stored dataset, which this one is or follows.
func (s *step) head() *step {
	for s.before != nil {
		s = s.before
	}
	return s
}

func (s *step) stored() *store.Snapshot { return s.head().view.snapshot }

func (s *step) newMap(ctx context.Context) (space, error) {
	r := *s.r
	var grids []*grid.Grid
	for _, in := range slices.Concat(s.view.sources, s.pairedSources()) {
		for _, g := range in.grids {
			grids = withGrid(grids, g)
		}
	}
	if from := s.from; from != nil && from.space == nil {
		grids = gridsOf(from.columns[0].stage)
	} else if from != nil {
		before := s.placed()
		if before.Window != nil || before.Stride > 1 {
			return nil, fault.Invalid.Errorf("the map has been cut with window or stride, and cannot be cut again; do it all in one request")
		}
		if r.Box == nil {
			r.Box = before.Box
		}
	}
	onto, err := s.regridding(ctx)
	if err != nil {
		return nil, err
	}
	return newMap(&r, grids[0], onto, len(grids) > 1 || r.Verify != nil || len(s.paired) > 0, s.stored().Memo())
}

// regridding finds the grid that the key grid names. Several datasets take their extent from the first.
func (s *step) regridding(ctx context.Context) (_ *regridding, err error) {
	r := s.r
	if r.Grid == nil {
		return nil, nil
	}
	made := &regridding{Target: r.Grid}
	if r.Grid.Dataset == "" && len(r.Dataset) <= 1 {
		return made, nil
	}
	first := s.formulas[slices.IndexFunc(s.formulas, func(f *formula) bool { return f.times.own != nil })]
	name, _, _ := strings.Cut(first.inputs[slices.IndexFunc(first.inputs, func(in input) bool { return in.view == s.view })].name, "[")
	v := storedView(s.snapshots[cmp.Or(r.Grid.Dataset, s.head().r.Dataset[0])], asOf{})
	if r.Grid.Dataset != "" && (r.Grid.Variable != "" || len(v.find(name)) != 1) {
		name = r.Grid.Variable
	}
	made.on, err = v.newestGrid(ctx, name)
	return made, blame("grid", err)
}

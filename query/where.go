package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/store"
)

// choosePlaces gives the cube its map or points, and what gathers its cells or points into fewer places.
func (s *step) choosePlaces(ctx context.Context) (err error) {
	r, c, from := s.r, s.cube, s.from
	switch {
	case !r.HasPlaces() && from != nil:
		c.Space = from.Space
	case s.input != nil && !s.input.repeats && !r.HasPlacesAnywhere():
		// It is read wherever the request that uses it is.
	case from != nil && from.Space != nil && !from.Space.Places().IsMap() && r.Points != s.placed().Points:
		return fault.Invalid.Errorf("the result before has a value for each %s, and is no map to cut or to take places from", from.Space.Places().Dimension)
	case r.Points != nil:
		coast, err := s.findCoast(ctx)
		if err != nil {
			return fault.Blame("mask", err)
		}
		points, err := space.NewPoints(r, coast)
		if err != nil {
			return err
		}
		if c.Space = points; r.Reduce != "" {
			c.Grouping = points
		}
	case r.Areas != nil:
		var weights space.CellWeights
		if dataset, variable := r.Weights.Split(); r.Weights != "" {
			if weights, err = stage.FindWeights(ctx, timeline.StoredView(s.snapshots[cmp.Or(dataset, s.stored().Name())], timeline.AsOf{}), variable); err != nil {
				return fault.Blame("weights", err)
			}
		}
		areas, err := space.NewAreas(r, weights, s.stored().Memo())
		if err != nil {
			return err
		}
		if r.Reduce == request.ReduceNone {
			c.Space, err = areas.CellsOn(ctx, s.grids()[0])
			return err
		}
		c.Grouping = areas
	default:
		c.Space, err = s.newMap(ctx)
	}
	if err != nil || c.Grouping == nil {
		return err
	}
	if grids := s.grids(); grids != nil && grids[0].Sites() != nil && (grids[0].Sites().Lats == nil || r.Areas != nil) {
		if s.input == nil && (r.Reduce != "" || r.Weights != "") {
			return fault.Invalid.Keyf("reduce", "the dataset holds %s, which have no cells to reduce", grids[0])
		}
		c.Space, c.Grouping = c.Grouping.Result(), nil
	}
	return nil
}

// findCoast returns nil unless the points keep to land or to sea.
func (s *step) findCoast(ctx context.Context) (*space.Coast, error) {
	if s.r.Mask == "" {
		return nil, nil
	}
	dataset, variable := s.r.Mask.Split()
	mask, err := stage.FindMask(ctx, timeline.StoredView(s.snapshots[cmp.Or(dataset, s.stored().Name())], timeline.AsOf{}), variable)
	return &space.Coast{Mask: mask, OnLand: s.r.Interpolation == request.Land}, err
}

// grids returns the grids that the step's variables lie on.
func (s *step) grids() (grids []*grid.Grid) {
	if s.from != nil && (s.from.Space == nil || !s.from.Space.Places().IsMap()) {
		return stage.GridsOf(s.from.Columns[0].Stage)
	}
	for _, in := range slices.Concat(s.view.Sources, s.pairedSources()) {
		for _, g := range in.Grids {
			grids = grid.With(grids, g)
		}
	}
	return grids
}

// head returns the first step of the chain, which reads a stored dataset.
func (s *step) head() *step {
	for s.before != nil {
		s = s.before
	}
	return s
}

func (s *step) stored() *store.Snapshot { return s.head().view.Snapshot }

func (s *step) newMap(ctx context.Context) (space.Space, error) {
	r, grids := *s.r, s.grids()
	if sites := grids[0].Sites(); sites != nil && !r.HasPlaces() {
		return space.AllSites(sites), nil
	}
	if s.from != nil && s.from.Space != nil {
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
	return space.NewMap(&r, grids[0], onto, len(grids) > 1 || r.Verify != nil || len(s.paired) > 0, s.stored().Memo())
}

// regridding finds the grid that the key grid names. Several datasets take their extent from the first.
func (s *step) regridding(ctx context.Context) (_ *space.Regridding, err error) {
	r := s.r
	if r.Grid == nil {
		return nil, nil
	}
	made := &space.Regridding{Target: r.Grid}
	if r.Grid.Dataset == "" && len(r.Dataset) <= 1 {
		return made, nil
	}
	first := s.formulas[slices.IndexFunc(s.formulas, func(f *stage.Formula) bool { return f.Times.Own != nil })]
	name, _, _ := strings.Cut(first.Inputs[slices.IndexFunc(first.Inputs, func(in stage.Input) bool { return in.View == s.view })].Name, "[")
	v := timeline.StoredView(s.snapshots[cmp.Or(r.Grid.Dataset, s.head().r.Dataset[0])], timeline.AsOf{})
	if r.Grid.Dataset != "" && (r.Grid.Variable != "" || len(v.Find(name)) != 1) {
		name = r.Grid.Variable
	}
	made.On, err = v.NewestGrid(ctx, name)
	return made, fault.Blame("grid", err)
}

package timeline

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// AlongGrid reports whether a holding has winds that must be turned to give east and north. On a rectilinear grid none must.
func AlongGrid(h *store.Holding) bool { return h.AlongGrid && !h.Grid.IsRectilinear() }

func (s *Source) CannotTurn(format string, args ...any) error {
	return fault.Invalid.Keyf("winds", "%s of dataset %q is relative to its grid, and turning it to east and north needs "+format+
		`; ask for winds="grid" to get it as stored`, slices.Concat([]any{s.FullName, s.View.Name()}, args)...)
}

// FindPartner looks for the other component of a vector, such as v for u. That is not added to the view's Sources, so it
// adds nothing to the axes.
func (s *Source) FindPartner() error {
	if s.Partner != nil || s.Kind == field.Direction {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(s.View.Variables()), func(other field.Variable) bool { return !s.Pairs(other) })
	switch {
	case len(others) == 0:
		return s.CannotTurn("the other component, which is not stored: ingest that too")
	case len(others) > 1:
		return s.CannotTurn("to know which of %s is its other component: ingest them again with --replace", fault.Summarise(small.Collect(others, field.Variable.FullName)))
	case others[0].Units != s.Units:
		return s.CannotTurn("%s in the same units, not %s beside %s", others[0].FullName(), others[0].Units, s.Units)
	}
	s.Partner = &Source{Variable: others[0], FullName: others[0].FullName(), View: s.View, asStored: true}
	return nil
}

// PartnerSpans returns the other component's stored period for each of spans that must be turned. It returns nil for a
// direction.
func (s *Source) PartnerSpans(ctx context.Context, spans []*StoredPeriod, scattered bool) ([]*StoredPeriod, error) {
	if err := s.FindPartner(); err != nil || s.Partner == nil {
		return nil, err
	}
	ahead := field.MinTime
	for _, own := range spans {
		if own != nil && !scattered {
			ahead = max(ahead, own.End)
		}
	}
	others := make([]*StoredPeriod, len(spans))
	for i, own := range spans {
		if own == nil || !AlongGrid(own.Holding) {
			continue
		}
		t, err := s.Partner.trackOf(ctx, own.Holding.Run, own.End, own.End, ahead)
		if err != nil {
			return nil, err
		}
		if others[i] = t.exactly(own.start, own.End); others[i] == nil {
			continue
		}
		if other := others[i].Holding; !grid.Same(other.Grid, own.Holding.Grid) || !other.AlongGrid {
			return nil, s.CannotTurn("%s on the same cells and relative to them too, but in run %s it is on %s", s.Partner.FullName, other.Run, other.Grid)
		}
	}
	return others, nil
}

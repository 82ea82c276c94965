package query

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
)

// alongGrid reports whether a holding's values differ from those to east and north.
func alongGrid(h *store.Holding) bool { return h.AlongGrid && !h.Grid.IsRectilinear() }

func (s *source) cannotTurn(format string, args ...any) error {
	return fault.Invalid.Keyf("winds", "%s of dataset %q is relative to its grid, and turning it to east and north needs "+format+
		`; ask for winds="grid" to get it as stored`, slices.Concat([]any{s.fullName, s.view.Name()}, args)...)
}

// findPartner looks for the other component of a vector. It is no source of the view, so it adds nothing to the axes.
func (s *source) findPartner() error {
	if s.partner != nil || s.Kind == field.Direction {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(s.view.Variables()), func(other field.Variable) bool { return !s.Pairs(other) })
	switch {
	case len(others) == 0:
		return s.cannotTurn("the other component, which is not stored: ingest that too")
	case len(others) > 1:
		return s.cannotTurn("to know which of %s is its other component: ingest them again with --replace", summarise(collect(others, field.Variable.FullName)))
	case others[0].Units != s.Units:
		return s.cannotTurn("%s in the same units, not %s beside %s", others[0].FullName(), others[0].Units, s.Units)
	}
	s.partner = &source{Variable: others[0], fullName: others[0].FullName(), view: s.view}
	return nil
}

// partnerSpans returns the other component's span for each of some that is to be turned. It returns nil for a direction.
func (s *source) partnerSpans(ctx context.Context, spans []*span, scattered bool) ([]*span, error) {
	if err := s.findPartner(); err != nil || s.partner == nil {
		return nil, err
	}
	ahead := field.MinTime
	for _, own := range spans {
		if own != nil && !scattered {
			ahead = max(ahead, own.end)
		}
	}
	others := make([]*span, len(spans))
	for i, own := range spans {
		if own == nil || !alongGrid(own.holding) {
			continue
		}
		t, err := s.partner.trackOf(ctx, own.holding.Run, own.end, own.end, ahead)
		if err != nil {
			return nil, err
		}
		if others[i] = t.exactly(own.start, own.end); others[i] == nil {
			continue
		}
		if other := others[i].holding; !sameGrid(other.Grid, own.holding.Grid) || !other.AlongGrid {
			return nil, s.cannotTurn("%s on the same cells and relative to them too, but in run %s it is on %s", s.partner.fullName, other.Run, other.Grid)
		}
	}
	return others, nil
}

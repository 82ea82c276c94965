package query

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// parseVertical tells the formulas to which levels they are interpolated, if to any.
func (s *step) parseVertical() error {
	wanted, err := s.r.ParseVertical()
	if wanted == nil {
		return err
	}
	s.vertical = &stage.Vertical{Vertical: *wanted, Times: s.times}
	for _, f := range s.formulas {
		f.Vertical = s.vertical
	}
	return nil
}

// chooseLevels gives the cube its vertical axis: some of the stored levels, or those to interpolate to.
func (s *step) chooseLevels(sources []*timeline.Source) (err error) {
	c, r := s.cube, s.r
	c.DropLevel = r.Level.Form == request.OneValue
	for _, in := range sources {
		if r.Vertical == "" { // otherwise t[850] is interpolated too
			if err := in.ResolveLevel(); err != nil {
				return s.blameInput(in, err)
			}
		}
	}
	vertical, err := timeline.VerticalAxis(sources)
	if err != nil && r.Vertical == "" {
		return err
	}
	if s.vertical != nil {
		return s.chooseInterpolatedLevels(sources)
	}
	if c.Levels, err = timeline.ChooseLevels(sources, vertical, r.Level); err != nil || vertical == nil {
		return err
	}
	if c.Vertical = &vertical.Variable; s.from != nil && r.Level.IsZero() && vertical.View == s.view {
		c.Levels, c.DropLevel = s.from.Levels, s.from.DropLevel // as they were, in the same order
	}
	return nil
}

func (s *step) chooseInterpolatedLevels(sources []*timeline.Source) error {
	c, v := s.cube, s.vertical
	hasLevels := slices.ContainsFunc(sources, func(in *timeline.Source) bool { return !in.SingleLevel })
	c.Levels = []field.Level{{}}
	points := s.r.Points
	if points == nil && s.before != nil {
		points = s.placed().Points
	}
	switch {
	case v.Column != "" && points == nil:
		return fault.Invalid.Keyf("level", "%s%s is a column of the key points, which is not given", request.PointPrefix, v.Column)
	case v.Column != "":
		_, err := points.Column(v.Column)
		return fault.Blame("level", err)
	case !hasLevels && v.Levels == nil && slices.ContainsFunc(sources, func(in *timeline.Source) bool { return in.Pinned }):
	case !hasLevels:
		return fault.Invalid.Keyf("vertical", "%s is at a single level, so there are none to interpolate between", sources[0].FullName)
	case v.Levels == nil:
		return fault.Invalid.Keyf("level", "say to which levels of %s to interpolate", v.Coordinate)
	default:
		c.Levels = small.Collect(v.Levels, func(value float64) field.Level { return field.Level{Value: value} })
		c.Vertical = &s.formulas[slices.IndexFunc(s.formulas, func(f *stage.Formula) bool { return !f.About.SingleLevel })].About
	}
	return nil
}

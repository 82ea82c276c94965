package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// This file pairs a forecast with the truth. Both are ordinary stages, and tally.go sums their slabs into scores.

// of returns the scores of a step's cube, and their own cube. The largest of the request's datasets has so many members.
func (s *scoring) of(ctx context.Context, forecast *step, mostMembers int) (producer, *stage.Cube, error) {
	c := forecast.cube
	v := &verification{scoring: s, members: c.Members, columns: c.Columns}
	if c.Calendar.Timeless {
		return nil, nil, fault.Invalid.Keyf("verify", "%s is a static field, which has no times to score", c.Columns[0].Name)
	}
	var err error
	if v.scores, err = chooseScores(s.Scores, len(c.Members), mostMembers); err != nil {
		return nil, nil, err
	}
	if err := c.DropMembers(ctx, "verify", 0); err != nil {
		return nil, nil, err
	}
	for _, column := range c.Columns {
		if column.Kind == field.Direction {
			return nil, nil, fault.Invalid.Keyf("verify", "%s is a direction, and these scores are not for a circle; verify its components", column.Name)
		}
		if len(v.members) > 1 && !column.HasMembers {
			return nil, nil, fault.Invalid.Keyf("verify", "%s has no members, and other variables do; verify it on its own", column.Name)
		}
		column.Together = v.members
	}
	if c.Scored = true; s.observed != nil {
		err = v.bindObservations(c)
	} else {
		err = s.addTruth(ctx, forecast, timeline.StoredView(forecast.snapshots[s.Against.Dataset], timeline.AsOf{}))
	}
	if err != nil {
		return nil, nil, fault.Blame("verify", err)
	}
	v.pairs, v.result = exec.NewProgram(c, false), v.outline(c)
	return v, v.result, v.result.CheckNames()
}

func (v *verification) bindObservations(c *stage.Cube) error {
	if len(c.Levels) > 1 {
		return fault.Invalid.Errorf("observations are of one level, and %d are selected", len(c.Levels))
	}
	for name := range v.Verify.Units {
		if name != request.AllColumns && !slices.ContainsFunc(c.Columns, func(column *stage.Column) bool { return column.Name == name }) {
			return fault.Invalid.Errorf("units names %q, which is not among the variables", name)
		}
	}
	for _, column := range c.Columns {
		if column.Spanned() && c.Calendar.Over == nil && c.Calendar.Rule.Asked == 0 {
			return fault.Invalid.Errorf("%s covers a period; say with period or over which one the observations cover", column.Name)
		}
		values, err := v.observed.valuesFor(column, v.Verify.Units)
		if err != nil {
			return err
		}
		v.measured = append(v.measured, values)
	}
	if !slices.ContainsFunc(c.Calendar.ResultTimes, func(m timeline.ResultTime) bool { return v.observed.byTime[m.Valid()] != nil }) {
		return fault.NotFound.Errorf("no observation is at a valid time of the forecast; those are %s",
			fault.Summarise(small.Distinct(small.Collect(c.Calendar.ResultTimes, func(m timeline.ResultTime) field.Time { return m.Valid() }))))
	}
	return nil
}

// addTruth gives the cube a second column for each of the forecast's, which has the same from an analysis.
func (s *scoring) addTruth(ctx context.Context, forecast *step, truth *timeline.View) error {
	c := forecast.cube
	if !truth.Analysis() {
		return fault.Invalid.Errorf("dataset %q is a forecast, and the truth must be an analysis", truth.Name())
	}
	for name := range s.Against.Variables {
		if !slices.ContainsFunc(c.Columns, func(column *stage.Column) bool { return column.Name == name }) {
			return fault.Invalid.Errorf("against names %q, which is not among the variables", name)
		}
	}
	formulas := make([]*stage.Formula, len(forecast.formulas))
	for i, like := range forecast.formulas {
		var err error
		if formulas[i], err = bindTruth(ctx, truth, like, cmp.Or(s.Against.Variables[like.Name], like.Expression)); err != nil {
			return err
		}
	}
	if err := surveyTruth(ctx, forecast, truth, formulas); err != nil {
		return err
	}
	// The truth is taken at the forecast's own samples, so that like is compared with like.
	times := &timeline.Calendar{StoredTimes: c.Calendar.StoredTimes, Rule: timeline.PeriodRule{Strict: true}, Scattered: c.Calendar.Scattered}
	for i, f := range formulas {
		like := c.Columns[i]
		f.Times.Periods = like.Times.Periods
		column, err := f.NewOutput(ctx, times, func(in *timeline.Source) (stage.Origin, error) {
			return stage.NewStoredOrigin(in, forecast.layout, forecast.r.Winds, times.Scattered)
		})
		if err == nil {
			column.Stage, err = stage.Substitute(ctx, like.Stage, like.Derived, column.Stage)
		}
		if err == nil {
			err = fault.Blame("variables", stage.CheckLiesOn(ctx, c.Space, column.Stage))
		}
		if err != nil {
			return err
		}
		column.Periods, column.Together = like.Periods, []field.Member{field.NoMember}
		c.Columns = append(c.Columns, column)
	}
	return nil
}

// bindTruth binds the truth of a variable, in the same units.
func bindTruth(ctx context.Context, truth *timeline.View, like *stage.Formula, expression string) (*stage.Formula, error) {
	own, err := stage.NewFormula(ctx, truth, request.Variable{Name: like.Name, Expression: expression})
	if err != nil {
		return nil, err
	}
	if len(own.Times.Own) < len(own.Inputs) {
		return nil, fault.Invalid.Errorf(`%s uses other datasets; say what its truth is, as in {"against": {"dataset": %q, "variables": {%[1]q: "t2m"}}}`, like.Name, truth.Name())
	}
	if err := own.BindLike(like); err != nil {
		return nil, err
	}
	ours, theirs := own.Inputs[0].FullName, like.Inputs[0].FullName
	switch a, b := own.About, like.About; {
	case own.Times.Spanned() != like.Times.Spanned() || own.Program == nil && like.Program == nil && a.Statistic != b.Statistic:
		return nil, fault.Invalid.Errorf("%s and %s of dataset %q are different statistics", theirs, ours, truth.Name())
	case a.Difference != b.Difference && units.IsTemperature(strings.TrimPrefix(b.Units, units.DifferencePrefix)):
		return nil, fault.Invalid.Errorf("only one of %s and %s of dataset %q is a difference of temperatures", like.Name, ours, truth.Name())
	case a.SingleLevel != b.SingleLevel:
		return nil, fault.Invalid.Errorf("only one of %s and %s of dataset %q has levels", theirs, ours, truth.Name())
	}
	return own, nil
}

// surveyTruth learns the truth's axes over the forecast's valid times, and sees that they fit.
func surveyTruth(ctx context.Context, forecast *step, truth *timeline.View, formulas []*stage.Formula) error {
	c := forecast.cube
	first, last := forecast.times.ValidRange()
	columns := small.Collect(formulas, func(f *stage.Formula) *timeline.ColumnTimes { return f.Times })
	_, err := timeline.SelectTimes(ctx, &request.Request{Time: request.Range(first.String(), last.String())}, truth, columns, nil, timeline.Needs{})
	if fault.KindOf(err) == fault.NotFound {
		return timeline.NoRuns(ctx, truth, "verify", "nothing to compare with from "+first.String()+" to "+last.String())
	} else if err != nil {
		return err
	}
	for _, s := range truth.Sources {
		switch {
		case s.Noted == nil:
			return timeline.NotInRuns(s)
		case len(s.Members) > 1:
			return fault.Invalid.Errorf("%s of dataset %q has %d members, and the truth has one", s.FullName, truth.Name(), len(s.Members))
		case s.SingleLevel:
		case c.Vertical == nil || s.LevelType != c.Vertical.LevelType ||
			!slices.ContainsFunc(c.Levels, func(level field.Level) bool { return slices.Contains(s.Levels, level) }):
			return fault.Invalid.Errorf("%s of dataset %q has none of the forecast's levels; it has %s", s.FullName, truth.Name(), fault.Summarise(s.Levels))
		}
		if err := s.ResolveLevel(); err != nil {
			return err
		}
		s.Members = nil // whatever its one member is called, take that
	}
	return nil
}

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
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// This file reads an analysis or a climatology exactly as a forecast is read, so that like is compared with like.

// readAlike returns a stage for each of a forecast's columns that gives the same of the dataset that a key of verify names.
func readAlike(ctx context.Context, forecast *step, key string, named request.Truth) (stages []stage.Stage, err error) {
	c, truth := forecast.cube, timeline.StoredView(forecast.snapshots[named.Dataset], timeline.AsOf{})
	if !truth.Analysis() {
		return nil, fault.Invalid.Errorf("dataset %q is a forecast, and the truth must be an analysis", truth.Name())
	}
	for name := range named.Variables {
		if !slices.ContainsFunc(forecast.formulas, func(f *stage.Formula) bool { return f.Name == name }) {
			return nil, fault.Invalid.Errorf("%s names %q, which is not among the variables", key, name)
		}
	}
	formulas := make([]*stage.Formula, len(forecast.formulas))
	for i, like := range forecast.formulas {
		expression := like.Expression
		for _, name := range []string{like.Name, like.Name + "_mean"} {
			if key == "normal" && truth.Find(name) != nil {
				expression = name // the normal of an expression is not that expression of the normals
			}
		}
		if formulas[i], err = bindTruth(ctx, forecast, truth, like, cmp.Or(named.Variables[like.Name], expression)); err != nil {
			return nil, err
		}
	}
	if err := surveyTruth(ctx, forecast, truth, formulas); err != nil {
		return nil, err
	}
	times := &timeline.Calendar{StoredTimes: c.Calendar.StoredTimes, Rule: timeline.PeriodRule{Strict: true}, Scattered: c.Calendar.Scattered}
	for _, like := range c.Columns {
		f := formulas[slices.IndexFunc(forecast.formulas, func(f *stage.Formula) bool { return f.Times == like.Times })]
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
			return nil, err
		}
		stages = append(stages, column.Stage)
	}
	return stages, nil
}

// bindTruth binds the truth of a variable, in the same units.
func bindTruth(ctx context.Context, forecast *step, truth *timeline.View, like *stage.Formula, expression string) (*stage.Formula, error) {
	own, err := stage.NewFormula(ctx, truth, request.Variable{Name: like.Name, Expression: expression})
	if err != nil {
		return nil, err
	}
	if len(own.Times.Own) < len(own.Inputs) {
		return nil, fault.Invalid.Errorf(`%s uses other datasets; say what its truth is, as in {"against": {"dataset": %q, "variables": {%[1]q: "t2m"}}}`, like.Name, truth.Name())
	}
	for i := 0; truth.Climate != nil && i < len(own.Inputs); i++ {
		if err := forecast.times.Survey(ctx, own.Inputs[i].Source); err != nil {
			return nil, err
		}
	}
	if err := own.BindLike(like); err != nil {
		return nil, err
	}
	ours, theirs := own.Inputs[0].FullName, like.Inputs[0].FullName
	switch a, b := own.About, like.About; {
	case truth.Climate != nil && a.Statistic == field.Instant: // it answers for any period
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
	if truth.Climate == nil {
		first, last := forecast.times.ValidRange()
		columns := small.Collect(formulas, func(f *stage.Formula) *timeline.ColumnTimes { return f.Times })
		_, err := timeline.SelectTimes(ctx, &request.Request{Time: request.Range(first.String(), last.String())}, truth, columns, nil, timeline.Needs{})
		if fault.KindOf(err) == fault.NotFound {
			return timeline.NoRuns(ctx, truth, "verify", "nothing to compare with from "+first.String()+" to "+last.String())
		} else if err != nil {
			return err
		}
	}
	for _, s := range truth.Sources {
		switch {
		case s.Noted == nil:
			return timeline.NotInRuns(s)
		case len(s.Members) > 1:
			return fault.Invalid.Errorf("%s of dataset %q has %d members, and the truth has one", s.FullName, truth.Name(), len(s.Members))
		case s.SingleLevel, forecast.vertical != nil:
		case c.Vertical == nil || s.LevelType != c.Vertical.LevelType ||
			!slices.ContainsFunc(c.Levels, func(level field.Level) bool { return slices.Contains(s.Levels, level) }):
			return fault.Invalid.Errorf("%s of dataset %q has none of the forecast's levels; it has %s", s.FullName, truth.Name(), fault.Summarise(s.Levels))
		}
		if err := s.ResolveLevel(); err != nil && forecast.r.Vertical == "" {
			return err
		}
		s.Members = nil // whatever its one member is called, take that
	}
	return nil
}

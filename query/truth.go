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

// readAlike returns, for each column of a forecast, a stage that reads and reduces another dataset in the same way. key
// is the key of verify that names that dataset: "against" or "normal".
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
			// Prefer a stored variable with the column's name in two cases. The normal of an expression is not that
			// expression of the normals. And an expression that uses other datasets cannot be worked out from the truth
			// alone.
			if (key == "normal" || name == like.Name && usesOtherDatasets(like)) && truth.Find(name) != nil {
				expression = name
			}
		}
		if expression == like.Expression && named.Variables[like.Name] == "" && usesOtherDatasets(like) {
			return nil, unclearTruth(like, key, truth)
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
			if in.View != truth {
				return forecast.originOf(ctx, in)
			}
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

func usesOtherDatasets(f *stage.Formula) bool { return len(f.Times.Own) < len(f.Inputs) }

// unclearTruth refuses to guess: the truth of t2m - normal.t2m is an anomaly too, but that of t2m - bias.t2m is t2m.
func unclearTruth(f *stage.Formula, key string, truth *timeline.View) error {
	return fault.Invalid.Errorf(`%s uses other datasets, so say what its truth is: {%q: {"dataset": %q, "variables": {%[1]q: %[4]q}}} for an anomaly, `+
		`or a variable such as %[5]q in place of that expression for a blend or a corrected forecast`, f.Name, key, truth.Name(), f.Expression, f.Inputs[0].Variable.Name)
}

// bindTruth binds the truth of a variable, in the same units. It may use the variables of other datasets that the forecast uses.
func bindTruth(ctx context.Context, forecast *step, truth *timeline.View, like *stage.Formula, expression string) (*stage.Formula, error) {
	own, err := stage.NewFormula(ctx, truth, request.Variable{Name: like.Name, Expression: expression})
	if err != nil {
		return nil, err
	}
	if len(own.Times.Own) == 0 {
		return nil, fault.Invalid.Errorf("the truth of %s uses no variable of dataset %q", like.Name, truth.Name())
	}
	for i, in := range own.Inputs {
		if in.Source != nil {
			continue
		}
		same := slices.IndexFunc(like.Inputs, func(other stage.Input) bool { return other.Name == in.Name })
		if same < 0 || like.Inputs[same].HasMembers() {
			return nil, fault.Invalid.Errorf("the truth of %s may use %s only if the forecast does too, and if it has no members", like.Name, in.Name)
		}
		own.Inputs[i].Source = like.Inputs[same].Source
	}
	for i := 0; truth.Climate != nil && i < len(own.Times.Own); i++ {
		if err := forecast.times.Survey(ctx, own.Times.Own[i]); err != nil {
			return nil, err
		}
	}
	if err := own.BindLike(like); err != nil {
		return nil, err
	}
	ours, theirs := own.Inputs[0].FullName, like.Inputs[0].FullName
	a, b := own.About, like.About
	// BindLike has given the truth the forecast's units. Whether it is a difference must be judged by its units before that.
	if a.Difference = own.Inputs[0].Difference || units.IsDifference(own.Inputs[0].Units); own.Program != nil {
		a.Difference = units.IsDifference(own.Program.Units())
	}
	switch {
	case truth.Climate != nil && a.Statistic == field.Instant: // it answers for any period
	case own.Times.Spanned() != like.Times.Spanned() || own.Program == nil && like.Program == nil && a.Statistic != b.Statistic:
		return nil, fault.Invalid.Errorf("%s and %s of dataset %q are different statistics", theirs, ours, truth.Name())
	case a.Difference != b.Difference && units.IsTemperature(strings.TrimPrefix(b.Units, units.DifferencePrefix)):
		return nil, fault.Invalid.Errorf("only one of %s and %s of dataset %q is a difference of temperatures; for anomalies, give the truth as an expression too", like.Name, ours, truth.Name())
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

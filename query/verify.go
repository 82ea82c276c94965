package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
)

// This file pairs a forecast with the truth. Both are ordinary stages, and tally.go sums their slabs into scores.

// of returns the scores of a step's cube, and their own cube. The largest of the request's datasets has so many members.
func (s *scoring) of(ctx context.Context, forecast *step, mostMembers int) (producer, *cube, error) {
	c := forecast.cube
	v := &verification{scoring: s, members: c.members, columns: c.columns}
	if c.calendar.timeless {
		return nil, nil, fault.Invalid.Keyf("verify", "%s is a static field, which has no times to score", c.columns[0].Name)
	}
	var err error
	if v.scores, err = chooseScores(s.Scores, len(c.members), mostMembers); err != nil {
		return nil, nil, err
	}
	if err := c.dropMembers(ctx, "verify", 0); err != nil {
		return nil, nil, err
	}
	for _, column := range c.columns {
		if column.Kind == field.Direction {
			return nil, nil, fault.Invalid.Keyf("verify", "%s is a direction, and these scores are not for a circle; verify its components", column.Name)
		}
		if len(v.members) > 1 && !column.hasMembers {
			return nil, nil, fault.Invalid.Keyf("verify", "%s has no members, and other variables do; verify it on its own", column.Name)
		}
		column.together = v.members
	}
	if c.scored = true; s.observed != nil {
		err = v.bindObservations(c)
	} else {
		err = s.addTruth(ctx, forecast, storedView(forecast.snapshots[s.Against.Dataset], asOf{}))
	}
	if err != nil {
		return nil, nil, blame("verify", err)
	}
	v.pairs, v.result = newProgram(c, false), v.outline(c)
	return v, v.result, v.result.checkNames()
}

func (v *verification) bindObservations(c *cube) error {
	if len(c.levels) > 1 {
		return fault.Invalid.Errorf("observations are of one level, and %d are selected", len(c.levels))
	}
	for name := range v.Units {
		if name != allColumns && !slices.ContainsFunc(c.columns, func(column *output) bool { return column.Name == name }) {
			return fault.Invalid.Errorf("units names %q, which is not among the variables", name)
		}
	}
	for _, column := range c.columns {
		if column.spanned() && c.calendar.over == nil && c.calendar.rule.asked == 0 {
			return fault.Invalid.Errorf("%s covers a period; say with period or over which one the observations cover", column.Name)
		}
		values, err := v.observed.valuesFor(column, v.Units)
		if err != nil {
			return err
		}
		v.measured = append(v.measured, values)
	}
	if !slices.ContainsFunc(c.calendar.moments, func(m moment) bool { return v.observed.byTime[m.valid()] != nil }) {
		return fault.NotFound.Errorf("no observation is at a valid time of the forecast; those are %s",
			summarise(distinct(collect(c.calendar.moments, func(m moment) field.Time { return m.valid() }))))
	}
	return nil
}

// addTruth gives the cube a second column for each of the forecast's, which has the same from an analysis.
func (s *scoring) addTruth(ctx context.Context, forecast *step, truth *view) error {
	c := forecast.cube
	if !truth.Analysis() {
		return fault.Invalid.Errorf("dataset %q is a forecast, and the truth must be an analysis", truth.Name())
	}
	for name := range s.Against.Variables {
		if !slices.ContainsFunc(c.columns, func(column *output) bool { return column.Name == name }) {
			return fault.Invalid.Errorf("against names %q, which is not among the variables", name)
		}
	}
	formulas := make([]*formula, len(forecast.formulas))
	for i, like := range forecast.formulas {
		var err error
		if formulas[i], err = bindTruth(truth, like, cmp.Or(s.Against.Variables[like.Name], like.Expression)); err != nil {
			return err
		}
	}
	if err := surveyTruth(ctx, forecast, truth, formulas); err != nil {
		return err
	}
	// The truth is taken at the forecast's own samples, so that like is compared with like.
	times := &calendar{ticks: c.calendar.ticks, rule: periodRule{strict: true}, scattered: c.calendar.scattered}
	for i, f := range formulas {
		like := c.columns[i]
		f.times.periods = like.times.periods
		column, err := f.newOutput(ctx, times, func(in *source) (origin, error) {
			return newStoredOrigin(in, forecast.layout, forecast.r.Winds, times.scattered)
		})
		if err == nil {
			column.stage, err = substitute(ctx, like.stage, like.derived, column.stage)
		}
		if err == nil {
			err = blame("variables", checkLiesOn(ctx, c.space, column.stage))
		}
		if err != nil {
			return err
		}
		column.periods, column.together = like.periods, []field.Member{field.NoMember}
		c.columns = append(c.columns, column)
	}
	return nil
}

// bindTruth binds the truth of a variable, in the same units.
func bindTruth(truth *view, like *formula, expression string) (*formula, error) {
	own, err := newFormula(truth, Variable{like.Name, expression})
	if err != nil {
		return nil, err
	}
	if len(own.times.own) < len(own.inputs) {
		return nil, fault.Invalid.Errorf(`%s uses other datasets; say what its truth is, as in {"against": {"dataset": %q, "variables": {%[1]q: "t2m"}}}`, like.Name, truth.Name())
	}
	if err := own.bindLike(like); err != nil {
		return nil, err
	}
	ours, theirs := own.inputs[0].fullName, like.inputs[0].fullName
	switch a, b := own.about, like.about; {
	case own.times.spanned() != like.times.spanned() || own.program == nil && like.program == nil && a.Statistic != b.Statistic:
		return nil, fault.Invalid.Errorf("%s and %s of dataset %q are different statistics", theirs, ours, truth.Name())
	case a.Difference != b.Difference && units.IsTemperature(strings.TrimPrefix(b.Units, units.DifferencePrefix)):
		return nil, fault.Invalid.Errorf("only one of %s and %s of dataset %q is a difference of temperatures", like.Name, ours, truth.Name())
	case a.SingleLevel != b.SingleLevel:
		return nil, fault.Invalid.Errorf("only one of %s and %s of dataset %q has levels", theirs, ours, truth.Name())
	}
	return own, nil
}

// surveyTruth learns the truth's axes over the forecast's valid times, and sees that they fit.
func surveyTruth(ctx context.Context, forecast *step, truth *view, formulas []*formula) error {
	c := forecast.cube
	first, last := forecast.times.validRange()
	columns := collect(formulas, func(f *formula) *column { return f.times })
	_, err := selectTimes(ctx, &Request{Time: Range(first.String(), last.String())}, truth, columns, nil, needs{})
	if fault.KindOf(err) == fault.NotFound {
		return noRuns(ctx, truth, "verify", "nothing to compare with from "+first.String()+" to "+last.String())
	} else if err != nil {
		return err
	}
	for _, s := range truth.sources {
		switch {
		case s.noted == nil:
			return notInRuns(s)
		case len(s.members) > 1:
			return fault.Invalid.Errorf("%s of dataset %q has %d members, and the truth has one", s.fullName, truth.Name(), len(s.members))
		case s.SingleLevel:
		case c.vertical == nil || s.LevelType != c.vertical.LevelType ||
			!slices.ContainsFunc(c.levels, func(level field.Level) bool { return slices.Contains(s.levels, level) }):
			return fault.Invalid.Errorf("%s of dataset %q has none of the forecast's levels; it has %s", s.fullName, truth.Name(), summarise(s.levels))
		}
		if err := s.resolveLevel(); err != nil {
			return err
		}
		s.members = nil // whatever its one member is called, take that
	}
	return nil
}

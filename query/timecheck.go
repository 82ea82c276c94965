package query

import (
	"context"
	"fmt"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
)

// This file refuses the requests whose answer would be nothing but nulls, or would depend on a model's step.

// check looks at each column. With all, which is for the variables "*", only one of them need have values.
func (c *calendar) check(ctx context.Context, columns []*column, all bool) error {
	var firstLack error
	answers := false
	for _, column := range columns {
		lack, err := c.checkColumnTimes(ctx, column)
		switch {
		case err != nil:
			return err
		case lack == nil:
			answers = true
		case !lack.tolerable && !all:
			return lack.reason
		case firstLack == nil:
			firstLack = lack.reason
		}
	}
	if answers {
		return nil
	}
	return firstLack
}

// lack says why a column has no value at any of the selected times.
type lack struct {
	reason error
	// tolerable is set if that is what users expect beside other columns, as of rain at lead 0.
	tolerable bool
}

func (c *calendar) checkColumnTimes(ctx context.Context, column *column) (*lack, error) {
	first := slices.IndexFunc(column.periods, func(period field.Seconds) bool { return period != absent })
	if first >= 0 {
		if found, err := c.hasValues(ctx, column); found || err != nil {
			return nil, err
		}
	}
	key := "period"
	if c.over != nil {
		key = "over"
	}
	for _, in := range column.inputs {
		if err := in.checkPeriodKnown(key); err != nil && (c.rule.disjoint || c.rule.asked != 0) {
			return &lack{reason: err}, nil
		}
	}
	switch {
	case first < 0 && len(column.inputs) > 1:
		return &lack{fault.NotFound.Keyf("variables", "the inputs of %s are never stored together at the selected times", column.name), true}, nil
	case first < 0:
		return &lack{fault.NotFound.Keyf("variables", "%s has no value at the selected times", column.name), true}, nil
	case c.over != nil:
		return &lack{reason: c.noSpan(column, first)}, nil
	}
	return c.noPeriod(ctx, column)
}

func (c *calendar) hasValues(ctx context.Context, column *column) (bool, error) {
	if c.over != nil {
		return c.hasSpans(ctx, column)
	}
	for i, period := range column.periods {
		if period == absent {
			continue
		}
		if can, err := column.canMake(ctx, sample{c.ticks[i], period}, c.rule); can || err != nil {
			return can, err
		}
	}
	return false, nil
}

// canMake reports whether every input has a value for a sample.
func (c *column) canMake(ctx context.Context, at sample, rule periodRule) (bool, error) {
	if !c.spanned() || rule.asked == 0 && len(c.inputs) == 1 && len(c.own) == 1 {
		return true, nil // the period is one that is stored
	}
	for _, in := range c.inputs {
		if terms, err := in.termsAt(ctx, nil, at, rule, field.MinTime); len(terms) == 0 {
			return false, err
		}
	}
	return true, ctx.Err()
}

// hasSpans reports whether some span is complete. Where the statistic depends on the step, it sees that all have the same.
func (c *calendar) hasSpans(ctx context.Context, column *column) (found bool, err error) {
	o := c.over
	if o.statistic == integral && column.degree == 1 {
		return false, fault.Invalid.Keyf("over", "%s is an amount already, and an integral is of a rate; ask for the sum", column.name)
	}
	sensitive := column.dependsOnStep(o.statistic)
	var pieces []piece
	var longest field.Seconds
	for i := 0; i < len(c.moments) && (sensitive || !found); i++ {
		pieces = o.pieces(pieces[:0], column, c, &c.moments[i], false)
		complete := slices.ContainsFunc(pieces, func(p piece) bool { return p.step <= o.length || sameStep(p.step, o.length) })
		for k := 0; complete && !found && k < len(pieces); k++ {
			if complete, err = column.canMake(ctx, pieces[k].sample, c.rule); err != nil {
				return false, err
			}
		}
		found = found || complete
		for k := 0; sensitive && k < len(pieces); k++ {
			if longest = max(longest, pieces[k].step); column.step == 0 || pieces[k].step < column.step {
				column.step = pieces[k].step
			}
		}
	}
	return found, checkSameSteps(o, column, column.step, longest)
}

// dependsOnStep reports whether a statistic of the column would be another if the model wrote more often.
func (c *column) dependsOnStep(statistic field.Statistic) bool {
	takesOnly := func(allowed ...field.Statistic) bool {
		return !c.anyInput(func(s *source) bool { return s.Statistic != field.Instant && !slices.Contains(allowed, s.Statistic) })
	}
	switch {
	case statistic == field.Sum:
		return c.degree != 1 || !takesOnly(field.Sum, field.Mean)
	case statistic == field.Mean || statistic == integral:
		return c.degree != 0 || !takesOnly(field.Sum, field.Mean)
	case c.derived:
		return !takesOnly(field.Max, field.Min)
	}
	return !takesOnly(statistic)
}

// sameStep lets months and radar scans vary a little in length.
func sameStep(a, b field.Seconds) bool { return 7*max(a, b) <= 8*min(a, b) }

// checkSameSteps takes two steps of a column whose statistic depends on them, or else 0.
func checkSameSteps(o *over, c *column, a, b field.Seconds) error {
	if a == 0 || b == 0 || sameStep(a, b) {
		return nil
	}
	span, longest := o.length.String(), max(a, b)
	advice := fmt.Sprintf(`give period="%s" to make them equal`, longest)
	switch {
	case o.statistic == field.Sum && c.degree == 0:
		advice = fmt.Sprintf(`ask for over="%s:integral", which counts each by its hours, or over="%[1]s:mean"`, span)
	case o.statistic == field.Mean && c.degree == 1:
		advice = fmt.Sprintf(`ask for over="%s:sum", or %s`, span, advice)
	}
	return fault.Invalid.Keyf("over", "the %s of %s would depend on the step, which is both %s and %s here; %s",
		o.statistic, c.name, min(a, b), longest, advice)
}

// noSpan says why no span of a column is complete. It has a value at the tick first.
func (c *calendar) noSpan(column *column, first int) error {
	o := c.over
	last := len(c.ticks) - 1
	start, step := c.ticks[first].valid().Add(-column.periods[first]), column.periods[first]
	if !column.spanned() {
		step = slices.Min(append(slices.Clone(column.rhythm.steps), field.MaxSeconds))
	}
	cause := "a period or a step is missing from each"
	switch end := c.moments[0].valid(); {
	case step > o.length && step != field.MaxSeconds:
		cause = fmt.Sprintf("its step is %s, which is longer", step)
	case field.Seconds(c.ticks[last].valid()-start) < o.length || len(c.moments) == 1 && end > c.ticks[last].valid():
		cause = fmt.Sprintf("the selected times cover only %s to %s", start, c.ticks[last].valid())
	case column.spanned() && step > 0 && field.Seconds(end-start)%step != 0:
		shift := (field.Seconds(start-end)%step + step) % step
		cause = fmt.Sprintf(`the spans end at %s UTC, inside its periods of %s, which cannot be split; offset="%s" makes them fit`,
			end.UTC().Format(time.TimeOnly), step, o.offset+shift)
	}
	return fault.NotFound.Keyf("over", "no span of %s can be made of %s: %s", o.length, column.name, cause)
}

// noPeriod says why a column's period cannot be made at any time.
func (c *calendar) noPeriod(ctx context.Context, column *column) (*lack, error) {
	last := len(c.ticks) - 1
	for column.periods[last] == absent {
		last--
	}
	at, period := c.ticks[last], column.periods[last]
	var stored []string
	for _, in := range column.inputs {
		t, err := in.trackAt(ctx, sample{tick: at}, field.MinTime)
		if err != nil {
			return nil, err
		}
		if in.Statistic != field.Instant {
			stored = append(stored, in.Name+" covers "+summarise(collect(t.endingAt(at.valid()), func(s span) field.Seconds { return s.period() })))
		}
	}
	beforeRun := !column.inputs[0].view.Analysis() && !slices.ContainsFunc(c.ticks, func(t tick) bool { return t.lead >= period })
	reason := fault.NotFound.Keyf("period", "no period of %s can be made of %s from what is stored; at %s, %s", period, column.name, at.valid(), summarise(stored))
	if beforeRun {
		reason = fault.NotFound.Keyf("period", "a period of %s of %s would start before the run at every selected lead", period, column.name)
	}
	return &lack{reason, beforeRun}, nil
}

func (v *view) checkPeriodsKnown(key string) error {
	for _, s := range v.sources {
		if err := s.checkPeriodKnown(key); err != nil {
			return err
		}
	}
	return nil
}

// checkPeriodKnown looks for a field of unknown period in the track last loaded.
func (s *source) checkPeriodKnown(key string) error {
	if s.Statistic == field.Instant || s.last == nil || !slices.ContainsFunc(s.last.spans, func(stored span) bool {
		return stored.period() == 0 && (s.last.analysis || stored.end != stored.holding.Run)
	}) {
		return nil
	}
	return fault.NotFound.Keyf(key, "%s of dataset %q covers a period that its files do not state, and this request needs to know it; "+
		"ingest them again into a new dataset with --period, as in --period 1h, or --period run for totals since the run began", s.fullName, s.view.Name())
}

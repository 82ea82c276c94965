package timeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// This file refuses the requests whose answer would be nothing but nulls, or would depend on a model's step.

// Check refuses a request in which a column would have no values. all is set for variables="*", where one column with
// values is enough.
func (c *Calendar) Check(ctx context.Context, columns []*ColumnTimes, all bool) error {
	if err := c.checkSingleSpan(); err != nil {
		return err
	}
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

// checkSingleSpan refuses a single span of whole days, with a time zone, that does not end when a local day does. The
// user would take it for a local day or month.
func (c *Calendar) checkSingleSpan() error {
	o := c.Over
	if o == nil || !o.Single || !o.wantsLocalDays {
		return nil
	}
	for i := range c.ResultTimes {
		end := c.ResultTimes[i].Valid()
		hour, minute, second := end.UTC().In(o.zone).Clock()
		if (field.Seconds(3600*hour+60*minute+second)-o.offset)%field.Day != 0 {
			return fault.Invalid.Keyf("over", "with a single time or lead, the span ends at that time, which is %s in %s and so not the end of a day there; "+
				"give a range for whole local days, or rolling=true for the %s before that time", end.UTC().In(o.zone).Format(time.DateTime), o.zone, o.Name)
		}
	}
	return nil
}

// lack says why a column has no value at any of the selected times.
type lack struct {
	reason error
	// tolerable is set if users expect this lack as long as other columns have values, as with rain at lead 0.
	tolerable bool
}

func (c *Calendar) checkColumnTimes(ctx context.Context, column *ColumnTimes) (*lack, error) {
	first := slices.IndexFunc(column.Periods, func(period field.Seconds) bool { return period != Absent })
	if first >= 0 {
		if found, err := c.hasValues(ctx, column); found || err != nil {
			return nil, err
		}
	}
	key := "period"
	if c.Over != nil {
		key = "over"
	}
	for _, in := range column.Inputs {
		if err := in.CheckPeriodKnown(key); err != nil && (c.Rule.Disjoint || c.Rule.Asked != 0) {
			return &lack{reason: err}, nil
		}
	}
	switch {
	case first < 0 && len(column.Inputs) > 1:
		return &lack{fault.NotFound.Keyf("variables", "the inputs of %s are never stored together at the selected times", column.Name), true}, nil
	case first < 0:
		return &lack{fault.NotFound.Keyf("variables", "%s has no value at the selected times", column.Name), true}, nil
	case c.Over != nil:
		return &lack{reason: c.noSpan(column, first)}, nil
	}
	return c.noPeriod(ctx, column)
}

func (c *Calendar) hasValues(ctx context.Context, column *ColumnTimes) (bool, error) {
	if c.Over != nil {
		return c.hasSpans(ctx, column)
	}
	for i, period := range column.Periods {
		if period == Absent {
			continue
		}
		if can, err := column.canMake(ctx, Sample{c.StoredTimes[i], period}, c.Rule); can || err != nil {
			return can, err
		}
	}
	return false, nil
}

// canMake reports whether every input has a value for a sample.
func (c *ColumnTimes) canMake(ctx context.Context, at Sample, rule PeriodRule) (bool, error) {
	if !c.Spanned() || rule.Asked == 0 && len(c.Inputs) == 1 && len(c.Own) == 1 {
		return true, nil // the period is one that is stored
	}
	for _, in := range c.Inputs {
		if terms, err := in.termsAt(ctx, nil, at, rule, field.MinTime); len(terms) == 0 {
			return false, err
		}
	}
	return true, ctx.Err()
}

// hasSpans reports whether each statistic has some complete span.
func (c *Calendar) hasSpans(ctx context.Context, column *ColumnTimes) (bool, error) {
	for _, statistic := range column.Statistics {
		if statistic == Integral && column.Degree == 1 {
			return false, fault.Invalid.Keyf("over", "%s is an amount already, and an integral is of a rate; ask for the sum", column.Name)
		}
		if found, err := c.hasSpan(ctx, column, statistic); !found || err != nil {
			return false, err
		}
	}
	return true, nil
}

// hasSpan reports whether some span is complete. If the statistic depends on the step, it also checks that all spans
// have the same step.
func (c *Calendar) hasSpan(ctx context.Context, column *ColumnTimes, statistic field.Statistic) (found bool, err error) {
	o, sensitive := c.Over, column.DependsOnStep(statistic)
	if sensitive {
		column.sensitive = cmp.Or(column.sensitive, statistic)
	}
	var contributions []Contribution
	var longest field.Seconds
	for i := 0; i < len(c.ResultTimes) && (sensitive || !found); i++ {
		contributions = c.Contributions(contributions[:0], column, statistic, &c.ResultTimes[i], false)
		complete := slices.ContainsFunc(contributions, func(p Contribution) bool { return o.All || p.step <= o.Length || sameStep(p.step, o.Length) })
		for k := 0; complete && !found && k < len(contributions); k++ {
			if complete, err = column.canMake(ctx, contributions[k].Sample, c.Rule); err != nil {
				return false, err
			}
		}
		found = found || complete
		for k := 0; sensitive && k < len(contributions); k++ {
			if longest = max(longest, contributions[k].step); column.Step == 0 || contributions[k].step < column.Step {
				column.Step = contributions[k].step
			}
		}
	}
	return found, CheckSameSteps(o, column, column.Step, longest)
}

// DependsOnStep reports whether a statistic of the column would change if the model wrote output more often. The sum of
// hourly temperatures would, and the sum of rainfall would not.
func (c *ColumnTimes) DependsOnStep(statistic field.Statistic) bool {
	takesOnly := func(allowed ...field.Statistic) bool {
		return !c.anyInput(func(s *Source) bool { return s.Statistic != field.Instant && !slices.Contains(allowed, s.Statistic) })
	}
	switch {
	case statistic == field.Sum:
		return c.Degree != 1 || !takesOnly(field.Sum, field.Mean)
	case averages(statistic):
		return c.Degree != 0 || !takesOnly(field.Sum, field.Mean)
	case !picks(statistic):
		return true // each value counts once
	case c.Derived || statistic == First:
		return !takesOnly(field.Max, field.Min)
	case statistic == field.Max || statistic == TimeOfMax:
		return !takesOnly(field.Max)
	}
	return !takesOnly(field.Min)
}

// sameStep reports whether two steps are equal to within an eighth, as months and radar scans vary a little in length.
func sameStep(a, b field.Seconds) bool { return 7*max(a, b) <= 8*min(a, b) }

// CheckSameSteps refuses two different steps of a column whose statistic depends on the step. A step of 0 means that it
// does not.
func CheckSameSteps(o *Over, c *ColumnTimes, a, b field.Seconds) error {
	if a == 0 || b == 0 || sameStep(a, b) {
		return nil
	}
	span, longest := o.Name, max(a, b)
	advice := fmt.Sprintf(`give period="%s" to make them equal`, longest)
	switch {
	case c.sensitive == field.Sum && c.Degree == 0:
		advice = fmt.Sprintf(`ask for over="%s:integral", which counts each by its hours, or over="%[1]s:mean"`, span)
	case !c.Spanned():
		advice = fmt.Sprintf(`give step="%s" to make them equal`, min(a, b))
	case c.sensitive == field.Mean && c.Degree == 1:
		advice = fmt.Sprintf(`ask for over="%s:sum", or %s`, span, advice)
	}
	return fault.Invalid.Keyf("over", "the %s of %s would depend on the step, which is both %s and %s here; %s",
		c.sensitive, c.Name, min(a, b), longest, advice)
}

// noSpan says why no span of a column is complete. first is the index of the first stored time at which the column has a value.
func (c *Calendar) noSpan(column *ColumnTimes, first int) error {
	o := c.Over
	last := len(c.StoredTimes) - 1
	start, step := c.StoredTimes[first].Valid().Add(-column.Periods[first]), column.Periods[first]
	if !column.Spanned() {
		step = slices.Min(append(slices.Clone(column.stepPattern.steps), field.MaxSeconds))
	}
	cause := "a period or a step is missing from each"
	switch end := c.ResultTimes[0].Valid(); {
	case o.All:
		cause = "a period or a step is missing; a climatology with an empty by takes the times that there are"
	case step > o.Length && step != field.MaxSeconds:
		cause = fmt.Sprintf("its step is %s, which is longer", step)
	case field.Seconds(c.StoredTimes[last].Valid()-start) < o.Length || len(c.ResultTimes) == 1 && end > c.StoredTimes[last].Valid():
		cause = fmt.Sprintf("the selected times cover only %s to %s", start, c.StoredTimes[last].Valid()) + c.adviseOnShortRange(column, step)
	case column.Spanned() && step > 0 && field.Seconds(end-start)%step != 0:
		shift := (field.Seconds(start-end)%step + step) % step
		cause = fmt.Sprintf(`the spans end at %s UTC, inside its periods of %s, which cannot be split; offset="%s" makes them fit, and step="%s" shares them out`,
			end.UTC().Format(time.TimeOnly), step, o.offset+shift, greatestDivisor(step, shift))
	}
	return fault.NotFound.Keyf("over", "no span of %s can be made of %s: %s", o.Name, column.Name, cause)
}

// adviseOnShortRange gives advice on two common mistakes: a series was ingested as one forecast run for each time, or
// the range lacks only the last time of a span, which includes its end and not its start.
func (c *Calendar) adviseOnShortRange(column *ColumnTimes, step field.Seconds) string {
	first, last := c.StoredTimes[0], c.StoredTimes[len(c.StoredTimes)-1]
	switch end := c.ResultTimes[len(c.ResultTimes)-1].Valid(); {
	case first == last && first.Lead == 0 && !column.Inputs[0].View.Analysis():
		return `; if each run is one time of a series, give run="best", or ingest the files as an analysis`
	case !column.Spanned() && last.Valid().Add(step) == end:
		return fmt.Sprintf(`, and a span includes its end, %s; offset="%s" takes its start instead`, end, c.Over.offset-step)
	}
	return ""
}

func greatestDivisor(a, b field.Seconds) field.Seconds {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// noPeriod says why a column's period cannot be made at any time.
func (c *Calendar) noPeriod(ctx context.Context, column *ColumnTimes) (*lack, error) {
	last := len(c.StoredTimes) - 1
	for column.Periods[last] == Absent {
		last--
	}
	at, period := c.StoredTimes[last], column.Periods[last]
	var stored []string
	for _, in := range column.Inputs {
		t, err := in.trackAt(ctx, Sample{StoredTime: at}, field.MinTime)
		if err != nil {
			return nil, err
		}
		if in.Statistic != field.Instant {
			stored = append(stored, in.Name+" covers "+fault.Summarise(small.Collect(t.endingAt(at.Valid()), func(s StoredPeriod) field.Seconds { return s.Period() })))
		}
	}
	beforeRun := !column.Inputs[0].View.Analysis() && !slices.ContainsFunc(c.StoredTimes, func(t StoredTime) bool { return t.Lead >= period })
	reason := fault.NotFound.Keyf("period", "no period of %s can be made of %s from what is stored; at %s, %s", period, column.Name, at.Valid(), fault.Summarise(stored))
	if beforeRun {
		reason = fault.NotFound.Keyf("period", "a period of %s of %s would start before the run at every selected lead", period, column.Name)
	}
	return &lack{reason, beforeRun}, nil
}

func (v *View) checkPeriodsKnown(key string) error {
	for _, s := range v.Sources {
		if err := s.CheckPeriodKnown(key); err != nil {
			return err
		}
	}
	return nil
}

// CheckPeriodKnown refuses a sum, mean or extreme whose files did not state its period. It looks only at the track last loaded.
func (s *Source) CheckPeriodKnown(key string) error {
	if s.Statistic == field.Instant || s.last == nil || !slices.ContainsFunc(s.last.spans, func(stored StoredPeriod) bool {
		return stored.Period() == 0 && (s.last.analysis || stored.End != stored.Holding.Run)
	}) {
		return nil
	}
	return fault.NotFound.Keyf(key, "%s of dataset %q covers a period that its files do not state, and this request needs to know it; "+
		"ingest them again into a new dataset with --period, as in --period 1h, or --period run for totals since the run began", s.FullName, s.View.Name())
}

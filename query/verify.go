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
	"isotach/query/internal/score"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// This file pairs a forecast with the truth. Both are ordinary stages, and so are the terms that tally.go adds up.

// of returns the producer of a forecast's scores, and the cube that describes them. mostMembers is the size of the
// largest ensemble among the request's datasets.
func (s *scoring) of(ctx context.Context, forecast *step, mostMembers int) (producer, *stage.Cube, error) {
	t, err := s.newTally(ctx, forecast, mostMembers)
	if err != nil {
		return nil, nil, fault.Blame("verify", err)
	}
	return t, t.result, cmp.Or(t.result.CheckNames(), t.checkSize(ctx))
}

func (s *scoring) newTally(ctx context.Context, forecast *step, mostMembers int) (t *tally, err error) {
	c, t := forecast.cube, &tally{}
	if err := checkScorable(c); err != nil {
		return nil, err
	}
	members, weighted := c.Members, s.observed != nil && s.observed.Weight != nil
	if t.scores, err = score.Choose(s.Scores, len(members), mostMembers, weighted); err != nil {
		return nil, err
	}
	if len(c.Columns)*max(t.scores.Terms, len(t.scores.Figures)) > stage.MaxColumns {
		return nil, fault.TooLarge.Errorf("the result would have more than the limit of %d columns", stage.MaxColumns)
	}
	if err := c.DropMembers(ctx, "verify", 0); err != nil {
		return nil, err
	}
	cases := *c
	cases.Scored = true
	if cases.Columns, err = s.termsOfCases(ctx, forecast, members, t.scores); err != nil {
		return nil, err
	}
	t.cases = exec.NewProgram(&cases, false)
	return t, s.outline(t, forecast)
}

func checkScorable(c *stage.Cube) error {
	if c.Calendar.Timeless || c.Calendar.Groups != nil {
		return fault.Invalid.Errorf("%s has no valid times at which to score it", c.Columns[0].Name)
	}
	for _, column := range c.Columns {
		if column.Kind == field.Direction {
			return fault.Invalid.Errorf("%s is a direction, and these scores are not for a circle; verify its components", column.Name)
		}
		if len(c.Members) > 1 && !column.HasMembers {
			return fault.Invalid.Errorf("%s has no members, and other variables do; verify it on its own", column.Name)
		}
	}
	return nil
}

// termsOfCases returns a column for each term of the scores, for each of the forecast's columns in turn.
func (s *scoring) termsOfCases(ctx context.Context, forecast *step, members []field.Member, scores *score.Set) (columns []*stage.Column, err error) {
	c := forecast.cube
	if err := s.checkNeeds(c, scores); err != nil {
		return nil, err
	}
	var truths, normals []stage.Stage
	if s.observed != nil {
		truths, err = s.observedTruths(c)
	} else {
		truths, err = readAlike(ctx, forecast, "against", s.Against)
	}
	if err == nil && s.Normal.Dataset != "" {
		normals, err = readAlike(ctx, forecast, "normal", s.Normal)
	}
	for i := 0; err == nil && i < len(c.Columns); i++ {
		pair := stage.Comparison{Forecast: c.Columns[i].Stage, Members: members, Truth: truths[i]}
		others := make([]stage.Stage, len(scores.Needs))
		for k := 0; err == nil && k < len(others); k++ {
			switch need := scores.Needs[k]; need.Kind {
			case score.Weight:
				others[k] = s.observed.stageOf(small.Collect(s.observed.Weight, func(weight float64) float32 { return float32(weight) }))
			case score.Normal:
				others[k] = normals[i]
			default:
				others[k], err = s.fraction(ctx, pair, need)
			}
		}
		for _, term := range pair.Terms(scores, others) {
			columns = append(columns, &stage.Column{Stage: term, Periods: c.Columns[i].Periods})
		}
	}
	return columns, err
}

// checkNeeds checks that acc comes with normal and fss with neighbourhood, and that neither key comes without its score.
func (s *scoring) checkNeeds(c *stage.Cube, scores *score.Set) error {
	_, isReduced := c.Space.(*space.PlaceList)
	switch fss := scores.Wants(score.ForecastFraction); {
	case scores.Wants(score.Normal) != (s.Normal.Dataset != ""):
		return fault.Invalid.Errorf(`acc and normal go together, as in {"against": "era5", "scores": "acc", "normal": "era5_normal"}`)
	case fss != (s.Neighbourhood != ""):
		return fault.Invalid.Errorf(`fss and neighbourhood go together, as in {"against": "radar", "scores": "fss>10", "neighbourhood": "25km"}`)
	case fss && (s.observed != nil || isReduced):
		return fault.Invalid.Errorf(`fss compares the cells of maps, so it needs an analysis as the truth, and with areas reduce="none"`)
	}
	return nil
}

// fraction returns the share of a neighbourhood in which an event is forecast, or in which it happened.
func (s *scoring) fraction(ctx context.Context, pair stage.Comparison, need score.Need) (stage.Stage, error) {
	kilometres, err := request.ParseKilometres(strings.TrimSuffix(s.Neighbourhood, ":mean"))
	if err != nil {
		return nil, err
	}
	chance, happened := pair.Chances(need.Event)
	if need.Kind == score.ObservedFraction {
		chance = happened
	}
	return stage.NewNeighbourhood(ctx, request.Neighbourhood{Kilometres: kilometres, Statistic: request.ReduceMean}, field.Continuous, chance)
}

// outline gives a tally the cube of its scores.
func (s *scoring) outline(t *tally, forecast *step) (err error) {
	c, result := forecast.cube, *forecast.cube
	by := timeline.ScoredBy{
		Run: slices.Contains(s.By, request.ByRun), Lead: s.By == nil || slices.Contains(s.By, request.ByLead), Month: slices.Contains(s.By, request.ByMonth),
		Spanned: slices.ContainsFunc(c.Columns, (*stage.Column).Spanned),
	}
	if by.Zone, err = timeline.ParseZone(forecast.r.Timezone); err != nil {
		return err
	}
	if result.Calendar, t.positions = c.Calendar.Scored(by); result.Calendar == nil {
		return fault.TooLarge.Errorf("there would be too many scores; leave run or lead out of by")
	}
	result.Space, t.shares = s.placesOfScores(c)
	result.Columns, t.result = nil, &result
	for i, column := range c.Columns {
		periods := result.Calendar.CommonPeriods(t.positions, column.Periods)
		for _, figure := range append(slices.Clip(t.scores.Figures), score.Figure{Name: "count"}) {
			in := "1"
			if figure.InUnits {
				in = units.Difference(column.Units)
			}
			scores := column.Across(figure.Name, in)
			scores.Stage, scores.Periods = t.cases.Columns[i*t.scores.Terms].Stage, periods
			result.Columns = append(result.Columns, scores)
		}
	}
	for i, m := range c.Calendar.ResultTimes {
		if s.observed != nil && s.observed.byTime[m.Valid()] == nil {
			t.positions[i] = -1
		}
	}
	return nil
}

func checkOneLevel(c *stage.Cube) error {
	if len(c.Levels) > 1 {
		return fault.Invalid.Errorf("observations are of one level, and %d are selected", len(c.Levels))
	}
	return nil
}

// observedTruths returns what was observed of each of the forecast's columns.
func (s *scoring) observedTruths(c *stage.Cube) (truths []stage.Stage, _ error) {
	if err := checkOneLevel(c); err != nil {
		return nil, err
	}
	for name := range s.Units {
		if name != request.AllColumns && !hasColumn(c, name) {
			return nil, fault.Invalid.Errorf("units names %q, which is not among the variables", name)
		}
	}
	for _, column := range c.Columns {
		if column.Spanned() && c.Calendar.Over == nil && c.Calendar.Rule.Asked == 0 {
			return nil, fault.Invalid.Errorf("%s covers a period; say with period or over which one the observations cover", column.Name)
		}
		values, err := s.observed.valuesFor(column, s.Units)
		if err != nil {
			return nil, err
		}
		truths = append(truths, s.observed.stageOf(values))
	}
	if !slices.ContainsFunc(c.Calendar.ResultTimes, func(m timeline.ResultTime) bool { return s.observed.byTime[m.Valid()] != nil }) {
		return nil, fault.NotFound.Errorf("no observation is at a valid time of the forecast; those are %s",
			fault.Summarise(small.Distinct(small.Collect(c.Calendar.ResultTimes, func(m timeline.ResultTime) field.Time { return m.Valid() }))))
	}
	return truths, nil
}

func hasColumn(c *stage.Cube, name string) bool {
	return slices.ContainsFunc(c.Columns, func(column *stage.Column) bool { return column.Name == name })
}

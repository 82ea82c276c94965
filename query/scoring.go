package query

import (
	"context"
	"slices"
	"strconv"

	"isotach/fault"
	"isotach/field/units"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/request"
	"isotach/query/stats"
)

// score is one figure of a verification.
type score struct {
	name          string
	needsEnsemble bool
	of            func(sums *stats.Scores, members int) float64
}

const rankHistogram = "rank_histogram"

var knownScores = []score{
	{"bias", false, func(s *stats.Scores, _ int) float64 { return s.Bias() }},
	{"mae", false, func(s *stats.Scores, _ int) float64 { return s.MAE() }},
	{"rmse", false, func(s *stats.Scores, _ int) float64 { return s.RMSE() }},
	{"crps", false, (*stats.Scores).CRPS},
	{"crps_fair", true, (*stats.Scores).FairCRPS},
	{"spread", true, func(s *stats.Scores, _ int) float64 { return s.Spread() }},
	{rankHistogram, true, nil},
}

// chooseScores returns the figures to give for each variable, ending with the count. By default they are those that
// apply to any of the request's datasets, of which the largest has so many members.
func chooseScores(names []string, members, mostMembers int) (scores []score, err error) {
	if names == nil {
		if names, members = []string{"bias", "mae", "rmse"}, mostMembers; members > 1 {
			names = append(names, "crps", "crps_fair", "spread")
		}
	}
	for _, name := range names {
		i := slices.IndexFunc(knownScores, func(s score) bool { return s.name == name })
		switch {
		case i < 0:
			return nil, fault.Invalid.Keyf("verify", "%q is not a score; choose from %s", name, fault.Summarise(small.Collect(knownScores, func(s score) string { return s.name })))
		case knownScores[i].needsEnsemble && members < 2:
			return nil, fault.Invalid.Keyf("verify", "%s needs at least two members, and the selection has one", name)
		case name != rankHistogram:
			scores = append(scores, knownScores[i])
			continue
		}
		for rank := range members + 1 {
			scores = append(scores, score{"rank_" + strconv.Itoa(rank), true, func(s *stats.Scores, _ int) float64 {
				if s.Count == 0 {
					return float64(stats.Missing)
				}
				return s.RankHistogram()[rank]
			}})
		}
	}
	return append(scores, score{"count", false, func(s *stats.Scores, _ int) float64 { return s.Count }}), nil
}

func (s *score) Units(of string) string {
	if slices.ContainsFunc(knownScores, func(known score) bool { return known.name == s.name }) {
		return units.Difference(of)
	}
	return "1"
}

// scoring is what the verifications of a request's datasets share.
type scoring struct {
	*request.Verify
	observed *observed // nil against an analysis
}

// newScoring also returns the request whose values are to be scored.
func newScoring(ctx context.Context, r *request.Request) (*scoring, *request.Request, error) {
	s := &scoring{Verify: r.Verify}
	switch {
	case (s.Against.Dataset == "") == (s.Observations == nil):
		return nil, nil, fault.Invalid.Keyf("verify", "give either against (a dataset of analyses or of stations) or observations")
	case r.Ensemble != nil || r.MinMembers != 0:
		return nil, nil, fault.Invalid.Keyf("verify", "scores are of the members themselves, so ensemble and min_members do not apply; member chooses among them")
	case s.Scores != nil && len(s.Scores) == 0:
		return nil, nil, request.EmptyList("verify")
	case s.Observations == nil && len(s.Units) > 0:
		return nil, nil, fault.Invalid.Keyf("verify", "units are those of observations; an analysis is converted by itself")
	case s.Observations == nil:
		return s, r, nil
	}
	err := checkObservedKeys(r)
	if err != nil {
		return nil, nil, err
	}
	if err := admission.Charge(ctx, len(s.Observations.Time)*bytesOfObservation); err != nil {
		return nil, nil, err
	}
	if s.observed, err = newObserved(s.Observations); err != nil {
		return nil, nil, err
	}
	atStations := *r
	atStations.Points = &s.observed.stations
	return s, &atStations, nil
}

// checkObservedKeys refuses the keys that say where to read, since observations do.
func checkObservedKeys(r *request.Request) error {
	keys := []string{"box", "stride", "window", "grid", "points", "reduce", "weights", "areas"}
	given := []bool{r.Box != nil, r.Stride != 0, r.Window != nil, r.Grid != nil, r.Points != nil, r.Reduce != "", r.Weights != "", r.Areas != nil}
	if i := slices.Index(given, true); i >= 0 {
		return fault.Invalid.Keyf("verify", "observations say where to verify, so %s does not apply", keys[i])
	}
	return nil
}

package request

import (
	"encoding/json"
	"slices"

	"isotach/fault"
	"isotach/query/places"
)

// Verify asks for scores in place of values. The truth is an analysis or observations.
type Verify struct {
	Against      Truth                `json:"against,omitzero"`
	Observations *places.Observations `json:"observations,omitzero"`
	// Units are those of the observations, where they differ from the forecast's.
	Units  Units             `json:"units,omitzero"`
	Scores OneOrMany[string] `json:"scores,omitzero"`
	// By lists the axes along which scores are kept apart, by default lead. Levels are always kept apart.
	By OneOrMany[string] `json:"by,omitzero"`
	// Neighbourhood is the distance over which the score fss takes its fractions.
	Neighbourhood string `json:"neighbourhood,omitzero"`
	// Normal is the climatology from which the score acc takes its anomalies.
	Normal Truth `json:"normal,omitzero"`
}

// What Verify.By takes.
const ByLead, ByArea, ByPoint, ByCell, ByRun, ByMonth = "lead", "area", "point", "cell", "run", "month"

// UnmarshalJSON reads an object, or the name of an analysis.
func (v *Verify) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, &v.Against)
	}
	type plain Verify
	return decodeStrictly(text, (*plain)(v))
}

// Truth is an analysis to verify against.
type Truth struct {
	Dataset string `json:"dataset"`
	// Variables gives, by column, what the analysis calls it. By default that is the same.
	Variables map[string]string `json:"variables,omitzero"`
}

// UnmarshalJSON reads an object, or a dataset's name.
func (t *Truth) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, &t.Dataset)
	}
	type plain Truth
	return decodeStrictly(text, (*plain)(t))
}

// CheckVerify refuses keys that do not go with verify. Stored stations have become observations by now.
func (r *Request) CheckVerify() error {
	v := r.Verify
	for _, by := range v.By {
		if !slices.Contains([]string{ByLead, ByArea, ByPoint, ByCell, ByRun, ByMonth}, by) {
			return fault.Invalid.Keyf("verify", "by takes lead, area, point, cell, run and month, and not %q", by)
		}
	}
	observed, byArea := v.Observations != nil, slices.Contains(v.By, ByArea)
	switch {
	case (v.Against.Dataset != "") == observed:
		return fault.Invalid.Keyf("verify", "give either against (a dataset of analyses or of stations) or observations")
	case r.Ensemble != nil || r.MinMembers != 0:
		return fault.Invalid.Keyf("verify", "scores are of the members themselves, so ensemble and min_members do not apply; member chooses among them")
	case v.Scores != nil && len(v.Scores) == 0:
		return EmptyList("verify")
	case !observed && len(v.Units) > 0:
		return fault.Invalid.Keyf("verify", "units are those of observations; an analysis is converted by itself")
	case byArea && r.Areas == nil:
		return fault.Invalid.Keyf("verify", "scores by area need the key areas")
	case slices.Contains(v.By, ByPoint) && (byArea || r.Points == nil && !observed):
		return fault.Invalid.Keyf("verify", "scores by point need points or observations, and no areas")
	case slices.Contains(v.By, ByCell) && (observed || r.Points != nil || r.Areas != nil):
		return fault.Invalid.Keyf("verify", "scores by cell need a map, and an analysis as the truth")
	case !observed:
		return nil
	}
	keys := []string{"box", "stride", "window", "grid", "points", "reduce", "weights", "areas"}
	given := []bool{r.Box != nil, r.Stride != 0, r.Window != nil, r.Grid != nil, r.Points != nil, r.Reduce != "" && r.Reduce != ReduceNone, r.Weights != "", r.Areas != nil && !byArea}
	if i := slices.Index(given, true); i >= 0 {
		return fault.Invalid.Keyf("verify", "observations say where to verify, so %s does not apply", keys[i])
	}
	return nil
}

package request

import (
	"encoding/json"

	"isotach/query/places"
)

// Verify asks for scores by lead in place of values. The truth is an analysis or observations.
type Verify struct {
	Against      Truth                `json:"against,omitzero"`
	Observations *places.Observations `json:"observations,omitzero"`
	// Units are those of the observations, where they differ from the forecast's.
	Units  Units             `json:"units,omitzero"`
	Scores OneOrMany[string] `json:"scores,omitzero"`
}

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

package request

import (
	"encoding/json"
	"strconv"
	"strings"

	"isotach/fault"
)

// Target is the grid onto which a map is interpolated: that of a dataset, or one with these axes.
// With neither, it is a regular grid of about the data's own spacing.
type Target struct {
	Dataset  string `json:"dataset,omitzero"`
	Variable string `json:"variable,omitzero"`

	Lat TargetAxis `json:"lat,omitzero"`
	Lon TargetAxis `json:"lon,omitzero"`
}

// TargetAxis is the multiples of a step in degrees, or a list of coordinates.
type TargetAxis struct {
	Step   float64
	Values []float64
}

// Regular returns the target that leaves a rectilinear grid as it is, and makes any other one regular.
func Regular() *Target { return &Target{} }

const regularWord = "regular"

// MinTargetStep is the shortest step, in degrees.
const MinTargetStep = 1e-5

// UnmarshalJSON reads a step, "regular", "DATASET", "DATASET/VARIABLE" or an object.
func (t *Target) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '{':
		type plain Target
		return decodeStrictly(text, (*plain)(t))
	case '[':
		return fault.Invalid.Errorf(`give one step in degrees, or say which is which: {"lat": 0.5, "lon": 0.625}`)
	}
	var given Text
	if err := json.Unmarshal(text, &given); err != nil {
		return err
	}
	word := strings.TrimSpace(string(given))
	if step, err := strconv.ParseFloat(word, 64); err == nil {
		t.Lat.Step, t.Lon.Step = step, step
		return CheckStep(step)
	}
	if word == "" || word[0] == '/' {
		return fault.Invalid.Errorf("give a step in degrees, %s, or the name of a dataset", regularWord)
	}
	if !strings.EqualFold(word, regularWord) {
		t.Dataset, t.Variable, _ = strings.Cut(word, "/")
	}
	return nil
}

func CheckStep(step float64) error {
	if !(step >= MinTargetStep && step <= 180) {
		return fault.Invalid.Errorf("a step is from %g to 180 degrees, not %g", MinTargetStep, step)
	}
	return nil
}

// IsZero reports whether the axis is left out.
func (a TargetAxis) IsZero() bool { return a.Step == 0 && a.Values == nil }

// MarshalJSON writes the step or the list.
func (a TargetAxis) MarshalJSON() ([]byte, error) {
	if a.Values != nil {
		return json.Marshal(a.Values)
	}
	return json.Marshal(a.Step)
}

// UnmarshalJSON reads a step or a list.
func (a *TargetAxis) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		if err := json.Unmarshal(text, &a.Step); err != nil {
			return err
		}
		return CheckStep(a.Step)
	}
	if strings.Contains(string(text), "null") {
		return fault.Invalid.Errorf("an axis has no missing values")
	}
	return json.Unmarshal(text, &a.Values)
}

func (t *Target) check() error {
	switch hasAxes := !t.Lat.IsZero() || !t.Lon.IsZero(); {
	case hasAxes && (t.Lat.IsZero() || t.Lon.IsZero()):
		return fault.Invalid.Keyf("grid", "give both lat and lon, each a step or a list")
	case hasAxes && t.Dataset != "", t.Variable != "" && t.Dataset == "":
		return fault.Invalid.Keyf("grid", "give either lat and lon, or a dataset and perhaps one of its variables")
	}
	return nil
}

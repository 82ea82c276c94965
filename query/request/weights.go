package request

import (
	"encoding/json"
	"strings"

	"isotach/fault"
)

// Weights names a field by which the cells of areas count: "variable" or "dataset/variable". With ":cell" after
// it, the field holds counts, such as people, which are not multiplied by the cells' areas.
type Weights string

const perCell = ":cell"

// UnmarshalJSON also reads {"field": "static/pop", "per": "cell"}.
func (w *Weights) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, (*string)(w))
	}
	var parts struct{ Field, Per string }
	if err := decodeStrictly(text, &parts); err != nil {
		return err
	}
	if parts.Field == "" {
		return fault.Invalid.Errorf(`name the field, as in {"field": "static/pop", "per": "cell"}`)
	}
	per, err := OneOf("per", parts.Per, "area", "cell")
	if *w = Weights(parts.Field); per == "cell" {
		*w += perCell
	}
	if err != nil {
		return fault.Invalid.Errorf("%v", err) // without its key, which is not one of the request
	}
	return nil
}

// PerCell reports whether the field holds counts.
func (w Weights) PerCell() bool { return strings.HasSuffix(string(w), perCell) }

// Split returns the dataset, which may be empty, and the variable.
func (w Weights) Split() (dataset, variable string) {
	text := strings.TrimSuffix(string(w), perCell)
	if dataset, variable, ok := strings.Cut(text, "/"); ok {
		return dataset, variable
	}
	return "", text
}

// Of returns the weights with the given dataset filled in, if they name none.
func (w Weights) Of(dataset string) Weights {
	if own, _ := w.Split(); own != "" || w == "" {
		return w
	}
	return Weights(dataset+"/") + w
}

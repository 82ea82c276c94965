package field

import (
	"cmp"
	"strconv"

	"isotach/fault"
	"isotach/internal/small"
)

// Level is a position on a variable's vertical axis, or a layer between two. Pressure is in hPa.
// A single-level variable has the zero Level.
type Level struct {
	Value float64 `json:"value"`
	// To is the second surface of a layer.
	To    float64 `json:"to,omitempty"`
	Layer bool    `json:"layer,omitempty"`
}

// Compare orders levels by their first surface, then by their second.
func (l Level) Compare(other Level) int {
	if order := cmp.Or(cmp.Compare(l.Value, other.Value), cmp.Compare(l.To, other.To)); order != 0 || l.Layer == other.Layer {
		return order
	}
	if l.Layer {
		return 1
	}
	return -1
}

func (l Level) String() string {
	text := strconv.FormatFloat(l.Value, 'f', -1, 64)
	if l.Layer {
		text += "-" + strconv.FormatFloat(l.To, 'f', -1, 64)
	}
	return text
}

// ParseLevel reads "850", or a layer such as "0.1-0.4".
func ParseLevel(text string) (Level, error) {
	if value, ok := small.ParseFinite(text); ok {
		return Level{Value: value}, nil
	}
	for i := 1; i < len(text); i++ {
		if text[i] != '-' {
			continue
		}
		value, isNumber := small.ParseFinite(text[:i])
		if to, ok := small.ParseFinite(text[i+1:]); ok && isNumber {
			return Level{Value: value, To: to, Layer: true}, nil
		}
	}
	return Level{}, fault.Invalid.Errorf("%q is not a level: write a number such as 850 (pressure is in hPa), or a layer such as 0.1-0.4", text)
}

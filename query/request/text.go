package request

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/internal/small"
	"isotach/query/places"
)

// RequestFromText reads a request whose values are text, as flags and URL parameters give them.
// A key that is given several times makes a list, as commas do. The keys against and scores stand for
// those of verify.
func RequestFromText(keys map[string][]string) (*Request, error) {
	request := &Request{}
	keys = maps.Clone(keys)
	against, scores := strings.Join(keys["against"], ","), strings.Join(keys["scores"], ",")
	delete(keys, "against")
	delete(keys, "scores")
	for key, texts := range keys {
		target, err := requestKeys.target(request, key)
		if err != nil {
			return nil, err
		}
		if len(texts) == 0 {
			continue
		}
		if err := setFromText(target, texts); err != nil {
			return nil, fault.Blame(key, plainJSONError(err))
		}
	}
	if request.Verify == nil && against+scores != "" {
		request.Verify = &Verify{}
	}
	if against != "" {
		request.Verify.Against.Dataset = against
	}
	if scores != "" {
		request.Verify.Scores = splitList(scores)
	}
	return request, nil
}

func setFromText(target any, texts []string) error {
	text := strings.TrimSpace(strings.Join(texts, ","))
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		return json.Unmarshal([]byte(text), target)
	}
	switch target := target.(type) {
	case *Selector:
		*target = selectorOf(text)
		if strings.Contains(text, ",") {
			*target = List(splitList(text)...)
		}
	case *OneOrMany[string]:
		*target = splitList(text)
	case *Snapshots:
		return setViaJSON(target, splitList(text))
	case *Variables:
		*target = Names(splitList(text)...)
	case *Over:
		*target = Over(text)
	case *Units:
		*target = unitsFromText(text)
	case *[]float64, *[]int:
		return setNumbers(target, text)
	case **Nested, *map[string]*Nested:
		return fault.Invalid.Errorf(`write it as JSON, such as {"variables": "t2m"} for then, or {"before": {"run": "previous"}} for inputs`)
	case **places.Points:
		return setPoints(target, strings.Join(texts, ";"))
	case **places.Areas:
		return setViaJSON(target, texts)
	default:
		if len(texts) > 1 {
			return fault.Invalid.Errorf("takes one value, and was given %d", len(texts))
		}
		return setScalar(target, text)
	}
	return nil
}

func setScalar(target any, text string) (err error) {
	switch target := target.(type) {
	case *int:
		if *target, err = strconv.Atoi(text); err != nil {
			return fault.Invalid.Errorf("%q is not a whole number", text)
		}
	case **float64:
		number, ok := small.ParseFinite(text)
		if *target = &number; !ok {
			return fault.Invalid.Errorf("%q is not a number", text)
		}
	case *bool:
		if *target, err = strconv.ParseBool(text); err != nil {
			return fault.Invalid.Errorf("%q is neither true nor false", text)
		}
	default:
		return setViaJSON(target, text)
	}
	return nil
}

func setViaJSON(target, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}

func setNumbers(target any, text string) error {
	numbers, err := parseNumbers(text)
	if err != nil {
		return err
	}
	return setViaJSON(target, numbers)
}

func setPoints(target any, text string) error {
	if dataset, found := strings.CutPrefix(text, "stations:"); found {
		return setViaJSON(target, map[string]string{"stations": dataset})
	}
	var pairs [][]float64
	for pair := range strings.SplitSeq(strings.Trim(text, "; "), ";") {
		numbers, err := parseNumbers(pair)
		if err != nil {
			return err
		}
		pairs = append(pairs, numbers)
	}
	return setViaJSON(target, pairs)
}

func parseNumbers(text string) ([]float64, error) {
	var numbers []float64
	for _, item := range splitList(text) {
		number, ok := small.ParseFinite(item)
		if !ok {
			return nil, fault.Invalid.Errorf("%q is not a number", item)
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

func unitsFromText(text string) Units {
	units := Units{}
	for _, item := range splitList(text) {
		name, unit, named := strings.Cut(item, "=")
		if !named {
			name, unit = AllColumns, item
		}
		units[strings.TrimSpace(name)] = strings.TrimSpace(unit)
	}
	return units
}

// splitList cuts at the commas that are outside brackets, and drops empty items.
func splitList(text string) []string {
	var items []string
	depth, start := 0, 0
	for i, letter := range text + "," {
		switch {
		case letter == '(' || letter == '[':
			depth++
		case letter == ')' || letter == ']':
			depth--
		case letter == ',' && depth <= 0 || i == len(text):
			if item := strings.TrimSpace(text[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}

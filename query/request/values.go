package request

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"isotach/fault"
)

// This file holds the JSON forms of a request's values.

// OneOrMany is a list that JSON may give as its only element.
type OneOrMany[T any] []T

// UnmarshalJSON reads a list or one element.
func (l *OneOrMany[T]) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.Unmarshal(text, &(*l)[0])
}

// Text is a value that JSON may give as a string or a number.
type Text string

// UnmarshalJSON reads a string or a number.
func (t *Text) UnmarshalJSON(text []byte) error {
	if text[0] == '-' || '0' <= text[0] && text[0] <= '9' {
		*t = Text(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(t))
}

// Selector picks values along one axis. The zero Selector picks them all.
type Selector struct {
	Form     form
	Values   []Text
	From, To Text
}

type form uint8

const (
	AllValues form = iota
	OneValue
	ValueList
	ValueRange
)

// One picks a value, and drops the dimension from an array.
func One(value string) Selector { return Selector{Form: OneValue, Values: []Text{Text(value)}} }

// List picks values, in this order.
func List(values ...string) Selector {
	selector := Selector{Form: ValueList, Values: make([]Text, len(values))}
	for i, value := range values {
		selector.Values[i] = Text(value)
	}
	return selector
}

// Range picks all values from one to another, both included. An empty end is open.
func Range(from, to string) Selector {
	return Selector{Form: ValueRange, From: Text(from), To: Text(to)}
}

// IsZero reports whether the selector picks everything.
func (s Selector) IsZero() bool { return s.Form == AllValues }

// Is reports whether the selector is one word, in any letter case.
func (s Selector) Is(word string) bool {
	return s.Form == OneValue && strings.EqualFold(string(s.Values[0]), word)
}

type jsonRange struct {
	From Text `json:"from,omitzero"`
	To   Text `json:"to,omitzero"`
}

// MarshalJSON writes the form that UnmarshalJSON reads.
func (s Selector) MarshalJSON() ([]byte, error) {
	switch s.Form {
	case OneValue:
		return json.Marshal(s.Values[0])
	case ValueList:
		return json.Marshal(s.Values)
	}
	return json.Marshal(jsonRange{s.From, s.To})
}

// UnmarshalJSON reads a value, a list, "a..b" or {"from": a, "to": b}.
func (s *Selector) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '[':
		*s = Selector{Form: ValueList}
		return json.Unmarshal(text, &s.Values)
	case '{':
		var ends jsonRange
		err := decodeStrictly(text, &ends)
		*s = Range(string(ends.From), string(ends.To))
		return err
	}
	var value Text
	err := value.UnmarshalJSON(text)
	*s = selectorOf(string(value))
	return err
}

func selectorOf(text string) Selector {
	if from, to, isRange := strings.Cut(text, ".."); isRange {
		return Range(strings.TrimSpace(from), strings.TrimSpace(to))
	}
	return One(text)
}

// Variable names a column of the result and says how to get it.
type Variable struct {
	Name string
	// Expression is a stored variable's name, or an expression of such names.
	Expression string
}

// Variables lists the columns of a result, in order.
type Variables []Variable

var namedExpression = regexp.MustCompile(`(?s)^\s*(\w+)\s*=([^=].*)$`)

// Names lists variables that are each written as a name, or as name=expression.
func Names(texts ...string) Variables {
	variables := make(Variables, len(texts))
	for i, text := range texts {
		text = strings.TrimSpace(text)
		variables[i] = Variable{text, text}
		if !strings.Contains(text, "=") {
			continue
		}
		if parts := namedExpression.FindStringSubmatch(text); parts != nil {
			variables[i] = Variable{parts[1], strings.TrimSpace(parts[2])}
		}
	}
	return variables
}

// MarshalJSON writes an object whose keys keep their order.
func (v Variables) MarshalJSON() ([]byte, error) {
	pairs := make([][]byte, len(v))
	for i, variable := range v {
		name, _ := json.Marshal(variable.Name)
		expression, _ := json.Marshal(variable.Expression)
		pairs[i] = bytes.Join([][]byte{name, expression}, []byte(":"))
	}
	return []byte("{" + string(bytes.Join(pairs, []byte(","))) + "}"), nil
}

// UnmarshalJSON reads a name, a list of names, or an object of names and expressions.
func (v *Variables) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		var names OneOrMany[string]
		err := names.UnmarshalJSON(text)
		*v = Names(names...)
		return err
	}
	*v = Variables{}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		name, _ := key.(string)
		var expression string
		if err := decoder.Decode(&expression); err != nil {
			return fault.Invalid.Errorf("%q needs a variable or an expression: %w", name, plainJSONError(err))
		}
		*v = append(*v, Variable{name, strings.TrimSpace(expression)})
	}
	return nil
}

// Units maps the names of columns, or of the inputs of expressions, to the units wanted.
type Units map[string]string

// AllColumns is the key of Units that applies to every column.
const AllColumns = "*"

// UnmarshalJSON reads an object, or one unit for every column.
func (u *Units) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		return json.Unmarshal(text, (*map[string]string)(u))
	}
	var unit string
	err := json.Unmarshal(text, &unit)
	*u = Units{AllColumns: unit}
	return err
}

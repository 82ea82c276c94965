package request

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"isotach/fault"
)

// This file holds the forms of the keys that reduce along time.

// Over is one statistic over spans of time, such as "24h:max", or several with commas between them. One that starts
// with a column's name, as in "t2m=1d:min", is for that column alone.
type Over string

// UnmarshalJSON also reads a list, or an object that has one or a list for each column.
func (o *Over) UnmarshalJSON(text []byte) error {
	byColumn := map[string]OneOrMany[string]{}
	if text[0] != '{' {
		text = slices.Concat([]byte(`{"": `), text, []byte("}"))
	}
	if err := json.Unmarshal(text, &byColumn); err != nil {
		return err
	}
	var items []string
	for _, column := range slices.Sorted(maps.Keys(byColumn)) {
		if len(byColumn[column]) == 0 {
			return EmptyList("over")
		}
		for _, item := range byColumn[column] {
			items = append(items, strings.TrimPrefix(column+"="+item, "="))
		}
	}
	if items == nil {
		return EmptyList("over")
	}
	*o = Over(strings.Join(items, ","))
	return nil
}

// OverItem is one statistic of the key over. Its column is AllColumns unless it names one.
type OverItem struct{ Column, Span, Statistic string }

// Items returns the statistics in the order in which they were given.
func (o Over) Items() (items []OverItem, _ error) {
	for _, text := range splitList(string(o)) {
		item := OverItem{Column: AllColumns}
		if at := strings.LastIndexByte(text, '='); at >= 0 {
			item.Column, text = strings.TrimSpace(text[:at]), text[at+1:]
		}
		span, statistic, _ := strings.Cut(text, ":")
		if item.Span, item.Statistic = strings.TrimSpace(span), strings.TrimSpace(statistic); item.Statistic == "" {
			return nil, fault.Invalid.Keyf("over", "%q is not a span and a statistic, such as 24h:max", text)
		}
		items = append(items, item)
	}
	if items == nil {
		return nil, EmptyList("over")
	}
	return items, nil
}

// DateLabel is the value of the key label that adds each span's local date.
const DateLabel = "date"

// Climatology groups all selected times by their place in the year or the day.
type Climatology struct {
	// By has one of dayofyear, month and season, or hour, or one of those with hour. If it is empty, there is one group.
	By OneOrMany[string] `json:"by,omitzero"`
	// Statistics are those of the key ensemble. By default, it is the mean.
	Statistics OneOrMany[string] `json:"statistics,omitzero"`
	// Window is an odd number of days around each day of the year that count for it, such as "15d".
	Window Text `json:"window,omitzero"`
}

// UnmarshalJSON reads an object, or just the value of its key by, such as "month".
func (c *Climatology) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		type plain Climatology
		return decodeStrictly(text, (*plain)(c))
	}
	err := c.By.UnmarshalJSON(text)
	if text[0] == '"' && err == nil {
		c.By = splitList(c.By[0])
	}
	return err
}

// TakesClimatology reports whether the request, or one that follows it, takes a climatology.
func (r *Request) TakesClimatology() bool {
	return r.Climatology != nil || r.Then != nil && r.Next().TakesClimatology()
}

// CombinesTimes reports whether the request makes values of several periods, which must therefore not overlap.
func (r *Request) CombinesTimes() bool { return r.Over != "" || r.Step != "" || r.Climatology != nil }

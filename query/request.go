package query

import (
	"encoding/json"
	"reflect"

	"isotach/fault"
	"isotach/query/places"
)

// Request says what to read. Every front builds one; docs/requests.md explains the keys.
type Request struct {
	Dataset   OneOrMany[string] `json:"dataset,omitzero"`
	Variables Variables         `json:"variables,omitzero"`
	Units     Units             `json:"units,omitzero"`

	Run    Selector `json:"run,omitzero"`
	AsOf   string   `json:"as_of,omitzero"`
	Member Selector `json:"member,omitzero"`
	Level  Selector `json:"level,omitzero"`
	Lead   Selector `json:"lead,omitzero"`
	Time   Selector `json:"time,omitzero"`
	Period Text     `json:"period,omitzero"`

	Box           []float64      `json:"box,omitzero"`
	Stride        int            `json:"stride,omitzero"`
	Window        []int          `json:"window,omitzero"`
	Grid          *Target        `json:"grid,omitzero"`
	Points        *places.Points `json:"points,omitzero"`
	Interpolation string         `json:"interpolation,omitzero"`
	Areas         *places.Areas  `json:"areas,omitzero"`
	Reduce        string         `json:"reduce,omitzero"`
	MinCoverage   *float64       `json:"min_coverage,omitzero"`
	Weight        Text           `json:"weight,omitzero"`
	Weights       string         `json:"weights,omitzero"`
	Winds         string         `json:"winds,omitzero"`

	Over     string `json:"over,omitzero"`
	Timezone string `json:"timezone,omitzero"`
	Offset   Text   `json:"offset,omitzero"`
	Rolling  bool   `json:"rolling,omitzero"`

	Ensemble   OneOrMany[string] `json:"ensemble,omitzero"`
	MinMembers int               `json:"min_members,omitzero"`
	Verify     *Verify           `json:"verify,omitzero"`

	Shape Shape `json:"shape,omitzero"`
	// Layout, "map" or "series", overrules the planner wherever that layout exists. It changes no result.
	Layout string `json:"layout,omitzero"`
	// Snapshot holds a commit number for each dataset, then for those that Verify, Weights and Grid name.
	Snapshot OneOrMany[int64] `json:"snapshot,omitzero"`
	Part     *Part            `json:"part,omitzero"`
	// Only picks one of several datasets. It comes in the units of the first, and may be an array.
	Only string `json:"only,omitzero"`

	packed       bool // see OmitAbsentCells
	fillsStatics bool // see FillStatics
}

// Shape is the form of a result.
type Shape string

// The shapes.
const (
	Table  Shape = "table"  // a row per value, with its coordinates; the default
	Array  Shape = "array"  // values in row-major order, with the axes in the schema
	Values Shape = "values" // as Array, without the axes
	// Coordinates is the latitude and longitude of each cell of a map, in row-major order, and no values.
	Coordinates Shape = "coordinates"
)

// Part picks one of several consecutive parts of a result, counting from 0.
type Part struct {
	Index int64 `json:"index"`
	Of    int64 `json:"of"`
}

var requestKeys = keysOf(reflect.TypeFor[Request]())

// ParseRequest reads a request from JSON. A key whose value is null counts as left out.
func ParseRequest(text []byte) (*Request, error) {
	keys, err := membersOf(text)
	if err != nil {
		return nil, fault.Invalid.Errorf(`a request is a JSON object such as {"dataset": "gfs", "variables": "t2m"}: %w`, plainJSONError(err))
	}
	request := &Request{}
	for key, value := range keys {
		target, err := requestKeys.target(request, key)
		if err != nil {
			return nil, err
		}
		if string(value) == "null" {
			continue
		}
		switch target.(type) {
		case **places.Points:
			request.Points = new(places.Points)
			target = request.Points
		case **places.Areas:
			request.Areas = new(places.Areas)
			target = request.Areas
		}
		if own, ok := target.(json.Unmarshaler); ok {
			err = own.UnmarshalJSON(value) // the text is known to be valid, and may be long
		} else {
			err = json.Unmarshal(value, target)
		}
		if err != nil {
			return nil, blame(key, plainJSONError(err))
		}
	}
	return request, nil
}

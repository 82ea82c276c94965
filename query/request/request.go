// Package request parses and checks what a client asks for, and describes what it gets back. It knows no store.
package request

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
	Step   Text     `json:"step,omitzero"`
	// Vertical is "pressure", "height" or "altitude". Level is then interpolated.
	Vertical string `json:"vertical,omitzero"`

	Box           []float64          `json:"box,omitzero"`
	Stride        int                `json:"stride,omitzero"`
	Window        []int              `json:"window,omitzero"`
	Grid          *Target            `json:"grid,omitzero"`
	Points        *places.Points     `json:"points,omitzero"`
	Trajectory    *places.Trajectory `json:"trajectory,omitzero"`
	Interpolation string             `json:"interpolation,omitzero"`
	// Mask names the share of land, for an Interpolation of "land" or "sea".
	Mask        Weights       `json:"mask,omitzero"`
	Areas       *places.Areas `json:"areas,omitzero"`
	Reduce      string        `json:"reduce,omitzero"`
	MinCoverage *float64      `json:"min_coverage,omitzero"`
	Weight      Text          `json:"weight,omitzero"`
	Weights     Weights       `json:"weights,omitzero"`
	Winds       string        `json:"winds,omitzero"`
	// Neighbourhood is a distance and a statistic, such as "25km:max".
	Neighbourhood string `json:"neighbourhood,omitzero"`

	Over     Over   `json:"over,omitzero"`
	Timezone string `json:"timezone,omitzero"`
	Offset   Text   `json:"offset,omitzero"`
	Rolling  bool   `json:"rolling,omitzero"`
	// Label is "date", to add each span's local date.
	Label       string       `json:"label,omitzero"`
	Climatology *Climatology `json:"climatology,omitzero"`

	Ensemble   OneOrMany[string] `json:"ensemble,omitzero"`
	MinMembers int               `json:"min_members,omitzero"`
	// Pool is "run", "dataset" or both: for Ensemble, those count as further members.
	Pool   OneOrMany[string] `json:"pool,omitzero"`
	Verify *Verify           `json:"verify,omitzero"`

	// Inputs names other requests, whose variables are written like name.t2m.
	Inputs map[string]*Nested `json:"inputs,omitzero"`
	// Then is a request without a dataset, whose variables are the columns of this one.
	Then *Nested `json:"then,omitzero"`

	Shape Shape `json:"shape,omitzero"`
	// Layout, "map" or "series", overrules the planner wherever that layout exists. It changes no result.
	Layout string `json:"layout,omitzero"`
	// Snapshot holds a commit number or a tag for each dataset that the request reads, in the order of Reads.
	Snapshot Snapshots `json:"snapshot,omitzero"`
	Part     *Part     `json:"part,omitzero"`
	// Only picks one of several datasets. It comes in the units of the first, and may be an array.
	Only string `json:"only,omitzero"`

	// Packed makes the values of a map leave out, as its table does, the cells that have no position or lie outside
	// the box. It does not travel with the request, and nor does FillsStatics.
	Packed bool `json:"-"`
	// FillsStatics gives static fields a value at every lead that the request names, or at every named run of an
	// analysis, even where no other variable is stored. A static field that is stored for only one member then has no
	// members.
	FillsStatics bool `json:"-"`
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
		if (key == "then" || key == "inputs") && nestsTooDeeply(value) {
			return nil, TooDeep(key)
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
			return nil, fault.Blame(key, plainJSONError(err))
		}
	}
	return request, nil
}

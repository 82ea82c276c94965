package request

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// This file has what a client needs to understand an answer.

// Keys of the metadata of schemas and columns.
const (
	ShapeKey    = "isotach:shape"
	SnapshotKey = "isotach:snapshot"
	AxesKey     = "isotach:axes"
	LacksKey    = "isotach:lacks"
	PeriodKey   = "isotach:period"
	UdunitsKey  = "isotach:udunits"
)

// Axes describes an array. It travels as JSON under AxesKey.
type Axes struct {
	Dims   []string              `json:"dims"`
	Coords map[string]Coordinate `json:"coords"`
	Attrs  map[string]string     `json:"attrs"`
	// Cells identifies the cells of a map whose dimensions are y and x. Maps with the same Cells have the same
	// positions, so a client need fetch those only once.
	Cells string `json:"cells,omitempty"`
}

// Coordinate labels some dimensions of an array, or none.
type Coordinate struct {
	Dims []string `json:"dims"`
	// Type is time or duration (both in seconds), int, float or text.
	Type string `json:"type"`
	// Values is a flat list, with null where there is no value.
	Values any    `json:"values"`
	Units  string `json:"units,omitempty"`
}

// Explanation says what a plan will read and return.
type Explanation struct {
	Snapshot []int64  `json:"snapshot"`
	Columns  []string `json:"columns"`
	Rows     int64    `json:"rows"`
	// Layout is "map", "series", "mixed", or "none" if only constant fields are read.
	Layout string `json:"layout"`
	Reading
	Map    Reading `json:"map"`
	Series Reading `json:"series"`
	// Stages has a line for each stage of each column, with its inputs indented below it.
	Stages string `json:"stages"`
}

func (e *Explanation) String() string {
	text := fmt.Sprintf("snapshot: %s\nreturns:  %s rows of %s\nlayout:   %s\nreads:    %s\n",
		JoinNumbers(e.Snapshot), humanize.Comma(e.Rows), strings.Join(e.Columns, ", "), e.Layout, e.Reading)
	if e.Layout == "mixed" {
		text += fmt.Sprintf("  map:    %s\n  series: %s\n", e.Map, e.Series)
	}
	return text + "stages:\n" + e.Stages
}

// Reading counts what is taken from the store. Bytes assumes tiles of their field's average size.
type Reading struct {
	Fields int64 `json:"fields"`
	Tiles  int64 `json:"tiles"`
	Bytes  int64 `json:"bytes"`
}

func (r Reading) String() string {
	return fmt.Sprintf("%s fields from %s tiles, about %s", humanize.Comma(r.Fields), humanize.Comma(r.Tiles), humanize.Bytes(uint64(r.Bytes)))
}

// JoinNumbers writes numbers with commas between them, as the metadata has them.
func JoinNumbers(numbers []int64) string {
	var text []byte
	for i, number := range numbers {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, number, 10)
	}
	return string(text)
}

// Package python gives Go the data that it shares with the Python package.
package python

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
)

//go:embed src/isotach/coordinates.json
var coordinates []byte

// CoordinateNames returns the names, in lower case, that files give to each kind of coordinate: lat, lon, y, x, time,
// valid_time, run, lead, member and level.
func CoordinateNames() map[string][]string {
	var listed struct{ Names, Levels map[string][]string }
	if err := json.Unmarshal(coordinates, &listed); err != nil {
		panic(err)
	}
	listed.Names["level"] = slices.Collect(maps.Keys(listed.Levels))
	return listed.Names
}

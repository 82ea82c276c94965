package store

import (
	"isotach/station"
	"isotach/store/inventory"
)

// settings are what a dataset is, apart from its runs. They are stored as JSON, so they may gain keys.
type settings struct {
	Analysis   bool              `json:"analysis,omitempty"`
	Layouts    Layouts           `json:"layouts"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Retention  policy            `json:"retention,omitzero"`
	// Expected declares what a whole run holds.
	Expected []inventory.Expectation `json:"expected,omitempty"`
	// Holds is empty for grids.
	Holds    Kind           `json:"holds,omitempty"`
	Stations station.Schema `json:"stations,omitzero"`
	// Tags protect their snapshots from sweeps, except in a catalogue that is itself kept only by a tag.
	Tags map[string]storedTag `json:"tags,omitempty"`
}

// adoptExpected takes over another store's declaration, unless there is one already, and reports whether it has.
func (s *settings) adoptExpected(from settings) bool {
	if len(s.Expected) > 0 || len(from.Expected) == 0 {
		return false
	}
	s.Expected = from.Expected
	return true
}

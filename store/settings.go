package store

import "isotach/station"

// settings are what a dataset is, apart from its runs. They are stored as JSON, so they may gain keys.
type settings struct {
	Analysis   bool              `json:"analysis,omitempty"`
	Layouts    Layouts           `json:"layouts"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Retention  policy            `json:"retention,omitzero"`
	// Holds is empty for grids.
	Holds    Kind           `json:"holds,omitempty"`
	Stations station.Schema `json:"stations,omitzero"`
}

package request

import "isotach/query/places"

// StationRequest says which reports to read. docs/stations.md explains the keys.
type StationRequest struct {
	Dataset  string            `json:"stations"`
	Elements OneOrMany[string] `json:"elements,omitzero"`
	// Time is "latest" by default.
	Time  Selector          `json:"time,omitzero"`
	AsOf  string            `json:"as_of,omitzero"`
	ID    OneOrMany[string] `json:"id,omitzero"`
	Level Selector          `json:"level,omitzero"`

	Box   []float64     `json:"box,omitzero"`
	Areas *places.Areas `json:"areas,omitzero"`
	// Near is a latitude and a longitude. Count and Radius, in km, bound the stations around it.
	Near   []float64 `json:"near,omitzero"`
	Count  int       `json:"count,omitzero"`
	Radius Text      `json:"radius,omitzero"`

	Snapshot Snapshots `json:"snapshot,omitzero"`
}

// FileRequest lists files, or asks for the content of one. docs/files.md explains the keys.
type FileRequest struct {
	Dataset string `json:"files"`
	// Path is a path, or the first parts of several. Empty means all.
	Path string `json:"path,omitzero"`
	// Time may be "latest". Before and After pick the nearest file on that side of a time.
	Time   Selector `json:"time,omitzero"`
	Before string   `json:"before,omitzero"`
	After  string   `json:"after,omitzero"`
	AsOf   string   `json:"as_of,omitzero"`
	// Content asks for the bytes of one file, by default the latest, in place of the list.
	Content  bool      `json:"content,omitzero"`
	Snapshot Snapshots `json:"snapshot,omitzero"`
}

// The keys of the schema's metadata that describe a file's content.
const (
	FilePathKey   = "isotach:path"
	FileTimeKey   = "isotach:time"
	FileNameKey   = "isotach:name"
	FileSizeKey   = "isotach:size"
	FileDigestKey = "isotach:xxh128"
)

package protocol

import (
	"bytes"
	"encoding/json"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
)

// WriteOptions is store.WriteOptions as text.
type WriteOptions struct {
	Analysis       bool              `json:"analysis,omitempty"`
	Layouts        string            `json:"layouts,omitempty"`
	Replace        bool              `json:"replace,omitempty"`
	Available      string            `json:"available,omitempty"`
	PublishedAfter string            `json:"published_after,omitempty"`
	Attributes     map[string]string `json:"attributes,omitempty"`
	MustBeNew      bool              `json:"must_be_new,omitempty"`
	KeepGoing      bool              `json:"keep_going,omitempty"`
	SealLead       string            `json:"seal_lead,omitempty"`
}

// NewWriteOptions writes options as text.
func NewWriteOptions(given store.WriteOptions) WriteOptions {
	options := WriteOptions{
		Analysis: given.Analysis, Layouts: given.Layouts.String(), Replace: given.Replace,
		Attributes: given.Attributes, MustBeNew: given.MustBeNew, KeepGoing: given.KeepGoing,
	}
	if !given.Available.IsZero() {
		options.Available = given.Available.Format(time.RFC3339Nano)
	}
	if given.PublishedAfter != 0 {
		options.PublishedAfter = given.PublishedAfter.String()
	}
	if given.SealLead != 0 {
		options.SealLead = given.SealLead.String()
	}
	return options
}

// Parse is the reverse of NewWriteOptions.
func (o WriteOptions) Parse() (options store.WriteOptions, err error) {
	options = store.WriteOptions{Analysis: o.Analysis, Replace: o.Replace, Attributes: o.Attributes, MustBeNew: o.MustBeNew, KeepGoing: o.KeepGoing}
	if options.Layouts, err = store.ParseLayouts(o.Layouts); err != nil {
		return options, err
	}
	if o.Available != "" {
		if options.Available, err = field.ParseTime(o.Available); err != nil {
			return options, fault.Invalid.Keyf("available", "%w", err)
		}
	}
	if o.PublishedAfter != "" {
		if options.PublishedAfter, err = field.ParseSeconds(o.PublishedAfter); err != nil {
			return options, fault.Invalid.Keyf("published_after", "%w", err)
		}
	}
	if o.SealLead != "" {
		if options.SealLead, err = field.ParseSeconds(o.SealLead); err != nil {
			return options, fault.Invalid.Keyf("seal_lead", "%w", err)
		}
	}
	return options, nil
}

// Sealing is store.Sealing by name.
type Sealing store.Sealing

var sealingNames = map[store.Sealing]string{
	store.SealComplete: "complete", store.SealNone: "none", store.SealAll: "all", store.SealKnown: "known", store.SealAccept: "accept",
}

// MarshalText gives the rule's name.
func (s Sealing) MarshalText() ([]byte, error) { return []byte(sealingNames[store.Sealing(s)]), nil }

// UnmarshalText takes a rule's name.
func (s *Sealing) UnmarshalText(text []byte) error {
	for value, name := range sealingNames {
		if name == string(text) {
			*s = Sealing(value)
			return nil
		}
	}
	return fault.Invalid.Keyf("seal", "%q is none of complete, known, none, all and accept", text)
}

// BeginCommand is the body of "begin".
type BeginCommand struct {
	Dataset string       `json:"dataset"`
	Options WriteOptions `json:"options,omitzero"`
}

// WriteHandle answers "begin", and is the body of "abort".
type WriteHandle struct {
	Dataset string `json:"dataset"`
	Write   string `json:"write,omitempty"`
}

// CommitCommand is the body of "commit".
type CommitCommand struct {
	WriteHandle
	Seal Sealing `json:"seal,omitempty"`
}

// PutCommand describes a DoPut: a piece of a write if Write is set, and otherwise a whole commit.
type PutCommand struct {
	CommitCommand
	Piece   string        `json:"piece,omitempty"`
	Options *WriteOptions `json:"options,omitempty"`
	// Answers asks for an answer to each field, table of reports and file of a piece.
	Answers bool `json:"answers,omitempty"`
}

// The one column of a DoPut holds either values, or the bytes of marshalled tiling.Encoded.
const (
	ValuesColumn  = "values"
	EncodedColumn = "encoded"
)

// Announcement is the application metadata of a DoPut message. It says what the values to come are.
type Announcement struct {
	// Positions adds to those of the next Grid.
	Positions []byte `json:"positions,omitempty"`
	// GridStart carries the leading bytes of the next Grid's Binary, if that is too large for one message.
	// It may come several times.
	GridStart []byte `json:"grid_start,omitempty"`
	// Grid holds for these and later fields.
	Grid   *GridMessage     `json:"grid,omitempty"`
	Fields []AnnouncedField `json:"fields,omitempty"`
	ParcelNews
	// End vouches that the stream is whole. Clients also close a stream cleanly when they fail.
	End bool `json:"end,omitempty"`
}

// AnnouncedField says which field some values are.
type AnnouncedField struct {
	field.Header
	// Bytes is the length of an encoded field.
	Bytes int `json:"bytes,omitempty"`
}

// UnmarshalJSON refuses unknown keys, and defaults the member to NoMember and the statistic to Instant.
func (f *AnnouncedField) UnmarshalJSON(data []byte) error {
	type plain AnnouncedField
	f.Member, f.Variable.Statistic = field.NoMember, field.Instant
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*plain)(f))
}

// GridMessage holds the axes of a rectilinear grid, the size of one whose positions came before, or a marshalled grid.
type GridMessage struct {
	Lat    []float64 `json:"lat,omitempty"`
	Lon    []float64 `json:"lon,omitempty"`
	Rows   int       `json:"rows,omitempty"`
	Cols   int       `json:"cols,omitempty"`
	Binary []byte    `json:"binary,omitempty"`
}

// ParcelNews announces that the bytes of a DoPut, up to the next announcement, are reports or a file.
type ParcelNews struct {
	// Reports are an Arrow IPC stream.
	Reports *AnnouncedReports `json:"reports,omitempty"`
	File    *AnnouncedFile    `json:"file,omitempty"`
}

// AnnouncedReports says where reports come from.
type AnnouncedReports struct {
	Origin string `json:"origin,omitempty"`
}

// AnnouncedFile says where a file belongs.
type AnnouncedFile struct {
	Path string `json:"path"`
	Time string `json:"time"`
	Name string `json:"name,omitempty"`
}

// Answer says how a field, a table of reports or a file fared. It is empty if that was staged.
type Answer struct {
	Error string     `json:"error,omitempty"`
	Kind  fault.Kind `json:"kind,omitempty"`
}

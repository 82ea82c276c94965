package flight

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/query/request"
	"isotach/store"
)

// This file holds the JSON messages that server and client share.

// decode reads one JSON object. It refuses unknown keys: a misspelt "runs" must not remove a dataset.
func decode[T any](what string, data []byte) (T, error) {
	var message T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&message)
	if err == nil && !errors.Is(decoder.Decode(new(json.RawMessage)), io.EOF) {
		err = errors.New("more follows the object")
	}
	if err != nil {
		return message, fault.Invalid.Errorf("%s is not the JSON object expected: %w", what, err)
	}
	return message, nil
}

// explained answers the action "explain".
type explained struct {
	Text    string               `json:"text"`
	Details *request.Explanation `json:"details"`
}

type saveCommand struct {
	Request json.RawMessage `json:"request"`
	Dataset string          `json:"dataset"`
	Replace bool            `json:"replace,omitempty"`
}

// runsCommand is the body of "remove", "pin" and "unpin".
type runsCommand struct {
	Dataset string   `json:"dataset"`
	Runs    []string `json:"runs,omitempty"`
}

func newRunsCommand(dataset string, runs []field.Time) runsCommand {
	command := runsCommand{Dataset: dataset}
	for _, run := range runs {
		command.Runs = append(command.Runs, run.String())
	}
	return command
}

func (c runsCommand) times() ([]field.Time, error) {
	if c.Runs != nil && len(c.Runs) == 0 {
		return nil, fault.Invalid.Keyf("runs", "the list is empty: name some runs, or leave the key out to mean all")
	}
	times := make([]field.Time, len(c.Runs))
	for i, text := range c.Runs {
		if times[i] = field.Timeless; text == field.Timeless.String() {
			continue
		}
		run, err := field.ParseTime(text)
		if err != nil {
			return nil, fault.Invalid.Keyf("runs", "%w", err)
		}
		times[i] = field.TimeOf(run)
	}
	return times, nil
}

type subscribeCommand struct {
	Dataset string `json:"dataset"`
	After   int64  `json:"after,omitempty"`
	// Resumable asks for the events of kind store.Reached too.
	Resumable bool `json:"resumable,omitempty"`
}

// writeOptions is store.WriteOptions as text.
type writeOptions struct {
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

func newWriteOptions(given store.WriteOptions) writeOptions {
	options := writeOptions{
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

func (o writeOptions) parse() (options store.WriteOptions, err error) {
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

// sealing is store.Sealing by name.
type sealing store.Sealing

var sealingNames = map[store.Sealing]string{
	store.SealComplete: "complete", store.SealNone: "none", store.SealAll: "all", store.SealKnown: "known", store.SealAccept: "accept",
}

func (s sealing) MarshalText() ([]byte, error) { return []byte(sealingNames[store.Sealing(s)]), nil }

func (s *sealing) UnmarshalText(text []byte) error {
	for value, name := range sealingNames {
		if name == string(text) {
			*s = sealing(value)
			return nil
		}
	}
	return fault.Invalid.Keyf("seal", "%q is none of complete, known, none, all and accept", text)
}

type beginCommand struct {
	Dataset string       `json:"dataset"`
	Options writeOptions `json:"options,omitzero"`
}

// writeHandle answers "begin", and is the body of "abort".
type writeHandle struct {
	Dataset string `json:"dataset"`
	Write   string `json:"write,omitempty"`
}

type commitCommand struct {
	writeHandle
	Seal sealing `json:"seal,omitempty"`
}

// putCommand describes a DoPut: a piece of a write if Write is set, and otherwise a whole commit.
type putCommand struct {
	commitCommand
	Piece   string        `json:"piece,omitempty"`
	Options *writeOptions `json:"options,omitempty"`
	// Answers asks for an answer to each field, table of reports and file of a piece.
	Answers bool `json:"answers,omitempty"`
}

// The one column of a DoPut holds either values, or the bytes of marshalled tiling.Encoded.
const (
	valuesColumn  = "values"
	encodedColumn = "encoded"
)

// announcement is the application metadata of a DoPut message. It says what the values to come are.
type announcement struct {
	// Positions adds to those of the next Grid.
	Positions []byte `json:"positions,omitempty"`
	// Grid holds for these and later fields.
	Grid   *gridMessage     `json:"grid,omitempty"`
	Fields []announcedField `json:"fields,omitempty"`
	parcelNews
	// End vouches that the stream is whole. Clients also close a stream cleanly when they fail.
	End bool `json:"end,omitempty"`
}

type announcedField struct {
	field.Header
	// Bytes is the length of an encoded field.
	Bytes int `json:"bytes,omitempty"`
}

// UnmarshalJSON supplies what a field that says nothing of its member or statistic means.
func (f *announcedField) UnmarshalJSON(data []byte) error {
	type plain announcedField
	f.Member, f.Variable.Statistic = field.NoMember, field.Instant
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*plain)(f))
}

// Package protocol holds the messages and the statuses that a gateway and its Go client share.
package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"isotach/export/job"
	"isotach/fault"
	"isotach/field"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/retention"
)

const (
	// AuthorizationHeader carries the token.
	AuthorizationHeader = "authorization"
	// SubscribeAction is the one action that lasts.
	SubscribeAction = "subscribe"
)

// Decode reads one JSON object. It refuses unknown keys: a misspelt "runs" must not remove a dataset.
func Decode[T any](what string, data []byte) (T, error) {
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

// Explained answers the action "explain".
type Explained struct {
	Text    string               `json:"text"`
	Details *request.Explanation `json:"details"`
}

// SaveCommand is the body of "save".
type SaveCommand struct {
	Request json.RawMessage `json:"request"`
	Dataset string          `json:"dataset"`
	Replace bool            `json:"replace,omitempty"`
}

// RunsCommand is the body of "remove", "pin" and "unpin".
type RunsCommand struct {
	Dataset string   `json:"dataset"`
	Runs    []string `json:"runs,omitempty"`
}

// NewRunsCommand names some runs. None means all.
func NewRunsCommand(dataset string, runs []field.Time) RunsCommand {
	command := RunsCommand{Dataset: dataset}
	for _, run := range runs {
		command.Runs = append(command.Runs, run.String())
	}
	return command
}

// Times parses the runs.
func (c RunsCommand) Times() ([]field.Time, error) {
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

// SubscribeCommand is the body of "subscribe".
type SubscribeCommand struct {
	Dataset string `json:"dataset"`
	After   int64  `json:"after,omitempty"`
	// Resumable asks for the events of kind store.Reached too.
	Resumable bool `json:"resumable,omitempty"`
}

// ExportCommand is the body of "export".
type ExportCommand struct {
	Request json.RawMessage `json:"request"`
	To      string          `json:"to"`
	job.Options
}

// JobCommand is the body of "export_cancel".
type JobCommand struct {
	Job string `json:"job"`
}

// StatusCommand is the body of "export_status".
type StatusCommand struct {
	JobCommand
	// Wait is the seconds for which the answer may wait for the job to end.
	Wait float64 `json:"wait,omitempty"`
}

// RetainCommand is the body of "retain".
type RetainCommand struct {
	Dataset string           `json:"dataset"`
	Policy  retention.Policy `json:"policy"`
}

// ExpireCommand is the body of "expire".
type ExpireCommand struct {
	Dataset string `json:"dataset"`
	store.ExpireOptions
}

// SealCommand is the body of "seal".
type SealCommand struct {
	RunsCommand
	// Seal is "all" if it is left out.
	Seal *Sealing `json:"seal,omitempty"`
}

// ExpectCommand is the body of "expect".
type ExpectCommand struct {
	Dataset string `json:"dataset"`
	store.Declaring
}

// Package render writes streams of Arrow record batches as CSV, JSON, aligned text or Arrow IPC.
package render

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"isotach/fault"
)

// Format names a way to write a table.
type Format string

// The formats.
const (
	Table Format = "table"
	CSV   Format = "csv"
	JSON  Format = "json"
	Arrow Format = "arrow"
)

// Encoder writes one table, holding no more than a batch of it. It keeps no batch after Write returns.
type Encoder interface {
	Write(arrow.RecordBatch) error
	// Close ends the table. Leave it out after a failure, so that a part does not pass for the whole.
	Close() error
}

// New returns an encoder of tables with this schema. It writes nothing before the first Write or Close.
func New(format Format, w io.Writer, schema *arrow.Schema) (Encoder, error) {
	switch format {
	case Table:
		return newTable(w, schema), nil
	case CSV:
		return newCSV(w, schema), nil
	case JSON:
		return newJSON(w, schema), nil
	case Arrow:
		return ipc.NewWriter(w, ipc.WithSchema(schema)), nil
	}
	return nil, fault.Invalid.Keyf("format", "%q is not a format: there are table, csv, json and arrow", format)
}

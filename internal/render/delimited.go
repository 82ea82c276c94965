package render

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

const flushBytes = 64 << 10

// delimited writes rows whose cells are set apart by fixed text.
type delimited struct {
	dialect
	w          io.Writer
	beforeCell []string
	afterRow   string
	betweenRow string
	footer     string

	pending []byte
	started bool
}

func (d *delimited) Write(batch arrow.RecordBatch) error {
	cells := d.cells(batch)
	for row := range int(batch.NumRows()) {
		text := d.pending
		if d.started {
			text = append(text, d.betweenRow...)
		}
		for i, cell := range cells {
			text = cell(append(text, d.beforeCell[i]...), row)
		}
		d.pending, d.started = append(text, d.afterRow...), true
		if len(d.pending) >= flushBytes {
			if err := d.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *delimited) Close() error {
	d.pending = append(d.pending, d.footer...)
	return d.flush()
}

func (d *delimited) flush() error {
	_, err := d.w.Write(d.pending)
	d.pending = d.pending[:0]
	return err
}

func newCSV(w io.Writer, schema *arrow.Schema) Encoder {
	d := &delimited{dialect: dialect{infinity: "inf", text: appendCSVText}, w: w, afterRow: "\n"}
	if schema.NumFields() == 1 {
		d.missing = `""` // readers skip an empty line
	}
	separator := ""
	for _, column := range schema.Fields() {
		d.beforeCell = append(d.beforeCell, separator)
		d.pending = appendCSVText(append(d.pending, separator...), column.Name)
		separator = ","
	}
	d.pending = append(d.pending, '\n')
	return d
}

var signedNumber = regexp.MustCompile(`^[+-]\d+(\.\d+)?$`)

// appendCSVText quotes as RFC 4180 does, and puts an apostrophe before what a spreadsheet would run as a
// formula. Semicolons and tabs are quoted too, since spreadsheets in many locales split on them.
func appendCSVText(dst []byte, text string) []byte {
	if start := strings.TrimLeft(text, " \t\r\n"); start != "" && strings.Contains("=+-@", start[:1]) && !signedNumber.MatchString(start) {
		text = "'" + text
	}
	if text != "" && !strings.ContainsAny(text, "\",;\t\r\n") {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// newJSON writes an array of objects, one a line. JSON has no word for infinity; 1e999 parses to it.
func newJSON(w io.Writer, schema *arrow.Schema) Encoder {
	d := &delimited{
		dialect: jsonDialect,
		w:       w, pending: []byte("["), afterRow: "}", betweenRow: ",", footer: "\n]\n",
	}
	separator := "\n{"
	for _, column := range schema.Fields() {
		d.beforeCell = append(d.beforeCell, string(appendJSONText([]byte(separator), column.Name))+":")
		separator = ","
	}
	return d
}

func appendJSONText(dst []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(dst, quoted...)
}

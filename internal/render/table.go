package render

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/rivo/uniseg"
)

// pageRows is how many rows are measured before any is written. Columns may widen from page to page.
const pageRows = 1000

// table aligns columns for people: numbers to the right, text to the left, units in the heading.
type table struct {
	dialect
	w       io.Writer
	numeric []bool
	widths  []int
	page    [][]string
}

func newTable(w io.Writer, schema *arrow.Schema) Encoder {
	appendText := func(dst []byte, text string) []byte { return append(dst, Printable(text)...) }
	t := &table{dialect: dialect{missing: "-", infinity: "inf", text: appendText}, w: w, widths: make([]int, schema.NumFields())}
	var headings []string
	for _, column := range schema.Fields() {
		heading := column.Name
		if units, _ := column.Metadata.GetValue("units"); units != "" {
			heading += " (" + units + ")"
		}
		headings = append(headings, Printable(heading))
		t.numeric = append(t.numeric, arrow.IsInteger(column.Type.ID()) || arrow.IsFloating(column.Type.ID()))
	}
	t.add(headings)
	return t
}

// Printable escapes the characters that a terminal would obey instead of showing.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return quoted[1 : len(quoted)-1]
}

func (t *table) add(row []string) {
	for i, text := range row {
		t.widths[i] = max(t.widths[i], uniseg.StringWidth(text))
	}
	t.page = append(t.page, row)
}

func (t *table) Write(batch arrow.RecordBatch) error {
	cells := t.cells(batch)
	var text []byte
	for row := range int(batch.NumRows()) {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			text = cell(text[:0], row)
			texts[i] = string(text)
		}
		if t.add(texts); len(t.page) >= pageRows {
			if err := t.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) Close() error { return t.flush() }

func (t *table) flush() error {
	var out strings.Builder
	for _, row := range t.page {
		for i, text := range row {
			padding := strings.Repeat(" ", t.widths[i]-uniseg.StringWidth(text))
			if t.numeric[i] {
				row[i] = padding + text
			} else {
				row[i] = text + padding
			}
		}
		out.WriteString(strings.TrimRight(strings.Join(row, "  "), " "))
		out.WriteByte('\n')
	}
	t.page = slices.Delete(t.page, 0, len(t.page))
	_, err := io.WriteString(t.w, out.String())
	return err
}

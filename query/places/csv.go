package places

import (
	"encoding/csv"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"isotach/fault"
)

// headerSearch is how many lines of titles and notes may precede the header.
const headerSearch = 100

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

func withPlainLineEnds(text string) string {
	if !strings.ContainsRune(text, '\r') {
		return text
	}
	return lineEnds.Replace(text)
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // which would swallow empty cells
	return r
}

// readCSV reads from the header on: the first line that, with some separator, names a latitude and
// a longitude. It fills only the columns that are wanted. The text starts after some lines of its file.
func readCSV(text string, before int, wanted func(column) bool) (*table, error) {
	if strings.ContainsRune(text, 0) {
		return nil, fault.Invalid.Errorf("the file is not text: save it as CSV in UTF-8")
	}
	text = withPlainLineEnds(text)
	skipped, rest := 0, text
	for line := range strings.Lines(text) {
		for _, separator := range ",;\t| " {
			if t := headerOf(line, separator); t != nil {
				t.header = line
				return t, t.readRows(newReader(rest, separator), before+skipped, wanted)
			}
		}
		if skipped, rest = skipped+1, rest[len(line):]; skipped == headerSearch {
			break
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if first == "" {
		return nil, fault.Invalid.Errorf("the file is empty")
	}
	return nil, fault.Invalid.Errorf("no header row names the columns lat and lon (or latitude and longitude); the file begins %q", excerpt(first))
}

func headerOf(line string, separator rune) *table {
	if strings.Count(line, string(separator)) > maxColumns {
		return nil
	}
	names, _ := newReader(line, separator).Read() // a line that is not CSV has no names
	t := &table{}
	for _, name := range names {
		t.columns = append(t.columns, newColumn(strings.TrimSpace(name)))
	}
	// Any sentence has words between spaces, so such a header must hold nothing but known names.
	isProse := separator == ' ' && slices.ContainsFunc(t.columns, func(c column) bool { return c.name != "" && !describesPoint(c) })
	if t.find(latRole) == nil || t.find(lonRole) == nil || isProse {
		return nil
	}
	return t
}

func (t *table) readRows(r *csv.Reader, skipped int, wanted func(column) bool) error {
	var kept []int
	for i, c := range t.columns {
		if wanted(c) {
			kept = append(kept, i)
		}
	}
	lat := t.find(latRole)
	latIndex := slices.IndexFunc(t.columns, func(c column) bool { return c.name == lat.name })
	followsHeader := false
	for {
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return fault.Invalid.Errorf("line %d: %w", skipped+malformed.StartLine, malformed.Err)
		}
		line, _ := r.FieldPos(0)
		filled := 0
		for i := range record {
			if record[i] = strings.TrimSpace(record[i]); record[i] != "" {
				filled = i + 1
			}
		}
		hasLat := latIndex < filled && record[latIndex] != ""
		var units map[string]string
		if followsHeader && filled > 0 {
			units, followsHeader = t.unitsRow(record), false
		}
		switch {
		case filled == 0:
			continue
		case hasLat && record[latIndex] == lat.name:
			followsHeader = true
			continue
		case units != nil && t.units != nil && !maps.Equal(units, t.units):
			return fault.Invalid.Errorf("line %d gives other units than the first row of units: keep each table in a file of its own", skipped+line)
		case units != nil:
			t.units = units
			continue
		case strings.HasPrefix(record[0], "#") && (latIndex == 0 || !hasLat):
			continue
		case filled > len(t.columns), r.Comma == ',' && len(record) > len(t.columns)+1:
			return fault.Invalid.Errorf("line %d has %d cells, but the header has %d: put quotes around a cell that holds %q",
				skipped+line, len(record), len(t.columns), r.Comma)
		case len(t.lines) == MaxPoints:
			return errTooManyRows
		case (len(t.lines)+1)*len(kept) > maxCells:
			return errTooManyCells
		}
		t.lines = append(t.lines, skipped+line)
		for _, i := range kept {
			cell := ""
			if i < filled {
				cell = record[i]
			}
			t.columns[i].cells = append(t.columns[i].cells, cell)
		}
	}
}

package places

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/station"
)

var (
	stationRole = role{
		"id", "stationid", "stationidc", "siteid", "stid", "wmoid", "wmo", "icao", "stationnumber", "stationno", "stationcode",
		"station", "stn", "site", "name", "stationname", "sitename", "stationsid", "区站号", "站号",
	}
	levelRole = role{"level", "lev", "plev"}
)

// ReportOptions supply what a file of reports leaves unsaid.
type ReportOptions struct {
	// Time is that of all reports, in a file without a column of times.
	Time *field.Time
	// Zone is that of times which state none. Nil means UTC.
	Zone *time.Location
	// Text names columns that are text even where they look like numbers.
	Text []string
	// Missing lists further marks for a missing value, in any column of values.
	Missing []string
}

// Reports is a part of a file of reports.
type Reports struct {
	*station.Table
	// HasOwnTimes is false if the time came from ReportOptions.Time. IsInZone is set if some time was read in
	// ReportOptions.Zone, or states that zone's offset itself.
	HasOwnTimes, IsInZone bool
	// Notes are sentences about what was put right.
	Notes []string
}

// reportChunk is how much of a file is read at a time. It is small enough to stay within a table's limits on rows and cells.
const reportChunk = 4 << 20

// LooksLikeReports reports whether the start of a file is CSV with a latitude and a longitude.
func LooksLikeReports(head []byte) bool {
	text, _ := io.ReadAll(decoded(bytes.NewReader(head)))
	t, _ := readCSV(string(text), 0, func(column) bool { return false })
	return t != nil
}

// ReadReports reads CSV of any length, and yields a table for every few megabytes. An error ends it.
func ReadReports(r io.Reader, options ReportOptions) iter.Seq2[*Reports, error] {
	return func(yield func(*Reports, error) bool) {
		in, reader := bufio.NewReaderSize(decoded(r), reportChunk), reportReader{ReportOptions: options, isText: map[string]bool{}}
		for last := false; !last; {
			chunk, err := in.Peek(reportChunk)
			if last = errors.Is(err, io.EOF); last {
				err = nil
			} else if err == nil {
				chunk, err = wholeRows(chunk)
			}
			var reports *Reports
			if err == nil {
				reports, err = reader.read(string(chunk), last)
				_, _ = in.Discard(len(chunk))
			}
			if (err != nil || reports != nil) && !yield(reports, err) || err != nil {
				return
			}
		}
	}
}

// wholeRows cuts at the last end of a line that is outside quotes.
func wholeRows(chunk []byte) ([]byte, error) {
	quotes := bytes.Count(chunk, []byte{'"'})
	for end := len(chunk) - 1; end > 0; end-- {
		if chunk[end] == '"' {
			quotes--
		}
		if before := chunk[end-1]; quotes%2 == 0 && (before == '\n' || before == '\r') && chunk[end] != '\n' && chunk[end] != '\r' {
			return chunk[:end], nil
		}
	}
	return nil, fault.Invalid.Errorf("a row is longer than %d MiB: is a quote not closed?", reportChunk>>20)
}

// reportReader carries what one chunk has shown of a file on to the next.
type reportReader struct {
	ReportOptions
	previous *table
	lines    int // before the next chunk's header
	isText   map[string]bool
	found    bool
}

func (r *reportReader) read(text string, last bool) (*Reports, error) {
	if r.previous != nil {
		text = r.previous.header + text
	}
	text = withPlainLineEnds(text)
	t, err := readCSV(text, r.lines, func(column) bool { return true })
	if err != nil {
		return nil, err
	}
	if r.previous != nil {
		if t.units != nil && !maps.Equal(t.units, r.previous.units) {
			return nil, fault.Invalid.Errorf("its rows of units differ: keep each table in a file of its own")
		}
		t.decimalMark, t.dateOrder, t.units = r.previous.decimalMark, r.previous.dateOrder, r.previous.units
	}
	if r.previous, r.lines = t, r.lines+strings.Count(text, "\n")-1; len(t.lines) == 0 && (r.found || !last) {
		return nil, nil
	}
	r.found = true
	return r.reports(t)
}

func (r *reportReader) reports(t *table) (*Reports, error) {
	id := t.find(stationRole)
	if id == nil {
		return nil, fault.Invalid.Errorf("a column called id or station is needed, but there are only: %s", t.names())
	}
	for _, name := range r.Text {
		if !slices.ContainsFunc(t.columns, func(c column) bool { return elementOf(c.name).Name == elementOf(name).Name }) {
			return nil, fault.Invalid.Keyf("--text", "there is no column %q, only: %s", name, t.names())
		}
	}
	out, when := Reports{Table: &station.Table{}}, t.timeColumns()
	var placeErr, idErr, levelErr error
	out.Lat, out.Lon, placeErr = t.coordinates()
	out.ID, idErr = convert(t, id, parseID)
	timeErr := r.times(t, when, &out)
	r.blankMissing(t.find(levelRole))
	out.Level, levelErr = convert(t, t.find(levelRole), t.parseExact)
	roles := []role{latRole, lonRole, timeRole, dateRole, stationRole, levelRole}
	if err := cmp.Or(t.checkNames(roles...), placeErr, idErr, timeErr, levelErr); err != nil {
		return nil, err
	}
	for i := range t.columns {
		c := &t.columns[i]
		// A column without a name is the row numbers that pandas and R write, or room to spare.
		if elementOf(c.name).Name == "" || slices.Contains(when.all(), c) || slices.ContainsFunc(roles, func(r role) bool { return t.find(r) == c }) {
			continue
		}
		if r.blankMissing(c); r.zeroTraces(t, c) {
			out.Notes = append(out.Notes, fmt.Sprintf("T, a trace, is 0 in the column %q", excerpt(c.name)))
		}
		values, err := r.element(t, c)
		if err != nil {
			return nil, err
		}
		if out.Column(values.Name) != nil {
			return nil, fault.Invalid.Errorf("two columns would both be the element %s: rename %q", values.Name, c.name)
		}
		out.Columns = append(out.Columns, values)
	}
	return &out, nil
}

// blankMissing empties the cells that hold one of the marks in Missing. c may be nil.
func (r *reportReader) blankMissing(c *column) {
	if c == nil || len(r.Missing) == 0 {
		return
	}
	for row, cell := range c.cells {
		if slices.Contains(r.Missing, cell) {
			c.cells[row] = ""
		}
	}
}

var precipitationName = regexp.MustCompile(`^(p\d\d[im]$|prcp|pcpn|precip|rain|snow|snwd|iceaccretion)`)

// zeroTraces reads precipitation that was too little to measure as none, which is how it counts in totals.
func (r *reportReader) zeroTraces(t *table, c *column) (hasAny bool) {
	isTrace := func(cell string) bool { return cell == "T" || strings.EqualFold(cell, "trace") }
	isWord := func(cell string) bool { return !isTrace(cell) && !isMissing(cell) && !t.isNumber(cell) }
	if !precipitationName.MatchString(c.simple) || strings.Contains(c.simple, "flag") || r.keepsAsText(c) ||
		!slices.ContainsFunc(c.cells, isTrace) || slices.ContainsFunc(c.cells, isWord) {
		return false
	}
	for row, cell := range c.cells {
		if isTrace(cell) {
			c.cells[row] = "0"
		}
	}
	return true
}

func (r *reportReader) keepsAsText(c *column) bool {
	name := elementOf(c.name).Name
	return r.isText[name] || slices.Contains(stationRole, c.simple) || slices.ContainsFunc(r.Text, func(text string) bool { return elementOf(text).Name == name })
}

func parseID(cell string) (string, error) {
	if cell == "" {
		return "", errEmpty
	}
	return parseLabel(cell)
}

var (
	statesZone = regexp.MustCompile(`(?i)(\dZ|UTC|[:T]\d+(\.\d+)? ?[+-]\d\d(:?\d\d)?)$`)
	// otherZone finds the likes of "local_time" and "Time [CET]".
	otherZone = regexp.MustCompile(`(?i:local)|北京时|[(\[].*\b([A-Z]{1,3}[SDEJ]T|(UTC|GMT) ?[+-]0?[1-9])`)
)

func (r *reportReader) times(t *table, when timeColumns, out *Reports) (err error) {
	c := when.joined()
	switch out.HasOwnTimes = c != nil; {
	case c == nil && r.Time != nil:
		out.Time = slices.Repeat([]field.Time{*r.Time}, len(t.lines))
		return nil
	case c == nil:
		return fault.Invalid.Errorf("a column called time is needed, or --run for the time of all rows; there are only: %s", t.names())
	}
	words := []string{c.name}
	for _, part := range when.all() {
		if unit := t.units[part.name]; unit != "" {
			words = append(words, "("+unit+")")
		}
	}
	heading := strings.Join(words, " ")
	if r.Zone == nil && otherZone.MatchString(heading) && !statesZone.MatchString(cmp.Or(c.cells...)) {
		return fault.Invalid.Errorf("the column %q is not in UTC: name its zone with --timezone", heading)
	}
	if out.Time, err = t.parseTimes(c); err != nil || r.Zone == nil {
		return err
	}
	isUTC := strings.Contains(strings.ToUpper(heading), "UTC") && !otherZone.MatchString(heading)
	placed := map[string]field.Time{}
	for row, cell := range c.cells {
		at, isKnown := placed[cell]
		if stated := out.Time[row].UTC(); !isKnown {
			local := stated.In(r.Zone)
			if at = out.Time[row]; isUTC || statesZone.MatchString(cell) {
				_, offset := local.Zone()
				out.IsInZone = out.IsInZone || offset == 0 || strings.HasSuffix(cell, local.Format("-07:00"))
			} else {
				at, out.IsInZone = field.TimeOf(time.Date(stated.Year(), stated.Month(), stated.Day(), stated.Hour(), stated.Minute(), stated.Second(), 0, r.Zone)), true
			}
			placed[cell] = at
		}
		out.Time[row] = at
	}
	return nil
}

var (
	unitsInName = regexp.MustCompile(`^(.+?)[(\[（【](.*)[)\]）】]$`)
	notWord     = regexp.MustCompile(`[^\pL\pM\pN]+`)
)

// elementOf turns a heading into an element: "Air Temp (°C)" gives the name air_temp and the units °C.
func elementOf(heading string) (e station.Element) {
	if parts := unitsInName.FindStringSubmatch(heading); parts != nil {
		heading, e.Units = parts[1], strings.TrimSpace(parts[2])
	}
	e.Name = strings.Trim(notWord.ReplaceAllString(strings.ToLower(heading), "_"), "_")
	return e
}

func (r *reportReader) element(t *table, c *column) (out station.Column, err error) {
	if _, err := parseLabel(c.name); err != nil {
		return out, fault.Invalid.Errorf("the heading %w", err)
	}
	out.Element = elementOf(c.name)
	if _, settled := r.isText[out.Name]; !r.keepsAsText(c) {
		out.Units = cmp.Or(out.Units, t.units[c.name])
		if out.Numbers, err = convert(t, c, t.parseExact); err == nil {
			if slices.ContainsFunc(out.Numbers, func(v float64) bool { return !math.IsNaN(v) }) {
				r.isText[out.Name] = false
			}
			return out, nil
		}
		// One slip among numbers must not turn them all into text.
		if settled || t.mostlyNumbers(c) {
			return out, fmt.Errorf("%w; leave it empty or name it with --missing if it is missing, or keep the column as text with --text %s", err, out.Name)
		}
	}
	out.Element = elementOf(c.name)
	out.Text, r.isText[out.Name] = true, true
	out.Texts, err = convert(t, c, parseLabel)
	return out, err
}

func (t *table) mostlyNumbers(c *column) bool {
	lead := 0
	for _, cell := range c.cells {
		if bare := strings.TrimLeft(plainForm(cell), "+-.,<>$€£ "); bare != "" && bare[0] >= '0' && bare[0] <= '9' && !strings.ContainsAny(bare, ":-/") {
			lead++
		} else if !isMissing(cell) {
			lead--
		}
	}
	return lead >= 0 && slices.ContainsFunc(c.cells, func(cell string) bool { return t.isNumber(cell) || grouped.MatchString(cell) })
}

// parseExact reads a number or a missing value, and refuses a whole number whose last digits would be lost.
func (t *table) parseExact(cell string) (float64, error) {
	if cell == "" {
		return math.NaN(), nil
	}
	v, err := t.parseNumber(cell)
	switch {
	case err != nil && isMissing(cell):
		return math.NaN(), nil
	case math.Abs(v) >= 1<<53 && !strings.ContainsAny(cell, ".,eE") && fmt.Sprintf("%.0f", v) != strings.TrimPrefix(cell, "+"):
		return 0, fmt.Errorf("%s has too many digits for a number", excerpt(cell))
	}
	return v, err
}

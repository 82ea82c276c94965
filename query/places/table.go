// Package places reads the points, areas and observations of a request, from JSON and from files.
package places

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"isotach/fault"
)

// The most that one request may hold.
const (
	MaxPoints    = 1_000_000 // points, or observations
	MaxVertices  = 5_000_000 // in all areas together
	MaxFileBytes = 256 << 20
	maxColumns   = 1000
	maxCells     = 16_000_000 // in the columns that are read
)

var (
	errTooManyRows  = fault.TooLarge.Errorf("there are more than %d rows: split them over several requests", MaxPoints)
	errTooManyCells = fault.TooLarge.Errorf("there are more than %d values: leave out columns, or split the rows over several requests", maxCells)
)

// role is the names that a column may have, best first, in the form that simplify gives them.
type role []string

var (
	latRole    = role{"lat", "latitude", "latdeg", "latitudedeg", "latitudedd", "纬度", "y"}
	lonRole    = role{"lon", "longitude", "lng", "long", "londeg", "longitudedeg", "longitudedd", "经度", "x"}
	idRole     = role{"id", "stationid", "siteid", "pointid", "name", "station", "stationname", "site", "sitename", "point", "location", "label"}
	weightRole = role{"weight", "weights"}
	groupRole  = role{"group", "groups"}
	timeRole   = role{"validtime", "datetime", "timestamp", "time", "timeutc", "时间"}
	dateRole   = role{"date", "日期"}

	labelNames = slices.Concat(idRole, weightRole, groupRole)
	pointNames = slices.Concat(latRole, lonRole, labelNames)
)

var decoration = regexp.MustCompile(`\(.*\)|\[.*\]|（.*）|【.*】|[^\pL\d]`)

// simplify drops brackets, punctuation and capitals from a name: "Latitude (°N)" becomes "latitude".
func simplify(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return name
	}
	return strings.ToLower(decoration.ReplaceAllString(name, ""))
}

// table is columns of text of equal length. Every form of points and observations becomes one.
type table struct {
	columns []column
	// lines has the line of each row of a CSV file. Other rows are named by noun and index.
	lines []int
	noun  string
	// decimalMark is '.' or ',' once the coordinates have shown which.
	decimalMark byte
	// dateOrder is the layout of dates with the year last, once one has shown it.
	dateOrder string
	// header is the line of a CSV file that names the columns.
	header string
	// units has what a row of units under the header says, by heading. It is nil without such a row.
	units map[string]string
}

type column struct {
	name, simple string
	cells        []string
}

func newColumn(name string) column { return column{name: name, simple: simplify(name)} }

// find returns the column that fits a role best, or nil.
func (t *table) find(r role) *column {
	for _, name := range r {
		if i := slices.IndexFunc(t.columns, func(c column) bool { return c.simple == name }); i >= 0 {
			return &t.columns[i]
		}
	}
	return nil
}

func (t *table) names() string {
	var names []string
	for _, c := range t.columns {
		names = append(names, c.name)
	}
	return excerpt(strings.Join(names, ", "))
}

// checkNames refuses two columns of which either could be meant.
func (t *table) checkNames(roles ...role) error {
	for _, r := range roles {
		best := t.find(r)
		for i := range t.columns {
			if c := &t.columns[i]; best != nil && c != best && c.simple == best.simple {
				return fault.Invalid.Errorf("the columns %q and %q mean the same: remove one", best.name, c.name)
			}
		}
	}
	return nil
}

// convert applies parse to each cell of a column, and names the place of the first that it refuses.
// A column that is not there gives nil.
func convert[T any](t *table, c *column, parse func(string) (T, error)) ([]T, error) {
	if c == nil {
		return nil, nil
	}
	values := make([]T, len(c.cells))
	for row, cell := range c.cells {
		var err error
		if values[row], err = parse(cell); err != nil {
			place := fmt.Sprintf("%s %d", t.noun, row)
			if t.lines != nil {
				place = fmt.Sprintf("line %d", t.lines[row])
			}
			return nil, fault.Invalid.Errorf("%s, %s: %w", place, c.name, err)
		}
	}
	return values, nil
}

func parseLabel(cell string) (string, error) {
	if !utf8.ValidString(cell) {
		return "", fmt.Errorf("%q is not UTF-8: save the file as UTF-8", excerpt(cell))
	}
	return strings.Clone(cell), nil
}

// tableOfColumns reads a JSON object of lists.
func tableOfColumns(object gjson.Result, noun string) (*table, error) {
	t := &table{noun: noun, decimalMark: '.'}
	for key, list := range object.ForEach {
		if !list.IsArray() {
			return nil, fault.Invalid.Errorf("%q must be a list with a value for each %s, not %s", excerpt(key.Str), noun, excerpt(list.Raw))
		}
		if len(t.columns) == maxColumns {
			return nil, fault.TooLarge.Errorf("there are more than %d columns", maxColumns)
		}
		c := newColumn(key.Str)
		for _, value := range list.ForEach {
			if c.cells = append(c.cells, cellOf(value)); len(c.cells) > MaxPoints {
				return nil, errTooManyRows
			}
		}
		if t.columns = append(t.columns, c); len(t.columns)*len(c.cells) > maxCells {
			return nil, errTooManyCells
		}
		if first := t.columns[0]; len(first.cells) != len(c.cells) {
			return nil, fault.Invalid.Errorf("%q has %d values, but %q has %d", first.name, len(first.cells), c.name, len(c.cells))
		}
	}
	return t, nil
}

// cellOf returns a string's text, any other value as it is written, and "" for null.
func cellOf(value gjson.Result) string {
	switch value.Type {
	case gjson.String:
		return value.Str
	case gjson.Null:
		return ""
	}
	return value.Raw
}

// embeddedText returns the file that {"text": "..."} carries.
func embeddedText(value gjson.Result) (text string, ok bool) {
	for key, member := range value.ForEach {
		if ok || key.Str != "text" || member.Type != gjson.String {
			return "", false
		}
		text, ok = strings.TrimPrefix(member.Str, "\uFEFF"), true
	}
	return text, ok
}

// decoded reads UTF-8, or UTF-16 with a byte-order mark.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
}

// readFile hands a file's text to parse.
func readFile[T any](r io.Reader, parse func(string) (*T, error)) (*T, error) {
	var text strings.Builder
	if _, err := io.Copy(&text, io.LimitReader(decoded(r), MaxFileBytes+1)); err != nil {
		return nil, fault.Invalid.Errorf("cannot read the file: %w", err)
	}
	if text.Len() > MaxFileBytes {
		return nil, fault.TooLarge.Errorf("the file is larger than %d MiB", MaxFileBytes>>20)
	}
	return parse(text.String())
}

// unmarshal is UnmarshalJSON for a request's key, given its readers of JSON and of files.
func unmarshal[T any](into *T, key string, data []byte, fromJSON func(gjson.Result) (*T, error), fromText func(string) (*T, error)) (err error) {
	var result *T
	value := gjson.ParseBytes(data)
	if text, ok := embeddedText(value); ok {
		result, err = fromText(text)
	} else {
		result, err = fromJSON(value)
	}
	if err != nil {
		return fault.KindOf(err).Keyf(key, "%w", err)
	}
	*into = *result
	return nil
}

// excerpt shortens input for a message.
func excerpt(text string) string { return fault.Excerpt(text, 80) }

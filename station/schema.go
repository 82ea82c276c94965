package station

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"isotach/fault"
)

// The most that a dataset of stations may have.
const (
	MaxElements  = 1000
	MaxNameBytes = 200 // of a station's id, and of an element's name or units
	MaxTextBytes = 16 << 10
)

// Reserved are the names of the columns that come beside the elements.
var Reserved = []string{"time", "id", "lat", "lon", "level", "distance"}

// Schema says which columns some reports have.
type Schema struct {
	Levels bool `json:"levels,omitempty"`
	// Elements are in the order of their arrival.
	Elements []Element `json:"elements,omitempty"`
	// Blank names the elements that have had no value yet, and so may still turn out to be text.
	Blank []string `json:"blank,omitempty"`
}

// Schema describes the table.
func (t *Table) Schema() Schema {
	s := Schema{Levels: t.Level != nil}
	for i := range t.Columns {
		c := &t.Columns[i]
		if s.Elements = append(s.Elements, c.Element); c.blank() {
			s.Blank = append(s.Blank, c.Name)
		}
	}
	return s
}

// Find returns the element of a name in any letter case, or an error that says what there is.
func (s Schema) Find(name string) (Element, error) {
	if i := s.index(strings.ToLower(name)); i >= 0 {
		return s.Elements[i], nil
	}
	names := make([]string, len(s.Elements))
	for i, e := range s.Elements {
		names[i] = e.Name
	}
	return Element{}, fault.NotFound.Errorf("the stations report no element %.60q; they report %s", name, fault.Alternatives(name, names))
}

// Equal reports whether two schemas say the same.
func (s Schema) Equal(other Schema) bool {
	return s.Levels == other.Levels && slices.Equal(s.Elements, other.Elements) && slices.Equal(s.Blank, other.Blank)
}

func (s Schema) index(name string) int {
	return slices.IndexFunc(s.Elements, func(e Element) bool { return e.Name == name })
}

// Union returns a schema that covers both, or a conflict if they disagree on an element.
func (s Schema) Union(other Schema) (Schema, error) {
	u := Schema{s.Levels || other.Levels, slices.Clone(s.Elements), slices.Clone(s.Blank)}
	for _, e := range other.Elements {
		blank, i := slices.Contains(other.Blank, e.Name), u.index(e.Name)
		if i < 0 {
			if u.Elements = append(u.Elements, e); blank {
				u.Blank = append(u.Blank, e.Name)
			}
			continue
		}
		known := &u.Elements[i]
		switch wasBlank := slices.Index(u.Blank, e.Name); {
		case known.Units != e.Units && known.Units != "" && e.Units != "":
			return s, fault.Conflict.Errorf("the element %s has the units %q, not %q: convert the values, or use another name or dataset", e.Name, known.Units, e.Units)
		case blank:
		case wasBlank >= 0:
			known.Text, u.Blank = e.Text, slices.Delete(u.Blank, wasBlank, wasBlank+1)
		case known.Text && !e.Text:
			return s, fault.Conflict.Errorf("the element %s holds text, and cannot take numbers: give them as text (--text %[1]s), or use another name or dataset", e.Name)
		case e.Text && !known.Text:
			return s, fault.Conflict.Errorf("the element %s holds numbers, and cannot take text: leave missing values empty, or use another name or dataset", e.Name)
		}
		known.Units = cmp.Or(known.Units, e.Units)
	}
	if len(u.Elements) > MaxElements {
		return s, fault.TooLarge.Errorf("there would be %d elements, and the limit is %d", len(u.Elements), MaxElements)
	}
	return u, nil
}

// Tidy checks a table, and returns it sorted by time, id and level, with each report once and the names of
// its elements in lower case. The result may share memory with t. If reports contradict earlier ones, it returns
// a conflict together with the rest.
func (t *Table) Tidy() (*Table, error) {
	tidy := *t
	tidy.Columns = slices.Clone(t.Columns)
	for i := range tidy.Columns {
		tidy.Columns[i].Name = strings.ToLower(tidy.Columns[i].Name)
	}
	if err := tidy.checkColumns(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(t.Level, func(level float64) bool { return !math.IsNaN(level) }) {
		tidy.Level = nil
	}
	sorted := true
	for row := range t.ID {
		if flaw := tidy.flaw(row); flaw != "" {
			return nil, fault.Invalid.Errorf("the report of %s%s cannot be stored: %s", t.describe(row), t.from(), flaw)
		}
		sorted = sorted && (row == 0 || compareReports(t, row-1, t, row) < 0)
	}
	if sorted {
		return &tidy, nil
	}
	merged, outcome := Merge(nil, []*Table{&tidy}, false)
	if merged.Origin = t.Origin; len(outcome.Refused) > 0 {
		return merged, outcome.Refused[0].Err()
	}
	return merged, nil
}

func (t *Table) checkColumns() error {
	n := t.Len()
	if len(t.Time) != n || len(t.Lat) != n || len(t.Lon) != n || t.Level != nil && len(t.Level) != n {
		return fault.Invalid.Errorf("the times, ids, coordinates and levels of the reports%s differ in length", t.from())
	}
	if len(t.Columns) > MaxElements {
		return fault.TooLarge.Errorf("the reports%s have %d elements, and the limit is %d", t.from(), len(t.Columns), MaxElements)
	}
	for i := range t.Columns {
		var flaw string
		switch c := &t.Columns[i]; {
		case c.Name == "" || !isName(c.Name) || !isName(c.Units):
			flaw = "its name is empty, or its name or units are too long or not printable UTF-8"
		case slices.Contains(Reserved, c.Name):
			flaw = "the names " + strings.Join(Reserved, ", ") + " are taken, so rename it"
		case t.Column(c.Name) != c:
			flaw = "another has the same name, whatever the letter case"
		case c.Texts != nil && (!c.Text || len(c.Texts) != n), c.Numbers != nil && (c.Text || len(c.Numbers) != n):
			flaw = "it does not have one value of its type for each report"
		default:
			continue
		}
		return fault.Invalid.Errorf("the element %.60q%s cannot be stored: %s", t.Columns[i].Name, t.from(), flaw)
	}
	return nil
}

func isName(text string) bool {
	return len(text) <= MaxNameBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (t *Table) flaw(row int) string {
	switch {
	case t.ID[row] == "":
		return "it has no id"
	case !isName(t.ID[row]):
		return "its id is too long, or not printable UTF-8"
	case !(math.Abs(t.Lat[row]) <= 90):
		return "its latitude is missing, or not between -90 and 90"
	case !(math.Abs(t.Lon[row]) <= 360):
		return "its longitude is missing, or not between -360 and 360"
	case math.IsInf(t.LevelAt(row), 0):
		return "its level is infinite"
	}
	for i := range t.Columns {
		switch c := &t.Columns[i]; {
		case c.Numbers != nil && math.IsInf(c.Numbers[row], 0):
			return "its " + c.Name + " is infinite"
		case c.Texts != nil && (len(c.Texts[row]) > MaxTextBytes || !utf8.ValidString(c.Texts[row])):
			return "its " + c.Name + " is longer than 16 KiB, or not UTF-8"
		}
	}
	return ""
}

package store

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"isotach/fault"
	"isotach/field"
)

// variableID numbers a variable within its dataset.
type variableID int32

type variable struct {
	id variableID
	// Variable is as it was first written.
	field.Variable
	// aliases are the codes under which other editions of a format know it.
	aliases []string
	fields  link
}

// variableTable holds a dataset's variables, and decides which of them a source means.
type variableTable struct {
	lastID variableID
	all    []*variable // by ascending id

	byName  map[string]*variable
	byCodes map[string]*variable
}

func (t *variableTable) code(c *coder) {
	number(c, &t.lastID)
	list(c, &t.all, func(v **variable, c *coder) {
		set(c, v, new(variable))
		number(c, &(*v).id)
		c.json(&(*v).Variable)
		list(c, &(*v).aliases, func(codes *string, c *coder) { c.text(codes) })
		(*v).fields.code(c)
	})
	if c.reading {
		t.index()
	}
}

func (t *variableTable) index() {
	t.byName, t.byCodes = map[string]*variable{}, map[string]*variable{}
	for _, v := range t.all {
		t.byName[v.FullName()] = v
		for _, codes := range v.allCodes() {
			t.byCodes[codes] = v
		}
	}
}

func (t *variableTable) clone() variableTable {
	c := variableTable{lastID: t.lastID, all: make([]*variable, len(t.all))}
	for i, v := range t.all {
		c.all[i] = new(*v)
	}
	c.index()
	return c
}

// byID returns nil for a variable whose last run has been removed.
func (t *variableTable) byID(id variableID) *variable {
	if i, found := slices.BinarySearchFunc(t.all, id, func(v *variable, id variableID) int { return int(v.id - id) }); found {
		return t.all[i]
	}
	return nil
}

func (t *variableTable) dropEmpty() {
	t.all = slices.DeleteFunc(t.all, func(v *variable) bool { return v.fields.doc.IsZero() })
	t.index()
}

func (v *variable) allCodes() []string {
	if v.Codes == "" {
		return v.aliases
	}
	return append([]string{v.Codes}, v.aliases...)
}

// resolve returns the variable that a source means, adding it if it is new. Codes come first, because
// names and units change with the source's tables; then the full name, so that formats meet.
func (t *variableTable) resolve(source field.Variable) (*variable, error) {
	if v := t.byCodes[source.Codes]; v != nil {
		return v, nil
	}
	name := source.FullName()
	v := t.byName[name]
	if v == nil {
		t.lastID++
		v = &variable{id: t.lastID, Variable: source}
		t.all, t.byName[name] = append(t.all, v), v
	} else if err := v.admit(source); err != nil {
		return nil, err
	}
	if source.Codes != "" {
		t.byCodes[source.Codes] = v
		if source.Codes != v.Codes {
			v.aliases = append(slices.Clip(v.aliases), source.Codes)
		}
	}
	return v, nil
}

// admit refuses a variable of the same full name that is not the same thing.
func (v *variable) admit(other field.Variable) error {
	name := v.FullName()
	for _, codes := range v.allCodes() {
		if other.Codes != "" && edition(codes) == edition(other.Codes) {
			return fault.Conflict.Errorf("two different variables, %s and %s, are both named %s: put them in separate datasets", codes, other.Codes, name)
		}
	}
	switch {
	case spelling.Replace(v.Units) != spelling.Replace(other.Units):
		return fault.Conflict.Errorf("%s has the units %q, not %q: convert the values, or use another name or dataset", name, v.Units, other.Units)
	case v.SingleLevel != other.SingleLevel:
		return fault.Conflict.Errorf("%s cannot be both with and without levels: use another name or dataset", name)
	case !v.SingleLevel && v.LevelUnits != other.LevelUnits:
		return fault.Conflict.Errorf("%s has its levels in %q, not %q: convert them, or use another name or dataset", name, v.LevelUnits, other.LevelUnits)
	}
	return nil
}

// spelling makes ecCodes' "m s**-1" and CF's "m s-1" the same.
var spelling = strings.NewReplacer("**", "", "^", "")

func edition(codes string) string {
	edition, _, _ := strings.Cut(codes, "/")
	return edition
}

const (
	maxVariables    = 100_000
	maxVariableText = 4096
)

func checkVariable(v field.Variable) error {
	if v.Name == "" || v.LevelType == "" || v.Statistic == "" {
		return fault.Invalid.Errorf("a variable needs a name, a level type and a statistic, but has %q, %q and %q", v.Name, v.LevelType, v.Statistic)
	}
	name := v.FullName()
	text := strings.Join([]string{name, v.Codes, v.ShortName, v.LongName, v.Units, v.LevelUnits, string(v.Kind)}, " ")
	switch {
	case len(text) > maxVariableText:
		return fault.TooLarge.Errorf("the names and units of variable %.60q take more than %d bytes", name, maxVariableText)
	case !utf8.ValidString(text):
		return fault.Invalid.Errorf("the names and units of variable %q are not UTF-8", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fault.Invalid.Errorf("the name of variable %q holds a control character", name)
	}
	return nil
}

package store

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/store/internal/catalog"
)

// variableID numbers a variable within its dataset.
type variableID int32

type variable struct {
	id variableID
	// Variable has the names and units with which it was first written.
	field.Variable
	// aliases are the codes under which other editions of a format know it.
	aliases []string
	fields  catalog.Link
}

// variableTable holds a dataset's variables, and decides which of them a source means.
type variableTable struct {
	lastID variableID
	all    []*variable // by ascending id

	byName  map[string]*variable
	byCodes map[string]*variable
	// redescribed is set once resolve has changed what a variable means.
	redescribed bool
}

func (t *variableTable) code(c *catalog.Coder) {
	catalog.Number(c, &t.lastID)
	catalog.List(c, &t.all, func(v **variable, c *catalog.Coder) {
		catalog.Set(c, v, new(variable))
		catalog.Number(c, &(*v).id)
		c.Json(&(*v).Variable)
		catalog.Set(c, &(*v).Variable, (*v).Complete())
		catalog.List(c, &(*v).aliases, func(codes *string, c *catalog.Coder) { c.Text(codes) })
		(*v).fields.Code(c)
	})
	if c.Reading {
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
	t.all = slices.DeleteFunc(t.all, func(v *variable) bool { return v.fields.Doc.IsZero() })
	t.index()
}

func (v *variable) allCodes() []string {
	if v.Codes == "" {
		return v.aliases
	}
	return append([]string{v.Codes}, v.aliases...)
}

// resolve returns the dataset's variable for one that a source file describes, adding it if it is new. It matches by
// parameter codes first, because names change with ecCodes' tables, and then by full name, so that t2m from GRIB 1 and
// GRIB 2 is one variable. With replace, the source's description takes the place of one that contradicts it.
func (t *variableTable) resolve(source field.Variable, replace bool) (*variable, error) {
	source = source.Complete()
	if v := t.byCodes[source.Codes]; v != nil && v.Statistic == source.Statistic {
		if source.Codes != v.Codes {
			return v, nil
		}
		return v, t.relearn(v, source, replace)
	}
	name := source.FullName()
	v := t.byName[name]
	if v == nil {
		t.lastID++
		v = &variable{id: t.lastID, Variable: source}
		t.all, t.byName[name] = append(t.all, v), v
	} else if err := v.admit(source, replace); err != nil {
		return nil, err
	} else if replace {
		t.redescribe(v, source)
	}
	if source.Codes != "" {
		t.byCodes[source.Codes] = v
		if !slices.Contains(v.allCodes(), source.Codes) {
			v.aliases = append(slices.Clip(v.aliases), source.Codes)
		}
	}
	return v, nil
}

// relearn updates a variable's description from a source with the same codes. Equal codes mean the same quantity, so
// newer tables are taken to describe it better. If the units contradict the stored ones, it takes replace to change them.
func (t *variableTable) relearn(v *variable, source field.Variable, replace bool) error {
	before := v.Variable
	switch {
	case v.Units == "", convertible(source.Units, v.Units), source.Units == "" && source.Name == v.Name, accumulates(v.Variable, source):
	case accumulates(source, v.Variable):
		v.Units = source.Units
	case !replace:
		return fault.Conflict.Errorf("%s is stored as %q in the units %q, but its codes %s now mean %s in the units %q: to give all its stored fields "+
			"the new name and units, ask to replace it (--replace); or use another dataset", v.FullName(), v.LongName, v.Units, v.Codes, source.Name, source.Units)
	default:
		v.Units, v.LongName, v.Kind, v.Vector, v.Component = source.Units, source.LongName, source.Kind, source.Vector, source.Component
		if t.byName[source.FullName()] == nil {
			v.Name, v.ShortName, v.Qualifier = source.Name, source.ShortName, source.Qualifier
			t.index()
		}
	}
	t.redescribed = t.redescribed || v.Variable != before
	t.redescribe(v, source)
	return nil
}

// accumulates reports whether amount is a sum whose units are those of rate times seconds, such as J m-2 and W m-2.
func accumulates(amount, rate field.Variable) bool {
	return amount.Statistic == field.Sum && convertible(amount.Units, "s "+rate.Units)
}

// redescribe takes over from a source what kind of quantity a variable is: a difference, static, a vector's component.
// The variable keeps its names, and its units if it has any.
func (t *variableTable) redescribe(v *variable, source field.Variable) {
	before := v.Variable
	v.Difference, v.Static, v.Kind = source.Difference, v.Static || source.Static, cmp.Or(source.Kind, v.Kind)
	if source.Vector != "" {
		v.Vector, v.Component = source.Vector, source.Component
	}
	v.Units, v.LongName = cmp.Or(v.Units, source.Units), cmp.Or(v.LongName, source.LongName)
	t.redescribed = t.redescribed || v.Variable != before
}

// admit refuses a variable of the same full name that is not the same thing.
func (v *variable) admit(other field.Variable, replace bool) error {
	name := v.FullName()
	for _, codes := range v.allCodes() {
		// A producer may move a quantity to other codes, as ECMWF did with precipitation in metres and in kg m-2.
		moved := v.LongName != "" && strings.EqualFold(v.LongName, other.LongName) && convertible(other.Units, v.Units)
		if other.Codes != "" && other.Codes != codes && edition(codes) == edition(other.Codes) && !moved {
			return fault.Conflict.Errorf("two different variables, %s and %s, are both named %s: put them in separate datasets", codes, other.Codes, name)
		}
	}
	const advice = "use another name or dataset or, if the stored description is wrong, ask to replace it (--replace)"
	switch {
	case v.Units == "" && other.Units != "" && !replace:
		return fault.Conflict.Errorf("%s has no units, and these values are in %q: %s", name, other.Units, advice)
	case v.Units != "" && !convertible(other.Units, v.Units):
		return fault.Conflict.Errorf("%s has the units %q, to which %q do not convert: convert the values, or use another name or dataset", name, v.Units, other.Units)
	case v.SingleLevel != other.SingleLevel:
		return fault.Conflict.Errorf("%s cannot be both with and without levels: use another name or dataset", name)
	case !v.SingleLevel && v.LevelUnits != other.LevelUnits:
		return fault.Conflict.Errorf("%s has its levels in %q, not %q: convert them, or use another name or dataset", name, v.LevelUnits, other.LevelUnits)
	case replace:
	case v.Difference != other.Difference && units.IsTemperature(strings.TrimPrefix(v.Units, units.DifferencePrefix)):
		return fault.Conflict.Errorf("%s cannot be both a temperature and a difference of temperatures: %s", name, advice)
	case other.Static && !v.Static:
		return fault.Conflict.Errorf("%s changes with time, and cannot also be static: %s", name, advice)
	}
	return nil
}

func convertible(from, to string) bool {
	_, _, err := units.Conversion(from, to)
	return err == nil
}

// ownUnits returns the units of a source's values if they must be converted to the variable's, and else "".
func (v *variable) ownUnits(source field.Variable) string {
	if factor, offset, err := v.Conversion(source.Units, v.Units); err != nil || factor == 1 && offset == 0 {
		return ""
	}
	return source.Units
}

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

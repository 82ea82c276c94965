package query

import (
	"cmp"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/query/expr"
	"isotach/query/stats"
)

// maxColumns bounds the columns of a result, statistics included.
const maxColumns = 4096

// column is one of a request's variables: stored ones, and what is derived from them cell by cell.
type column struct {
	Variable
	view       *view
	inputs     []input
	program    *expr.Bound // nil if the column is its only input
	conversion conversion  // of the program's result
	quantity
	// degree says how the values grow with their period: 1 for an amount, 0 for an instant or a mean, else anything.
	degree   float64
	ensemble *stats.Ensemble

	// periods holds, for each tick of the calendar, the period of the column's value, or absent.
	periods []field.Seconds
	around  []surroundings // of each series, where a range cuts them
	rhythm  *rhythm        // of the series last asked about
	// step is that of the values in a span, where the statistic over it depends on their step.
	step field.Seconds
}

// input is a stored variable as a column takes it.
type input struct {
	*source
	name, units string // as the request has them
	conversion  conversion
}

// bindColumns resolves a request's variables and units against a dataset.
func bindColumns(v *view, variables Variables, wanted Units) ([]*column, error) {
	if len(variables) == 1 && variables[0].Expression == "*" {
		variables = Names(v.shortestNames()...)
	}
	if len(variables) == 0 {
		return nil, fault.Invalid.Keyf("variables", "name at least one; dataset %q has %s", v.Name(), v.suggest(""))
	}
	if len(variables) > maxColumns {
		return nil, fault.TooLarge.Keyf("variables", "%d are more than the limit of %d", len(variables), maxColumns)
	}
	columns := make([]*column, len(variables))
	var names []string // that units may use
	for i, variable := range variables {
		var err error
		if columns[i], err = bindColumn(v, variable, wanted); err != nil {
			return nil, blame("variables", err)
		}
		for k := 0; len(wanted) > 0 && k < len(columns[i].inputs); k++ {
			names = append(names, variable.Name, columns[i].inputs[k].name)
		}
	}
	for name := range wanted {
		if name != allColumns && !slices.Contains(names, name) {
			slices.Sort(names)
			return nil, fault.Invalid.Keyf("units", "%q is not in the request, which names %s", name, summarise(slices.Compact(names)))
		}
	}
	return columns, nil
}

func bindColumn(v *view, variable Variable, wanted Units) (c *column, err error) {
	if variable.Name == "" || variable.Expression == "" {
		return nil, fault.Invalid.Errorf("a name or an expression is empty")
	}
	// A stored name such as "2t" need not be a valid expression.
	names := []string{variable.Expression}
	var program *expr.Program
	if strings.ContainsAny(variable.Expression, "+-*/^%()<>=!&| ") && v.find(variable.Expression) == nil {
		if program, err = expr.Parse(variable.Expression); err != nil {
			return nil, err
		}
		if names = program.Inputs(); len(names) == 0 {
			return nil, fault.Invalid.Errorf("%q uses no variable", variable.Expression)
		}
	}
	c = &column{Variable: variable, view: v, inputs: make([]input, len(names))}
	for i, name := range names {
		if c.inputs[i], err = bindInput(v, name, wanted[name]); err != nil {
			return nil, err
		}
	}
	if err := c.describe(program); err != nil {
		return nil, err
	}
	to, named := wanted[c.Name]
	if named && slices.Contains(names, c.Name) {
		return c, nil
	}
	if err := c.convertTo(cmp.Or(to, wanted[allColumns])); err != nil {
		return nil, blame("units", err)
	}
	if !named && program != nil && wanted[allColumns] != "" && c.program.Assumes(c.units) {
		return nil, c.ambiguousUnits(c.units)
	}
	return c, nil
}

func bindInput(v *view, name, wanted string) (in input, err error) {
	if in.source, err = v.source(name); err != nil {
		return in, err
	}
	in.name = name
	return in, blame("units", in.convertTo(cmp.Or(wanted, in.Units)))
}

// inputUnits returns the units of an expression's inputs. Its constants mean the same in another dataset
// only if the inputs have these units there.
func (c *column) inputUnits() Units {
	known := Units{}
	for _, in := range c.inputs {
		if c.program != nil && in.units != "" {
			known[in.name] = in.units
		}
	}
	return known
}

func (c *column) anyInput(test func(*source) bool) bool {
	for _, in := range c.inputs {
		if test(in.source) {
			return true
		}
	}
	return false
}

// spanned reports whether the column's values cover periods.
func (c *column) spanned() bool {
	return c.anyInput(func(s *source) bool { return s.Statistic != field.Instant })
}

// isStatic reports whether the column's values are the same at all times.
func (c *column) isStatic() bool { return !c.anyInput(func(s *source) bool { return !s.Static }) }

func (c *column) additive() bool   { return c.anyInput((*source).additive) }
func (c *column) hasMembers() bool { return c.anyInput((*source).hasMembers) }
func (c *column) hasLevels() bool  { return c.anyInput(func(s *source) bool { return !s.SingleLevel }) }

func (c *column) longName() string {
	if c.program == nil {
		return c.inputs[0].LongName
	}
	return c.Expression
}

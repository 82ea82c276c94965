package query

import (
	"cmp"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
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
	units      string
	kind       field.Kind
	ensemble   *stats.Ensemble

	// periods holds, for each tick of the calendar, the period of the column's value, or absent.
	periods []field.Seconds
	around  []surroundings // of each series, where a range cuts them
	rhythm  *rhythm        // of the series last asked about
}

// absent stands for the period of a value that does not exist.
const absent field.Seconds = -1

type input struct {
	*source
	name, units string // as the request has them
	conversion  conversion
}

// conversion changes units. The zero value changes nothing.
type conversion struct{ factor, offset float64 }

func newConversion(name, from, to string) (conversion, error) {
	if from == "" {
		return conversion{}, fault.Invalid.Errorf("the units of %s are not known, so it cannot be converted to %s", name, to)
	}
	factor, offset, err := units.Conversion(from, to)
	if err != nil {
		return conversion{}, fault.Invalid.Errorf("%s: %w", name, err)
	}
	if factor == 1 && offset == 0 {
		return conversion{}, nil
	}
	return conversion{factor, offset}, nil
}

func (c conversion) apply(values []float32) {
	if c.factor != 0 {
		stats.Combine(values, [][]float32{values}, []float64{c.factor}, c.offset)
	}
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
	inputUnits, kinds := make([]string, len(names)), make([]field.Kind, len(names))
	for i, name := range names {
		in := &c.inputs[i]
		if in.source, err = v.source(name); err != nil {
			return nil, err
		}
		inputUnits[i], kinds[i] = in.Units, in.Kind
		if to, ok := wanted[name]; ok {
			if in.conversion, err = newConversion(name, in.Units, to); err != nil {
				return nil, blame("units", err)
			}
			inputUnits[i] = to
		}
		in.name, in.units = name, inputUnits[i]
	}
	c.units, c.kind = inputUnits[0], kinds[0]
	if program != nil {
		if c.program, err = program.Bind(inputUnits, kinds); err != nil {
			return nil, err
		}
		c.units, c.kind = c.program.Units(), c.program.Kind()
	}
	if _, named := wanted[c.Name]; named && slices.Contains(names, c.Name) {
		return c, nil
	}
	return c, blame("units", c.convertTo(cmp.Or(wanted[c.Name], wanted[allColumns])))
}

// convertTo gives the column's result in other units.
func (c *column) convertTo(wanted string) error {
	if wanted == "" || wanted == c.units {
		return nil
	}
	next, err := newConversion(c.Name, c.units, wanted)
	last := &c.conversion
	if c.program == nil {
		last = &c.inputs[0].conversion
	}
	if c.units = wanted; last.factor == 0 {
		*last = next
	} else if next.factor != 0 {
		*last = conversion{last.factor * next.factor, float64(last.offset*next.factor) + next.offset}
	}
	return err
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

func (c *column) additive() bool   { return c.anyInput((*source).additive) }
func (c *column) hasMembers() bool { return c.anyInput((*source).hasMembers) }
func (c *column) hasLevels() bool  { return c.anyInput(func(s *source) bool { return !s.SingleLevel }) }

func (c *column) longName() string {
	if c.program == nil {
		return c.inputs[0].LongName
	}
	return c.Expression
}

// periodRule says which period a sum, mean or extreme is given with.
type periodRule struct {
	asked    field.Seconds // 0 if none was
	strict   bool          // an extreme of another period will not do
	disjoint bool          // running totals are taken apart, as they must be across runs and in spans
}

// periodAt returns the period of the column's value at a valid time, given its inputs' tracks.
func (c *column) periodAt(tracks []*track, end field.Time, rule periodRule) field.Seconds {
	var room [4]field.Seconds
	candidates, additive := room[:0], c.additive()
	for i, in := range c.inputs {
		spans := tracks[i].endingAt(end)
		switch {
		case len(spans) == 0:
			return absent
		case in.Statistic == field.Instant || additive && !in.additive():
		case rule.asked != 0:
			candidates = append(candidates, rule.asked)
		case rule.disjoint && additive:
			candidates = append(candidates, tracks[i].disjoint(in.Statistic, end))
		case rule.disjoint:
			candidates = append(candidates, spans[0].period())
		default:
			for k := range spans {
				candidates = append(candidates, spans[k].period())
			}
		}
	}
	if len(candidates) == 0 {
		return 0
	}
	slices.Sort(candidates)
	if rule.disjoint && additive && candidates[len(candidates)-1] == 0 {
		return absent // the zeros that start a running total cover no time
	}
	// The inputs of an expression must cover the same period: take the longest that all can give.
	for i := len(candidates) - 1; len(c.inputs) > 1 && i >= 0; i-- {
		if c.canGive(tracks, end, candidates[i], rule) {
			return candidates[i]
		}
	}
	return candidates[len(candidates)-1]
}

// canGive reports whether every input has a value for a period.
func (c *column) canGive(tracks []*track, end field.Time, period field.Seconds, rule periodRule) bool {
	var room [4]term
	for i, in := range c.inputs {
		if len(in.terms(room[:0], tracks[i], end, period, rule)) == 0 {
			return false
		}
	}
	return true
}

// terms appends the stored spans that give the variable's value for a period, or none.
func (s *source) terms(terms []term, t *track, end field.Time, period field.Seconds, rule periodRule) []term {
	before := len(terms)
	if s.Statistic != field.Instant {
		terms = t.solve(terms, s.Statistic, end.Add(-period), end)
		if len(terms) > before || s.additive() || rule.strict {
			return terms
		}
	}
	if spans := t.endingAt(end); len(spans) > 0 {
		terms = append(terms, term{&spans[len(spans)-1], 1})
	}
	return terms
}

package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/query/expr"
)

// formula is one of a request's variables: those that it reads, and what is derived from them cell by cell.
type formula struct {
	Variable
	// about describes the result, once the inputs are bound.
	about      field.Variable
	parsed     *expr.Program // nil if the variable is its only input
	program    *expr.Bound
	inputs     []input
	conversion conversion // of the program's result
	times      *column
}

// newFormula parses a variable, and finds those of its inputs that the view has. The others, which are written
// like gfs.t2m, are left without a source.
func newFormula(v *view, variable Variable) (f *formula, err error) {
	if variable.Name == "" || variable.Expression == "" {
		return nil, fault.Invalid.Errorf("a name or an expression is empty")
	}
	f = &formula{Variable: variable, times: &column{name: variable.Name}}
	names := []string{variable.Expression}
	// A stored name such as "2t" need not be a valid expression.
	if isExpression(variable.Expression) && v.find(variable.Expression) == nil {
		if f.parsed, err = expr.Parse(variable.Expression); err != nil {
			return nil, err
		}
		names, f.times.derived = f.parsed.Inputs(), true
	}
	f.inputs = make([]input, len(names))
	for i, name := range names {
		f.inputs[i].name = name
		if dataset, _ := splitReference(name); dataset != "" && v.find(name) == nil {
			continue
		}
		if f.inputs[i].source, err = v.source(name); err != nil {
			return nil, err
		}
		f.times.own = append(f.times.own, f.inputs[i].source)
	}
	f.times.inputs = f.times.own
	return f, nil
}

// bind works out what the formula gives, in the units wanted. All its inputs have a source by now.
func (f *formula) bind(wanted Units) error {
	f.times.inputs = collect(f.inputs, func(in input) *source { return in.source })
	for i := range f.inputs {
		in := &f.inputs[i]
		if err := in.convertTo(cmp.Or(wanted[in.name], in.Units)); err != nil {
			return blame("units", err)
		}
	}
	if err := f.describe(); err != nil {
		return blame("variables", err)
	}
	to, named := wanted[f.Name]
	if named && slices.ContainsFunc(f.inputs, func(in input) bool { return in.name == f.Name }) {
		return nil
	}
	if err := f.convertTo(cmp.Or(to, wanted[allColumns])); err != nil {
		return blame("units", err)
	}
	if !named && f.program != nil && wanted[allColumns] != "" && f.program.Assumes(f.about.Units) {
		return f.ambiguousUnits(f.about.Units)
	}
	return nil
}

// bindLike binds the formula so that it means what another does, and comes in the same units.
func (f *formula) bindLike(like *formula) error {
	wanted := Units{}
	// An expression's constants mean the same only if its inputs have the same units.
	for _, in := range like.inputs {
		if like.program != nil && in.units != "" && f.Expression == like.Expression {
			wanted[in.name] = in.units
		}
	}
	if err := f.bind(wanted); err != nil {
		return err
	}
	if f.about.Units == "" && like.program != nil {
		f.conversion = like.conversion
		return nil
	}
	return f.convertTo(like.about.Units)
}

func (f *formula) describe() (err error) {
	n, first := len(f.inputs), f.inputs[0]
	inputUnits, kinds, degrees := make([]string, n), make([]field.Kind, n), make([]float64, n)
	for i, in := range f.inputs {
		if inputUnits[i], kinds[i] = spelling(in.units, in.Difference), in.Kind; in.Statistic == field.Sum {
			degrees[i] = 1
		}
	}
	f.about = field.Variable{Name: f.Name, LevelType: first.LevelType, LevelUnits: first.LevelUnits, SingleLevel: !f.times.hasLevels(), Static: f.times.isStatic()}
	if i := slices.IndexFunc(f.inputs, func(in input) bool { return !in.SingleLevel }); i > 0 {
		f.about.LevelType, f.about.LevelUnits = f.inputs[i].LevelType, f.inputs[i].LevelUnits
	}
	a := &f.about
	if f.parsed == nil {
		a.LongName, a.Units, a.Difference, a.Kind = first.LongName, first.units, first.Difference || units.IsDifference(first.units), first.Kind
		a.Statistic, a.Vector, a.Component, f.times.degree = first.Statistic, first.Vector, first.Component, degrees[0]
		return nil
	}
	if f.program, err = f.parsed.Bind(inputUnits, kinds); err != nil {
		return err
	}
	a.LongName, a.Units, a.Difference, a.Kind = f.Expression, f.program.Units(), units.IsDifference(f.program.Units()), f.program.Kind()
	if f.times.degree = f.parsed.Degree(degrees); !f.times.spanned() {
		a.Statistic = field.Instant
	}
	return nil
}

// convertTo gives the result in other units.
func (f *formula) convertTo(wanted string) (err error) {
	switch {
	case wanted == "" || wanted == f.about.Units:
		return nil
	case f.program == nil:
		err = f.inputs[0].convertTo(wanted)
	default:
		f.conversion, err = newConversion(&field.Variable{}, f.Name, f.program.Units(), wanted)
	}
	f.about.Units, f.about.Difference = wanted, f.about.Difference || units.IsDifference(wanted)
	return err
}

func (f *formula) ambiguousUnits(wanted string) error {
	i := slices.IndexFunc(f.inputs, func(in input) bool {
		_, _, err := units.Conversion(in.units, wanted)
		return err == nil
	})
	in := f.inputs[max(0, i)]
	return fault.Invalid.Keyf("units", `%q is ambiguous for %s = %s, whose numbers may be in %[1]s or in %[4]s; `+
		`write units={%[5]q: %[1]q} to convert the input first, or units={%[2]q: %[1]q} to convert the result`,
		wanted, f.Name, f.Expression, in.units, in.name)
}

// newOutput makes the stages that read and derive the formula at the times of a calendar.
func (f *formula) newOutput(ctx context.Context, cal *calendar, originOf func(*source) (origin, error)) (*output, error) {
	reads := make([]stage, len(f.inputs))
	for i, in := range f.inputs {
		from, err := originOf(in.source)
		if err != nil {
			return nil, err
		}
		read := &readStage{input: in, origin: from, rule: cal.rule, scattered: cal.scattered}
		if read.terms, err = in.usualTerms(ctx, f.times, cal); err != nil {
			return nil, err
		}
		reads[i] = read
	}
	out := &output{Variable: f.about, stage: reads[0], periods: f.times.periods, hasMembers: f.times.hasMembers(), times: f.times}
	if first := f.inputs[0]; f.program == nil {
		out.runningTotal = first.additive() && first.conversion.offset == 0
		out.alongGrid, out.alongEarth = reads[0].(*readStage).origin.orientation()
	} else {
		leading := slices.IndexFunc(f.inputs, func(in input) bool { return !in.Static && in.view.pairing == nil })
		out.stage = &deriveStage{f.Expression, f.program, reads, f.conversion, max(0, leading)}
		out.amount = f.times.spanned() && !f.times.dependsOnStep(field.Sum) && cal.rule.disjoint && cal.rule.asked == 0
	}
	out.derived = out.stage
	return out, nil
}

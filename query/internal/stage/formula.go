package stage

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/expr"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// bytesOfExpressionByte is what a byte of an expression takes once it is parsed.
const bytesOfExpressionByte = 400

// Formula is one of a request's variables: the stored variables that it reads, and the expression that combines them
// cell by cell.
type Formula struct {
	request.Variable
	// About describes the result, once the inputs are bound.
	About   field.Variable
	parsed  *expr.Program // nil if the variable is its only input
	Program *expr.Bound
	Inputs  []Input
	// operands has an entry for each name in the expression: its coordinate, or nil if it is a variable. The variables
	// are in Inputs.
	operands []*coordinate
	// The program's result is converted, and then perhaps made a rate or a sum.
	conversion conversion
	byPeriod   periodPower
	Times      *timeline.ColumnTimes
	// Vertical is set if the inputs are interpolated to other levels.
	Vertical *Vertical
}

// NewFormula parses a variable, and finds those of its inputs that the view has. The others, which are written
// like gfs.t2m, are left without a source.
func NewFormula(ctx context.Context, v *timeline.View, variable request.Variable) (f *Formula, err error) {
	if variable.Name == "" || variable.Expression == "" {
		return nil, fault.Invalid.Errorf("a name or an expression is empty")
	}
	f = &Formula{Variable: variable, Times: &timeline.ColumnTimes{Name: variable.Name}}
	names := []string{variable.Expression}
	// A stored name such as "2t" need not be a valid expression.
	if (request.IsExpression(variable.Expression) || findCoordinate(variable.Expression) != nil) && v.Find(variable.Expression) == nil {
		if err := admission.Charge(ctx, len(variable.Expression)*bytesOfExpressionByte); err != nil {
			return nil, err
		}
		if f.parsed, err = expr.Parse(variable.Expression); err != nil {
			return nil, err
		}
		names, f.operands, f.Times.Derived = nil, make([]*coordinate, len(f.parsed.Inputs())), true
		for i, name := range f.parsed.Inputs() {
			if f.operands[i] = findCoordinate(name); f.operands[i] == nil || v.Find(name) != nil {
				names, f.operands[i] = append(names, name), nil
			}
		}
	}
	f.Inputs = make([]Input, len(names))
	for i, name := range names {
		f.Inputs[i].Name = name
		if dataset, _ := request.SplitReference(name); dataset != "" && v.Find(name) == nil {
			continue
		}
		if f.Inputs[i].Source, err = v.Source(name); err != nil {
			return nil, err
		}
		f.Times.Own = append(f.Times.Own, f.Inputs[i].Source)
	}
	f.Times.Inputs = f.Times.Own
	return f, nil
}

// Bind works out what the formula gives, in the units wanted. All its inputs have a source by now.
func (f *Formula) Bind(wanted request.Units) error {
	if len(f.Inputs) == 0 {
		return fault.Invalid.Keyf("variables", "%s uses no variable, and so has no times or cells", f.Name)
	}
	f.Times.Inputs = small.Collect(f.Inputs, func(in Input) *timeline.Source { return in.Source })
	for i := range f.Inputs {
		in := &f.Inputs[i]
		if err := in.giveIn(cmp.Or(wanted[in.Name], in.Units)); err != nil {
			return fault.Blame("units", err)
		}
	}
	if err := f.describe(); err != nil {
		return fault.Blame("variables", err)
	}
	to, named := wanted[f.Name]
	if named && slices.ContainsFunc(f.Inputs, func(in Input) bool { return in.Name == f.Name }) {
		return nil
	}
	if err := f.convertTo(cmp.Or(to, wanted[request.AllColumns])); err != nil {
		return fault.Blame("units", err)
	}
	if !named && f.Program != nil && wanted[request.AllColumns] != "" && f.Program.Assumes(f.About.Units) {
		return f.ambiguousUnits(f.About.Units)
	}
	return nil
}

// BindLike binds the formula so that it means what another does, and comes in the same units.
func (f *Formula) BindLike(like *Formula) error {
	wanted := request.Units{}
	f.Vertical = cmp.Or(f.Vertical, like.Vertical)
	// An expression's constants mean the same only if its inputs have the same units.
	for _, in := range like.Inputs {
		if like.Program != nil && in.given != "" && f.Expression == like.Expression {
			wanted[in.Name] = in.given
		}
	}
	if err := f.Bind(wanted); err != nil {
		return err
	}
	if f.About.Units == "" && like.Program != nil {
		f.conversion = like.conversion
		return nil
	}
	return f.convertTo(like.About.Units)
}

func (f *Formula) describe() (err error) {
	first := f.Inputs[0]
	f.About = field.Variable{Name: f.Name, LevelType: first.LevelType, LevelUnits: first.LevelUnits, SingleLevel: !f.Times.HasLevels(), Static: f.Times.IsStatic()}
	if i := slices.IndexFunc(f.Inputs, func(in Input) bool { return !in.SingleLevel }); i > 0 {
		f.About.LevelType, f.About.LevelUnits = f.Inputs[i].LevelType, f.Inputs[i].LevelUnits
	}
	a := &f.About
	f.Vertical.describe(a)
	if f.parsed == nil {
		a.LongName, a.Units, a.Difference, a.Kind = first.LongName, first.given, first.Difference || units.IsDifference(first.given), first.Kind
		a.Statistic, a.Vector, a.Component, f.Times.Degree = first.statistic(), first.Vector, first.Component, first.degree()
		return nil
	}
	n, rest := len(f.operands), f.Inputs
	inputUnits, kinds, degrees := make([]string, n), make([]field.Kind, n), make([]float64, n)
	for i, c := range f.operands {
		switch c {
		case nil:
			inputUnits[i], kinds[i], degrees[i], rest = spelling(rest[0].given, rest[0].Difference), rest[0].Kind, rest[0].degree(), rest[1:]
		case coordinates[levelName]:
			inputUnits[i] = a.LevelUnits
		default:
			inputUnits[i], degrees[i], a.Static = c.units, c.degree, a.Static && !c.timed
		}
	}
	if f.Program, err = f.parsed.Bind(inputUnits, kinds); err != nil {
		return err
	}
	a.LongName, a.Units, a.Difference, a.Kind = f.Expression, f.Program.Units(), units.IsDifference(f.Program.Units()), f.Program.Kind()
	if f.Times.Degree = f.parsed.Degree(degrees); !f.Times.Spanned() {
		a.Statistic = field.Instant
	}
	return nil
}

// convertTo gives the result in other units.
func (f *Formula) convertTo(wanted string) (err error) {
	switch {
	case wanted == "" || wanted == f.About.Units:
		return nil
	case f.Program == nil:
		in := &f.Inputs[0]
		err = in.giveIn(wanted)
		f.About.Statistic, f.Times.Degree = in.statistic(), in.degree()
	default:
		var to string
		if to, f.byPeriod, err = byPeriod(f.Name, f.actsAs(), f.Program.Units(), wanted); err != nil {
			return err
		}
		f.Times.Degree += float64(f.byPeriod)
		f.conversion, err = NewConversion(&field.Variable{}, f.Name, f.Program.Units(), to)
	}
	f.About.Units, f.About.Difference = wanted, f.About.Difference || units.IsDifference(wanted)
	return err
}

// actsAs returns Sum or Mean for an expression of sums and means that follows their rules, as tp - cp does.
func (f *Formula) actsAs() field.Statistic {
	for _, statistic := range [...]field.Statistic{field.Sum, field.Mean} {
		if f.Times.Spanned() && !f.Times.DependsOnStep(statistic) {
			return statistic
		}
	}
	return ""
}

func (f *Formula) ambiguousUnits(wanted string) error {
	i := slices.IndexFunc(f.Inputs, func(in Input) bool {
		_, _, err := units.Conversion(in.given, wanted)
		return err == nil
	})
	in := f.Inputs[max(0, i)]
	return fault.Invalid.Keyf("units", `%q is ambiguous for %s = %s, whose numbers may be in %[1]s or in %[4]s; `+
		`write units={%[5]q: %[1]q} to convert the input first, or units={%[2]q: %[1]q} to convert the result`,
		wanted, f.Name, f.Expression, in.given, in.Name)
}

// NewOutput makes the stages that read and derive the formula at the times of a calendar.
func (f *Formula) NewOutput(ctx context.Context, cal *timeline.Calendar, originOf func(*timeline.Source) (Origin, error)) (*Column, error) {
	if err := f.checkCoordinates(cal); err != nil {
		return nil, err
	}
	out, reads := &Column{Variable: f.About, Periods: f.Times.Periods, HasMembers: f.Times.HasMembers(), Times: f.Times}, make([]Stage, len(f.Inputs))
	for i, in := range f.Inputs {
		from, err := originOf(in.Source)
		if err == nil && (in.byPeriod != 0 || f.byPeriod != 0) {
			err = in.CheckPeriodKnown("units")
		}
		if err != nil {
			return nil, err
		}
		read := &readStage{Input: in, origin: from, rule: cal.Rule, scattered: cal.Scattered}
		if read.terms, err = in.UsualTerms(ctx, f.Times, cal); err != nil {
			return nil, err
		}
		if reads[i], err = f.Vertical.interpolate(ctx, read, originOf); err != nil {
			return nil, err
		}
		if reads[i] = in.byPeriod.apply(reads[i]); f.Program == nil {
			out.Stage, out.runningTotal = reads[i], in.Additive() && in.conversion.offset == 0
			out.AlongGrid, out.AlongEarth = from.orientation()
		}
	}
	if f.Program != nil {
		derived, err := f.derive(reads)
		if err != nil {
			return nil, fault.Invalid.Keyf("variables", "%s: %w", f.Name, err)
		}
		if out.Stage = f.byPeriod.apply(derived); cal.Rule.Disjoint && cal.Rule.Asked == 0 {
			out.actsAs = f.actsAs()
		}
	}
	out.Reads, out.Derived = reads, out.Stage
	return out, nil
}

// derive returns the stage of the expression. Its operands are the stages that read the inputs, and those of any coordinates.
func (f *Formula) derive(reads []Stage) (Stage, error) {
	leading := reads[max(0, slices.IndexFunc(f.Inputs, func(in Input) bool { return !in.Static && in.View.Pairing == nil }))]
	operands := slices.Clone(reads)
	for i, c := range f.operands {
		name := f.parsed.Inputs()[i]
		if c == coordinates[levelName] && f.Vertical != nil && f.Vertical.Column != "" {
			name = request.PointPrefix + f.Vertical.Column
			c = findCoordinate(name)
		}
		if c != nil {
			operands = slices.Insert(operands, i, Stage(&coordinateStage{c, name}))
		}
	}
	return newDeriveStage(f.Expression, f.Program, operands, leading, f.conversion)
}

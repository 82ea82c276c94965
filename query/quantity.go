package query

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/query/expr"
	"isotach/query/stats"
)

// quantity says what the values of a column measure. Each step of a request passes it on, or changes it.
type quantity struct {
	units      string
	kind       field.Kind
	difference bool
}

// spelling returns the units in a form that also says whether they are those of a difference.
func (q quantity) spelling() string {
	if q.difference {
		return units.Difference(q.units)
	}
	return q.units
}

func (in *input) quantity() quantity {
	return quantity{in.units, in.Kind, in.Difference || units.IsDifference(in.units)}
}

func (in *input) degree() float64 {
	if in.Statistic == field.Sum {
		return 1
	}
	return 0
}

// describe works out what a column is from what its inputs are. Without a program, it is its only input.
func (c *column) describe(program *expr.Program) (err error) {
	if program == nil {
		c.quantity, c.degree = c.inputs[0].quantity(), c.inputs[0].degree()
		return nil
	}
	n := len(c.inputs)
	inputUnits, kinds, degrees := make([]string, n), make([]field.Kind, n), make([]float64, n)
	for i := range c.inputs {
		in := &c.inputs[i]
		inputUnits[i], kinds[i], degrees[i] = in.quantity().spelling(), in.Kind, in.degree()
	}
	if c.program, err = program.Bind(inputUnits, kinds); err != nil {
		return err
	}
	c.quantity = quantity{c.program.Units(), c.program.Kind(), units.IsDifference(c.program.Units())}
	c.degree = program.Degree(degrees)
	return nil
}

// convertTo gives the column's result in other units.
func (c *column) convertTo(wanted string) (err error) {
	switch {
	case wanted == "" || wanted == c.units:
	case c.program == nil:
		err = c.inputs[0].convertTo(wanted)
		c.quantity = c.inputs[0].quantity()
	default:
		c.conversion, err = newConversion(&field.Variable{}, c.Name, c.program.Units(), wanted)
		c.units, c.difference = wanted, c.difference || units.IsDifference(wanted)
	}
	return err
}

func (in *input) convertTo(wanted string) (err error) {
	in.units = wanted
	in.conversion, err = newConversion(&in.Variable, in.name, in.Units, wanted)
	return err
}

func (c *column) ambiguousUnits(wanted string) error {
	i := slices.IndexFunc(c.inputs, func(in input) bool {
		_, _, err := units.Conversion(in.units, wanted)
		return err == nil
	})
	in := c.inputs[max(0, i)]
	return fault.Invalid.Keyf("units", `%q is ambiguous for %s = %s, whose numbers may be in %[1]s or in %[4]s; `+
		`write units={%[5]q: %[1]q} to convert the input first, or units={%[2]q: %[1]q} to convert the result`,
		wanted, c.Name, c.Expression, in.units, in.name)
}

// conversion changes units. The zero value changes nothing.
type conversion struct{ factor, offset float64 }

func newConversion(of *field.Variable, name, from, to string) (conversion, error) {
	switch from {
	case to:
		return conversion{}, nil
	case "":
		return conversion{}, fault.Invalid.Errorf("the units of %s are not known, so it cannot be converted to %s", name, to)
	}
	factor, offset, err := of.Conversion(from, to)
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

// findConversions looks for fields that are stored in other units than their variable's. Each goes straight to the
// units wanted, so it is exact in its own.
func (f *feed) findConversions() error {
	known, last := "", f.conversion
	for row, stored := range f.fields {
		if stored == nil || stored.Units == "" {
			continue
		}
		if stored.Units != known {
			var err error
			if last, err = newConversion(&f.Variable, f.fullName, stored.Units, f.units); err != nil {
				return blame("units", err)
			}
			known = stored.Units
		}
		if f.conversions == nil {
			f.conversions = slices.Repeat([]conversion{f.conversion}, len(f.fields))
		}
		f.conversions[row] = last
	}
	return nil
}

func (f *feed) converts() bool { return f.conversion.factor != 0 || f.conversions != nil }

func (f *feed) conversionOf(row int) conversion {
	if f.conversions == nil {
		return f.conversion
	}
	return f.conversions[row]
}

// convert brings rows of n values, one for each field, to the units wanted.
func (f *feed) convert(values []float32, n int) {
	if f.conversions == nil {
		f.conversion.apply(values)
	}
	for row, c := range f.conversions {
		c.apply(values[row*n:][:n])
	}
}

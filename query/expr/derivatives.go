package expr

import (
	"errors"
	"slices"

	"isotach/field"
	"isotach/field/units"
)

// The derivatives. They need the cells round a value, so the caller works them out, and Eval takes them as operands.
const (
	Eastward   = "ddx"
	Northward  = "ddy"
	Vorticity  = "vorticity"
	Divergence = "divergence"
)

func derivative(name, parameters string, arity int) *function {
	return &function{parameters: parameters, arity: arity, derivative: name, rule: rule{scaling: proportional}}
}

// Operand is one of the program's inputs, or else a derivative of other expressions.
type Operand struct {
	Input      int
	Kind       field.Kind
	Derivative string
	Arguments  []*Bound
}

// Operands returns what Eval takes. Without derivatives, those are the program's inputs.
func (b *Bound) Operands() []Operand { return b.operands }

// IsOperand reports whether the expression is no more than its one operand.
func (b *Bound) IsOperand() bool { return len(b.steps) == 0 }

func (c *compiler) input(index int) value {
	at := slices.IndexFunc(c.operands, func(o Operand) bool { return o.Derivative == "" && o.Input == index })
	if at < 0 {
		at, c.operands = len(c.operands), append(c.operands, Operand{Input: index, Kind: c.kinds[index]})
	}
	return value{fromInput, at, meaning{units: c.units[index], kind: c.kinds[index]}}
}

// differentiate compiles each argument as an expression of its own, all in the units of the first.
func (c *compiler) differentiate(n *node) (value, error) {
	made, in := Operand{Derivative: n.function.derivative}, ""
	for i, argument := range n.arguments {
		own := &compiler{Program: c.Program, units: c.units, kinds: c.kinds, done: map[*node]value{}}
		v, err := own.compile(argument)
		if err != nil {
			return value{}, err
		}
		switch {
		case len(own.operands) == 0:
			err = errors.New("a derivative is of a field, and not of a number")
		case v.kind == field.Direction:
			err = errors.New("a direction jumps from 360 to 0, so it has no derivative; use the wind's components")
		case v.kind == field.Category:
			err = errors.New("the codes of a category have no derivative")
		case i == 0:
			in = v.units
		case v.units == "" || in == "":
			in = ""
		default:
			err = own.convert(&v, argument, v.units, in)
		}
		if err != nil {
			return value{}, c.errorAt(argument.at, "%w", err)
		}
		own.result = v
		own.allocate()
		made.Arguments, c.assumed = append(made.Arguments, &own.Bound), append(c.assumed, own.assumed...)
	}
	c.operands = append(c.operands, made)
	c.done[n] = value{fromInput, len(c.operands) - 1, meaning{units: perMetre(in)}}
	return c.done[n], nil
}

// perMetre returns "" for units that are not known.
func perMetre(of string) string {
	per, _ := units.Product(units.Difference(of), "m", -1)
	if i := slices.IndexFunc(plainUnits, func(plain string) bool { return units.Same(per, plain) }); i >= 0 && per != "" {
		return plainUnits[i]
	}
	return per
}

// plainUnits are the usual spellings of the units of the derivatives of winds, heights and geopotential.
var plainUnits = []string{"s-1", "1", "m s-2"}

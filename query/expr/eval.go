package expr

import (
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/internal/small"
	"isotach/query/stats"
)

// chunk is how many elements go through all steps at once: few enough to stay in the first-level cache.
const chunk = 512

// Bound is a program compiled for inputs of known units. It is immutable.
type Bound struct {
	operands  []Operand
	steps     []step
	constants []float32
	registers int
	result    value
	// assumed holds the units that the text takes for granted, as clip(t2m, 10, 30) does those of t2m.
	assumed []assumption
}

type assumption struct {
	units string
	// onlyZero is set if only the zero point of the units matters, as in t2m > 0, and not their scale.
	onlyZero bool
}

type source uint8

const (
	fromInput source = iota
	fromConstant
	fromRegister
)

// value is where a step finds an operand, and what that means.
type value struct {
	source source
	index  int
	meaning
}

type step struct {
	kernel   kernel
	register int
	operands [3]value // unused ones repeat the first
}

// Bind compiles the program for inputs with the given units ("" if unknown) and kinds. Where values
// in different units are added, compared or chosen between, the later is converted to the earlier's;
// if it cannot be, that is an error.
func (p *Program) Bind(inputUnits []string, kinds []field.Kind) (*Bound, error) {
	if len(inputUnits) != len(p.inputs) || len(kinds) != len(p.inputs) {
		return nil, fault.Internal.Errorf("%q has %d inputs, but got %d units and %d kinds", p.text, len(p.inputs), len(inputUnits), len(kinds))
	}
	c := compiler{Program: p, units: inputUnits, kinds: kinds, done: map[*node]value{}}
	result, err := c.compile(p.root)
	if err != nil {
		return nil, err
	}
	if p.root.input == 0 {
		result = c.emit(tidy, result.meaning, result)
	}
	c.result = result
	c.allocate()
	return &c.Bound, nil
}

// Units returns the units of the result, or "" if they are not known.
func (b *Bound) Units() string {
	if b.result.flag {
		return "1"
	}
	return b.result.units
}

// Assumes reports whether the expression would mean something else if its inputs came in other units.
func (b *Bound) Assumes(other string) bool {
	return slices.ContainsFunc(b.assumed, func(a assumption) bool {
		factor, offset, err := units.Conversion(a.units, other)
		return err == nil && (offset != 0 || factor != 1 && !a.onlyZero)
	})
}

// Kind says how the result may be averaged.
func (b *Bound) Kind() field.Kind { return b.result.kind }

type compiler struct {
	*Program
	Bound
	units []string
	kinds []field.Kind
	done  map[*node]value // x**2 and a < x < b use a node twice
}

func (c *compiler) compile(n *node) (value, error) {
	if v, ok := c.done[n]; ok {
		return v, nil
	}
	switch {
	case n.input > 0:
		return c.input(n.input - 1), nil
	case n.function != nil && n.function.derivative != "":
		return c.differentiate(n)
	case n.isConstant():
		c.constants = append(c.constants, float32(n.constant))
		return value{fromConstant, len(c.constants) - 1, meaning{units: n.units, constant: !n.hasUnits()}}, nil
	}
	operands := make([]value, len(n.arguments))
	for i, argument := range n.arguments {
		var err error
		if operands[i], err = c.compile(argument); err != nil {
			return value{}, err
		}
	}
	result, err := c.describe(n, operands)
	if err != nil {
		return value{}, c.errorAt(n.at, "%w", err)
	}
	k := n.function.kernel
	if n.curve != nil {
		k = n.curve.kernel
	}
	c.done[n] = c.emit(k, result, operands...)
	return c.done[n], nil
}

// describe converts a function's operands as it needs them, and returns the meaning of its result.
func (c *compiler) describe(n *node, operands []value) (meaning, error) {
	f := n.function
	switch {
	case f.rule.takes != nil:
		return c.applyLaw(n, operands)
	case !slices.ContainsFunc(n.arguments, (*node).hasUnits):
	case f == operators["*"] || f == operators["/"]:
		return productUnits(n, operands)
	default:
		if err := c.convertLiterals(n, operands); err != nil {
			return meaning{}, err
		}
	}
	c.noteAssumptions(n, operands)
	return c.applyRule(n, operands)
}

// convert gives an operand in other units. A literal is converted before it is rounded, so 0 degC equals a stored 273.15 K.
func (c *compiler) convert(v *value, of *node, from, to string) error {
	factor, offset, err := units.Conversion(from, to)
	switch v.units = to; {
	case err != nil || factor == 1 && offset == 0:
	case of.isConstant():
		c.constants = append(c.constants, float32(float64(of.constant*factor)+offset))
		v.index = len(c.constants) - 1
	default:
		*v = c.emit(func(dst, a, _, _ []float32) { stats.Combine(dst, [][]float32{a}, []float64{factor}, offset) }, v.meaning, *v)
	}
	return err
}

// noteAssumptions notes the units of operands that meet a literal, or that go into a function such as round.
func (c *compiler) noteAssumptions(n *node, operands []value) {
	r := n.function.rule
	assumes, onlyZero := r.scaling == irregular, r.scaling != irregular
	for _, argument := range n.arguments[r.first:] {
		if argument.isConstant() && !argument.hasUnits() && !math.IsNaN(argument.constant) {
			assumes, onlyZero = true, onlyZero && argument.constant == 0
		}
	}
	for _, v := range operands[r.first:] {
		if a := (assumption{v.units, onlyZero}); assumes && v.units != "" && !slices.Contains(c.assumed, a) {
			c.assumed = append(c.assumed, a)
		}
	}
}

// applyRule converts the operands that the rule wants alike, and returns the meaning of the result.
func (c *compiler) applyRule(n *node, operands []value) (meaning, error) {
	r, meanings := n.function.rule, small.Collect(operands, func(v value) meaning { return v.meaning })
	target, shared := common(meanings[r.first:])
	for i := r.first; r.alike && i < len(operands); i++ {
		if from := meanings[i].units; from != "" && from != target {
			meanings[i].units = onScaleOf(from, target)
			if err := c.convert(&operands[i], n.arguments[i], from, meanings[i].units); err != nil {
				return meaning{}, err
			}
		}
	}
	return r.result(meanings, shared)
}

// emit adds a step. Until allocate has run, a register is numbered like the step that fills it.
func (c *compiler) emit(k kernel, m meaning, operands ...value) value {
	s := step{kernel: k, operands: [3]value{operands[0], operands[0], operands[0]}}
	copy(s.operands[:], operands)
	c.steps = append(c.steps, s)
	return value{fromRegister, len(c.steps) - 1, m}
}

// allocate lets steps share registers, each of which is free again after its last use.
func (b *Bound) allocate() {
	lastUse := make([]int, len(b.steps))
	for i, s := range b.steps {
		for _, v := range s.operands {
			if v.source == fromRegister {
				lastUse[v.index] = i
			}
		}
	}
	var free []int
	for i := range b.steps {
		s := &b.steps[i]
		if len(free) == 0 {
			free = append(free, b.registers)
			b.registers++
		}
		s.register, free = free[len(free)-1], free[:len(free)-1]
		for k, v := range s.operands {
			if v.source != fromRegister {
				continue
			}
			register := b.steps[v.index].register
			s.operands[k].index = register
			if lastUse[v.index] == i && !slices.Contains(free, register) {
				free = append(free, register)
			}
		}
	}
}

// Scratch is working memory. Its zero value is ready for use, by one goroutine at a time.
type Scratch struct {
	registers, constants []float32
	// The first filled elements of each chunk of constants hold those of owner.
	owner  *Bound
	filled int
}

func (s *Scratch) prepare(b *Bound, n int) {
	if s.owner == b && s.filled >= n {
		return
	}
	s.owner, s.filled = b, n
	s.registers = slices.Grow(s.registers[:0], b.registers*chunk)[:b.registers*chunk]
	s.constants = slices.Grow(s.constants[:0], len(b.constants)*chunk)[:len(b.constants)*chunk]
	for k, constant := range b.constants {
		small.Fill(s.constants[k*chunk:][:n], constant)
	}
}

// Eval computes dst from the same elements of the inputs, which come in the order of Operands.
// It changes no input, unless that is dst.
func (b *Bound) Eval(s *Scratch, inputs [][]float32, dst []float32) {
	if len(b.steps) == 0 {
		copy(dst, inputs[0][:len(dst)])
		return
	}
	s.prepare(b, min(chunk, len(dst)))
	for start := 0; start < len(dst); start += chunk {
		n := min(chunk, len(dst)-start)
		find := func(v *value) []float32 {
			switch v.source {
			case fromInput:
				return inputs[v.index][start:][:n]
			case fromConstant:
				return s.constants[v.index*chunk:][:n]
			}
			return s.registers[v.index*chunk:][:n]
		}
		for i := range b.steps {
			step := &b.steps[i]
			into := s.registers[step.register*chunk:][:n]
			if i == len(b.steps)-1 {
				into = dst[start:][:n]
			}
			step.kernel(into, find(&step.operands[0]), find(&step.operands[1]), find(&step.operands[2]))
		}
	}
}

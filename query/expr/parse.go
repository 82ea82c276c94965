// Package expr evaluates expressions over variables, a vector at a time.
//
// Parse reads the text, Bind works out units and compiles, and Eval runs. Every operation gives
// float32, and a missing value (NaN) in gives a missing value out.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"

	"isotach/fault"
)

// The limits of one expression.
const (
	MaxLength = 16384 // bytes
	MaxDepth  = 64    // of parentheses, calls and powers within each other
)

// CosZenith is written like a function, but is an input: the caller knows the place and the time.
const CosZenith = "cos_zenith()"

const tooDeep = "the expression is nested more than %d deep"

// Program is a parsed expression. It is immutable.
type Program struct {
	text   string
	root   *node
	inputs []string
}

// node is an input, a constant, a list of constants, or a function of other nodes.
type node struct {
	at        int // byte offset in the text
	function  *function
	arguments []*node
	input     int // index in Program.inputs, plus 1
	constant  float64
	units     string // of a constant, if it has any
	list      []float64
	curve     *curve
}

func (n *node) isConstant() bool { return n.function == nil && n.input == 0 && n.list == nil }

var (
	// bareName also lets through GRIB's short names, such as 2t and 10u.
	bareName     = regexp.MustCompile(`^\d*` + namePattern + `$`)
	unknownUnits = regexp.MustCompile(`(^|[^\pL\d_])` + numberPattern + ` +$`)
	keywords     = []string{"and", "or", "not"}
)

// Parse reads an expression, or the name of a variable.
func Parse(text string) (*Program, error) {
	if len(text) > MaxLength {
		return nil, fault.TooLarge.Errorf("an expression may be %d bytes long, but this one has %d", MaxLength, len(text))
	}
	p := &parser{Program: &Program{text: text}}
	name := strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(name, 64); err != nil && bareName.MatchString(name) {
		p.root = p.variable(name, 0)
		return p.Program, nil
	}
	// The depth is checked before parsing, because the parser takes kilobytes of stack for each level.
	open := 0
	for at, r := range text {
		switch r {
		case '(':
			open++
		case ')':
			open--
		}
		if open > MaxDepth {
			return nil, p.errorAt(at, tooDeep, MaxDepth)
		}
	}
	text, p.units = cutUnits(text)
	tree, err := grammar().ParseString("", text)
	if err != nil {
		return nil, p.syntaxError(err)
	}
	if p.root = p.disjunction(tree); p.err != nil {
		return nil, p.err
	}
	if len(p.units) > 0 {
		return nil, p.errorAt(slices.Min(slices.Collect(maps.Keys(p.units))), "the numbers of a list take no units")
	}
	if len(p.inputs) == 0 {
		return nil, p.errorAt(0, "it uses no variable")
	}
	return p.Program, nil
}

// Inputs returns the names of the variables, each once, in the order in which they appear.
func (p *Program) Inputs() []string { return p.inputs }

// errorAt quotes the text around an offset, and marks the place.
func (p *Program) errorAt(offset int, format string, args ...any) error {
	const context = 40
	before, after := []rune(p.text[:offset]), []rune(p.text[offset:])
	if len(before) > context {
		before = append([]rune("..."), before[len(before)-context:]...)
	}
	if len(after) > context {
		after = append(after[:context], []rune("...")...)
	}
	return fault.Invalid.Errorf("in %q, at character %d: %w", string(before)+"▸"+string(after),
		utf8.RuneCountInString(p.text[:offset])+1, fmt.Errorf(format, args...))
}

// parser turns the grammar's tree into nodes, and remembers the first error.
type parser struct {
	*Program
	// units has the units of the numbers that have not been visited yet, by their offset in the text.
	units map[int]string
	depth int
	err   error
}

func (p *parser) syntaxError(err error) error {
	offset := 0
	if located, ok := errors.AsType[participle.Error](err); ok {
		offset = min(located.Position().Offset, len(p.text))
	}
	rest := p.text[offset:]
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case strings.TrimSpace(rest) == "":
		return p.errorAt(offset, "the expression ends too early")
	case first == '=':
		return p.errorAt(offset, "write == to compare")
	case unknownUnits.MatchString(p.text[:offset]) && bareName.MatchString(string(first)):
		return p.errorAt(offset, "these are no known units; to multiply, write *")
	case offset > 0 && strings.ContainsAny(p.text[offset-1:offset], "0123456789") && bareName.MatchString(string(first)):
		return p.errorAt(offset, "write * to multiply, and a name that starts with a digit between backquotes, as in `10u`")
	}
	return p.errorAt(offset, "%q was not expected", first)
}

func (p *parser) fail(offset int, format string, args ...any) *node {
	if p.err == nil {
		p.err = p.errorAt(offset, format, args...)
	}
	return &node{}
}

func (p *parser) variable(name string, at int) *node {
	if !slices.Contains(p.inputs, name) {
		p.inputs = append(p.inputs, name)
	}
	return &node{at: at, input: slices.Index(p.inputs, name) + 1}
}

func (p *parser) disjunction(d *disjunction) *node {
	return chain(p, "or", d.Terms, func(c *conjunction) *node { return chain(p, "and", c.Terms, p.negation) })
}

func chain[T any](p *parser, operator string, terms []T, lower func(T) *node) *node {
	result := lower(terms[0])
	for _, term := range terms[1:] {
		right := lower(term)
		result = p.apply(operators[operator], right.at, result, right)
	}
	return result
}

func (p *parser) negation(n *negation) *node {
	result := p.comparison(n.Comparison)
	for range n.Not {
		result = p.apply(operators["not"], result.at, result)
	}
	return result
}

// comparison reads a < b < c as a < b and b < c.
func (p *parser) comparison(c *comparison) *node {
	left := p.sum(c.First)
	result := left
	for i, next := range c.Rest {
		right := p.sum(next.Operand)
		link := p.apply(operators[next.Operator], next.Pos.Offset, left, right)
		if i > 0 {
			link = p.apply(operators["and"], next.Pos.Offset, result, link)
		}
		result, left = link, right
	}
	return result
}

func (p *parser) sum(s *sum) *node {
	result := p.product(s.First)
	for _, next := range s.Rest {
		result = p.apply(operators[next.Operator], next.Pos.Offset, result, p.product(next.Operand))
	}
	return result
}

func (p *parser) product(s *product) *node {
	result := p.power(s.First)
	for _, next := range s.Rest {
		result = p.apply(operators[next.Operator], next.Pos.Offset, result, p.power(next.Operand))
	}
	return result
}

func (p *parser) power(w *power) *node {
	at := w.Pos.Offset
	if p.depth > MaxDepth {
		return p.fail(at, tooDeep, MaxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()

	result := p.operand(w)
	if w.Exponent != nil {
		exponent := p.power(w.Exponent)
		if exponent.isConstant() && exponent.constant == 2 && !exponent.hasUnits() {
			result = p.apply(operators["*"], at, result, result)
		} else {
			result = p.apply(operators["**"], at, result, exponent)
		}
	}
	if strings.Count(strings.Join(w.Signs, ""), "-")%2 == 1 {
		result = p.apply(operators["negate"], at, result)
	}
	return result
}

func (p *parser) operand(w *power) *node {
	at := w.Pos.Offset
	switch {
	case w.Number != "":
		start := at + strings.Index(p.text[at:], w.Number) // past any signs
		literal := &node{at: at, constant: p.number(w.Number, at), units: p.units[start]}
		delete(p.units, start)
		return literal
	case w.Group != nil:
		return p.disjunction(w.Group)
	case w.Quoted != "":
		return p.variable(strings.ReplaceAll(w.Quoted, "`", ""), at)
	case w.Call != nil:
		return p.call(w.Name, at, w.Call.Arguments)
	case w.Name == "pi":
		return &node{at: at, constant: math.Pi}
	case w.Name == "nan":
		return &node{at: at, constant: math.NaN()}
	case slices.Contains(keywords, w.Name):
		return p.fail(at, "%q was not expected", w.Name)
	}
	return p.variable(w.Name, at)
}

func (p *parser) number(text string, at int) float64 {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(float64(float32(v)), 0) {
		p.fail(at, "%q is not a number that float32 can hold", text)
	}
	return v
}

func (p *parser) call(name string, at int, written []*argument) *node {
	if strings.ToLower(name)+"()" == CosZenith {
		if len(written) > 0 {
			return p.fail(at, "write %s, which takes its place and time from the request", CosZenith)
		}
		return p.variable(CosZenith, at)
	}
	f := functions[strings.ToLower(name)]
	if f == nil {
		return p.fail(at, "there is no function %q; there are %s", name, functionNames())
	}
	var arguments []*node
	for _, a := range written {
		if a.Value != nil {
			arguments = append(arguments, p.disjunction(a.Value))
			continue
		}
		list := &node{at: at}
		for text := range strings.SplitSeq(strings.TrimSuffix(strings.Join(a.List[1:], ""), ","), ",") {
			list.list = append(list.list, p.number(text, at))
		}
		arguments = append(arguments, list)
	}
	fits := len(arguments) == f.arity || (f.folds && len(arguments) > f.arity)
	for i, a := range arguments {
		fits = fits && (a.list != nil) == (f == functions["curve"] && i > 0)
	}
	switch {
	case !fits:
		return p.fail(at, "write %s(%s)", strings.ToLower(name), f.parameters)
	case f == functions["curve"]:
		table, err := newCurve(arguments[1].list, arguments[2].list)
		if err != nil {
			return p.fail(at, "%w", err)
		}
		return &node{at: at, function: f, arguments: arguments[:1], curve: table}
	}
	result := p.apply(f, at, arguments[:f.arity]...)
	for _, more := range arguments[f.arity:] {
		result = p.apply(f, at, result, more)
	}
	return result
}

// apply makes the node of a function. Arithmetic on constants is done at once, in float64.
func (p *parser) apply(f *function, at int, arguments ...*node) *node {
	if f.exact != nil && !slices.ContainsFunc(arguments, func(n *node) bool { return !n.isConstant() || n.hasUnits() && f != operators["negate"] }) {
		return &node{at: at, constant: f.exact(arguments[0].constant, arguments[len(arguments)-1].constant), units: arguments[0].units}
	}
	return &node{at: at, function: f, arguments: arguments}
}

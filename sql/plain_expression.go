package sql

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// comparisons has the kind of each operator's node.
var comparisons = map[string]string{
	"=": "COMPARE_EQUAL", "!=": "COMPARE_NOTEQUAL", "<": "COMPARE_LESSTHAN", "<=": "COMPARE_LESSTHANOREQUALTO",
	">": "COMPARE_GREATERTHAN", ">=": "COMPARE_GREATERTHANOREQUALTO",
}

// plainTypes has DuckDB's own name for each type that a plain statement can cast to.
var plainTypes = map[string]string{
	"tinyint": "TINYINT", "smallint": "SMALLINT", "int": "INTEGER", "integer": "INTEGER", "bigint": "BIGINT",
	"float": "FLOAT", "real": "FLOAT", "double": "DOUBLE", "boolean": "BOOLEAN",
	"date": "DATE", "timestamp": "TIMESTAMP", "timestamptz": timestampWithZone,
}

func (p *plainParser) expression() node {
	return p.conjunction("OR", func() node { return p.conjunction("AND", p.negation) })
}

func (p *plainParser) conjunction(word string, part func() node) node {
	first := part()
	if !p.take(word) {
		return first
	}
	kind := "CONJUNCTION_" + word
	var children []node
	add := func(child node) {
		if child.kind() == kind {
			children = append(children, child.list("children")...)
		} else {
			children = append(children, child)
		}
	}
	add(first)
	for add(part()); p.take(word); {
		add(part())
	}
	return node{"class": "CONJUNCTION", "type": kind, "children": items(children...)}
}

func (p *plainParser) negation() node {
	defer p.nest()()
	if !p.take("not") {
		return p.predicate()
	}
	inner := p.negation()
	if inner.kind() == "COMPARE_IN" {
		inner["type"] = "COMPARE_NOT_IN"
		return inner
	}
	for kind, o := range orders {
		if inner.class() == "COMPARISON" && o == orders[inner.kind()].negated() {
			inner["type"] = kind
			return inner
		}
	}
	return operatorNode("OPERATOR_NOT", inner)
}

func (p *plainParser) predicate() node {
	subject := p.operand()
	switch next := p.peek(0); {
	case p.take("<>"):
		return comparisonNode(comparisons["!="], subject, p.operand())
	case next.kind == symbolToken && comparisons[next.text] != "":
		return comparisonNode(comparisons[p.next().text], subject, p.operand())
	case p.take("is", "null"):
		return operatorNode("OPERATOR_IS_NULL", subject)
	case p.take("is", "not", "null"):
		return operatorNode("OPERATOR_IS_NOT_NULL", subject)
	case p.take("in", "("):
		return operatorNode("COMPARE_IN", append([]node{subject}, p.arguments()...)...)
	case p.take("not", "in", "("):
		return operatorNode("COMPARE_NOT_IN", append([]node{subject}, p.arguments()...)...)
	case p.take("between"):
		return p.between(subject)
	case p.take("not", "between"):
		return operatorNode("OPERATOR_NOT", p.between(subject))
	}
	return subject
}

func (p *plainParser) between(subject node) node {
	lower := p.operand()
	p.expect("and")
	return node{"class": "BETWEEN", "type": "COMPARE_BETWEEN", "input": subject, "lower": lower, "upper": p.operand()}
}

// arguments reads what follows an opening parenthesis.
func (p *plainParser) arguments() []node {
	defer p.expect(")")
	return p.list(p.expression)
}

func (p *plainParser) operand() node {
	if p.take("-") {
		return p.number("-")
	}
	operand := p.primary()
	if p.take("::") {
		return castNode(operand, p.typeName())
	}
	return operand
}

func (p *plainParser) typeName() string {
	word := p.next()
	kind := plainTypes[strings.ToLower(word.text)]
	p.require(word.kind == wordToken && kind != "")
	if kind == "TIMESTAMP" && p.take("with", "time", "zone") {
		return timestampWithZone
	}
	return kind
}

func (p *plainParser) primary() node {
	switch next := p.peek(0); {
	case next.kind == numberToken:
		return p.number("")
	case next.kind == stringToken:
		return constantNode("VARCHAR", p.next().text)
	case next.kind == parameterToken:
		return p.parameter()
	case p.take("null"):
		return constantNode("NULL", nil)
	case p.take("true"), p.take("false"):
		return castNode(constantNode("VARCHAR", strings.ToLower(next.text[:1])), "BOOLEAN")
	case p.take("("):
		defer p.expect(")")
		return p.expression()
	case p.take("cast", "("):
		defer p.expect(")")
		inner := p.expression()
		p.expect("as")
		return castNode(inner, p.typeName())
	case p.take("count", "(", "*", ")"):
		call := callNode("count_star")
		delete(call, "children")
		return call
	case next.kind == wordToken && p.peek(1).is("("):
		name := strings.ToLower(p.next().text)
		_, isStatistic := statistics[name]
		p.require(p.take("(") && (isStatistic || name == "quantile_cont"))
		return callNode(name, p.arguments()...)
	case next.kind == wordToken && p.peek(1).kind == stringToken, next.is("timestamp") && p.peek(1).is("with"):
		kind := p.typeName()
		p.require(p.peek(0).kind == stringToken)
		return castNode(constantNode("VARCHAR", p.next().text), kind)
	}
	return columnNode(p.dottedName(4)...)
}

func (p *plainParser) number(sign string) node {
	p.require(p.peek(0).kind == numberToken)
	text := p.next().text
	if strings.ContainsAny(text, "eE") {
		value, err := strconv.ParseFloat(sign+text, 64)
		p.require(err == nil)
		return constantNode("DOUBLE", json.Number(formatDouble(value)))
	}
	const mostDigits = 18 // that always fit an int64
	whole, fraction, isDecimal := strings.Cut(text, ".")
	width := len(whole) + len(fraction)
	p.require(width <= mostDigits)
	value, _ := strconv.ParseInt(sign+whole+fraction, 10, 64)
	digits := json.Number(strconv.FormatInt(value, 10))
	switch {
	case isDecimal:
		info := node{"type": "DECIMAL_TYPE_INFO", "width": json.Number(strconv.Itoa(width))}
		if fraction != "" {
			info["scale"] = json.Number(strconv.Itoa(len(fraction)))
		}
		decimal := constantNode("DECIMAL", digits)
		decimal.child("value").child("type")["type_info"] = info
		return decimal
	case max(value, -value) > math.MaxInt32:
		return constantNode("BIGINT", digits)
	}
	return constantNode("INTEGER", digits)
}

func (p *plainParser) parameter() node {
	text := p.next().text
	style, name, place := "$name", text[1:], len(p.parameters)
	switch number, _ := strconv.Atoi(name); {
	case text == "?":
		style, name = "?", strconv.Itoa(place+1)
	case number > 0 && strconv.Itoa(number) == name && text[0] == '$':
		style, place = "$1", number-1
	default:
		p.require(text[0] == '$' && name != "" && !isDigit(name[0]) && name == strings.ToLower(name))
	}
	p.require(p.style == "" || p.style == style)
	if _, seen := p.parameters[name]; !seen {
		p.style, p.parameters[name] = style, place
	}
	return node{"class": "PARAMETER", "type": "VALUE_PARAMETER", "identifier": name}
}

package sql

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"time"

	"isotach/fault"
	"isotach/sql/statement"
)

// literalNode writes a value as a user would, so that it means the same as a parameter and in the text.
func literalNode(v statement.Value) (node, error) {
	switch v.Type {
	case "":
		return constantNode("NULL", nil), nil
	case statement.Text:
		return constantNode(string(v.Type), v.Text), nil
	case statement.Integer:
		if number, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return constantNode(string(v.Type), json.Number(strconv.FormatInt(number, 10))), nil
		}
		return castNode(constantNode("VARCHAR", v.Text), "HUGEINT"), nil
	case statement.Double:
		if number, err := strconv.ParseFloat(v.Text, 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			return constantNode(string(v.Type), json.Number(formatDouble(number))), nil
		}
	case statement.Boolean, statement.Bytes, statement.Date, statement.Time, statement.Timestamp, statement.Interval:
	default:
		return nil, fault.Invalid.Errorf("%q is not the type of a parameter", v.Type)
	}
	return castNode(constantNode("VARCHAR", v.Text), string(v.Type)), nil
}

func formatDouble(number float64) string { return strconv.FormatFloat(number, 'e', -1, 64) }

func doubleNode(number float64) node {
	return castNode(constantNode("VARCHAR", formatDouble(number)), "DOUBLE")
}

// bind puts the values of parameters in their places.
func bind(query node, names []string, values []statement.Value) (err error) {
	if len(values) != len(names) {
		return fault.Invalid.Errorf("the statement takes %d parameters, and %d were given", len(names), len(values))
	}
	literals := make(map[string]node, len(names))
	for i, name := range names {
		if literals[name], err = literalNode(values[i]); err != nil {
			return err
		}
	}
	repeated, used := 0, make(map[string]bool, len(names))
	walk(query, func(n node) bool {
		if n.class() != "PARAMETER" {
			return len(names) > 0
		}
		name := n.text("identifier")
		if n.become(literals[name].copy()); used[name] {
			repeated += sizeOf(n)
		}
		used[name] = true
		return false
	})
	if repeated > maxTreeBytes {
		return errTooManyTerms
	}
	return nil
}

// constantType returns the type of a literal, or "" for another expression.
func (n node) constantType() string {
	if n.class() != "CONSTANT" {
		return ""
	}
	return n.child("value").child("type").text("id")
}

func (n node) isNull() bool { return n.class() == "CONSTANT" && n.child("value").has("is_null") }

// string returns the text of a string literal.
func (n node) string() (string, bool) {
	return n.child("value").text("value"), n.constantType() == "VARCHAR" && !n.isNull()
}

// number returns the float64 that is nearest to a numeric literal. plain is set if DuckDB is sure to convert the literal
// to the same value, both as a float64 and as a float32.
func (n node) number() (value float64, plain, ok bool) {
	kind := n.constantType()
	if !slices.Contains([]string{"INTEGER", "BIGINT", "DECIMAL", "DOUBLE"}, kind) || n.isNull() {
		return 0, false, false
	}
	content := n.child("value")
	digits, _ := content["value"].(json.Number)
	if halves := content.child("value"); halves != nil {
		upper, _ := new(big.Int).SetString(string(halves["upper"].(json.Number)), 10)
		lower, _ := new(big.Int).SetString(string(halves["lower"].(json.Number)), 10)
		digits = json.Number(upper.Add(upper.Lsh(upper, 64), lower).String())
	}
	text, plain := digits.String(), kind != "DOUBLE"
	if kind == "DECIMAL" {
		scale, _ := content.child("type").child("type_info")["scale"].(json.Number)
		whole, err := digits.Int64()
		// Both the digits and the power of ten are then exact as float32.
		text, plain = text+"e-0"+scale.String(), err == nil && max(whole, -whole) < 1<<24 && len(scale) < 2
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, plain, err == nil
}

// position returns the index of the column that a number stands for, as in GROUP BY 1.
func (n node) position(columns int) (int, bool) {
	value, _, _ := n.number()
	return int(value) - 1, n.constantType() == "INTEGER" && 1 <= value && int(value) <= columns
}

var timeText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,6})?)?)?$`)

// parseTime reads the usual ways to write a time, and leaves the others to DuckDB.
func parseTime(text string) (t time.Time, hasOffset, ok bool) {
	local, offset, ok := statement.CutOffset(text)
	parts := timeText.FindStringSubmatch(local)
	if !ok || parts == nil {
		return t, false, false
	}
	t, err := time.Parse(time.RFC3339, parts[1]+"T"+cmp.Or(parts[2], "00:00")+cmp.Or(parts[3], ":00")+"Z")
	return t.Add(-offset), local != text, err == nil
}

// seconds returns the time, in seconds since 1970, that a literal means when it is compared with a timestamp.
func (n node) seconds() (float64, bool) {
	kind := n.child("cast_type").text("id")
	if kind != "" {
		n = n.child("child")
	}
	text, _ := n.string()
	t, _, ok := parseTime(text)
	switch kind {
	case "", "TIMESTAMP", timestampWithZone:
	default:
		ok = ok && kind == "DATE" && len(text) == len(time.DateOnly)
	}
	return float64(t.UnixMicro()) / 1e6, ok
}

const timestampWithZone = "TIMESTAMP WITH TIME ZONE"

func (n node) castsTo(kind string) bool { return n.child("cast_type").text("id") == kind }

// asFloat32 rounds a threshold as requests do.
func asFloat32(value float64) float64 {
	if math.Abs(value) > math.MaxFloat32 {
		return value
	}
	return float64(float32(value))
}

// settleLiterals rewrites literals so that DuckDB reads them as the engine does. A condition then selects the same rows
// whether or not it is pushed down.
func settleLiterals(query node) {
	walk(query, func(n node) bool {
		switch {
		case n.class() == "COMPARISON":
			settleAgainst(n.child("left"), n.child("right"))
			settleAgainst(n.child("right"), n.child("left"))
		case n.class() == "BETWEEN":
			settleAgainst(n.child("input"), n.child("lower"), n.child("upper"))
		case n.kind() == "COMPARE_IN", n.kind() == "COMPARE_NOT_IN":
			settleAgainst(n.list("children")[0], n.list("children")[1:]...)
		case n.castsTo(timestampWithZone), n.castsTo("TIMESTAMP_NS"):
			// These heed an offset, but know fewer ways to write one.
			text, _ := n.child("child").string()
			if t, hasOffset, ok := parseTime(text); ok && hasOffset {
				n["child"] = constantNode("VARCHAR", t.Format(statement.TimestampLayout))
			}
		case n.constantType() == "DOUBLE":
			// Once the tree is rendered as SQL, DuckDB would parse a bare DOUBLE as a DECIMAL.
			value, _, _ := n.number()
			n.become(doubleNode(value))
		}
		return true
	})
}

// settleAgainst rewrites the literals that an expression is compared with. Otherwise DuckDB would drop the UTC offset of
// a time that is compared with a date. It would also compare a float32 column with 2.7315e2, or with a parameter, as
// float64, so that no stored value equals it.
func settleAgainst(subject node, literals ...node) {
	const mostCopied = 64
	if isPlainCall(subject, "row") {
		settleRows(subject.list("children"), literals)
		return
	}
	size := 0
	unfit := contains(subject, func(n node) bool {
		size++
		return ofClass("COMPARISON", "BETWEEN", "SUBQUERY", "STAR", "PARAMETER")(n) || n.kind() == "COMPARE_IN" || n.kind() == "COMPARE_NOT_IN"
	})
	round := !unfit && size <= mostCopied && subject.class() != "CONSTANT" && slices.ContainsFunc(literals, func(n node) bool {
		_, plain, ok := n.number()
		return ok && !plain
	})
	var isFloat node
	if round {
		isFloat = comparisonNode("COMPARE_EQUAL", callNode("typeof", subject.copy()), constantNode("VARCHAR", "FLOAT"))
	}
	for _, literal := range literals {
		text, _ := literal.string()
		if _, hasOffset, ok := parseTime(text); ok && hasOffset && subject.castsTo("DATE") {
			literal.become(castNode(literal.copy(), timestampWithZone))
		}
		if value, _, ok := literal.number(); ok && round {
			literal.become(node{
				"class": "CASE", "type": "CASE_EXPR", "else_expr": doubleNode(value),
				"case_checks": items(node{"when_expr": isFloat, "then_expr": doubleNode(asFloat32(value))}),
			})
		}
	}
}

// settleRows gives a time in a row the type of its column. DuckDB would compare the two as text.
func settleRows(subjects, rows []node) {
	for _, row := range rows {
		for i, literal := range row.list("children") {
			text, _ := literal.string()
			if _, _, isTime := parseTime(text); isTime && isPlainCall(row, "row") && i < len(subjects) && subjects[i].class() == "COLUMN_REF" {
				literal.become(callNode("cast_to_type", literal.copy(), subjects[i]))
			}
		}
	}
}

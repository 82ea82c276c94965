package sql

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// spell writes an expression of a plain statement as DuckDB would, so that naming a column or explaining a condition
// needs no worker. It reports false for any other expression.
func spell(n node) (text string, ok bool) {
	ok = true
	join := func(separator string, parts ...node) string {
		texts := make([]string, len(parts))
		for i := 0; ok && i < len(parts); i++ {
			texts[i], ok = spell(parts[i])
		}
		return strings.Join(texts, separator)
	}
	children := n.list("children")
	switch n.kind() {
	case "VALUE_CONSTANT":
		text, ok = spellConstant(n)
	case "COLUMN_REF":
		names := n.names()
		for i, name := range names {
			names[i] = spellName(name)
		}
		text = strings.Join(names, ".")
	case "VALUE_PARAMETER":
		text = "$" + n.text("identifier")
	case "OPERATOR_CAST":
		kind := n.child("cast_type").text("id")
		ok = !n.has("try_cast") && (plainTypes[strings.ToLower(kind)] == kind || kind == timestampWithZone)
		text = "CAST(" + join("", n.child("child")) + " AS " + kind + ")"
	case "FUNCTION":
		name := n.text("function_name")
		ok = isPlainCall(n, name) && !n.has("distinct") && !n.has("is_operator") && !n.has("schema") && !n.has("catalog")
		text = spellName(name) + "(" + join(", ", children...) + ")"
	case "CONJUNCTION_AND", "CONJUNCTION_OR":
		text = "(" + join(" "+strings.TrimPrefix(n.kind(), "CONJUNCTION_")+" ", children...) + ")"
	case "OPERATOR_NOT":
		text = "(NOT " + join("", children...) + ")"
	case "OPERATOR_IS_NULL":
		text = "(" + join("", children...) + " IS NULL)"
	case "OPERATOR_IS_NOT_NULL":
		text = "(" + join("", children...) + " IS NOT NULL)"
	case "COMPARE_IN":
		text = "(" + join("", children[0]) + " IN (" + join(", ", children[1:]...) + "))"
	case "COMPARE_NOT_IN":
		text = "(" + join("", children[0]) + " NOT IN (" + join(", ", children[1:]...) + "))"
	case "COMPARE_BETWEEN":
		text = "(" + join("", n.child("input")) + " BETWEEN " + join(" AND ", n.child("lower"), n.child("upper")) + ")"
	default:
		for symbol, kind := range comparisons {
			if kind == n.kind() {
				text = "(" + join(" "+symbol+" ", n.child("left"), n.child("right")) + ")"
			}
		}
	}
	return text, ok && text != "" && n.alias() == ""
}

func spellName(name string) string {
	if name != "" && wordLength(name) == len(name) && !isDigit(name[0]) && !isKeyword(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func spellConstant(n node) (string, bool) {
	if text, isString := n.string(); isString {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'", true
	}
	digits, isNumber := n.child("value")["value"].(json.Number)
	switch n.constantType() {
	case "NULL":
		return "NULL", true
	case "INTEGER", "BIGINT":
		return digits.String(), isNumber
	case "DOUBLE":
		value, _, _ := n.number()
		text := strconv.FormatFloat(value, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text, value == 0 || 1e-4 <= math.Abs(value) && math.Abs(value) < 1e15 // others have an exponent
	case "DECIMAL":
		return spellDecimal(digits.String(), n.child("value").child("type").child("type_info")), isNumber
	}
	return "", false
}

// spellDecimal writes a zero before the point only if the type has room for it.
func spellDecimal(signed string, info node) string {
	width, scale := info.integer("width"), info.integer("scale")
	if scale == 0 {
		return signed
	}
	digits := strings.TrimPrefix(signed, "-")
	sign := strings.TrimSuffix(signed, digits)
	digits = strings.Repeat("0", max(0, min(width, scale+1)-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

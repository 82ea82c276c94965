package sql

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// node is an object of DuckDB's syntax tree in its JSON form: a query, a table reference, an expression, or a
// part of one. The form is internal to DuckDB, and may change with its version.
type node map[string]any

// copyOf copies a tree, and makes a node of every object.
func copyOf(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(node, len(value))
		for key, child := range value {
			if key != "query_location" {
				copied[key] = copyOf(child)
			}
		}
		return copied
	case node:
		if value.class() == "CONSTANT" {
			return maps.Clone(value) // what it holds never changes
		}
		return copyOf(map[string]any(value))
	case []any:
		copied := make([]any, len(value))
		for i, child := range value {
			copied[i] = copyOf(child)
		}
		return copied
	}
	return value
}

func (n node) copy() node { return copyOf(n).(node) }

// sizeOf returns about the length of a tree as JSON.
func sizeOf(value any) (size int) {
	switch value := value.(type) {
	case string:
		return len(value)
	case node:
		for key, child := range value {
			size += len(key) + sizeOf(child)
		}
	case []any:
		for _, child := range value {
			size += sizeOf(child)
		}
	}
	return size
}

func (n node) text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) integer(key string) int {
	digits, _ := n[key].(json.Number)
	value, _ := strconv.Atoi(digits.String())
	return value
}

func (n node) kind() string  { return n.text("type") }
func (n node) class() string { return n.text("class") }
func (n node) alias() string { return n.text("alias") }

func (n node) child(key string) node {
	child, _ := n[key].(node)
	return child
}

// has reports whether a key holds anything but false or an empty list. DuckDB leaves most such keys out.
func (n node) has(key string) bool {
	items, isList := n[key].([]any)
	return n[key] != nil && n[key] != false && (!isList || len(items) > 0)
}

func listOf[T any](n node, key string) []T {
	items, _ := n[key].([]any)
	list := make([]T, len(items))
	for i, item := range items {
		list[i], _ = item.(T)
	}
	return list
}

func (n node) list(key string) []node { return listOf[node](n, key) }

// names returns the parts of a column's name, or none for another expression.
func (n node) names() []string { return listOf[string](n, "column_names") }

func items[T any](values ...T) []any {
	list := make([]any, len(values))
	for i, value := range values {
		list[i] = value
	}
	return list
}

// walk calls visit for the nodes of a tree, and goes below those for which it returns true.
func walk(value any, visit func(node) bool) {
	switch value := value.(type) {
	case node:
		if value != nil && visit(value) {
			for _, child := range value {
				walk(child, visit)
			}
		}
	case []any:
		for _, child := range value {
			walk(child, visit)
		}
	}
}

// contains reports whether any node of a tree passes a test.
func contains(value any, test func(node) bool) (found bool) {
	walk(value, func(n node) bool {
		found = found || test(n)
		return !found
	})
	return found
}

func ofClass(classes ...string) func(node) bool {
	return func(n node) bool { return slices.Contains(classes, n.class()) }
}

func (n node) isQuery() bool { return strings.HasSuffix(n.kind(), "_NODE") }

// become replaces a node where it stands. It keeps its alias.
func (n node) become(other node) {
	alias := n.alias()
	clear(n)
	if maps.Copy(n, other); alias != "" {
		n["alias"] = alias
	}
}

// conjuncts returns the parts of a condition that must all hold.
func conjuncts(condition node) []node {
	if condition == nil {
		return nil
	}
	if condition.kind() != "CONJUNCTION_AND" {
		return []node{condition}
	}
	var parts []node
	for _, child := range condition.list("children") {
		parts = append(parts, conjuncts(child)...)
	}
	return parts
}

// setCondition makes a clause the conjunction of some parts, or removes it.
func (n node) setCondition(key string, parts []node) {
	switch len(parts) {
	case 0:
		delete(n, key)
	case 1:
		n[key] = parts[0]
	default:
		n[key] = node{"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "children": items(parts...)}
	}
}

func columnNode(names ...string) node {
	return node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": items(names...)}
}

func constantNode(kind string, value any) node {
	content := node{"type": node{"id": kind}, "is_null": value == nil}
	if value != nil {
		content["value"] = value
	}
	return node{"class": "CONSTANT", "type": "VALUE_CONSTANT", "value": content}
}

func integerNode(value int) node { return constantNode("BIGINT", json.Number(strconv.Itoa(value))) }

func castNode(child node, kind string) node {
	return node{"class": "CAST", "type": "OPERATOR_CAST", "child": child, "cast_type": node{"id": kind}}
}

func comparisonNode(kind string, left, right node) node {
	return node{"class": "COMPARISON", "type": kind, "left": left, "right": right}
}

func operatorNode(kind string, operands ...node) node {
	return node{"class": "OPERATOR", "type": kind, "children": items(operands...)}
}

func callNode(name string, arguments ...node) node {
	return node{"class": "FUNCTION", "type": "FUNCTION", "function_name": name, "children": items(arguments...), "order_bys": node{"type": "ORDER_MODIFIER"}}
}

func selectNode(item, from node) node {
	return node{"type": "SELECT_NODE", "cte_map": node{}, "select_list": items(item), "from_table": from, "aggregate_handling": "STANDARD_HANDLING"}
}

func starNode() node { return node{"class": "STAR", "type": "STAR", "exclude_list": []any{}} }

func selectAll(from node) node { return selectNode(starNode(), from) }

// selectValue is a query of one expression and no table.
func selectValue(expression node) node { return selectNode(expression, node{"type": "EMPTY"}) }

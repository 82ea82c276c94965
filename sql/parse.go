package sql

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"isotach/fault"
	"isotach/sql/statement"
)

const (
	// maxStatementBytes leaves room for a request with many thousands of points.
	maxStatementBytes = 1 << 20
	// maxColumns bounds the select lists of a statement together.
	maxColumns = 8192
)

// parsed is a statement as it was written. It is shared, and never changed.
type parsed struct {
	query   node
	explain bool
	// parameters has their names, in the order in which they are bound.
	parameters []string
}

var explainPrefix = regexp.MustCompile(`(?is)^(?:\s|--[^\n]*\n|/\*.*?\*/)*explain\b(\s+analy[sz]e\b)?`)

// refusedFunctions show or change the database's settings, run SQL of their own, or hold a thread idle.
var refusedFunctions = []string{
	"current_setting", "getvariable", "get_block_size", "json_serialize_plan", "pg_sleep", "sleep_ms", "write_log",
}

func (e *Engine) parse(text string) (*parsed, error) {
	if known, ok := e.statements.GetIfPresent(text); ok {
		return known, nil
	}
	switch {
	case len(text) > maxStatementBytes:
		return nil, fault.TooLarge.Errorf("the statement has %d bytes, more than the limit of %d", len(text), maxStatementBytes)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return nil, fault.Invalid.Errorf("the statement is not text in UTF-8")
	}
	body := strings.TrimPrefix(text, "\ufeff")
	prefix := ""
	if found := explainPrefix.FindStringSubmatch(body); found != nil {
		if prefix = found[0]; found[1] != "" {
			return nil, fault.Invalid.Errorf("only SELECT can be run, perhaps after EXPLAIN without ANALYZE")
		}
	}
	tree, err := e.syntaxTree(body[len(prefix):])
	if err != nil {
		return nil, err
	}
	p := &parsed{query: tree.child("node"), explain: prefix != "", parameters: parameterNames(tree)}
	columns := 0
	walk(p.query, func(n node) bool {
		if columns += len(n.list("select_list")); columns > maxColumns {
			err = fault.TooLarge.Errorf("the statement selects more than the limit of %d columns", maxColumns)
		}
		if name := strings.ToLower(n.text("function_name")); slices.Contains(refusedFunctions, name) {
			err = fault.Invalid.Errorf("the function %s is not available: statements have no access to settings, files or extensions", name)
		}
		if n.kind() == "SELECT_NODE" && err == nil {
			err = e.nameColumns(n)
			shortenQualifiers(n)
		}
		return err == nil
	})
	if err == nil {
		e.statements.Set(text, p)
	}
	return p, err
}

// syntaxTree parses exactly one SELECT, and runs nothing.
func (e *Engine) syntaxTree(text string) (node, error) {
	serialized, err := e.ask("SELECT json_serialize_sql($1::VARCHAR, skip_default := true)", text)
	if err != nil {
		return nil, err
	}
	var decoded map[string]any
	decoder := json.NewDecoder(strings.NewReader(serialized))
	decoder.UseNumber()
	if err := decoder.Decode(&decoded); err != nil {
		return nil, fault.Invalid.Errorf("the statement has a number that is out of range, or is nested too deeply")
	}
	answer := node(decoded).copy()
	statements := answer.list("statements")
	switch {
	case answer.text("error_type") == "not implemented":
		return nil, fault.Invalid.Errorf("only SELECT can be run, perhaps after EXPLAIN; a PIVOT must list its values with IN")
	case answer.has("error"):
		return nil, fault.Invalid.Errorf("%s", answer.text("error_message"))
	case len(statements) != 1:
		return nil, fault.Invalid.Errorf("give exactly one SELECT, not %d statements", len(statements))
	}
	return statements[0], nil
}

func parameterNames(tree node) []string {
	position := func(entry node) int {
		number, _ := entry["value"].(json.Number)
		index, _ := strconv.Atoi(number.String())
		return index
	}
	entries := tree.list("named_param_map")
	slices.SortFunc(entries, func(a, b node) int { return position(a) - position(b) })
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.text("key")
	}
	return names
}

// render turns a query back into text.
func (e *Engine) render(query node) (string, error) {
	serialized, err := json.Marshal(node{"error": false, "statements": items(node{"node": query})})
	if err != nil {
		return "", err
	}
	return e.ask("SELECT json_deserialize_sql($1::VARCHAR)", string(serialized))
}

func (e *Engine) renderExpression(expression node) (string, error) {
	text, err := e.render(selectValue(expression))
	return strings.TrimPrefix(text, "SELECT "), err
}

// nameColumns gives each computed column the name that DuckDB would, so that rewriting it changes no name.
func (e *Engine) nameColumns(query node) error {
	for _, item := range query.list("select_list") {
		expands := false
		walk(item, func(n node) bool {
			expands = expands || n.class() == "STAR"
			return !n.isQuery()
		})
		if item.alias() == "" && !expands && !ofClass("COLUMN_REF", "POSITIONAL_REFERENCE")(item) {
			name, err := e.renderExpression(item)
			if err != nil {
				return err
			}
			item["alias"] = name
		}
	}
	return nil
}

// shortenQualifiers gives each of a query's tables an alias, and uses that in names such as gfs.surface.t2m.
func shortenQualifiers(query node) {
	var tables []node
	walk(query["from_table"], func(n node) bool {
		if n.kind() == "BASE_TABLE" && n.alias() == "" {
			tables = append(tables, n)
		}
		return !n.isQuery()
	})
	for _, table := range tables {
		schema, name := table.text("schema_name"), table.text("table_name")
		table["alias"] = name
		if slices.ContainsFunc(tables, func(other node) bool {
			return strings.EqualFold(other.text("table_name"), name) && other.text("schema_name") != schema
		}) && schema != "" {
			table["alias"] = schema + "." + name
		}
		walk(query, func(n node) bool {
			if n["column_names"] == nil {
				return true
			}
			names := n.names()
			if len(names) == 4 && strings.EqualFold(names[0], statement.Catalog) {
				names = names[1:]
			}
			if len(names) == 3 && strings.EqualFold(names[0], schema) && strings.EqualFold(names[1], name) {
				n["column_names"] = items(table.alias(), names[2])
			}
			return false
		})
	}
}

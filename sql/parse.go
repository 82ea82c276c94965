package sql

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"isotach/fault"
	"isotach/internal/memo"
	"isotach/sql/statement"
)

const (
	// maxStatementBytes leaves room for a request with many thousands of points.
	maxStatementBytes = 1 << 20
	// maxColumns bounds the select lists of a statement together.
	maxColumns = 8192
	// maxTerms bounds the syntax tree. A literal counts as two.
	maxTerms = 1 << 17
	// termBytes is about the memory for a term, with the planner's copies of it.
	termBytes = 1 << 10
	// mostCachedBytes keeps one statement from pushing much else out of the cache.
	mostCachedBytes = 2 << 20
	// maxTreeBytes bounds the text that a tree may grow to, where parameters repeat or the planner rewrites it.
	maxTreeBytes = 32 << 20
)

var errTooManyTerms = fault.TooLarge.Errorf("the statement has more terms than a list of %d values; give many places to read", maxTerms/2)

// parsed is a statement as it was written. It is shared, and never changed.
type parsed struct {
	query   node
	explain bool
	terms   int
	// parameters has their names, in the order in which they are bound.
	parameters []string
}

type statementKey string

var explainPrefix = regexp.MustCompile(`(?is)^(?:\s|--[^\n]*\n|/\*.*?\*/)*explain\b(\s+analy[sz]e\b)?`)

// refusedFunctions show or change the database's settings, run SQL of their own, or hold a thread idle.
var refusedFunctions = []string{
	"current_setting", "getvariable", "get_block_size", "json_serialize_plan", "pg_sleep", "sleep_ms", "write_log",
}

// parse also reserves the memory for the tree.
func (s *session) parse(text string) (*parsed, error) {
	switch known, ok := memo.Get[*parsed](s.store.Memo(), statementKey(text)); {
	case s.Off:
		return nil, errOff
	case ok:
		return known, s.reserveTree(known.terms)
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
	p, err := s.syntaxTree(body[len(prefix):])
	if err != nil {
		return nil, err
	}
	p.explain = prefix != ""
	columns, nameBytes := 0, 0
	walk(p.query, func(n node) bool {
		if nameBytes += len(n.alias()); nameBytes > maxTreeBytes { // a subquery's column name repeats all names nested in it
			err = errTooManyTerms
		}
		if columns += len(n.list("select_list")); columns > maxColumns {
			err = fault.TooLarge.Errorf("the statement selects more than the limit of %d columns", maxColumns)
		}
		if name := strings.ToLower(n.text("function_name")); slices.Contains(refusedFunctions, name) {
			err = fault.Invalid.Errorf("the function %s is not available: statements have no access to settings, files or extensions", name)
		}
		if n.kind() == "SELECT_NODE" && err == nil {
			err = cmp.Or(s.ctx.Err(), s.nameColumns(n))
			shortenQualifiers(n)
		}
		return err == nil
	})
	if bytes := 2*len(text) + nameBytes + p.terms*termBytes; err == nil && bytes <= mostCachedBytes {
		s.store.Memo().Put(statementKey(text), p, bytes)
	}
	return p, err
}

// syntaxTree parses exactly one SELECT, and runs nothing.
func (s *session) syntaxTree(text string) (*parsed, error) {
	tokens := tokenize(text)
	if err := s.reserveTree(len(tokens)); err != nil {
		return nil, err
	}
	if plain := parsePlain(tokens); plain != nil {
		return plain, nil
	}
	s.release()
	return s.parseInDuckDB(text)
}

func (s *session) parseInDuckDB(text string) (*parsed, error) {
	serialized, err := s.ask("SELECT json_serialize_sql($1::VARCHAR, skip_default := true)", text)
	if err != nil {
		return nil, err
	}
	// Terms are counted by their "type" keys. CUBE expands to long lists of bare numbers, so commas are counted too.
	terms := max(strings.Count(serialized, `"type":`), (strings.Count(serialized, ",")-strings.Count(text, ","))/8)
	if err := s.reserveTree(terms); err != nil {
		return nil, err
	}
	var decoded map[string]any
	decoder := json.NewDecoder(strings.NewReader(serialized))
	decoder.UseNumber()
	if err := decoder.Decode(&decoded); err != nil {
		return nil, fault.Invalid.Errorf("the statement has a number that is out of range, or is nested too deeply")
	}
	answer := copyOf(decoded).(node)
	statements := answer.list("statements")
	switch {
	case answer.text("error_type") == "not implemented":
		return nil, fault.Invalid.Errorf("only SELECT can be run, perhaps after EXPLAIN; a PIVOT must list its values with IN")
	case answer.has("error"):
		return nil, fault.Invalid.Errorf("%s", answer.text("error_message"))
	case len(statements) != 1:
		return nil, fault.Invalid.Errorf("give exactly one SELECT, not %d statements", len(statements))
	}
	return &parsed{query: statements[0].child("node"), terms: terms, parameters: parameterNames(statements[0])}, nil
}

func parameterNames(tree node) []string {
	entries := tree.list("named_param_map")
	slices.SortFunc(entries, func(a, b node) int { return a.integer("value") - b.integer("value") })
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.text("key")
	}
	return names
}

// render turns a query back into text.
func (s *session) render(query node) (string, error) {
	if sizeOf(query) > maxTreeBytes {
		return "", errTooManyTerms
	}
	serialized, err := json.Marshal(node{"error": false, "statements": items(node{"node": query})})
	if err != nil {
		return "", err
	}
	return s.ask("SELECT json_deserialize_sql($1::VARCHAR)", string(serialized))
}

func (s *session) renderExpression(expression node) (string, error) {
	if text, ok := spell(expression); ok {
		return text, nil
	}
	text, err := s.render(selectValue(expression))
	return strings.TrimPrefix(text, "SELECT "), err
}

// nameColumns gives each computed column the name that DuckDB would, so that rewriting it changes no name.
func (s *session) nameColumns(query node) error {
	for _, item := range query.list("select_list") {
		expands := false
		walk(item, func(n node) bool {
			expands = expands || n.class() == "STAR"
			return !n.isQuery()
		})
		if item.alias() == "" && !expands && !ofClass("COLUMN_REF", "POSITIONAL_REFERENCE")(item) {
			name, err := s.renderExpression(item)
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

package sql

import (
	"encoding/json"
	"strconv"
	"strings"
)

// A plain statement is written with only the parts of SQL that the engine can answer alone. It is parsed here, so that
// it needs no worker. The tree is the one that DuckDB would give. Whatever else the text holds, mistakes included, makes
// this parser give up, and DuckDB's has the last word.

// mostPlainDepth bounds the nesting of queries and conditions.
const mostPlainDepth = 100

type plainParser struct {
	tokens []token
	depth  int
	gaveUp bool
	// style is how parameters are written: "?", "$1" or "$name". parameters has the place of each, by name.
	style      string
	parameters map[string]int
}

// parsePlain returns nil unless the tokens are a plain statement.
func parsePlain(tokens []token) *parsed {
	p, statement := &plainParser{tokens: tokens, parameters: map[string]int{}}, &parsed{terms: len(tokens)}
	if p.take("show", "tables") {
		statement.query = selectAll(node{"type": "SHOW_REF", "table_name": `"tables"`, "show_type": "SHOW_UNQUALIFIED"})
	} else {
		statement.query = p.query()
	}
	if p.take(";"); p.gaveUp || len(p.tokens) > 0 {
		return nil
	}
	statement.parameters = make([]string, len(p.parameters))
	for name, place := range p.parameters {
		if place >= len(p.parameters) { // some number is left out
			return nil
		}
		statement.parameters[place] = name
	}
	return statement
}

// require gives up unless something holds. No tokens are left then, so every rule soon returns.
func (p *plainParser) require(holds bool) {
	if !holds {
		p.tokens, p.gaveUp = nil, true
	}
}

// nest counts a level, until the result is called.
func (p *plainParser) nest() (leave func()) {
	p.depth++
	p.require(p.depth <= mostPlainDepth)
	return func() { p.depth-- }
}

func (p *plainParser) peek(ahead int) token {
	if ahead >= len(p.tokens) {
		return token{}
	}
	return p.tokens[ahead]
}

func (p *plainParser) next() token {
	next := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return next
}

// is reports whether a token is a certain keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, text)
}

// isLabel reports whether a token can be a name after AS or a dot, where no word is reserved.
func (t token) isLabel() bool { return t.kind == wordToken || t.kind == quotedToken && t.text != "" }

func (t token) isName() bool {
	return t.isLabel() && (t.kind == quotedToken || !keywords()[strings.ToLower(t.text)])
}

// take passes over some keywords and symbols, if they all come next.
func (p *plainParser) take(texts ...string) bool {
	for i, text := range texts {
		if !p.peek(i).is(text) {
			return false
		}
	}
	p.tokens = p.tokens[len(texts):]
	return true
}

func (p *plainParser) expect(texts ...string) { p.require(p.take(texts...)) }

func (p *plainParser) list(item func() node) []node {
	list := []node{item()}
	for p.take(",") {
		list = append(list, item())
	}
	return list
}

func (p *plainParser) name() string {
	p.require(p.peek(0).isName())
	return p.next().text
}

// dottedName reads a name of at most so many parts.
func (p *plainParser) dottedName(most int) []string {
	names := []string{p.name()}
	for len(names) < most && p.peek(1).isLabel() && p.take(".") {
		names = append(names, p.next().text)
	}
	return names
}

func (p *plainParser) query() node {
	defer p.nest()()
	q := selectAll(nil)
	if p.take("with") {
		q["cte_map"] = node{"map": items(p.commonTables()...)}
	}
	selects := p.take("select")
	if selects {
		q["select_list"] = items(p.list(p.item)...)
	}
	p.expect("from")
	if q["from_table"] = p.table(); !selects && p.take("select") {
		q["select_list"] = items(p.list(p.item)...)
	}
	if p.take("where") {
		q["where_clause"] = p.expression()
	}
	if p.take("group", "by") {
		p.groups(q)
	}
	if p.take("having") {
		q["having"] = p.expression()
	}
	if modifiers := p.modifiers(); modifiers != nil {
		q["modifiers"] = items(modifiers...)
	}
	return q
}

func (p *plainParser) commonTables() []node {
	seen := map[string]bool{}
	return p.list(func() node {
		name := p.name()
		p.require(!seen[strings.ToLower(name)] && !strings.EqualFold(name, "recursive"))
		seen[strings.ToLower(name)] = true
		p.expect("as", "(")
		return node{"key": name, "value": node{"query": p.subquery(), "materialized": "CTE_MATERIALIZE_DEFAULT"}}
	})
}

// subquery reads what follows an opening parenthesis.
func (p *plainParser) subquery() node {
	defer p.expect(")")
	return node{"node": p.query()}
}

func (p *plainParser) item() node {
	if p.take("*") {
		return starNode()
	}
	if p.peek(1).is(".") && p.peek(2).is("*") {
		star := starNode()
		star["relation_name"] = p.name()
		p.expect(".", "*")
		return star
	}
	item := p.expression()
	if next := p.peek(0); p.take("as") || next.kind == quotedToken || next.kind == wordToken && !isKeyword(next.text) {
		p.require(p.peek(0).isLabel())
		item["alias"] = p.next().text
	}
	return item
}

func (p *plainParser) table() (table node) {
	switch {
	case p.take("("):
		table = node{"type": "SUBQUERY", "subquery": p.subquery()}
	case p.take("read", "("):
		table = node{"type": "TABLE_FUNCTION", "function": callNode("read", p.operand())}
		p.expect(")")
	default:
		table = node{"type": "BASE_TABLE"}
		keys := []string{"catalog_name", "schema_name", "table_name"}
		names := p.dottedName(len(keys))
		for i, name := range names {
			table[keys[len(keys)-len(names)+i]] = name
		}
	}
	if p.take("as") || p.peek(0).isName() {
		table["alias"] = p.name()
	}
	return table
}

func (p *plainParser) groups(q node) {
	if p.take("all") {
		q["aggregate_handling"] = "FORCE_AGGREGATES"
		return
	}
	var keys, set []any
	seen := map[string]bool{}
	for _, key := range p.list(p.operand) {
		p.require(key.class() == "COLUMN_REF" || key.constantType() == "INTEGER")
		if text, _ := spell(key); !seen[strings.ToLower(text)] {
			seen[strings.ToLower(text)] = true
			keys, set = append(keys, key), append(set, json.Number(strconv.Itoa(len(set))))
		}
	}
	q["group_expressions"], q["group_sets"] = keys, []any{set}
}

func (p *plainParser) modifiers() (modifiers []node) {
	if p.take("order", "by") {
		modifiers = append(modifiers, node{"type": "ORDER_MODIFIER", "orders": items(p.list(p.sortKey)...)})
	}
	limit := node{"type": "LIMIT_MODIFIER"}
	for _, key := range []string{"limit", "offset", "limit"} { // in either order
		if limit[key] == nil && p.take(key) {
			limit[key] = p.operand()
		}
	}
	if len(limit) > 1 {
		modifiers = append(modifiers, limit)
	}
	return modifiers
}

func (p *plainParser) sortKey() node {
	key := node{"type": "ORDER_DEFAULT", "null_order": "ORDER_DEFAULT", "expression": p.operand()}
	if p.take("asc") {
		key["type"] = "ASCENDING"
	} else if p.take("desc") {
		key["type"] = "DESCENDING"
	}
	if p.take("nulls", "first") {
		key["null_order"] = "NULLS FIRST"
	} else if p.take("nulls", "last") {
		key["null_order"] = "NULLS LAST"
	}
	return key
}

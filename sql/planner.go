package sql

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/sql/duck"
)

// maxScans bounds the tables of a statement, each of which reads ahead into memory of its own.
const maxScans = 256

var errTooManyScans = fault.TooLarge.Errorf("the statement names tables more often than the limit of %d times", maxScans)

// mostInlinedConditions bounds the conditions of a common table expression that is inlined, as each use copies them.
const mostInlinedConditions = 64

// planner takes from a query what the engine can do, and rewrites the rest in place for DuckDB.
type planner struct {
	*session
	// scans are the tables of the rewritten query.
	scans []*scan
	// sources counts the tables and requests that have been looked up, whether or not they are read.
	sources int
}

// scope is the common table expressions that a query can see, innermost first.
type scope struct {
	name string
	// relation is nil if DuckDB works it out. Otherwise each use gets a copy, with conditions of its own.
	relation *relation
	outer    *scope
}

func (s *scope) find(name string) *scope {
	for s != nil && !strings.EqualFold(s.name, name) {
		s = s.outer
	}
	return s
}

// inlined returns the scope for a subquery that is run on its own. It ends before the first common table expression that
// only DuckDB can work out.
func (s *scope) inlined() *scope {
	if s == nil || s.relation == nil {
		return nil
	}
	return &scope{s.name, s.relation, s.outer.inlined()}
}

// query returns a relation if the engine can give all of a query. Otherwise it leaves the query ready for DuckDB.
func (p *planner) query(q node, outer *scope) (*relation, error) {
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	visible, err := p.commonTables(q, outer)
	switch {
	case err != nil:
		return nil, err
	case q.kind() == "SELECT_NODE":
		return p.selection(q, visible)
	case q.kind() == "RECURSIVE_CTE_NODE":
		if err := p.nested(q, visible, "cte_map", "right"); err != nil {
			return nil, err
		}
		return nil, p.settle(q.child("right"), &scope{name: q.text("cte_name"), outer: visible})
	}
	return nil, p.nested(q, visible, "cte_map")
}

func (p *planner) commonTables(q node, visible *scope) (*scope, error) {
	var kept []node
	for _, entry := range q.child("cte_map").list("map") {
		definition := entry.child("value")
		body := definition.child("query").child("node")
		r, err := p.query(body, visible)
		if r != nil && (definition.has("aliases") || len(r.where)+len(r.taken) > 2*mostInlinedConditions) {
			r, err = nil, p.substitute(body, r)
		}
		if err != nil {
			return nil, err
		}
		if visible = (&scope{entry.text("key"), r, visible}); r == nil {
			kept = append(kept, entry)
		}
	}
	q["cte_map"] = node{"map": items(kept...)}
	return visible, nil
}

// settle makes a query ready for DuckDB.
func (p *planner) settle(q node, visible *scope) error {
	r, err := p.query(q, visible)
	if r == nil || err != nil {
		return err
	}
	return p.substitute(q, r)
}

func (p *planner) substitute(q node, r *relation) error {
	from := node{}
	q.become(selectAll(from))
	return p.hand(&reference{*r, from})
}

// hand replaces a table reference with a call of duck.ScanFunction, through which DuckDB reads the relation.
func (p *planner) hand(r *reference) error {
	if len(p.scans) == maxScans {
		return errTooManyScans
	}
	opened, err := p.open(r.relation)
	if err != nil {
		return err
	}
	call := node{"type": "TABLE_FUNCTION", "function": callNode(duck.ScanFunction, integerNode(len(p.scans)))}
	call["alias"] = "table " + strconv.Itoa(len(p.scans)) // unless it has one
	for _, key := range []string{"sample", "column_name_alias"} {
		if r.node.has(key) {
			call[key] = r.node[key]
		}
	}
	r.node.become(call)
	p.scans = append(p.scans, opened)
	return nil
}

// nested settles the queries within a node, apart from those under some keys.
func (p *planner) nested(n node, visible *scope, skipped ...string) (err error) {
	for _, key := range slices.Sorted(maps.Keys(n)) {
		if slices.Contains(skipped, key) {
			continue
		}
		walk(n[key], func(inner node) bool {
			if err != nil || !inner.isQuery() {
				return err == nil
			}
			err = p.settle(inner, visible)
			return false
		})
	}
	return err
}

func (p *planner) selection(q node, visible *scope) (*relation, error) {
	from, where := q.child("from_table"), conjuncts(q.child("where_clause"))
	// A sample is drawn before WHERE applies.
	pushes := !p.NoPushdown && !q.has("sample")
	var hints []node
	if pushes && from.kind() == "JOIN" {
		hints = where
	}
	references, err := p.from(from, hints, visible)
	if err != nil {
		return nil, err
	}
	if pushes && len(references) == 1 && from.kind() != "JOIN" && from.kind() != "PIVOT" && references[0].isPlain() {
		table := references[0]
		q.setCondition("where_clause", p.push(table, where, visible))
		if summarised, err := p.summarise(q, table); err != nil {
			return nil, err
		} else if summarised {
			q.setCondition("where_clause", p.push(table, conjuncts(q.child("where_clause")), visible))
		}
		if r := p.projection(q, table); r != nil {
			return r, nil
		}
	}
	for _, table := range references {
		if err := p.hand(table); err != nil {
			return nil, err
		}
	}
	return nil, p.nested(q, visible, "cte_map", "from_table")
}

// push narrows a table by conditions, and returns those that DuckDB must still test.
func (p *planner) push(table *reference, conditions []node, visible *scope) (left []node) {
	t := translator{p, table, visible}
	table.where, table.taken = slices.Clip(table.where), slices.Clip(table.taken) // they may be a common table's
	for _, condition := range conditions {
		if table.pushIDs(condition) {
			table.note("filter", condition)
			continue
		}
		c, exact := t.translate(condition, true)
		if table.where = append(table.where, c.Conjuncts()...); exact {
			table.note("filter", condition)
			continue
		}
		if left = append(left, condition); len(c.Columns()) > 0 {
			table.note("narrow by", condition)
		}
	}
	return left
}

// projection returns the relation of a query that only picks, renames, sorts a few rows and limits, or else nil.
func (p *planner) projection(q node, table *reference) *relation {
	if q.has("where_clause") || q.has("having") || q.has("qualify") || isGrouped(q) {
		return nil
	}
	r := table.relation
	r.outputs = nil
	for _, item := range q.list("select_list") {
		if out, ok := table.resolve(item); ok {
			r.outputs = append(r.outputs, output{cmp.Or(item.alias(), out.name), out.column})
		} else if isEveryColumn(item, table) && len(r.outputs) <= maxColumns {
			r.outputs = append(r.outputs, table.outputs...)
		} else {
			return nil
		}
	}
	// DuckDB has its own ways with names that repeat.
	names := make(map[string]bool, len(r.outputs))
	for _, out := range r.outputs {
		names[strings.ToLower(out.name)] = true
	}
	if len(names) < len(r.outputs) {
		return nil
	}
	for _, modifier := range q.list("modifiers") {
		if modifier.kind() == "ORDER_MODIFIER" {
			if r.order = orderOf(modifier, &reference{relation: r}, table); r.order == nil || !p.isSmall(r) {
				return nil
			}
		} else if r.limit = limitOf(modifier); r.limit == nil {
			return nil
		}
	}
	return &r
}

func (p *planner) isSmall(r relation) bool {
	opened, err := p.open(r)
	return err == nil && opened.Rows() <= mostSortedValues/int64(len(r.outputs)+len(r.order))
}

func isGrouped(q node) bool {
	return q.has("group_sets") || q.text("aggregate_handling") != "STANDARD_HANDLING"
}

func isEveryColumn(item node, table *reference) bool {
	for key := range item {
		if key != "class" && key != "type" && key != "relation_name" && item.has(key) {
			return false
		}
	}
	return item.class() == "STAR" && (!item.has("relation_name") || strings.EqualFold(item.text("relation_name"), table.node.alias()))
}

// limitOf returns nil unless a modifier is a LIMIT or OFFSET of plain numbers.
func limitOf(modifier node) *limit {
	const most = 1 << 53
	count := func(key string, otherwise int64) int64 {
		if !modifier.has(key) {
			return otherwise
		}
		if value, _, ok := modifier.child(key).number(); ok && value < most && value == math.Trunc(value) {
			return int64(value)
		}
		return -1
	}
	if l := (limit{count("offset", 0), count("limit", most)}); modifier.kind() == "LIMIT_MODIFIER" && l.skip >= 0 && l.rows >= 0 {
		return &l
	}
	return nil
}

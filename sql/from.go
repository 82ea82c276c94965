package sql

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/sql/statement"
)

// tableFunctions are those of DuckDB's that a statement may call. The others reach files or settings.
var tableFunctions = []string{"range", "generate_series", "unnest", "json_each", "json_tree"}

// errUnbound means that the tables of a statement are not known without its parameters.
var errUnbound = errors.New("the request is a parameter")

// from returns the relations of a FROM clause, narrowed by conditions that every row of it has to meet.
// It makes the rest of the clause ready for DuckDB.
func (p *planner) from(ref node, conditions []node, visible *scope) ([]*reference, error) {
	if ref.has("sample") {
		conditions = nil
	}
	switch ref.kind() {
	case "JOIN":
		return p.join(ref, conditions, visible)
	case "PIVOT":
		references, err := p.from(ref.child("source"), nil, visible)
		if err != nil {
			return nil, err
		}
		return references, p.nested(ref, visible, "source")
	}
	r, err := p.relationOf(ref, visible)
	if r == nil || err != nil {
		return nil, err
	}
	table := &reference{*r, ref}
	if table.isPlain() {
		p.push(table, conditions, visible)
	}
	return []*reference{table}, nil
}

func (p *planner) join(ref node, conditions []node, visible *scope) (references []*reference, err error) {
	// An outer join's preserved side is narrowed by the conditions from above, and its other side by the ON clause.
	var sides [2][]node
	own := conjuncts(ref.child("condition"))
	if !p.NoPushdown && slices.Contains([]string{"REGULAR", "NATURAL", "CROSS"}, ref.text("ref_type")) {
		switch ref.text("join_type") {
		case "INNER":
			sides = [2][]node{slices.Concat(conditions, own), slices.Concat(conditions, own)}
		case "LEFT", "SEMI", "ANTI":
			sides = [2][]node{conditions, own}
		case "RIGHT":
			sides = [2][]node{own, conditions}
		}
	}
	for i, side := range []string{"left", "right"} {
		found, err := p.from(ref.child(side), sides[i], visible)
		if err != nil {
			return nil, err
		}
		references = append(references, found...)
	}
	return references, p.nested(ref, visible, "left", "right")
}

// relationOf returns nil for a table reference that is DuckDB's to work out.
func (p *planner) relationOf(ref node, visible *scope) (*relation, error) {
	switch ref.kind() {
	case "BASE_TABLE":
		if common := visible.find(ref.text("table_name")); common != nil && !ref.has("schema_name") {
			return common.relation, nil
		}
		return p.asRelation(p.table(ref))
	case "SUBQUERY":
		return p.query(ref.child("subquery").child("node"), visible)
	case "TABLE_FUNCTION":
		name := strings.ToLower(ref.child("function").text("function_name"))
		if name == "read" {
			return p.asRelation(p.read(ref))
		}
		if !slices.Contains(tableFunctions, name) {
			return nil, fault.Invalid.Errorf("the table function %s is not available, since statements have no access to files, extensions or settings; "+
				"there are read, %s", name, strings.Join(tableFunctions, ", "))
		}
	case "SHOW_REF":
		if ref.has("query") {
			break
		}
		if !slices.Contains([]string{`"tables"`, "__show_tables_expanded"}, strings.ToLower(ref.text("table_name"))) {
			return nil, fault.Invalid.Errorf("only SHOW TABLES, and DESCRIBE or SUMMARIZE of DATASET.TABLE or of a query, can be run")
		}
		return p.asRelation(p.information("tables"))
	case "EMPTY", "EXPRESSION_LIST":
	default:
		return nil, fault.Unsupported.Errorf("a table of the kind %s is not supported", ref.kind())
	}
	return nil, p.nested(ref, visible)
}

func (p *planner) asRelation(from source, err error) (*relation, error) {
	if err != nil {
		return nil, err
	}
	if p.sources++; p.sources > maxScans {
		return nil, errTooManyScans
	}
	return newRelation(from), nil
}

func (p *planner) read(ref node) (source, error) {
	arguments := ref.child("function").list("children")
	if contains(ref, ofClass("PARAMETER")) {
		return nil, errUnbound
	}
	if len(arguments) == 1 && ref.text("with_ordinality") != "WITH_ORDINALITY" {
		if text, ok := arguments[0].string(); ok {
			if ref.alias() == "" {
				ref["alias"] = "read"
			}
			return p.newRequestSource(text)
		}
	}
	return nil, fault.Invalid.Errorf(`read takes one request, as a string or a parameter: read('{"dataset": "gfs", "variables": "t2m"}')`)
}

func (s *session) table(ref node) (source, error) {
	catalog, schema, name := ref.text("catalog_name"), ref.text("schema_name"), ref.text("table_name")
	switch {
	case catalog != "" && !strings.EqualFold(catalog, statement.Catalog):
		return nil, fault.NotFound.Errorf(`there is no catalogue %q, only %s; quote a dataset's name if it has a dot: "%s.%s".%s`,
			catalog, statement.Catalog, catalog, schema, name)
	case ref.has("at_clause"):
		return nil, fault.Unsupported.Errorf("AT is not supported; read takes the keys as_of and snapshot")
	case strings.EqualFold(schema, informationSchema):
		return s.information(name)
	case schema == "":
		return nil, fault.NotFound.Errorf("there is no table %q: write DATASET.TABLE, as in gfs.surface; SHOW TABLES lists them", name)
	}
	dataset, err := s.dataset(schema)
	if kind := fault.KindOf(err); kind == fault.NotFound || kind == fault.Invalid || kind == fault.Forbidden || kind == fault.Unauthenticated {
		// Names in SQL ignore case, and those of datasets do not.
		if all, _ := s.store.Datasets(s.ctx); find(all, schema, strings.Clone) >= 0 {
			dataset, err = s.dataset(all[find(all, schema, strings.Clone)])
		}
	}
	if err != nil {
		return nil, err
	}
	if i := find(dataset, name, func(t namedTable) string { return t.title }); i >= 0 {
		return dataset[i].source, nil
	}
	names := make([]string, len(dataset))
	for i, t := range dataset {
		names[i] = t.title
	}
	return nil, fault.NotFound.Errorf("dataset %q has no table %q; it has %s", schema, name, cmp.Or(strings.Join(names, ", "), "none"))
}

// find returns the index of the item of that name, or of the only one that differs from it in case, or -1.
func find[T any](all []T, name string, nameOf func(T) string) int {
	found, alike := -1, 0
	for i, item := range all {
		if nameOf(item) == name {
			return i
		}
		if strings.EqualFold(nameOf(item), name) {
			found, alike = i, alike+1
		}
	}
	if alike > 1 {
		return -1
	}
	return found
}

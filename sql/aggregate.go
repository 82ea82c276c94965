package sql

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/sql/tables"
)

// groupedClauses are those of a query that are worked out after grouping.
var groupedClauses = []string{"select_list", "having", "modifiers"}

// summarise rewrites an aggregating query to read a summary of its table, with one row for each plane or for each group
// of members, if that gives the same answer. It reports whether it did.
func (p *planner) summarise(q node, table *reference) (bool, error) {
	from, isTable := table.source.(*tableSource)
	if !isTable || from.IsSummary() || q.has("qualify") || !mayAggregate(q) {
		return false, nil
	}
	selection, err := from.Select(p.ctx, table.where)
	if err != nil {
		return false, err
	}
	for _, attempt := range []func(*summary) bool{(*summary).perPlane, (*summary).acrossMembers} {
		s := &summary{planner: p, query: q.copy(), table: *table, selection: selection}
		s.table.taken = slices.Clip(table.taken)
		if attempt(s) {
			s.query["from_table"], table.relation = table.node, s.table.relation
			q.become(s.query)
			return true, nil
		}
	}
	return false, nil
}

func mayAggregate(q node) bool {
	return isGrouped(q) || isDistinct(q) || contains(q["select_list"], func(n node) bool { return countsRows(n) || ignoresRepeats(n) })
}

func isDistinct(q node) bool {
	return slices.ContainsFunc(q.list("modifiers"), func(modifier node) bool { return modifier.kind() == "DISTINCT_MODIFIER" })
}

// summary is an attempt to rewrite a query. It works on copies.
type summary struct {
	*planner
	query     node
	table     reference
	selection *tables.Selection
}

// isPlainCall reports whether an expression calls one of some functions, without FILTER, ORDER BY and the like.
func isPlainCall(n node, names ...string) bool {
	return n.class() == "FUNCTION" && slices.Contains(names, strings.ToLower(n.text("function_name"))) &&
		!n.has("filter") && !n.has("export_state") && (!n.has("schema") || n.text("schema") == "main") && !n.child("order_bys").has("orders")
}

func countsRows(n node) bool {
	arguments := n.list("children")
	return !n.has("distinct") && (isPlainCall(n, "count_star", "count") && len(arguments) == 0 ||
		isPlainCall(n, "count") && len(arguments) == 1 && arguments[0].constantType() == "INTEGER")
}

func ignoresRepeats(n node) bool {
	return isPlainCall(n, "min", "max") && len(n.list("children")) == 1 || isPlainCall(n, "count") && n.has("distinct")
}

// fits reports whether the clauses use only allowed columns, scalar functions, and calls that take accepts. The arguments
// of an accepted call are checked too if take returns below.
func (s *summary) fits(clauses []string, allowed func(column int) bool, take func(call node) (taken, below bool)) bool {
	var others []node
	fits := true
	for _, clause := range clauses {
		walk(s.query[clause], func(n node) bool {
			switch n.class() {
			case "":
				// A bare name in ORDER BY means a column of the result before one of the table, and then needs no check.
				return fits && s.item(n.child("expression")) == nil
			case "FUNCTION":
				taken, below := take(n)
				if !taken {
					others = append(others, n)
				}
				return !taken || below
			case "COLUMN_REF":
				out, isColumn := s.table.resolve(n)
				// In HAVING, an alias of the result wins over an ungrouped column of the same name.
				isResult := s.item(n) != nil && (!isColumn || clause == "having")
				fits = fits && (isColumn && allowed(out.column) || isResult)
			case "STAR":
				fits = fits && clause == "modifiers" && !n.has("expr") // ORDER BY ALL
			case "WINDOW", "SUBQUERY", "LAMBDA", "POSITIONAL_REFERENCE":
				fits = false
			}
			return fits
		})
	}
	return fits && !slices.ContainsFunc(others, func(call node) bool { return s.kindOf(call) != scalar })
}

// item returns the item of the select list that a name stands for, or nil.
func (s *summary) item(n node) node {
	for _, item := range s.query.list("select_list") {
		if names := n.names(); len(names) == 1 && strings.EqualFold(item.alias(), names[0]) {
			return item
		}
	}
	return nil
}

// use makes the query read the summary t. The query sees the allowed columns of the table, and those that t adds.
func (s *summary) use(t *tables.Table, allowed func(column int) bool) *tableSource {
	from := newTableSource(t)
	s.table.source, s.table.order = from, nil
	s.table.outputs = slices.DeleteFunc(slices.Clone(s.table.outputs), func(out output) bool { return !allowed(out.column) })
	for column := len(s.selection.Columns); column < len(t.Columns); column++ {
		s.table.outputs = append(s.table.outputs, output{t.Columns[column].Name, column})
	}
	return from
}

// perPlane rewrites a query for counts, extremes or distinct values of run, member, level, lead and the like. These are
// the same in all cells of a plane, so the catalogue can answer.
func (s *summary) perPlane() bool {
	var counts []node
	ofPlane := func(column int) bool { return s.selection.Columns[column].Role <= tables.Period }
	clauses := append([]string{"where_clause", "group_expressions"}, groupedClauses...)
	fits := s.fits(clauses, ofPlane, func(call node) (taken, below bool) {
		if countsRows(call) {
			counts = append(counts, call)
			return true, false
		}
		// Inside an aggregate, a name means the table's column even if the result has such an alias.
		return ignoresRepeats(call) && !contains(call, func(n node) bool {
			out, isColumn := s.table.resolve(n)
			return isColumn && !ofPlane(out.column)
		}), true
	})
	t := s.selection.PerPlane()
	if !fits || t == nil {
		return false
	}
	s.use(t, ofPlane).perPlane = true
	for _, call := range counts {
		total := callNode("sum", columnNode(t.Columns[len(t.Columns)-1].Name))
		call.become(castNode(operatorNode("OPERATOR_COALESCE", total, integerNode(0)), "BIGINT"))
	}
	return true
}

// acrossMembers rewrites a GROUP BY whose groups are the members at one place and time, so that the engine computes its
// aggregates as ensemble statistics.
func (s *summary) acrossMembers() bool {
	keys := s.keys()
	if len(keys) == 0 || s.query.has("where_clause") {
		return false
	}
	var calls []node
	var aggregates []tables.Aggregate
	isKey := func(column int) bool { return slices.Contains(keys, column) }
	if !s.fits(groupedClauses, isKey, func(call node) (taken, below bool) {
		aggregate, ok := s.aggregateOf(call)
		if ok {
			calls, aggregates = append(calls, call), append(aggregates, aggregate)
		}
		return ok, false
	}) {
		return false
	}
	t := s.selection.Pooled(keys, aggregates)
	if t == nil {
		return false
	}
	s.use(t, isKey)
	for i, call := range calls {
		s.table.note("across members", call)
		call.become(columnNode(t.Columns[len(s.selection.Columns)+i].Name))
	}
	s.query.setCondition("where_clause", conjuncts(s.query.child("having")))
	for _, clause := range []string{"having", "group_expressions", "group_sets"} {
		delete(s.query, clause)
	}
	s.query["aggregate_handling"] = "STANDARD_HANDLING"
	return true
}

// keys returns the columns that the query groups by, or none if it groups by anything else.
func (s *summary) keys() (columns []int) {
	results, groups := s.query.list("select_list"), s.query.list("group_expressions")
	if sets := listOf[[]any](s.query, "group_sets"); len(sets) > 1 || len(sets) == 1 && len(sets[0]) != len(groups) {
		return nil
	}
	if s.query.text("aggregate_handling") == "FORCE_AGGREGATES" {
		// GROUP BY ALL. An item that computes from a key is a further key, which splits no group.
		groups = slices.DeleteFunc(slices.Clone(results), func(item node) bool { return item.class() != "COLUMN_REF" })
	}
	for _, group := range groups {
		out, ok := s.table.resolve(group)
		if position, isPosition := group.position(len(results)); isPosition {
			out, ok = s.table.resolve(results[position])
		} else if !ok {
			out, ok = s.table.resolve(s.item(group))
		}
		if !ok {
			return nil
		}
		columns = append(columns, out.column)
	}
	return columns
}

// statistics has the engine's counterpart of each aggregate function of one variable, and the type of SQL's result.
var statistics = map[string]tables.Aggregate{
	"avg":         {Statistic: "mean", Type: arrow.PrimitiveTypes.Float64},
	"mean":        {Statistic: "mean", Type: arrow.PrimitiveTypes.Float64},
	"stddev":      {Statistic: "std", Type: arrow.PrimitiveTypes.Float64},
	"stddev_samp": {Statistic: "std", Type: arrow.PrimitiveTypes.Float64},
	"stddev_pop":  {Statistic: "std_pop", Type: arrow.PrimitiveTypes.Float64},
	"min":         {Statistic: "min", Type: arrow.PrimitiveTypes.Float32},
	"max":         {Statistic: "max", Type: arrow.PrimitiveTypes.Float32},
	"median":      {Statistic: "q50%", Type: arrow.PrimitiveTypes.Float32},
	"count":       {Statistic: "count", Type: arrow.PrimitiveTypes.Int64},
}

func (s *summary) aggregateOf(call node) (aggregate tables.Aggregate, ok bool) {
	if countsRows(call) {
		return tables.Aggregate{Column: -1, Type: arrow.PrimitiveTypes.Int64}, true
	}
	name, arguments := strings.ToLower(call.text("function_name")), call.list("children")
	if !isPlainCall(call, name) || call.has("distinct") || len(arguments) == 0 {
		return aggregate, false
	}
	subject := arguments[0]
	aggregate, ok = statistics[name]
	switch {
	case name == "quantile_cont" && len(arguments) == 2:
		fraction, _, isNumber := arguments[1].number()
		aggregate = tables.Aggregate{Statistic: quantileOf(fraction), Type: arrow.PrimitiveTypes.Float32}
		ok = isNumber && 0 <= fraction && fraction <= 1
	case len(arguments) > 1:
		ok = false
	case aggregate.Statistic == "mean" && subject.class() == "CAST":
		subject, aggregate.Statistic, ok = probabilityOf(subject)
	}
	out, isColumn := s.table.resolve(subject)
	aggregate.Column = out.column
	return aggregate, ok && isColumn
}

func quantileOf(fraction float64) string {
	return "q" + formatPlain(math.Round(fraction*1e14)/1e12) + "%" // 0.07 is 7, not 7.000000000000001
}

func formatPlain(number float64) string { return strconv.FormatFloat(number+0, 'f', -1, 64) }

var probabilities = map[order]string{{less: true}: "p<", {less: true, equal: true}: "p<=", {greater: true}: "p>", {equal: true, greater: true}: "p>="}

// probabilityOf reads a comparison that is cast to a number, such as (t2m < 273.15)::INTEGER.
func probabilityOf(cast node) (subject node, statistic string, ok bool) {
	comparison := cast.child("child")
	subject, threshold, o := comparison.child("left"), comparison.child("right"), orders[comparison.kind()]
	if subject.class() == "CONSTANT" {
		subject, threshold, o = threshold, subject, o.mirrored()
	}
	value, _, isNumber := threshold.number()
	numeric := slices.Contains([]string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE"}, cast.child("cast_type").text("id"))
	return subject, probabilities[o] + formatPlain(value), numeric && isNumber && probabilities[o] != "" && math.Abs(value) <= math.MaxFloat32
}

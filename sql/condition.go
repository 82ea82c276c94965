package sql

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/sql/filter"
	"isotach/sql/statement"
)

// translator turns SQL's conditions on a table into the engine's.
type translator struct {
	*planner
	table *reference
	scope *scope
}

// always stands for a condition that only DuckDB can test, and never for one that no row meets.
var always, never = filter.All(), filter.Some()

// translate returns a condition that holds for every row in which the expression has the value wanted. Null counts as
// neither true nor false. If exact is set, the condition holds for no other row.
func (t *translator) translate(n node, wanted bool) (c filter.Condition, exact bool) {
	children := n.list("children")
	switch n.kind() {
	case "CONJUNCTION_AND", "CONJUNCTION_OR":
		return t.combine(children, n.kind() == "CONJUNCTION_AND", wanted)
	case "OPERATOR_NOT":
		return t.translate(children[0], !wanted)
	case "COMPARE_BETWEEN":
		low, lowExact := t.compare(n.child("input"), "COMPARE_GREATERTHANOREQUALTO", n.child("lower"), wanted)
		high, highExact := t.compare(n.child("input"), "COMPARE_LESSTHANOREQUALTO", n.child("upper"), wanted)
		if !lowExact || !highExact {
			return always, false // DuckDB casts both ends to one type, which is not known here
		}
		return join(wanted, low, high), true
	case "COMPARE_IN", "COMPARE_NOT_IN":
		return t.among(children[0], children[1:], wanted == (n.kind() == "COMPARE_IN"))
	case "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL":
		column, ok := t.numeric(children[0])
		switch {
		case !ok:
			return always, false
		case wanted == (n.kind() == "OPERATOR_IS_NULL"):
			return filter.Null(column), true
		}
		return filter.Between(column, math.Inf(-1), math.Inf(1)), true
	}
	if _, ordered := orders[n.kind()]; ordered {
		return t.compare(n.child("left"), n.kind(), n.child("right"), wanted)
	}
	if text, _ := n.child("child").string(); n.child("cast_type").text("id") == "BOOLEAN" && (text == "t" || text == "f") {
		return constantly((text == "t") == wanted), true
	}
	return always, false
}

func constantly(holds bool) filter.Condition {
	if holds {
		return always
	}
	return never
}

func join(all bool, parts ...filter.Condition) filter.Condition {
	if all {
		return filter.All(parts...)
	}
	return filter.Some(parts...)
}

func (t *translator) combine(children []node, and, wanted bool) (filter.Condition, bool) {
	parts, exact := make([]filter.Condition, len(children)), true
	for i, child := range children {
		var also bool
		parts[i], also = t.translate(child, wanted)
		exact = exact && also
	}
	return join(and == wanted, parts...), exact
}

// order describes a comparison operator by the outcomes that make it true: <= is {less, equal}.
type order struct{ less, equal, greater bool }

var orders = map[string]order{
	"COMPARE_EQUAL":                {equal: true},
	"COMPARE_NOTEQUAL":             {less: true, greater: true},
	"COMPARE_LESSTHAN":             {less: true},
	"COMPARE_LESSTHANOREQUALTO":    {less: true, equal: true},
	"COMPARE_GREATERTHAN":          {greater: true},
	"COMPARE_GREATERTHANOREQUALTO": {equal: true, greater: true},
}

func (o order) mirrored() order { return order{o.greater, o.equal, o.less} }

func (o order) negated() order { return order{!o.less, !o.equal, !o.greater} }

func (t *translator) compare(left node, operator string, right node, wanted bool) (filter.Condition, bool) {
	o := orders[operator]
	if !wanted {
		o = o.negated()
	}
	if left.constantType() == "INTEGER" && right.constantType() == "INTEGER" { // such as 1 = 0
		a, _, _ := left.number()
		b, _, _ := right.number()
		return constantly(a < b && o.less || a == b && o.equal || a > b && o.greater), true
	}
	column, ok := t.numeric(left)
	if !ok {
		column, ok = t.numeric(right)
		right, o = left, o.mirrored()
	}
	if !ok {
		return always, false
	}
	value, ok := t.value(right, column)
	switch {
	case !ok:
		return always, false
	case math.IsNaN(value):
		return never, true
	}
	return o.condition(column, value), true
}

// condition holds where a column compares with a value in one of these ways.
func (o order) condition(column int, value float64) filter.Condition {
	if o.less && o.greater {
		return filter.Outside(column, value)
	}
	end := func(open bool, towards int) float64 {
		switch {
		case open:
			return math.Inf(towards)
		case o.equal:
			return value
		}
		return math.Nextafter(value, math.Inf(-towards))
	}
	return filter.Between(column, end(o.less, -1), end(o.greater, 1))
}

func (t *translator) among(subject node, list []node, wanted bool) (filter.Condition, bool) {
	if wanted && isPlainCall(subject, "row") {
		return t.amongRows(subject.list("children"), list)
	}
	column, ok := t.numeric(subject)
	values := make([]float64, len(list))
	for i := 0; ok && i < len(list); i++ {
		values[i], ok = t.value(list[i], column)
	}
	switch {
	case !ok:
		return always, false
	case wanted:
		return filter.Among(column, slices.DeleteFunc(values, math.IsNaN)...), true
	case slices.ContainsFunc(values, math.IsNaN):
		return never, true
	}
	return filter.Outside(column, values...), true
}

// amongRows translates a condition such as (lat, lon) IN ((30, 114), (51.5, 0)). DuckDB is left to test it too.
func (t *translator) amongRows(subjects, list []node) (filter.Condition, bool) {
	rows := make([]filter.Condition, len(list))
	for i, row := range list {
		literals := row.list("children")
		if !isPlainCall(row, "row") || len(literals) != len(subjects) {
			return always, false
		}
		var parts []filter.Condition
		for k, literal := range literals {
			// Within a row, DuckDB rounds no threshold, and takes null for equal to null.
			value, plain, isNumber := literal.number()
			column, ok := t.numeric(subjects[k])
			if ok && isNumber && (plain || literal.constantType() == "DOUBLE") && t.table.source.fields()[column].Type.ID() == arrow.FLOAT64 {
				parts = append(parts, filter.Among(column, value))
			}
		}
		rows[i] = filter.All(parts...)
	}
	return filter.Some(rows...), false
}

// numeric returns the column of the source that an expression names, unless it is text.
func (t *translator) numeric(n node) (column int, ok bool) {
	out, ok := t.table.resolve(n)
	return out.column, ok && t.table.source.fields()[out.column].Type.ID() != arrow.STRING
}

// value returns a constant expression as a number to compare with a column, or NaN for null.
func (t *translator) value(n node, column int) (float64, bool) {
	kind := t.table.source.fields()[column].Type.ID()
	value, ok := literalValue(n, kind)
	// Only literals are rounded to float32, so other thresholds stay with DuckDB.
	if ok || kind == arrow.FLOAT32 {
		return value, ok
	}
	if folded := t.fold(n); folded != nil {
		return literalValue(folded, kind)
	}
	return 0, false
}

func literalValue(n node, beside arrow.Type) (float64, bool) {
	if n.isNull() {
		return math.NaN(), true
	}
	if beside == arrow.TIMESTAMP {
		return n.seconds()
	}
	value, _, ok := n.number()
	if beside == arrow.FLOAT32 {
		value = asFloat32(value)
	}
	return value, ok
}

const (
	// mostFolds bounds the small queries that planning one statement may run.
	mostFolds = 32
	// mostFoldedBytes bounds the size of each such query, since a nested one is copied once for each level.
	mostFoldedBytes = 256 << 10
)

// fold has DuckDB work out an expression that is the same for all rows, such as now() - INTERVAL 1 DAY or
// (SELECT max(run) FROM gfs.surface), if that takes no values from the store. It returns a literal, or nil.
func (t *translator) fold(n node) node {
	varies := false
	walk(n, func(n node) bool {
		names := n.names()
		varies = varies || len(names) > 0 && !slices.Contains([]string{"current_date", "current_timestamp"}, strings.ToLower(names[0]))
		return !n.isQuery()
	})
	if varies || n.class() == "CONSTANT" || t.folds == mostFolds || sizeOf(n) > mostFoldedBytes ||
		contains(n, ofClass("PARAMETER")) || contains(n, t.isVolatile) {
		return nil
	}
	t.folds++
	inner := &planner{session: t.session}
	plan, err := inner.plan(selectValue(n.copy()), t.scope.inlined())
	// If the expression is invalid or refers to the outer query, it is left in place for DuckDB to run or refuse.
	if err != nil {
		return nil
	}
	defer plan.Close()
	if slices.ContainsFunc(inner.scans, func(s *scan) bool { return !s.source.fromCatalogue() }) {
		return nil
	}
	var values []statement.Value
	err = plan.Stream(t.ctx, func(batch arrow.RecordBatch) error {
		if kind, ok := batch.Column(0).DataType().(*arrow.TimestampType); ok && kind.Unit == arrow.Nanosecond {
			return errEnough // a literal would round it
		}
		value, err := statement.ValueAt(batch.Column(0), 0)
		values = append(values, slices.Repeat([]statement.Value{value}, int(min(2, batch.NumRows())))...)
		if len(values) > 1 {
			return errEnough
		}
		return err
	})
	if err != nil || len(values) != 1 || values[0].Type == statement.Text {
		return nil
	}
	literal, _ := literalNode(values[0])
	return literal
}

package sql

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/sql/filter"
)

// Expression is a column, a finite number, or a function of others. Times count seconds. The functions go by Spark's
// names, such as AND, >= and AVG; a cast is CAST and the name of its type. One that is not known is simply not taken.
type Expression struct {
	Column    string       `json:"column,omitempty"`
	Number    *float64     `json:"number,omitempty"`
	Function  string       `json:"function,omitempty"`
	Arguments []Expression `json:"arguments,omitempty"`
}

var offeredOrders = map[string]order{
	"=": {equal: true}, "<>": {less: true, greater: true},
	"<": {less: true}, "<=": {less: true, equal: true}, ">": {greater: true}, ">=": {equal: true, greater: true},
}

func (e Expression) is(function string, arguments int) bool {
	return e.Function == function && len(e.Arguments) == arguments
}

// numeric returns the column of numbers or times that an expression names, perhaps under a cast that changes no value.
func (e Expression) numeric(fields []arrow.Field) (column int, ok bool) {
	if e.is("CAST double", 1) || e.is("CAST long", 1) {
		if column, ok = e.Arguments[0].numeric(fields); !ok {
			return 0, false
		}
		kind := fields[column].Type.ID()
		return column, kind == arrow.INT32 || kind == arrow.FLOAT32 && e.Function == "CAST double"
	}
	column = columnNamed(fields, e.Column)
	return column, column >= 0 && fields[column].Type.ID() != arrow.STRING
}

// comparison recognises a comparison of a column with a number. Unlike in a statement, the number is never rounded.
func (e Expression) comparison(fields []arrow.Field) (column int, o order, value float64, ok bool) {
	if o, ok = offeredOrders[e.Function]; !ok || len(e.Arguments) != 2 {
		return 0, o, 0, false
	}
	subject, threshold := e.Arguments[0], e.Arguments[1]
	if subject.Number != nil {
		subject, threshold, o = threshold, subject, o.mirrored()
	}
	if column, ok = subject.numeric(fields); !ok || threshold.Number == nil {
		return 0, o, 0, false
	}
	return column, o, *threshold.Number, true
}

// condition translates a filter into the engine's condition. wanted and exact are as in translator.translate.
func (e Expression) condition(fields []arrow.Field, wanted bool) (c filter.Condition, exact bool) {
	if column, o, value, ok := e.comparison(fields); ok {
		if !wanted {
			o = o.negated()
		}
		return o.condition(column, value), true
	}
	switch {
	case e.is("NOT", 1):
		return e.Arguments[0].condition(fields, !wanted)
	case e.Function == "AND", e.Function == "OR":
		parts, exact := make([]filter.Condition, len(e.Arguments)), true
		for i, argument := range e.Arguments {
			var also bool
			parts[i], also = argument.condition(fields, wanted)
			exact = exact && also
		}
		return join(wanted == (e.Function == "AND"), parts...), exact
	case len(e.Arguments) == 0:
		return always, false
	}
	column, ok := e.Arguments[0].numeric(fields)
	switch {
	case ok && e.Function == "IN" && (wanted || len(e.Arguments) > 1):
		return among(column, e.Arguments[1:], wanted)
	case !ok || e.Function != "IS_NULL" && e.Function != "IS_NOT_NULL":
		return always, false
	case wanted == (e.Function == "IS_NULL"):
		return filter.Null(column), true
	}
	return filter.Between(column, math.Inf(-1), math.Inf(1)), true
}

func among(column int, list []Expression, wanted bool) (filter.Condition, bool) {
	var values []float64
	for _, item := range list {
		if item.Number != nil {
			values = append(values, *item.Number)
		} else if !item.is("NULL", 0) {
			return always, false
		}
	}
	switch {
	case wanted:
		return filter.Among(column, values...), true
	case slices.ContainsFunc(list, func(item Expression) bool { return item.Number == nil }):
		return never, true // no value is known to differ from null
	}
	return filter.Outside(column, values...), true
}

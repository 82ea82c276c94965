package sql

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/internal/small"
	"isotach/query"
	"isotach/sql/tables"
)

// Aggregation is a GROUP BY, or aggregates of all rows.
type Aggregation struct {
	Keys       []Expression `json:"keys"`
	Aggregates []Expression `json:"aggregates"`
}

// Extent says how much of an aggregation is done. It is empty if none is.
type Extent string

// The extents.
const (
	Complete Extent = "complete" // a group has one row
	Partial  Extent = "partial"  // a group may have several, of which to take the least, the greatest or the sum
)

// aggregate has the deal read a summary in place of the rows, if one gives the same answer.
func (d *Deal) aggregate(s *session, a *Aggregation) error {
	keys := small.Collect(a.Keys, func(key Expression) int { return columnNamed(d.scan.source.fields(), key.Column) })
	if slices.Contains(keys, -1) {
		return nil
	}
	aggregates, isPoolable := acrossMembers(a.Aggregates, d.scan.source.fields())
	isPoolable = isPoolable && len(keys) > 0
	switch all := d.scan.rows.(type) {
	case *tables.Selection:
		if t, columns := perPlaneOf(all, keys, a.Aggregates); t != nil {
			d.Aggregated, d.hasEmptyGroup = Partial, len(keys) == 0
			return d.readSummary(s, t, columns)
		}
		if !isPoolable {
			return nil
		}
		if t := all.Pooled(keys, aggregates); t != nil {
			d.Aggregated = Complete
			return d.readSummary(s, t, withFurther(keys, len(all.Columns), len(aggregates)))
		}
	case excerptRows:
		if isPoolable {
			d.poolExcerpt(s, all, keys, aggregates)
		}
	}
	return nil
}

// withFurther appends to columns the indexes of count aggregates, which follow a table's own columns.
func withFurther(columns []int, tableColumns, count int) []int {
	for i := range count {
		columns = append(columns, tableColumns+i)
	}
	return columns
}

func numberedOutputs(columns []int) []output {
	outputs := make([]output, len(columns))
	for i, column := range columns {
		outputs[i] = output{"column " + strconv.Itoa(i), column}
	}
	return outputs
}

func (d *Deal) readSummary(s *session, t *tables.Table, columns []int) (err error) {
	d.scan, err = s.open(relation{source: newTableSource(t), where: d.scan.where, outputs: numberedOutputs(columns)})
	return err
}

func (d *Deal) poolExcerpt(s *session, all excerptRows, keys []int, aggregates []tables.Aggregate) {
	fields := slices.Clip(d.scan.source.fields())
	if slices.ContainsFunc(d.scan.residual.Columns(), func(column int) bool { return column >= all.Coordinates() || fields[column].Name == "member" }) {
		return
	}
	pooled := all.Pooled(s.ctx, keys, small.Collect(aggregates, func(a tables.Aggregate) query.Aggregate {
		return query.Aggregate{Column: a.Column, Statistic: a.Statistic}
	}))
	if pooled == nil {
		return
	}
	d.Aggregated, d.scan.rows, d.scan.outputs = Complete, excerptRows{Excerpt: pooled}, numberedOutputs(withFurther(keys, len(fields), len(aggregates)))
	d.scan.source = &excerptSource{columns: append(fields, slices.Repeat([]arrow.Field{{Type: arrow.PrimitiveTypes.Float32, Nullable: true}}, len(aggregates))...)}
}

// perPlaneOf is summary.perPlane for an offer. It returns the summary, or nil, and its columns for the keys and the aggregates.
func perPlaneOf(all *tables.Selection, keys []int, aggregates []Expression) (_ *tables.Table, columns []int) {
	ofPlane := func(column int) bool { return column >= 0 && all.Columns[column].Role <= tables.Period }
	if slices.ContainsFunc(keys, func(key int) bool { return !ofPlane(key) }) {
		return nil, nil
	}
	columns = slices.Clone(keys)
	for _, call := range aggregates {
		column := len(all.Columns)
		if call.is("MIN", 1) || call.is("MAX", 1) {
			if column = columnNamed(all.Fields(), call.Arguments[0].Column); !ofPlane(column) {
				return nil, nil
			}
		} else if !call.is("COUNT", 0) {
			return nil, nil
		}
		columns = append(columns, column)
	}
	return all.PerPlane(), columns
}

func acrossMembers(calls []Expression, fields []arrow.Field) (aggregates []tables.Aggregate, ok bool) {
	for _, call := range calls {
		aggregate, ok := call.acrossMembers(fields)
		if !ok {
			return nil, false
		}
		aggregates = append(aggregates, aggregate)
	}
	return aggregates, true
}

var numericCasts = []string{"CAST byte", "CAST short", "CAST integer", "CAST long", "CAST float", "CAST double"}

// acrossMembers returns the engine's counterpart of an aggregate.
func (e Expression) acrossMembers(fields []arrow.Field) (aggregate tables.Aggregate, ok bool) {
	if len(e.Arguments) == 0 {
		return tables.Aggregate{Column: -1, Type: arrow.PrimitiveTypes.Int64}, e.Function == "COUNT"
	}
	subject := e.Arguments[len(e.Arguments)-1]
	aggregate, ok = statistics[strings.ToLower(e.Function)]
	switch fraction := e.Arguments[0].Number; {
	case e.is("PERCENTILE_CONT", 2) && fraction != nil:
		aggregate, ok = tables.Aggregate{Statistic: quantileOf(*fraction), Type: arrow.PrimitiveTypes.Float32}, 0 <= *fraction && *fraction <= 1
	case len(e.Arguments) > 1:
		return aggregate, false
	case e.Function == "AVG" && len(subject.Arguments) == 1 && slices.Contains(numericCasts, subject.Function):
		// The engine rounds a threshold to float32.
		if column, o, threshold, isChance := subject.Arguments[0].comparison(fields); isChance {
			aggregate.Column, aggregate.Statistic = column, probabilities[o]+formatPlain(threshold)
			return aggregate, probabilities[o] != "" && math.Abs(threshold) <= math.MaxFloat32 && float64(float32(threshold)) == threshold
		}
	}
	var isColumn bool
	aggregate.Column, isColumn = subject.numeric(fields)
	return aggregate, ok && isColumn
}

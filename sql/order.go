package sql

import (
	"cmp"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/sql/batches"
)

// mostSortedValues bounds a result that is sorted without DuckDB. Up to here, starting DuckDB costs more than the sort.
const mostSortedValues = 1 << 16

// sortKey is a numeric column of a source.
type sortKey struct {
	column                 int
	descending, nullsFirst bool
}

// orderOf returns nil unless a modifier orders by numeric columns alone: those of the result, or else of its table.
func orderOf(modifier node, result, table *reference) (keys []sortKey) {
	for _, by := range modifier.list("orders") {
		expression := by.child("expression")
		out, ok := result.resolve(expression)
		if position, isPosition := expression.position(len(result.outputs)); isPosition {
			out, ok = result.outputs[position], true
		} else if !ok {
			out, ok = table.resolve(expression)
		}
		if !ok || table.source.fields()[out.column].Type.ID() == arrow.STRING {
			return nil
		}
		keys = append(keys, sortKey{out.column, by.kind() == "DESCENDING", by.text("null_order") == "NULLS FIRST"})
	}
	return keys
}

// sorted emits all that produce does as one batch, in order. The batches have these columns of the source.
func sorted(keys []sortKey, columns []int, produce func(batches.Emit) error, emit batches.Emit) error {
	parts := make([][]arrow.Array, len(columns))
	var schema *arrow.Schema
	var held []arrow.Array
	defer func() {
		for _, column := range held {
			column.Release()
		}
	}()
	err := produce(func(batch arrow.RecordBatch) error {
		schema = batch.Schema()
		for i, column := range batch.Columns() {
			column.Retain()
			parts[i], held = append(parts[i], column), append(held, column)
		}
		return nil
	})
	if err != nil || schema == nil {
		return err
	}
	whole := make([]arrow.Array, len(columns))
	for i := range parts {
		if whole[i] = parts[i][0]; len(parts[i]) > 1 {
			if whole[i], err = array.Concatenate(parts[i], memory.DefaultAllocator); err != nil {
				return err
			}
			held = append(held, whole[i])
		}
	}
	values := make([][]float64, len(keys))
	for i, key := range keys {
		values[i] = batches.Numbers(nil, whole[slices.Index(columns, key.column)])
	}
	rows := make([]int32, whole[0].Len())
	for i := range rows {
		rows[i] = int32(i)
	}
	slices.SortFunc(rows, func(a, b int32) int {
		for i, key := range keys {
			if order := key.compare(values[i][a], values[i][b]); order != 0 {
				return order
			}
		}
		return int(a - b)
	})
	for i := range whole {
		whole[i] = batches.Take(whole[i], rows)
	}
	return batches.Send(schema, whole, len(rows), emit)
}

func (k sortKey) compare(a, b float64) int {
	order := cmp.Compare(a, b) // with null, which is NaN, first
	if null := math.IsNaN(a) || math.IsNaN(b); null && !k.nullsFirst || !null && k.descending {
		return -order
	}
	return order
}

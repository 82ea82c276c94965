package query

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Gather returns all the values of an array, by column. The caller has seen to it that Rows is small enough.
func (p *Plan) Gather(ctx context.Context) ([][]float32, error) {
	columns, rows := make([][]float32, p.schema.NumFields()), int(p.Rows())
	values := make([]float32, len(columns)*rows)
	for i := range columns {
		columns[i] = values[i*rows:][:rows:rows]
	}
	return columns, p.Fill(ctx, values)
}

// Fill reads an array into values, one column after another. Values must be just that long.
func (p *Plan) Fill(ctx context.Context, values []float32) error {
	filled, rows := 0, int(p.Rows())
	return p.Stream(ctx, func(batch arrow.RecordBatch) error {
		for i, column := range batch.Columns() {
			copy(values[i*rows:][filled:rows], column.(*array.Float32).Float32Values())
		}
		filled += int(batch.NumRows())
		return nil
	})
}

// Axes returns those of an array as a client reads them: lists are []any, and numbers are float64.
func (p *Plan) Axes() (axes Axes, err error) {
	text, _ := p.schema.Metadata().GetValue(AxesKey)
	err = json.Unmarshal([]byte(text), &axes)
	return axes, err
}

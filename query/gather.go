package query

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Gather returns all the values of an array, by column. The caller has seen to it that Rows is small enough.
func (p *Plan) Gather(ctx context.Context) ([][]float32, error) {
	columns, rows := make([][]float32, p.schema.NumFields()), p.Rows()
	for i := range columns {
		columns[i] = make([]float32, 0, rows)
	}
	err := p.Stream(ctx, func(batch arrow.RecordBatch) error {
		for i, column := range batch.Columns() {
			columns[i] = append(columns[i], column.(*array.Float32).Float32Values()...)
		}
		return nil
	})
	return columns, err
}

// Axes returns those of an array as a client reads them: lists are []any, and numbers are float64.
func (p *Plan) Axes() (axes Axes, err error) {
	text, _ := p.schema.Metadata().GetValue(AxesKey)
	err = json.Unmarshal([]byte(text), &axes)
	return axes, err
}

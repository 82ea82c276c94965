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
	filled := 0
	return p.Stream(ctx, func(batch arrow.RecordBatch) error {
		filled = CopyColumns(values, filled, batch)
		return nil
	})
}

// CopyColumns puts a batch of an array after the rows of values that are filled, and returns how many are then.
func CopyColumns(values []float32, filled int, batch arrow.RecordBatch) int {
	rows := len(values) / int(batch.NumCols())
	for i, column := range batch.Columns() {
		copy(values[i*rows:][min(filled, rows):rows], column.(*array.Float32).Float32Values())
	}
	return filled + int(batch.NumRows())
}

// Axes returns those of an array as a client reads them: lists are []any, and numbers are float64.
func (p *Plan) Axes() (axes Axes, err error) {
	text, _ := p.schema.Metadata().GetValue(AxesKey)
	err = json.Unmarshal([]byte(text), &axes)
	return axes, err
}

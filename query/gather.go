package query

import (
	"context"
	"encoding/json"

	"isotach/fault"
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
	if shape := p.request.Shape; shape != Array && shape != Values {
		return fault.Invalid.Keyf("shape", "only an array fills a slice; ask for %s or %s", Array, Values)
	}
	rows := len(values) / p.schema.NumFields()
	ctx = p.hold.With(ctx)
	defer p.hold.Release()
	return p.eachProducer(func(i int, units interval) error {
		filled := 0
		return p.producers[i].produce(ctx, units, false, func(s *slab) error {
			n := s.planes()*s.places.len() - s.omitted
			for k := range s.values {
				copy(values[k*rows:][filled:rows], s.output(k)[:n])
			}
			filled += n
			return nil
		})
	})
}

// Axes returns those of an array as a client reads them: lists are []any, and numbers are float64.
func (p *Plan) Axes() (axes Axes, err error) {
	text, _ := p.schema.Metadata().GetValue(AxesKey)
	err = json.Unmarshal([]byte(text), &axes)
	return axes, err
}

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

// Labels describes the array of a plan that reads one run, the best of all runs, or an analysis.
func (p *Plan) Labels() *Labels { return p.outlines[0].labels() }

// Coordinates calls f with the latitudes and longitudes of a map's cells, a part at a time. They are NaN
// for a cell that has none.
func (p *Plan) Coordinates(ctx context.Context, f func(lats, lons []float64) error) error {
	return p.outlines[0].eachCoordinate(ctx, f)
}

// StoredMaps returns the plan's array as it is stored, for a client that decodes it, or nil if values must be computed.
func (p *Plan) StoredMaps(ctx context.Context) (*StoredMaps, error) {
	values, ok := p.producers[0].(*program)
	if r := p.request; !ok || p.table != nil || r.Part != nil || r.Shape == Coordinates || r.Layout == seriesLayout {
		return nil, nil
	}
	return values.storedMaps(ctx)
}

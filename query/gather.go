package query

import (
	"context"
	"encoding/json"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/result"
	"isotach/query/internal/space"
	"isotach/query/request"
)

// PlanArray plans a request in JSON as a whole array, with its axes if the request's shape is "array".
func (e *Engine) PlanArray(ctx context.Context, ticket []byte) (*Plan, error) {
	asked, err := ParseRequest(ticket)
	if err != nil {
		return nil, err
	}
	if asked.Part != nil || asked.Packed {
		return nil, fault.Invalid.Keyf("part", "an array is read whole; stream a part of it as batches")
	}
	if asked.Shape != request.Array {
		asked.Shape = request.Values
	}
	return e.Plan(ctx, asked)
}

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
	if shape := p.request.Shape; shape != request.Array && shape != request.Values {
		return fault.Invalid.Keyf("shape", "only an array fills a slice; ask for %s or %s", request.Array, request.Values)
	}
	rows := len(values) / p.schema.NumFields()
	ctx = p.hold.With(ctx)
	defer p.hold.Release()
	return p.eachProducer(func(i int, units small.Interval) error {
		if program, ok := p.producers[i].(*exec.Program); ok && !p.request.Packed {
			return program.Fill(ctx, units, values)
		}
		filled := 0
		return p.producers[i].Produce(ctx, units, false, func(s *exec.Slab) error {
			n := s.Planes()*s.Places.Len() - s.Omitted
			for k := range s.Values {
				copy(values[k*rows:][filled:rows], s.Output(k)[:n])
			}
			filled += n
			return nil
		})
	})
}

// Axes returns the array's axes as a client decodes them from JSON: lists are []any, and numbers are float64.
func (p *Plan) Axes() (axes request.Axes, err error) {
	text, _ := p.schema.Metadata().GetValue(request.AxesKey)
	err = json.Unmarshal([]byte(text), &axes)
	return axes, err
}

// Labels describes the array of a plan that reads one run, the best of all runs, or an analysis.
func (p *Plan) Labels() *result.Labels { return p.outlines[0].Labels() }

// Coordinates calls f with the latitudes and longitudes of a map's cells, a part at a time. They are NaN
// for a cell that has none.
func (p *Plan) Coordinates(ctx context.Context, f func(lats, lons []float64) error) error {
	return p.outlines[0].EachCoordinate(ctx, f)
}

// StoredMaps returns the plan's array as it is stored, for a client that decodes it, or nil if values must be computed.
func (p *Plan) StoredMaps(ctx context.Context) (*exec.StoredMaps, error) {
	values, ok := p.producers[0].(*exec.Program)
	if r := p.request; !ok || p.table != nil || r.Part != nil || r.Shape == request.Coordinates || r.Layout == request.SeriesLayout {
		return nil, nil
	}
	return values.StoredMaps(ctx)
}

// CellsOf returns the cells that a request's box, window and stride select of a grid.
func CellsOf(g *grid.Grid, r *request.Request) (*space.Cells, error) {
	return space.CellsInTable(g, r, memo.New(0))
}

package query

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
)

// coordinatesSchema is that of the shape Coordinates. They travel apart from the axes because they can be
// far larger than a schema may be, and are the same for every field.
func coordinatesSchema(g *geography, snapshots []int64) (*arrow.Schema, error) {
	if !g.isMap() {
		return nil, fault.Invalid.Keyf("shape", "coordinates are those of a map's cells, so they do not go with points, areas or verify")
	}
	sizes := []int64{int64(len(g.window.Rows)), int64(len(g.window.Cols))}
	metadata := arrow.NewMetadata([]string{ShapeKey, SnapshotKey}, []string{joinNumbers(sizes), joinNumbers(snapshots)})
	return arrow.NewSchema([]arrow.Field{{Name: "lat", Type: float64Type}, {Name: "lon", Type: float64Type}}, &metadata), nil
}

// eachCoordinate calls f with the latitudes and longitudes of a map's cells, a part at a time. They are NaN
// for a cell that has none.
func (o *outline) eachCoordinate(ctx context.Context, f func(lats, lons []float64) error) error {
	const cellsAtOnce = batchValues / 4
	g := o.geography
	for first := 0; first < g.size && ctx.Err() == nil; first += cellsAtOnce {
		n := min(cellsAtOnce, g.size-first)
		lats, lons := make([]float64, n), make([]float64, n)
		g.positions(lats, lons, first)
		if err := f(lats, lons); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// streamCoordinates emits the batches of the shape Coordinates.
func (o *outline) streamCoordinates(ctx context.Context, schema *arrow.Schema, emit func(arrow.RecordBatch) error) error {
	return o.eachCoordinate(ctx, func(lats, lons []float64) error {
		columns := collect([][]float64{lats, lons}, func(values []float64) arrow.ArrayData {
			return newData(float64Type, len(values), 0, nil, memory.NewBufferBytes(arrow.GetBytes(values)))
		})
		return emitBatch(schema, columns, len(lats), emit)
	})
}

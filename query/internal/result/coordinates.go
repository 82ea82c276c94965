package result

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/internal/buffer"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/space"
	"isotach/query/request"
)

// CoordinatesSchema returns the schema for shape="coordinates". The positions of a map's cells travel apart from the
// axes, because they can be far larger than a schema may be, and are the same for every field.
func CoordinatesSchema(g *space.Places, snapshots []int64) (*arrow.Schema, error) {
	if !g.IsMap() {
		return nil, fault.Invalid.Keyf("shape", "coordinates are those of a map's cells, so they do not go with points, areas or verify")
	}
	sizes := []int64{int64(len(g.Window.Rows)), int64(len(g.Window.Cols))}
	metadata := arrow.NewMetadata([]string{request.ShapeKey, request.SnapshotKey}, []string{request.JoinNumbers(sizes), request.JoinNumbers(snapshots)})
	return arrow.NewSchema([]arrow.Field{{Name: "lat", Type: float64Type}, {Name: "lon", Type: float64Type}}, &metadata), nil
}

// EachCoordinate calls f with the latitudes and longitudes of a map's cells, a part at a time. They are NaN
// for a cell that has none.
func (o *Outline) EachCoordinate(ctx context.Context, f func(lats, lons []float64) error) error {
	const cellsAtOnce = exec.BatchValues / 4
	g := o.Places
	for first := 0; first < g.Size && ctx.Err() == nil; first += cellsAtOnce {
		n := min(cellsAtOnce, g.Size-first)
		lats, lons := make([]float64, n), make([]float64, n)
		g.Positions(lats, lons, first)
		if err := f(lats, lons); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// StreamCoordinates emits the batches of the shape Coordinates.
func (o *Outline) StreamCoordinates(ctx context.Context, schema *arrow.Schema, emit func(arrow.RecordBatch) error) error {
	return o.EachCoordinate(ctx, func(lats, lons []float64) error {
		columns := small.Collect([][]float64{lats, lons}, func(values []float64) arrow.ArrayData {
			return buffer.NewData(float64Type, len(values), 0, nil, memory.NewBufferBytes(arrow.GetBytes(values)))
		})
		return emitBatch(schema, columns, len(lats), emit)
	})
}

package web

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/internal/admission"
	"isotach/internal/render"
	"isotach/query"
	"isotach/query/request"
)

// writeArray writes an array as JSON. A batch has a part of every column, so the values are gathered first; the
// format's limit bounds them.
func writeArray(ctx context.Context, w io.Writer, plan *query.Plan) error {
	if plan.Schema().Field(0).Type.ID() == arrow.FLOAT64 {
		return writeCoordinates(ctx, w, plan)
	}
	release, err := admission.Reserve(ctx, plan.Rows()*int64(plan.Schema().NumFields()*arrow.Float32SizeBytes))
	if err != nil {
		return err
	}
	defer release()
	columns, err := plan.Gather(ctx)
	if err != nil {
		return err
	}
	return writeDescription(w, plan.Schema(), columns)
}

// writeCoordinates writes a result of that shape like an array with the columns lat and lon.
func writeCoordinates(ctx context.Context, to io.Writer, plan *query.Plan) error {
	w, about := bufio.NewWriterSize(to, 32<<10), plan.Schema().Metadata().ToMap()
	fmt.Fprintf(w, `{"snapshot":[%s],"shape":[%s],"columns":[`, about[request.SnapshotKey], about[request.ShapeKey])
	for column, ending := range []string{"]},", "]}]}\n"} {
		fmt.Fprintf(w, `{"name":%q,"values":[`, plan.Schema().Field(column).Name)
		separator := ""
		err := plan.Coordinates(ctx, func(lats, lons []float64) (err error) {
			for _, degrees := range [][]float64{lats, lons}[column] {
				text := append(w.AvailableBuffer(), separator...)
				if separator = ","; math.IsNaN(degrees) {
					text = append(text, "null"...)
				} else {
					text = strconv.AppendFloat(text, degrees, 'f', -1, 64)
				}
				_, err = w.Write(text)
			}
			return err
		})
		if err != nil {
			return err
		}
		fmt.Fprint(w, ending)
	}
	return w.Flush()
}

// writeDescription writes what an array's schema says of it, with the values of its columns if they are given.
func writeDescription(to io.Writer, schema *arrow.Schema, values [][]float32) error {
	w, about := bufio.NewWriterSize(to, 32<<10), schema.Metadata().ToMap() // it keeps its first error for Flush
	fmt.Fprintf(w, `{"snapshot":[%s],"shape":[%s],`, about[request.SnapshotKey], about[request.ShapeKey])
	if axes := about[request.AxesKey]; axes != "" {
		fmt.Fprintf(w, "%s,", axes[1:len(axes)-1])
	}
	fmt.Fprint(w, `"columns":[`)
	for i, column := range schema.Fields() {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		labels := map[string]string{"name": column.Name}
		for key, value := range column.Metadata.ToMap() {
			labels[strings.TrimPrefix(key, "isotach:")] = value
		}
		object, _ := json.Marshal(labels) // text always marshals
		if values == nil {
			fmt.Fprintf(w, "%s", object)
			continue
		}
		fmt.Fprintf(w, `%s,"values":[`, object[:len(object)-1])
		separator := ""
		for part := range slices.Chunk(values[i], 256) {
			if _, err := w.Write(render.AppendJSONNumbers(append(w.AvailableBuffer(), separator...), part)); err != nil {
				return err
			}
			separator = ","
		}
		fmt.Fprint(w, "]}")
	}
	fmt.Fprint(w, "]}\n")
	return w.Flush()
}

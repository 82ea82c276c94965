package server

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	client "isotach/flight"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

// writeCube stores two runs of two members, levels and leads, with a gap and a constant field among them.
func writeCube(t *testing.T, st *store.Store) {
	variable := field.Variable{Name: "t2m", Units: "K", LevelType: "isobaric", LevelUnits: "hPa", Statistic: field.Instant}
	all, on := values(16), storetest.Grid(t, rows, cols)
	var fields []storetest.Field
	for i := range 16 {
		h := header(firstRun.Add(field.Seconds(i/8)*field.Hour), i%2)
		h.Variable, h.Member, h.Level.Value = variable, field.Member(i/4%2), float64(500+i/2%2)
		plane := all[i*rows*cols:][:rows*cols]
		if i == 3 {
			clear(plane)
		}
		if i != 9 {
			fields = append(fields, storetest.Field{Header: h, Grid: on, Values: plane})
		}
	}
	storetest.Write(t, st, "gfs", store.WriteOptions{}, fields...)
}

func TestReadArrayGivesWhatReadDoes(t *testing.T) {
	g := startGateway(t, Options{})
	writeCube(t, g.store)
	var got client.Array
	for _, c := range []struct {
		keys     string
		shape    []int
		isStored bool
	}{
		{`"run": "all"`, []int{2, 2, 2, 2, rows, cols}, true},
		{`"member": [1, 0], "level": 501, "lead": 1`, []int{2, rows, cols}, true},
		{`"run": "best", "member": 0, "level": 500`, []int{3, rows, cols}, true},
		{`"member": 0, "level": 500, "box": [-180, -90, 179, 90]`, []int{2, rows, cols}, true},
		{`"member": 0, "level": 500, "stride": 2`, []int{2, 91, 180}, false},
		{`"units": "degC"`, []int{2, 2, 2, rows, cols}, true},
		{`"run": "all", "units": "degF", "box": [-50, -41, 77, 60]`, []int{2, 2, 2, 2, 102, 128}, true},
		{`"variables": {"a": "t2m", "b": "t2m"}, "lead": 1, "window": [33, 65, 180, 359]`, []int{2, 2, 2, 148, 295}, true},
		{`"lead": 1, "window": [33, 65, 35, 66]`, []int{2, 2, 3, 2}, false},
		{`"lead": 0, "ensemble": ["mean", "max"]`, []int{2, 2, rows, cols}, false},
		{`"lead": 0, "level": 500, "ensemble": ["mean", "max"], "points": [[1, 2], [3, 4], [5, 6]]`, []int{2, 3}, false},
	} {
		r := parsed(t, ", "+c.keys)
		plan, err := query.New(g.store).Plan(t.Context(), r)
		require.NoError(t, err)
		stored, err := plan.StoredMaps(t.Context())
		require.NoError(t, err)
		assert.Equal(t, c.isStored, stored != nil, c.keys)

		batches, err := g.Read(t.Context(), r)
		require.NoError(t, err)
		columns := make([][]float32, batches.Schema().NumFields())
		for batches.Next() {
			for i, column := range batches.RecordBatch().Columns() {
				columns[i] = append(columns[i], column.(*array.Float32).Float32Values()...)
			}
		}
		batches.Release()

		require.NoError(t, g.ReadArray(t.Context(), r, &got))
		assert.Equal(t, c.shape, got.Shape, c.keys)
		same := func(a, b float32) bool { return a == b || fmt.Sprint(a, b) == "NaN NaN" }
		assert.True(t, slices.EqualFunc(slices.Concat(columns...), got.Values, same), c.keys)
	}
	assert.Equal(t, fault.NotFound, fault.KindOf(g.ReadArray(t.Context(), parsed(t, `, "lead": 7`), &got)))
}

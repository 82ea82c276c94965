package query_test

import (
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/store/storetest"
)

// fan is a grid on a cone, with the meridian 100W down its middle.
func fan(t testing.TB, rows, cols int) *grid.Grid {
	g, err := grid.Projected(rows, cols, func(row, col int) (lat, lon float64) {
		x, y := 50*(float64(col)/float64(cols)-0.5), 60+30*float64(row)/float64(rows)
		return 112 - math.Hypot(x, y), -100 + math.Atan2(x, y)*180/math.Pi/0.6
	})
	require.NoError(t, err)
	return g
}

// windOn is one component, relative to the grid.
func windOn(g *grid.Grid, component field.Component, key field.Key, value func(cell int) float32) storetest.Field {
	v := storetest.Surface(map[field.Component]string{field.X: "u", field.Y: "v"}[component], "m s-1")
	v.Vector, v.Component = "wind", component
	values := make([]float32, g.Rows()*g.Cols())
	for i := range values {
		values[i] = value(i)
	}
	return storetest.Field{Header: field.Header{Variable: v, Key: key, AlongGrid: !g.IsRectilinear()}, Grid: g, Values: values}
}

func TestRegriddingJoinsRunsOnDifferentGrids(t *testing.T) {
	f := newFixture(t)
	for hour, g := range []*grid.Grid{fan(t, 40, 50), f.grid, fan(t, 70, 90)} {
		storetest.Write(t, f.store, "d", store.WriteOptions{Analysis: true},
			windOn(g, field.X, at(hour, 0, 0), func(int) float32 { return 3 * float32(hour+1) }),
			windOn(g, field.Y, at(hour, 0, 0), func(int) float32 { return 4 * float32(hour+1) }))
	}
	const keys = `"dataset": "d", "shape": "values", "variables": ["u", "speed = hypot(u, v)"], "box": [-115, 40, -115, 40]`
	_, err := f.plan(`"dataset": "d", "variables": "u"`)
	require.ErrorContains(t, err, "put them on one with the key grid")

	got := f.columns(f.mustPlan(keys + `, "grid": 5`))
	require.InDelta(t, 6, got[0][1], 0, "a rectilinear grid's winds are not turned")
	require.InDelta(t, got[0][0]*3, got[0][2], 0.01)
	require.Less(t, got[0][0], float32(2.6), "west of the middle, the top of the grid is west of north")
	require.InDeltaSlice(t, []float32{5, 10, 15}, got[1], 0.01)
	require.InDeltaSlice(t, []float32{15}, f.columns(f.mustPlan(keys + `, "grid": 5, "over": "2h:max"`))[1], 0.01)
}

func BenchmarkMaps(b *testing.B) {
	f := newFixture(b)
	for name, g := range map[string]*grid.Grid{"global": storetest.Grid(b, 721, 1440), "fan": fan(b, 1059, 1799)} {
		wave := func(cell int) float32 {
			return float32(math.Round(200*math.Sin(float64(cell%g.Cols())/40)*math.Cos(float64(cell/g.Cols())/30)+float64(cell*7919%5))) / 16
		}
		f.write(name, windOn(g, field.X, at(0, 0, 0), wave), windOn(g, field.Y, at(0, 0, 0), wave))
	}
	for _, job := range [][2]string{
		{"point", `"global", "points": [[30.6, 114.3]]`},
		{"whole", `"global"`},
		{"regrid to 1", `"global", "grid": 1`},
		{"regrid to 0.3", `"global", "grid": 0.3`},
		{"projected point", `"fan", "points": [[40, -100]]`},
		{"projected whole", `"fan", "winds": "grid"`},
		{"projected turned", `"fan"`},
		{"projected box", `"fan", "winds": "grid", "box": [-115, 30, -85, 45]`},
		{"projected regular", `"fan", "winds": "grid", "grid": "regular"`},
		{"projected to 0.25", `"fan", "winds": "grid", "grid": 0.25`},
	} {
		b.Run(job[0], func(b *testing.B) {
			for b.Loop() {
				plan := f.mustPlan(`"variables": "u", "shape": "values", "dataset": %s`, job[1])
				require.NoError(b, plan.Stream(b.Context(), func(arrow.RecordBatch) error { return nil }))
			}
		})
	}
}

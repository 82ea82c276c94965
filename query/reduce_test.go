package query_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

func (f *fixture) values(keys string) string {
	f.Helper()
	return fmt.Sprint(f.columns(f.mustPlan(`"shape": "values", %s`, keys))[0])
}

func TestNumbersBesidePointsMustBeNamedOrSetAside(t *testing.T) {
	f := newFixture(t)
	f.write("d", f.field(t2m, at(0, 0, 0), 1))
	for _, points := range []string{
		`{"lat": [0, 0], "lon": [0, 90], "capacity_mw": [10, 100], "owner": ["a", "b"]}`,
		`{"text": "Lat;Lon;owner;capacity_mw\n0,0;0,0;a;10,0\n0,0;90,0;b;100,0"}`,
		`{"type": "FeatureCollection", "features": [
			{"type": "Feature", "geometry": {"type": "Point", "coordinates": [0, 0]}, "properties": {"capacity_mw": 10, "owner": "a"}},
			{"type": "Feature", "geometry": {"type": "Point", "coordinates": [90, 0]}, "properties": {"capacity_mw": 100}}]}`,
	} {
		// Endpoints and the command line send the request on as JSON.
		parsed, err := query.ParseRequest([]byte(`{"points": ` + points + `}`))
		require.NoError(t, err)
		again, err := json.Marshal(parsed.Points)
		require.NoError(t, err)
		for _, form := range []string{points, string(again)} {
			keys := `"dataset": "d", "variables": "t2m", "points": ` + form
			f.requireRefusal(keys+`, "reduce": "sum"`, `weight="capacity_mw"`, "weight=1")
			f.requireRefusal(keys+`, "reduce": "mean"`, `weight="capacity_mw"`)
			f.requireRefusal(keys+`, "reduce": "sum", "weight": "owner"`, "capacity_mw")
			f.requireRefusal(keys+`, "weight": 1`, "for reduce or verify")
			require.Equal(t, "[210]", f.values(keys+`, "reduce": "sum", "weight": "capacity_mw"`))
			require.Equal(t, "[3]", f.values(keys+`, "reduce": "sum", "weight": 1`))
			require.Equal(t, "[2]", f.values(keys+`, "reduce": "max"`))
		}
	}
	const keys = `"dataset": "d", "variables": "t2m", "reduce": "sum", "points": {"lat": [0, 0], "lon": [0, 90], `
	require.Equal(t, "[8]", f.values(keys+`"weight": [2, 3], "height": [5, 5]}`))
	require.Equal(t, "[3]", f.values(keys+`"weight": [2, 3]}, "weight": 1`))
	require.Equal(t, "[3]", f.values(keys+`"id": [7, 8]}`))
	f.requireRefusal(keys+`"mw": [2, null]}, "weight": "mw"`, "point 1, mw")
}

func TestAnAreaMostlyOutsideTheGridIsNull(t *testing.T) {
	f := newFixture(t)
	var err error
	f.grid, err = grid.Rectilinear([]float64{51, 50, 49}, []float64{0.5, 1.5, 2.5, 3.5})
	require.NoError(t, err)
	f.write("d", f.field(t2m, at(0, 0, 0), 1))
	const keys = `"dataset": "d", "variables": "t2m", "areas": ["POLYGON((3 49, 4 49, 4 51, 3 50))",
		"POLYGON((3 49, 5 49, 5 51, 3 51))", "POLYGON((3 49, 5.1 49, 5.1 51, 3 51))"]`
	require.Equal(t, "[4 4 NaN]", f.values(keys))
	require.Equal(t, "[4 4 NaN]", f.values(keys+`, "reduce": "max"`))
	require.Equal(t, "[4 4 4]", f.values(keys+`, "min_coverage": 0`))
	require.Equal(t, "[4 NaN NaN]", f.values(keys+`, "min_coverage": 1`))
	f.requireRefusal(keys+`, "min_coverage": 50`, "from 0 to 1")

	cone := fan(t, 300, 600)
	f.write("fan", storetest.Sample(cone, t2m, at(0, 0, 0), 0))
	box := cone.Bounds()
	lon, lat := (box.West+box.East)/2, (box.South+box.North)/2
	for _, size := range []float64{0.001, 0.1, 3} {
		area := fmt.Sprintf("POLYGON((%[1]f %[2]f, %[3]f %[2]f, %[1]f %[4]f))", lon, lat, lon+size, lat+size)
		require.NotEqual(t, "[NaN]", f.values(`"dataset": "fan", "variables": "t2m", "min_coverage": 1, "areas": "`+area+`"`), size)
	}
}

func TestAnEnsembleAndASingleForecastAreVerifiedTogether(t *testing.T) {
	f := newFixture(t)
	f.write("single", f.field(t2m, at(0, 0, 0), 3))
	f.write("ens", f.field(t2m, member(at(0, 0, 0), 0), 0), f.field(t2m, member(at(0, 0, 0), 1), 4))
	storetest.Write(t, f.store, "truth", store.WriteOptions{Analysis: true}, f.field(t2m, field.Key{Run: newYear, Member: field.NoMember}, 1))
	require.Equal(t, `
dataset lead_hours t2m_bias t2m_mae t2m_rmse t2m_crps t2m_crps_fair t2m_spread t2m_count
single 0 2 2 2 2 - - 1
ens 0 1 1 1 1 0 2.828427 1`, f.table(`"dataset": ["single", "ens"], "variables": "t2m", "points": [[0, 0]], "verify": "truth"`))
}

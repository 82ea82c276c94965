//go:build cgo

package sql

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/store/storetest"
)

// level returns a field that is the same in all cells.
func level(g *grid.Grid, v field.Variable, run field.Time, member field.Member, lead field.Seconds, value float32) storetest.Field {
	key := field.Key{Run: run, Member: member, Step: field.Step{Lead: lead * field.Hour}}
	if v.Statistic != field.Instant {
		key.Period = key.Lead
	}
	return storetest.Field{Header: field.Header{Variable: v, Key: key}, Grid: g, Values: slices.Repeat([]float32{value}, g.Rows()*g.Cols())}
}

func (w *world) expect(t *testing.T, answers map[string]string) {
	t.Helper()
	reference := w.newEngine(t, Options{NoPushdown: true})
	for text, want := range answers {
		for _, e := range []*Engine{w.engine, reference} {
			got, err := try(t.Context(), e, text)
			if assert.NoError(t, err, text) {
				assert.Equal(t, want, fmt.Sprint(got.rows), text)
			}
		}
	}
}

var population = field.Variable{Name: "pop", Units: "1", LevelType: "surface", SingleLevel: true, Statistic: field.Instant, Static: true}

func TestStaticVariablesPairWithEveryRow(t *testing.T) {
	w, g := emptyWorld(t), rectilinear(t, []float64{50}, []float64{10})
	t2m, tp, orog := storetest.Surface("t2m", "K"), spanned("tp", field.Sum), storetest.Surface("orog", "m")
	runs := []field.Time{firstRun, firstRun.Add(halfDay), firstRun.Add(2 * halfDay)}
	for _, run := range runs {
		for member := range field.Member(2) {
			w.write(t, "d", store.WriteOptions{}, level(g, t2m, run, member, -1, 270), level(g, t2m, run, member, 0, 280), level(g, tp, run, member, 6, 1))
		}
	}
	w.write(t, "d", store.WriteOptions{}, level(g, orog, runs[1], 0, 0, 100))
	w.expect(t, map[string]string{
		"SELECT count(*), count(orog), count(tp), min(orog) FROM d.surface":                  "[[18 18 6 100]]",
		"SELECT lead_hours, tp, orog FROM d.surface WHERE run = '2027-01-01' AND member = 1": "[[-1 <nil> 100] [0 <nil> 100] [6 1 100]]",
		"SELECT sum(orog) FROM d.surface":                                                    "[[1800]]",
		"SELECT DISTINCT t2m - orog FROM d.surface WHERE lead_hours = 0":                     "[[180]]",
	})

	// The runs that have not changed take them up too.
	w.write(t, "d", store.WriteOptions{}, level(g, population, field.Timeless, field.NoMember, 0, 7), level(g, orog, runs[0], 1, 0, 50))
	w.expect(t, map[string]string{
		"SELECT count(*), sum(pop) FROM d.surface":                                                "[[18 126]]",
		"SELECT orog, pop FROM d.surface WHERE lead_hours = 6 AND member = 0":                     "[[50 7] [100 7] [100 7]]",
		"SELECT avg(orog), avg(tp) FROM d.surface WHERE lead_hours = 6 GROUP BY run ORDER BY run": "[[50 1] [100 1] [100 1]]",
	})
	assert.Equal(t, "true", w.run(t, "SELECT pop FROM d.surface").schema.Field(0).Metadata.ToMap()["static"])
}

func TestFieldsWithoutATime(t *testing.T) {
	w, g, other := emptyWorld(t), rectilinear(t, []float64{50}, []float64{10, 20}), rectilinear(t, []float64{40}, []float64{10})
	w.write(t, "ground", store.WriteOptions{}, level(g, population, field.Timeless, field.NoMember, 0, 7))
	assert.Equal(t, []string{"lat", "lon", "pop"}, w.run(t, "FROM ground.surface").names())
	w.expect(t, map[string]string{
		"FROM ground.surface":                                                "[[50 10 7] [50 20 7]]",
		"SELECT count(*) FROM ground.surface WHERE lon = 20":                 "[[1]]",
		"SELECT lon, max(pop) FROM ground.surface GROUP BY lon ORDER BY lon": "[[10 7] [20 7]]",
		`FROM read('{"dataset": "ground", "variables": "pop"}')`:             "[[50 10 7] [50 20 7]]",
	})

	w.write(t, "ground", store.WriteOptions{}, level(other, storetest.Surface("t2m", "K"), firstRun, field.NoMember, 6, 280))
	w.expect(t, map[string]string{
		"SELECT run, lead_hours, valid_time, pop, t2m FROM ground.surface WHERE lon = 10": "[[<nil> <nil> <nil> 7 <nil>] [1798761600 6 1798783200 <nil> 280]]",
		"SELECT pop FROM ground.surface WHERE run IS NULL":                                "[[7] [7]]",
		"SELECT t2m FROM ground.surface WHERE valid_time < '2030-01-01'":                  "[[280]]",
		"SELECT min(run), count(*) FROM ground.surface":                                   "[[1798761600 3]]",
	})
}

func TestColumnsThatAreAllNull(t *testing.T) {
	w := newWorld(t)
	w.expect(t, map[string]string{
		"SELECT tp FROM ens.surface WHERE lead_hours = 0 LIMIT 2":                                        "[[<nil>] [<nil>]]",
		"SELECT count(t2m), count(tp) > 0 FROM ens.surface WHERE lead_hours = 18":                        "[[0 true]]",
		"SELECT avg(tp), count(tp) FROM ens.surface WHERE lead_hours = 0 GROUP BY run, lat, lon LIMIT 1": "[[<nil> 0]]",
		"SELECT count(q), count(*) > 0 FROM ens.isobaric WHERE member = 0 OR level = 0.1":                "[[0 true]]",
	})
	// A request is refused with the cause, here as anywhere.
	_, err := try(t.Context(), w.engine, `FROM read('{"dataset": "ens", "variables": "tp", "period": "5h"}')`)
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
	assert.Equal(t, "period", fault.KeyOf(err))
}

func TestSmallQuantilesAndWeights(t *testing.T) {
	w, g := emptyWorld(t), rectilinear(t, []float64{50, 40}, []float64{10, 20})
	t2m := storetest.Surface("t2m", "K")
	w.write(t, "d", store.WriteOptions{}, level(g, t2m, firstRun, 0, 0, 0), level(g, t2m, firstRun, 1, 0, 1000))
	const (
		quantiles = "SELECT quantile_cont(t2m, 0.009), quantile_cont(t2m, 0.9), median(t2m), quantile_cont(t2m, 0.5) FROM d.surface GROUP BY lat, lon LIMIT 1"
		read      = `SELECT t2m FROM read('{"dataset": "d", "variables": "t2m", "member": 1, %s}')`
		sites     = `"reduce": "sum", "points": {"lat": [50, 40], "lon": [10, 20], "mw": [2, 3]}`
		beyond    = `"areas": "POLYGON((10 40, 90 40, 90 50, 10 50, 10 40))"`
	)
	assert.NotContains(t, w.steps(t, quantiles), "duckdb")
	w.expect(t, map[string]string{
		quantiles: "[[9 900 500 500]]",
		fmt.Sprintf(read, sites+`, "weight": "mw"`):       "[[5000]]",
		fmt.Sprintf(read, sites+`, "weight": 1`):          "[[2000]]",
		fmt.Sprintf(read, beyond):                         "[[<nil>]]",
		fmt.Sprintf(read, beyond+`, "min_coverage": 0.1`): "[[1000]]",
	})
}

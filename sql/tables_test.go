//go:build cgo

package sql

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/sql/statement"
	"isotach/store"
	"isotach/store/storetest"
)

// expectedRows works out a table from the fields that were written, row by row as docs/sql.md describes it.
func expectedRows(written []storetest.Field, table string, columns []string) [][]any {
	type place struct {
		grid *grid.Grid
		key  field.Key
		cell int
	}
	written = slices.DeleteFunc(slices.Clone(written), func(f storetest.Field) bool { return f.Variable.LevelType != table })
	beside := func(f storetest.Field, test func(other storetest.Field) bool) []storetest.Field {
		return slices.DeleteFunc(slices.Clone(written), func(o storetest.Field) bool { return o.Run != f.Run || o.Grid != f.Grid || !test(o) })
	}
	rows := map[place]map[string]any{}
	for _, f := range written {
		if len(beside(f, func(o storetest.Field) bool {
			return o.Variable == f.Variable && o.Lead == f.Lead && o.Period > f.Period
		})) > 0 {
			continue
		}
		copies := []storetest.Field{f}
		if others := beside(f, func(o storetest.Field) bool { return o.Member != field.NoMember }); f.Member == field.NoMember && len(others) > 0 {
			copies = others
		}
		periods := map[string]any{}
		for _, o := range beside(f, func(o storetest.Field) bool { return o.Lead == f.Lead && o.Variable.Statistic != field.Instant }) {
			longest, _ := periods[o.Variable.Name+"_period_hours"].(float64)
			periods[o.Variable.Name+"_period_hours"], periods["period_hours"] = max(longest, o.Period.Hours()), o.Period.Hours()
		}
		for _, of := range copies {
			for cell, value := range f.Values {
				at := place{f.Grid, field.Key{Run: f.Run, Member: of.Member, Level: f.Level, Step: field.Step{Lead: f.Lead}}, cell}
				if rows[at] == nil {
					rows[at] = map[string]any{
						"run": int64(f.Run), "level": f.Level.Value, "lead_hours": f.Lead.Hours(), "valid_time": int64(f.Valid()),
						"lat": f.Grid.Lats()[cell/f.Grid.Cols()], "lon": f.Grid.Lons()[cell%f.Grid.Cols()],
					}
					maps.Copy(rows[at], periods)
				}
				if of.Member != field.NoMember {
					rows[at]["member"] = int64(of.Member)
				}
				if f.Level.Layer {
					rows[at]["level_to"] = f.Level.To
				}
				if !math.IsNaN(float64(value)) {
					rows[at][f.Variable.Name] = value
				}
			}
		}
	}
	var expected [][]any
	for at, row := range rows {
		maps.Copy(row, staticValues(written, at.grid, at.key, at.cell))
		values := make([]any, len(columns))
		for i, name := range columns {
			values[i] = row[name]
		}
		expected = append(expected, values)
	}
	return expected
}

// staticValues returns what the static variables are in a row.
func staticValues(written []storetest.Field, on *grid.Grid, row field.Key, cell int) map[string]any {
	versions := map[string][]storetest.Field{}
	for _, f := range written {
		if f.Variable.Complete().Static {
			versions[f.Variable.Name] = append(versions[f.Variable.Name], f)
		}
	}
	values := map[string]any{}
	for name, fields := range versions { // in order of run and lead
		chosen := fields[0]
		for _, f := range fields {
			if f.Run <= row.Run && (f.Run > chosen.Run || f.Valid() <= row.Valid()) {
				chosen = f
			}
		}
		if values[name] = nil; chosen.Grid == on && !math.IsNaN(float64(chosen.Values[cell])) {
			values[name] = chosen.Values[cell]
		}
	}
	return values
}

func TestTablesHoldWhatWasWrittenWhicheverColumnsAreRead(t *testing.T) {
	w := newWorld(t)
	for name, columns := range map[string]string{
		"ens.surface":   "run member lead_hours valid_time period_hours lat lon t2m tp",
		"ens.isobaric":  "run member level lead_hours valid_time lat lon q t",
		"mixed.surface": "run member lead_hours valid_time mx_period_hours tp_period_hours lat lon lsm mx swh t2m tp wdir",
		"mixed.soil":    "run level level_to lead_hours valid_time lat lon st",
		"era.surface":   "run member lead_hours valid_time period_hours lat lon orog t2m tp",
	} {
		dataset, table, _ := strings.Cut(name, ".")
		all := w.run(t, "SELECT * FROM "+name)
		require.Equal(t, strings.Fields(columns), all.names())
		expected := expectedRows(w.written[dataset], table, all.names())
		require.Empty(t, difference(expected, all.rows, false), name)
		for i, column := range all.names() {
			var alone [][]any
			for _, row := range expected {
				alone = append(alone, []any{row[0], row[i], row[len(row)-1]}[:2+i%2])
			}
			list := strings.Join([]string{"run AS first", column, all.names()[len(all.names())-1] + " AS last"}[:2+i%2], ", ")
			require.Empty(t, difference(alone, w.run(t, "SELECT "+list+" FROM "+name).rows, false), "%s of %s", list, name)
		}
		assert.Equal(t, [][]any{{int64(len(expected))}}, w.run(t, "SELECT count(*) FROM "+name).rows)
	}
}

func TestATableAndItsRequestAgree(t *testing.T) {
	w := newWorld(t)
	read := w.run(t, `SELECT * FROM read('{"dataset": "ens", "variables": ["t2m", "tp"], "run": "all"}')`)
	table := w.run(t, "SELECT * FROM ens.surface")
	assert.Equal(t, read.header(), table.header())
	assert.Equal(t, read.rows, table.rows)

	read = w.run(t, `SELECT lat, lon, t2m_mean::DOUBLE, t2m_q90 FROM read('{"dataset": "ens", "variables": "t2m", "run": "2027-01-01",
		"lead": 6, "ensemble": ["mean", "q90"], "min_members": 1}')`)
	table = w.run(t, "SELECT lat, lon, avg(t2m), quantile_cont(t2m, 0.9) FROM ens.surface WHERE run = '2027-01-01' AND lead_hours = 6 GROUP BY ALL")
	assert.Equal(t, read.rows, table.rows)
}

func TestLargeResultsComeWholeAndInBatchesThatSuitTheWire(t *testing.T) {
	w, g := emptyWorld(t), storetest.Grid(t, 361, 720)
	fields := slices.Concat(
		w.product(g, storetest.Surface("a", "K"), firstRun, []field.Member{0, 1}, noLevel, []float64{0, 12}, 0, nil),
		w.product(g, storetest.Surface("b", "K"), firstRun, []field.Member{1}, noLevel, []float64{6, 12}, 0, nil))
	w.write(t, "big", store.WriteOptions{}, fields...)
	var want float64
	for _, f := range fields {
		for cell, value := range f.Values {
			if value == value {
				want += math.Round(float64(value)*10) * (g.Lats()[cell/720] + 2*g.Lons()[cell%720] + f.Lead.Hours() + float64(f.Member))
			}
		}
	}
	const weighted = "(coalesce(round(a::DOUBLE * 10), 0) + coalesce(round(b::DOUBLE * 10), 0)) * (lat + 2 * lon + lead_hours + member)"
	assert.Equal(t, [][]any{{int64(5 * 361 * 720), want}}, w.run(t, "SELECT count(*), sum("+weighted+") FROM big.surface").rows)

	for text, rows := range map[string]int64{
		"SELECT * FROM big.surface":                        5 * 361 * 720,
		"SELECT lat + 1, a FROM big.surface":               5 * 361 * 720,
		"SELECT repeat('x', 10000) FROM range(3000)":       3000,
		"SELECT * FROM big.surface WHERE lat = 0 OR a = 0": 5 * 720,
	} {
		plan, err := w.engine.Plan(t.Context(), statement.Statement{Text: text})
		require.NoError(t, err)
		var sent countingWriter
		batches, writer := 0, ipc.NewWriter(&sent, ipc.WithSchema(plan.Schema()))
		require.NoError(t, plan.Stream(t.Context(), func(batch arrow.RecordBatch) error {
			before := sent
			defer func() { assert.Less(t, int(sent-before), 3<<20, text) }()
			batches, rows = batches+1, rows-batch.NumRows()
			return writer.Write(batch)
		}))
		plan.Close()
		assert.Zero(t, rows, text)
		assert.LessOrEqual(t, batches, 1+int(sent)/(128<<10), text)
	}
}

type countingWriter int

func (c *countingWriter) Write(data []byte) (int, error) {
	*c += countingWriter(len(data))
	return len(data), nil
}

func TestAStatementSeesOneSnapshot(t *testing.T) {
	w, g := emptyWorld(t), storetest.Grid(t, 2, 2)
	add := func(run field.Time, lead float64) {
		w.write(t, "d", store.WriteOptions{}, w.product(g, storetest.Surface("a", "K"), run, noMember, noLevel, []float64{lead}, 0, nil)...)
	}
	const text = `SELECT (SELECT count(*) FROM d.surface), (SELECT count(*) FROM read('{"dataset": "d", "variables": "a", "run": "all"}'))`
	add(firstRun, 0)
	plan, err := w.engine.Plan(t.Context(), statement.Statement{Text: text})
	require.NoError(t, err)
	defer plan.Close()
	add(firstRun, 6)
	add(firstRun.Add(halfDay), 0)
	assert.Equal(t, [][]any{{int64(12), int64(12)}}, w.run(t, text).rows)

	again, err := w.engine.Plan(t.Context(), statement.Statement{Text: text, Snapshots: plan.Snapshots()})
	require.NoError(t, err)
	defer again.Close()
	for _, pinned := range []statement.Plan{plan, again} {
		var r result
		require.NoError(t, pinned.Stream(t.Context(), r.add))
		assert.Equal(t, [][]any{{int64(4), int64(4)}}, r.rows)
	}

	require.NoError(t, w.store.Remove(t.Context(), "d", nil))
	add(firstRun, 18)
	assert.Equal(t, [][]any{{18.0}}, w.run(t, "SELECT DISTINCT lead_hours FROM d.surface").rows)
}

func TestOlderRunsFollowAVariableThatIsRenamed(t *testing.T) {
	w, g := emptyWorld(t), storetest.Grid(t, 2, 2)
	for i, v := range []field.Variable{storetest.Surface("old", "m"), storetest.Surface("new", "K")} {
		v.Codes = "grib2:0.0.192"
		fields := w.product(g, v, firstRun.Add(field.Seconds(i)*halfDay), noMember, noLevel, []float64{0}, 0, nil)
		w.write(t, "d", store.WriteOptions{Replace: true}, fields...)
		assert.Equal(t, [][]any{{int64(i + 1)}}, w.run(t, `SELECT count(DISTINCT run) FROM d.surface WHERE "`+v.Name+`" IS NOT NULL`).rows)
	}
}

func TestNamesThatSQLCouldConfuse(t *testing.T) {
	w, g := emptyWorld(t), storetest.Grid(t, 1, 1)
	var fields []storetest.Field
	for i, v := range []field.Variable{
		storetest.Surface("T", "K"), storetest.Surface("t", "K"), storetest.Surface("Level", "m"), storetest.Surface(`it's "odd"`, "m"),
		spanned("tp", field.Sum), spanned("tp", field.Max), onLevels("t", "isobaric"), onLevels("x", "surface"),
	} {
		fields = append(fields, storetest.Field{Header: field.Header{Variable: v, Key: field.Key{Run: firstRun, Member: field.NoMember}}, Grid: g, Values: []float32{float32(i)}})
	}
	w.write(t, "My-Model.v2", store.WriteOptions{}, fields...)
	all := w.run(t, `SELECT * EXCLUDE (run, lead_hours, valid_time, period_hours, lat, lon) FROM "my-model.v2".SURFACE`)
	assert.Equal(t, []string{"Level_surface", "T_surface", `it's "odd"`, "t_surface_2", "tp_surface_max", "tp_surface_sum"}, all.names())
	assert.Equal(t, "[[2 0 3 1 5 4]]", fmt.Sprint(all.rows))
	assert.Equal(t, "[[6 7]]", fmt.Sprint(w.run(t, `SELECT isotach."My-Model.v2".isobaric.t, surface_levels.x
		FROM isotach."My-Model.v2".isobaric, "My-Model.v2".surface_levels`).rows))
}

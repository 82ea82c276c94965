//go:build cgo

package sql

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/query"
	"isotach/sql/statement"
	"isotach/store"
	"isotach/store/storetest"
)

const (
	firstRun field.Time = 1798761600 // 2027-01-01
	halfDay             = 12 * field.Hour
)

// world is a store with awkward datasets, and what was written to it.
type world struct {
	store   *store.Store
	engine  *Engine
	written map[string][]storetest.Field
	random  *rand.Rand
}

func emptyWorld(t testing.TB) *world {
	st := storetest.Open(t)
	w := &world{store: st, written: map[string][]storetest.Field{}, random: rand.New(rand.NewPCG(1, 2))}
	w.engine = w.newEngine(t, Options{})
	return w
}

func (w *world) newEngine(t testing.TB, options Options) *Engine {
	e := New(w.store, query.New(w.store), options)
	t.Cleanup(e.Close)
	return e
}

func rectilinear(t testing.TB, lats, lons []float64) *grid.Grid {
	g, err := grid.Rectilinear(lats, lons)
	require.NoError(t, err)
	return g
}

func spanned(name string, statistic field.Statistic) field.Variable {
	v := storetest.Surface(name, "m")
	v.Statistic = statistic
	return v
}

func onLevels(name, levelType string) field.Variable {
	return field.Variable{Name: name, Units: "K", LevelType: levelType, LevelUnits: "hPa", Statistic: field.Instant}
}

// field has few different values, none exact in binary, so that they often equal a threshold. Some are missing.
func (w *world) field(g *grid.Grid, v field.Variable, key field.Key) storetest.Field {
	values := make([]float32, g.Rows()*g.Cols())
	for i := range values {
		if values[i] = float32(float64(2728+w.random.IntN(8)) / 10); w.random.IntN(6) == 0 || i == 1 {
			values[i] = float32(math.NaN())
		}
	}
	return storetest.Field{Header: field.Header{Variable: v, Key: key}, Grid: g, Values: values}
}

func (w *world) write(t testing.TB, dataset string, options store.WriteOptions, fields ...storetest.Field) {
	storetest.Write(t, w.store, dataset, options, fields...)
	w.written[dataset] = append(w.written[dataset], fields...)
}

// product makes a variable's fields in a run, but for a share of gaps. period gives that of a lead, in hours.
func (w *world) product(g *grid.Grid, v field.Variable, run field.Time, members []field.Member, levels []field.Level, leads []float64, gaps float64, period func(float64) float64) (fields []storetest.Field) {
	for _, member := range members {
		for _, level := range levels {
			for _, lead := range leads {
				step := field.Step{Lead: field.Seconds(lead * 3600)}
				if period != nil {
					step.Period = field.Seconds(period(lead) * 3600)
				}
				if w.random.Float64() >= gaps {
					fields = append(fields, w.field(g, v, field.Key{Run: run, Member: member, Level: level, Step: step}))
				}
			}
		}
	}
	return fields
}

var (
	noMember = []field.Member{field.NoMember}
	noLevel  = []field.Level{{}}
)

func newWorld(t testing.TB) *world {
	w := emptyWorld(t)
	coarse := rectilinear(t, []float64{60, 50.1, 40.123456789012345, 30, 20}, []float64{-10, 0, 10.1, 20, 30, 40, 50, 60})
	closed := rectilinear(t, []float64{90, 30, -90}, []float64{0, 120, 240, 360})
	t2m, direction := storetest.Surface("t2m", "K"), storetest.Surface("wdir", "degree")
	direction.Kind = field.Direction
	total, sixHours := func(lead float64) float64 { return lead }, func(float64) float64 { return 6 }
	members, pressures := []field.Member{0, 1, 2, 3}, []field.Level{{Value: 500}, {Value: 850}, {Value: 0.1}}

	// A regular ensemble, whose last run is still arriving.
	for r := range 3 {
		run, gaps := firstRun.Add(field.Seconds(r)*halfDay), float64(r/2)*0.3
		w.write(t, "ens", store.WriteOptions{}, slices.Concat(
			w.product(coarse, t2m, run, members, noLevel, []float64{0, 6, 12}, gaps, nil),
			w.product(coarse, spanned("tp", field.Sum), run, members, noLevel, []float64{6, 12, 18}, gaps, total),
			w.product(coarse, onLevels("t", "isobaric"), run, members, pressures, []float64{0, 12}, gaps, nil),
			w.product(coarse, onLevels("q", "isobaric"), run, members[1:], pressures[:2], []float64{12}, gaps, nil),
		)...)
	}

	// Variables that differ in everything, and change from run to run.
	for r := range 4 {
		run := firstRun.Add(field.Seconds(r) * halfDay)
		own, on := members[:2+r%3], coarse
		if r == 2 {
			own, on = noMember, closed
		}
		w.write(t, "mixed", store.WriteOptions{}, slices.Concat(
			w.product(on, t2m, run, own, noLevel, []float64{0, 0.25, 6, 12}, 0.2, nil),
			w.product(coarse, storetest.Surface("lsm", "1"), run, noMember, noLevel, []float64{0, 24}[:1+r%2], 0, nil),
			w.product(coarse, spanned("tp", field.Sum), run, members[1:], noLevel, []float64{6, 12}, 0.2, total),
			w.product(coarse, spanned("tp", field.Sum), run, members[1:], noLevel, []float64{12}, 0.2, sixHours),
			w.product(coarse, spanned("mx", field.Max), run, members[:2], noLevel, []float64{12, 18}, 0.1*float64(r*r), sixHours),
			w.product(closed, storetest.Surface("swh", "m"), run, members[2:], noLevel, []float64{0, 12}, 0, nil),
			w.product(coarse, direction, run, members[:3], noLevel, []float64{6}, 0, nil),
			w.product(coarse, onLevels("st", "soil"), run, noMember, []field.Level{{Value: 0, To: 0.1, Layer: true}, {Value: 0, To: 1, Layer: true}, {Value: 2}}, []float64{0, 6}, 0.2, nil),
		)...)
	}

	var analysis []storetest.Field
	for r := range 6 {
		run := firstRun.Add(field.Seconds(r) * 6 * field.Hour)
		analysis = slices.Concat(analysis,
			w.product(coarse, t2m, run, members[:2], noLevel, []float64{0}, 0.1, nil),
			w.product(coarse, spanned("tp", field.Sum), run, members[:2], noLevel, []float64{0}, float64(r%3/2), sixHours))
	}
	for _, r := range []field.Seconds{1, 4} {
		analysis = append(analysis, w.product(coarse, storetest.Surface("orog", "m"), firstRun.Add(r*6*field.Hour), noMember, noLevel, []float64{0}, 0, nil)...)
	}
	w.write(t, "era", store.WriteOptions{Analysis: true}, analysis...)
	return w
}

// result has float32, float64, int64, string and nil. Times are seconds.
type result struct {
	schema *arrow.Schema
	rows   [][]any
}

func (r *result) add(batch arrow.RecordBatch) error {
	for row := range int(batch.NumRows()) {
		values := make([]any, batch.NumCols())
		for i, column := range batch.Columns() {
			if column.IsNull(row) {
				continue
			}
			switch column := column.(type) {
			case *array.Float32:
				values[i] = column.Value(row)
			case *array.Float64:
				values[i] = column.Value(row)
			case *array.Int32:
				values[i] = int64(column.Value(row))
			case *array.Int64:
				values[i] = column.Value(row)
			case *array.Timestamp:
				values[i] = int64(column.Value(row)) / 1e6
			default:
				values[i] = strings.Clone(column.ValueStr(row))
			}
		}
		r.rows = append(r.rows, values)
	}
	return nil
}

func (r result) names() (names []string) {
	for _, f := range r.schema.Fields() {
		names = append(names, f.Name)
	}
	return names
}

func (r result) header() (columns []string) {
	for _, f := range r.schema.Fields() {
		columns = append(columns, fmt.Sprint(f.Name, " ", f.Type))
	}
	return columns
}

func try(ctx context.Context, e *Engine, text string, parameters ...statement.Value) (result, error) {
	plan, err := e.Plan(ctx, statement.Statement{Text: text, Parameters: parameters})
	if err != nil {
		return result{}, err
	}
	defer plan.Close()
	r := result{schema: plan.Schema()}
	err = plan.Stream(ctx, r.add)
	return r, err
}

func (w *world) run(t testing.TB, text string, parameters ...statement.Value) result {
	t.Helper()
	r, err := try(t.Context(), w.engine, text, parameters...)
	require.NoError(t, err, text)
	return r
}

// steps returns what EXPLAIN says, as lines such as "engine filter: (lat = 50)".
func (w *world) steps(t testing.TB, text string, parameters ...statement.Value) string {
	t.Helper()
	var lines []string
	for _, row := range w.run(t, "EXPLAIN "+text, parameters...).rows {
		lines = append(lines, fmt.Sprintf("%s %s: %s", row...))
	}
	return strings.Join(lines, "\n")
}

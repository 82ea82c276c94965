package query_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/storetest"
)

var (
	newYear = field.TimeOf(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	nan     = float32(math.NaN())

	t2m  = storetest.Surface("t2m", "K")
	rain = field.Variable{Name: "tp", Units: "kg m-2", LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
	flux = field.Variable{Name: "ssrd", Units: "W m-2", LevelType: "surface", SingleLevel: true, Statistic: field.Mean}
	gust = field.Variable{Name: "gust", Units: "m s-1", LevelType: "surface", SingleLevel: true, Statistic: field.Max}
	temp = field.Variable{Name: "t", Units: "K", LevelType: "isobaric", LevelUnits: "hPa", Statistic: field.Instant}
)

// fixture is a store with an engine.
type fixture struct {
	testing.TB
	store  *store.Store
	engine *query.Engine
	grid   *grid.Grid
}

// newFixture's grid has cells every 90 degrees: 3 rows by 4 columns.
func newFixture(t testing.TB) *fixture {
	st := storetest.Open(t)
	return &fixture{t, st, query.New(st), storetest.Grid(t, 3, 4)}
}

// at is a key whose run, lead and period are in hours; runs count from the new year.
func at(run, lead, period int) field.Key {
	hours := func(n int) field.Seconds { return field.Seconds(n) * field.Hour }
	return field.Key{Run: newYear.Add(hours(run)), Member: field.NoMember, Step: field.Step{Lead: hours(lead), Period: hours(period)}}
}

func member(key field.Key, number int) field.Key {
	key.Member = field.Member(number)
	return key
}

func level(key field.Key, value float64) field.Key {
	key.Level.Value = value
	return key
}

// field has the value at 0N 0E, and one more in each cell further east.
func (f *fixture) field(v field.Variable, key field.Key, value float32) storetest.Field {
	values := make([]float32, f.grid.Rows()*f.grid.Cols())
	for i := range values {
		values[i] = value + float32(i%f.grid.Cols())
	}
	return storetest.Field{Header: field.Header{Variable: v, Key: key}, Grid: f.grid, Values: values}
}

func (f *fixture) write(dataset string, fields ...storetest.Field) {
	storetest.Write(f, f.store, dataset, store.WriteOptions{}, fields...)
}

func (f *fixture) plan(keys string, args ...any) (*query.Plan, error) {
	asked, err := query.ParseRequest(fmt.Appendf(nil, "{"+keys+"}", args...))
	if err != nil {
		return nil, err
	}
	return f.engine.Plan(f.Context(), asked)
}

func (f *fixture) mustPlan(keys string, args ...any) *query.Plan {
	f.Helper()
	plan, err := f.plan(keys, args...)
	require.NoError(f, err)
	return plan
}

// columns returns each column of a plan's array.
func (f *fixture) columns(plan *query.Plan) [][]float32 {
	f.Helper()
	columns := make([][]float32, plan.Schema().NumFields())
	require.NoError(f, plan.Stream(f.Context(), func(batch arrow.RecordBatch) error {
		for i := range columns {
			columns[i] = append(columns[i], batch.Column(i).(*array.Float32).Float32Values()...)
		}
		return nil
	}))
	require.Len(f, columns[0], int(plan.Rows()))
	return columns
}

// requireAtOrigin compares the first column of a request at 0N 0E.
func (f *fixture) requireAtOrigin(keys string, want ...float32) {
	f.Helper()
	require.Equal(f, fmt.Sprint(want), fmt.Sprint(f.origin(keys)), keys)
}

// table renders a request's table, a line for each row.
func (f *fixture) table(keys string) string {
	f.Helper()
	plan := f.mustPlan("%s", keys)
	var names, lines []string
	for _, column := range plan.Schema().Fields() {
		names = append(names, column.Name)
	}
	require.NoError(f, plan.Stream(f.Context(), func(batch arrow.RecordBatch) error {
		for row := range int(batch.NumRows()) {
			var cells []string
			for _, column := range batch.Columns() {
				text := column.ValueStr(row)
				if times, ok := column.(*array.Timestamp); ok {
					text = times.Value(row).ToTime(arrow.Microsecond).Format("02T15")
				}
				cells = append(cells, strings.ReplaceAll(text, array.NullValueStr, "-"))
			}
			lines = append(lines, strings.Join(cells, " "))
		}
		return nil
	}))
	return "\n" + strings.Join(names, " ") + "\n" + strings.Join(lines, "\n")
}

func (f *fixture) shape(keys string) string {
	f.Helper()
	shape, _ := f.mustPlan(`"shape": "values", %s`, keys).Schema().Metadata().GetValue(request.ShapeKey)
	return shape
}

// requireRefusal checks that a request is refused with a message that has all the given parts.
func (f *fixture) requireRefusal(keys string, parts ...string) {
	f.Helper()
	_, err := f.plan("%s", keys)
	for _, part := range parts {
		require.ErrorContains(f, err, part, keys)
	}
}

// origin returns the first column of a request at 0N 0E.
func (f *fixture) origin(keys string) []float32 {
	f.Helper()
	return f.columns(f.mustPlan(`"shape": "array", "points": [[0, 0]], %s`, keys))[0]
}

func (f *fixture) save(dataset, keys string) {
	f.Helper()
	asked, err := query.ParseRequest([]byte("{" + keys + "}"))
	require.NoError(f, err)
	_, err = f.engine.Save(f.Context(), asked, dataset, false)
	require.NoError(f, err)
}

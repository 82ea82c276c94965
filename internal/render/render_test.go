package render_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/internal/render"
)

var schema = arrow.NewSchema([]arrow.Field{
	{Name: "run", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true},
	{Name: "member", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	{Name: "point", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "lat", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	{Name: "t2m", Type: arrow.PrimitiveTypes.Float32, Nullable: true, Metadata: arrow.MetadataFrom(map[string]string{"units": "K"})},
}, nil)

func sample(t testing.TB) arrow.RecordBatch {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"run": "2027-01-01T00:00:00Z", "member": 0, "point": "武汉", "lat": 0, "t2m": 273.15},
		{"run": "2027-01-01T00:00:00Z", "member": 10, "point": "a,\"b\"", "lat": -30.25, "t2m": null},
		{"run": "2027-01-01T06:00:00.5Z", "member": null, "point": null, "lat": -30.25, "t2m": 1e-7}
	]`))
	require.NoError(t, err)
	return batch
}

func encode(t testing.TB, format render.Format, schema *arrow.Schema, batches ...arrow.RecordBatch) string {
	var out bytes.Buffer
	encoder, err := render.New(format, &out, schema)
	require.NoError(t, err)
	for _, batch := range batches {
		require.NoError(t, encoder.Write(batch))
	}
	require.NoError(t, encoder.Close())
	return out.String()
}

func column[T any](name string, kind arrow.DataType, values ...T) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: name, Type: kind}}, nil))
	builder.Field(0).(interface{ AppendValues([]T, []bool) }).AppendValues(values, nil)
	return builder.NewRecordBatch()
}

func TestTextFormats(t *testing.T) {
	for format, want := range map[render.Format]string{
		render.CSV: `run,member,point,lat,t2m
2027-01-01T00:00:00Z,0,武汉,0,273.15
2027-01-01T00:00:00Z,10,"a,""b""",-30.25,
2027-01-01T06:00:00.5Z,,,-30.25,1e-07
`,
		render.JSON: `[
{"run":"2027-01-01T00:00:00Z","member":0,"point":"武汉","lat":0,"t2m":273.15},
{"run":"2027-01-01T00:00:00Z","member":10,"point":"a,\"b\"","lat":-30.25,"t2m":null},
{"run":"2027-01-01T06:00:00.5Z","member":null,"point":null,"lat":-30.25,"t2m":1e-07}
]
`,
		render.Table: `run                     member  point     lat  t2m (K)
2027-01-01T00:00:00Z         0  武汉        0   273.15
2027-01-01T00:00:00Z        10  a,"b"  -30.25        -
2027-01-01T06:00:00.5Z       -  -      -30.25    1e-07
`,
	} {
		batch := sample(t)
		assert.Equal(t, want, encode(t, format, schema, batch))
		assert.Equal(t, want, encode(t, format, schema, batch.NewSlice(0, 0), batch.NewSlice(0, 1), batch.NewSlice(1, 3)))
	}
}

func TestNoRows(t *testing.T) {
	assert.Equal(t, "run,member,point,lat,t2m\n", encode(t, render.CSV, schema))
	assert.JSONEq(t, "[]", encode(t, render.JSON, schema))
	reader, err := ipc.NewReader(strings.NewReader(encode(t, render.Arrow, schema)))
	require.NoError(t, err)
	assert.True(t, schema.Equal(reader.Schema()))
	assert.False(t, reader.Next())
}

func TestFloatsReadBackBitForBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []float32{0, float32(math.Copysign(0, -1)), float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN()), math.MaxFloat32}
	for range 20000 {
		values = append(values, math.Float32frombits(random.Uint32()))
	}
	batch := column("x", arrow.PrimitiveTypes.Float32, values...)

	lines, err := csv.NewReader(strings.NewReader(encode(t, render.CSV, batch.Schema(), batch))).ReadAll()
	require.NoError(t, err)
	require.Len(t, lines, len(values)+1)
	var objects []struct{ X json.Number }
	require.NoError(t, json.Unmarshal([]byte(encode(t, render.JSON, batch.Schema(), batch)), &objects))

	for i, want := range values {
		for _, text := range []string{lines[i+1][0], objects[i].X.String()} {
			if math.IsNaN(float64(want)) {
				require.Empty(t, text)
				continue
			}
			got, _ := strconv.ParseFloat(text, 32) // 1e999 is out of range, and gives infinity
			require.Equal(t, math.Float32bits(want), math.Float32bits(float32(got)), text)
		}
	}
}

func TestSpreadsheetsGetNoFormulas(t *testing.T) {
	want := [][]string{{"'=name"}, {"'=1+1"}, {"'+A1"}, {"'-2+3"}, {"'@SUM(A1)"}, {"'\t=1"}, {"'-inf"}, {"-12.5"}, {"a=b"}, {"a;=1"}, {""}}
	batch := column("=name", arrow.BinaryTypes.String, "=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-inf", "-12.5", "a=b", "a;=1", "")
	text := encode(t, render.CSV, batch.Schema(), batch)
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, want, lines)
	assert.Contains(t, text, `"a;=1"`)
}

func TestTerminalsGetNoControlCharacters(t *testing.T) {
	batch := column("id", arrow.BinaryTypes.String, "two\nlines", "\x1b[2J")
	assert.Equal(t, "id\ntwo\\nlines\n\\x1b[2J\n", encode(t, render.Table, batch.Schema(), batch))
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("full") }

func TestLongTablesStreamAndReportFailure(t *testing.T) {
	batch := column("x", arrow.PrimitiveTypes.Int64, make([]int64, 100000)...)
	for _, format := range []render.Format{render.Table, render.CSV, render.JSON, render.Arrow} {
		encoder, err := render.New(format, fullDisk{}, batch.Schema())
		require.NoError(t, err)
		assert.ErrorContains(t, encoder.Write(batch), "full", format)
	}
}

func TestUnknownFormat(t *testing.T) {
	_, err := render.New("xml", io.Discard, schema)
	assert.Equal(t, fault.Invalid, fault.KindOf(err))
}

func TestIntervalsAreISO8601(t *testing.T) {
	batch := column("lead", arrow.FixedWidthTypes.MonthDayNanoInterval,
		[]arrow.MonthDayNanoInterval{{}, {Days: 1, Nanoseconds: 6 * 3600e9}, {Months: 2}, {Nanoseconds: -90.5e9}}...)
	assert.Equal(t, "lead\nPT0S\nP1DT6H\nP2M\nPT-1M-30.5S\n", encode(t, render.CSV, batch.Schema(), batch))
}

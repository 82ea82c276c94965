package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

var testSchema = arrow.NewSchema([]arrow.Field{
	{Name: "run", Type: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}},
	{Name: "member", Type: arrow.PrimitiveTypes.Int32},
	{Name: "point", Type: arrow.BinaryTypes.String},
	{Name: "lon", Type: arrow.PrimitiveTypes.Float64},
	{Name: "t2m", Type: arrow.PrimitiveTypes.Float32, Metadata: arrow.MetadataFrom(map[string]string{"units": "K"})},
}, nil)

const noCode = math.MinInt32

// codes draws a column out of runs, ramps, noise and nulls, whose lengths straddle the encoders' steps.
func codes(random *rand.Rand, rows int) []int {
	lengths := []int{1, 2, 7, 8, 9, 31, 32, 33, 1025, 1440, pageRows - 1, pageRows + 1}[:3+random.IntN(10)]
	spread := []int{1, 2, 200, 300, 5000, 1 << 20}[random.IntN(6)]
	kinds := random.Perm(4)[:1+random.IntN(4)]
	var all []int
	for len(all) < rows {
		kind, start := kinds[random.IntN(len(kinds))], random.IntN(spread)-spread/2
		for i := range lengths[random.IntN(len(lengths))] {
			all = append(all, [...]int{start, i%1440 - 700, random.IntN(spread) - spread/2, noCode}[kind])
		}
	}
	return all[:rows]
}

// makeColumn returns a column as Arrow, and as Parquet should give it back.
func makeColumn(kind arrow.DataType, codes []int) (arrow.Array, []parquet.Value) {
	builder, want := array.NewBuilder(memory.DefaultAllocator, kind), make([]parquet.Value, len(codes))
	for i, code := range codes {
		if code == noCode {
			builder.AppendNull()
			continue
		}
		switch builder := builder.(type) {
		case *array.TimestampBuilder:
			builder.Append(arrow.Timestamp(code) * 3600e6)
			want[i] = parquet.Int64Value(int64(code) * 3600e6)
		case *array.Int32Builder:
			builder.Append(int32(code))
			want[i] = parquet.Int32Value(int32(code))
		case *array.StringBuilder:
			text := fmt.Sprint("é", code)
			builder.Append(text)
			want[i] = parquet.ByteArrayValue([]byte(text))
		case *array.Float64Builder:
			builder.Append(float64(code) / 4)
			want[i] = parquet.DoubleValue(float64(code) / 4)
		case *array.Float32Builder:
			value := float32(code) / 8
			if odd := []float64{math.Inf(1), math.Inf(-1), math.Copysign(0, -1), math.NaN()}; code >= 90 && code < 90+len(odd) {
				value = float32(odd[code-90])
			}
			if builder.Append(value); !isNaN(value) {
				want[i] = parquet.FloatValue(value)
			}
		}
	}
	return builder.NewArray(), want
}

// writeFile makes a row group of each range between cuts, and appends rows in uneven pieces.
func writeFile(t *testing.T, random *rand.Rand, arrays []arrow.Array, cuts ...int) *parquet.File {
	schema, err := NewSchema(testSchema)
	require.NoError(t, err)
	content := []byte(Magic)
	var groups []*RowGroup
	for i := 1; i < len(cuts); i++ {
		rows := schema.NewRows()
		for from := cuts[i-1]; from < cuts[i]; {
			to := min(cuts[i], from+1+random.IntN(1<<random.IntN(17)))
			rows.Append(arrays, from, to)
			from = to
		}
		var encoded bytes.Buffer
		group, err := rows.Encode(&encoded)
		require.NoError(t, err)
		groups, content = append(groups, group), append(content, encoded.Bytes()...)
	}
	footer, err := schema.Footer(groups, map[string]string{"note": "kept"})
	require.NoError(t, err)
	content = append(content, footer...)

	rows, metadata, err := ReadFooter(int64(len(content)), func(offset, length int64) ([]byte, error) { return content[offset:][:length], nil })
	require.NoError(t, err)
	assert.EqualValues(t, cuts[len(cuts)-1], rows)
	assert.Equal(t, "kept", metadata["note"])
	assert.JSONEq(t, `{"t2m": "K"}`, metadata[UnitsKey])
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	return file
}

// requireBounds checks that bounds are those of the values, and returns how many are null.
func requireBounds(t *testing.T, kind parquet.Type, values []parquet.Value, least, greatest parquet.Value) (nulls int64) {
	present := slices.DeleteFunc(slices.Clone(values), parquet.Value.IsNull)
	if len(present) > 0 {
		require.Zero(t, kind.Compare(slices.MinFunc(present, kind.Compare), least), "least %v", least)
		require.Zero(t, kind.Compare(slices.MaxFunc(present, kind.Compare), greatest), "greatest %v", greatest)
	}
	return int64(len(values) - len(present))
}

// requireChunk reads the pages from last to first, so that each is found through the offset index.
func requireChunk(t *testing.T, chunk *parquet.FileColumnChunk, want []parquet.Value) {
	least, greatest, hasBounds := chunk.Bounds()
	require.Equal(t, requireBounds(t, chunk.Type(), want, least, greatest), chunk.NullCount())
	require.Equal(t, chunk.NullCount() < int64(len(want)), hasBounds)
	offsets, err := chunk.OffsetIndex()
	require.NoError(t, err)
	index, err := chunk.ColumnIndex()
	require.NoError(t, err)
	pages := chunk.Pages()
	defer pages.Close()
	for i := offsets.NumPages() - 1; i >= 0; i-- {
		var own []parquet.Value
		want, own = want[:offsets.FirstRowIndex(i)], want[offsets.FirstRowIndex(i):]
		require.NoError(t, pages.SeekToRow(offsets.FirstRowIndex(i)))
		page, err := pages.ReadPage()
		require.NoError(t, err)
		got := make([]parquet.Value, page.NumValues())
		if n, err := page.Values().ReadValues(got); !errors.Is(err, io.EOF) {
			require.NoError(t, err)
			require.Len(t, got, n)
		}
		require.Equal(t, len(own), len(got))
		for row := range own {
			if own[row].IsNull() != got[row].IsNull() || !bytes.Equal(own[row].Bytes(), got[row].Bytes()) {
				require.Failf(t, "a value differs", "page %d, row %d: want %v, got %v", i, row, own[row], got[row])
			}
		}
		require.Equal(t, index.NullCount(i) == int64(len(own)), index.NullPage(i))
		if !index.NullPage(i) {
			require.Equal(t, requireBounds(t, chunk.Type(), own, index.MinValue(i), index.MaxValue(i)), index.NullCount(i))
		}
	}
	require.Empty(t, want)
}

func TestRandomTablesReadBackWithExactStatistics(t *testing.T) {
	encodings := map[format.Encoding]bool{}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		rows := 2 + random.IntN([]int{20, 300, 6000}[seed%3])
		if seed%15 == 0 && !testing.Short() || seed == 0 {
			rows = 4*pageRows + random.IntN(pageRows)
		}
		arrays, want := make([]arrow.Array, testSchema.NumFields()), make([][]parquet.Value, testSchema.NumFields())
		for i, field := range testSchema.Fields() {
			arrays[i], want[i] = makeColumn(field.Type, codes(random, rows))
		}
		cuts := []int{0, 1 + random.IntN(rows/4+1), rows}
		file := writeFile(t, random, arrays, cuts...)
		require.Len(t, file.RowGroups(), 2)
		for g, group := range file.RowGroups() {
			for i, chunk := range group.ColumnChunks() {
				t.Run(fmt.Sprint(seed, "/", g, "/", testSchema.Field(i).Name), func(t *testing.T) {
					requireChunk(t, chunk.(*parquet.FileColumnChunk), want[i][cuts[g]:cuts[g+1]])
				})
			}
			for _, pages := range file.Metadata().RowGroups[g].Columns[4].MetaData.EncodingStats {
				encodings[pages.Encoding] = encodings[pages.Encoding] || pages.PageType == format.DataPage
			}
		}
	}
	assert.Equal(t, map[format.Encoding]bool{format.Plain: true, format.RLEDictionary: true}, encodings)
}

func TestAPlaneCostsLittleMoreThanItsValues(t *testing.T) {
	const rows, cols, bitsPerValue = 400, 1440, 11
	random := rand.New(rand.NewPCG(1, 2))
	columns := make([][]int, testSchema.NumFields())
	for i := range rows * cols {
		for k, code := range []int{7, 3, i / cols, i % cols, 100 + random.IntN(1<<bitsPerValue)} {
			columns[k] = append(columns[k], code)
		}
	}
	arrays, want := make([]arrow.Array, len(columns)), make([][]parquet.Value, len(columns))
	for i, field := range testSchema.Fields() {
		arrays[i], want[i] = makeColumn(field.Type, columns[i])
	}
	file := writeFile(t, random, arrays, 0, rows*cols)
	assert.Less(t, float64(8*file.Size())/(rows*cols), bitsPerValue+0.7)
	for i, chunk := range file.RowGroups()[0].ColumnChunks() {
		requireChunk(t, chunk.(*parquet.FileColumnChunk), want[i])
	}
}

func TestRunsAreCountedAcrossNulls(t *testing.T) {
	schema, err := NewSchema(testSchema)
	require.NoError(t, err)
	var arrays []arrow.Array
	for _, field := range testSchema.Fields() {
		// A null's slot holds zero, which must not pass for the code 0.
		column, _ := makeColumn(field.Type, []int{0, 0, noCode, noCode, 0, 1, 2, 2, 2, 3})
		arrays = append(arrays, column)
	}
	rows := schema.NewRows()
	for row, want := range []int{2, 1, 2, 1, 1, 1, 3, 2, 1, 1} {
		rows.Append(arrays, row, row+1)
		for i := range 4 {
			assert.Equal(t, want, RunLength(arrays[i], row, 10), "column %d, row %d", i, row)
			if row < 9 {
				assert.Equal(t, want-1, rows.Repeats(arrays, []int{i}, row+1, 10), "column %d, row %d", i, row)
			}
		}
	}
}

func TestWhatIsNotParquet(t *testing.T) {
	for _, content := range []string{"", "PAR1", "some text of the user's", "PAR1\xff\xff\xff\x7fPAR1", "PAR1\xff\xff\x02\x00\x00\x00PAR1"} {
		_, _, err := ReadFooter(int64(len(content)), func(offset, length int64) ([]byte, error) { return []byte(content[offset:][:length]), nil })
		assert.ErrorIs(t, err, ErrNoFooter, "%q", content)
	}
	_, err := NewSchema(arrow.NewSchema([]arrow.Field{{Name: "flag", Type: arrow.FixedWidthTypes.Boolean}}, nil))
	assert.Equal(t, fault.Unsupported, fault.KindOf(err))
}

// Package batches builds, filters and sizes the Arrow batches of SQL's results.
package batches

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/internal/buffer"
)

// Bytes is about the size of a batch. It is well below what gRPC clients accept by default.
const Bytes = 1 << 20

// Timestamp is the type of all times. They are in UTC, but do not say so: Spark's JDBC source cannot read a zone.
var Timestamp = &arrow.TimestampType{Unit: arrow.Microsecond}

// Emit takes a batch that is only valid during the call, unless it retains it.
type Emit = func(arrow.RecordBatch) error

// Send emits columns as a batch, and releases them.
func Send(schema *arrow.Schema, columns []arrow.Array, rows int, emit Emit) error {
	batch := array.NewRecordBatch(schema, columns, int64(rows))
	defer batch.Release()
	for _, column := range columns {
		column.Release()
	}
	return emit(batch)
}

// Column is an array of fixed width in the making. Its values are undefined at first.
type Column[T arrow.FixedWidthType] struct {
	Values []T
	buffer *memory.Buffer
	valid  []byte
	nulls  int
}

// NewColumn returns a column of so many rows.
func NewColumn[T arrow.FixedWidthType](rows int) Column[T] {
	held := buffer.New(rows * int(unsafe.Sizeof(*new(T))))
	return Column[T]{Values: arrow.GetData[T](held.Bytes()), buffer: held}
}

// SetNull marks a row, which must not be null yet.
func (c *Column[T]) SetNull(row int) {
	if c.nulls++; c.valid == nil {
		c.valid = make([]byte, bitutil.BytesForBits(int64(len(c.Values))))
		memory.Set(c.valid, 0xff)
	}
	bitutil.ClearBit(c.valid, row)
}

// Array finishes the column. The caller releases the array.
func (c *Column[T]) Array(kind arrow.DataType) arrow.Array {
	defer c.buffer.Release()
	buffers := []*memory.Buffer{nil, c.buffer}
	if c.valid != nil {
		buffers[0] = memory.NewBufferBytes(c.valid)
	}
	data := array.NewData(kind, len(c.Values), buffers, nil, c.nulls, 0)
	defer data.Release()
	return array.MakeFromData(data)
}

// WithoutZone returns the field as SQL gives it.
func WithoutZone(f arrow.Field) arrow.Field {
	if times, ok := f.Type.(*arrow.TimestampType); ok {
		f.Type = &arrow.TimestampType{Unit: times.Unit}
	}
	return f
}

// Relabel returns the same values under another type of the same layout. The caller releases it.
func Relabel(column arrow.Array, kind arrow.DataType) arrow.Array {
	old := column.Data()
	data := array.NewData(kind, old.Len(), old.Buffers(), nil, old.NullN(), old.Offset())
	defer data.Release()
	return array.MakeFromData(data)
}

// Numbers returns a column as package filter takes it, reusing the room of into.
func Numbers(into []float64, column arrow.Array) []float64 {
	switch column := column.(type) {
	case *array.Int32:
		into = widen(into, column.Int32Values(), 1)
	case *array.Int64:
		into = widen(into, column.Int64Values(), 1)
	case *array.Float32:
		into = widen(into, column.Float32Values(), 1)
	case *array.Float64:
		into = append(into[:0], column.Float64Values()...)
	case *array.Timestamp:
		into = widen(into, column.TimestampValues(), 1e6)
	}
	for i := 0; column.NullN() > 0 && i < len(into); i++ {
		if column.IsNull(i) {
			into[i] = math.NaN()
		}
	}
	return into
}

func widen[T ~int32 | ~int64 | ~float32](into []float64, values []T, divisor float64) []float64 {
	into = into[:0]
	for _, value := range values {
		into = append(into, float64(value)/divisor)
	}
	return into
}

// Take returns some rows of a column of text, or of values of four or eight bytes. The caller releases it.
func Take(column arrow.Array, rows []int32) arrow.Array {
	if texts, ok := column.(*array.String); ok {
		builder := array.NewStringBuilder(memory.DefaultAllocator)
		defer builder.Release()
		for _, row := range rows {
			if texts.IsNull(int(row)) {
				builder.AppendNull()
			} else {
				builder.Append(texts.Value(int(row)))
			}
		}
		return builder.NewArray()
	}
	if column.DataType().(arrow.FixedWidthDataType).Bytes() == 4 {
		return take[uint32](column, rows)
	}
	return take[uint64](column, rows)
}

func take[T uint32 | uint64](column arrow.Array, rows []int32) arrow.Array {
	values, taken := arrow.GetValues[T](column.Data(), 1), NewColumn[T](len(rows))
	for i, row := range rows {
		taken.Values[i] = values[row]
	}
	for i := 0; column.NullN() > 0 && i < len(rows); i++ {
		if column.IsNull(int(rows[i])) {
			taken.SetNull(i)
		}
	}
	return taken.Array(column.DataType())
}

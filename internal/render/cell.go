package render

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/internal/decimal"
)

// dialect is what sets the cells of one text format apart.
type dialect struct {
	missing  string
	infinity string
	text     func(dst []byte, text string) []byte
}

// cell appends the text of one row of a column.
type cell func(dst []byte, row int) []byte

func (d dialect) cells(batch arrow.RecordBatch) []cell {
	cells := make([]cell, batch.NumCols())
	for i, column := range batch.Columns() {
		present := d.present(column)
		cells[i] = present
		if column.NullN() > 0 {
			cells[i] = func(dst []byte, row int) []byte {
				if column.IsNull(row) {
					return append(dst, d.missing...)
				}
				return present(dst, row)
			}
		}
	}
	return cells
}

func (d dialect) present(column arrow.Array) cell {
	switch column := column.(type) {
	case *array.Float32:
		values := column.Float32Values()
		return func(dst []byte, row int) []byte { return d.float(dst, float64(values[row]), 32) }
	case *array.Float64:
		return repeating(arrow.Uint64Traits.CastFromBytes(arrow.GetBytes(column.Float64Values())), func(dst []byte, bits uint64) []byte {
			return d.float(dst, math.Float64frombits(bits), 64)
		})
	case *array.Int32:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(column.Value(row)), 10) }
	case *array.Int64:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, column.Value(row), 10) }
	case *array.Timestamp:
		unit := column.DataType().(*arrow.TimestampType).Unit
		return repeating(column.TimestampValues(), func(dst []byte, t arrow.Timestamp) []byte {
			return d.text(dst, t.ToTime(unit).Format(time.RFC3339Nano))
		})
	case *array.MonthDayNanoInterval:
		return func(dst []byte, row int) []byte { return d.text(dst, duration(column.Value(row))) }
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, column.Value(row)) }
	}
	if kind := column.DataType().ID(); arrow.IsInteger(kind) || arrow.IsDecimal(kind) {
		return func(dst []byte, row int) []byte { return append(dst, column.ValueStr(row)...) }
	}
	return func(dst []byte, row int) []byte { return d.text(dst, column.ValueStr(row)) }
}

// duration writes an interval as ISO 8601 does, such as P1DT6H.
func duration(i arrow.MonthDayNanoInterval) string {
	part := func(count float64, unit string) string {
		if count == 0 {
			return ""
		}
		return strconv.FormatFloat(count, 'f', -1, 64) + unit
	}
	rest := time.Duration(i.Nanoseconds)
	date := part(float64(i.Months), "M") + part(float64(i.Days), "D")
	clock := part(float64(rest/time.Hour), "H") + part(float64(rest%time.Hour/time.Minute), "M") + part(float64(rest%time.Minute)/1e9, "S")
	if clock == "" && date != "" {
		return "P" + date
	}
	return "P" + date + "T" + cmp.Or(clock, "0S")
}

// repeating formats a value once for each stretch of rows that share it, as coordinates mostly do.
func repeating[T comparable](values []T, format func([]byte, T) []byte) cell {
	var last T
	var text []byte
	return func(dst []byte, row int) []byte {
		if value := values[row]; value != last || len(text) == 0 {
			last, text = value, format(text[:0], value)
		}
		return append(dst, text...)
	}
}

// float appends the shortest text that reads back as the same value.
func (d dialect) float(dst []byte, value float64, bits int) []byte {
	switch size := math.Abs(value); {
	case bits == 32 && size <= math.MaxFloat32:
		return decimal.AppendFloat32(dst, float32(value))
	case size == 0 || size >= 1e-5 && size < 1e15:
		return strconv.AppendFloat(dst, value, 'f', -1, bits)
	case math.IsNaN(value):
		return append(dst, d.missing...)
	case math.IsInf(value, -1):
		return append(append(dst, '-'), d.infinity...)
	case math.IsInf(value, 1):
		return append(dst, d.infinity...)
	}
	return strconv.AppendFloat(dst, value, 'e', -1, bits)
}

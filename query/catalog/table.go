package catalog

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/field"
)

const batchRows = 4096

// column says how one column is drawn from rows of type R.
type column[R any] struct {
	name string
	kind arrow.DataType
	// appender returns a function that adds a row to a builder.
	appender func(array.Builder) func(R)
}

// optional makes a column that is null where get says false.
func optional[R, V any](name string, kind arrow.DataType, get func(R) (V, bool)) column[R] {
	return column[R]{name, kind, func(builder array.Builder) func(R) {
		typed := builder.(interface{ Append(V) })
		return func(row R) {
			if value, ok := get(row); ok {
				typed.Append(value)
			} else {
				builder.AppendNull()
			}
		}
	}}
}

// text makes a column that is null where the text is empty.
func text[R any, S ~string](name string, get func(R) S) column[R] {
	return optional(name, arrow.BinaryTypes.String, func(row R) (string, bool) {
		value := get(row)
		return string(value), value != ""
	})
}

func flag[R any](name string, get func(R) bool) column[R] {
	return optional(name, arrow.FixedWidthTypes.Boolean, func(row R) (bool, bool) { return get(row), true })
}

func count[R any, N int | int64](name string, get func(R) N) column[R] {
	return optional(name, arrow.PrimitiveTypes.Int64, func(row R) (int64, bool) { return int64(get(row)), true })
}

func number[R any](name string, get func(R) (float64, bool)) column[R] {
	return optional(name, arrow.PrimitiveTypes.Float64, get)
}

// timestamp makes a column from microseconds since 1970.
func timestamp[R any](name string, get func(R) (int64, bool)) column[R] {
	return optional(name, arrow.FixedWidthTypes.Timestamp_us, func(row R) (arrow.Timestamp, bool) {
		value, ok := get(row)
		return arrow.Timestamp(value), ok
	})
}

func micros(t field.Time) int64 { return int64(t) * 1e6 }

var errReleased = errors.New("the reader was released")

// stream turns the rows that produce emits into batches, running it only as far as the reader has come.
func stream[R any](ctx context.Context, columns []column[R], produce func(emit func(R) error) error) array.RecordReader {
	described := make([]arrow.Field, len(columns))
	for i, c := range columns {
		described[i] = arrow.Field{Name: c.name, Type: c.kind, Nullable: true}
	}
	schema := arrow.NewSchema(described, nil)

	return array.ReaderFromIter(schema, func(yield func(arrow.RecordBatch, error) bool) {
		builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
		defer builder.Release()
		builders, appenders := builder.Fields(), make([]func(R), len(columns))
		for i, c := range columns {
			appenders[i] = c.appender(builders[i])
		}
		err := produce(func(row R) error {
			for _, add := range appenders {
				add(row)
			}
			if builders[0].Len() < batchRows {
				return nil
			}
			if !yield(builder.NewRecordBatch(), nil) {
				return errReleased
			}
			return ctx.Err()
		})
		switch {
		case errors.Is(err, errReleased):
		case err != nil:
			yield(nil, err)
		case builders[0].Len() > 0:
			yield(builder.NewRecordBatch(), nil)
		}
	})
}

func each[R any](rows []R, emit func(R) error) error {
	for _, row := range rows {
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

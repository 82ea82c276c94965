// Package statement holds what package sql shares with the fronts that serve it, so that they need not
// link DuckDB.
package statement

import (
	"context"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
)

// Catalog is the name of the one catalogue, whose schemas are the datasets.
const Catalog = "isotach"

// Engine runs statements. It is safe for concurrent use.
type Engine interface {
	// Describe says what a statement takes and gives, before its parameters are known.
	Describe(ctx context.Context, text string) (Description, error)
	// Plan checks a statement and resolves it. The caller closes the plan.
	Plan(ctx context.Context, s Statement) (Plan, error)
	// Tables lists the tables of a dataset, in order of name.
	Tables(ctx context.Context, dataset string) ([]Table, error)
}

// Plan is a statement that is ready to run, once.
type Plan interface {
	Schema() *arrow.Schema
	// Snapshots gives the commit at which each dataset is read.
	Snapshots() map[string]int64
	// Stream calls emit for each batch, and releases the batch afterwards.
	Stream(ctx context.Context, emit func(arrow.RecordBatch) error) error
	Close()
}

// Statement is all that it takes to give the same answer again, on any gateway.
type Statement struct {
	Text       string  `json:"sql"`
	Parameters []Value `json:"parameters,omitempty"`
	// Snapshots pins datasets to commits. The others are read at their newest.
	Snapshots map[string]int64 `json:"snapshots,omitempty"`
}

// Description is the form of a statement.
type Description struct {
	// Columns is nil if they depend on the values of the parameters.
	Columns    *arrow.Schema
	Parameters *arrow.Schema
}

// Table is a table of a dataset.
type Table struct {
	Name    string
	Columns *arrow.Schema
}

// Value is a scalar: an SQL type, and text that can be cast to it. The zero Value is null.
type Value struct {
	Type Type   `json:"type,omitempty"`
	Text string `json:"text,omitempty"`
}

// Type is the name of an SQL type.
type Type string

// The types of values.
const (
	Boolean   Type = "BOOLEAN"
	Integer   Type = "BIGINT"
	Double    Type = "DOUBLE"
	Text      Type = "VARCHAR"
	Bytes     Type = "BLOB"
	Date      Type = "DATE"
	Time      Type = "TIME"
	Timestamp Type = "TIMESTAMP"
	Interval  Type = "INTERVAL"
)

// TimestampLayout is how a Timestamp is written. It is in UTC.
const TimestampLayout = "2006-01-02 15:04:05.999999"

// ValueAt reads one element of an array.
func ValueAt(column arrow.Array, row int) (Value, error) {
	if column.IsNull(row) || column.DataType().ID() == arrow.NULL {
		return Value{}, nil
	}
	double := func(number float64) (Value, error) {
		return Value{Double, strconv.FormatFloat(number, 'g', -1, 64)}, nil
	}
	switch column := column.(type) {
	case *array.Boolean:
		return Value{Boolean, column.ValueStr(row)}, nil
	case *array.Float32:
		return double(float64(column.Value(row)))
	case *array.Float64:
		return double(column.Value(row))
	case *array.Decimal128, *array.Decimal256:
		return Value{Double, column.ValueStr(row)}, nil
	case array.StringLike:
		return Value{Text, strings.Clone(column.Value(row))}, nil
	case *array.Binary:
		var text strings.Builder
		for _, b := range column.Value(row) {
			text.WriteString(`\x` + hex.EncodeToString([]byte{b}))
		}
		return Value{Bytes, text.String()}, nil
	case *array.Date32, *array.Date64:
		return Value{Date, column.ValueStr(row)}, nil
	case *array.Time32, *array.Time64:
		return Value{Time, column.ValueStr(row)}, nil
	case *array.Timestamp:
		return Value{Timestamp, column.Value(row).ToTime(column.DataType().(*arrow.TimestampType).Unit).UTC().Format(TimestampLayout)}, nil
	case *array.Duration:
		micros := float64(column.Value(row)) * float64(column.DataType().(*arrow.DurationType).Unit.Multiplier()) / float64(time.Microsecond)
		return Value{Interval, strconv.FormatFloat(math.Round(micros), 'f', 0, 64) + " microseconds"}, nil
	case *array.Dictionary:
		return ValueAt(column.Dictionary(), column.GetValueIndex(row))
	}
	if arrow.IsInteger(column.DataType().ID()) {
		return Value{Integer, column.ValueStr(row)}, nil
	}
	return Value{}, fault.Invalid.Errorf("a parameter is a number, text, bytes, a boolean, a date, a time or a duration, not %s", column.DataType())
}

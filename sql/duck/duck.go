// Package duck runs SELECT statements in an embedded DuckDB, over tables that Go streams to it. A statement can
// crash DuckDB, or keep it busy beyond any interrupt, so only the processes of package workers open one.
//
// It works on duckdb-go's mapping of the C API and not on its database/sql driver, which fills a table
// function value by value and holds a whole result in memory.
package duck

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
)

// ScanFunction is the table function that reads a query's tables: isotach_scan(0) is the first.
const ScanFunction = "isotach_scan"

// Table is rows that a query can read, any number of times and concurrently.
type Table interface {
	// Fields are of the types int32, int64, float32, float64, text, and timestamps in microseconds.
	Fields() []arrow.Field
	// Rows estimates the size, for the order of joins.
	Rows() int64
	// Stream emits batches of some of the fields, perhaps of none.
	Stream(ctx context.Context, columns []int, emit func(arrow.RecordBatch) error) error
}

// ErrMemory is the error of a statement that does not fit.
var ErrMemory = fault.TooLarge.Errorf("the statements under way need more memory than SQL is allowed; " +
	"narrow the selection, or raise --sql-memory")

// failure gives DuckDB's message a kind. It drops the excerpt, which is not of the text that the user wrote.
func failure(message string) error {
	message, _, _ = strings.Cut(message, "\n\nLINE ")
	switch class, cause, _ := strings.Cut(message, " Error: "); {
	case class == "Out of Memory", strings.HasSuffix(cause, "std::bad_alloc"):
		return ErrMemory
	case message == "": // an exception that the C API caught and dropped
		return fault.Internal.Errorf("DuckDB failed, and gave no cause")
	case class == "INTERNAL", class == "FATAL":
		return fault.Internal.Errorf("%s", message)
	}
	return fault.Invalid.Errorf("%s", strings.TrimSpace(message))
}

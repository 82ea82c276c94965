//go:build !cgo

package duck

import (
	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
)

var errAbsent = fault.Unsupported.Errorf("the statement needs DuckDB, and this build has none, because it was made without cgo; build it where there are C and C++ compilers")

// DB cannot be opened without cgo.
type DB struct{}

// Query cannot be prepared without cgo.
type Query struct {
	Schema     *arrow.Schema
	Parameters map[string]arrow.DataType
}

func Open(int64) (*DB, error)                             { return nil, errAbsent }
func (*DB) Text(string, ...string) (string, error)        { return "", errAbsent }
func (*DB) Prepare(string, []Table) (*Query, error)       { return nil, errAbsent }
func (*Query) Stream(func(arrow.RecordBatch) error) error { return errAbsent }
func (*Query) Close()                                     {}

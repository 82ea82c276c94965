//go:build cgo

package duck

import (
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// clerk is a connection for the planner's own queries. It keeps them prepared, which saves most of their time.
type clerk struct {
	connection mapping.Connection
	prepared   map[string]mapping.PreparedStatement
}

// Text runs one of a few quick queries of the program's own, whose result is one string.
func (db *DB) Text(query string, arguments ...string) (string, error) {
	c := &db.clerk
	prepared, known := c.prepared[query]
	if !known {
		if mapping.Prepare(c.connection, query, &prepared) == mapping.StateError {
			defer mapping.DestroyPrepare(&prepared)
			return "", failure(mapping.PrepareError(prepared))
		}
		c.prepared[query] = prepared
	}
	for i, argument := range arguments {
		mapping.BindVarchar(prepared, mapping.IdxT(i+1), argument)
	}
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	if mapping.ExecutePrepared(prepared, &result) == mapping.StateError {
		return "", failure(mapping.ResultError(&result))
	}
	chunk := fetchChunk(&result)
	if chunk.Ptr == nil {
		return "", failure(mapping.ResultError(&result))
	}
	defer mapping.DestroyDataChunk(&chunk)
	return strings.Clone(mapping.StringTData((*mapping.StringT)(mapping.VectorGetData(mapping.DataChunkGetVector(chunk, 0))))), nil
}

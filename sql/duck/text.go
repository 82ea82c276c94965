//go:build cgo

package duck

import (
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// clerk is a connection that keeps the program's own queries prepared, which saves most of their time.
type clerk struct {
	connection mapping.Connection
	prepared   map[string]mapping.PreparedStatement
}

func (c *clerk) close() {
	for _, prepared := range c.prepared {
		mapping.DestroyPrepare(&prepared)
	}
	mapping.Disconnect(&c.connection)
}

// Text runs one of a few quick queries of the program's own, whose result is one string.
func (db *DB) Text(query string, arguments ...string) (string, error) {
	var c *clerk
	select {
	case c = <-db.idle:
	default:
		connection, err := db.connect()
		if err != nil {
			return "", err
		}
		c = &clerk{connection, map[string]mapping.PreparedStatement{}}
	}
	defer func() {
		select {
		case db.idle <- c:
		default:
			c.close()
		}
	}()
	return c.text(query, arguments)
}

func (c *clerk) text(query string, arguments []string) (string, error) {
	prepared, known := c.prepared[query]
	if !known {
		if !prepare(c.connection, query, &prepared) {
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
	if !execute(prepared, &result) {
		return "", failure(mapping.ResultError(&result))
	}
	chunk := fetchChunk(&result)
	if chunk.Ptr == nil {
		return "", failure(mapping.ResultError(&result))
	}
	defer mapping.DestroyDataChunk(&chunk)
	return strings.Clone(mapping.StringTData((*mapping.StringT)(mapping.VectorGetData(mapping.DataChunkGetVector(chunk, 0))))), nil
}

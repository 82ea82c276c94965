package duck

/*
#include <stdint.h>
#include <stdlib.h>

// The parts of DuckDB's C API that duckdb-go maps only under a build tag, or not at all. Handles are pointers.
typedef struct { uint64_t counts[3]; void *pointers[3]; } duckdb_result;
int duckdb_execute_prepared_streaming(void *prepared, void *result);
void *duckdb_fetch_chunk(duckdb_result result);
void duckdb_connection_get_arrow_options(void *connection, void **options);
void duckdb_destroy_arrow_options(void **options);
void *duckdb_to_arrow_schema(void *options, void **types, char **names, uint64_t columns, void *schema);
void *duckdb_data_chunk_to_arrow(void *options, void *chunk, void *array);
*/
import "C"

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"isotach/sql/batches"
)

// This fails to compile if a new version of DuckDB changes the size of a result.
var _ [unsafe.Sizeof(mapping.Result{})]byte = [C.sizeof_duckdb_result]byte{}

// arrowTypes has the types that tables and parameters can have.
var arrowTypes = map[mapping.Type]arrow.DataType{
	mapping.TypeBoolean:   arrow.FixedWidthTypes.Boolean,
	mapping.TypeInteger:   arrow.PrimitiveTypes.Int32,
	mapping.TypeBigInt:    arrow.PrimitiveTypes.Int64,
	mapping.TypeFloat:     arrow.PrimitiveTypes.Float32,
	mapping.TypeDouble:    arrow.PrimitiveTypes.Float64,
	mapping.TypeVarchar:   arrow.BinaryTypes.String,
	mapping.TypeDate:      arrow.FixedWidthTypes.Date32,
	mapping.TypeTimestamp: batches.Timestamp,
}

func executeStreaming(prepared mapping.PreparedStatement, result *mapping.Result) bool {
	return C.duckdb_execute_prepared_streaming(prepared.Ptr, unsafe.Pointer(result)) == 0
}

// fetchChunk returns no chunk at the end of a result, and on an error.
func fetchChunk(result *mapping.Result) mapping.DataChunk {
	return mapping.DataChunk{Ptr: C.duckdb_fetch_chunk(*(*C.duckdb_result)(unsafe.Pointer(result)))}
}

// convert calls one of DuckDB's conversions to Arrow.
func convert(connection mapping.Connection, call func(options unsafe.Pointer) unsafe.Pointer) error {
	var options unsafe.Pointer
	C.duckdb_connection_get_arrow_options(connection.Ptr, &options)
	defer C.duckdb_destroy_arrow_options(&options)
	problem := mapping.ErrorData{Ptr: call(options)}
	defer mapping.DestroyErrorData(&problem)
	if mapping.ErrorDataHasError(problem) {
		return failure(mapping.ErrorDataMessage(problem))
	}
	return nil
}

// resultSchema returns nil if the type of a column is not known.
func resultSchema(connection mapping.Connection, prepared mapping.PreparedStatement) (*arrow.Schema, error) {
	count := mapping.PreparedStatementColumnCount(prepared)
	if count == 0 {
		return nil, nil
	}
	types, names := make([]unsafe.Pointer, count), make([]*C.char, count)
	for i := range count {
		if mapping.PreparedStatementColumnType(prepared, i) == mapping.TypeInvalid {
			return nil, nil
		}
		kind := mapping.PreparedStatementColumnLogicalType(prepared, i)
		defer mapping.DestroyLogicalType(&kind)
		types[i], names[i] = kind.Ptr, C.CString(mapping.PreparedStatementColumnName(prepared, i))
		defer C.free(unsafe.Pointer(names[i]))
	}
	var exported cdata.CArrowSchema
	if err := convert(connection, func(options unsafe.Pointer) unsafe.Pointer {
		return C.duckdb_to_arrow_schema(options, &types[0], &names[0], C.uint64_t(count), unsafe.Pointer(&exported))
	}); err != nil {
		return nil, err
	}
	schema, err := cdata.ImportCArrowSchema(&exported)
	if err != nil {
		return nil, err
	}
	fields := schema.Fields()
	for i := range fields {
		fields[i] = batches.WithoutZone(fields[i])
	}
	return arrow.NewSchema(fields, nil), nil
}

func toArrow(connection mapping.Connection, schema *arrow.Schema, chunk mapping.DataChunk) (arrow.RecordBatch, error) {
	var exported cdata.CArrowArray
	if err := convert(connection, func(options unsafe.Pointer) unsafe.Pointer {
		return C.duckdb_data_chunk_to_arrow(options, chunk.Ptr, unsafe.Pointer(&exported))
	}); err != nil {
		return nil, err
	}
	return cdata.ImportCRecordBatchWithSchema(&exported, schema)
}

package duck

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

void *duckdb_create_cast_function(void);
void duckdb_cast_function_set_source_type(void *cast, void *type);
void duckdb_cast_function_set_target_type(void *cast, void *type);
void duckdb_cast_function_set_function(void *cast, void *function);
void duckdb_cast_function_set_extra_info(void *cast, void *info, void *destroy);
void *duckdb_cast_function_get_extra_info(void *info);
void duckdb_cast_function_set_row_error(void *info, const char *message, uint64_t row, void *output);
int duckdb_register_cast_function(void *connection, void *cast);
void duckdb_destroy_cast_function(void **cast);

bool isotachCastTime(void *, uint64_t, void *, void *);
void isotachFree(void *);
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"isotach/fault"
	"isotach/sql/statement"
)

// DuckDB drops the offset when it casts text such as 2026-03-20T06:00:00+0600 to a TIMESTAMP. This file replaces
// that cast, which serves literals, parameters and columns alike, with one that converts to UTC.

// microsPerTick has the unit of each type whose cast is replaced. That of TIMESTAMP_NS heeds offsets already.
var microsPerTick = map[mapping.Type]int64{mapping.TypeTimestamp: 1, mapping.TypeTimestampMS: 1e3, mapping.TypeTimestampS: 1e6}

func registerTimeCasts(connection mapping.Connection) error {
	text := mapping.CreateLogicalType(mapping.TypeVarchar)
	defer mapping.DestroyLogicalType(&text)
	for id, tick := range microsPerTick {
		cast, target := C.duckdb_create_cast_function(), mapping.CreateLogicalType(id)
		C.duckdb_cast_function_set_source_type(cast, text.Ptr)
		C.duckdb_cast_function_set_target_type(cast, target.Ptr)
		C.duckdb_cast_function_set_function(cast, C.isotachCastTime)
		C.duckdb_cast_function_set_extra_info(cast, lend(tick), C.isotachFree)
		refused := C.duckdb_register_cast_function(connection.Ptr, cast) != 0
		C.duckdb_destroy_cast_function(&cast)
		if mapping.DestroyLogicalType(&target); refused {
			return fault.Internal.Errorf("DuckDB refuses a cast from text to times")
		}
	}
	return nil
}

//export isotachCastTime
func isotachCastTime(info unsafe.Pointer, rows C.uint64_t, input, output unsafe.Pointer) (whole C.bool) {
	from, to := mapping.Vector{Ptr: input}, mapping.Vector{Ptr: output}
	texts, times := unsafe.Slice((*mapping.StringT)(mapping.VectorGetData(from)), rows), unsafe.Slice((*int64)(mapping.VectorGetData(to)), rows)
	tick, valid := lent[int64](C.duckdb_cast_function_get_extra_info(info)), mapping.VectorGetValidity(from)
	whole = true
	var last struct {
		text  string
		ticks int64
		ok    bool
	}
	for row := range texts {
		if valid != nil && !mapping.ValidityRowIsValid(valid, mapping.IdxT(row)) {
			mapping.VectorEnsureValidityWritable(to)
			mapping.ValiditySetRowInvalid(mapping.VectorGetValidity(to), mapping.IdxT(row))
			continue
		}
		text := mapping.StringTData(&texts[row])
		if text != last.text { // all cells of a field have one time
			last.text = text
			last.ticks, last.ok = ticksOf(text, tick)
		}
		if times[row] = last.ticks; !last.ok {
			message := C.CString(fmt.Sprintf("invalid timestamp %q: write YYYY-MM-DD HH:MM:SS, perhaps with an offset such as +06:00; "+
				"the name of a zone needs TIMESTAMPTZ", fault.Excerpt(text, 80)))
			C.duckdb_cast_function_set_row_error(info, message, C.uint64_t(row), output)
			C.free(unsafe.Pointer(message))
			whole = false
		}
	}
	return whole
}

// ticksOf reads a time, and rounds it to the nearest tick.
func ticksOf(text string, tick int64) (ticks int64, ok bool) {
	local, offset, ok := statement.CutOffset(text)
	if !ok {
		return 0, false
	}
	value, zoned := mapping.CreateVarcharLength(local, mapping.IdxT(len(local))), mapping.CreateLogicalType(mapping.TypeTimestampTZ)
	defer mapping.DestroyValue(&value)
	defer mapping.DestroyLogicalType(&zoned)
	// Making a list is the C API's one way to cast that tells of a failure.
	list := mapping.CreateListValue(zoned, []mapping.Value{value})
	if list.Ptr == nil {
		return 0, false
	}
	defer mapping.DestroyValue(&list)
	element := mapping.GetListChild(list, 0)
	defer mapping.DestroyValue(&element)
	read := mapping.GetTimestampTZ(element)
	micros := mapping.TimestampMembers(&read)
	if !mapping.IsFiniteTimestamp(read) {
		return micros, true
	}
	micros -= offset.Microseconds()
	return micros/tick + micros%tick*2/tick, true
}

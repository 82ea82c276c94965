package duck

/*
#include <stdlib.h>

void isotachBind(void *);
void isotachInit(void *);
void isotachInitThread(void *);
void isotachFill(void *, void *);
void isotachFree(void *);
*/
import "C"

import (
	"context"
	"runtime"
	"runtime/cgo"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"isotach/fault"
)

// This file is the table function. DuckDB calls it on any of its threads.

func (db *DB) registerScan(connection mapping.Connection) error {
	function, index := mapping.CreateTableFunction(), mapping.CreateLogicalType(mapping.TypeBigInt)
	defer mapping.DestroyTableFunction(&function)
	defer mapping.DestroyLogicalType(&index)
	mapping.TableFunctionSetName(function, ScanFunction)
	mapping.TableFunctionAddParameter(function, index)
	mapping.TableFunctionSupportsProjectionPushdown(function, true)
	mapping.TableFunctionSetExtraInfo(function, lend(db), C.isotachFree)
	mapping.TableFunctionSetBind(function, C.isotachBind)
	mapping.TableFunctionSetInit(function, C.isotachInit)
	mapping.TableFunctionSetLocalInit(function, C.isotachInitThread)
	mapping.TableFunctionSetFunction(function, C.isotachFill)
	if mapping.RegisterTableFunction(connection, function) == mapping.StateError {
		return fault.Internal.Errorf("DuckDB refuses the function %s", ScanFunction)
	}
	return nil
}

// lend lets DuckDB keep a Go value until it calls isotachFree.
func lend(value any) unsafe.Pointer {
	loan := C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0))))
	*(*cgo.Handle)(loan) = cgo.NewHandle(value)
	return loan
}

func lent[T any](loan unsafe.Pointer) T { return (*cgo.Handle)(loan).Value().(T) }

//export isotachFree
func isotachFree(loan unsafe.Pointer) {
	if holder, ok := lent[any](loan).(interface{ free() }); ok {
		holder.free()
	}
	(*cgo.Handle)(loan).Delete()
	C.free(loan)
}

// binding is one use of a table in a query.
type binding struct {
	query *Query
	table Table
}

//export isotachBind
func isotachBind(pointer unsafe.Pointer) {
	info := mapping.BindInfo{Ptr: pointer}
	q := lent[*DB](mapping.BindGetExtraInfo(info)).query
	argument := mapping.BindGetParameter(info, 0)
	defer mapping.DestroyValue(&argument)
	index := mapping.GetInt64(argument)
	if q == nil || index < 0 || index >= int64(len(q.tables)) {
		mapping.BindSetError(info, "there is no such table")
		return
	}
	table := q.tables[index]
	for _, f := range table.Fields() {
		for id, kind := range arrowTypes {
			if kind.ID() == f.Type.ID() {
				logical := mapping.CreateLogicalType(id)
				mapping.BindAddResultColumn(info, f.Name, logical)
				mapping.DestroyLogicalType(&logical)
			}
		}
	}
	mapping.BindSetCardinality(info, mapping.IdxT(table.Rows()), false)
	mapping.BindSetBindData(info, lend(binding{q, table}), C.isotachFree)
}

// scan is one pass over a table. A goroutine makes the batches, and DuckDB's threads take them.
type scan struct {
	query *Query
	// vectors says where in a chunk each column of a batch goes.
	vectors []mapping.IdxT
	ready   chan arrow.RecordBatch
	stop    context.CancelFunc
}

func (s *scan) free() { s.stop() }

//export isotachInit
func isotachInit(pointer unsafe.Pointer) {
	info := mapping.InitInfo{Ptr: pointer}
	bound := lent[binding](mapping.InitGetBindData(info))
	ctx, stop := context.WithCancel(bound.query.ctx)
	s := &scan{query: bound.query, ready: make(chan arrow.RecordBatch), stop: stop}
	var columns []int
	for i := range mapping.InitGetColumnCount(info) {
		// An index past the fields stands for "no column", as for count(*).
		if index := mapping.InitGetColumnIndex(info, i); index < mapping.IdxT(len(bound.table.Fields())) {
			columns, s.vectors = append(columns, int(index)), append(s.vectors, i)
		}
	}
	s.query.scans.Go(func() { s.produce(ctx, bound.table, columns) })
	mapping.InitSetMaxThreads(info, mapping.IdxT(runtime.GOMAXPROCS(0)))
	mapping.InitSetInitData(info, lend(s), C.isotachFree)
}

func (s *scan) produce(ctx context.Context, table Table, columns []int) {
	defer close(s.ready)
	err := table.Stream(ctx, columns, func(batch arrow.RecordBatch) error {
		batch.Retain()
		select {
		case s.ready <- batch:
			return nil
		case <-ctx.Done():
			batch.Release()
			return ctx.Err()
		}
	})
	if err != nil && ctx.Err() == nil {
		s.query.cancel(err)
	}
}

// cursor is one thread's place in the batch that it took.
type cursor struct {
	batch arrow.RecordBatch
	row   int
}

func (c *cursor) free() {
	if c.batch != nil {
		c.batch.Release()
	}
	*c = cursor{}
}

//export isotachInitThread
func isotachInitThread(pointer unsafe.Pointer) {
	mapping.InitSetInitData(mapping.InitInfo{Ptr: pointer}, lend(&cursor{}), C.isotachFree)
}

var chunkRows = int(mapping.VectorSize())

//export isotachFill
func isotachFill(pointer, output unsafe.Pointer) {
	info, chunk := mapping.FunctionInfo{Ptr: pointer}, mapping.DataChunk{Ptr: output}
	s, c := lent[*scan](mapping.FunctionGetInitData(info)), lent[*cursor](mapping.FunctionGetLocalInitData(info))
	for c.batch == nil || c.row == int(c.batch.NumRows()) {
		c.free()
		if c.batch = <-s.ready; c.batch == nil {
			// A scan that broke off must not pass for one that ended.
			if err := context.Cause(s.query.ctx); err != nil {
				mapping.FunctionSetError(info, err.Error())
			}
			return
		}
	}
	rows := min(chunkRows, int(c.batch.NumRows())-c.row)
	for i, column := range c.batch.Columns() {
		fillVector(mapping.DataChunkGetVector(chunk, s.vectors[i]), column, c.row, rows)
	}
	c.row += rows
	mapping.DataChunkSetSize(chunk, mapping.IdxT(rows))
}

func fillVector(vector mapping.Vector, column arrow.Array, first, rows int) {
	data := column.Data()
	if texts, ok := column.(*array.String); ok {
		for i := range rows {
			mapping.VectorAssignStringElementLen(vector, mapping.IdxT(i), []byte(texts.Value(first+i)))
		}
	} else {
		width := data.DataType().(arrow.FixedWidthDataType).Bytes()
		copy(unsafe.Slice((*byte)(mapping.VectorGetData(vector)), rows*width), data.Buffers()[1].Bytes()[(data.Offset()+first)*width:])
	}
	if column.NullN() > 0 {
		mapping.VectorEnsureValidityWritable(vector)
		bitutil.CopyBitmap(column.NullBitmapBytes(), data.Offset()+first, rows, unsafe.Slice((*byte)(mapping.VectorGetValidity(vector)), chunkRows/8), 0)
	}
}

package batches

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/util"
)

// mostHeld bounds the batches that wait to be joined, since each may pin a larger buffer than it shows.
const mostHeld = 256

// Even passes on the rows of produce in batches that suit the wire: it joins small ones and cuts large ones.
func Even(produce func(Emit) error, emit Emit) error {
	e := evener{emit: emit}
	defer e.drop()
	if err := produce(e.add); err != nil {
		return err
	}
	return e.flush()
}

type evener struct {
	emit  Emit
	held  []arrow.RecordBatch
	bytes int64
}

func (e *evener) add(batch arrow.RecordBatch) error {
	rows, bytes := batch.NumRows(), util.TotalRecordSize(batch)
	if bytes < Bytes/4 {
		batch.Retain()
		if e.held, e.bytes = append(e.held, batch), e.bytes+bytes; e.bytes < Bytes/2 && len(e.held) < mostHeld {
			return nil
		}
		return e.flush()
	}
	if err := e.flush(); err != nil {
		return err
	}
	parts := min(rows, bytes/Bytes)
	if parts <= 1 {
		return e.emit(batch)
	}
	for i := range parts {
		if err := Slice(batch, rows*i/parts, rows*(i+1)/parts, e.emit); err != nil {
			return err
		}
	}
	return nil
}

// Slice emits the rows of a batch from one up to another.
func Slice(batch arrow.RecordBatch, from, to int64, emit Emit) error {
	part := batch.NewSlice(from, to)
	defer part.Release()
	return emit(part)
}

func (e *evener) flush() error {
	defer e.drop()
	if columns, ok := e.join(); ok {
		return Send(e.held[0].Schema(), columns, columns[0].Len(), e.emit)
	}
	for _, batch := range e.held {
		if err := e.emit(batch); err != nil {
			return err
		}
	}
	return nil
}

// join reports false if there is nothing to join, or if Arrow cannot join one of the types.
func (e *evener) join() (columns []arrow.Array, ok bool) {
	if len(e.held) < 2 {
		return nil, false
	}
	parts := make([]arrow.Array, len(e.held))
	for c := range e.held[0].Columns() {
		for i, batch := range e.held {
			parts[i] = batch.Column(c)
		}
		joined, err := array.Concatenate(parts, memory.DefaultAllocator)
		if err != nil {
			for _, column := range columns {
				column.Release()
			}
			return nil, false
		}
		columns = append(columns, joined)
	}
	return columns, true
}

func (e *evener) drop() {
	for _, batch := range e.held {
		batch.Release()
	}
	e.held, e.bytes = e.held[:0], 0
}

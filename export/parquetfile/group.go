package parquetfile

import (
	"bytes"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

// column gathers the rows of one column of a row group.
type column interface {
	append(array arrow.Array, from, to int)
	// repeats counts the rows, starting at from, that equal the last one appended.
	repeats(array arrow.Array, from, to int) int
	// memory is about the bytes that the column holds.
	memory() int
	// encode writes the column's pages, and leaves it unusable.
	encode(*chunkWriter)
}

// Rows gathers the rows of one row group.
type Rows struct {
	columns []column
	count   int
}

// NewRows starts a row group.
func (s *Schema) NewRows() *Rows {
	r := &Rows{columns: make([]column, len(s.newColumns))}
	for i, newColumn := range s.newColumns {
		r.columns[i] = newColumn()
	}
	return r
}

// Len is the number of rows.
func (r *Rows) Len() int { return r.count }

// Memory is about the bytes that the rows take up.
func (r *Rows) Memory() (total int) {
	for _, c := range r.columns {
		total += c.memory()
	}
	return total
}

// Append copies the rows from..to-1 of arrays, which match the schema.
func (r *Rows) Append(arrays []arrow.Array, from, to int) {
	for i, c := range r.columns {
		c.append(arrays[i], from, to)
	}
	r.count += to - from
}

// Repeats counts the rows of arrays, from one onwards, that equal the last row appended in the given
// coordinate columns.
func (r *Rows) Repeats(arrays []arrow.Array, columns []int, from, to int) int {
	for _, i := range columns {
		to = from + r.columns[i].repeats(arrays[i], from, to)
	}
	return to - from
}

// RowGroup is what a file's footer needs to know of an encoded row group.
type RowGroup struct {
	Rows, Bytes int64
	chunks      []chunk
}

// Chunks is the number of columns.
func (g *RowGroup) Chunks() int { return len(g.chunks) }

var chunkWriters = sync.Pool{New: func() any { return new(chunkWriter) }}

// Encode appends the row group's bytes to an empty buffer. The rows cannot be used afterwards.
func (r *Rows) Encode(to *bytes.Buffer) (*RowGroup, error) {
	w, _ := chunkWriters.Get().(*chunkWriter)
	defer chunkWriters.Put(w)
	group := &RowGroup{Rows: int64(r.count), chunks: make([]chunk, len(r.columns))}
	for i, c := range r.columns {
		w.start(to, &group.chunks[i])
		c.encode(w)
		if err := w.finish(); err != nil {
			return nil, err
		}
	}
	group.Bytes = int64(to.Len())
	return group, nil
}

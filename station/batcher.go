package station

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// batchBytes is about the size of a batch.
const batchBytes = 1 << 20

// Batcher makes Arrow batches of tables, joining small ones and cutting large ones. Batches share the numbers
// of large tables, which must not change afterwards.
type Batcher struct {
	schema      *arrow.Schema
	emit        func(arrow.RecordBatch) error
	columns     []pending
	rows, bytes int
}

// pending is a column of the next batch.
type pending struct {
	name    string
	kind    arrow.Type
	times   []int64
	numbers []float64
	ends    []int32
	text    []byte
}

// NewBatcher takes a schema of any of Fields.
func NewBatcher(schema *arrow.Schema, emit func(arrow.RecordBatch) error) *Batcher {
	b := &Batcher{schema: schema, emit: emit}
	for _, f := range schema.Fields() {
		b.columns = append(b.columns, pending{name: f.Name, kind: f.Type.ID()})
	}
	return b
}

// Add appends a table. The columns that it lacks are null.
func (b *Batcher) Add(t *Table) error {
	var texts [][]string
	for i := range t.Columns {
		if t.Columns[i].Texts != nil {
			texts = append(texts, t.Columns[i].Texts)
		}
	}
	for from, to := 0, 0; from < t.Len(); from = to {
		for ; to < t.Len() && b.bytes < batchBytes; to++ {
			b.bytes += 8*len(b.columns) + len(t.ID[to])
			for _, column := range texts {
				b.bytes += len(column[to])
			}
		}
		for i := range b.columns {
			b.columns[i].add(t, from, to)
		}
		if b.rows += to - from; b.bytes >= batchBytes {
			if err := b.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// named returns the values of any column but the times. It returns none if the table lacks it.
func (t *Table) named(name string) ([]float64, []string) {
	switch name {
	case "id":
		return nil, t.ID
	case "lat":
		return t.Lat, nil
	case "lon":
		return t.Lon, nil
	case "level":
		return t.Level, nil
	}
	if c := t.Column(name); c != nil {
		return c.Numbers, c.Texts
	}
	return nil, nil
}

func (p *pending) add(t *Table, from, to int) {
	switch numbers, texts := t.named(p.name); {
	case p.kind == arrow.TIMESTAMP:
		p.times = slices.Grow(p.times, to-from)
		for _, at := range t.Time[from:to] {
			p.times = append(p.times, int64(at)*1e6)
		}
	case p.kind == arrow.STRING:
		if p.ends = slices.Grow(p.ends, 1+to-from); len(p.ends) == 0 {
			p.ends = append(p.ends, 0)
		}
		for row := from; row < to; row++ {
			if texts != nil {
				p.text = append(p.text, texts[row]...)
			}
			p.ends = append(p.ends, int32(len(p.text)))
		}
	case numbers == nil:
		p.numbers = append(p.numbers, Missing(to-from)...)
	case p.numbers == nil:
		p.numbers = numbers[from:to:to]
	default:
		p.numbers = append(p.numbers, numbers[from:to]...)
	}
}

// take returns the column, and starts the next.
func (p *pending) take(kind arrow.DataType, rows int) arrow.Array {
	valid, nulls := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(rows)))), 0
	for row, v := range p.numbers {
		if math.IsNaN(v) {
			bitutil.ClearBit(valid, row)
			nulls++
		}
	}
	for row := 1; row < len(p.ends); row++ {
		if p.ends[row] == p.ends[row-1] {
			bitutil.ClearBit(valid, row-1)
			nulls++
		}
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.GetBytes(p.numbers))}
	switch p.kind {
	case arrow.TIMESTAMP:
		buffers[1] = memory.NewBufferBytes(arrow.GetBytes(p.times))
	case arrow.STRING:
		buffers = append(buffers[:1], memory.NewBufferBytes(arrow.GetBytes(p.ends)), memory.NewBufferBytes(p.text))
	}
	*p = pending{name: p.name, kind: p.kind}
	return array.MakeFromData(array.NewData(kind, rows, buffers, nil, nulls, 0))
}

// Flush emits the rows that are left.
func (b *Batcher) Flush() error {
	rows := b.rows
	if b.rows, b.bytes = 0, 0; rows == 0 {
		return nil
	}
	columns := make([]arrow.Array, len(b.columns))
	for i := range columns {
		columns[i] = b.columns[i].take(b.schema.Field(i).Type, rows)
	}
	return b.emit(array.NewRecordBatch(b.schema, columns, int64(rows)))
}

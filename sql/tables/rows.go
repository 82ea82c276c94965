package tables

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
	"isotach/internal/buffer"
	"isotach/internal/small"
	"isotach/query"
	"isotach/sql/batches"
)

// Stream emits some columns of the rows, in order of run, grid, member, level, lead and cell.
func (s *Selection) Stream(ctx context.Context, engine *query.Engine, columns []int, emit batches.Emit) error {
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = s.Columns[column].Field
	}
	w := writer{
		ctx: ctx, table: s.Table, columns: columns, schema: arrow.NewSchema(fields, nil), emit: emit,
		limit: max(1, batches.Bytes/(8*max(1, len(columns)))),
	}
	for f := range s.fetches(columns) {
		if err := w.writeBlock(engine, f); err != nil {
			return err
		}
	}
	return nil
}

// writer turns the dense array that a request returns into the rows of a block, plane by plane.
type writer struct {
	ctx     context.Context
	table   *Table
	columns []int
	schema  *arrow.Schema
	emit    batches.Emit
	limit   int // rows in a batch

	*fetch
	width int    // rows in a plane
	next  [4]int // the run, member, level and lead of the next plane, counted within the block
	// The plane at hand: where it stands, how many rows are left, and whether the request has values for it.
	current segment
	left    int
	stored  bool

	// The batch in the making.
	values   arrow.RecordBatch
	segments []segment
	rows     int
}

// segment is consecutive rows of a plane.
type segment struct {
	position
	// count is how many of the table's rows each of these stands for: 1, or more in a summary. It is 0 if the plane has
	// no field, and so no rows.
	count       int
	first, rows int
	offset      int // in the request's batch, or negative
}

func (w *writer) writeBlock(engine *query.Engine, f *fetch) error {
	if w.fetch, w.width, w.next = f, f.cells.size, [4]int{}; w.table.form == perPlane {
		w.width = 1
	}
	if f.request != nil {
		plan, err := engine.Plan(w.ctx, f.request)
		if err != nil {
			return err
		}
		if expected := f.size(); plan.Rows() != expected {
			return fault.Internal.Errorf("a request for %s gives %d values in place of %d", w.table.FullName(), plan.Rows(), expected)
		}
		if err := plan.Stream(w.ctx, func(values arrow.RecordBatch) error { return w.write(values, int(values.NumRows())) }); err != nil {
			return err
		}
	}
	return w.write(nil, 0)
}

// size is the number of values in each of the request's columns.
func (f *fetch) size() int64 {
	size := int64(len(f.runs)) * int64(f.cells.size)
	for i, has := range [][]bool{f.hasMember, f.hasLevel, f.hasLead} {
		if i > 0 || f.statistics == nil {
			size *= int64(len(slices.DeleteFunc(slices.Clone(has), func(has bool) bool { return !has })))
		}
	}
	return size
}

// write emits rows until it needs more values than the batch has, or the block ends.
func (w *writer) write(values arrow.RecordBatch, available int) error {
	w.values, w.segments = values, slices.Grow(w.segments, min(available, w.limit)/w.width+1)
	for used := 0; w.left > 0 || w.advance(); {
		next := w.current
		next.first, next.rows, next.offset = w.width-w.left, w.left, -1
		if next.count > 0 {
			next.rows = min(next.rows, w.limit-w.rows)
		}
		if w.stored {
			if next.rows, next.offset = min(next.rows, available-used), used; next.rows == 0 {
				break
			}
			used += next.rows
		}
		if w.left -= next.rows; next.count > 0 {
			w.segments, w.rows = append(w.segments, next), w.rows+next.rows
		}
		if w.rows == w.limit {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return w.flush()
}

// advance moves to the block's next plane, if there is one.
func (w *writer) advance() bool {
	run, member, level, lead := w.next[0], w.next[1], w.next[2], w.next[3]
	if run == len(w.runs) {
		return false
	}
	at := position{w.runs[run].Time, w.memberAt[member], w.levelAt[level], w.leadAt[lead]}
	members, lengths := w.memberAt[member:member+1], [4]int{len(w.runs), len(w.memberAt), len(w.levelAt), len(w.leadAt)}
	if w.table.form == pooled {
		members, lengths[1] = w.memberAt, 1
	}
	w.current, w.left = segment{position: at}, w.width
	w.stored = w.request != nil && (w.hasMember[member] || w.table.form == pooled) && w.hasLevel[level] && w.hasLead[lead]
	for _, m := range members {
		if w.present[w.plane(m, at.level, at.lead)] {
			w.current.count++
		}
	}
	if w.table.form == perPlane {
		w.current.count *= w.cells.size
	}
	for axis := len(lengths) - 1; ; axis-- {
		if w.next[axis]++; w.next[axis] < lengths[axis] || axis == 0 {
			return true
		}
		w.next[axis] = 0
	}
}

func (w *writer) flush() error {
	if err := w.ctx.Err(); err != nil || w.rows == 0 {
		return err
	}
	columns, rows := make([]arrow.Array, len(w.columns)), w.rows
	for i, column := range w.columns {
		columns[i] = w.build(&w.table.Columns[column])
	}
	w.segments, w.rows = w.segments[:0], 0
	return batches.Send(w.schema, columns, rows, w.emit)
}

func (w *writer) build(c *Column) arrow.Array {
	switch {
	case c.Role == Run, c.Role == ValidTime:
		return ofPlanes[arrow.Timestamp](w, c, 1e6)
	case c.Role == Member:
		return ofPlanes[int32](w, c, 1)
	case c.Role <= Period:
		return ofPlanes[float64](w, c, 1)
	case c.Role == Count:
		return ofSegments(w, c, func(dst []int64, s *segment) { small.Fill(dst, int64(s.count)) })
	case c.Role != Value:
		return ofSegments(w, c, func(dst []float64, s *segment) { w.cells.fill(dst, c.Role, s.first) })
	case c.aggregate == nil:
		return w.floats(w.output(c.fullName, ""))
	}
	output := w.output(c.fullName, c.aggregate.Statistic)
	switch {
	case c.aggregate.Statistic == countStatistic:
		return ofSegments(w, c, func(dst []int64, s *segment) {
			clear(dst)
			for i, count := range w.valuesOf(output, s) {
				dst[i] = int64(count)
			}
		})
	case c.aggregate.isProbability():
		// The engine gives a probability as float32. Rounding it to a whole number of members gives SQL's exact float64.
		return w.doubles(c, output, func(shares []float64, s *segment) {
			for i, count := range w.valuesOf(w.output(c.fullName, countStatistic), s) {
				shares[i] = math.Round(shares[i]*float64(count)) / float64(count)
			}
		})
	case c.Type.ID() == arrow.FLOAT64:
		return w.doubles(c, output, nil)
	}
	return w.floats(output)
}

// valuesOf returns a segment's part of one of the request's columns, or nothing.
func (w *writer) valuesOf(output int, s *segment) []float32 {
	if output < 0 || s.offset < 0 {
		return nil
	}
	return w.values.Column(output).(*array.Float32).Float32Values()[s.offset:][:s.rows]
}

func ofSegments[T arrow.FixedWidthType](w *writer, c *Column, write func(dst []T, s *segment)) arrow.Array {
	column := batches.NewColumn[T](w.rows)
	dst := column.Values
	for i := range w.segments {
		s := &w.segments[i]
		write(dst[:s.rows], s)
		dst = dst[s.rows:]
	}
	return column.Array(c.Type)
}

func ofPlanes[T arrow.Timestamp | int32 | float64](w *writer, c *Column, scale T) arrow.Array {
	column, row := batches.NewColumn[T](w.rows), 0
	for i := range w.segments {
		s := &w.segments[i]
		value := c.at(w.sheet, s.position)
		small.Fill(column.Values[row:row+s.rows], T(value)*scale)
		for k := 0; math.IsNaN(value) && k < s.rows; k++ {
			column.SetNull(row + k)
		}
		row += s.rows
	}
	return column.Array(c.Type)
}

func (w *writer) floats(output int) arrow.Array {
	held := buffer.New(w.rows * arrow.Float32SizeBytes)
	dst := arrow.GetData[float32](held.Bytes())
	for i := range w.segments {
		s := &w.segments[i]
		small.Fill(dst[copy(dst, w.valuesOf(output, s)):s.rows], float32(math.NaN()))
		dst = dst[s.rows:]
	}
	data := buffer.Nullable(held)
	defer data.Release()
	return array.MakeFromData(data)
}

func (w *writer) doubles(c *Column, output int, refine func(dst []float64, s *segment)) arrow.Array {
	column, row := batches.NewColumn[float64](w.rows), 0
	for i := range w.segments {
		s := &w.segments[i]
		dst, values := column.Values[row:row+s.rows], w.valuesOf(output, s)
		for k, value := range values {
			if dst[k] = float64(value); value != value {
				column.SetNull(row + k)
			}
		}
		for k := len(values); k < len(dst); k++ {
			dst[k] = math.NaN()
			column.SetNull(row + k)
		}
		if refine != nil {
			refine(dst, s)
		}
		row += s.rows
	}
	return column.Array(c.Type)
}

package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/result"
	"isotach/query/internal/stage"
	"isotach/query/request"
)

// Stream emits the given columns, at least one, for one part of the rows, as Plan.Stream does. The parts are of about
// the same size, and are cut by time first. Only the variables that are asked for are read.
func (x *Excerpt) Stream(ctx context.Context, part request.Part, columns []int, emit func(arrow.RecordBatch) error) error {
	if x.cube == nil {
		return x.streamWhole(ctx, part, columns, emit)
	}
	ctx = x.plan.hold.With(ctx)
	defer x.plan.hold.Release()
	// Each time is cut into as many shares as there are parts, so every part takes exactly len(x.times) consecutive shares.
	of := int(part.Of)
	for from, end := int(part.Index)*len(x.times), int(part.Index+1)*len(x.times); from < end; {
		times := small.Interval{From: from / of, To: from/of + 1}
		shares := small.Interval{From: from % of, To: min(of, end-times.From*of)}
		if shares.Len() == of {
			times.To = end / of
		}
		r := x.newReading(x.times[times.From:times.To], columns)
		units := small.Interval{From: fraction(r.program.Units(), int64(shares.From), part.Of), To: fraction(r.program.Units(), int64(shares.To), part.Of)}
		if err := r.stream(ctx, units, emit); err != nil {
			return err
		}
		from += times.Len() * shares.Len()
	}
	return nil
}

func (x *Excerpt) streamWhole(ctx context.Context, part request.Part, columns []int, emit func(arrow.RecordBatch) error) error {
	p, all := *x.plan, x.plan.units
	p.units = small.Interval{From: all.From + fraction(all.Len(), part.Index, part.Of), To: all.From + fraction(all.Len(), part.Index+1, part.Of)}
	schema := arrow.NewSchema(small.Collect(columns, p.schema.Field), nil)
	return p.Stream(ctx, func(whole arrow.RecordBatch) error {
		batch := array.NewRecordBatch(schema, small.Collect(columns, whole.Column), whole.NumRows())
		defer batch.Release()
		return emit(batch)
	})
}

// reading makes some columns of an excerpt at some of its times.
type reading struct {
	outline *result.Outline
	table   *result.Table
	// program computes the variables that are wanted, if any are. whole has all variables, and so decides which rows exist.
	program, whole                 *exec.Program
	computes, isPooled, countsRows bool
}

func (x *Excerpt) newReading(times []int32, columns []int) *reading {
	whole, shown := *x.cube, *x.shown()
	whole.Calendar = whole.Calendar.Pick(times)
	shown.Calendar = whole.Calendar
	r := &reading{outline: &result.Outline{Cube: &shown, Places: x.places}, table: &result.Table{}, whole: exec.NewProgram(&whole, false), isPooled: x.pool != nil}

	variables := whole.Columns
	if r.isPooled {
		variables = slices.Concat(variables, x.pool.aggregates)
	}
	computed := shown
	computed.Columns = nil
	for _, column := range columns {
		if i := column - x.Coordinates(); i >= 0 && variables[i] != nil && !slices.Contains(computed.Columns, variables[i]) {
			computed.Columns = append(computed.Columns, variables[i])
		}
	}
	for _, column := range columns {
		switch i := column - x.Coordinates(); {
		case i < 0:
			r.table.AddCoordinate(x.plan.table, column)
		case variables[i] == nil:
			r.countsRows = true
			r.table.AddOutput("count", len(computed.Columns))
		default:
			r.table.AddOutput(variables[i].Name, slices.Index(computed.Columns, variables[i]))
		}
	}
	if r.computes = computed.Columns != nil; !r.computes {
		computed.Columns = whole.Columns // they only size the slabs
	}
	r.program = exec.NewProgram(&computed, false)
	return r
}

func (r *reading) stream(ctx context.Context, units small.Interval, emit func(arrow.RecordBatch) error) error {
	if units.Len() == 0 {
		return nil
	}
	schema := r.table.Schema(nil)
	return r.program.Run(ctx, units, func(s *exec.Slab) (bool, stage.Task) {
		s.Present = make([]bool, s.Planes())
		return r.computes, nil
	}, func(s *exec.Slab) error {
		if err := r.complete(ctx, s); err != nil {
			return err
		}
		return r.table.Emit(schema, r.outline, s, emit)
	})
}

// complete marks the planes that exist only for variables that were not read, and adds the column that counts each group's rows.
func (r *reading) complete(ctx context.Context, s *exec.Slab) error {
	if !r.countsRows && !slices.Contains(s.Present, false) {
		return nil
	}
	counts, err := r.whole.CountStored(ctx, s, r.isPooled)
	if err != nil {
		return err
	}
	s.Present = small.Collect(counts, func(count int) bool { return count > 0 })
	if size := s.Places.Len(); r.countsRows {
		output := s.Allocate(len(counts) * size)
		for plane, count := range counts {
			small.Fill(output[plane*size:][:size], float32(count))
		}
	}
	return nil
}

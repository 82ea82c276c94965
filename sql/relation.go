package sql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/query"
	"isotach/sql/batches"
	"isotach/sql/filter"
)

// relation is rows that the engine gives without DuckDB: some columns of a source, filtered, and perhaps
// sorted and cut short. Its slices are shared, and never changed.
type relation struct {
	source  source
	where   []filter.Condition // on the source's columns
	outputs []output
	order   []sortKey
	limit   *limit
	// taken lists the parts of the statement that were pushed down into the relation, for EXPLAIN.
	taken []step
}

type output struct {
	name   string
	column int
}

type limit struct{ skip, rows int64 }

type step struct {
	name string
	node node
}

func newRelation(from source) *relation {
	r := &relation{source: from, outputs: make([]output, len(from.fields()))}
	for i, f := range from.fields() {
		r.outputs[i] = output{f.Name, i}
	}
	return r
}

// note adds a part of the statement to taken. It copies the part, since what is left for DuckDB is rewritten in place.
func (r *relation) note(name string, part node) { r.taken = append(r.taken, step{name, part.copy()}) }

// reference is a relation where a FROM clause names it.
type reference struct {
	relation
	node node
}

// resolve returns the output that an expression names, if it is just that.
func (r *reference) resolve(n node) (output, bool) {
	names := n.names()
	if len(names) == 2 && strings.EqualFold(names[0], r.node.alias()) {
		names = names[1:]
	}
	for i := 0; len(names) == 1 && i < len(r.outputs); i++ {
		if strings.EqualFold(r.outputs[i].name, names[0]) {
			return r.outputs[i], true
		}
	}
	return output{}, false
}

// isPlain reports whether conditions can still be added, and whether the outputs have the names that the query uses.
func (r *reference) isPlain() bool {
	return r.limit == nil && !r.node.has("sample") && !r.node.has("column_name_alias")
}

// scan is a relation that is ready to be read.
type scan struct {
	relation
	engine   *query.Engine
	rows     rows
	residual filter.Condition
}

func (s *session) open(r relation) (*scan, error) {
	rows, residual, err := r.source.open(s.ctx, r.where)
	return &scan{r, s.engine, rows, filter.All(residual...)}, err
}

func (s *scan) Fields() []arrow.Field {
	fields := make([]arrow.Field, len(s.outputs))
	for i, out := range s.outputs {
		fields[i] = s.source.fields()[out.column]
		fields[i].Name = out.name
	}
	return fields
}

func (s *scan) Rows() int64 {
	if s.limit != nil {
		return min(s.limit.rows, s.rows.Rows())
	}
	return s.rows.Rows()
}

// needs returns the source's columns that must be read for some outputs: their own, then those for filtering and sorting.
func (s *scan) needs(outputs []int) []int {
	columns := make([]int, len(outputs))
	for i, out := range outputs {
		columns[i] = s.outputs[out].column
	}
	others := s.residual.Columns()
	for _, key := range s.order {
		others = append(others, key.column)
	}
	for _, column := range others {
		if !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (s *scan) allOutputs() []int {
	outputs := make([]int, len(s.outputs))
	for i := range outputs {
		outputs[i] = i
	}
	return outputs
}

var errEnough = errors.New("no more rows are wanted")

// Stream emits some of the outputs.
func (s *scan) Stream(ctx context.Context, outputs []int, emit batches.Emit) error {
	if s.Rows() == 0 || !s.residual.MayHold(&filter.Row{}) {
		return nil
	}
	cut := false
	if s.limit != nil {
		emit = s.limit.apply(emit, &cut)
	}
	columns := s.needs(outputs)
	emit = s.sieve(columns, arrow.NewSchema(pick(s.Fields(), outputs), nil), emit)
	produce := func(emit batches.Emit) error { return s.rows.Stream(ctx, s.engine, columns, emit) }
	var err error
	if s.order == nil {
		err = produce(emit)
	} else {
		err = sorted(s.order, columns, produce, emit)
	}
	if cut {
		return nil
	}
	return err
}

// sieve passes on the rows that meet the residual conditions, and of their columns those of the schema.
func (s *scan) sieve(columns []int, schema *arrow.Schema, emit batches.Emit) batches.Emit {
	tests := len(s.residual.Conjuncts()) > 0
	var holds []bool
	var kept []int32
	var numbers []float64
	return func(batch arrow.RecordBatch) error {
		count := int(batch.NumRows())
		if tests {
			holds, kept = slices.Grow(holds[:0], count)[:count], kept[:0]
			loaded := -1
			s.residual.Mark(holds, func(column int) []float64 {
				if column != loaded {
					numbers, loaded = batches.Numbers(numbers, batch.Column(slices.Index(columns, column))), column
				}
				return numbers
			})
			for row, ok := range holds {
				if ok {
					kept = append(kept, int32(row))
				}
			}
			count = len(kept)
		}
		if count == 0 {
			return nil
		}
		arrays := make([]arrow.Array, schema.NumFields())
		for i := range arrays {
			if arrays[i] = batch.Column(i); count < arrays[i].Len() {
				arrays[i] = batches.Take(arrays[i], kept)
			} else {
				arrays[i].Retain()
			}
		}
		return batches.Send(schema, arrays, count, emit)
	}
}

// apply passes on the rows within the limit. After the last it sets cut, and fails in order to stop the reading.
func (l limit) apply(emit batches.Emit, cut *bool) batches.Emit {
	return func(batch arrow.RecordBatch) error {
		first := min(l.skip, batch.NumRows())
		count := min(l.rows, batch.NumRows()-first)
		if l.skip, l.rows = l.skip-first, l.rows-count; count > 0 {
			if err := batches.Slice(batch, first, first+count, emit); err != nil {
				return err
			}
		}
		if *cut = l.rows == 0; *cut {
			return errEnough
		}
		return nil
	}
}

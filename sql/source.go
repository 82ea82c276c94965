package sql

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/query"
	"isotach/query/request"
	"isotach/sql/batches"
	"isotach/sql/filter"
	"isotach/sql/tables"
)

// source is where rows come from: a table, a request, or a listing of the catalogue.
type source interface {
	name() string
	// fields is read-only.
	fields() []arrow.Field
	// fromCatalogue reports whether its rows take no values from the store.
	fromCatalogue() bool
	// open finds the rows that may meet some conditions, and returns those that they must still be tested against.
	open(ctx context.Context, where []filter.Condition) (rows, []filter.Condition, error)
}

// rows can be read any number of times, and concurrently.
type rows interface {
	// Rows is an upper bound.
	Rows() int64
	Requests(columns []int) iter.Seq[*query.Request]
	Stream(ctx context.Context, engine *query.Engine, columns []int, emit batches.Emit) error
}

// tableSource is a table of a dataset, or a summary of one.
type tableSource struct {
	*tables.Table
	columns  []arrow.Field
	perPlane bool
}

func newTableSource(t *tables.Table) *tableSource { return &tableSource{Table: t, columns: t.Fields()} }

func (t *tableSource) name() string          { return t.FullName() }
func (t *tableSource) fields() []arrow.Field { return t.columns }
func (t *tableSource) fromCatalogue() bool   { return t.perPlane }

func (t *tableSource) open(ctx context.Context, where []filter.Condition) (rows, []filter.Condition, error) {
	selection, err := t.Select(ctx, where)
	if err != nil {
		return nil, nil, err
	}
	return selection, selection.Residual, nil
}

// requestSource is a call of read.
type requestSource struct {
	request *query.Request
	columns []arrow.Field
	size    int64
	// unused is a plan that no pass has taken. One plan cannot serve two at once.
	unused atomic.Pointer[query.Plan]
}

func (s *session) newRequestSource(text string) (*requestSource, error) {
	asked, err := query.ParseRequest([]byte(text))
	if err != nil {
		return nil, err
	}
	if asked.Shape != "" && asked.Shape != request.Table {
		return nil, fault.Invalid.Keyf("shape", "read gives a table in SQL; leave the key out")
	}
	tag, tagged := asked.LoneTag()
	for i, name := range asked.Reads() {
		if i >= len(asked.Snapshot) {
			snapshot, err := s.snapshot(name)
			if err == nil && tagged && snapshot.HasTag(tag) {
				snapshot, err = s.store.Tagged(s.ctx, name, tag)
			}
			if err != nil {
				return nil, err
			}
			asked.Snapshot = append(asked.Snapshot, request.Commits(snapshot.Commit())...)
		}
	}
	plan, err := s.engine.Plan(s.ctx, asked)
	if err != nil {
		return nil, err
	}
	r := &requestSource{request: asked, columns: plan.Schema().Fields(), size: plan.Rows()}
	for i := range r.columns {
		r.columns[i] = batches.WithoutZone(r.columns[i])
	}
	r.unused.Store(plan)
	return r, nil
}

func (*requestSource) name() string            { return "read" }
func (r *requestSource) fields() []arrow.Field { return r.columns }
func (*requestSource) fromCatalogue() bool     { return false }
func (r *requestSource) Rows() int64           { return r.size }

func (r *requestSource) open(_ context.Context, where []filter.Condition) (rows, []filter.Condition, error) {
	return r, where, nil
}

func (r *requestSource) Requests([]int) iter.Seq[*query.Request] {
	return slices.Values([]*query.Request{r.request})
}

func (r *requestSource) Stream(ctx context.Context, engine *query.Engine, columns []int, emit batches.Emit) (err error) {
	plan := r.unused.Swap(nil)
	if plan == nil {
		if plan, err = engine.Plan(ctx, r.request); err != nil {
			return err
		}
	}
	return plan.Stream(ctx, project(r.columns, columns, emit))
}

// project passes on some columns of each batch, as those of fields.
func project(fields []arrow.Field, columns []int, emit batches.Emit) batches.Emit {
	schema := arrow.NewSchema(pick(fields, columns), nil)
	return func(batch arrow.RecordBatch) error {
		picked := make([]arrow.Array, len(columns))
		for i, column := range columns {
			picked[i] = batches.Relabel(batch.Column(column), fields[column].Type)
		}
		return batches.Send(schema, picked, int(batch.NumRows()), emit)
	}
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

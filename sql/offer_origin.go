package sql

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query"
	"isotach/query/request"
	"isotach/sql/batches"
	"isotach/sql/filter"
)

func (s *session) origin(o Origin) (source, error) {
	if o.Request != nil {
		return s.newExcerptSource(o.Request)
	}
	s.commits[o.Dataset] = o.Snapshot
	all, err := s.dataset(o.Dataset)
	if err != nil {
		return nil, err
	}
	for _, t := range all {
		if t.title == o.Table {
			return t.source, nil
		}
	}
	titles := small.Collect(all, func(t namedTable) string { return t.title })
	return nil, fault.NotFound.Keyf("table", "%s has no table %.80q; it has %s", o.Dataset, o.Table, fault.Summarise(titles))
}

// StoredTable is a table of a dataset, with what it takes to write its rows back.
type StoredTable struct {
	Name    string
	Columns []arrow.Field
	// Variables has the full name of each column's variable, or nothing for a coordinate. It is nil for reports.
	Variables []string
	// Grids starts with the newest run's.
	Grids []*grid.Grid
}

// StoredTables lists the tables of a dataset at a commit, which is 0 for the newest. It works even if SQL is off.
func (e *Engine) StoredTables(ctx context.Context, dataset string, commit int64) ([]StoredTable, error) {
	all, err := e.newSession(ctx, map[string]int64{dataset: commit}).dataset(dataset)
	return small.Collect(all, func(t namedTable) StoredTable {
		stored := StoredTable{Name: t.title, Columns: t.fields()}
		if of, isGridded := t.source.(*tableSource); isGridded {
			stored.Grids = of.Grids()
			for i := range of.Columns {
				stored.Variables = append(stored.Variables, of.Columns[i].VariableName())
			}
		}
		return stored
	}), err
}

// excerptSource is the table of a request that conditions narrow. Unlike a call of read, it serves only one pass.
type excerptSource struct {
	engine  *query.Engine
	plan    *query.Plan
	columns []arrow.Field
}

func (s *session) newExcerptSource(text []byte) (source, error) {
	asked, err := query.ParseRequest(text)
	if err != nil {
		return nil, err
	}
	asked.Shape = request.Table
	plan, err := s.engine.Plan(s.ctx, asked)
	if err != nil {
		return nil, err
	}
	return &excerptSource{s.engine, plan, plan.Schema().Fields()}, nil
}

func (*excerptSource) name() string            { return "request" }
func (x *excerptSource) fields() []arrow.Field { return x.columns }
func (*excerptSource) fromCatalogue() bool     { return false }

func (x *excerptSource) open(ctx context.Context, where []filter.Condition) (rows, []filter.Condition, error) {
	all := filter.All(where...)
	tested := all.Columns()
	excerpt, err := x.engine.Excerpt(ctx, x.plan, func(names ...string) func(...float64) bool {
		columns := small.Collect(names, func(name string) int { return columnNamed(x.columns, name) })
		if !slices.ContainsFunc(columns, func(column int) bool { return slices.Contains(tested, column) }) {
			return nil
		}
		row := filter.NewRow(len(x.columns))
		return func(values ...float64) bool {
			for i, column := range columns {
				if column >= 0 {
					row.Set(column, values[i])
				}
			}
			return all.MayHold(&row)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	return excerptRows{Excerpt: excerpt}, slices.DeleteFunc(slices.Clone(where), func(c filter.Condition) bool {
		names := small.Collect(c.Columns(), func(column int) string { return x.columns[column].Name })
		return len(names) > 0 && excerpt.Decides(names)
	}), nil
}

func columnNamed(fields []arrow.Field, name string) int {
	return slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == name })
}

type excerptRows struct {
	*query.Excerpt
	part request.Part
}

func (excerptRows) Requests([]int) iter.Seq[*query.Request] {
	return slices.Values([]*query.Request{})
}

func (x excerptRows) Stream(ctx context.Context, _ *query.Engine, columns []int, emit batches.Emit) error {
	if len(columns) == 0 {
		return x.Excerpt.Stream(ctx, x.part, []int{0}, project(nil, nil, emit))
	}
	return x.Excerpt.Stream(ctx, x.part, columns, emit)
}

// Package sql answers SELECT statements over a store. docs/sql.md describes the tables.
//
// A statement is parsed into DuckDB's syntax tree. The planner then takes from it what the query engine does
// better: conditions, statistics across members, and whole queries that only filter and pick columns.
// DuckDB runs what is left, if anything is, in a worker process, over the rows that the engine streams to it.
package sql

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/query"
	"isotach/sql/statement"
	"isotach/sql/tables"
	"isotach/sql/workers"
	"isotach/store"
)

// The default limits.
const (
	DefaultMemoryBytes = 1 << 30
	DefaultTimeout     = 10 * time.Minute
)

// Options configure an Engine. The zero value is right for most uses.
type Options struct {
	// MemoryBytes is shared by all that DuckDB works on at one time.
	MemoryBytes int64
	// Timeout bounds a statement that needs DuckDB. One that the engine answers alone has no limit, like a request.
	Timeout time.Duration
	// Off refuses every statement.
	Off bool
	// NoPushdown hands DuckDB whole tables and all the work. It is there to check the planner against.
	NoPushdown bool
}

// Engine is a statement.Engine.
type Engine struct {
	Options
	store     *store.Store
	engine    *query.Engine
	datasets  *tables.Cache
	functions atomic.Pointer[map[string]functionKind]
	workers   *workers.Pool
}

var errOff = fault.Unsupported.Errorf("SQL is turned off on this gateway, by --no-sql")

// New returns an engine that reads st. The caller closes it.
func New(st *store.Store, engine *query.Engine, options Options) *Engine {
	options.MemoryBytes, options.Timeout = cmp.Or(options.MemoryBytes, DefaultMemoryBytes), cmp.Or(options.Timeout, DefaultTimeout)
	return &Engine{Options: options, store: st, engine: engine, datasets: tables.NewCache(), workers: workers.NewPool(options.MemoryBytes)}
}

// Close ends the worker processes, and so the statements that need them.
func (e *Engine) Close() { e.workers.Close() }

// Plan checks a statement and resolves it against one snapshot of each dataset. It reads no values.
func (e *Engine) Plan(ctx context.Context, s statement.Statement) (statement.Plan, error) {
	p := &planner{session: e.newSession(ctx, s.Snapshots)}
	planned, err := p.statement(s)
	if err != nil {
		p.release()
		return nil, err
	}
	planned.ownsSession = true
	return planned, nil
}

func (p *planner) statement(s statement.Statement) (*plan, error) {
	written, err := p.parse(s.Text)
	if err != nil {
		return nil, err
	}
	tree := written.query.copy()
	if err := bind(tree, written.parameters, s.Parameters); err != nil {
		return nil, err
	}
	planned, err := p.plan(tree, nil)
	if err != nil || !written.explain {
		return planned, err
	}
	planned.Close() // explaining may need its worker
	explanation, err := p.explain(planned, tree)
	if err != nil {
		return nil, err
	}
	return p.direct(newRelation(explanation))
}

// Describe says what a statement takes and gives.
func (e *Engine) Describe(ctx context.Context, text string) (statement.Description, error) {
	p := &planner{session: e.newSession(ctx, nil)}
	defer p.release()
	written, err := p.parse(text)
	if err != nil {
		return statement.Description{}, err
	}
	var d statement.Description
	var implied map[string]arrow.DataType
	switch planned, err := p.plan(written.query.copy(), nil); {
	case errors.Is(err, errUnbound):
	case err != nil:
		return d, err
	default:
		if d.Columns = planned.schema; planned.query != nil {
			implied = planned.query.Parameters
		}
		planned.Close()
	}
	if written.explain {
		d.Columns = arrow.NewSchema(newExplanation().columns, nil)
	}
	parameters := make([]arrow.Field, len(written.parameters))
	for i, name := range written.parameters {
		parameters[i] = arrow.Field{Name: "$" + name, Type: parameterType(implied[name]), Nullable: true}
	}
	d.Parameters = arrow.NewSchema(parameters, nil)
	return d, nil
}

// parameterType returns what a client should send, given the type that the statement implies, if any.
func parameterType(implied arrow.DataType) arrow.DataType {
	switch {
	case implied == nil:
		return arrow.BinaryTypes.String
	case implied.ID() == arrow.FLOAT32:
		return arrow.PrimitiveTypes.Float64 // the planner rounds thresholds to float32 itself
	case implied.ID() == arrow.TIMESTAMP:
		return &arrow.TimestampType{Unit: arrow.Millisecond} // JDBC's driver sends milliseconds, whatever the unit
	}
	return implied
}

// Tables lists the tables of a dataset, in order of name.
func (e *Engine) Tables(ctx context.Context, name string) ([]statement.Table, error) {
	if e.Off {
		return nil, errOff
	}
	dataset, err := e.newSession(ctx, nil).dataset(name)
	if err != nil {
		return nil, err
	}
	list := make([]statement.Table, len(dataset))
	for i, t := range dataset {
		list[i] = statement.Table{Name: t.title, Columns: arrow.NewSchema(t.fields(), nil)}
	}
	return list, nil
}

package sql

import (
	"context"
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/sql/batches"
	"isotach/sql/duck"
	"isotach/store"
)

// session is what the parts of one statement share while it is planned.
type session struct {
	*Engine
	ctx context.Context
	// commits has the one at which each dataset is read, from its first mention on.
	commits map[string]int64
	folds   int
}

func (e *Engine) newSession(ctx context.Context, pinned map[string]int64) *session {
	s := &session{Engine: e, ctx: ctx, commits: map[string]int64{}}
	maps.Copy(s.commits, pinned)
	return s
}

func (s *session) snapshot(dataset string) (*store.Snapshot, error) {
	snapshot, err := s.store.Snapshot(s.ctx, dataset, s.commits[dataset])
	if err == nil {
		s.commits[dataset] = snapshot.Commit()
	}
	return snapshot, err
}

// namedTable is a table of a dataset.
type namedTable struct {
	title string
	source
}

// dataset returns a dataset's tables, in order of name.
func (s *session) dataset(name string) (all []namedTable, err error) {
	snapshot, err := s.snapshot(name)
	if err != nil {
		return nil, err
	}
	switch snapshot.Kind() {
	case store.Stations:
		all = append(all, namedTable{reportsTable, newReportSource(snapshot)})
	case store.Grids:
		dataset, err := s.datasets.Dataset(s.ctx, snapshot)
		if err != nil {
			return nil, err
		}
		for _, t := range dataset.Tables {
			all = append(all, namedTable{t.Name, newTableSource(t)})
		}
	case store.Files:
	}
	return all, nil
}

// plan is a scan, or a query for DuckDB over scans.
type plan struct {
	*session
	schema *arrow.Schema
	scan   *scan
	query  *duck.Query
	text   string // of the query
}

// plan rewrites a query in place. The caller closes the plan.
func (p *planner) plan(query node, visible *scope) (*plan, error) {
	r, err := p.query(query, visible)
	if err != nil {
		return nil, err
	}
	if r != nil {
		return p.direct(r)
	}
	settleLiterals(query)
	planned := &plan{session: p.session}
	if planned.text, err = p.render(query); err != nil {
		return nil, err
	}
	scans := make([]duck.Table, len(p.scans))
	for i, s := range p.scans {
		scans[i] = s
	}
	db, err := p.database()
	if err != nil {
		return nil, err
	}
	ctx, cancel := p.withinTimeLimit(p.ctx)
	defer cancel()
	if planned.query, err = db.Prepare(ctx, planned.text, scans); err != nil {
		return nil, err
	}
	planned.schema = planned.query.Schema
	return planned, nil
}

func (p *planner) direct(r *relation) (*plan, error) {
	opened, err := p.open(*r)
	if err != nil {
		return nil, err
	}
	p.scans = append(p.scans, opened)
	return &plan{session: p.session, schema: arrow.NewSchema(opened.Fields(), nil), scan: opened}, nil
}

func (e *Engine) withinTimeLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, e.Timeout,
		fault.TooLarge.Errorf("the statement ran for longer than the limit of %s; narrow the selection, or raise --sql-timeout", e.Timeout))
}

func (p *plan) Schema() *arrow.Schema       { return p.schema }
func (p *plan) Snapshots() map[string]int64 { return p.commits }

func (p *plan) Stream(ctx context.Context, emit batches.Emit) error {
	return batches.Even(func(emit batches.Emit) error {
		if p.query == nil {
			return p.scan.Stream(ctx, p.scan.allOutputs(), emit)
		}
		ctx, cancel := p.withinTimeLimit(ctx)
		defer cancel()
		return p.query.Stream(ctx, emit)
	}, emit)
}

func (p *plan) Close() {
	if p.query != nil {
		p.query.Close()
	}
}

package sql

import (
	"context"
	"maps"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/sql/batches"
	"isotach/sql/duck"
	"isotach/sql/workers"
	"isotach/store"
)

// session is what the parts of one statement share while it is planned.
type session struct {
	*Engine
	ctx context.Context
	// commits has the snapshot at which each dataset is read. It is fixed when the dataset is first mentioned.
	commits map[string]int64
	folds   int
	// deadline is when all that DuckDB does for the statement must be over.
	deadline time.Time
	// release gives back the memory that is reserved for the syntax tree.
	release func()
}

func (e *Engine) newSession(ctx context.Context, pinned map[string]int64) *session {
	s := &session{Engine: e, ctx: ctx, commits: map[string]int64{}, deadline: time.Now().Add(e.Timeout), release: func() {}}
	maps.Copy(s.commits, pinned)
	return s
}

// reserveTree takes the memory for a syntax tree of so many terms.
func (s *session) reserveTree(terms int) error {
	if terms > maxTerms {
		return errTooManyTerms
	}
	release, err := admission.Reserve(s.ctx, int64(terms)*termBytes)
	if err == nil {
		s.release = release
	}
	return err
}

// ask has DuckDB run a query of the planner's own.
func (s *session) ask(text string, arguments ...string) (string, error) {
	ctx, cancel := s.withinTimeLimit(s.ctx)
	defer cancel()
	return s.workers.Text(ctx, text, arguments...)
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
	query  *workers.Query
	text   string // of the query
	// ownsSession is set for the plan of the whole statement.
	ownsSession bool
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
	ctx, cancel := p.withinTimeLimit(p.ctx)
	defer cancel()
	if planned.query, err = p.workers.Prepare(ctx, planned.text, scans); err != nil {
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

func (s *session) withinTimeLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(ctx, s.deadline,
		fault.TooLarge.Errorf("the statement ran for longer than the limit of %s; narrow the selection, or raise --sql-timeout", s.Timeout))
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
	if p.ownsSession {
		p.release()
	}
}

package store

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/store/internal/catalog"
	"isotach/store/inventory"
)

// Assessment says what a run holds and what it lacks. It is shared, and must not be changed.
type Assessment struct {
	Holds inventory.Run
	Gaps  inventory.Gaps

	// changing is Holds without static variables, which pair with every run and so are never waited for.
	changing inventory.Run
	measure  inventory.Measure
}

// examiner judges the runs of a snapshot, or of a change to it. It is for one goroutine.
type examiner struct {
	snapshot   *Snapshot
	catalogue  *catalogue
	storedRuns catalog.Finder[runEntry]
	static     []*field.Variable
	declared   inventory.Declaration
	// These have the fields and runs that a change adds to the snapshot. They are empty if there is no change.
	arriving    map[*variable][]incoming
	edited      map[field.Time]*runEntry
	editedTimes []field.Time

	inventories map[field.Time]inventory.Run
	remembered  int // the memory that inventories takes, in bytes
}

func (s *Snapshot) newExaminer(of *catalogue) *examiner {
	e := &examiner{snapshot: s, catalogue: of, storedRuns: catalog.Finder[runEntry]{Tree: *s.runTree()}, inventories: map[field.Time]inventory.Run{}}
	e.declared, _ = inventory.Declare(of.settings.Expected) // it was checked before it was stored
	for _, v := range of.variables.all {
		if v.Static {
			e.static = append(e.static, &v.Variable)
		}
	}
	return e
}

func (e *examiner) assess(ctx context.Context, r *runEntry) (a *Assessment, err error) {
	if a = new(Assessment); e.catalogue.settings.Holds != "" {
		return a, nil
	}
	if a.Holds, err = e.inventoryOf(ctx, r.time); err != nil || r.whole || r.accepted || r.time == field.Timeless {
		return a, err
	}
	if a.measure, err = e.measureOf(ctx, r); err != nil {
		return nil, err
	}
	a.changing = e.withoutStatic(a.Holds)
	a.Gaps = a.measure.Judge(a.changing)
	return a, nil
}

func (e *examiner) describe(name string) *field.Variable {
	return &e.catalogue.variables.byName[name].Variable
}

func (e *examiner) withoutStatic(run inventory.Run) inventory.Run {
	if e.static == nil {
		return run
	}
	return slices.DeleteFunc(slices.Clone(run), func(v *inventory.Variable) bool { return e.describe(v.Name).Static })
}

// unlessDamaged ignores damage, and returns any other error. It is for reads that a commit can do without.
func unlessDamaged(err error) error {
	if fault.KindOf(err) == fault.Corrupt {
		return nil
	}
	return err
}

// Assessor returns a function that says what a run holds and lacks, by the rules that seal it. The function is for
// one goroutine, and is quickest for runs in order.
func (s *Snapshot) Assessor() func(ctx context.Context, run field.Time) (*Assessment, error) {
	e := s.newExaminer(&s.catalogue)
	return func(ctx context.Context, run field.Time) (a *Assessment, _ error) {
		r, err := e.entryOf(ctx, run)
		if err == nil {
			a, err = e.assess(ctx, r)
		}
		return a, s.explain(ctx, err)
	}
}

func (e *examiner) entryOf(ctx context.Context, run field.Time) (*runEntry, error) {
	r, err := e.storedRuns.Find(ctx, field.Key{Run: run})
	if err == nil && r == nil {
		err = fault.NotFound.Keyf("run", "dataset %q has no run %s", e.snapshot.name, run)
	}
	return r, err
}

// pendingRuns returns the open runs after the latest sealed one, in ascending order: at most the newest searchedRuns.
func (s *Snapshot) pendingRuns(ctx context.Context) (pending []*runEntry, _ error) {
	if s.runs.Marks&markOpen == 0 {
		return nil, nil
	}
	for r, err := range s.runTree().Scan(ctx, catalog.Span{From: field.Timeless + 1, To: field.MaxTime, Backward: true}) {
		if err != nil {
			return nil, err
		}
		if r.sealed || len(pending) == searchedRuns {
			break
		}
		pending = append(pending, r)
	}
	slices.Reverse(pending)
	return pending, nil
}

// Backlog describes the open runs that are newer than every sealed one, and so hold `latest` back.
type Backlog struct {
	// Runs ascend. Of more than 2,000, these are the newest.
	Runs []Run
	// Gaps are those of the first.
	Gaps inventory.Gaps
}

// These values of catalog.Key.View name data that is derived from the tree of runs. Their keys include the commit's
// number, because they also depend on the declaration, which lies outside the tree.
const (
	viewBacklog = -1 - iota
	viewUsualMembers
)

// Backlog returns what the dataset's `latest` waits for.
func (s *Snapshot) Backlog(ctx context.Context) (Backlog, error) {
	if s.runs.Marks&markOpen == 0 {
		return Backlog{}, nil
	}
	key := catalog.Key{Doc: s.runs.Doc, View: viewBacklog, More: uint64(s.number)}
	backlog, err := catalog.Load(ctx, s.store.decoded, key, func(ctx context.Context) (b Backlog, bytes int, _ error) {
		pending, err := s.pendingRuns(ctx)
		if len(pending) == 0 {
			return b, 0, err
		}
		for _, r := range pending {
			b.Runs = append(b.Runs, r.describe())
		}
		a, err := s.newExaminer(&s.catalogue).assess(ctx, pending[0])
		if err != nil {
			return b, 0, err
		}
		b.Gaps = a.Gaps
		return b, 128 * (len(b.Runs) + len(b.Gaps.List)), nil
	})
	return backlog, s.explain(ctx, err)
}

// UsualMembers returns, by full name, the members that each variable has in a whole run at that time, going by the
// declaration, by recent runs and by the run itself.
func (s *Snapshot) UsualMembers(ctx context.Context, run field.Time) (map[string][]field.Member, error) {
	key := catalog.Key{Doc: s.runs.Doc, View: viewUsualMembers, More: uint64(s.number)*0x9e3779b97f4a7c15 + uint64(run)}
	if members, ok := catalog.Cached[map[string][]field.Member](s.store.decoded, key); ok {
		return members, nil
	}
	members, err := catalog.Load(ctx, s.store.decoded, key, func(ctx context.Context) (map[string][]field.Member, int, error) {
		e := s.newExaminer(&s.catalogue)
		r, err := e.entryOf(ctx, run)
		if err != nil {
			return nil, 0, err
		}
		held, err := e.inventoryOf(ctx, run)
		if err != nil {
			return nil, 0, err
		}
		measure, err := e.measureOf(ctx, r)
		members, bytes := map[string][]field.Member{}, 0
		for _, v := range e.withoutStatic(held) {
			members[v.Name] = small.Union(measure.Members(v.Name), v.Ensemble(), cmp.Compare)
			bytes += 64 + 4*len(members[v.Name])
		}
		return members, bytes, err
	})
	return members, s.explain(ctx, err)
}

// OpenRuns returns the open runs from one time to another, in ascending order. It reads nothing if there are none.
func (s *Snapshot) OpenRuns(ctx context.Context, from, to field.Time) (open []Run, _ error) {
	if s.runs.Marks&markOpen == 0 {
		return nil, nil
	}
	for r, err := range s.runTree().Scan(ctx, catalog.Span{From: from, To: to, Marks: markOpen}) {
		if err != nil {
			return nil, s.explain(ctx, err)
		}
		open = append(open, r.describe())
	}
	return open, nil
}

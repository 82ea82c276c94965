package store

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// Snapshot is a dataset as one commit left it. It never changes, and is safe for concurrent use. What its
// methods return is shared, and must not be changed.
type Snapshot struct {
	dataset
	number  int64
	time    moment
	doc     Blob
	twinned bool
	// firstRun leaves out field.Timeless.
	firstRun field.Time
	*root
}

// root is a catalogue as readers share it.
type root struct {
	catalogue
	sorted    []field.Variable
	sortsOnce sync.Once
}

// Snapshot returns a dataset as of a commit; 0 means the newest.
func (s *Store) Snapshot(ctx context.Context, name string, commit int64) (*Snapshot, error) {
	if err := access.CheckRead(ctx, name); err != nil {
		return nil, err
	}
	d := dataset{s, name}
	seen, err := d.current(ctx)
	if err == nil && commit > seen.Commit {
		// The number may come from a gateway that has seen a commit which this one has not.
		d.refresh()
		seen, err = d.current(ctx)
	}
	if err != nil {
		return nil, err
	}
	snapshot := seen.snapshot
	switch {
	case commit == 0, commit == seen.Commit, seen.Commit == 0:
	case commit < 0, commit > seen.Commit:
		return nil, d.noSnapshot(commit, seen.Commit)
	default:
		if tag, ok := snapshot.tagOn(commit); ok {
			return d.snapshot(ctx, tag.Doc)
		}
		if snapshot, err = d.pastSnapshot(ctx, seen.head, commit); d.overtaken(ctx, seen.head, err) {
			return s.Snapshot(ctx, name, commit)
		} else if err != nil {
			return nil, err
		}
	}
	if !snapshot.exists() {
		return nil, d.notFound(ctx)
	}
	return snapshot, nil
}

func (d dataset) noSnapshot(commit, newest int64) error {
	return fault.NotFound.Keyf("snapshot", "dataset %q has no snapshot %d: its newest is %d", d.name, commit, newest)
}

// noRoot is the root of a dataset that does not exist.
var noRoot = &root{}

// snapshot loads what a commit left. That may be nothing.
func (d dataset) snapshot(ctx context.Context, at Blob) (*Snapshot, error) {
	s := &Snapshot{dataset: d, root: noRoot}
	if at.IsZero() {
		return s, nil
	}
	m, err := d.commit(ctx, at)
	if err != nil {
		return nil, err
	}
	s.doc, s.twinned = at, m.Twinned
	if s.number, s.time = m.number, m.time; !m.catalogue.IsZero() {
		s.root, err = catalog.Document(ctx, documents(d), m.catalogue, catalog.CatalogueDocument, (*root).code)
	}
	if err != nil {
		return s, err
	}
	if s.firstRun = s.runs.First.Run; s.HasTimeless() {
		first, err := (&catalog.Finder[runEntry]{Tree: *s.runTree()}).First(ctx, catalog.Span{From: field.Timeless + 1, To: field.MaxTime})
		if s.firstRun = 0; first != nil {
			s.firstRun = first.time
		}
		return s, err
	}
	return s, nil
}

// HasTimeless reports whether there are static fields under field.Timeless. Holdings yields them, but that is not
// a run to Runs, RunsBackward and Totals.
func (s *Snapshot) HasTimeless() bool { return s.runs.First.Run == field.Timeless }

func (s *Snapshot) exists() bool { return s.root != noRoot }

// Name returns the dataset's name.
func (s *Snapshot) Name() string { return s.name }

// Commit returns the number that Store.Snapshot takes to return this snapshot again.
func (s *Snapshot) Commit() int64 { return s.number }

// Analysis reports whether the dataset is an analysis rather than a forecast.
func (s *Snapshot) Analysis() bool { return s.settings.Analysis }

// Layouts returns the layouts that the dataset keeps.
func (s *Snapshot) Layouts() Layouts { return s.settings.Layouts }

// Attributes returns what writers have said of the dataset.
func (s *Snapshot) Attributes() map[string]string { return s.settings.Attributes }

// Totals sums the dataset up without reading its runs.
func (s *Snapshot) Totals() Totals {
	totals := s.totals
	if s.HasTimeless() {
		totals.Runs--
	}
	if totals.Runs > 0 {
		totals.FirstRun, totals.LastRun = s.firstRun, s.runs.LastRun
	}
	return totals
}

// LeadBounds returns a range outside which no field's lead lies.
func (s *Snapshot) LeadBounds() (least, greatest field.Seconds) {
	return s.leadBound[0], s.leadBound[1]
}

// Variables returns the variables that have any field, sorted by full name.
func (s *Snapshot) Variables() []field.Variable {
	if s.Kind() != Grids {
		return nil
	}
	s.sortsOnce.Do(func() {
		for _, name := range slices.Sorted(maps.Keys(s.variables.byName)) {
			s.sorted = append(s.sorted, s.variables.byName[name].Variable)
		}
	})
	return s.sorted
}

func (s *Snapshot) runTree() *catalog.Tree[runEntry] {
	return &catalog.Tree[runEntry]{Source: documents(s.dataset), Schema: runSchema, Root: s.runs}
}

// fieldTree returns the fields of a variable, and an empty tree for nil.
func (d dataset) fieldTree(v *variable) *catalog.Tree[entry] {
	t := &catalog.Tree[entry]{Source: documents(d), Schema: fieldSchema}
	if v != nil {
		t.Root = v.fields
	}
	return t
}

// Runs returns the runs from one time to another, both included, in ascending order.
func (s *Snapshot) Runs(ctx context.Context, from, to field.Time) ([]Run, error) {
	var runs []Run
	for r, err := range s.runTree().Scan(ctx, catalog.Span{From: max(from, field.Timeless+1), To: to}) {
		if err != nil {
			return nil, s.explain(ctx, err)
		}
		runs = append(runs, r.describe())
	}
	return runs, nil
}

// RunsBackward yields the runs at or before a time, newest first, and loads them only as they are wanted.
func (s *Snapshot) RunsBackward(ctx context.Context, from field.Time) iter.Seq2[Run, error] {
	return func(yield func(Run, error) bool) {
		for r, err := range s.runTree().Scan(ctx, catalog.Span{From: field.Timeless + 1, To: from, Backward: true}) {
			if err != nil {
				yield(Run{}, s.explain(ctx, err))
				return
			}
			if !yield(r.describe(), nil) {
				return
			}
		}
	}
}

// explain turns an error of damage into fault.Expired if the snapshot has been swept, as happens to a reader that
// outlasts the grace period. It returns other errors as they are.
func (s *Snapshot) explain(ctx context.Context, err error) error {
	if !s.overtaken(ctx, head{Oldest: s.number}, err) {
		return err
	}
	s.refresh()
	if seen, _ := s.current(ctx); seen != nil {
		if _, kept := seen.snapshot.tagOn(s.number); kept {
			return err
		}
	}
	return s.expired(s.number)
}

package store

import (
	"cmp"
	"context"
	"iter"
	"reflect"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// Holdings yields what the runs from one time to another hold of a variable, in ascending order. Runs
// without it are left out; so are all, if there is no variable of that full name.
func (s *Snapshot) Holdings(ctx context.Context, fullName string, from, to field.Time) iter.Seq2[*Holding, error] {
	return func(yield func(*Holding, error) bool) {
		if s.Kind() != Grids {
			return
		}
		if err := holdings(ctx, walk{s.fieldTree(s.variables.byName[fullName]), to}, from, to, yield); err != nil {
			yield(nil, s.explain(ctx, err))
		}
	}
}

// Holding returns what one run holds of a variable, or nil. The caller is going through the runs as far as the run last,
// in either direction, so a remote store is asked for their catalogue together.
func (s *Snapshot) Holding(ctx context.Context, fullName string, run, last field.Time) (found *Holding, _ error) {
	if s.Kind() != Grids {
		return nil, nil
	}
	if err := holdings(ctx, walk{s.fieldTree(s.variables.byName[fullName]), last}, run, run, func(h *Holding, _ error) bool {
		found = h
		return false
	}); err != nil {
		return nil, s.explain(ctx, err)
	}
	return found, nil
}

// walk is a tree of fields, with the last run that the caller will go on to read. That tells which leaves to prefetch.
type walk struct {
	*catalog.Tree[entry]
	last field.Time
}

// fetchAhead fetches leaves from a remote store in parallel. If the first is not cached, it also fetches the leaves that
// follow in the direction of t.last.
func (t walk) fetchAhead(ctx context.Context, leaves []catalog.Link) {
	d, first := datasetOf(t.Tree), leaves[0]
	if !d.remote() {
		return
	}
	coming := catalog.Span{From: first.LastRun, To: t.last}
	if t.last < first.First.Run {
		coming = catalog.Span{From: t.last, To: first.First.Run, Backward: true}
	}
	if _, has := d.store.copies.Get(first.Doc); !has && (coming.Backward || t.last > first.LastRun) {
		leaves = slices.Clip(leaves)
		_, _ = t.Leaves(ctx, t.Root, coming, func(next catalog.Link) (bool, error) {
			if !slices.ContainsFunc(leaves, func(known catalog.Link) bool { return known.Doc == next.Doc }) {
				leaves = append(leaves, next)
			}
			return len(leaves) < parallelReads, nil
		})
	}
	d.fetchAhead(ctx, leaves)
}

// holdings yields the holdings of the runs from..to, leaf by leaf. A leaf has a "shelf" of runs that end within it, and a
// last run that may continue in the next leaves. Both are cached under their leaves' addresses, so they stay cached
// across commits that change other leaves.
func holdings(ctx context.Context, t walk, from, to field.Time, yield func(*Holding, error) bool) error {
	var room [4]catalog.Link
	started := room[:0] // the leaves, so far, of the run that the previous leaf ended with
	finish := func() (more bool, err error) {
		leaves := started
		started = started[:0]
		if len(leaves) == 0 || leaves[0].LastRun > to {
			return true, nil
		}
		h, err := lastHolding(ctx, t, leaves)
		return err == nil && yield(h, nil), err
	}
	more, err := t.Leaves(ctx, t.Root, catalog.Span{From: from, To: to}, func(leaf catalog.Link) (bool, error) {
		next := max(from, leaf.First.Run)
		if len(started) > 0 && started[0].LastRun == leaf.First.Run {
			if started, next = append(started, leaf), next+1; leaf.LastRun == leaf.First.Run {
				return true, nil
			}
		}
		if more, err := finish(); !more {
			return false, err
		}
		if next < leaf.LastRun {
			shelf, err := shelfOf(ctx, t, leaf)
			if err != nil {
				return false, err
			}
			for _, h := range shelf[sort.Search(len(shelf), func(i int) bool { return shelf[i].Run >= next }):] {
				if h.Run > to || !yield(h, nil) {
					return false, nil
				}
			}
		}
		started = append(started, leaf)
		return true, nil
	})
	if more && err == nil {
		_, err = finish()
	}
	return err
}

// shelfOf returns the holdings of all runs in a leaf but the last. The first is partial if its run began
// in an earlier leaf.
func shelfOf(ctx context.Context, t walk, leaf catalog.Link) ([]*Holding, error) {
	key := catalog.Key{Doc: leaf.Doc, View: viewShelf}
	if shelf, ok := catalog.Cached[[]*Holding](t.Source.Cache(), key); ok {
		return shelf, nil
	}
	return assemble(ctx, *t.Tree, t.last, key, []catalog.Link{leaf}, leaf.First.Run, leaf.LastRun-1)
}

// lastHolding returns the holding of the last run in leaves[0], which continues in the other leaves.
func lastHolding(ctx context.Context, t walk, leaves []catalog.Link) (*Holding, error) {
	key := catalog.Key{Doc: leaves[0].Doc, View: viewHolding}
	for _, leaf := range leaves[1:] {
		// Serials are random, so any mixing that keeps their bits will do.
		key.More = (key.More + leaf.Doc.Object.Serial + uint64(leaf.Doc.First)) * 0x9e3779b97f4a7c15
	}
	found, ok := catalog.Cached[[]*Holding](t.Source.Cache(), key)
	if !ok {
		var err error
		if found, err = assemble(ctx, *t.Tree, t.last, key, append([]catalog.Link(nil), leaves...), leaves[0].LastRun, leaves[0].LastRun); err != nil {
			return nil, err
		}
	}
	return found[0], nil
}

var (
	holdingBytes = int(reflect.TypeFor[Holding]().Size()) + 64
	// A field also keeps its row of a segment's stack alive.
	fieldBytes = int(reflect.TypeFor[Field]().Size()) + 48
)

// assemble makes and caches the holdings of the runs from..to in some leaves.
func assemble(ctx context.Context, t catalog.Tree[entry], last field.Time, key catalog.Key, leaves []catalog.Link, from, to field.Time) ([]*Holding, error) {
	return catalog.Load(ctx, t.Source.Cache(), key, func(ctx context.Context) (holdings []*Holding, bytes int, err error) {
		a := assembler{dataset: datasetOf(&t), grids: map[Blob]*grid.Grid{}, segments: map[Blob]*Segment{{}: nil}}
		walk{&t, last}.fetchAhead(ctx, leaves)
		for _, leaf := range leaves {
			// A leaf with several runs is cached, because both shelfOf and lastHolding read it.
			read := t.ReadItems
			if leaf.First.Run != leaf.LastRun {
				read = t.Items
			}
			entries, err := read(ctx, leaf)
			if err == nil {
				err = a.addAll(ctx, entries[t.Search(entries, catalog.StartOf(from)):t.Search(entries, catalog.StartOf(to+1))])
			}
			if err != nil {
				return nil, 0, err
			}
		}
		return a.finish()
	})
}

// assembler gathers entries, in the order of their keys, into holdings. A leaf may have hundreds, so they share
// their allocations.
type assembler struct {
	dataset
	grids    map[Blob]*grid.Grid
	segments map[Blob]*Segment
	holdings []Holding
	versions []Field
}

func (a *assembler) addAll(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	runs := 1
	for i := 1; i < len(entries); i++ {
		if entries[i].key.Run != entries[i-1].key.Run {
			runs++
		}
	}
	a.holdings, a.versions = slices.Grow(a.holdings, runs), slices.Grow(a.versions, len(entries))
	err := a.loadSegments(ctx, entries)
	for i := 0; err == nil && i < len(entries); i++ {
		err = a.add(ctx, &entries[i])
	}
	return err
}

// finish returns the holdings, and about the memory that they take.
func (a *assembler) finish() (holdings []*Holding, bytes int, err error) {
	holdings, bytes = make([]*Holding, len(a.holdings)), len(a.holdings)*holdingBytes+cap(a.versions)*fieldBytes
	rest, before := a.versions, &Holding{}
	for i := range a.holdings {
		h := &a.holdings[i]
		count := 1
		for count < len(rest) && rest[count].Run == h.Run {
			count++
		}
		h.versions, rest = rest[:count], rest[count:]
		if err := h.arrange(before); err != nil {
			return nil, 0, err
		}
		holdings[i], before, bytes = h, h, bytes+len(h.cells)*8
	}
	return holdings, bytes, nil
}

// parallelReads is how many documents are fetched at once, to hide the wait for each.
const parallelReads = 16

// inParallel does some reads, the last of them in the caller's goroutine, so that a single one wakes no thread.
func inParallel(count int, read func(i int) error) (err error) {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i := range count - 1 {
		group.Go(func() error { return read(i) })
	}
	if count > 0 {
		err = read(count - 1)
	}
	return cmp.Or(group.Wait(), err)
}

func (a *assembler) loadSegments(ctx context.Context, entries []entry) error {
	var wanted []Blob
	var last Blob
	for i := range entries {
		for v := range entries[i].versions {
			if v.series.segment == last {
				continue
			}
			last = v.series.segment
			if _, known := a.segments[v.series.segment]; !known {
				a.segments[v.series.segment], wanted = nil, append(wanted, v.series.segment)
			}
		}
	}
	loaded := make([]*Segment, len(wanted))
	err := inParallel(len(wanted), func(i int) (err error) {
		if loaded[i], err = a.segment(ctx, wanted[i]); fault.KindOf(err) == fault.Corrupt {
			loaded[i], err = nil, nil // its fields are read from their maps, and the other fields do not need it
		}
		return err
	})
	for i, at := range wanted {
		a.segments[at] = loaded[i]
	}
	return err
}

func (a *assembler) add(ctx context.Context, e *entry) (err error) {
	if len(a.holdings) == 0 || a.holdings[len(a.holdings)-1].Run != e.key.Run {
		g := a.grids[e.grid]
		if g == nil {
			if g, err = a.grid(ctx, e.grid); err != nil {
				return err
			}
			a.grids[e.grid] = g
		}
		a.holdings = append(a.holdings, Holding{Run: e.key.Run, Grid: g, AlongGrid: e.alongGrid, Layout: tiling.NewMap(g.Rows(), g.Cols())})
	}
	h := &a.holdings[len(a.holdings)-1]
	h.EnsembleSize = max(h.EnsembleSize, e.ensembleSize)
	for v := range e.versions {
		f := Field{
			Key: e.key, Coding: v.coding, Available: v.available.Time(), Units: v.units, Hybrid: e.hybrid, Map: v.tiles, MapBytes: v.bytes,
			Series: a.segments[v.series.segment], Stack: v.series.stack, Row: v.series.row,
		}
		if f.Series == nil && !v.inMapLayout() {
			f.Map = Blob{Object: v.series.segment.Object, First: lostTiles}
		}
		a.versions = append(a.versions, f)
	}
	return nil
}

package catalog

import (
	"cmp"
	"context"
	"iter"
	"math"
	"sort"

	"isotach/field"
)

// Tree is an immutable B-tree of documents, ordered by field key. A dataset has one of its runs and one
// of the fields of each variable. Small runs share a leaf; a large one spans many.
type Tree[T any] struct {
	Source Source
	*Schema[T]
	Root Link // zero if the tree is empty
}

// Schema is what a tree must know of its items.
type Schema[T any] struct {
	Leaf  Kind
	Key   func(*T) field.Key
	Marks func(*T) Marks
	// Weight is the item's share of LeafWeight.
	Weight func(*T) int
	Code   func(*T, *Coder)
}

// Marks are properties of items. A link has those of all items beneath it, so they are found without a scan.
type Marks uint8

// Link points at a node, and says enough of it to know whether to go there.
type Link struct {
	Doc     Blob
	Height  int // 0 for a leaf
	First   field.Key
	LastRun field.Time
	Marks   Marks
}

func (l *Link) Code(c *Coder) {
	c.Blob(&l.Doc)
	Number(c, &l.Height)
	c.Key(&l.First)
	c.Run(&l.LastRun)
	Number(c, &l.Marks)
}

// CompareKeys orders by run, step, level and member. The step comes early so that what a model delivers
// next lands at the end of its run.
func CompareKeys(a, b field.Key) int {
	if a.Run != b.Run {
		return cmp.Compare(a.Run, b.Run)
	}
	if a.Step != b.Step {
		return a.Compare(b.Step)
	}
	if a.Level != b.Level {
		return a.Level.Compare(b.Level)
	}
	return cmp.Compare(a.Member, b.Member)
}

// StartOf comes before the key of any field of a run.
func StartOf(run field.Time) field.Key {
	return field.Key{Run: run, Step: field.Step{Lead: math.MinInt64}}
}

func codeBranch(links *[]Link, c *Coder) { List(c, links, (*Link).Code) }

func (s *Schema[T]) codeLeaf(items *[]T, c *Coder) { List(c, items, s.Code) }

func (t *Tree[T]) Branch(ctx context.Context, at Link) ([]Link, error) {
	links, err := Document(ctx, t.Source, at.Doc, BranchDocument, codeBranch)
	if err != nil {
		return nil, err
	}
	return *links, nil
}

// Items returns a leaf through the cache.
func (t *Tree[T]) Items(ctx context.Context, at Link) ([]T, error) {
	if items, ok := Cached[*[]T](t.Source.Cache(), Key{Doc: at.Doc}); ok {
		return *items, nil
	}
	items, err := Document(ctx, t.Source, at.Doc, t.Leaf, t.codeLeaf)
	if err != nil {
		return nil, err
	}
	return *items, nil
}

// ReadItems returns a leaf past the cache.
func (t *Tree[T]) ReadItems(ctx context.Context, at Link) (items []T, err error) {
	_, err = t.Source.Read(ctx, at.Doc, t.Leaf, func(c *Coder) { t.codeLeaf(&items, c) })
	return items, err
}

// ReadNode returns the links of a branch, or the items of a leaf past the cache.
func (t *Tree[T]) ReadNode(ctx context.Context, at Link) (links []Link, items []T, err error) {
	if at.Height > 0 {
		links, err = t.Branch(ctx, at)
	} else if items, err = t.ReadItems(ctx, at); err != nil {
		items = nil
	}
	return links, items, err
}

// Span selects the items of the runs from..to that have all the given marks.
type Span struct {
	From, To field.Time
	Marks    Marks
	Backward bool
}

func EveryRun(with Marks) Span { return Span{From: field.MinTime, To: field.MaxTime, Marks: with} }

// Nth returns the index of the ith of n items in the span's direction: i, or n-1-i if it goes backward.
func (s Span) Nth(i, n int) int {
	if s.Backward {
		return n - 1 - i
	}
	return i
}

// Leaves visits the leaves under a link that may hold part of a span, for as long as visit wants more.
func (t *Tree[T]) Leaves(ctx context.Context, at Link, within Span, visit func(Link) (more bool, err error)) (more bool, err error) {
	switch {
	case at.Doc.IsZero(), at.LastRun < within.From, at.First.Run > within.To, at.Marks&within.Marks != within.Marks:
		return true, nil
	case at.Height == 0:
		return visit(at)
	}
	links, err := t.Branch(ctx, at)
	links = links[sort.Search(len(links), func(i int) bool { return links[i].LastRun >= within.From }):]
	links = links[:sort.Search(len(links), func(i int) bool { return links[i].First.Run > within.To })]
	more = err == nil
	for i := 0; more && err == nil && i < len(links); i++ {
		more, err = t.Leaves(ctx, links[within.Nth(i, len(links))], within, visit)
	}
	return more, err
}

// Scan yields the items of a span, which are shared and must not be changed. An error ends it.
func (t *Tree[T]) Scan(ctx context.Context, within Span) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		_, err := t.Leaves(ctx, t.Root, within, func(leaf Link) (bool, error) {
			items, err := t.Items(ctx, leaf)
			items = items[t.Search(items, StartOf(within.From)):]
			items = items[:sort.Search(len(items), func(i int) bool { return t.Key(&items[i]).Run > within.To })]
			for i := range items {
				item := &items[within.Nth(i, len(items))]
				if t.Marks(item)&within.Marks == within.Marks && !yield(item, nil) {
					return false, nil
				}
			}
			return true, err
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// First returns the first item of a span, or nil.
func (t *Tree[T]) First(ctx context.Context, within Span) (*T, error) {
	for item, err := range t.Scan(ctx, within) {
		return item, err
	}
	return nil, nil
}

// Search returns the number of items that come before key.
func (s *Schema[T]) Search(items []T, key field.Key) int {
	return sort.Search(len(items), func(i int) bool { return CompareKeys(s.Key(&items[i]), key) >= 0 })
}

// Finder looks items up by key. It holds on to its last leaf, however small the cache.
type Finder[T any] struct {
	Tree[T]
	lastLeaf Blob
	last     []T
}

// Find returns the item with a key, or nil.
func (f *Finder[T]) Find(ctx context.Context, key field.Key) (*T, error) {
	at := f.Root
	if at.Doc.IsZero() || key.Run > at.LastRun || CompareKeys(key, at.First) < 0 {
		return nil, nil
	}
	for at.Height > 0 {
		links, err := f.Branch(ctx, at)
		if err != nil {
			return nil, err
		}
		at = links[sort.Search(len(links), func(i int) bool { return CompareKeys(links[i].First, key) > 0 })-1]
	}
	if at.Doc != f.lastLeaf {
		items, err := f.Items(ctx, at)
		if err != nil {
			return nil, err
		}
		f.lastLeaf, f.last = at.Doc, items
	}
	if i := f.Search(f.last, key); i < len(f.last) && f.Key(&f.last[i]) == key {
		return &f.last[i], nil
	}
	return nil, nil
}

package store

import (
	"cmp"
	"context"
	"iter"
	"math"
	"sort"

	"isotach/field"
)

// tree is an immutable B-tree of documents, ordered by field key. A dataset has one of its runs and one
// of the fields of each variable. Small runs share a leaf; a large one spans many.
type tree[T any] struct {
	dataset
	*schema[T]
	root link // zero if the tree is empty
}

// schema is what a tree must know of its items.
type schema[T any] struct {
	leaf  documentKind
	key   func(*T) field.Key
	marks func(*T) marks
	// weight is the item's share of leafWeight.
	weight func(*T) int
	code   func(*T, *coder)
}

// marks are properties of items. A link has those of all items beneath it, so they are found without a scan.
type marks uint8

// link points at a node, and says enough of it to know whether to go there.
type link struct {
	doc     Blob
	height  int // 0 for a leaf
	first   field.Key
	lastRun field.Time
	marks   marks
}

func (l *link) code(c *coder) {
	c.blob(&l.doc)
	number(c, &l.height)
	c.key(&l.first)
	c.run(&l.lastRun)
	number(c, &l.marks)
}

// compareKeys puts the step first, so that what a model delivers next lands at the end of its run.
func compareKeys(a, b field.Key) int {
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

// startOf comes before the key of any field of a run.
func startOf(run field.Time) field.Key {
	return field.Key{Run: run, Step: field.Step{Lead: math.MinInt64}}
}

// nodeGrowth is about how many times larger a node is in memory than stored.
const nodeGrowth = 5

func codeBranch(links *[]link, c *coder) { list(c, links, (*link).code) }

func (s *schema[T]) codeLeaf(items *[]T, c *coder) { list(c, items, s.code) }

func (t *tree[T]) branch(ctx context.Context, at link) ([]link, error) {
	links, err := document(ctx, t.dataset, at.doc, branchDocument, nodeGrowth, codeBranch)
	if err != nil {
		return nil, err
	}
	return *links, nil
}

// items returns a leaf through the cache.
func (t *tree[T]) items(ctx context.Context, at link) ([]T, error) {
	if items, ok := cached[*[]T](t.store, decodedKey{doc: at.doc}); ok {
		return *items, nil
	}
	items, err := document(ctx, t.dataset, at.doc, t.leaf, nodeGrowth, t.codeLeaf)
	if err != nil {
		return nil, err
	}
	return *items, nil
}

// readItems returns a leaf past the cache.
func (t *tree[T]) readItems(ctx context.Context, at link) (items []T, err error) {
	_, err = t.readDocument(ctx, at.doc, t.leaf, func(c *coder) { t.codeLeaf(&items, c) })
	return items, err
}

// readNode returns the links of a branch, or the items of a leaf past the cache.
func (t *tree[T]) readNode(ctx context.Context, at link) (links []link, items []T, err error) {
	if at.height > 0 {
		links, err = t.branch(ctx, at)
	} else if items, err = t.readItems(ctx, at); err != nil {
		items = nil
	}
	return links, items, err
}

// span selects the items of the runs from..to that have all the given marks.
type span struct {
	from, to field.Time
	marks    marks
	backward bool
}

func everyRun(with marks) span { return span{from: field.MinTime, to: field.MaxTime, marks: with} }

// nth counts through n things in the span's direction.
func (s span) nth(i, n int) int {
	if s.backward {
		return n - 1 - i
	}
	return i
}

// leaves visits the leaves under a link that may hold part of a span, for as long as visit wants more.
func (t *tree[T]) leaves(ctx context.Context, at link, within span, visit func(link) (more bool, err error)) (more bool, err error) {
	switch {
	case at.doc.IsZero(), at.lastRun < within.from, at.first.Run > within.to, at.marks&within.marks != within.marks:
		return true, nil
	case at.height == 0:
		return visit(at)
	}
	links, err := t.branch(ctx, at)
	links = links[sort.Search(len(links), func(i int) bool { return links[i].lastRun >= within.from }):]
	links = links[:sort.Search(len(links), func(i int) bool { return links[i].first.Run > within.to })]
	more = err == nil
	for i := 0; more && err == nil && i < len(links); i++ {
		more, err = t.leaves(ctx, links[within.nth(i, len(links))], within, visit)
	}
	return more, err
}

// scan yields the items of a span, which are shared and must not be changed. An error ends it.
func (t *tree[T]) scan(ctx context.Context, within span) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		_, err := t.leaves(ctx, t.root, within, func(leaf link) (bool, error) {
			items, err := t.items(ctx, leaf)
			items = items[t.search(items, startOf(within.from)):]
			items = items[:sort.Search(len(items), func(i int) bool { return t.key(&items[i]).Run > within.to })]
			for i := range items {
				item := &items[within.nth(i, len(items))]
				if t.marks(item)&within.marks == within.marks && !yield(item, nil) {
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

// first returns the first item of a span, or nil.
func (t *tree[T]) first(ctx context.Context, within span) (*T, error) {
	for item, err := range t.scan(ctx, within) {
		return item, err
	}
	return nil, nil
}

// search returns the number of items that come before key.
func (s *schema[T]) search(items []T, key field.Key) int {
	return sort.Search(len(items), func(i int) bool { return compareKeys(s.key(&items[i]), key) >= 0 })
}

// finder looks items up by key. It holds on to its last leaf, however small the cache.
type finder[T any] struct {
	tree[T]
	lastLeaf Blob
	last     []T
}

// find returns the item with a key, or nil.
func (f *finder[T]) find(ctx context.Context, key field.Key) (*T, error) {
	at := f.root
	if at.doc.IsZero() || key.Run > at.lastRun || compareKeys(key, at.first) < 0 {
		return nil, nil
	}
	for at.height > 0 {
		links, err := f.branch(ctx, at)
		if err != nil {
			return nil, err
		}
		at = links[sort.Search(len(links), func(i int) bool { return compareKeys(links[i].first, key) > 0 })-1]
	}
	if at.doc != f.lastLeaf {
		items, err := f.items(ctx, at)
		if err != nil {
			return nil, err
		}
		f.lastLeaf, f.last = at.doc, items
	}
	if i := f.search(f.last, key); i < len(f.last) && f.key(&f.last[i]) == key {
		return &f.last[i], nil
	}
	return nil, nil
}

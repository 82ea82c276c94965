package catalog

import (
	"context"
	"slices"

	"isotach/field"
)

// Shape sizes a tree's nodes. The editor writes a node of this size once one and a half times as much has gathered.
type Shape struct{ LeafWeight, Fanout int }

// DefaultShape gives leaves of about 50 KB: little to rewrite, and a year of hourly fields takes only nine.
var DefaultShape = Shape{LeafWeight: 1024, Fanout: 128}

// Editor makes a new tree from an old one and changes that come in ascending order. It rewrites only the nodes that they
// touch, and holds only one path in memory. Its first error stops it, and Finish returns that.
type Editor[T any] struct {
	Tree[T]
	out Sink
	err error

	// What is left of the old tree, in key order: the rest of the open leaf, then the subtrees in ahead, last one first.
	rest  []T
	ahead []Link

	// What the new tree has that is not yet written, in key order: links from the greatest height down, then pending
	// items. load is the weight of those items.
	links   [][]Link
	pending []T
	load    int
}

func (t Tree[T]) Edit(out Sink) *Editor[T] {
	e := &Editor[T]{Tree: t, out: out}
	if !t.Root.Doc.IsZero() {
		e.ahead = []Link{t.Root}
	}
	return e
}

// Put adds an item, or replaces the one with its key.
func (e *Editor[T]) Put(ctx context.Context, item T) {
	key := e.Key(&item)
	if e.seek(ctx, key); len(e.rest) > 0 && e.Key(&e.rest[0]) == key {
		e.rest = e.rest[1:]
	}
	e.KeepItem(ctx, item)
}

// DropRun removes all items of a run.
func (e *Editor[T]) DropRun(ctx context.Context, run field.Time) {
	for e.seek(ctx, StartOf(run)); e.err == nil; {
		last := len(e.ahead) - 1
		switch {
		case len(e.rest) > 0 && e.Key(&e.rest[0]).Run == run:
			e.rest = e.rest[1:]
		case len(e.rest) > 0, last < 0, e.ahead[last].First.Run != run:
			return
		case e.ahead[last].LastRun == run:
			e.ahead = e.ahead[:last]
		default:
			e.open(ctx)
		}
	}
}

// seek passes everything before key, and opens the leaf where it belongs.
func (e *Editor[T]) seek(ctx context.Context, key field.Key) {
	for e.err == nil {
		last := len(e.ahead) - 1
		switch {
		case len(e.rest) > 0 && CompareKeys(e.Key(&e.rest[0]), key) < 0:
			e.passItem(ctx)
		case len(e.rest) > 0, last < 0, len(e.pending) > 0 && CompareKeys(key, e.ahead[last].First) < 0:
			return
		case last > 0 && CompareKeys(e.ahead[last-1].First, key) <= 0:
			e.passSubtree(ctx)
		default:
			e.open(ctx)
		}
	}
}

func (e *Editor[T]) next() Link {
	next := e.ahead[len(e.ahead)-1]
	e.ahead = e.ahead[:len(e.ahead)-1]
	return next
}

func (e *Editor[T]) open(ctx context.Context) {
	next := e.next()
	if next.Height == 0 {
		e.rest, e.err = e.Items(ctx, next)
		return
	}
	var links []Link
	links, e.err = e.Branch(ctx, next)
	for _, l := range slices.Backward(links) {
		e.ahead = append(e.ahead, l)
	}
}

func (e *Editor[T]) passItem(ctx context.Context) {
	e.KeepItem(ctx, e.rest[0])
	e.rest = e.rest[1:]
}

func (e *Editor[T]) passSubtree(ctx context.Context) {
	next := e.next()
	e.Flush(ctx, next.Height)
	e.KeepLink(ctx, next)
}

func (e *Editor[T]) KeepItem(ctx context.Context, item T) {
	e.pending = append(e.pending, item)
	full := e.out.Shape().LeafWeight
	if e.load += e.Weight(&e.pending[len(e.pending)-1]); e.load < full+full/2 {
		return
	}
	count := 0
	for taken := 0; taken < full; count++ {
		taken += e.Weight(&e.pending[count])
	}
	e.writeLeaf(ctx, count)
}

func (e *Editor[T]) KeepLink(ctx context.Context, l Link) {
	for len(e.links) <= l.Height {
		e.links = append(e.links, nil)
	}
	e.links[l.Height] = append(e.links[l.Height], l)
	if full := e.out.Shape().Fanout; len(e.links[l.Height]) >= full+full/2 {
		e.writeBranch(ctx, l.Height, full)
	}
}

// Flush writes out all that has gathered below a height.
func (e *Editor[T]) Flush(ctx context.Context, height int) {
	if len(e.pending) > 0 {
		e.writeLeaf(ctx, len(e.pending))
	}
	for h := 0; h < min(height, len(e.links)); h++ {
		if len(e.links[h]) > 0 {
			e.writeBranch(ctx, h, len(e.links[h]))
		}
	}
}

func (e *Editor[T]) writeLeaf(ctx context.Context, count int) {
	items := e.pending[:count]
	l := Link{First: e.Key(&items[0]), LastRun: e.Key(&items[count-1]).Run}
	for i := range items {
		l.Marks |= e.Marks(&items[i])
		e.load -= e.Weight(&items[i])
	}
	l.Doc = e.write(ctx, e.Leaf, func(c *Coder) { e.codeLeaf(&items, c) })
	e.pending = slices.Delete(e.pending, 0, count)
	e.KeepLink(ctx, l)
}

func (e *Editor[T]) writeBranch(ctx context.Context, height, count int) {
	links := e.links[height][:count]
	l := Link{Height: height + 1, First: links[0].First, LastRun: links[count-1].LastRun}
	for _, child := range links {
		l.Marks |= child.Marks
	}
	l.Doc = e.write(ctx, BranchDocument, func(c *Coder) { codeBranch(&links, c) })
	e.links[height] = slices.Delete(e.links[height], 0, count)
	e.KeepLink(ctx, l)
}

func (e *Editor[T]) write(ctx context.Context, kind Kind, walk func(*Coder)) (at Blob) {
	if e.err == nil {
		at, e.err = e.out.Write(ctx, kind, walk)
	}
	return at
}

// Finish returns the root of the new tree.
func (e *Editor[T]) Finish(ctx context.Context) (Link, error) {
	for len(e.rest) > 0 {
		e.passItem(ctx)
	}
	for len(e.ahead) > 0 {
		e.passSubtree(ctx)
	}
	for h := 0; ; h++ {
		e.Flush(ctx, h)
		if h >= len(e.links) {
			return Link{}, e.err
		}
		if h == len(e.links)-1 && len(e.links[h]) == 1 {
			return e.links[h][0], e.err
		}
	}
}

package store

import (
	"context"
	"slices"

	"isotach/field"
)

// shape sizes a tree's nodes. A node is cut off at this size once half as much again has gathered.
type shape struct{ leafWeight, fanout int }

// A leaf of this weight is about 50 KB: little to rewrite, and a year of hours is nine of them.
var defaultShape = shape{leafWeight: 1024, fanout: 128}

// editor makes a new tree from an old one and changes that come in ascending order. It rewrites only the
// nodes that they touch, and holds only one path in memory. Its first error stops it, and finish returns that.
type editor[T any] struct {
	tree[T]
	out *documentWriter
	err error

	// Still to pass, in order: the rest of the open leaf, then the subtrees in ahead, from its end.
	rest  []T
	ahead []link

	// Passed and not yet written, in order: links by falling height, then items.
	links   [][]link
	pending []T
	load    int
}

func (t tree[T]) edit(out *documentWriter) *editor[T] {
	e := &editor[T]{tree: t, out: out}
	if !t.root.doc.IsZero() {
		e.ahead = []link{t.root}
	}
	return e
}

// put adds an item, or replaces the one with its key.
func (e *editor[T]) put(ctx context.Context, item T) {
	key := e.key(&item)
	if e.seek(ctx, key); len(e.rest) > 0 && e.key(&e.rest[0]) == key {
		e.rest = e.rest[1:]
	}
	e.keepItem(ctx, item)
}

// dropRun removes all items of a run.
func (e *editor[T]) dropRun(ctx context.Context, run field.Time) {
	for e.seek(ctx, startOf(run)); e.err == nil; {
		last := len(e.ahead) - 1
		switch {
		case len(e.rest) > 0 && e.key(&e.rest[0]).Run == run:
			e.rest = e.rest[1:]
		case len(e.rest) > 0, last < 0, e.ahead[last].first.Run != run:
			return
		case e.ahead[last].lastRun == run:
			e.ahead = e.ahead[:last]
		default:
			e.open(ctx)
		}
	}
}

// seek passes everything before key, and opens the leaf where it belongs.
func (e *editor[T]) seek(ctx context.Context, key field.Key) {
	for e.err == nil {
		last := len(e.ahead) - 1
		switch {
		case len(e.rest) > 0 && compareKeys(e.key(&e.rest[0]), key) < 0:
			e.passItem(ctx)
		case len(e.rest) > 0, last < 0, len(e.pending) > 0 && compareKeys(key, e.ahead[last].first) < 0:
			return
		case last > 0 && compareKeys(e.ahead[last-1].first, key) <= 0:
			e.passSubtree(ctx)
		default:
			e.open(ctx)
		}
	}
}

func (e *editor[T]) next() link {
	next := e.ahead[len(e.ahead)-1]
	e.ahead = e.ahead[:len(e.ahead)-1]
	return next
}

func (e *editor[T]) open(ctx context.Context) {
	next := e.next()
	if next.height == 0 {
		e.rest, e.err = e.items(ctx, next)
		return
	}
	var links []link
	links, e.err = e.branch(ctx, next)
	for _, l := range slices.Backward(links) {
		e.ahead = append(e.ahead, l)
	}
}

func (e *editor[T]) passItem(ctx context.Context) {
	e.keepItem(ctx, e.rest[0])
	e.rest = e.rest[1:]
}

func (e *editor[T]) passSubtree(ctx context.Context) {
	next := e.next()
	e.flush(ctx, next.height)
	e.keepLink(ctx, next)
}

func (e *editor[T]) keepItem(ctx context.Context, item T) {
	e.pending = append(e.pending, item)
	full := e.store.shape.leafWeight
	if e.load += e.weight(&e.pending[len(e.pending)-1]); e.load < full+full/2 {
		return
	}
	count := 0
	for taken := 0; taken < full; count++ {
		taken += e.weight(&e.pending[count])
	}
	e.writeLeaf(ctx, count)
}

func (e *editor[T]) keepLink(ctx context.Context, l link) {
	for len(e.links) <= l.height {
		e.links = append(e.links, nil)
	}
	e.links[l.height] = append(e.links[l.height], l)
	if full := e.store.shape.fanout; len(e.links[l.height]) >= full+full/2 {
		e.writeBranch(ctx, l.height, full)
	}
}

// flush writes out all that has gathered below a height.
func (e *editor[T]) flush(ctx context.Context, height int) {
	if len(e.pending) > 0 {
		e.writeLeaf(ctx, len(e.pending))
	}
	for h := 0; h < min(height, len(e.links)); h++ {
		if len(e.links[h]) > 0 {
			e.writeBranch(ctx, h, len(e.links[h]))
		}
	}
}

func (e *editor[T]) writeLeaf(ctx context.Context, count int) {
	items := e.pending[:count]
	l := link{first: e.key(&items[0]), lastRun: e.key(&items[count-1]).Run}
	for i := range items {
		l.marks |= e.marks(&items[i])
		e.load -= e.weight(&items[i])
	}
	l.doc = e.write(ctx, e.leaf, func(c *coder) { e.codeLeaf(&items, c) })
	e.pending = slices.Delete(e.pending, 0, count)
	e.keepLink(ctx, l)
}

func (e *editor[T]) writeBranch(ctx context.Context, height, count int) {
	links := e.links[height][:count]
	l := link{height: height + 1, first: links[0].first, lastRun: links[count-1].lastRun}
	for _, child := range links {
		l.marks |= child.marks
	}
	l.doc = e.write(ctx, branchDocument, func(c *coder) { codeBranch(&links, c) })
	e.links[height] = slices.Delete(e.links[height], 0, count)
	e.keepLink(ctx, l)
}

func (e *editor[T]) write(ctx context.Context, kind documentKind, walk func(*coder)) (at Blob) {
	if e.err == nil {
		at, e.err = e.out.write(ctx, kind, walk)
	}
	return at
}

// finish returns the root of the new tree.
func (e *editor[T]) finish(ctx context.Context) (link, error) {
	for len(e.rest) > 0 {
		e.passItem(ctx)
	}
	for len(e.ahead) > 0 {
		e.passSubtree(ctx)
	}
	for h := 0; ; h++ {
		e.flush(ctx, h)
		if h >= len(e.links) {
			return link{}, e.err
		}
		if h == len(e.links)-1 && len(e.links[h]) == 1 {
			return e.links[h][0], e.err
		}
	}
}

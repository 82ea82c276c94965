package store

import (
	"context"

	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// Segment is a piece of the series layout: one variable, with a stack of consecutive times for each member, and
// where those are short also for several levels or runs. It is shared, and must not be changed.
// Compare segments by their Blob.
type Segment struct {
	Blob   Blob
	Bytes  int64
	Layout tiling.Series
	Stacks []*tiling.Stack
}

// segmentHeader is the document that precedes a segment's tiles.
type segmentHeader struct {
	bytes   int64
	layout  tiling.Series
	codings [][]tiling.Coding
}

func (h *segmentHeader) code(c *catalog.Coder) {
	catalog.Number(c, &h.bytes)
	for _, n := range []*int{&h.layout.Rows, &h.layout.Cols, &h.layout.Stacks, &h.layout.TileRows, &h.layout.TileCols} {
		catalog.Number(c, n)
	}
	catalog.List(c, &h.codings, func(stack *[]tiling.Coding, c *catalog.Coder) {
		catalog.List(c, stack, func(row *tiling.Coding, c *catalog.Coder) { c.Coding(row) })
	})
}

func (d dataset) segment(ctx context.Context, at Blob) (*Segment, error) {
	return catalog.Document(ctx, documents(d), at, catalog.SegmentDocument, func(s *Segment, c *catalog.Coder) {
		var h segmentHeader
		if h.code(c); c.Err != nil {
			return
		}
		*s = Segment{Blob: at.Skip(1), Bytes: h.bytes, Layout: h.layout, Stacks: make([]*tiling.Stack, len(h.codings))}
		var rows []*tiling.Coding
		for i, stack := range h.codings {
			rows = rows[:0]
			for row := range stack {
				rows = append(rows, &stack[row])
			}
			s.Stacks[i] = tiling.NewStack(rows)
		}
	})
}

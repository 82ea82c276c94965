package space

import (
	"bytes"
	"context"
	"weak"

	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/memo"
	"isotach/internal/small"
)

// overlay is how some areas lie on a grid. It is read-only.
type overlay struct {
	*listed
	sizes []float32
}

type overlayKey struct {
	shapes string
	grid   weak.Pointer[grid.Grid] // not its ID, which grids share that differ in the last digits
	byArea bool
}

func (o overlay) bytes() int {
	const chunkBytes, shareBytes = 1024, 88
	total := chunkBytes + 12*len(o.sizes)
	for _, c := range o.chunks {
		total += chunkBytes
		for _, s := range c.Shares {
			total += shareBytes + 4*len(s.Weights) + s.Cut.Bytes()
		}
	}
	return total
}

// recentOverlay returns the overlay from the cache if it can, as clients often send the same areas for each new run.
func (a *Areas) recentOverlay(ctx context.Context, g *grid.Grid) (overlay, error) {
	if a.weights != nil { // a weight field is stored data, which is never cached
		return a.overlay(ctx, g)
	}
	key := overlayKey{a.shapesKey(), weak.Make(g), a.byArea}
	if known, ok := memo.Get[overlay](a.memo, key); ok {
		return known, admission.Charge(ctx, known.bytes()) // the plan may outlast its place in the cache
	}
	made, err := a.overlay(ctx, g)
	if err == nil {
		a.memo.Put(key, made, len(key.shapes)+made.bytes())
	}
	return made, err
}

func (a *Areas) shapesKey() string {
	var sizes []int
	var rings [][]byte
	for _, shape := range a.areas.Shapes {
		sizes = append(sizes, len(shape))
		for _, polygon := range shape {
			sizes = append(sizes, len(polygon))
			for _, ring := range polygon {
				sizes, rings = append(sizes, len(ring)), append(rings, small.Bytes(ring))
			}
		}
	}
	return small.Key(bytes.Join(append(rings, small.Bytes(append(sizes, len(sizes)))), nil))
}

package query

import (
	"bytes"
	"context"
	"math"
	"weak"

	"github.com/maypok86/otter/v2"

	"isotach/grid"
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

// recentOverlays serves the requests that bring the same areas for each new run.
var recentOverlays = otter.Must(&otter.Options[overlayKey, overlay]{
	MaximumWeight: 32 << 20,
	Weigher:       func(key overlayKey, o overlay) uint32 { return uint32(min(len(key.shapes)+o.bytes(), math.MaxUint32)) },
})

func (o overlay) bytes() int {
	const chunkBytes, shareBytes = 1024, 88
	total := chunkBytes + 4*len(o.sizes)
	for _, c := range o.chunks {
		total += chunkBytes
		for _, s := range c.shares {
			total += shareBytes + 4*len(s.weights) + s.cut.Bytes()
		}
	}
	return total
}

func (a *areaSpace) recentOverlay(ctx context.Context, g *grid.Grid) (overlay, error) {
	if a.weights != nil { // they are values, which are never cached
		return a.overlay(ctx, g)
	}
	key := overlayKey{a.shapesKey(), weak.Make(g), a.byArea}
	if known, ok := recentOverlays.GetIfPresent(key); ok {
		return known, nil
	}
	made, err := a.overlay(ctx, g)
	if err == nil {
		recentOverlays.Set(key, made)
	}
	return made, err
}

func (a *areaSpace) shapesKey() string {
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

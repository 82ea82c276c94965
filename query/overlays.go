package query

import (
	"context"
	"crypto/sha256"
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
	shapes [sha256.Size]byte
	grid   weak.Pointer[grid.Grid] // not its ID, which grids share that differ in the last digits
	byArea bool
}

// recentOverlays serves the requests that bring the same areas for each new run.
var recentOverlays = otter.Must(&otter.Options[overlayKey, overlay]{
	MaximumWeight: 32 << 20,
	Weigher:       func(_ overlayKey, o overlay) uint32 { return uint32(min(o.bytes(), math.MaxUint32)) },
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
	key := overlayKey{a.digest(), weak.Make(g), a.byArea}
	if known, ok := recentOverlays.GetIfPresent(key); ok {
		return known, nil
	}
	made, err := a.overlay(ctx, g)
	if err == nil {
		recentOverlays.Set(key, made)
	}
	return made, err
}

func (a *areaSpace) digest() [sha256.Size]byte {
	hash := sha256.New()
	var sizes []int
	for _, shape := range a.areas.Shapes {
		sizes = append(sizes, len(shape))
		for _, polygon := range shape {
			sizes = append(sizes, len(polygon))
			for _, ring := range polygon {
				sizes = append(sizes, len(ring))
				hash.Write(small.Bytes(ring))
			}
		}
	}
	hash.Write(small.Bytes(append(sizes, len(sizes))))
	return [sha256.Size]byte(hash.Sum(nil))
}

package scan

import (
	"context"
	"math/bits"

	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/store"
	"isotach/tiling"
)

// This file reads a chunk's cells from the series layout.

// patchCut picks cells of one series patch for a chunk.
type patchCut struct {
	row, col int
	picks    []tiling.Pick
}

// patchCuts restates a chunk in terms of patches.
type patchCuts struct {
	cuts    []patchCut
	picks   []tiling.Pick
	byPatch [space.BlockSize / tiling.PatchRows * space.PatchesAcross][]tiling.Pick
}

func (p *patchCuts) of(c *space.Chunk) []patchCut {
	p.cuts, p.picks = p.cuts[:0], p.picks[:0]
	for _, block := range c.Blocks {
		var touched uint32
		for _, r := range block.Runs {
			for k := range r.Length {
				cell, patch := r.From+k, space.PatchInBlock(r.From+k)
				p.byPatch[patch] = tiling.AppendPick(p.byPatch[patch], tiling.Lane(int(cell/space.BlockSize), int(cell%space.BlockSize)), int(r.To+k))
				touched |= 1 << patch
			}
		}
		for ; touched != 0; touched &= touched - 1 {
			patch, first := bits.TrailingZeros32(touched), len(p.picks)
			p.picks, p.byPatch[patch] = append(p.picks, p.byPatch[patch]...), p.byPatch[patch][:0]
			p.cuts = append(p.cuts, patchCut{
				block.Row*(space.BlockSize/tiling.PatchRows) + patch/space.PatchesAcross, block.Col*space.PatchesAcross + patch%space.PatchesAcross, p.picks[first:],
			})
		}
	}
	return p.cuts
}

// tilesPerFetch is how many series tiles are asked for at once, so that a remote store can overlap them.
const tilesPerFetch = 256

// patchRead is some stacks of one patch, which lie in one tile.
type patchRead struct {
	tiling.Patch
	segment *segmentRead
	picks   []tiling.Pick
}

func (r *Reader) readPatches(ctx context.Context, f *Scan, c *space.Chunk, frame []float32) error {
	patches := r.patches.of(c)
	for segments := f.segments; len(segments) > 0 && len(patches) > 0; {
		r.refs, r.reads = r.refs[:0], r.reads[:0]
		for ; len(segments) > 0 && len(r.refs) < tilesPerFetch; segments = segments[1:] {
			segment := &segments[0]
			for _, patch := range patches {
				r.refs = append(r.refs, store.TileRef{Blob: segment.Blob, Index: int32(segment.Layout.TileOf(patch.row, patch.col))})
				r.reads = append(r.reads, patchRead{segment.Layout.Patch(patch.row, patch.col), segment, patch.picks})
			}
		}
		err := f.fetch(ctx, r.refs, small.Resize(&r.tiles, len(r.refs)))
		if err == nil {
			err = r.decodePatches(frame, c.Cells)
		}
		clear(r.tiles) // an idle worker must not pin them
		clear(r.reads)
		if err != nil {
			return f.NameField(err)
		}
	}
	return nil
}

func (r *Reader) decodePatches(frame []float32, pitch int) error {
	expect := func(i int) {
		if i < len(r.reads) {
			r.reads[i].Expect(r.tiles[i], r.reads[i].segment.wanted, r.reads[i].picks)
		}
	}
	for _, tile := range r.tiles {
		tiling.ExpectTile(tile)
	}
	expect(0)
	for i := range r.reads {
		expect(i + 1)
		patch := &r.reads[i]
		if err := r.decoder.SeriesCells(&patch.Patch, r.tiles[i], patch.segment.Stacks, patch.segment.wanted, patch.picks, frame, pitch); err != nil {
			return &store.TileError{Ref: r.refs[i], Err: err}
		}
	}
	return nil
}

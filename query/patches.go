package query

import (
	"math/bits"

	"isotach/store"
	"isotach/tiling"
)

// This file reads a chunk's cells from the series layout.

const patchesAcross = blockSize / tiling.PatchCols

// patchInBlock numbers the patch that holds a cell of a block.
func patchInBlock(cell int32) int32 {
	return cell/blockSize/tiling.PatchRows*patchesAcross + cell%blockSize/tiling.PatchCols
}

func countPatches(runs []run) int {
	var touched uint32
	for _, r := range runs {
		for cell := r.from; cell < r.from+r.length; cell += tiling.PatchCols - cell%tiling.PatchCols {
			touched |= 1 << patchInBlock(cell)
		}
	}
	return bits.OnesCount32(touched)
}

// patchCut picks cells of one series patch for a chunk.
type patchCut struct {
	row, col int
	picks    []tiling.Pick
}

// patchCuts restates a chunk in terms of patches.
type patchCuts struct {
	cuts    []patchCut
	picks   []tiling.Pick
	byPatch [blockSize / tiling.PatchRows * patchesAcross][]tiling.Pick
}

func (p *patchCuts) of(c *chunk) []patchCut {
	p.cuts, p.picks = p.cuts[:0], p.picks[:0]
	for _, block := range c.blocks {
		var touched uint32
		for _, r := range block.runs {
			for k := range r.length {
				cell, patch := r.from+k, patchInBlock(r.from+k)
				p.byPatch[patch] = tiling.AppendPick(p.byPatch[patch], tiling.Lane(int(cell/blockSize), int(cell%blockSize)), int(r.to+k))
				touched |= 1 << patch
			}
		}
		for ; touched != 0; touched &= touched - 1 {
			patch, first := bits.TrailingZeros32(touched), len(p.picks)
			p.picks, p.byPatch[patch] = append(p.picks, p.byPatch[patch]...), p.byPatch[patch][:0]
			p.cuts = append(p.cuts, patchCut{
				block.row*(blockSize/tiling.PatchRows) + patch/patchesAcross, block.col*patchesAcross + patch%patchesAcross, p.picks[first:],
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
	stacks []stackRead
	picks  []tiling.Pick
}

func (w *worker) readPatches(f *feed, c *chunk, frame []float32) error {
	patches := w.patches.of(c)
	for stacks := f.stacks; len(stacks) > 0 && len(patches) > 0; {
		w.refs, w.reads = w.refs[:0], w.reads[:0]
		for len(stacks) > 0 && len(w.refs) < tilesPerFetch {
			segment, n := stacks[0].segment, sameSegment(stacks)
			for _, patch := range patches {
				w.refs = append(w.refs, store.TileRef{Blob: segment.Blob, Index: int32(segment.Layout.TileOf(patch.row, patch.col))})
				w.reads = append(w.reads, patchRead{segment.Layout.Patch(patch.row, patch.col), stacks[:n], patch.picks})
			}
			stacks = stacks[n:]
		}
		err := f.view.Tiles(w.ctx, w.refs, resize(&w.tiles, len(w.refs)))
		if err == nil {
			err = w.decodePatches(frame, c.cells)
		}
		clear(w.tiles) // an idle worker must not pin them
		clear(w.reads)
		if err != nil {
			return f.nameField(err)
		}
	}
	return nil
}

func (w *worker) decodePatches(frame []float32, pitch int) error {
	expect := func(i int) {
		if i < len(w.reads) {
			w.reads[i].Expect(w.tiles[i], w.reads[i].stacks[0].stack, len(w.reads[i].stacks))
		}
	}
	for _, tile := range w.tiles {
		tiling.ExpectTile(tile)
	}
	expect(0)
	for i := range w.reads {
		expect(i + 1)
		patch := &w.reads[i]
		for k := range patch.stacks {
			s := &patch.stacks[k]
			if err := w.decoder.SeriesCells(&patch.Patch, w.tiles[i], s.stack, s.segment.Stacks[s.stack], s.rows, patch.picks, frame, pitch); err != nil {
				return &store.TileError{Ref: w.refs[i], Err: err}
			}
		}
	}
	return nil
}

// sameSegment counts the leading reads that share a segment.
func sameSegment(stacks []stackRead) int {
	n := 1
	for n < len(stacks) && stacks[n].segment.Blob == stacks[0].segment.Blob {
		n++
	}
	return n
}

package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/stats"
	"isotach/store"
	"isotach/tiling"
)

// Reader is one goroutine's scratch space for decoding.
type Reader struct {
	decoder tiling.Decoder
	block   [space.BlockSize * space.BlockSize]float32
	patches patchCuts
	refs    []store.TileRef
	reads   []patchRead
	tiles   [][]byte
}

// HeldTiles is the map tiles last fetched of some fields. Neighbouring chunks mostly need the same ones.
type HeldTiles struct {
	number int
	tiles  [][]byte
}

// Drop lets go of the tiles.
func (h *HeldTiles) Drop() {
	clear(h.tiles)
	h.tiles = h.tiles[:0]
}

// Read fills a row for each of the fields with a chunk's cells, as they are stored.
func (r *Reader) Read(ctx context.Context, f *Scan, held *HeldTiles, c *space.Chunk, cells []float32) error {
	for row := 1; c.Padding > 0 && row <= len(f.Fields); row++ {
		clear(cells[row*c.Cells-c.Padding : row*c.Cells])
	}
	for _, row := range f.flat {
		value := stats.Missing
		if stored := f.Fields[row]; stored != nil {
			value, _ = stored.Coding.Constant()
		}
		small.Fill(cells[int(row)*c.Cells:][:c.Cells], value)
	}
	for i := 0; i < len(c.Blocks) && len(f.fromMap) > 0; i++ {
		if err := r.readBlock(ctx, f, held, &c.Blocks[i], cells, c.Cells); err != nil {
			return err
		}
	}
	if len(f.segments) == 0 {
		return nil
	}
	return r.readPatches(ctx, f, c, cells)
}

// ReadInto puts a chunk straight into the rows of a map, if it is a whole block of each field.
func (r *Reader) ReadInto(ctx context.Context, f *Scan, held *HeldTiles, c *space.Chunk, into func(row int) []float32) (done bool, err error) {
	if c.Pitch == 0 || c.Interpolates() || c.Blocks[0].Width == 0 || len(f.fromMap) != len(f.Fields) {
		return false, nil
	}
	return true, r.decodeBlocks(ctx, f, held, &c.Blocks[0], c.Pitch, into, nil)
}

func (r *Reader) readBlock(ctx context.Context, f *Scan, held *HeldTiles, cut *space.BlockCut, frame []float32, pitch int) error {
	if cut.Width > 0 {
		return r.decodeBlocks(ctx, f, held, cut, cut.Width, func(row int) []float32 { return frame[row*pitch:] }, nil)
	}
	return r.decodeBlocks(ctx, f, held, cut, space.BlockSize,
		func(int) []float32 { return r.block[:] },
		func(row int) { space.CopyRuns(frame[row*pitch:], r.block[:], cut.Runs) })
}

// decodeBlocks decodes one block of each field that comes from the map layout, and then calls done.
func (r *Reader) decodeBlocks(ctx context.Context, f *Scan, held *HeldTiles, cut *space.BlockCut, stride int, into func(row int) []float32, done func(row int)) error {
	layout := f.Sampling.Reach().Layout
	if tile := layout.TileOf(cut.Row, cut.Col); len(held.tiles) == 0 || held.number != tile {
		refs := small.Resize(&r.refs, len(f.fromMap))
		for i, row := range f.fromMap {
			refs[i] = store.TileRef{Blob: f.Fields[row].Map, Index: int32(tile)}
		}
		held.Drop()
		if err := f.fetch(ctx, refs, small.Resize(&held.tiles, len(refs))); err != nil {
			held.Drop()
			return f.NameField(err)
		}
		held.number = tile
	}
	for i, row := range f.fromMap {
		// Prefetching a block needs its tile's index, so the index is prefetched a few fields earlier.
		const indexesAhead = 4
		if i+indexesAhead < len(held.tiles) {
			tiling.ExpectTile(held.tiles[i+indexesAhead])
		}
		if i+1 < len(held.tiles) {
			layout.Expect(held.tiles[i+1], cut.Row, cut.Col)
		}
		stored := f.Fields[row]
		if err := r.decoder.MapBlock(layout, &stored.Coding, held.tiles[i], cut.Row, cut.Col, into(int(row)), stride); err != nil {
			return f.NameField(&store.TileError{Ref: store.TileRef{Blob: stored.Map, Index: int32(held.number)}, Err: err})
		}
		if done != nil {
			done(int(row))
		}
	}
	return nil
}

// NameField adds to a tile's error which field it belongs to.
func (f *Scan) NameField(err error) error {
	damaged, ok := errors.AsType[*store.TileError](err)
	if !ok {
		return err
	}
	i := slices.IndexFunc(f.Fields, func(stored *store.Field) bool {
		return stored != nil && (stored.Map == damaged.Ref.Blob || stored.Series != nil && stored.Series.Blob == damaged.Ref.Blob)
	})
	if i < 0 {
		return err
	}
	return fmt.Errorf("dataset %q, %s (%s): %w", f.Snapshot.Name(), f.Variable, f.Fields[i].Key, err)
}

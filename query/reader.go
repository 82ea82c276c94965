package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"isotach/internal/small"
	"isotach/store"
	"isotach/tiling"
)

// reader is one goroutine's scratch space for decoding.
type reader struct {
	decoder tiling.Decoder
	block   [blockSize * blockSize]float32
	patches patchCuts
	refs    []store.TileRef
	reads   []patchRead
	tiles   [][]byte
}

// heldTiles is the map tiles last fetched of some fields. Neighbouring chunks mostly need the same ones.
type heldTiles struct {
	number int
	tiles  [][]byte
}

// drop lets go of the tiles.
func (h *heldTiles) drop() {
	clear(h.tiles)
	h.tiles = h.tiles[:0]
}

// read fills a row for each of the fields with a chunk's cells, as they are stored.
func (r *reader) read(ctx context.Context, f *feed, held *heldTiles, c *chunk, cells []float32) error {
	for row := 1; c.padding > 0 && row <= len(f.fields); row++ {
		clear(cells[row*c.cells-c.padding : row*c.cells])
	}
	for _, row := range f.flat {
		value := missing
		if stored := f.fields[row]; stored != nil {
			value, _ = stored.Coding.Constant()
		}
		small.Fill(cells[int(row)*c.cells:][:c.cells], value)
	}
	for i := 0; i < len(c.blocks) && len(f.fromMap) > 0; i++ {
		if err := r.readBlock(ctx, f, held, &c.blocks[i], cells, c.cells); err != nil {
			return err
		}
	}
	if len(f.stacks) == 0 {
		return nil
	}
	return r.readPatches(ctx, f, c, cells)
}

// readInto puts a chunk straight into the rows of a map, if it is a whole block of each field.
func (r *reader) readInto(ctx context.Context, f *feed, held *heldTiles, c *chunk, into func(row int) []float32) (done bool, err error) {
	if c.pitch == 0 || c.interpolates() || c.blocks[0].width == 0 || len(f.fromMap) != len(f.fields) {
		return false, nil
	}
	return true, r.decodeBlocks(ctx, f, held, &c.blocks[0], c.pitch, into, nil)
}

func (r *reader) readBlock(ctx context.Context, f *feed, held *heldTiles, cut *blockCut, frame []float32, pitch int) error {
	if cut.width > 0 {
		return r.decodeBlocks(ctx, f, held, cut, cut.width, func(row int) []float32 { return frame[row*pitch:] }, nil)
	}
	return r.decodeBlocks(ctx, f, held, cut, blockSize,
		func(int) []float32 { return r.block[:] },
		func(row int) { copyRuns(frame[row*pitch:], r.block[:], cut.runs) })
}

// decodeBlocks decodes one block of each field that comes from the map layout, and then calls done.
func (r *reader) decodeBlocks(ctx context.Context, f *feed, held *heldTiles, cut *blockCut, stride int, into func(row int) []float32, done func(row int)) error {
	layout := f.sampling.reach().layout
	if tile := layout.TileOf(cut.row, cut.col); len(held.tiles) == 0 || held.number != tile {
		refs := resize(&r.refs, len(f.fromMap))
		for i, row := range f.fromMap {
			refs[i] = store.TileRef{Blob: f.fields[row].Map, Index: int32(tile)}
		}
		held.drop()
		if err := f.fetch(ctx, refs, resize(&held.tiles, len(refs))); err != nil {
			held.drop()
			return f.nameField(err)
		}
		held.number = tile
	}
	for i, row := range f.fromMap {
		if i+1 < len(held.tiles) {
			layout.Expect(held.tiles[i+1], cut.row, cut.col)
		}
		stored := f.fields[row]
		if err := r.decoder.MapBlock(layout, &stored.Coding, held.tiles[i], cut.row, cut.col, into(int(row)), stride); err != nil {
			return f.nameField(&store.TileError{Ref: store.TileRef{Blob: stored.Map, Index: int32(held.number)}, Err: err})
		}
		if done != nil {
			done(int(row))
		}
	}
	return nil
}

// nameField adds to a tile's error which field it belongs to.
func (f *feed) nameField(err error) error {
	damaged, ok := errors.AsType[*store.TileError](err)
	if !ok {
		return err
	}
	i := slices.IndexFunc(f.fields, func(stored *store.Field) bool {
		return stored != nil && (stored.Map == damaged.Ref.Blob || stored.Series != nil && stored.Series.Blob == damaged.Ref.Blob)
	})
	if i < 0 {
		return err
	}
	return fmt.Errorf("dataset %q, %s (%s): %w", f.snapshot.Name(), f.variable, f.fields[i].Key, err)
}

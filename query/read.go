package query

import (
	"errors"
	"fmt"
	"slices"

	"isotach/internal/small"
	"isotach/store"
)

// reader is a worker's scratch for one input.
type reader struct {
	cells, points, combined []float32

	// The map tiles last fetched. Neighbouring chunks mostly need the same ones.
	feed  *feed
	tile  int
	tiles [][]byte

	// For turning winds.
	turns   [][2]float32
	partner *reader
}

// forget lets go of tiles and fields.
func (r *reader) forget() {
	r.feed = nil
	clear(r.tiles)
	r.tiles = r.tiles[:0]
	if r.partner != nil {
		r.partner.forget()
	}
}

// read returns a row for each of the feed's fields, of its values in a chunk.
func (w *worker) read(r *reader, f *feed, c *chunk) ([]float32, error) {
	cells, err := w.readCells(r, f, c)
	if err == nil && f.turning != nil {
		err = w.turn(r, f, c, cells)
	}
	if err != nil || !c.interpolates() {
		return cells, err
	}
	points := resize(&r.points, len(f.fields)*c.values())
	c.interpolate(points, cells, len(f.fields), f.Kind)
	return points, nil
}

// readCells returns a row for each of the feed's fields, of a chunk's cells as they are stored.
func (w *worker) readCells(r *reader, f *feed, c *chunk) ([]float32, error) {
	cells := resize(&r.cells, len(f.fields)*c.cells)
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
		if err := w.readBlock(r, f, &c.blocks[i], cells, c.cells); err != nil {
			return nil, err
		}
	}
	if len(f.stacks) > 0 {
		if err := w.readPatches(f, c, cells); err != nil {
			return nil, err
		}
	}
	return cells, nil
}

func (w *worker) readBlock(r *reader, f *feed, cut *blockCut, frame []float32, pitch int) error {
	if cut.width > 0 {
		return w.decodeBlocks(r, f, cut, cut.width, func(row int) []float32 { return frame[row*pitch:] }, nil)
	}
	return w.decodeBlocks(r, f, cut, blockSize,
		func(int) []float32 { return w.block[:] },
		func(row int) { copyRuns(frame[row*pitch:], w.block[:], cut.runs) })
}

// decodeBlocks decodes one block of each field that comes from the map layout, and then calls done.
func (w *worker) decodeBlocks(r *reader, f *feed, cut *blockCut, stride int, into func(row int) []float32, done func(row int)) error {
	layout := f.sampling.reach().layout
	if tile := layout.TileOf(cut.row, cut.col); r.feed != f || r.tile != tile {
		r.feed = nil
		clear(r.tiles)
		if err := w.mapTiles(f, int32(tile), resize(&r.tiles, len(f.fromMap))); err != nil {
			return f.nameField(err)
		}
		r.feed, r.tile = f, tile
	}
	for i, row := range f.fromMap {
		if i+1 < len(r.tiles) {
			layout.Expect(r.tiles[i+1], cut.row, cut.col)
		}
		stored := f.fields[row]
		if err := w.decoder.MapBlock(layout, &stored.Coding, r.tiles[i], cut.row, cut.col, into(int(row)), stride); err != nil {
			return f.nameField(&store.TileError{Ref: store.TileRef{Blob: stored.Map, Index: int32(r.tile)}, Err: err})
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
	return fmt.Errorf("dataset %q, %s (%s): %w", f.view.Name(), f.fullName, f.fields[i].Key, err)
}

package store

import (
	"context"
	"slices"

	"isotach/tiling"
)

// remakeBytes bounds the decoded fields that are held at once.
const remakeBytes = 256 << 20

// remakeMaps rebuilds the maps of some fields from the sound segment that they all lie in.
func (m *mover) remakeMaps(fields []storedField) error {
	ctx := m.working
	segment, err := m.segment(ctx, fields[0].version.series.segment)
	if err != nil {
		return err
	}
	layout := tiling.NewMap(segment.Layout.Rows, segment.Layout.Cols)
	for batch := range slices.Chunk(fields, max(1, remakeBytes/(4*layout.Rows*layout.Cols))) {
		values, err := m.decodeRows(ctx, segment, batch)
		for i := 0; err == nil && i < len(batch); i++ {
			err = m.writeMap(ctx, batch[i], layout, values[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) writeMap(ctx context.Context, f storedField, layout tiling.Map, values []float32) error {
	encoded, err := tiling.Encode(layout, values, f.version.coding.Hint())
	if err != nil || encoded.Digest != f.version.digest || len(encoded.Tiles) == 0 {
		return err // without a map, the segment still answers every request
	}
	var bytes int64
	for _, tile := range encoded.Tiles {
		bytes += int64(len(tile))
	}
	room, err := m.maps.reserve(ctx, f.entry.key.Run, len(encoded.Tiles), bytes)
	if err == nil {
		err = room.putAll(ctx, encoded.Tiles)
	}
	if err != nil {
		return err
	}
	m.maps.release(ctx, room)
	f.version.setMap(encoded.Coding, room.Blob, bytes)
	return m.keepAlive(ctx)
}

// decodeRows returns the values of some fields of a segment.
func (d dataset) decodeRows(ctx context.Context, s *Segment, fields []storedField) ([][]float32, error) {
	rows, cols := s.Layout.Rows, s.Layout.Cols
	values := make([][]float32, len(fields))
	for i := range values {
		values[i] = make([]float32, rows*cols)
	}
	corners := make([][][2]int, s.Layout.Tiles()) // of the patches in each tile
	for top := 0; top < rows; top += tiling.PatchRows {
		for left := 0; left < cols; left += tiling.PatchCols {
			tile := s.Layout.TileOf(top/tiling.PatchRows, left/tiling.PatchCols)
			corners[tile] = append(corners[tile], [2]int{top, left})
		}
	}
	var picks []tiling.Pick
	decoder := new(tiling.Decoder)
	return values, d.readExtent(ctx, extent{s.Blob, len(corners), s.Bytes}, func(index int, tile []byte, err error) error {
		for _, corner := range corners[index] {
			top, left := corner[0], corner[1]
			picks = picks[:0]
			for row := top; row < min(top+tiling.PatchRows, rows); row++ {
				for col := left; col < min(left+tiling.PatchCols, cols); col++ {
					picks = tiling.AppendPick(picks, tiling.Lane(row, col), row*cols+col)
				}
			}
			patch := s.Layout.Patch(top/tiling.PatchRows, left/tiling.PatchCols)
			for i := 0; err == nil && i < len(fields); i++ {
				at := fields[i].version.series
				err = decoder.SeriesCells(&patch, tile, s.Stacks, []tiling.StackRows{{Stack: int(at.stack), Rows: []tiling.Rows{{First: at.row, Count: 1}}}}, picks, values[i], rows*cols)
			}
		}
		return err
	})
}

package tiling

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"isotach/fault"
	"isotach/internal/small"
)

// Source is one field's coding and one of its map tiles, which is nil if the field is constant.
type Source struct {
	Coding *Coding
	Tile   []byte
}

const blockPatches = blockPatchRows * blockPatchCols

// A transposer holds the scratch space for turning map blocks into series blocks.
type transposer struct {
	reader blockReader
	writer blockWriter
	source block
	patch  block
	codes  [maxCells]int32

	// The low and high halves of the codes of each patch, and its masks. The high halves are set
	// only in the rows that are marked wide.
	lows, highs [blockPatches * len(plane{})]uint16
	valid       [blockPatches][MaxStackRows]uint32
	wideRows    [MaxStackRows]bool

	// The series blocks of a strip of patches, ordered by patch and stack.
	buffer []byte
	strip  []span

	spans []span
	tile  []byte
}

var transposers = sync.Pool{New: func() any { return new(transposer) }}

// Transpose emits, in ascending order, all the series tiles that lie under one map tile, given that
// tile of every field. The data is valid only during emit. It is safe for concurrent use, and
// does not verify the sources' checksums.
func Transpose(m Map, s Series, mapTile int, stacks [][]Source, emit func(seriesTile int, data []byte) error) error {
	if !s.nests() || m.Rows != s.Rows || m.Cols != s.Cols || len(stacks) != s.Stacks || mapTile < 0 || mapTile >= m.Tiles() ||
		slices.ContainsFunc(stacks, func(stack []Source) bool { return len(stack) > MaxStackRows }) {
		return fault.Internal.Errorf("%d stacks of tile %d of map %+v do not fit the series layout %+v", len(stacks), mapTile, m, s)
	}
	t, _ := transposers.Get().(*transposer)
	defer transposers.Put(t)

	// A strip is the fewest rows of map blocks that complete some series tiles.
	blocks, height := m.blocksOf(mapTile), small.CeilDiv(s.TileRows, blockPatchRows)
	for top := blocks.row; top < blocks.row+blocks.rows; top += height {
		strip := region{row: top * blockPatchRows, col: blocks.col * blockPatchCols}
		strip.rows = min(height*blockPatchRows, s.patchesDown()-strip.row)
		strip.cols = min(tilePatchCols, s.patchesAcross()-strip.col)
		count := strip.rows * strip.cols * s.Stacks
		t.buffer, t.strip = t.buffer[:0], slices.Grow(t.strip[:0], count)[:count]

		for stack, sources := range stacks {
			for row := top; row < min(top+height, blocks.row+blocks.rows); row++ {
				for col := blocks.col; col < blocks.col+blocks.cols; col++ {
					if err := t.gather(m, row, col, sources); err != nil {
						return fmt.Errorf("stack %d: %w", stack, err)
					}
					t.appendPatches(s, strip, row, col, stack, len(sources))
				}
			}
		}
		if err := t.emitStrip(s, strip, emit); err != nil {
			return err
		}
	}
	return nil
}

// gather reads one map block of each source into a row of each patch.
func (t *transposer) gather(m Map, blockRow, blockCol int, sources []Source) error {
	rows, cols := m.blockShape(blockRow, blockCol)
	b := &t.source
	for row, source := range sources {
		if _, constant := source.Coding.Constant(); constant {
			b.setZeros(rows, firstLanes(cols))
		} else if !t.reader.readFromTile(b, source.Tile, m.indexInTile(blockRow, blockCol), rows, firstLanes(cols)) {
			return fmt.Errorf("row %d: %w", row, damagedMapBlock(blockRow, blockCol))
		}
		t.scatterValid(row)
		if t.wideRows[row] = b.isWide(); !t.wideRows[row] {
			scatter(t.lows[row*Lanes:], len(plane{}), b.high[:])
			continue
		}
		codes := t.codes[:rows*Lanes]
		joinCodes(codes, b.high[:], b.low[:], b.base, b.shift)
		splitCodes(b.high[:], b.low[:], codes, 0, 16)
		scatter(t.lows[row*Lanes:], len(plane{}), b.low[:])
		scatter(t.highs[row*Lanes:], len(plane{}), b.high[:])
	}
	return nil
}

func (t *transposer) scatterValid(row int) {
	b := &t.source
	if b.full {
		if b.rows == BlockSize {
			for patch := range t.valid {
				t.valid[patch][row] = allLanes
			}
			return
		}
		small.Fill(b.valid[:b.rows], allLanes)
	}
	clear(b.valid[b.rows:BlockSize])
	for patch := range t.valid {
		valid := b.valid[patch/blockPatchCols*PatchRows:][:PatchRows]
		part := func(r int) uint8 { return uint8(valid[r] >> (patch % blockPatchCols * PatchCols)) }
		t.valid[patch][row] = uint32(part(0)) | uint32(bits.Reverse8(part(1)))<<8 |
			uint32(part(2))<<16 | uint32(bits.Reverse8(part(3)))<<24
	}
}

// appendPatches encodes the patches that gather has filled.
func (t *transposer) appendPatches(s Series, strip region, blockRow, blockCol, stack, rows int) {
	b, anyWide := &t.patch, slices.Contains(t.wideRows[:rows], true)
	for patch := range blockPatches {
		row, col := blockRow*blockPatchRows+patch/blockPatchCols, blockCol*blockPatchCols+patch%blockPatchCols
		b.rows, b.lanes, b.base, b.shift = rows, s.patchLanes(row, col), 0, 0
		if b.lanes == 0 {
			continue
		}
		copy(b.valid[:rows], t.valid[patch][:])
		lows, highs := t.lows[patch*len(plane{}):][:rows*Lanes], t.highs[patch*len(plane{}):]
		if anyWide {
			for r, wide := range t.wideRows[:rows] {
				if !wide {
					clear(highs[r*Lanes:][:Lanes])
				}
			}
			joinCodes(t.codes[:len(lows)], highs, lows, 0, 16)
			b.setCodes(t.codes[:len(lows)], false)
		} else {
			copy(b.high[:], lows)
		}
		start := len(t.buffer)
		t.buffer = t.writer.append(t.buffer, b)
		t.strip[((row-strip.row)*strip.cols+col-strip.col)*s.Stacks+stack] = span{start, len(t.buffer)}
	}
}

func (t *transposer) emitStrip(s Series, strip region, emit func(int, []byte) error) error {
	for top := 0; top < strip.rows; top += s.TileRows {
		for left := 0; left < strip.cols; left += s.TileCols {
			t.spans = t.spans[:0]
			width := min(s.TileCols, strip.cols-left)
			for row := top; row < min(top+s.TileRows, strip.rows); row++ {
				t.spans = append(t.spans, t.strip[(row*strip.cols+left)*s.Stacks:][:width*s.Stacks]...)
			}
			t.tile = appendTile(t.tile[:0], t.buffer, t.spans)
			if err := emit(s.TileOf(strip.row+top, strip.col+left), t.tile); err != nil {
				return err
			}
		}
	}
	return nil
}

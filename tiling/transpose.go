package tiling

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"isotach/fault"
	"isotach/internal/small"
)

// Source is one field's coding and one of its map tiles, which is nil if the field is constant.
type Source struct {
	Coding *Coding
	Tile   []byte
}

const blockPatches = blockPatchRows * blockPatchCols

// gathered is one stack's rows for each patch of a map block.
type gathered struct {
	// The low and high halves of the codes. The high halves are set only in the rows that are marked wide.
	lows, highs [blockPatches]plane
	valid       [blockPatches][MaxStackRows]uint32
	wideRows    [MaxStackRows]bool
}

// A transposer holds the scratch space for turning map blocks into series blocks.
type transposer struct {
	reader blockReader
	writer blockWriter
	source block
	patch  block
	codes  [maxCells]int32
	stacks [InterleavedStacks]gathered

	// The series blocks of a strip of patches, in the order of a tile, and how many each patch has.
	buffer   []byte
	strip    []span
	perPatch int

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
	format, together := byte(plainFormat), 1
	if t.perPatch, t.patch.interleaved = s.Stacks, s.Stacks >= InterleavedStacks; t.patch.interleaved {
		format, together, t.perPatch = interleavedFormat, InterleavedStacks, quarters*interleavedBlocks(s.Stacks)
	}

	// A strip is the fewest rows of map blocks that complete some series tiles.
	blocks, height := m.blocksOf(mapTile), small.CeilDiv(s.TileRows, blockPatchRows)
	for top := blocks.row; top < blocks.row+blocks.rows; top += height {
		strip := region{row: top * blockPatchRows, col: blocks.col * blockPatchCols}
		strip.rows = min(height*blockPatchRows, s.patchesDown()-strip.row)
		strip.cols = min(tilePatchCols, s.patchesAcross()-strip.col)
		count := strip.rows * strip.cols * t.perPatch
		t.buffer, t.strip = t.buffer[:0], slices.Grow(t.strip[:0], count)[:count]

		for first := 0; first < len(stacks); first += together {
			some := stacks[first:min(first+together, len(stacks))]
			for row := top; row < min(top+height, blocks.row+blocks.rows); row++ {
				for col := blocks.col; col < blocks.col+blocks.cols; col++ {
					for i, sources := range some {
						if err := t.gather(&t.stacks[i], m, row, col, sources); err != nil {
							return fmt.Errorf("stack %d: %w", first+i, err)
						}
					}
					t.appendPatches(s, strip, row, col, first/together, some)
				}
			}
		}
		if err := t.emitStrip(s, format, strip, emit); err != nil {
			return err
		}
	}
	return nil
}

// gather reads one map block of each source into a row of each patch.
func (t *transposer) gather(g *gathered, m Map, blockRow, blockCol int, sources []Source) error {
	rows, cols := m.blockShape(blockRow, blockCol)
	b, lows, highs := &t.source, endToEnd(&g.lows), endToEnd(&g.highs)
	for row, source := range sources {
		if _, constant := source.Coding.Constant(); constant {
			b.setZeros(rows, firstLanes(cols))
		} else if !t.reader.readFromTile(b, source.Tile, m.indexInTile(blockRow, blockCol), rows, firstLanes(cols)) {
			return fmt.Errorf("row %d: %w", row, damagedMapBlock(blockRow, blockCol))
		}
		g.scatterValid(b, row)
		if g.wideRows[row] = b.isWide(); !g.wideRows[row] {
			scatter(lows[row*Lanes:], len(plane{}), b.high[:])
			continue
		}
		codes := t.codes[:rows*Lanes]
		joinCodes(codes, b.high[:], b.low[:], b.base, b.shift)
		splitCodes(b.high[:], b.low[:], codes, 0, 16)
		scatter(lows[row*Lanes:], len(plane{}), b.low[:])
		scatter(highs[row*Lanes:], len(plane{}), b.high[:])
	}
	return nil
}

func endToEnd(planes *[blockPatches]plane) []uint16 {
	return unsafe.Slice(&planes[0][0], blockPatches*len(plane{}))
}

func (g *gathered) scatterValid(b *block, row int) {
	if b.full {
		if b.rows == BlockSize {
			for patch := range g.valid {
				g.valid[patch][row] = allLanes
			}
			return
		}
		small.Fill(b.valid[:b.rows], allLanes)
	}
	clear(b.valid[b.rows:BlockSize])
	for patch := range g.valid {
		valid := b.valid[patch/blockPatchCols*PatchRows:][:PatchRows]
		part := func(r int) uint8 { return uint8(valid[r] >> (patch % blockPatchCols * PatchCols)) }
		g.valid[patch][row] = uint32(part(0)) | uint32(bits.Reverse8(part(1)))<<8 |
			uint32(part(2))<<16 | uint32(bits.Reverse8(part(3)))<<24
	}
}

// appendPatches encodes the series blocks of the patches that gather has filled from some stacks. number is the position of
// these stacks' block among the blocks of each patch, or of each quarter if they are interleaved.
func (t *transposer) appendPatches(s Series, strip region, blockRow, blockCol, number int, stacks [][]Source) {
	b, wide := &t.patch, t.widen(stacks)
	b.rows = len(slices.MaxFunc(stacks, func(a, b []Source) int { return len(a) - len(b) }))
	for patch := range blockPatches {
		row, col := blockRow*blockPatchRows+patch/blockPatchCols, blockCol*blockPatchCols+patch%blockPatchCols
		lanes := s.patchLanes(row, col)
		if lanes == 0 {
			continue
		}
		places := t.strip[((row-strip.row)*strip.cols+col-strip.col)*t.perPatch:]
		if !b.interleaved {
			t.takeWhole(patch, lanes, wide)
			places[number] = t.appendBlock(wide)
			continue
		}
		for quarter := range quarters {
			t.takeQuarter(patch, quarter, lanes, stacks, wide)
			places[quarter*t.perPatch/quarters+number] = t.appendBlock(wide)
		}
	}
}

// widen reports whether any gathered row has codes of more than 16 bits. If so, it zeroes the high halves of the other
// rows.
func (t *transposer) widen(stacks [][]Source) (wide bool) {
	for i, sources := range stacks {
		wide = wide || slices.Contains(t.stacks[i].wideRows[:len(sources)], true)
	}
	for i := 0; wide && i < len(stacks); i++ {
		g := &t.stacks[i]
		for r, isWide := range g.wideRows[:len(stacks[i])] {
			for patch := 0; !isWide && patch < blockPatches; patch++ {
				clear(g.highs[patch][r*Lanes:][:Lanes])
			}
		}
	}
	return wide
}

// takeWhole copies one stack of a patch into t.patch. As in takeQuarter, the names are swapped for now: block.high, the
// main plane, gets the codes' low 16 bits, and block.low their high 16 bits if wide. appendBlock puts that right.
func (t *transposer) takeWhole(patch int, lanes uint32, wide bool) {
	b, g := &t.patch, &t.stacks[0]
	b.lanes = lanes
	copy(b.valid[:b.rows], g.valid[patch][:])
	if copy(b.high[:b.rows*Lanes], g.lows[patch][:]); wide {
		copy(b.low[:b.rows*Lanes], g.highs[patch][:])
	}
}

func (t *transposer) takeQuarter(patch, quarter int, lanes uint32, stacks [][]Source, wide bool) {
	b := &t.patch
	b.lanes = quarterLanes(lanes, quarter) * firstLanes(len(stacks))
	clear(b.valid[:b.rows])
	for i, sources := range stacks {
		for r, valid := range t.stacks[i].valid[patch][:len(sources)] {
			if valid == allLanes {
				b.valid[r] |= firstStackLanes << i
			} else {
				b.valid[r] |= quarterLanes(valid, quarter) << i
			}
		}
	}
	var lows, highs [InterleavedStacks][]uint16
	for i := range t.stacks {
		lows[i], highs[i] = t.stacks[i].lows[patch][:], t.stacks[i].highs[patch][:]
	}
	if interleave(b.high[:b.rows*Lanes], &lows, quarter); wide {
		interleave(b.low[:b.rows*Lanes], &highs, quarter)
	}
}

// appendBlock encodes t.patch, as takeWhole or takeQuarter has filled it.
func (t *transposer) appendBlock(wide bool) span {
	b, start := &t.patch, len(t.buffer)
	if b.base, b.shift = 0, 0; wide {
		codes := t.codes[:b.rows*Lanes]
		joinCodes(codes, b.low[:], b.high[:], 0, 16)
		b.setCodes(codes, false)
	}
	t.buffer = t.writer.append(t.buffer, b)
	return span{start, len(t.buffer)}
}

func (t *transposer) emitStrip(s Series, format byte, strip region, emit func(int, []byte) error) error {
	for top := 0; top < strip.rows; top += s.TileRows {
		for left := 0; left < strip.cols; left += s.TileCols {
			t.spans = t.spans[:0]
			width := min(s.TileCols, strip.cols-left)
			for row := top; row < min(top+s.TileRows, strip.rows); row++ {
				t.spans = append(t.spans, t.strip[(row*strip.cols+left)*t.perPatch:][:width*t.perPatch]...)
			}
			t.tile = appendTile(t.tile[:0], format, t.buffer, t.spans)
			if err := emit(s.TileOf(strip.row+top, strip.col+left), t.tile); err != nil {
				return err
			}
		}
	}
	return nil
}

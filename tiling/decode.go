package tiling

import (
	"sync"
	"unsafe"

	"isotach/fault"
	"isotach/internal/small"
)

// Decoder holds the scratch space for decoding blocks. Its zero value works. It allocates about
// 80 KiB at first use, so keep one for each goroutine.
type Decoder struct{ scratch *decoder }

// A decoder is allocated alone, which aligns its arrays with the cache's lines.
type decoder struct {
	block  block
	reader blockReader
	codes  [maxCells]int32
	whole  [maxCells]float32 // the values of all lanes, where only some are wanted
	picks  []Pick            // from one quarter
	_      [40]byte          // as in block
}

func (d *Decoder) ready() *decoder {
	if d.scratch == nil {
		d.scratch = new(decoder)
	}
	return d.scratch
}

// values writes some rows of the block that was read last, with one coding for all rows or one
// for each. The codings have one form.
func (d *decoder) values(dst []float32, stride, first, end int, codings []Coding) {
	b := &d.block
	switch form := codings[0].form; {
	case form <= formConstant:
		for r := range codings {
			value, _ := codings[r].Constant()
			small.Fill(dst[r*stride:][:Lanes], value)
		}
		return
	case form <= formDouble && !b.isWide():
		narrowValues(dst, stride, b.high[first*Lanes:end*Lanes], codings)
	default:
		codes := d.codes[:(end-first)*Lanes]
		joinCodes(codes, b.high[first*Lanes:], b.low[first*Lanes:], b.base, b.shift)
		wideValues(dst, stride, codes, codings)
	}
	if !b.full {
		blank(dst, stride, b.valid[first:end])
	}
}

// only returns a slice of one coding, without copying it.
func only(c *Coding) []Coding { return unsafe.Slice(c, 1) }

var decoders = sync.Pool{New: func() any { return new(Decoder) }}

// Decode writes a whole field to dst. It does not verify checksums.
func Decode(m Map, e *Encoded, dst []float32) error {
	if err := m.checkValues(len(dst)); err != nil {
		return err
	}
	if value, constant := e.Coding.Constant(); constant {
		small.Fill(dst, value)
		return nil
	}
	if len(e.Tiles) != m.Tiles() {
		return fault.Corrupt.Errorf("the field has %d tiles, and its grid needs %d", len(e.Tiles), m.Tiles())
	}
	d, _ := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	for row := range small.CeilDiv(m.Rows, BlockSize) {
		for col := range small.CeilDiv(m.Cols, BlockSize) {
			corner := dst[(row*m.Cols+col)*BlockSize:]
			if err := d.MapBlock(m, &e.Coding, e.Tiles[m.TileOf(row, col)], row, col, corner, m.Cols); err != nil {
				return err
			}
		}
	}
	return nil
}

// MapBlock writes exactly those cells of a block that lie within the grid, at dst[r*stride+c].
// The tile is m.TileOf(blockRow, blockCol), or nil for a constant field.
func (d *Decoder) MapBlock(m Map, c *Coding, tile []byte, blockRow, blockCol int, dst []float32, stride int) error {
	rows, cols := m.blockShape(blockRow, blockCol)
	if blockRow < 0 || blockCol < 0 || rows < 1 || cols < 1 || stride < cols || len(dst) < (rows-1)*stride+cols {
		return fault.Internal.Errorf("block %d, %d is outside the grid of %d x %d, or does not fit %d values at a stride of %d",
			blockRow, blockCol, m.Rows, m.Cols, len(dst), stride)
	}
	if value, constant := c.Constant(); constant {
		for r := range rows {
			small.Fill(dst[r*stride:][:cols], value)
		}
		return nil
	}
	scratch := d.ready()
	if !scratch.reader.readFromTile(&scratch.block, tile, m.indexInTile(blockRow, blockCol), rows, firstLanes(cols)) {
		return damagedMapBlock(blockRow, blockCol)
	}
	if cols == Lanes {
		scratch.values(dst, stride, 0, rows, only(c))
		return nil
	}
	scratch.values(scratch.whole[:], Lanes, 0, rows, only(c))
	for r := range rows {
		copy(dst[r*stride:][:cols], scratch.whole[r*Lanes:])
	}
	return nil
}

// Expect prefetches a block that will soon be decoded.
func (m Map) Expect(tile []byte, blockRow, blockCol int) {
	expect(tile, m.indexInTile(blockRow, blockCol), 1)
}

func damagedMapBlock(blockRow, blockCol int) error {
	return fault.Corrupt.Errorf("map block %d, %d is damaged", blockRow, blockCol)
}

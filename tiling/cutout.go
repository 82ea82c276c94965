package tiling

import (
	"encoding/binary"

	"isotach/fault"
	"isotach/internal/small"
)

// Rectangle is some consecutive rows and columns of a grid.
type Rectangle struct{ Rows, Cols small.Interval }

// Cells is the number of cells in the rectangle.
func (r Rectangle) Cells() int { return r.Rows.Len() * r.Cols.Len() }

// Blocks is the number of map blocks that the rectangle touches.
func (r Rectangle) Blocks() int {
	b := r.covered(BlockSize)
	return b.rows * b.cols
}

// covered returns the squares of some size that the rectangle touches.
func (r Rectangle) covered(size int) region {
	row, col := r.Rows.From/size, r.Cols.From/size
	return region{row, col, small.CeilDiv(r.Rows.To, size) - row, small.CeilDiv(r.Cols.To, size) - col}
}

// AppendTilesOf appends the numbers of the tiles that a rectangle touches.
func (m Map) AppendTilesOf(tiles []int, r Rectangle) []int {
	t := r.covered(TileBlocks * BlockSize)
	for i := range t.rows * t.cols {
		tiles = append(tiles, (t.row+i/t.cols)*m.tilesAcross()+t.col+i%t.cols)
	}
	return tiles
}

// AppendCutout appends the blocks of a field that a rectangle touches, still compressed, with all that it takes to
// decode them. The field needs only the tiles that hold those blocks.
func (m Map) AppendCutout(dst []byte, e *Encoded, r Rectangle) ([]byte, error) {
	for _, n := range [...]int{m.Rows, m.Cols, r.Rows.From, r.Rows.To, r.Cols.From, r.Cols.To} {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	dst, err := e.Coding.AppendBinary(dst)
	if _, constant := e.Coding.Constant(); constant || err != nil {
		return dst, err
	}
	blocks := r.covered(BlockSize)
	for row := blocks.row; row < blocks.row+blocks.rows; row++ {
		for col := blocks.col; col < blocks.col+blocks.cols; col++ {
			tile := e.Tiles[m.TileOf(row, col)]
			place, ok := findBlock(tile, m.indexInTile(row, col))
			if !ok {
				return nil, damagedMapBlock(row, col)
			}
			dst = append(binary.AppendUvarint(dst, uint64(place.end-place.start)), tile[place.start:place.end]...)
		}
	}
	return dst, nil
}

// Cutout is a rectangle of one field, still compressed, as AppendCutout writes it.
type Cutout struct {
	Rectangle
	grid   Map
	coding Coding
	blocks []byte
}

var errCutout = fault.Corrupt.Errorf("a cutout of a field is cut short or damaged")

// Borrow reads a cutout, which then points into data.
func (c *Cutout) Borrow(data []byte) (err error) {
	for _, n := range [...]*int{&c.grid.Rows, &c.grid.Cols, &c.Rows.From, &c.Rows.To, &c.Cols.From, &c.Cols.To} {
		if len(data) < 4 {
			return errCutout
		}
		*n, data = int(binary.LittleEndian.Uint32(data)&(1<<31-1)), data[4:]
	}
	if c.Rows.Len() < 1 || c.Cols.Len() < 1 || c.Rows.To > c.grid.Rows || c.Cols.To > c.grid.Cols {
		return errCutout
	}
	c.blocks, err = c.coding.Consume(data)
	return err
}

// Decode writes the rectangle's cells at dst[r*stride+c].
func (c *Cutout) Decode(dst []float32, stride int) error {
	if stride < c.Cols.Len() || len(dst) < c.Cols.Len() || (len(dst)-c.Cols.Len())/stride < c.Rows.Len()-1 {
		return errCutout
	}
	if value, constant := c.coding.Constant(); constant {
		for r := range c.Rows.Len() {
			small.Fill(dst[r*stride:][:c.Cols.Len()], value)
		}
		return nil
	}
	d, _ := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	scratch, blocks, at := d.ready(), c.covered(BlockSize), 0
	for i := range blocks.rows * blocks.cols {
		row, col := blocks.row+i/blocks.cols, blocks.col+i%blocks.cols
		size, n := binary.Uvarint(c.blocks[at:])
		if n <= 0 || size > uint64(len(c.blocks)-at-n) {
			return errCutout
		}
		place := span{at + n, at + n + int(size)}
		rows, cols := c.grid.blockShape(row, col)
		if at = place.end; !scratch.reader.read(&scratch.block, c.blocks, place, rows, firstLanes(cols)) {
			return damagedMapBlock(row, col)
		}
		c.place(scratch, row*BlockSize, col*BlockSize, dst, stride)
	}
	return nil
}

// place writes those values of the block just read, whose corner is at top and left, that lie in the rectangle.
func (c *Cutout) place(d *decoder, top, left int, dst []float32, stride int) {
	first, end := max(c.Rows.From-top, 0), min(c.Rows.To-top, BlockSize)
	from, to := max(c.Cols.From-left, 0), min(c.Cols.To-left, BlockSize)
	corner := dst[(top+first-c.Rows.From)*stride+left+from-c.Cols.From:]
	if to-from == Lanes {
		d.values(corner, stride, first, end, only(&c.coding))
		return
	}
	d.values(d.whole[:], Lanes, first, end, only(&c.coding))
	for r := range end - first {
		copy(corner[r*stride:], d.whole[r*Lanes:][from:to])
	}
}

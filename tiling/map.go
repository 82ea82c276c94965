package tiling

import (
	"encoding/binary"

	"isotach/fault"
	"isotach/internal/small"
)

// TileBlocks is the number of blocks along each side of a map tile.
const TileBlocks = 8

// Map is the map layout of a grid: blocks of 32 x 32 cells in tiles of 8 x 8 blocks, both aligned
// to the first cell and clipped at the grid's edges. Tiles are numbered row by row.
type Map struct{ Rows, Cols int }

// NewMap returns the map layout of a grid.
func NewMap(rows, cols int) Map { return Map{Rows: rows, Cols: cols} }

// Tiles returns the number of tiles in a field that is not constant.
func (m Map) Tiles() int { return small.CeilDiv(m.Rows, TileBlocks*BlockSize) * m.tilesAcross() }

// TileOf returns the tile that holds a block.
func (m Map) TileOf(blockRow, blockCol int) int {
	return blockRow/TileBlocks*m.tilesAcross() + blockCol/TileBlocks
}

func (m Map) tilesAcross() int { return small.CeilDiv(m.Cols, TileBlocks*BlockSize) }

// A region is a rectangle of blocks, patches or tiles.
type region struct{ row, col, rows, cols int }

// blocksOf returns the blocks that a tile holds.
func (m Map) blocksOf(tile int) region {
	row, col := tile/m.tilesAcross()*TileBlocks, tile%m.tilesAcross()*TileBlocks
	return region{row, col, min(TileBlocks, small.CeilDiv(m.Rows, BlockSize)-row), min(TileBlocks, small.CeilDiv(m.Cols, BlockSize)-col)}
}

// indexInTile returns a block's number within its tile.
func (m Map) indexInTile(blockRow, blockCol int) int {
	across := min(TileBlocks, small.CeilDiv(m.Cols, BlockSize)-blockCol&^(TileBlocks-1))
	return blockRow&(TileBlocks-1)*across + blockCol&(TileBlocks-1)
}

// blockShape returns the rows and columns of a block that lie within the grid.
func (m Map) blockShape(blockRow, blockCol int) (rows, cols int) {
	return min(BlockSize, m.Rows-blockRow*BlockSize), min(BlockSize, m.Cols-blockCol*BlockSize)
}

func (m Map) checkValues(n int) error {
	if m.Rows < 1 || m.Cols < 1 || n/m.Rows != m.Cols || n%m.Rows != 0 {
		return fault.Invalid.Errorf("%d values do not fill a grid of %d rows and %d columns", n, m.Rows, m.Cols)
	}
	return nil
}

// Encoded is one field in the map layout.
type Encoded struct {
	Coding Coding
	// Tiles is empty if the field is constant or wholly missing.
	Tiles [][]byte
	// Digest depends on the values alone, all NaNs being alike: equal fields on one grid have
	// equal digests, whatever their codings. It is no defence against a forger.
	Digest [16]byte
}

// AppendBinary appends the field in a form for pipes and wires.
func (e *Encoded) AppendBinary(dst []byte) ([]byte, error) {
	dst, err := e.Coding.AppendBinary(dst)
	dst = append(dst, e.Digest[:]...)
	dst = binary.AppendUvarint(dst, uint64(len(e.Tiles)))
	for _, tile := range e.Tiles {
		dst = append(binary.AppendUvarint(dst, uint64(len(tile))), tile...)
	}
	return dst, err
}

// MarshalBinary returns what AppendBinary appends.
func (e *Encoded) MarshalBinary() ([]byte, error) {
	size := 64
	for _, tile := range e.Tiles {
		size += binary.MaxVarintLen32 + len(tile)
	}
	return e.AppendBinary(make([]byte, 0, size))
}

// UnmarshalBinary reads exactly one field, and keeps no reference to data.
func (e *Encoded) UnmarshalBinary(data []byte) error {
	return e.Borrow(append([]byte(nil), data...))
}

// Borrow is UnmarshalBinary without the copy: the tiles point into data.
func (e *Encoded) Borrow(data []byte) error {
	var read Encoded
	data, err := read.Coding.Consume(data)
	if err != nil {
		return err
	}
	data = data[copy(read.Digest[:], data):]
	count, n := binary.Uvarint(data)
	if n <= 0 {
		return errEncoded
	}
	for data = data[n:]; count > 0; count-- {
		size, n := binary.Uvarint(data)
		if n <= 0 || size < offsetsAt || size > uint64(len(data)-n) {
			return errEncoded
		}
		end := n + int(size)
		read.Tiles, data = append(read.Tiles, data[n:end:end]), data[end:]
	}
	if len(data) > 0 {
		return errEncoded
	}
	*e = read
	return nil
}

var errEncoded = fault.Corrupt.Errorf("an encoded field is cut short or damaged")

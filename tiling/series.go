package tiling

import (
	"math/bits"

	"isotach/internal/small"
)

// The patches along the sides of a map block and of a map tile.
const (
	blockPatchRows = BlockSize / PatchRows
	blockPatchCols = BlockSize / PatchCols
	tilePatchRows  = TileBlocks * blockPatchRows
	tilePatchCols  = TileBlocks * blockPatchCols
)

// seriesTileValues is the most values that a series tile of several patches holds. At the usual
// 4 to 8 bits each, a tile is a small read, and large enough to be worth its key.
const seriesTileValues = 1 << 16

// Series is the series layout of a segment: a list of stacks on one grid, each a list of up to
// MaxStackRows fields. A block holds one stack of one patch, or a quarter of it for four stacks, and a
// tile all stacks of some patches.
type Series struct {
	Rows, Cols, Stacks int
	// TileRows and TileCols count a tile's patches. They are powers of two, at most 64 and 32, so
	// that each series tile lies under one map tile.
	TileRows, TileCols int
}

// NewSeries returns a layout for stacks that hold the given number of fields in all.
func NewSeries(rows, cols, stacks, fields int) Series {
	patches := min(max(seriesTileValues/(Lanes*max(fields, 1)), 1), tilePatchRows*tilePatchCols)
	log := bits.Len(uint(patches)) - 1
	return Series{Rows: rows, Cols: cols, Stacks: stacks, TileRows: 1 << ((log + 1) / 2), TileCols: 1 << (log / 2)}
}

// Tiles returns the number of tiles.
func (s Series) Tiles() int {
	down, across := s.tileCounts()
	return down * across
}

// TileOf returns the tile that holds a patch. The tiles under one map tile are consecutive.
func (s Series) TileOf(patchRow, patchCol int) int {
	down, across := s.tileCounts()
	rowShift, colShift := log2(s.TileRows), log2(s.TileCols)
	top, left := patchRow&^(tilePatchRows-1)>>rowShift, patchCol&^(tilePatchCols-1)>>colShift
	height, width := min(tilePatchRows>>rowShift, down-top), min(tilePatchCols>>colShift, across-left)
	return top*across + left*height + (patchRow>>rowShift-top)*width + patchCol>>colShift - left
}

// nests reports whether each tile lies under one map tile.
func (s Series) nests() bool {
	return s.TileRows > 0 && s.TileCols > 0 && tilePatchRows%s.TileRows == 0 && tilePatchCols%s.TileCols == 0
}

func (s Series) tileCounts() (down, across int) {
	return (s.patchesDown() + s.TileRows - 1) >> log2(s.TileRows), (s.patchesAcross() + s.TileCols - 1) >> log2(s.TileCols)
}

func (s Series) patchesDown() int   { return small.CeilDiv(s.Rows, PatchRows) }
func (s Series) patchesAcross() int { return small.CeilDiv(s.Cols, PatchCols) }

// indexInTile returns a patch's number within its tile.
func (s Series) indexInTile(patchRow, patchCol int) int {
	across := min(s.TileCols, s.patchesAcross()-patchCol&^(s.TileCols-1))
	return patchRow&(s.TileRows-1)*across + patchCol&(s.TileCols-1)
}

// interleavedBlocks is how many blocks each quarter of a patch has in an interleaved tile.
func interleavedBlocks(stacks int) int { return small.CeilDiv(stacks, InterleavedStacks) }

// patchLanes returns the lanes of a patch that lie within the grid.
func (s Series) patchLanes(patchRow, patchCol int) uint32 {
	rows, cols := min(PatchRows, s.Rows-patchRow*PatchRows), min(PatchCols, s.Cols-patchCol*PatchCols)
	if patchRow < 0 || patchCol < 0 || rows < 1 || cols < 1 {
		return 0
	}
	eastward := firstLanes(cols)
	pair := eastward | eastward<<(2*PatchCols-cols)
	return (pair | pair<<(2*PatchCols)) & firstLanes(rows*PatchCols)
}

// Lane returns the lane of a grid cell within its patch. Lanes snake, so that each is beside the next.
func Lane(row, col int) int {
	return row&(PatchRows-1)*PatchCols + (col^-(row&1))&(PatchCols-1)
}

func log2(powerOfTwo int) int { return bits.TrailingZeros(uint(powerOfTwo)) }

// Stack holds the codings of a stack's rows. It is immutable.
type Stack struct {
	codings  []Coding
	formEnds []int // where each run of rows with one form ends
}

// NewStack copies the codings of a stack's rows.
func NewStack(rows []*Coding) *Stack {
	st := &Stack{codings: make([]Coding, len(rows))}
	for i, c := range rows {
		st.codings[i] = *c
		if i+1 == len(rows) || rows[i+1].form != c.form {
			st.formEnds = append(st.formEnds, i+1)
		}
	}
	return st
}

// Len returns the number of rows.
func (st *Stack) Len() int { return len(st.codings) }

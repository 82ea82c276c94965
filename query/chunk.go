package query

import (
	"math/bits"

	"isotach/grid"
	"isotach/query/stats"
	"isotach/tiling"
)

// chunk is a few cells that go through every step together, and fit the processor's cache.
type chunk struct {
	cells int
	// padding is how many of the cells, at the end, are there only to space the rows of a frame.
	padding int
	blocks  []blockCut
	// stencils turn the cells into values at points. Without them or a lattice, the cells are the values.
	stencils []stencil
	lattice  *lattice
	destination
	shares  []share // what the values count for, if the space is reduced
	ownRuns []run   // room for a cut's runs
}

// destination says where a chunk's values go in a plane: along runs, or else into a rectangle.
type destination struct {
	places                       []run
	origin, width, height, pitch int
	// size is the number of values in a row of the chunk, with any padding.
	size int
}

func (c *chunk) interpolates() bool { return c.stencils != nil || c.lattice != nil }

func (c *chunk) values() int {
	switch {
	case c.stencils != nil:
		return len(c.stencils)
	case c.lattice != nil:
		return c.width * c.height
	}
	return c.cells
}

// blockCut picks cells of one block for a chunk.
type blockCut struct {
	row, col int
	runs     []run
	// width is set if the chunk is this block, whole: it can then be decoded in place.
	width int
}

// run is a stretch of values to copy.
type run struct{ from, to, length int32 }

func copyRuns(dst, src []float32, runs []run) {
	for _, r := range runs {
		if r.length == 1 {
			dst[r.to] = src[r.from]
		} else {
			copy(dst[r.to:r.to+r.length], src[r.from:r.from+r.length])
		}
	}
}

// appendRun appends a run, or lengthens the last if it carries on from it.
func appendRun(runs []run, next run) []run {
	if n := len(runs) - 1; n >= 0 && runs[n].from+runs[n].length == next.from && runs[n].to+runs[n].length == next.to {
		runs[n].length += next.length
		return runs
	}
	return append(runs, next)
}

// share is the weight that consecutive values of a chunk have in one area or group.
type share struct {
	place   int
	first   int
	weights []float32
	// cut has the same weights for summing many rows at once, if isCut.
	cut   stats.Weights
	isCut bool
}

const blockSize = tiling.BlockSize

// blockExtent returns how many rows or columns a block has, given those of the grid.
func blockExtent(block, cells int) int { return min(blockSize, cells-block*blockSize) }

// eachCell visits the chunk's cells: where each lies among them, and on the grid.
func (c *chunk) eachCell(visit func(index int32, cell grid.Cell)) {
	for _, cut := range c.blocks {
		for _, r := range cut.runs {
			for k := range r.length {
				within := r.from + k
				visit(r.to+k, grid.Cell{Row: int32(cut.row*blockSize) + within/blockSize, Col: int32(cut.col*blockSize) + within%blockSize})
			}
		}
	}
}

func (c *chunk) addCell(cell grid.Cell) {
	row, col := int(cell.Row/blockSize), int(cell.Col/blockSize)
	i := len(c.blocks) - 1
	for i >= 0 && (c.blocks[i].row != row || c.blocks[i].col != col) {
		i--
	}
	if i < 0 {
		i, c.blocks = len(c.blocks), append(c.blocks, blockCut{row: row, col: col, runs: make([]run, 0, 2)})
	}
	c.blocks[i].runs = appendRun(c.blocks[i].runs, run{cell.Row%blockSize*blockSize + cell.Col%blockSize, int32(c.cells), 1})
	c.cells++
}

// addStencil makes the chunk's ith value an interpolation of some cells.
func (c *chunk) addStencil(i int, at grid.Stencil) {
	c.stencils[i] = stencil{count: int32(at.N), weights: at.Weights}
	for k, cell := range at.Cells[:at.N] {
		c.stencils[i].cells[k] = uint16(c.cells)
		c.addCell(cell)
	}
}

// locator returns the way to interpolate on a grid.
func locator(g *grid.Grid, nearest bool) func(lat, lon float64) grid.Stencil {
	if nearest {
		return g.Nearest
	}
	return g.Bilinear
}

const patchesAcross = blockSize / tiling.PatchCols

// patchInBlock numbers the patch that holds a cell of a block.
func patchInBlock(cell int32) int32 {
	return cell/blockSize/tiling.PatchRows*patchesAcross + cell%blockSize/tiling.PatchCols
}

func countPatches(runs []run) int {
	var touched uint32
	for _, r := range runs {
		for cell := r.from; cell < r.from+r.length; cell += tiling.PatchCols - cell%tiling.PatchCols {
			touched |= 1 << patchInBlock(cell)
		}
	}
	return bits.OnesCount32(touched)
}

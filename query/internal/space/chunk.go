package space

import (
	"math/bits"

	"isotach/grid"
	"isotach/query/stats"
	"isotach/tiling"
)

// Chunk is a few cells that go through every step together, and fit the processor's cache.
type Chunk struct {
	Cells int
	// Padding counts the unused cells at the end. They space the rows of values so that those do not compete for cache lines.
	Padding int
	Blocks  []BlockCut
	// At most one of these is set, and says how to interpolate the cells. If none is, the cells are the values.
	stencils []stencil
	lattice  *lattice
	overlaps *overlaps
	Destination
	Shares  []share // what the values count for, if the space is reduced
	ownRuns []run   // room for a cut's runs
}

// Destination says where a chunk's values go in a plane: along runs, or else into a rectangle.
type Destination struct {
	Places                       []run
	Origin, Width, Height, Pitch int
	// Size is the number of values in a row of the chunk, with any padding.
	Size int
}

func (c *Chunk) Interpolates() bool {
	return c.stencils != nil || c.lattice != nil || c.overlaps != nil
}

func (c *Chunk) Values() int {
	switch {
	case c.stencils != nil:
		return len(c.stencils)
	case c.overlaps != nil:
		return len(c.overlaps.ends)
	case c.lattice != nil:
		return c.Width * c.Height
	}
	return c.Cells
}

// BlockCut picks cells of one block for a chunk.
type BlockCut struct {
	Row, Col int
	Runs     []run
	// Width is set if the chunk is this block, whole: it can then be decoded in place.
	Width int
}

// run is a stretch of values to copy.
type run struct{ From, To, Length int32 }

func CopyRuns(dst, src []float32, runs []run) {
	for _, r := range runs {
		if r.Length == 1 {
			dst[r.To] = src[r.From]
		} else {
			copy(dst[r.To:r.To+r.Length], src[r.From:r.From+r.Length])
		}
	}
}

// appendRun appends a run, or lengthens the last if it carries on from it.
func appendRun(runs []run, next run) []run {
	if n := len(runs) - 1; n >= 0 && runs[n].From+runs[n].Length == next.From && runs[n].To+runs[n].Length == next.To {
		runs[n].Length += next.Length
		return runs
	}
	return append(runs, next)
}

// share is the weight that consecutive values of a chunk have in one area or group.
type share struct {
	Place   int
	First   int
	Weights []float32
	// Cut has the same weights in the form for summing many rows at once. It is valid only if IsCut is set.
	Cut   stats.Weights
	IsCut bool
}

const BlockSize = tiling.BlockSize

// blockExtent returns how many rows or columns a block has, given those of the grid.
func blockExtent(block, cells int) int { return min(BlockSize, cells-block*BlockSize) }

// eachCell calls visit for each of the chunk's cells, with its index in the chunk and its position on the grid.
func (c *Chunk) eachCell(visit func(index int32, cell grid.Cell)) {
	for _, cut := range c.Blocks {
		for _, r := range cut.Runs {
			for k := range r.Length {
				within := r.From + k
				visit(r.To+k, grid.Cell{Row: int32(cut.Row*BlockSize) + within/BlockSize, Col: int32(cut.Col*BlockSize) + within%BlockSize})
			}
		}
	}
}

func (c *Chunk) addCell(cell grid.Cell) {
	row, col := int(cell.Row/BlockSize), int(cell.Col/BlockSize)
	i := len(c.Blocks) - 1
	for i >= 0 && (c.Blocks[i].Row != row || c.Blocks[i].Col != col) {
		i--
	}
	if i < 0 {
		i, c.Blocks = len(c.Blocks), append(c.Blocks, BlockCut{Row: row, Col: col, Runs: make([]run, 0, 2)})
	}
	c.Blocks[i].Runs = appendRun(c.Blocks[i].Runs, run{cell.Row%BlockSize*BlockSize + cell.Col%BlockSize, int32(c.Cells), 1})
	c.Cells++
}

// addStencil makes the chunk's ith value an interpolation of some cells.
func (c *Chunk) addStencil(i int, at grid.Stencil) {
	c.stencils[i] = stencil{count: int32(at.N), weights: at.Weights}
	for k, cell := range at.Cells[:at.N] {
		c.stencils[i].cells[k] = int32(c.Cells)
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

const PatchesAcross = BlockSize / tiling.PatchCols

// PatchInBlock numbers the patch that holds a cell of a block.
func PatchInBlock(cell int32) int32 {
	return cell/BlockSize/tiling.PatchRows*PatchesAcross + cell%BlockSize/tiling.PatchCols
}

func countPatches(runs []run) int {
	var touched uint32
	for _, r := range runs {
		for cell := r.From; cell < r.From+r.Length; cell += tiling.PatchCols - cell%tiling.PatchCols {
			touched |= 1 << PatchInBlock(cell)
		}
	}
	return bits.OnesCount32(touched)
}

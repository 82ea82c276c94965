package space

import (
	"math/bits"

	"isotach/grid"
)

// blockMasks gathers some cells of a grid block by block, so that a chunk can take each once.
type blockMasks struct {
	blocks  []touchedBlock
	numbers map[[2]int]int
}

// touchedBlock is the cells of one block that a chunk takes, and where each row of them starts in the chunk.
type touchedBlock struct {
	row, col int
	masks    [BlockSize]uint32
	starts   [BlockSize]int32
}

// touched is one of those cells.
type touched struct {
	block    int32
	row, col uint8
}

// touch notes that the chunk takes a cell.
func (s *blockMasks) touch(cell grid.Cell) touched {
	return s.touchAll(grid.Stretch{Row: cell.Row, From: cell.Col, To: cell.Col + 1})
}

// touchAll is touch for consecutive cells of one block. It returns the first.
func (s *blockMasks) touchAll(cells grid.Stretch) touched {
	const nearby = 8 // neighbouring cells mostly lie in the blocks last found
	row, col := int(cells.Row/BlockSize), int(cells.From/BlockSize)
	i, first := len(s.blocks)-1, max(0, len(s.blocks)-nearby)
	for i >= first && (s.blocks[i].row != row || s.blocks[i].col != col) {
		i--
	}
	if i < first {
		var known bool
		if i, known = s.numbers[[2]int{row, col}]; !known {
			i, s.blocks = len(s.blocks), append(s.blocks, touchedBlock{row: row, col: col})
			s.numbers[[2]int{row, col}] = i
		}
	}
	at := touched{int32(i), uint8(cells.Row % BlockSize), uint8(cells.From % BlockSize)}
	s.blocks[i].masks[at.row] |= uint32(1<<cells.Len()-1) << at.col
	return at
}

// cut gives the chunk the cells that were touched, each once.
func (s *blockMasks) cut(c *Chunk) {
	runs := 0
	for i := range s.blocks {
		for _, mask := range s.blocks[i].masks {
			runs += bits.OnesCount32(mask &^ (mask << 1))
		}
	}
	c.ownRuns, c.Blocks = make([]run, 0, runs), make([]BlockCut, len(s.blocks))
	for i := range s.blocks {
		b, first := &s.blocks[i], len(c.ownRuns)
		for row, mask := range b.masks {
			for b.starts[row] = int32(c.Cells); mask != 0; {
				from := bits.TrailingZeros32(mask)
				length := bits.TrailingZeros32(^(mask >> from))
				c.ownRuns = append(c.ownRuns, run{int32(row*BlockSize + from), int32(c.Cells), int32(length)})
				c.Cells, mask = c.Cells+length, mask&^uint32(1<<(from+length)-1)
			}
		}
		c.Blocks[i] = BlockCut{Row: b.row, Col: b.col, Runs: c.ownRuns[first:]}
	}
}

// indexOf returns where a cell lies in the chunk that has been cut.
func (s *blockMasks) indexOf(at touched) int32 {
	b := &s.blocks[at.block]
	return b.starts[at.row] + int32(bits.OnesCount32(b.masks[at.row]&(1<<at.col-1)))
}

package tiling

import "math/bits"

// Interpolating to a point needs only 4 of a patch's 32 cells. So where a segment has four or more stacks, as an ensemble
// has, a block holds a quarter of a patch (8 cells) for four stacks. Blocks still have 32 lanes, but a point decodes about
// a third as many values. Each cell of the quarter takes four consecutive lanes, one for each stack, which make one 64-bit
// word.

// InterleavedStacks is how many consecutive stacks share blocks, in a segment that has at least so many.
const InterleavedStacks = 4

const (
	quarters        = 4
	firstStackLanes = 0x11111111
)

// quarterWords says which words of a patch's row make each quarter. They snake through 2 rows of 4 cells.
var quarterWords = [quarters][2]int{{0, 3}, {1, 2}, {4, 7}, {5, 6}}

// placeInQuarter returns the quarter of a patch's lane, and the lane that the first stack has for it there.
func placeInQuarter(lane int32) (quarter int, own int32) {
	word := lane >> 2
	return int(word>>2<<1 | (word^word>>1)&1), (word>>1&1<<2 | lane&3) * InterleavedStacks
}

// quarterLanes converts a mask of a patch's lanes into the mask of the first stack's lanes in a quarter's block.
func quarterLanes(mask uint32, quarter int) uint32 {
	words := quarterWords[quarter]
	mask = mask>>(4*words[0])&15 | mask>>(4*words[1])&15<<16
	mask = (mask | mask<<6) & 0x03030303
	return (mask | mask<<3) & firstStackLanes
}

// interleave fills rows of a block with one quarter of the rows of four patches.
func interleave(dst []uint16, patches *[InterleavedStacks][]uint16, quarter int) {
	const even, low = 0x0000ffff0000ffff, 1<<32 - 1
	for at := 0; at < len(dst); at += Lanes {
		row := quadsOf(dst[at:])
		first, second, third, fourth := quadsOf(patches[0][at:]), quadsOf(patches[1][at:]), quadsOf(patches[2][at:]), quadsOf(patches[3][at:])
		for half, word := range quarterWords[quarter] {
			a, b, c, d := first[word&7], second[word&7], third[word&7], fourth[word&7]
			evenAB, oddAB, evenCD, oddCD := a&even|b&even<<16, a>>16&even|b&^even, c&even|d&even<<16, c>>16&even|d&^even
			*(*[4]uint64)(row[4*half:]) = [4]uint64{evenAB&low | evenCD<<32, oddAB&low | oddCD<<32, evenAB>>32 | evenCD&^low, oddAB>>32 | oddCD&^low}
		}
	}
}

// fillGaps copies an interleaved plane, and gives each invalid cell the value that compresses best: that of the previous
// cell of its stack in the row, or else of the row's first valid one, or else of the head of the row above.
func fillGaps(dst, cells *plane, s *shape) {
	top := s.topRow()
	head := uint64(cells[top*Lanes+bits.TrailingZeros32(s.valid[top])]) * eachLane
	for r, valid := range s.valid[:s.rows] {
		from, to := quadsOf(cells[r*Lanes:]), quadsOf(dst[r*Lanes:])
		for i := len(from) - 1; i >= 0; i-- {
			head ^= (head ^ from[i]) & wordMask(valid, i)
		}
		cell := head
		for i := range from {
			cell ^= (cell ^ from[i]) & wordMask(valid, i)
			to[i] = cell
		}
	}
}

// predictInterleavedHeads is predictHeads for a plane without gaps, whose heads are the first word of each row.
func (w *planeWriter) predictInterleavedHeads(cells *plane, rows int) (first uint16, vary bool) {
	first, differences := cells[0], uint16(0)
	above := [InterleavedStacks]uint16{first, first, first, first}
	for r := range rows {
		for stack, head := range cells[r*Lanes:][:InterleavedStacks] {
			w.residuals[r*InterleavedStacks+stack] = zigzag(head - above[stack])
			above[stack], differences = head, differences|(head^first)
		}
	}
	return first, differences != 0
}

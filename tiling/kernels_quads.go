package tiling

import "unsafe"

// Plain Go has no vectors, but a word holds four lanes, and one addition or multiplication serves all
// four as long as none overflows. This file predicts steps that way. Steps too large for it, as
// between true floats, are left to the lane-by-lane functions of kernels_cells.go.

// quads is a row of cells, four to a word.
type quads [Lanes / 4]uint64

func quadsOf(row []uint16) *quads { return (*quads)(unsafe.Pointer((*[Lanes]uint16)(row))) }

const (
	eachLane = 0x0001000100010001
	topBits  = 0x8000 * eachLane
	// A small step is held with stepBias added, which makes it a number of 13 bits.
	stepBias = 0x1000 * eachLane
	notSmall = 0xe000 * eachLane
)

// sumLanes adds up the lanes of a word.
func sumLanes(quad uint64) uint32 {
	const even = 0x0000ffff0000ffff
	pairs := quad&even + quad>>16&even
	return uint32(pairs + pairs>>32)
}

// notZeroLanes has 1 in each lane that is not zero.
func notZeroLanes(quad uint64) uint64 { return (quad | (quad | topBits - eachLane)) >> 15 & eachLane }

// addLanes adds lane by lane, modulo 2^16.
func addLanes(a, b uint64) uint64 { return (a&^topBits + b&^topBits) ^ (a^b)&topBits }

// wordMask has all ones in those lanes of a row's ith word that a mask marks.
func wordMask(mask uint32, i int) uint64 {
	return uint64(mask>>(4*i)&15) * 0x0000200040008001 & eachLane * 0xffff
}

// smallSteps is the state that the functions below carry from one row of a plane to the next.
type smallSteps struct {
	above quads // with their bias
	keep  quads // all ones in the lanes that are steps
	mask  uint32
}

// enter starts a row. The zero value may enter the first.
func (s *smallSteps) enter(row int, mask uint32) {
	if row == 0 || mask != s.mask {
		s.setMask(mask)
	}
}

func (s *smallSteps) setMask(mask uint32) {
	for i := range s.keep {
		keep := wordMask(mask, i)
		s.above[i], s.keep[i] = (s.above[i]^stepBias)&s.keep[i]&keep^stepBias, keep
	}
	s.mask = mask
}

// shareOf undoes shareFactor.
func shareOf(factor int16) uint64 { return uint64(-int(factor) >> 12) }

// eighths returns the predicted steps, share/8 of those above, rounded exactly as -scaled(above, factor) is. Since above
// includes stepBias, the result includes share/8 of it.
func eighths(above, share uint64) uint64 { return (above*share + 3*eachLane) >> 3 &^ notSmall }

// unzigzagSmall returns small residuals, with the bias of a step.
func unzigzagSmall(numbers uint64) uint64 {
	return (numbers ^ 2*stepBias ^ numbers&eachLane*0x3fff) >> 1
}

// integrateSmall is the fast path of integrateGo. It reports false if a step is too large for it.
func integrateSmall(cells, heads, residuals []uint16, stride int, steps []uint32, first uint16, factor int16) bool {
	var s smallSteps
	share := shareOf(factor)
	spare := stepBias / 8 * share
	for r, mask := range steps {
		s.enter(r, mask)
		first += unzigzag(heads[r])
		row, given := quadsOf(cells[r*Lanes:]), quadsOf(residuals[r*stride:])
		cell, seen := first-0x4000, uint64(0)
		for i := range row {
			number := given[i] & s.keep[i]
			step := unzigzagSmall(number) + eighths(s.above[i], share) - spare
			s.above[i], seen = step, seen|number|step
			// These running sums all have four biases, 0x4000, and leave the top bit free for the carry of the next sum.
			sums, before := step*eachLane+0x0000100020003000, uint64(cell)*eachLane
			row[i] = (sums + before&^topBits) ^ before&topBits
			cell += uint16(sums>>48) - 0x4000
		}
		if seen&notSmall != 0 {
			return false
		}
	}
	return true
}

// integrateInterleavedSmall is the fast path of integrateInterleavedGo. It reports false if a step is too large for it.
func integrateInterleavedSmall(cells, heads, residuals []uint16, stride int, steps []uint32, first uint16, factor int16) bool {
	var s smallSteps
	share := shareOf(factor)
	spare, head := stepBias/8*share, uint64(first)*eachLane
	for r, mask := range steps {
		s.enter(r, mask)
		numbers := quadsOf(heads[r*InterleavedStacks:])[0]
		head = addLanes(head, numbers>>1&^topBits^numbers&eachLane*0xffff)
		row, given, seen := quadsOf(cells[r*Lanes:]), quadsOf(residuals[r*stride:]), uint64(0)
		row[0] = head
		for i, cell := 1, head; i < len(row); i++ {
			number := given[i] & s.keep[i]
			step := unzigzagSmall(number) + eighths(s.above[i], share) - spare
			cell = addLanes(cell, (step+(topBits-stepBias))^topBits)
			s.above[i], row[i], seen = step, cell, seen|number|step
		}
		if seen&notSmall != 0 {
			return false
		}
	}
	return true
}

// differences finds the steps of a row, and reports whether all are small.
func (s *smallSteps) differences(steps, right, left *quads) bool {
	seen := uint64(0)
	for i := range steps {
		r, l := right[i], left[i]
		step := ((r | topBits - l&^topBits) ^ (r^^l)&topBits) & s.keep[i]
		steps[i] = (step&^topBits + stepBias) ^ step&topBits
		seen |= steps[i]
	}
	return seen&notSmall == 0
}

// residualBias keeps the residual of a small step positive. Its bit is clear if the residual is negative.
const residualBias = 0x4000 * eachLane

func residuals(steps, above, share uint64) (biased, negative uint64) {
	biased = steps + (residualBias - stepBias + stepBias/8*share) - eighths(above, share)
	return biased, ^biased >> 14 & eachLane
}

// scoreSmall is the fast path of scoreSharesGo. It reports false if a step is too large for it.
func scoreSmall(scores *[4]score, right, left []uint16, steps []uint32, factors *[4]int16) bool {
	var s smallSteps
	var row quads
	*scores = [4]score{}
	for r, mask := range steps {
		if s.enter(r, mask); !s.differences(&row, quadsOf(right[r*Lanes:]), quadsOf(left[r*Lanes:])) {
			return false
		}
		for k, factor := range factors {
			scores[k].addRow(&row, &s.above, shareOf(factor))
		}
		s.above = row
	}
	return true
}

func (s *score) addRow(steps, above *quads, share uint64) {
	var magnitudes, notZero uint64
	for i := range steps {
		biased, negative := residuals(steps[i], above[i], share)
		magnitude := biased ^ (residualBias - negative) + negative
		magnitudes, notZero = magnitudes+magnitude, notZero+(magnitude+0x7fff*eachLane)>>15&eachLane
	}
	s.magnitude, s.notZero = s.magnitude+int32(sumLanes(magnitudes)), s.notZero+int32(notZero*eachLane>>48)
}

// predictSmall is the fast path of predictStepsGo. It reports false if a step is too large for it.
func predictSmall(dst []uint16, stride int, right, left []uint16, steps []uint32, factor int16) bool {
	var s smallSteps
	var row quads
	share := shareOf(factor)
	for r, mask := range steps {
		if s.enter(r, mask); !s.differences(&row, quadsOf(right[r*Lanes:]), quadsOf(left[r*Lanes:])) {
			return false
		}
		numbers := quadsOf(dst[r*stride:])
		for i := range row {
			biased, negative := residuals(row[i], s.above[i], share)
			numbers[i], s.above[i] = (biased<<1^negative*0x7fff)&^topBits, row[i]
		}
	}
	return true
}

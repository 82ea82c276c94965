package tiling

import (
	"math/bits"

	"isotach/internal/small"
)

// compressGo copies the cells that masks mark to the start of dst, subtracting bias from each, and returns their count.
func compressGo(dst, cells []uint16, masks []uint32, bias uint16) (count int) {
	for r, mask := range masks {
		if from, n := unbroken(mask); n > 0 && bias == 0 {
			count += copy(dst[count:], cells[r*Lanes+from:][:n])
			continue
		}
		for ; mask != 0; mask &= mask - 1 {
			dst[count] = cells[r*Lanes+bits.TrailingZeros32(mask)] - bias
			count++
		}
	}
	return count
}

// unbroken returns the lanes that a mask marks, or none if there is a gap between them.
func unbroken(mask uint32) (from, count int) {
	if from = bits.TrailingZeros32(mask); (mask+mask&-mask)&mask != 0 {
		return 0, 0
	}
	return from, bits.Len32(mask) - from
}

// expandGo undoes compress, and zeroes the cells that are not marked.
func expandGo(cells, src []uint16, masks []uint32, bias uint16) {
	clear(cells[:len(masks)*Lanes])
	next := 0
	for r, mask := range masks {
		if from, n := unbroken(mask); n > 0 && bias == 0 {
			next += copy(cells[r*Lanes+from:][:n], src[next:])
			continue
		}
		for ; mask != 0; mask &= mask - 1 {
			cells[r*Lanes+bits.TrailingZeros32(mask)] = src[next] + bias
			next++
		}
	}
}

// markNotZeroGo marks the cells that are not zero.
func markNotZeroGo(masks []uint32, cells []uint16) {
	for r := range masks {
		mask := uint32(0)
		for _, quad := range quadsOf(cells[r*Lanes:]) {
			mask = mask>>4 | uint32(notZeroLanes(quad)*0x1000200040008000>>60)<<28
		}
		masks[r] = mask
	}
}

// repeatGo fills whole rows with one number.
func repeatGo(cells []uint16, number uint16) { small.Fill(cells, number) }

// scaled multiplies by a fraction of 2^15, and rounds half up.
func scaled(step uint16, factor int16) uint16 {
	return uint16((int32(int16(step))*int32(factor) + 1<<14) >> 15)
}

// laneMask is all ones if the lane is marked.
func laneMask(mask uint32, lane int) uint16 { return -uint16(mask >> lane & 1) }

// scoreSharesGo scores the residuals that predictSteps would give with each factor, the first of
// which is zero.
func scoreSharesGo(scores *[4]score, right, left []uint16, steps []uint32, factors *[4]int16) {
	if scoreSmall(scores, right, left, steps, factors) {
		return
	}
	var (
		above                [Lanes]uint16
		none, low, high, all score
	)
	for r, mask := range steps {
		rights, lefts := (*[Lanes]uint16)(right[r*Lanes:]), (*[Lanes]uint16)(left[r*Lanes:])
		for lane := range Lanes {
			before := above[lane]
			if above[lane] = 0; mask>>lane&1 != 0 {
				step := rights[lane] - lefts[lane]
				none, low = none.add(step), low.add(step+scaled(before, factors[1]))
				high, all = high.add(step+scaled(before, factors[2])), all.add(step+scaled(before, factors[3]))
				above[lane] = step
			}
		}
	}
	*scores = [4]score{none, low, high, all}
}

// add counts a residual. As in the twins, the magnitude of -2^15 wraps round to itself.
func (s score) add(residual uint16) score {
	sign := uint16(int16(residual) >> 15)
	return score{s.magnitude + int32(int16(residual^sign-sign)), s.notZero + (int32(residual)+0xffff)>>16}
}

// predictStepsGo writes a row of zigzagged residuals at each multiple of stride, in ascending order.
// Lanes that are no steps get anything.
func predictStepsGo(dst []uint16, stride int, right, left []uint16, steps []uint32, factor int16) {
	if predictSmall(dst, stride, right, left, steps, factor) {
		return
	}
	var above [Lanes]uint16
	for r, mask := range steps {
		rights, lefts := (*[Lanes]uint16)(right[r*Lanes:]), (*[Lanes]uint16)(left[r*Lanes:])
		residuals := (*[Lanes]uint16)(dst[r*stride:])
		for lane := range Lanes {
			step := (rights[lane] - lefts[lane]) & laneMask(mask, lane)
			residuals[lane] = zigzag(step + scaled(above[lane], factor))
			above[lane] = step
		}
	}
}

// integrateGo turns the residuals of heads and steps back into cells.
func integrateGo(cells, heads, residuals []uint16, stride int, steps []uint32, first uint16, factor int16) {
	if integrateSmall(cells, heads, residuals, stride, steps, first, factor) {
		return
	}
	var above [Lanes]uint16
	for r, mask := range steps {
		first += unzigzag(heads[r])
		cell, row, given := first, (*[Lanes]uint16)(cells[r*Lanes:]), (*[Lanes]uint16)(residuals[r*stride:])
		for lane := range Lanes {
			above[lane] = (unzigzag(given[lane]) - scaled(above[lane], factor)) & laneMask(mask, lane)
			cell += above[lane]
			row[lane] = cell
		}
	}
}

// integrateInterleavedGo is integrateGo for four stacks. The first word of a row is never among the steps.
func integrateInterleavedGo(cells, heads, residuals []uint16, stride int, steps []uint32, first uint16, factor int16) {
	if integrateInterleavedSmall(cells, heads, residuals, stride, steps, first, factor) {
		return
	}
	above := [Lanes]uint16{first, first, first, first}
	for r, mask := range steps {
		row, given := (*[Lanes]uint16)(cells[r*Lanes:]), (*[Lanes]uint16)(residuals[r*stride:])
		for stack := range InterleavedStacks {
			above[stack] += unzigzag(heads[r*InterleavedStacks+stack])
			row[stack] = above[stack]
		}
		for lane := InterleavedStacks; lane < Lanes; lane++ {
			above[lane] = (unzigzag(given[lane]) - scaled(above[lane], factor)) & laneMask(mask, lane)
			row[lane] = row[lane-InterleavedStacks] + above[lane]
		}
	}
}

// scatterGo copies each patch of a map block's 32 x 32 cells to its own row, at dst[patch*stride:].
func scatterGo(dst []uint16, stride int, cells []uint16) {
	for r := range BlockSize {
		for p := range blockPatchCols {
			to := (*[PatchCols]uint16)(dst[(r/PatchRows*blockPatchCols+p)*stride+r%PatchRows*PatchCols:])
			if from := (*[PatchCols]uint16)(cells[r*Lanes+p*PatchCols:]); r%2 == 0 {
				*to = *from
			} else {
				*to = [PatchCols]uint16{from[7], from[6], from[5], from[4], from[3], from[2], from[1], from[0]}
			}
		}
	}
}

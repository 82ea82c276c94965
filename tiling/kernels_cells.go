package tiling

import "math/bits"

// compressGo lists the cells that masks mark, less bias, and returns their count.
func compressGo(dst, cells []uint16, masks []uint32, bias uint16) (count int) {
	for r, mask := range masks {
		for ; mask != 0; mask &= mask - 1 {
			dst[count] = cells[r*Lanes+bits.TrailingZeros32(mask)] - bias
			count++
		}
	}
	return count
}

// expandGo undoes compress, and zeroes the cells that are not marked.
func expandGo(cells, src []uint16, masks []uint32, bias uint16) {
	clear(cells[:len(masks)*Lanes])
	next := 0
	for r, mask := range masks {
		for ; mask != 0; mask &= mask - 1 {
			cells[r*Lanes+bits.TrailingZeros32(mask)] = src[next] + bias
			next++
		}
	}
}

// markNotZeroGo marks the cells that are not zero, and counts the zero bytes in the masks.
func markNotZeroGo(masks []uint32, cells []uint16) (zeroBytes int) {
	for r := range masks {
		mask := uint32(0)
		for lane, cell := range cells[r*Lanes:][:Lanes] {
			mask |= uint32(min(cell, 1)) << lane
		}
		masks[r] = mask
		for shift := 0; shift < Lanes; shift += 8 {
			zeroBytes += int(1 - min(uint8(mask>>shift), 1))
		}
	}
	return zeroBytes
}

// repeatGo fills whole rows with one number.
func repeatGo(cells []uint16, number uint16) { fill(cells, number) }

// scaled multiplies by a fraction of 2^15, and rounds half up.
func scaled(step uint16, factor int16) uint16 {
	return uint16((int32(int16(step))*int32(factor) + 1<<14) >> 15)
}

// laneMask is all ones if the lane is marked.
func laneMask(mask uint32, lane int) uint16 { return -uint16(mask >> lane & 1) }

// scoreSharesGo scores the residuals that predictSteps would give with each factor, the first of
// which is zero.
func scoreSharesGo(scores *[4]score, right, left []uint16, steps []uint32, factors *[4]int16) {
	for i, factor := range factors {
		var above [Lanes]uint16
		var sum score
		for r, mask := range steps {
			rights, lefts := (*[Lanes]uint16)(right[r*Lanes:]), (*[Lanes]uint16)(left[r*Lanes:])
			for lane := range above {
				step := (rights[lane] - lefts[lane]) & laneMask(mask, lane)
				residual := int16((step + scaled(above[lane], factor)) & laneMask(mask, lane))
				sum.magnitude += int32(max(residual, -residual))
				sum.notZero += int32(min(uint16(residual), 1))
				above[lane] = step
			}
		}
		scores[i] = sum
	}
}

// predictStepsGo writes a row of zigzagged residuals at each multiple of stride, in ascending order.
func predictStepsGo(dst []uint16, stride int, right, left []uint16, steps []uint32, factor int16) {
	var above [Lanes]uint16
	for r, mask := range steps {
		rights, lefts := (*[Lanes]uint16)(right[r*Lanes:]), (*[Lanes]uint16)(left[r*Lanes:])
		residuals := (*[Lanes]uint16)(dst[r*stride:])
		for lane := range above {
			step := (rights[lane] - lefts[lane]) & laneMask(mask, lane)
			residuals[lane] = zigzag(step + scaled(above[lane], factor))
			above[lane] = step
		}
	}
}

// integrateGo turns the residuals of heads and steps back into cells.
func integrateGo(cells, heads, residuals []uint16, stride int, steps []uint32, first uint16, factor int16) {
	var above [Lanes]uint16
	for r, mask := range steps {
		first += unzigzag(heads[r])
		cell, row, given := first, (*[Lanes]uint16)(cells[r*Lanes:]), (*[Lanes]uint16)(residuals[r*stride:])
		for lane := range above {
			above[lane] = (unzigzag(given[lane]) - scaled(above[lane], factor)) & laneMask(mask, lane)
			cell += above[lane]
			row[lane] = cell
		}
	}
}

// scatterGo copies each patch of a map block's 32 x 32 cells to its own row, at dst[patch*stride:].
func scatterGo(dst []uint16, stride int, cells []uint16) {
	for r := range BlockSize {
		for c, cell := range cells[r*Lanes:][:Lanes] {
			dst[(r/PatchRows*blockPatchCols+c/PatchCols)*stride+Lane(r, c)] = cell
		}
	}
}

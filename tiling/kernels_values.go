package tiling

import (
	"math"
	"math/bits"
)

// quantizeGo turns rows of values, stride apart, into codes, which are zero where a value is missing.
// It also copies the values to given, with all NaNs alike, and returns the OR of all the codes.
func quantizeGo(codes []int32, given []float32, valid []uint32, values []float32, stride int, c *Coding) (union int32) {
	inverse := 1 / c.scale
	for r := range valid {
		valid[r] = 0
		for lane, value := range values[r*stride:][:Lanes] {
			cell := r*Lanes + lane
			if isMissing(value) {
				given[cell], codes[cell] = missing(), 0
				continue
			}
			given[cell], codes[cell] = value, c.code(value, inverse)
			valid[r] |= 1 << lane
			union |= codes[cell]
		}
	}
	return union
}

// narrowValuesGo turns whole rows of codes into values, stride apart. There is one coding for all
// rows or one for each; all are of formSingle, or all of formDouble.
func narrowValuesGo(dst []float32, stride int, codes []uint16, codings []Coding) {
	valuesGo(dst, stride, codes, codings)
}

// wideValuesGo is like narrowValues, for codings of any one form that has codes.
func wideValuesGo(dst []float32, stride int, codes []int32, codings []Coding) {
	valuesGo(dst, stride, codes, codings)
}

func valuesGo[Code uint16 | int32](dst []float32, stride int, codes []Code, codings []Coding) {
	for r := range len(codes) / Lanes {
		c, row := &codings[min(r, len(codings)-1)], (*[Lanes]float32)(dst[r*stride:])
		switch given := (*[Lanes]Code)(codes[r*Lanes:]); c.form {
		case formSingle:
			for lane, code := range given {
				row[lane] = c.singleValue(int32(code))
			}
		case formDouble:
			for lane, code := range given {
				row[lane] = c.doubleValue(int32(code))
			}
		default:
			for lane, code := range given {
				row[lane] = c.value(int32(code))
			}
		}
	}
}

// extremesGo returns the least and greatest valid code.
func extremesGo(codes []int32, valid []uint32) (least, greatest int32) {
	least, greatest = math.MaxInt32, math.MinInt32
	for r, mask := range valid {
		for ; mask != 0; mask &= mask - 1 {
			code := codes[r*Lanes+bits.TrailingZeros32(mask)]
			least, greatest = min(least, code), max(greatest, code)
		}
	}
	return least, greatest
}

// splitCodesGo splits whole rows of codes into planes. The low one is left alone if shift is zero.
func splitCodesGo(high, low []uint16, codes []int32, base int32, shift uint32) {
	for i, code := range codes {
		high[i] = uint16(uint32(code-base) >> shift)
		if shift > 0 {
			low[i] = uint16(code-base) & (1<<shift - 1)
		}
	}
}

// joinCodesGo undoes splitCodes.
func joinCodesGo(codes []int32, high, low []uint16, base int32, shift uint32) {
	for i := range codes {
		codes[i] = base + int32(high[i])<<shift + int32(low[i]&(1<<shift-1))
	}
}

// blankGo makes the values that are not valid missing.
func blankGo(dst []float32, stride int, valid []uint32) {
	for r, mask := range valid {
		for mask = ^mask; mask != 0; mask &= mask - 1 {
			dst[r*stride+bits.TrailingZeros32(mask)] = missing()
		}
	}
}

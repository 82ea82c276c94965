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
		row, rowCodes := (*[Lanes]float32)(given[r*Lanes:]), (*[Lanes]int32)(codes[r*Lanes:])
		copy(row[:], values[r*stride:][:Lanes])
		valid[r] = allLanes
		rest, some := c.usualCodes(rowCodes, row, inverse)
		for union |= some; rest != 0; rest &= rest - 1 {
			if lane := bits.TrailingZeros32(rest); isMissing(row[lane]) {
				row[lane], rowCodes[lane] = missing(), 0
				valid[r] &^= 1 << lane
			} else {
				rowCodes[lane] = c.code(row[lane], inverse)
				union |= rowCodes[lane]
			}
		}
	}
	return union
}

// usualCodes is a fast Coding.code for a whole row. It returns a mask of the lanes that it could not do, such as NaN or
// values out of range, and the OR of the other lanes' codes.
func (c *Coding) usualCodes(codes *[Lanes]int32, values *[Lanes]float32, inverse float64) (rest uint32, union int32) {
	if c.form > formDouble {
		return allLanes, 0
	}
	// Adding this rounds to even, and leaves the integer in the low bits.
	const rounder, rounderBits = 0x1.8p52, 0x4338000000000000
	offset, base := c.offset, c.base
	for lane, value := range values {
		code := int64(math.Float64bits(float64((float64(value)-offset)*inverse)-base+rounder)) - rounderBits
		if code != int64(int32(code)) {
			rest |= 1 << lane
			continue
		}
		codes[lane] = int32(code)
		union |= int32(code)
	}
	return rest, union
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
			base, scale, offset := c.single.base, c.single.scale, c.single.offset
			for lane := 0; lane <= Lanes-4; lane += 4 {
				row[lane] = linear(int32(given[lane]), base, scale, offset)
				row[lane+1] = linear(int32(given[lane+1]), base, scale, offset)
				row[lane+2] = linear(int32(given[lane+2]), base, scale, offset)
				row[lane+3] = linear(int32(given[lane+3]), base, scale, offset)
			}
		case formDouble:
			base, scale, offset := c.base, c.scale, c.offset
			for lane := 0; lane <= Lanes-2; lane += 2 {
				row[lane] = linear(int32(given[lane]), base, scale, offset)
				row[lane+1] = linear(int32(given[lane+1]), base, scale, offset)
			}
		case formFloat:
			zeros := uint(c.base)
			for lane, code := range given {
				row[lane] = floatOf(int32(code), zeros)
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
	high, low = high[:len(codes)], low[:len(codes)]
	for i, code := range codes {
		high[i] = uint16(uint32(code-base) >> (shift & 31))
	}
	if shift > 0 {
		for i, code := range codes {
			low[i] = uint16(code-base) & (1<<shift - 1)
		}
	}
}

// joinCodesGo undoes splitCodes.
func joinCodesGo(codes []int32, high, low []uint16, base int32, shift uint32) {
	high, low, mask := high[:len(codes)], low[:len(codes)], uint16(1<<shift-1)
	for i := range codes {
		codes[i] = base + int32(high[i])<<(shift&31) + int32(low[i]&mask)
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

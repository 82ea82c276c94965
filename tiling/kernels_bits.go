package tiling

import (
	"encoding/binary"
	"math/bits"
)

// The kernels_*.go files define what each kernel does, in plain Go. The vector twins, and the
// functions without the suffix that choose among them, come from internal/asmgen/tiling.
//
// The twins check no bounds. They take their count, never zero, from the same argument as the Go
// does, and may touch up to overread bytes past the data of a slice whose length varies with it.

// findOnesGo lists the positions, modulo 256, of the set bits in the first size bytes of src.
func findOnesGo(dst, src []byte, size int) (count int) {
	for at := 0; at < size; at += 8 {
		word := binary.LittleEndian.Uint64(src[at:])
		if size-at < 8 {
			word &= 1<<(8*(size-at)) - 1
		}
		for ; word != 0; word &= word - 1 {
			dst[count] = byte(8*at + bits.TrailingZeros64(word))
			count++
		}
	}
	return count
}

// joinRiceGo decodes two groups for each byte of selectors.
func joinRiceGo(dst []uint16, selectors, remainders, ends []byte) {
	for g := range 2 * len(selectors) {
		group := (*[Lanes]uint16)(dst[g*Lanes:])
		width := int(selectors[g/2]>>(4*(g&1))&15) - 1
		if width < 0 {
			clear(group[:])
			continue
		}
		packed, end := (*[2*Lanes + 4]byte)(remainders), (*[Lanes + 1]byte)(ends)
		scale := uint16(1) << width
		for i := range group {
			group[i] = uint16(end[i+1]-end[i]-1)*scale | bitsAt(packed, i*width)&(scale-1)
		}
		remainders, ends = remainders[4*width:], ends[Lanes:]
	}
}

func bitsAt(packed *[2*Lanes + 4]byte, bit int) uint16 {
	return uint16(binary.LittleEndian.Uint32(packed[bit>>3&63:]) >> (bit & 7))
}

// unpackGo reads whole groups of numbers of 1 to 16 bits.
func unpackGo(dst []uint16, src []byte, width int) {
	for ; len(dst) > 0; dst, src = dst[Lanes:], src[4*width:] {
		for i := range Lanes {
			dst[i] = bitsAt((*[2*Lanes + 4]byte)(src), i*width) & (1<<width - 1)
		}
	}
}

// packGo writes the low 1 to 16 bits of whole groups of numbers.
func packGo(dst []byte, src []uint16, width int) {
	var pending uint64
	held := 0
	for _, number := range src {
		pending |= uint64(number&(1<<width-1)) << (held & 63)
		if held += width; held >= 32 {
			binary.LittleEndian.PutUint32(dst, uint32(pending))
			dst, pending, held = dst[4:], pending>>32, held-32
		}
	}
}

// chooseSelectorsGo gives each group the least width at which its quotients add up to 64 at most.
func chooseSelectorsGo(selectors []byte, numbers []uint16) {
	for g := range selectors {
		sum := uint32(0)
		for _, number := range numbers[g*Lanes:][:Lanes] {
			sum += uint32(number)
		}
		selectors[g] = 0
		if sum > 0 {
			selectors[g] = byte(min(bits.Len32((sum+riceBias)>>6), maxRiceWidth) + 1)
		}
	}
}

// riceBias makes up for the halves that quotients lose by rounding down.
const riceBias = 12

// splitRiceGo encodes one group for each selector, a selector taking a whole byte here.
func splitRiceGo(remainders, unary []byte, numbers []uint16, selectors []byte) (remainderBytes, unaryBits int) {
	clear(unary[:maxUnaryBytes*len(selectors)])
	for g, selector := range selectors {
		if selector == 0 {
			continue
		}
		group, width := numbers[g*Lanes:][:Lanes], int(selector-1)
		packGo(remainders[remainderBytes:], group, width)
		remainderBytes += 4 * width
		for _, number := range group {
			unaryBits += int(number >> width)
			unary[unaryBits>>3] |= 1 << (unaryBits & 7)
			unaryBits++
		}
	}
	return remainderBytes, unaryBits
}

// dropZerosGo moves the bytes that are not zero, among 8 for each byte of flags, to the start of
// data. It flags them, and returns their count.
func dropZerosGo(data, flags []byte) (kept int) {
	clear(flags)
	for i, b := range data[:8*len(flags)] {
		if b != 0 {
			flags[i>>3] |= 1 << (i & 7)
			data[kept] = b
			kept++
		}
	}
	return kept
}

// restoreZerosGo undoes dropZeros, and returns the count of the bytes that it took from src.
func restoreZerosGo(dst, src, flags []byte) (used int) {
	clear(dst[:8*len(flags)])
	for i, present := range flags {
		for ; present != 0; present &= present - 1 {
			dst[8*i+bits.TrailingZeros8(present)] = src[used]
			used++
		}
	}
	return used
}

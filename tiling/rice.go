package tiling

import (
	"encoding/binary"
	"math/bits"

	"isotach/internal/small"
)

// A Rice list holds numbers of 16 bits in groups of 32. Each group has a selector: 0 if all its
// numbers are zero, or else one more than the width of their remainders. The remainders are packed
// at that width, and the quotients follow in unary, in a stream of their own.

const (
	maxRiceWidth = 14
	// maxUnaryBytes is the most that the quotients of one group take.
	maxUnaryBytes = 16
)

func groupsOf(n int) int { return (n + Lanes - 1) >> 5 }

// A riceWriter holds the scratch space for encoding Rice lists.
type riceWriter struct {
	remainders [2*maxCells + overread]byte
	unary      [maxUnaryBytes*MaxStackRows + overread]byte
	selectors  [MaxStackRows]byte
}

// append appends the first n numbers, and overwrites those up to the end of their last group.
func (w *riceWriter) append(dst []byte, numbers *plane, n int) []byte {
	groups := groupsOf(n)
	// Repeating the last group's numbers as its padding lets it get the width that suits them.
	padding := numbers[n : groups*Lanes]
	for i := range padding {
		padding[i] = numbers[(groups-1)*Lanes+i]
	}
	selectors := w.selectors[:groups]
	chooseSelectors(selectors, numbers[:])
	remainderBytes, unaryBits := splitRice(w.remainders[:], w.unary[:], numbers[:], selectors)
	if width := int(selectors[groups-1]) - 1; width >= 0 {
		remainderBytes -= len(padding) * width / 8
		for _, number := range padding {
			unaryBits -= int(number>>width) + 1
		}
	}
	for ; len(selectors) >= 2; selectors = selectors[2:] {
		dst = append(dst, selectors[0]|selectors[1]<<4)
	}
	dst = append(dst, selectors...)
	return append(append(dst, w.remainders[:remainderBytes]...), w.unary[:small.CeilDiv(unaryBits, 8)]...)
}

// A riceReader holds the scratch space for decoding Rice lists.
type riceReader struct {
	// The positions, modulo 256, of the bits that end the quotients, after that of an imagined
	// bit before the first.
	ends [8*maxUnaryBytes*MaxStackRows + overread]byte
}

// read decodes a list of n numbers that takes all of data. It writes whole pairs of groups.
func (r *riceReader) read(numbers *plane, n int, data []byte) bool {
	groups := groupsOf(n)
	selectorBytes := (groups + 1) >> 1
	if n == 0 || len(data) < selectorBytes {
		return false
	}
	padded := overreadable(data)
	sum, quotients := sumSelectors(padded, groups)
	remainderBytes := 4 * (sum - quotients)
	quotients *= Lanes
	if width := int(data[selectorBytes-1]>>(4*(^groups&1))&15) - 1; width >= 0 {
		remainderBytes -= (groups*Lanes - n) * width >> 3
		quotients -= groups*Lanes - n
	}
	unaryBytes := len(data) - selectorBytes - remainderBytes
	if unaryBytes < 0 || unaryBytes > maxUnaryBytes*groups {
		return false
	}
	r.ends[0] = 0xff
	if findOnes(r.ends[1:], padded[selectorBytes+remainderBytes:], unaryBytes) < quotients {
		return false
	}
	joinRice(numbers[:], data[:selectorBytes], padded[selectorBytes:], r.ends[:])
	return true
}

// sumSelectors returns the sum of the first selectors, and how many of them are not zero.
func sumSelectors(data []byte, groups int) (sum, notZero int) {
	const nibbles, ones = 0x0f0f0f0f0f0f0f0f, 0x1111111111111111
	for ; groups > 0; groups, data = groups-16, data[8:] {
		word := binary.LittleEndian.Uint64(data) << (4 * max(16-groups, 0) & 63)
		sum += int((word&nibbles + word>>4&nibbles) * 0x0101010101010101 >> 56)
		word |= word >> 2
		notZero += bits.OnesCount64((word | word>>1) & ones)
	}
	return sum, notZero
}

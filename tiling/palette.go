package tiling

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// A block of few codes that lie far apart, such as classes or rain rates kept as floats, is stored
// as a palette of its codes and a plane of their ranks.

const (
	maxPalette = 256

	paletteSlotBits = 10
	paletteSlots    = 1 << paletteSlotBits
	seenBits        = 12
	scrambler       = 0x9e3779b1 // a multiplier that spreads codes over the top bits
)

// A paletteWriter holds the scratch space for ranking a block's codes.
type paletteWriter struct {
	ranks plane
	// An open hash table from code to rank, with 0 in rankOf for an empty slot.
	codeOf [paletteSlots]int32
	rankOf [paletteSlots]uint16
	codes  [maxPalette]int32
	seen   [1 << seenBits]byte
}

// rank fills w.ranks and returns the palette, or nil if there are too many codes.
func (w *paletteWriter) rank(b *block) []int32 {
	palette, most := w.codes[:0], min(maxPalette, b.rows*Lanes/8)
	if b.full && w.countHashes(b, most+most/4) > most {
		return nil
	}
	clear(w.rankOf[:])
	for r, valid := range b.valid[:b.rows] {
		for ; valid != 0; valid &= valid - 1 {
			cell := r*Lanes + bits.TrailingZeros32(valid)
			code := b.base + int32(b.high[cell])<<b.shift + int32(b.low[cell])
			slot := w.slot(code)
			if w.rankOf[slot] == 0 {
				if len(palette) == most {
					return nil
				}
				w.codeOf[slot], w.rankOf[slot], palette = code, 1, append(palette, code)
			}
			w.ranks[cell] = uint16(slot)
		}
	}
	slices.Sort(palette)
	for rank, code := range palette {
		w.rankOf[w.slot(code)] = uint16(rank + 1)
	}
	for cell, slot := range w.ranks[:b.rows*Lanes] {
		w.ranks[cell] = w.rankOf[slot%paletteSlots] - 1
	}
	return palette
}

// countHashes returns a lower bound on the number of distinct codes in the block's first cells. It has no branch to
// mispredict, so it rules out a palette for noisy floats several times faster than the hash table would.
func (w *paletteWriter) countHashes(b *block, cells int) int {
	clear(w.seen[:])
	low := b.low[:cells]
	for i, high := range b.high[:cells] {
		w.seen[(uint32(high)<<16|uint32(low[i]))*scrambler>>(32-seenBits)] = 1
	}
	return bytes.Count(w.seen[:], []byte{1})
}

func (w *paletteWriter) slot(code int32) uint32 {
	slot := uint32(code) * scrambler >> (32 - paletteSlotBits)
	for w.rankOf[slot] != 0 && w.codeOf[slot] != code {
		slot = (slot + 1) % paletteSlots
	}
	return slot
}

func appendPalette(dst []byte, palette []int32) []byte {
	dst = append(dst, byte(len(palette)-1))
	for _, code := range palette {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(code))
	}
	return dst
}

// readRanked decodes a palette and the plane that follows it.
func (r *blockReader) readRanked(b *block, data []byte) bool {
	if len(data) == 0 {
		return false
	}
	last := int(data[0])
	end := 1 + 4*(last+1)
	if end > len(data) || !r.planes.read(&b.high, &b.shape, data[end:]) {
		return false
	}
	b.shift = 16
	for cell, rank := range b.high[:b.rows*Lanes] {
		code := binary.LittleEndian.Uint32(data[1+4*min(int(rank), last):])
		b.high[cell], b.low[cell] = uint16(code>>16), uint16(code)
	}
	return true
}

package tiling

import (
	"encoding/binary"
	"math/bits"
)

// The kernels_*.go files define what each kernel does, in plain Go. The vector twins, and the
// functions without the suffix that choose among them, come from internal/asmgen/tiling.
//
// The twins check no bounds. Each takes its element count, which must not be zero, from the same argument as its Go
// version. It may touch up to overread bytes past the end of any slice whose length depends on that count.

const eachByte = 0x0101010101010101

// onesOf has the positions of the set bits of each byte, and their count.
var onesOf = func() (table struct {
	positions [256]uint64
	counts    [256]uint8
}) {
	for b := 1; b < 256; b++ {
		table.positions[b] = table.positions[b&(b-1)]<<8 | uint64(bits.TrailingZeros8(uint8(b)))
		table.counts[b] = uint8(bits.OnesCount8(uint8(b)))
	}
	return table
}()

// findOnesGo lists the positions, modulo 256, of the set bits in the first size bytes of src.
func findOnesGo(dst, src []byte, size int) (count int) {
	for at, b := range src[:size] {
		binary.LittleEndian.PutUint64(dst[count:count+8:len(dst)], onesOf.positions[b]+uint64(uint8(8*at))*eachByte)
		count += int(onesOf.counts[b])
	}
	return count
}

// joinRiceGo decodes two groups for each byte of selectors.
func joinRiceGo(dst []uint16, selectors, remainders, ends []byte) {
	for g := range 2 * len(selectors) {
		group, width := quadsOf(dst[g*Lanes:]), int(selectors[g/2]>>(4*(g&1))&15)-1
		if width < 0 {
			*group = quads{}
			continue
		}
		group.unpack((*packedGroup)(remainders), width)
		group.addQuotients((*[Lanes + 1]byte)(ends), width)
		remainders, ends = remainders[4*width:], ends[Lanes:]
	}
}

// addQuotients puts the gaps between ends above the remainders.
func (group *quads) addQuotients(ends *[Lanes + 1]byte, width int) {
	const tops = 0x80 * eachByte
	fits, scale := uint64(0xffff)>>(width&15)&0xff*eachLane, uint64(1)<<(width&15)
	widen := func(four uint64) uint64 {
		four = (four | four<<16) & 0x0000ffff0000ffff
		return (four | four<<8) & fits * scale
	}
	for i := range len(group) / 2 {
		end, before := binary.LittleEndian.Uint64(ends[8*i+1:]), ^binary.LittleEndian.Uint64(ends[8*i:])
		gaps := (end&^tops + before&^tops) ^ (end^before)&tops
		group[2*i] |= widen(gaps & (1<<32 - 1))
		group[2*i+1] |= widen(gaps >> 32)
	}
}

// packedGroup is a group's numbers at up to 16 bits each, with room for a last whole word.
type packedGroup [2*Lanes + 8]byte

// A mover holds the masks and factors that spread four packed numbers of one width into four 16-bit lanes, or gather them
// again. Spreading takes two steps: it moves the last two numbers, and then the second of each pair.
type mover struct{ four, lastTwo, seconds, far, near uint64 }

// movers has one for each width. Multiplying by far or near, and adding the product, moves bits up.
var movers = func() (all [32]mover) {
	for w := range 17 {
		one := uint64(1)<<w - 1
		all[w] = mover{1<<(4*w) - 1, (one<<w | one) << (2 * w), (one<<32 | one) << w, 1<<(32-2*w) - 1, 1<<(16-w) - 1}
	}
	return all
}()

func (m *mover) spread(packed uint64) uint64 {
	pairs := packed&m.four + packed&m.lastTwo*m.far
	return pairs + pairs&m.seconds*m.near
}

func (m *mover) gather(quad uint64, width int) uint64 {
	pairs := quad&(m.seconds>>(width&31)) | quad>>((16-width)&31)&m.seconds
	return pairs&(1<<32-1) | pairs>>32<<(2*width&63)
}

// word returns the eight bytes from one of the first 64 on.
func (p *packedGroup) word(at int) []byte { return p[at&63 : at&63+8] }

func (group *quads) unpack(packed *packedGroup, width int) {
	m, half, odd := &movers[width&31], width>>1, 4*(width&1)
	for i, at := 0, 0; i <= len(group)-2; i, at = i+2, at+width {
		group[i] = m.spread(binary.LittleEndian.Uint64(packed.word(at)))
		group[i+1] = m.spread(binary.LittleEndian.Uint64(packed.word(at+half)) >> odd)
	}
}

func (group *quads) pack(packed *packedGroup, width int) {
	m, half, odd := &movers[width&31], width>>1, 4*(width&1)
	for i, at := 0, 0; i <= len(group)-2; i, at = i+2, at+width {
		low, high := m.gather(group[i], width), m.gather(group[i+1], width)
		binary.LittleEndian.PutUint64(packed.word(at), low)
		binary.LittleEndian.PutUint64(packed.word(at+half), low>>(8*half)|high<<odd)
	}
}

// unpackGo reads whole groups of numbers of 1 to 16 bits.
func unpackGo(dst []uint16, src []byte, width int) {
	for ; len(dst) > 0; dst, src = dst[Lanes:], src[4*width:] {
		quadsOf(dst).unpack((*packedGroup)(src), width)
	}
}

// packGo writes the low 1 to 16 bits of whole groups of numbers.
func packGo(dst []byte, src []uint16, width int) {
	for ; len(src) > 0; dst, src = dst[4*width:], src[Lanes:] {
		quadsOf(src).pack((*packedGroup)(dst), width)
	}
}

// chooseSelectorsGo gives each group the least width at which its quotients add up to 64 at most.
func chooseSelectorsGo(selectors []byte, numbers []uint16) {
	for g := range selectors {
		sum := uint32(0)
		for _, quad := range quadsOf(numbers[g*Lanes:]) {
			sum += sumLanes(quad)
		}
		selectors[g] = 0
		if sum > 0 {
			selectors[g] = byte(min(bits.Len32((sum+riceBias)>>6), maxRiceWidth) + 1)
		}
	}
}

// riceBias adjusts a group's sum before its width is chosen, since quotients lose about a half each by being rounded down.
const riceBias = 12

// splitRiceGo encodes one group for each selector, a selector taking a whole byte here.
func splitRiceGo(remainders, unary []byte, numbers []uint16, selectors []byte) (remainderBytes, unaryBits int) {
	clear(unary[:maxUnaryBytes*len(selectors)])
	for g, selector := range selectors {
		if selector == 0 {
			continue
		}
		group, width := quadsOf(numbers[g*Lanes:]), int(selector-1)
		group.pack((*packedGroup)(remainders[remainderBytes:]), width)
		remainderBytes, unaryBits = remainderBytes+4*width, group.writeQuotients(unary, unaryBits, width)
	}
	return remainderBytes, unaryBits
}

// writeQuotients writes the group's quotients in unary from a bit position on, and returns the position after them. The
// buffer must be zero from that position on.
func (group *quads) writeQuotients(unary []byte, bit, width int) int {
	fits, pending := uint64(0xffff>>(width&15))*eachLane, uint64(unary[bit>>3])
	for _, quad := range group {
		// The positions of the four ones, from the start of the current byte.
		at, ends := bit>>3, (quad>>(width&15)&fits+eachLane+uint64(bit&7)-1)*eachLane
		if bit = 8*at + int(ends>>48) + 1; ends>>48 < 63 {
			pending |= 1<<(ends&63) | 1<<(ends>>16&63) | 1<<(ends>>32&63) | 1<<(ends>>48&63)
			binary.LittleEndian.PutUint64(unary[at:], pending)
			pending >>= 8 * (bit>>3 - at) & 63
			continue
		}
		for range 4 {
			unary[at+int(uint16(ends)>>3)] |= 1 << (ends & 7)
			ends >>= 16
		}
		pending = uint64(unary[bit>>3])
	}
	return bit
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

package main

import (
	"math/bits"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The kernels for packed numbers look up what depends on the width in a table, so that they do not
// branch on it. An entry's index is the Rice selector: the width plus one, or 0 for a group of zeros.
const (
	gatherAt     = 0   // AVX-512: the 8 bytes that hold each 4 numbers
	offsetsAt    = 64  // AVX-512: the bit at which each byte of a number starts in those
	firstByteAt  = 128 // AVX2: the first byte of each of 8 numbers, as the high one of a word
	laterBytesAt = 144 // AVX2: the two bytes after it
	alignAt      = 160 // AVX2: the factor that moves those to their place
	joinLeftAt   = 176 // packing: the shifts that join the two halves of 8 numbers
	joinRightAt  = 192
	widthAt      = 208 // 64 bits, also the bytes of 8 numbers
	twoWidthsAt  = 216 // 64 bits
	endsStepAt   = 224 // 64 bits: the quotients in the group
	maskAt       = 232 // twice 16 bits
	scaleAt      = 236 // twice 16 bits: what a quotient is worth
	entryShift   = 8
)

func widthTable() Mem {
	var data []byte
	for selector := range 18 {
		width, coded := max(selector-1, 0), min(selector, 1)
		byteOf := func(lane, later int) int {
			if at := lane*width/8 + later; at < 16 {
				return at
			}
			return 0x80
		}
		entry := make([]byte, 1<<entryShift)
		for at, part := range map[int][]byte{
			gatherAt:     elements(64, 1, func(i int) int { return i/8*4*width/8 + i%8 }),
			offsetsAt:    elements(64, 1, func(i int) int { return i/8*4*width%8 + i%8/2*width + i%2*8 }),
			firstByteAt:  elements(8, 2, func(i int) int { return byteOf(i, 0)<<8 | 0x80 }),
			laterBytesAt: elements(8, 2, func(i int) int { return byteOf(i, 2)<<8 | byteOf(i, 1) }),
			alignAt:      elements(8, 2, func(i int) int { return 256 >> (i * width % 8) }),
			joinLeftAt:   elements(2, 8, func(i int) int { return [2]int{4 * width, 64}[i] }),
			joinRightAt:  elements(2, 8, func(i int) int { return [2]int{64, 64 - 4*width}[i] }),
			widthAt:      elements(3, 8, func(i int) int { return [3]int{width, 2 * width, coded * lanes}[i] }),
			maskAt:       elements(4, 2, func(i int) int { return [2]int{1<<width - 1, coded << width}[i/2] }),
		} {
			copy(entry[at:], part)
		}
		data = append(data, entry...)
	}
	// The linker aligns data to 32 bytes, and loads that straddle two cache lines count twice.
	// Of two copies 32 bytes out of step, one is aligned.
	entries := address(table(slices.Concat(data, make([]byte, 32), data)))
	second := address(entries.Offset(len(data) + 32))
	TESTB(U8(32), entries.Base.(scalar).As8())
	CMOVQNE(second.Base, entries.Base)
	return entries
}

// entryOf turns a selector into the address of its entry.
func entryOf(entries Mem, selector scalar) Mem {
	SHLQ(U8(entryShift), selector)
	ADDQ(entries.Base, selector)
	return Mem{Base: selector}
}

func entryOfWidth() Mem {
	selector := argument("width")
	INCQ(selector)
	return entryOf(widthTable(), selector)
}

// unpackGroup reads 32 numbers and advances src.
func unpackGroup(t target, src, entry Mem, mask vector) (row []vector) {
	width := copied(entry.Offset(widthAt))
	if t.is512() {
		words := t.op(VPERMB, src, t.load(entry.Offset(gatherAt)))
		LEAQ(src.Idx(width, 4), src.Base)
		return []vector{t.and(mask, t.op(VPMULTISHIFTQB, words, t.load(entry.Offset(offsetsAt))))}
	}
	first, later := t.broadcast128(entry.Offset(firstByteAt)), t.broadcast128(entry.Offset(laterBytesAt))
	align := t.broadcast128(entry.Offset(alignAt))
	for range t.parts() {
		packed := t.broadcast128(src)
		VINSERTI128(U8(1), src.Idx(width, 1), packed, packed)
		LEAQ(src.Idx(width, 2), src.Base)
		low, high := t.op(VPMULHUW, align, t.op(VPSHUFB, first, packed)), t.op(VPMULLW, align, t.op(VPSHUFB, later, packed))
		row = append(row, t.and(mask, t.or(low, high)))
	}
	return row
}

// packGroup writes the low bits of 32 numbers and advances dst. Neighbours join until 8 numbers fill whole bytes.
func packGroup(t target, dst, entry Mem, row []vector) {
	width, mask := copied(entry.Offset(widthAt)), t.op(VPBROADCASTD, entry.Offset(maskAt))
	for _, v := range row {
		v = t.and(mask, v)
		odd := t.op(VPSLLVD, t.op(VPBROADCASTD, entry.Offset(widthAt)), t.op(VPSRLD, U8(16), v))
		v = t.or(odd, t.and(table(elements(t.size/4, 4, func(int) int { return 0xffff })), v))
		odd = t.op(VPSLLVQ, t.op(VPBROADCASTQ, entry.Offset(twoWidthsAt)), t.op(VPSRLQ, U8(32), v))
		v = t.or(odd, t.and(table(elements(t.size/8, 8, func(int) int { return 0xffffffff })), v))
		odd = t.op(VPUNPCKHQDQ, v, v)
		odd = t.or(t.op(VPSLLVQ, t.broadcast128(entry.Offset(joinLeftAt)), odd), t.op(VPSRLVQ, t.broadcast128(entry.Offset(joinRightAt)), odd))
		v = t.or(odd, t.and(table(elements(t.size/8, 8, func(i int) int { return i%2 - 1 })), v))
		for lane := range t.size / 16 {
			switch {
			case lane == 0:
				VMOVUPS(v.AsX(), dst)
			case t.is512():
				VEXTRACTI32X4(U8(lane), v, dst)
			default:
				VEXTRACTI128(U8(lane), v, dst)
			}
			ADDQ(width, dst.Base)
		}
	}
}

func (t target) loadRow(from Mem) (row []vector) {
	for part := range t.parts() {
		row = append(row, t.load(from.Offset(part*t.size)))
	}
	return row
}

func (t target) storeRow(row []vector, to Mem) {
	for part, v := range row {
		VMOVUPS(v, to.Offset(part*t.size))
	}
}

func unpack(t target) {
	dst, src, entry := pointer("dst"), pointer("src"), entryOfWidth()
	loop(length("dst"), lanes, func() {
		t.storeRow(unpackGroup(t, src, entry, t.op(VPBROADCASTD, entry.Offset(maskAt))), dst)
		advance(rowBytes, dst)
	})
}

func pack(t target) {
	dst, src, entry := pointer("dst"), pointer("src"), entryOfWidth()
	loop(length("src"), lanes, func() {
		packGroup(t, dst, entry, t.loadRow(src))
		advance(rowBytes, src)
	})
}

// setBits lists the set bits of a byte, in ascending order.
func setBits(b int) (positions []int) {
	for ; b != 0; b &= b - 1 {
		positions = append(positions, bits.TrailingZeros(uint(b)))
	}
	return positions
}

// nthBit returns the position of a byte's nth set bit, or 0.
func nthBit(b, n int) int { return append(setBits(b), make([]int, 8)...)[n] }

func findOnes(t target) {
	dst, src, size := pointer("dst"), pointer("src"), argument("size")
	start := copied(dst.Base)
	var emit func(word scalar)
	if t.is512() {
		positions, step := t.constant(1, func(i int) int { return i }), t.splat(1, 64)
		emit = func(word scalar) {
			k, found := K(), t.fresh()
			KMOVQ(word, k)
			VPCOMPRESSB_Z(positions, k, found)
			VMOVUPS(found, dst)
			VPADDB(step, positions, positions)
			POPCNTQ(word, word)
			ADDQ(word, dst.Base)
		}
	} else {
		lists := address(table(elements(256*8, 1, func(i int) int { return nthBit(i/8, i%8) })))
		// Positions wrap round after 32 bytes, and those within a byte never carry.
		position, step, wrap := zeroed(), copied(U64(0x0808080808080808)), copied(U64(0xc0c0c0c0c0c0c0c0))
		next := copied(U64(0x4040404040404040))
		emit = func(word scalar) {
			base := copied(position)
			for range 8 {
				b := GP64()
				MOVBLZX(word.As8(), b.As32())
				SHRQ(U8(8), word)
				found := copied(lists.Idx(b, 8))
				ADDQ(base, found)
				MOVQ(found, dst)
				ADDQ(step, base)
				POPCNTQ(b, b)
				ADDQ(b, dst.Base)
			}
			ADDQ(next, position)
			ANDQ(wrap, position)
		}
	}
	last := newLabel()
	SUBQ(U8(8), size)
	JLE(LabelRef(last))
	loop(size, 8, func() {
		emit(copied(src))
		advance(8, src)
	})
	Label(last)
	word := GP64()
	LEAQ(Mem{Index: size, Scale: 8, Base: zeroed(), Disp: 64}, size)
	BZHIQ(size, src, word)
	emit(word)
	SUBQ(start, dst.Base)
	Store(dst.Base, Return("count"))
}

func joinRice(t target) {
	dst, selectors, remainders, ends := pointer("dst"), pointer("selectors"), pointer("remainders"), pointer("ends")
	entries, minusOne, ones := widthTable(), t.load(t.splat(1, -1)), t.splat(2, 1)
	// Readers take the next block soon, but between those of many other tiles, which hides the pattern from the processor.
	ahead := address(remainders.Offset(256))
	loop(length("selectors"), 1, func() {
		PREFETCHT1(ahead)
		advance(64, ahead)
		second := GP64()
		MOVBLZX(selectors, second.As32())
		first := copied(second)
		ANDL(U8(15), first.As32())
		SHRL(U8(4), second.As32())
		for i, selector := range []scalar{first, second} {
			entry := entryOf(entries, selector)
			scale := t.op(VPBROADCASTD, entry.Offset(scaleAt))
			row := unpackGroup(t, remainders, entry, t.op(VPSUBUSW, ones, scale)) // loads are scarcer than sums
			for part := range row {
				at := ends.Offset(part * t.size / 2)
				gaps := into(t.half(), VPSUBB, at, into(t.half(), VMOVUPS, at.Offset(1)))
				if t.is512() {
					VPADDB(minusOne.AsY(), gaps, gaps)
				} else {
					VPADDB(minusOne.AsX(), gaps, gaps)
				}
				row[part] = t.or(row[part], t.op(VPMULLW, scale, t.op(VPMOVZXBW, gaps)))
			}
			t.storeRow(row, dst.Offset(i*rowBytes))
			ADDQ(entry.Offset(endsStepAt), ends.Base)
		}
		advance(2*rowBytes, dst)
		advance(1, selectors)
	})
}

func chooseSelectors(t target) {
	const riceBias, maxSelector = 12, 15
	selectors, numbers := pointer("selectors"), pointer("numbers")
	signs, ones, limit := t.splat(2, 0x8000), t.splat(2, 1), copied(U32(maxSelector))
	loop(length("selectors"), 1, func() {
		// VPMADDWD takes signed numbers, so each is 2^15 less while they are added.
		var sums vector
		for part, v := range t.loadRow(numbers) {
			if v = t.op(VPMADDWD, ones, t.xor(signs, v)); part > 0 {
				v = t.op(VPADDD, sums, v)
			}
			sums = v
		}
		sum, selector := t.reduce(VPADDD, sums).As32(), GP64()
		ADDL(U32(lanes<<15), sum)
		MOVL(sum, selector.As32())
		ADDL(U8(riceBias), selector.As32())
		ORL(U8(32), selector.As32())
		LZCNTL(selector.As32(), selector.As32())
		NEGL(selector.As32())
		ADDL(U8(32-6+1), selector.As32())
		CMPL(selector.As32(), limit.As32())
		CMOVLGT(limit.As32(), selector.As32())
		TESTL(sum, sum)
		CMOVLEQ(sum, selector.As32())
		MOVB(selector.As8(), selectors)
		advance(rowBytes, numbers)
		advance(1, selectors)
	})
}

// unaryBits returns the 128 bits that have a one at each of the row's positions.
func unaryBits(t target, positions []vector, one vector, word, upper Op) (low, high scalar) {
	var halves [2]vector
	for _, v := range positions {
		for shift := 0; shift < 64; shift += 16 {
			position := v
			if shift > 0 {
				position = t.op(VPSRLQ, U8(shift), v)
			}
			if shift < 48 {
				position = t.and(word, position)
			}
			// A shift by 64 or more gives zero.
			for i, by := range []vector{position, t.xor(upper, position)} {
				if bit := t.op(VPSLLVQ, by, one); halves[i] == nil {
					halves[i] = bit
				} else {
					halves[i] = t.or(halves[i], bit)
				}
			}
		}
	}
	both := t.fold(VORPS, t.or(t.op(VPUNPCKLQDQ, halves[1], halves[0]), t.op(VPUNPCKHQDQ, halves[1], halves[0])))
	low, high = GP64(), GP64()
	VMOVQ(both, low)
	VPEXTRQ(U8(1), both, high)
	return low, high
}

func splitRice(t target) {
	remainders, unary, numbers, selectors := pointer("remainders"), pointer("unary"), pointer("numbers"), pointer("selectors")
	entries, bit, sums := widthTable(), zeroed(), newPrefixSums(t)
	one, word, upper, ones := t.load(t.splat(8, 1)), t.splat(8, 0xffff), t.splat(8, 64), t.splat(2, 1)
	minusOne := t.load(t.splat(2, -1))
	MOVB(U8(0), unary)
	loop(length("selectors"), 1, func() {
		selector, skip := GP64(), newLabel()
		MOVBLZX(selectors, selector.As32())
		TESTQ(selector, selector)
		JZ(LabelRef(skip))
		entry, row, width := entryOf(entries, selector), t.loadRow(numbers), XMM()
		packGroup(t, remainders, entry, row)
		VMOVQ(entry.Offset(widthAt), width)
		for part, v := range row {
			row[part] = t.op(VPADDW, ones, t.op(VPSRLW, width, v))
		}
		for part, ends := range sums.of(row) {
			row[part] = t.op(VPADDW, minusOne, ends)
		}
		low, high := unaryBits(t, row, one, word, upper)
		appendBits(unary, bit, low, high)
		Label(skip)
		advance(rowBytes, numbers)
		advance(1, selectors)
	})
	SUBQ(pointer("remainders").Base, remainders.Base)
	Store(remainders.Base, Return("remainderBytes"))
	Store(bit, Return("unaryBits"))
}

// appendBits writes the bits up to the highest one of a 128-bit number at a position, which it
// advances. It zeroes the rest of the byte at the new position.
func appendBits(stream Mem, position, low, high scalar) {
	at, shift, back := copied(position), copied(position), GP64()
	SHRQ(U8(3), at)
	ANDL(U8(7), shift.As32())

	size, other := GP64(), GP64()
	LZCNTQ(low, other)
	ADDQ(U8(64), other)
	LZCNTQ(high, size)
	CMOVQCS(other, size)
	SUBQ(size, position)
	ADDQ(U32(128), position)

	// Shifting in two steps makes a shift by 64 give zero.
	MOVQ(shift, back)
	NOTQ(back)
	carried := size
	MOVBLZX(stream.Idx(at, 1), carried.As32())
	for i, half := range []scalar{low, high} {
		SHLXQ(shift, half, other)
		ORQ(carried, other)
		MOVQ(other, stream.Idx(at, 1).Offset(8*i))
		SHRQ(U8(1), half)
		SHRXQ(back, half, carried)
	}
	MOVB(carried.As8(), stream.Idx(at, 1).Offset(16))
}

// byteMask widens each of 8 flags to a byte.
func byteMask(flags, lowBits scalar) scalar {
	wide := GP64()
	PDEPQ(lowBits, flags, wide)
	IMUL3Q(U32(0xff), wide, wide)
	return wide
}

func dropZeros(target) {
	dst, src, flags := pointer("data"), pointer("data"), pointer("flags")
	lowBits, zero := copied(U64(0x0101010101010101)), XMM()
	VXORPS(zero, zero, zero)
	loop(length("flags"), 1, func() {
		word, x, present := copied(src), XMM(), GP64()
		VMOVQ(src, x)
		VPCMPEQB(zero, x, x)
		VPMOVMSKB(x, present.As32())
		XORL(U32(0xffff), present.As32())
		MOVB(present.As8(), flags)
		PEXTQ(byteMask(present, lowBits), word, word)
		MOVQ(word, dst)
		POPCNTQ(present, present)
		ADDQ(present, dst.Base)
		advance(8, src)
		advance(1, flags)
	})
	SUBQ(pointer("data").Base, dst.Base)
	Store(dst.Base, Return("kept"))
}

func restoreZeros(target) {
	dst, src, flags := pointer("dst"), pointer("src"), pointer("flags")
	lowBits := copied(U64(0x0101010101010101))
	loop(length("flags"), 1, func() {
		word, present := copied(src), GP64()
		MOVBLZX(flags, present.As32())
		PDEPQ(byteMask(present, lowBits), word, word)
		MOVQ(word, dst)
		POPCNTQ(present, present)
		ADDQ(present, src.Base)
		advance(8, dst)
		advance(1, flags)
	})
	SUBQ(pointer("src").Base, src.Base)
	Store(src.Base, Return("used"))
}

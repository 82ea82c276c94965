package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// zeroWord makes VPSHUFB give a word of zeros.
const zeroWord = 0x8080

// wordAt makes VPSHUFB give a word of its 128-bit lane.
func wordAt(word int) int { return 0x0100 + 0x0202*word }

// eighths runs body for each 8 cells of a row, with the VPSHUFB control for their mask, and then
// moves list past the marked ones. It stands in for VPCOMPRESSW and VPEXPANDW.
func eighths(controls, masks, list Mem, body func(offset int, control Mem)) {
	for i := range lanes / 8 {
		marked, count := GP64(), GP64()
		MOVBLZX(masks.Offset(i), marked.As32())
		POPCNTQ(marked, count)
		ADDQ(marked, marked)
		body(16*i, controls.Idx(marked, 8))
		LEAQ(list.Idx(count, 2), list.Base)
	}
}

// skipMarked moves list past the cells that a row's mask marks.
func skipMarked(masks, list Mem) {
	count := GP64()
	POPCNTL(masks, count.As32())
	LEAQ(list.Idx(count, 2), list.Base)
}

func compress(t target) {
	dst, cells, masks, bias := pointer("dst"), pointer("cells"), pointer("masks"), t.broadcastWord(argument("bias"))
	row := func() {
		kept := t.fresh()
		VPCOMPRESSW_Z(t.op(VPSUBW, bias, t.load(cells)), t.loadMask(masks, 2, 0).Op, kept)
		VMOVUPS(kept, dst)
		skipMarked(masks, dst)
	}
	if !t.is512() {
		controls := address(table(elements(256*8, 2, func(i int) int { return wordAt(nthBit(i/8, i%8)) })))
		row = func() {
			eighths(controls, masks, dst, func(offset int, control Mem) {
				x := into(XMM(), VPSUBW, bias.AsX(), into(XMM(), VMOVUPS, cells.Offset(offset)))
				VMOVUPS(into(x, VPSHUFB, control, x), dst)
			})
		}
	}
	loop(length("masks"), 1, func() {
		row()
		advance(rowBytes, cells)
		advance(4, masks)
	})
	SUBQ(pointer("dst").Base, dst.Base)
	SHRQ(U8(1), dst.Base)
	Store(dst.Base, Return("count"))
}

func expand(t target) {
	cells, src, masks, bias := pointer("cells"), pointer("src"), pointer("masks"), t.broadcastWord(argument("bias"))
	row := func() {
		spread := t.fresh()
		VPEXPANDW_Z(t.op(VPADDW, src, bias), t.loadMask(masks, 2, 0).Op, spread)
		VMOVUPS(spread, cells)
		skipMarked(masks, src)
	}
	if !t.is512() {
		controls := address(table(elements(256*8, 2, func(i int) int {
			marked, lane := uint(i/8), i%8
			if marked>>lane&1 == 0 {
				return zeroWord
			}
			return wordAt(bits.OnesCount(marked & (1<<lane - 1)))
		})))
		row = func() {
			eighths(controls, masks, src, func(offset int, control Mem) {
				VMOVUPS(into(XMM(), VPSHUFB, control, into(XMM(), VPADDW, src, bias.AsX())), cells.Offset(offset))
			})
		}
	}
	loop(length("masks"), 1, func() {
		row()
		advance(rowBytes, cells)
		advance(4, masks)
	})
}

func markNotZero(t target) {
	masks, cells, zero := pointer("masks"), pointer("cells"), t.zero()
	loop(length("masks"), 1, func() {
		marked := GP32()
		if row := t.loadRow(cells); t.is512() {
			k := K()
			VPTESTMW(row[0], row[0], k)
			KMOVD(k, marked)
		} else {
			isZero := t.op(VPCMPEQB, zero, t.op(VPACKSSWB, row[1], row[0]))
			VPMOVMSKB(t.op(VPERMQ, U8(0xd8), isZero), marked)
			NOTL(marked)
		}
		MOVL(marked, masks)
		advance(rowBytes, cells)
		advance(4, masks)
	})
}

func repeat(t target) {
	cells, number := pointer("cells"), t.broadcastWord(argument("number"))
	loop(length("cells"), t.size/2, func() {
		VMOVUPS(number, cells)
		advance(t.size, cells)
	})
}

func (t target) zeroRow() (row []vector) {
	for range t.parts() {
		row = append(row, t.zero())
	}
	return row
}

// eachStep runs body on each vector of steps and the one above it, and endRow after each row.
func eachStep(t target, body func(part int, marked mask, step, above vector), endRow func()) {
	right, left, steps, above := pointer("right"), pointer("left"), pointer("steps"), t.zeroRow()
	loop(length("steps"), 1, func() {
		for part := range above {
			marked := t.loadMask(steps, 2, part)
			step := marked.op(VPSUBW, VPSUBW_Z, left.Offset(part*t.size), t.load(right.Offset(part*t.size)))
			body(part, marked, step, above[part])
			VMOVUPS(step, above[part])
		}
		endRow()
		advance(rowBytes, right, left)
		advance(4, steps)
	})
}

func scoreShares(t target) {
	const shares = 4
	given, ones := Mem{Base: argument("factors")}, t.splat(2, 1)
	factors := AllocLocal(shares * t.size) // AVX2 has no registers to spare
	var magnitudes, counts [shares]vector
	for i := range shares {
		magnitudes[i], counts[i] = t.zero(), t.zero()
		VMOVUPS(t.op(VPBROADCASTW, given.Offset(2*i)), factors.Offset(i*t.size))
	}
	eachStep(t, func(_ int, marked mask, step, above vector) {
		for i := range shares {
			residual := step
			if i > 0 {
				residual = marked.op(VPADDW, VPADDW_Z, step, t.op(VPMULHRSW, factors.Offset(i*t.size), above))
			}
			size := t.op(VPABSW, residual)
			VPADDD(t.op(VPMADDWD, ones, size), magnitudes[i], magnitudes[i])
			VPADDW(t.op(VPMINUW, ones, residual), counts[i], counts[i])
		}
	}, func() {})
	scores := Mem{Base: argument("scores")}
	for i := range shares {
		MOVL(t.reduce(VPADDD, magnitudes[i]).As32(), scores.Offset(8*i))
		MOVL(t.reduce(VPADDD, t.op(VPMADDWD, ones, counts[i])).As32(), scores.Offset(8*i+4))
	}
}

func predictSteps(t target) {
	dst, stride, factor := pointer("dst"), argument("stride"), t.broadcastWord(argument("factor"))
	eachStep(t, func(part int, _ mask, step, above vector) {
		residual := t.op(VPADDW, step, t.op(VPMULHRSW, factor, above))
		VMOVUPS(t.xor(t.op(VPADDW, residual, residual), t.op(VPSRAW, U8(15), residual)), dst.Offset(part*t.size))
	}, func() { LEAQ(dst.Idx(stride, 2), dst.Base) })
}

// prefixSums holds the constants for adding up a row of 16-bit cells from left to right.
type prefixSums struct {
	t                  target
	fourth, last       Op
	sources, receivers [2]Op // AVX-512: for the two steps across 128-bit lanes
}

func newPrefixSums(t target) prefixSums {
	p := prefixSums{t: t, fourth: t.constant(2, func(i int) int { return [2]int{zeroWord, wordAt(3)}[i/4%2] })}
	if !t.is512() {
		p.last = t.splat(2, wordAt(7))
		return p
	}
	for i, receivers := range []uint32{0xff00ff00, 0xffff0000} {
		p.sources[i], p.receivers[i] = t.constant(2, func(lane int) int { return max(lane&^(8<<i-1)-1, 0) }), K()
		KMOVD(copied(U64(receivers)).As32(), p.receivers[i])
	}
	return p
}

func (p prefixSums) of(row []vector) (sums []vector) {
	t := p.t
	for part, v := range row {
		v = t.op(VPADDW, t.op(VPSLLQ, U8(16), v), v)
		v = t.op(VPADDW, t.op(VPSLLQ, U8(32), v), v)
		v = t.op(VPADDW, t.op(VPSHUFB, p.fourth, v), v)
		if t.is512() {
			for i, sources := range p.sources {
				VPADDW(t.op(VPERMW, v, sources), v, p.receivers[i], v)
			}
		} else {
			carried := t.op(VPSHUFB, p.last, v)
			VPERM2I128(U8(0x08), carried, carried, carried)
			v = t.op(VPADDW, carried, v)
		}
		if part > 0 {
			v = t.op(VPADDW, t.op(VPERMQ, U8(0xff), t.op(VPSHUFB, p.last, sums[part-1])), v)
		}
		sums = append(sums, v)
	}
	return sums
}

// unzigzagger returns what undoes the zigzag of a row. It spares the shifter, which the prefix sums keep busy.
func (t target) unzigzagger() func(row []vector) []vector {
	ones, zero := t.splat(2, 1), t.zero()
	return func(row []vector) []vector {
		for part, v := range row {
			if t.is512() {
				odd, half := K(), t.op(VPAVGW, zero, v)
				VPTESTMW(ones, v, odd)
				row[part] = into(half, VPSUBW, half, zero, odd)
			} else {
				row[part] = t.xor(t.op(VPSRLW, U8(1), v), t.op(VPCMPEQW, ones, t.and(ones, v)))
			}
		}
		return row
	}
}

// integrate lets the heads ride in the first lane, which is never a step: there the whole of the number above is
// the prediction, and the sums along the row add it to every cell. A stride of 31 stands for a full block.
func integrate(t target) { integrateRows(t, 1, VPBROADCASTD, newPrefixSums(t).of) }

// integrateInterleaved does the same with a word of four heads, and sums the words along the row.
func integrateInterleaved(t target) {
	zero := t.zero()
	integrateRows(t, 4, VPBROADCASTQ, func(row []vector) (sums []vector) {
		for part, v := range row {
			if t.is512() {
				for _, words := range []U8{1, 2, 4} {
					v = t.op(VPADDW, t.op(VALIGNQ, 8-words, zero, v), v)
				}
			} else {
				v = t.op(VPADDW, t.op(VPALIGNR, U8(8), zero, v), v)
				carried := t.op(VPERMQ, U8(0x55), v)
				VPBLENDD(U8(0x0f), zero, carried, carried)
				v = t.op(VPADDW, carried, v)
			}
			if part > 0 {
				v = t.op(VPADDW, t.op(VPERMQ, U8(0xff), sums[part-1]), v)
			}
			sums = append(sums, v)
		}
		return sums
	})
}

func integrateRows(t target, headLanes int, broadcastHeads func(...Op), sumAlong func(row []vector) []vector) {
	unzigzag := t.unzigzagger()
	firstLane := t.load(t.constant(2, func(lane int) int { return -(1 - min(lane/headLanes, 1)) }))
	withFirst := func(head Op, others vector) vector {
		if t.is512() {
			const secondWhereFirst = 0xb8
			VPTERNLOGD(U8(secondWhereFirst), head, firstLane, others)
			return others
		}
		v := t.vector()
		VPBLENDVB(firstLane, head, others, v)
		return v
	}
	cells, heads, residuals, steps, stride := pointer("cells"), pointer("heads"), pointer("residuals"), pointer("steps"), argument("stride")
	above, factors := t.zeroRow(), []vector{nil, t.broadcastWord(argument("factor"))}
	factors[0] = withFirst(t.splat(2, 0x8000), t.load(factors[1]))
	VANDPS(firstLane, t.broadcastWord(argument("first")), above[0])
	rows := func(masked bool) {
		loop(length("steps"), 1, func() {
			row := t.loadRow(residuals)
			row[0] = withFirst(t.op(broadcastHeads, heads), row[0])
			for part, residual := range unzigzag(row) {
				if predicted := t.op(VPMULHRSW, factors[part], above[part]); masked {
					VMOVUPS(stepsAndHead(t, steps, part, headLanes, firstLane).op(VPSUBW, VPSUBW_Z, predicted, residual), above[part])
				} else {
					VPSUBW(predicted, residual, above[part])
				}
			}
			t.storeRow(sumAlong(above), cells)
			LEAQ(residuals.Idx(stride, 2), residuals.Base)
			advance(rowBytes, cells)
			advance(2*headLanes, heads)
			if masked {
				advance(4, steps)
			}
		})
	}
	partial, done := newLabel(), newLabel()
	CMPQ(stride, U8(lanes))
	JE(LabelRef(partial))
	rows(false)
	JMP(LabelRef(done))
	Label(partial)
	rows(true)
	Label(done)
}

func stepsAndHead(t target, steps Mem, part, headLanes int, firstLane vector) mask {
	if t.is512() {
		bits, k := GP32(), K()
		MOVL(steps, bits)
		ORL(U8(1<<headLanes-1), bits)
		KMOVD(bits, k)
		return mask{t, k}
	}
	marked := t.loadMask(steps, 2, part)
	if part == 0 {
		marked.Op = t.or(marked.Op, firstLane)
	}
	return marked
}

func scatter(t target) {
	const patchRows, patchesAcross, patchesDown = 4, 4, 8
	dst, stride, cells := pointer("dst"), argument("stride"), pointer("cells")
	snake := t.constant(2, func(i int) int { return wordAt((i ^ -(i / 8 % 2)) & 7) })
	loop(copied(U32(patchesDown)), 1, func() {
		for patch := range patchesAcross {
			for part := range t.parts() {
				from := cells.Offset(16*patch + part*2*rowBytes)
				v := t.broadcast128(from)
				for row := 1; row < t.size/16; row++ {
					if t.is512() {
						VINSERTI32X4(U8(row), from.Offset(row*rowBytes), v, v)
					} else {
						VINSERTI128(U8(row), from.Offset(row*rowBytes), v, v)
					}
				}
				VMOVUPS(t.op(VPSHUFB, snake, v), dst.Offset(part*t.size))
			}
			LEAQ(dst.Idx(stride, 2), dst.Base)
		}
		advance(patchRows*rowBytes, cells)
	})
}

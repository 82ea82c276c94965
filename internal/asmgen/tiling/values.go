package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The layout of tiling.Coding, and its forms.
const (
	doublesAt  = 0  // base, scale and offset as float64
	singlesAt  = 24 // the same as float32
	formAt     = 36
	codingSize = 40

	formSingle = 2
	formDouble = 3
	formSigned = 4
	formFloat  = 5
)

const (
	missingBits = 0x7fc00000
	signBit     = 1 << 31
)

// byForm emits body for each form, and runs the one that the coding has, or else the last.
func byForm(coding Mem, forms []int, body func(form int)) {
	done := newLabel()
	for _, form := range forms[:len(forms)-1] {
		next := newLabel()
		CMPB(coding.Offset(formAt), U8(form))
		JNE(LabelRef(next))
		body(form)
		JMP(LabelRef(done))
		Label(next)
	}
	body(forms[len(forms)-1])
	Label(done)
}

// floatShift returns the zero bits that formFloat leaves out, as the count of a vector shift.
func floatShift(coding Mem) vector {
	shift := GP64()
	VCVTTSD2SI(coding.Offset(doublesAt), shift.As32())
	return toXMM(shift)
}

func (t target) doubles(coding Mem) (base, scale, offset vector) {
	at := coding.Offset(doublesAt)
	return t.op(VBROADCASTSD, at), t.op(VBROADCASTSD, at.Offset(8)), t.op(VBROADCASTSD, at.Offset(16))
}

// inDouble widens the halves of a vector of 32-bit lanes, applies f, and narrows them again.
func (t target) inDouble(v vector, widen func(...Op), f func(vector) vector, narrow512, narrow256 func(...Op)) vector {
	if t.is512() {
		low := into(YMM(), narrow512, f(t.op(widen, v.AsY())))
		high := into(YMM(), narrow512, f(t.op(widen, into(YMM(), VEXTRACTI64X4, U8(1), v))))
		return t.op(VINSERTI64X4, U8(1), high, low.AsZ())
	}
	high, both := XMM(), YMM()
	VEXTRACTI128(U8(1), v, high)
	low := into(XMM(), narrow256, f(t.op(widen, v.AsX())))
	VINSERTI128(U8(1), into(XMM(), narrow256, f(t.op(widen, high))), low.AsY(), both)
	return both
}

// quantizer returns what turns a vector of values into codes.
func quantizer(t target, form int, coding Mem) func(values vector) vector {
	magnitude := t.splat(4, signBit-1)
	signed := func(f func(vector) vector) func(vector) vector {
		return func(values vector) vector { return t.xor(t.op(VPSRAD, U8(31), values), f(t.and(magnitude, values))) }
	}
	if form == formFloat {
		shift := floatShift(coding)
		return signed(func(v vector) vector { return t.op(VPSRLD, shift, v) })
	}
	base, scale, offset := t.doubles(coding)
	inverse := t.op(VDIVPD, scale, t.load(t.splat(8, int(math.Float64bits(1)))))
	rounded := func(f func(vector) vector) func(vector) vector {
		return func(v vector) vector { return t.inDouble(v, VCVTPS2PD, f, VCVTPD2DQ, VCVTPD2DQY) }
	}
	if form == formSigned {
		return signed(rounded(func(v vector) vector { return t.op(VMULPD, inverse, v) }))
	}
	return rounded(func(v vector) vector { return t.op(VSUBPD, base, t.op(VMULPD, inverse, t.op(VSUBPD, offset, v))) })
}

func quantize(t target) {
	const ordered = 7
	codes, given, valid, values := pointer("codes"), pointer("given"), pointer("valid"), pointer("values")
	stride, coding, rows := argument("stride"), Mem{Base: argument("c")}, length("valid")
	missing, zero, union := t.load(t.splat(4, missingBits)), t.zero(), t.zero()
	byForm(coding, []int{formFloat, formSigned, formDouble}, func(form int) {
		toCodes := quantizer(t, form, coding)
		loop(rows, 1, func() {
			// The next block along the row: its 32 streams are too many for the processor's own prefetching.
			PREFETCHT0(values.Offset(4*lanes + 63))
			PREFETCHT0(values.Offset(4*lanes + 127))
			for part := range 2 * t.parts() {
				v := t.load(values.Offset(part * t.size))
				present := mask{t, K()}
				if t.is512() {
					VCMPPS(U8(ordered), v, v, present.Op)
					KMOVW(present.Op, valid.Offset(2*part))
				} else {
					marked := GP32()
					present.Op = t.op(VCMPPS, U8(ordered), v, v)
					VMOVMSKPS(present.Op, marked)
					MOVB(marked.As8(), valid.Offset(part))
				}
				VMOVUPS(present.choose(v, missing), given.Offset(part*t.size))
				code := present.choose(toCodes(v), zero)
				VMOVUPS(code, codes.Offset(part*t.size))
				VORPS(code, union, union)
			}
			LEAQ(values.Idx(stride, 4), values.Base)
			advance(4*lanes, codes, given)
			advance(4, valid)
		})
	})
	Store(t.reduce(VORPS, union).As32(), Return("union"))
}

func narrowValues(t target) { values(t, 2, []int{formSingle, formDouble}) }
func wideValues(t target)   { values(t, 4, []int{formSingle, formDouble, formSigned, formFloat}) }

// values converts codes of size bytes.
func values(t target, size int, forms []int) {
	dst, stride, codes, cells := pointer("dst"), argument("stride"), pointer("codes"), length("codes")
	coding := pointer("codings")
	byForm(coding, forms, func(form int) {
		rows := func(row func()) {
			loop(cells, lanes, func() {
				row()
				LEAQ(dst.Idx(stride, 4), dst.Base)
				advance(size*lanes, codes)
			})
		}
		each, done := newLabel(), newLabel()
		CMPQ(length("codings"), U8(1))
		JG(LabelRef(each))
		rows(rowConverter(t, form, size, coding, codes, dst))
		JMP(LabelRef(done))
		Label(each)
		rows(func() {
			rowConverter(t, form, size, coding, codes, dst)()
			advance(codingSize, coding)
		})
		Label(done)
	})
}

// rowConverter loads a coding's parameters, and returns what converts a row with them.
func rowConverter(t target, form, size int, coding, codes, dst Mem) func() {
	load := func(v vector, cell int) vector {
		if size == 2 {
			return into(v, VPMOVZXWD, codes.Offset(2*cell))
		}
		return into(v, VMOVUPS, codes.Offset(4*cell))
	}
	if form != formDouble {
		toValues := converter(t, form, coding)
		return func() {
			for cell := 0; cell < lanes; cell += t.size / 4 {
				VMOVUPS(toValues(load(t.vector(), cell)), dst.Offset(4*cell))
			}
		}
	}
	// Loading and storing half vectors saves taking whole ones apart.
	base, scale, offset := t.doubles(coding)
	if !t.is512() {
		return func() {
			for cell := 0; cell < lanes; cell += t.size / 8 {
				v := t.op(VMULPD, scale, t.op(VADDPD, base, t.op(VCVTDQ2PD, load(t.half(), cell))))
				VMOVUPS(into(t.half(), VCVTPD2PSY, t.op(VADDPD, offset, v)), dst.Offset(4*cell))
			}
		}
	}
	one := t.splat(8, int(math.Float64bits(1)))
	return func() {
		for cell := 0; cell < lanes; cell += t.size / 8 {
			var v vector
			if size == 2 {
				v = t.op(VCVTQQ2PD, t.op(VPMOVZXWQ, codes.Offset(2*cell)))
			} else {
				v = t.op(VCVTDQ2PD, codes.Offset(4*cell))
			}
			v = t.op(VMULPD, scale, t.op(VADDPD, base, v))
			VFMADD213PD(offset, one, v) // v*1 + offset rounds as a plain sum does, and leaves the adders to the conversions
			VMOVUPS(into(t.half(), VCVTPD2PS, v), dst.Offset(4*cell))
		}
	}
}

// converter returns what turns a vector of codes into values.
func converter(t target, form int, coding Mem) func(codes vector) vector {
	signed := func(f func(vector) vector) func(vector) vector {
		return func(codes vector) vector {
			negative := t.op(VPSRAD, U8(31), codes)
			return t.or(t.op(VPSLLD, U8(31), negative), f(t.xor(negative, codes)))
		}
	}
	switch form {
	case formFloat:
		shift := floatShift(coding)
		return signed(func(v vector) vector { return t.op(VPSLLD, shift, v) })
	case formSigned:
		scale := t.op(VBROADCASTSD, coding.Offset(doublesAt+8))
		return signed(func(v vector) vector {
			return t.inDouble(v, VCVTDQ2PD, func(v vector) vector { return t.op(VMULPD, scale, v) }, VCVTPD2PS, VCVTPD2PSY)
		})
	default:
		at := coding.Offset(singlesAt)
		base, scale, offset := t.op(VBROADCASTSS, at), t.op(VBROADCASTSS, at.Offset(4)), t.op(VBROADCASTSS, at.Offset(8))
		return func(codes vector) vector {
			return t.op(VADDPS, offset, t.op(VMULPS, scale, t.op(VADDPS, base, t.op(VCVTDQ2PS, codes))))
		}
	}
}

func extremes(t target) {
	codes, valid := pointer("codes"), pointer("valid")
	top, bottom := t.load(t.splat(4, math.MaxInt32)), t.load(t.splat(4, math.MinInt32))
	least, greatest := t.load(top), t.load(bottom)
	loop(length("valid"), 1, func() {
		for part := range 2 * t.parts() {
			marked, v := t.loadMask(valid, 4, part), t.load(codes.Offset(part*t.size))
			VPMINSD(marked.choose(v, top), least, least)
			VPMAXSD(marked.choose(v, bottom), greatest, greatest)
		}
		advance(4*lanes, codes)
		advance(4, valid)
	})
	Store(t.reduce(VPMINSD, least).As32(), Return("least"))
	Store(t.reduce(VPMAXSD, greatest).As32(), Return("greatest"))
}

// splitParameters returns the base, the shift and the mask of the low bits.
func splitParameters(t target) (base, shift, lowBits vector) {
	shift = t.op(VPBROADCASTD, toXMM(argument("shift")))
	one := t.load(t.splat(4, 1))
	return t.op(VPBROADCASTD, toXMM(argument("base"))), shift, t.op(VPSUBD, one, t.op(VPSLLVD, shift, one))
}

func splitCodes(t target) {
	base, shift, lowBits := splitParameters(t)
	word, order := t.splat(4, 0xffff), t.load(t.constant(4, func(i int) int {
		quad, perVector := i/2, t.size/16
		return 2*(quad%perVector*2+quad/perVector) + i%2
	}))
	split := func(name string, part func(vector) vector) {
		dst, codes := pointer(name), pointer("codes")
		loop(length("codes"), t.size/2, func() {
			first, second := t.op(VPSUBD, base, t.load(codes)), t.op(VPSUBD, base, t.load(codes.Offset(t.size)))
			VMOVUPS(t.op(VPERMD, t.op(VPACKUSDW, part(second), part(first)), order), dst)
			advance(2*t.size, codes)
			advance(t.size, dst)
		})
	}
	split("high", func(v vector) vector { return t.and(word, t.op(VPSRLVD, shift, v)) })
	done := newLabel()
	CMPL(argument("shift").As32(), U8(0))
	JE(LabelRef(done))
	split("low", func(v vector) vector { return t.and(lowBits, v) })
	Label(done)
}

func joinCodes(t target) {
	codes, high, low := pointer("codes"), pointer("high"), pointer("low")
	base, shift, lowBits := splitParameters(t)
	loop(length("codes"), t.size/4, func() {
		both := t.or(t.op(VPSLLVD, shift, t.op(VPMOVZXWD, high)), t.and(lowBits, t.op(VPMOVZXWD, low)))
		VMOVUPS(t.op(VPADDD, base, both), codes)
		advance(t.size, codes)
		advance(t.size/2, high, low)
	})
}

func blank(t target) {
	dst, stride, valid, missing := pointer("dst"), argument("stride"), pointer("valid"), t.load(t.splat(4, missingBits))
	loop(length("valid"), 1, func() {
		for part := range 2 * t.parts() {
			at := dst.Offset(part * t.size)
			VMOVUPS(t.loadMask(valid, 4, part).choose(at, missing), at)
		}
		LEAQ(dst.Idx(stride, 4), dst.Base)
		advance(4, valid)
	})
}

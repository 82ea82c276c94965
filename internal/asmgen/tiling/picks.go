package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// A pick is 8 values wide on either target.
var ymm = target{"AVX2", 32}

// loadPick returns the lanes, and what stores a vector in the cells whose lanes are not negative.
func loadPick(t target) (lanes vector, store func(v vector)) {
	dst, stride := pointer("dst"), argument("stride")
	lanes = ymm.op(VPADDD, Mem{Base: argument("lanes")}, ymm.op(VPBROADCASTD, toXMM(argument("past"))))
	wanted, k := ymm.xor(ymm.splat(4, -1), lanes), K()
	if t.is512() {
		VPMOVD2M(wanted, k)
	}
	return lanes, func(v vector) {
		if t.is512() {
			VMOVUPS(v, k, dst)
		} else {
			VMASKMOVPS(v, wanted, dst)
		}
		LEAQ(dst.Idx(stride, 4), dst.Base)
	}
}

// permuter returns what picks 32-bit elements from a power of two of AVX2's vectors.
func permuter(indexes vector, vectors int) func(from Mem) vector {
	if vectors == 1 {
		return func(from Mem) vector {
			v := YMM()
			VPERMPS(from, indexes, v)
			return v
		}
	}
	half := permuter(indexes, vectors/2)
	later := mask{ymm, ymm.op(VPSLLD, U8(29-vectors/2), indexes)}
	return func(from Mem) vector { return later.choose(half(from.Offset(vectors/2*ymm.size)), half(from)) }
}

func pickValues(t target) {
	indexes, store := loadPick(t)
	values := pointer("values")
	picked := func(from Mem) vector {
		v := t.load(from)
		VPERMT2PS(from.Offset(t.size), indexes.AsZ(), v)
		return v.AsY().(vector)
	}
	if !t.is512() {
		picked = permuter(indexes, 4)
	}
	loop(length("values"), lanes, func() {
		store(picked(values))
		advance(4*lanes, values)
	})
}

func pickCodes(t target) {
	indexes, store := loadPick(t)
	codes, coding, rows := pointer("codes"), pointer("codings"), length("codings")
	var picked func() vector
	if t.is512() {
		lowWords := K()
		KMOVD(copied(U64(0x5555)).As32(), lowWords)
		picked = func() vector {
			v := ZMM()
			VPERMW_Z(codes, indexes.AsZ(), lowWords, v)
			return v.AsY().(vector)
		}
	} else {
		pairs, shifts := permuter(ymm.op(VPSRLD, U8(1), indexes), 2), ymm.and(ymm.splat(4, 16), ymm.op(VPSLLD, U8(4), indexes))
		picked = func() vector { return ymm.and(ymm.splat(4, 0xffff), ymm.op(VPSRLVD, shifts, pairs(codes))) }
	}
	byForm(coding, []int{formSingle, formDouble}, func(form int) {
		loop(rows, 1, func() {
			if form == formSingle {
				store(converter(ymm, form, coding)(picked()))
			} else {
				base, scale, offset := t.doubles(coding)
				value := func(v vector) vector { return t.op(VADDPD, offset, t.op(VMULPD, scale, t.op(VADDPD, base, v))) }
				if t.is512() {
					store(into(YMM(), VCVTPD2PS, value(t.op(VCVTDQ2PD, picked()))))
				} else {
					store(t.inDouble(picked(), VCVTDQ2PD, value, VCVTPD2PS, VCVTPD2PSY))
				}
			}
			advance(rowBytes, codes)
			advance(codingSize, coding)
		})
	})
}

func prefetch(target) {
	const line = 64
	data := pointer("data")
	loop(length("data"), line, func() {
		PREFETCHT0(data)
		advance(line, data)
	})
	PREFETCHT0(data)
}

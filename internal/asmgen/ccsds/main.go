// Command ccsds writes the AVX2 twins of the kernels in ingest/grib/ccsds.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -pkg ccsds -out ../../../ingest/grib/ccsds/kernels_amd64.s -stubs ../../../ingest/grib/ccsds/kernels_amd64.go

func main() {
	ConstraintExpr("!purego")
	split()
	restore()
	Generate()
}

// lanes declares a constant vector whose lane i is first + i*step.
func lanes(name string, first, step uint32) operand.Mem {
	data := GLOBL(name, RODATA|NOPTR)
	for i := range uint32(8) {
		DATA(4*int(i), operand.U32(first+i*step))
	}
	return data
}

func broadcast(value reg.Register) reg.VecVirtual {
	vector := YMM()
	VMOVD(value, vector.AsX())
	VPBROADCASTD(vector.AsX(), vector)
	return vector
}

func split() {
	indexes, ones, sevens := lanes("indexes", 0, 1), lanes("ones", 1, 0), lanes("sevens", 7, 0)
	eachByte, bigEndian := lanes("eachByte", 0x01010101, 0), lanes("bigEndian", 0x00010203, 0)

	TEXT("splitAVX2", NOSPLIT, "func(dst []uint32, data *byte, skip, k uint, table *[256]uint64) (end uint)")
	Pragma("noescape")
	Doc("splitAVX2 reads a block that starts skip bits into data, and returns the bit at which it ends,",
		"or 0 if its unary codes take more than 24 bytes. It writes whole groups of eight.")
	dst, n := Load(Param("dst").Base(), GP64()), Load(Param("dst").Len(), GP64())
	data, table, k := Load(Param("data"), GP64()), Load(Param("table"), GP64()), Load(Param("k"), GP64())
	Load(Param("skip"), reg.RCX)
	ends, end := AllocLocal(256), GP64()

	Comment("Note where each unary code ends, counting from the start of data.")
	MOVB(reg.CL, ends)
	found, base, step := GP64(), GP64(), GP64()
	XORQ(found, found)
	XORQ(base, base)
	MOVQ(operand.U64(0x0808080808080808), step)
	for i := range 24 {
		bits, positions := GP64(), GP64()
		MOVBQZX(operand.Mem{Base: data, Disp: i}, bits)
		if i == 0 {
			SHLB(reg.CL, bits.As8())
			SHRB(reg.CL, bits.As8())
		}
		MOVQ(operand.Mem{Base: table, Index: bits, Scale: 8}, positions)
		ADDQ(base, positions)
		MOVQ(positions, ends.Offset(1).Idx(found, 1))
		POPCNTQ(bits, bits)
		ADDQ(bits, found)
		ADDQ(step, base)
		if i%12 == 11 {
			CMPQ(found, n)
			JAE(operand.LabelRef("join"))
		}
	}
	XORQ(end, end)
	Store(end, Return("end"))
	RET()

	Label("join")
	at := GP64()
	MOVBQZX(ends.Idx(n, 1), at)
	MOVQ(k, end)
	IMULQ(n, end)
	ADDQ(at, end)
	Store(end, Return("end"))

	Comment("Eight samples have k bytes of low bits, so every group lies alike in its bytes.")
	skip, unused := GP64(), GP64()
	MOVQ(at, skip)
	ANDQ(operand.U8(7), skip)
	SHRQ(operand.U8(3), at)
	ADDQ(at, data)
	MOVQ(operand.U32(32), unused)
	SUBQ(k, unused)
	width, right := broadcast(k.(reg.GPVirtual).As32()), broadcast(unused.As32())
	left, pick := YMM(), YMM()
	VPMULLW(indexes, width, left)
	VPADDD(broadcast(skip.As32()), left, left)
	VPSRLD(operand.U8(3), left, pick)
	VPMULLD(eachByte, pick, pick)
	VPADDD(bigEndian, pick, pick)
	VPAND(sevens, left, left)

	i := GP64()
	XORQ(i, i)
	Label("group")
	high, before, low := YMM(), YMM(), YMM()
	VPMOVZXBD(ends.Offset(1).Idx(i, 1), high)
	VPMOVZXBD(ends.Idx(i, 1), before)
	VPSUBD(before, high, high)
	VPSUBD(ones, high, high)
	VPSLLVD(width, high, high)
	VBROADCASTI128(operand.Mem{Base: data}, low)
	VPSHUFB(pick, low, low)
	VPSLLVD(left, low, low)
	VPSRLVD(right, low, low)
	VPOR(low, high, high)
	VMOVDQU(high, operand.Mem{Base: dst, Index: i, Scale: 4})
	ADDQ(k, data)
	ADDQ(operand.U8(8), i)
	CMPQ(i, n)
	JB(operand.LabelRef("group"))
	VZEROUPPER()
	RET()
}

func restore() {
	lastLane := lanes("lastLane", 7, 0)

	TEXT("restoreAVX2", NOSPLIT, "func(samples []uint32, value, outside uint32) (done int)")
	Pragma("noescape")
	Doc("restoreAVX2 restores groups of eight until one has a step that, taken either way, sets a bit of outside.")
	samples, n := Load(Param("samples").Base(), GP64()), Load(Param("samples").Len(), GP64())
	value, outside := broadcast(Load(Param("value"), GP32())), broadcast(Load(Param("outside"), GP32()))
	last, done := YMM(), GP64()
	VMOVDQU(lastLane, last)
	ANDQ(operand.I8(-8), n)
	XORQ(done, done)

	Label("group")
	CMPQ(done, n)
	JAE(operand.LabelRef("finish"))
	group := operand.Mem{Base: samples, Index: done, Scale: 4}
	step, sum, other := YMM(), YMM(), YMM()
	VMOVDQU(group, step)
	VPSLLD(operand.U8(31), step, other)
	VPSRAD(operand.U8(31), other, other)
	VPSRLD(operand.U8(1), step, step)
	VPXOR(other, step, step)

	Comment("Sum along each half, then carry the first half's total into the second.")
	VPSLLDQ(operand.U8(4), step, sum)
	VPADDD(step, sum, sum)
	VPSLLDQ(operand.U8(8), sum, other)
	VPADDD(other, sum, sum)
	VPSHUFD(operand.U8(0xff), sum, other)
	VPERM2I128(operand.U8(0x08), other, other, other)
	VPADDD(other, sum, sum)
	total := YMM()
	VPERMD(sum, last, total)
	VPADDD(value, sum, sum)

	VPSUBD(step, sum, other)
	VPSUBD(step, other, other)
	VPOR(sum, other, other)
	VPTEST(outside, other)
	JNZ(operand.LabelRef("finish"))
	VMOVDQU(sum, group)
	VPADDD(total, value, value)
	ADDQ(operand.U8(8), done)
	JMP(operand.LabelRef("group"))

	Label("finish")
	Store(done, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

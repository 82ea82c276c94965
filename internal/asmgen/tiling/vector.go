package main

import (
	"encoding/binary"
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Operands are in Go's order: sources from last to first, then the destination. Only the first may
// be memory, so constants stand there: op(VPSUBW, b, a) is a - b.

type (
	vector = reg.VecVirtual
	scalar = reg.GPVirtual
)

const (
	lanes    = 32
	rowBytes = 2 * lanes // of 16-bit cells
)

// A target is an instruction set, with the size of its vectors in bytes.
type target struct {
	name string
	size int
}

func (t target) is512() bool { return t.size == 64 }

// parts is the number of vectors in a row of 16-bit cells. A row of 32-bit cells has twice as many.
func (t target) parts() int { return rowBytes / t.size }

func (t target) vector() vector {
	if t.is512() {
		return ZMM()
	}
	return YMM()
}

// half returns a new vector of half the size.
func (t target) half() vector {
	if t.is512() {
		return YMM()
	}
	return XMM()
}

// op emits an instruction that writes a new vector.
func (t target) op(instruction func(...Op), sources ...Op) vector {
	return into(t.vector(), instruction, sources...)
}

func into(dst vector, instruction func(...Op), sources ...Op) vector {
	instruction(append(sources, dst)...)
	return dst
}

// The forms for floats are the only ones that both targets spell alike.

func (t target) load(from Op) vector { return t.op(VMOVUPS, from) }
func (t target) and(a, b Op) vector  { return t.op(VANDPS, a, b) }
func (t target) or(a, b Op) vector   { return t.op(VORPS, a, b) }
func (t target) xor(a, b Op) vector  { return t.op(VXORPS, a, b) }

func (t target) zero() vector {
	v := t.vector()
	return into(v, VXORPS, v, v)
}

// fresh returns a destination for compressing or expanding, which on Zen waits for its old content
// even when it zeroes.
func (t target) fresh() vector { return t.zero() }

// broadcast128 repeats 16 bytes of memory.
func (t target) broadcast128(from Mem) vector {
	if t.is512() {
		return t.op(VBROADCASTI32X4, from)
	}
	v := t.vector()
	VBROADCASTI128(from, v)
	return v
}

// broadcastWord repeats the low 16 bits of a register.
func (t target) broadcastWord(from scalar) vector {
	return t.op(VPBROADCASTW, toXMM(from))
}

func toXMM(from scalar) vector {
	x := XMM()
	VMOVD(from.As32(), x)
	return x
}

// fold combines the 128-bit lanes of a vector.
func (t target) fold(instruction func(...Op), v vector) vector {
	if t.is512() {
		v = into(YMM(), instruction, into(YMM(), VEXTRACTI64X4, U8(1), v), v.AsY())
	}
	high := XMM()
	VEXTRACTI128(U8(1), v, high)
	return into(XMM(), instruction, high, v.AsX())
}

// reduce combines all the 32-bit lanes of a vector.
func (t target) reduce(instruction func(...Op), v vector) scalar {
	x := t.fold(instruction, v)
	for _, order := range []U8{0x4e, 0xb1} {
		x = into(XMM(), instruction, into(XMM(), VPSHUFD, order, x), x)
	}
	result := GP64()
	VMOVD(x, result.As32())
	return result
}

// tables holds the data that is already declared, by content.
var tables = map[string]Mem{}

// table declares read-only data, a multiple of 8 bytes long.
func table(data []byte) Mem {
	if known, ok := tables[string(data)]; ok {
		return known
	}
	symbol := GLOBL(fmt.Sprintf("table%d", len(tables)), RODATA|NOPTR)
	for at := 0; at < len(data); at += 8 {
		DATA(at, U64(binary.LittleEndian.Uint64(data[at:])))
	}
	tables[string(data)] = symbol
	return symbol
}

// elements lays out count numbers of size bytes each.
func elements(count, size int, element func(i int) int) []byte {
	var data []byte
	for i := range count {
		data = append(data, binary.LittleEndian.AppendUint64(nil, uint64(element(i)))[:size]...)
	}
	return data
}

// constant returns a vector of elements of size bytes. AVX2 is short of registers, so there it stays in memory.
func (t target) constant(size int, element func(i int) int) Op {
	data := table(elements(t.size/size, size, element))
	if t.is512() {
		return t.load(data)
	}
	return data
}

func (t target) splat(size, value int) Op { return t.constant(size, func(int) int { return value }) }

// A mask marks lanes: in a mask register with AVX-512, or with all their bits in a vector.
type mask struct {
	t target
	Op
}

// loadMask reads the bits for one vector of a row, whose elements have size bytes.
func (t target) loadMask(row Mem, size, part int) mask {
	if t.is512() {
		k := K()
		if size == 2 {
			KMOVD(row, k)
		} else {
			KMOVW(row.Offset(2*part), k)
		}
		return mask{t, k}
	}
	marked := t.vector()
	if size == 2 {
		bits := t.constant(2, func(i int) int { return 1 << i })
		VPCMPEQW(bits, t.and(bits, t.op(VPBROADCASTW, row.Offset(2*part))), marked)
	} else {
		bits := t.constant(4, func(i int) int { return 1 << (8*part + i) })
		VPCMPEQD(bits, t.and(bits, t.op(VPBROADCASTD, row)), marked)
	}
	return mask{t, marked}
}

// op emits an instruction, given with its zeroing form, whose result is zero in the lanes that are not marked.
func (m mask) op(plain func(...Op), zeroing func(a, b, k, dst Op), a, b Op) vector {
	if !m.t.is512() {
		return m.t.and(m.Op, m.t.op(plain, a, b))
	}
	v := m.t.vector()
	zeroing(a, b, m.Op, v)
	return v
}

// choose takes the marked 32-bit lanes from a, and the rest from b.
func (m mask) choose(a Op, b vector) vector {
	if m.t.is512() {
		return m.t.op(VPBLENDMD, a, b, m.Op)
	}
	v := m.t.vector()
	VBLENDVPS(m.Op, a, b, v)
	return v
}

// Scalars and control.

func pointer(name string) Mem { return Mem{Base: Load(Param(name).Base(), GP64())} }

func length(name string) scalar {
	n := GP64()
	Load(Param(name).Len(), n)
	return n
}

func argument(name string) scalar {
	n := GP64()
	Load(Param(name), n)
	return n
}

func zeroed() scalar {
	n := GP64()
	XORL(n.As32(), n.As32())
	return n
}

func copied(from Op) scalar {
	n := GP64()
	MOVQ(from, n)
	return n
}

func address(of Mem) Mem {
	base := GP64()
	LEAQ(of, base)
	return Mem{Base: base}
}

func advance(bytes int, pointers ...Mem) {
	for _, p := range pointers {
		ADDQ(U32(bytes), p.Base)
	}
}

var labels int

func newLabel() string {
	labels++
	return fmt.Sprintf("label%d", labels)
}

// loop runs body at least once, taking step off count each time, until none is left.
func loop(count scalar, step int, body func()) {
	top := newLabel()
	Label(top)
	body()
	SUBQ(U32(step), count)
	JG(LabelRef(top))
}

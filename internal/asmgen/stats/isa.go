package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Operands come in Go's order: VSUBPS(b, a, dst) is a - b.

// Predicates of VCMPPS.
const (
	equal       = 0x00
	unordered   = 0x03
	ordered     = 0x07
	unequal     = 0x0c // false for NaN, like the next three
	less        = 0x11
	lessOrEqual = 0x12
	greater     = 0x1e
	notEqual    = 0x04 // true for NaN
)

const (
	nanBits = 0x7fc00000
	oneBits = 0x3f800000
	signBit = 0x80000000
)

// isa hides how AVX2 and AVX-512 differ. It hands out vector registers itself, since avo would give
// AVX2 code those that only AVX-512 has.
type isa struct {
	name             string
	lanes, registers int
	used, labels     int
}

type vector = reg.VecPhysical

func (s *isa) wide() bool { return s.lanes == 16 }
func (s *isa) bytes() int { return 4 * s.lanes }

func (s *isa) function(name, signature string) {
	TEXT(name+s.name, NOSPLIT, signature)
	Pragma("noescape")
	s.used, s.labels = 0, 0
}

func finish() {
	VZEROUPPER()
	RET()
}

func (s *isa) vector() vector {
	if s.used == s.registers {
		panic("out of vector registers for " + s.name)
	}
	spec := reg.S256
	if s.wide() {
		spec = reg.S512
	}
	s.used++
	return reg.Vector.Lookup(reg.Index(s.used-1), spec).(vector)
}

// scope frees the registers that body takes.
func (s *isa) scope(body func()) {
	defer func(used int) { s.used = used }(s.used)
	body()
}

// half is the part of v that holds as many float32 as all of it holds float64.
func (s *isa) half(v vector) reg.Register {
	if s.wide() {
		return v.AsY()
	}
	return v.AsX()
}

// split calls body with the offset in bytes of each half of some vectors of float32.
func (s *isa) split(vectors int, body func(part, offset int)) {
	for part := range 2 * vectors {
		body(part, part*s.bytes()/2)
	}
}

// widen loads half a vector of float32 as float64.
func (s *isa) widen(from Op) vector {
	v := s.vector()
	VCVTPS2PD(from, v)
	return v
}

// narrow stores v as float32, and spoils it.
func (s *isa) narrow(v vector, to Mem) {
	if s.wide() {
		VCVTPD2PS(v, v.AsY())
	} else {
		VCVTPD2PSY(v, v.AsX())
	}
	VMOVUPS(s.half(v), to)
}

func (s *isa) load(from Op) vector {
	v := s.vector()
	VMOVUPS(from, v)
	return v
}

func (s *isa) zero() vector {
	v := s.vector()
	VXORPS(v, v, v)
	return v
}

// spread fills a vector with the low 32 bits of a general register.
func (s *isa) spread(r reg.GPVirtual) vector {
	v := s.vector()
	VMOVD(r.As32(), v.AsX())
	VPBROADCASTD(v.AsX(), v)
	return v
}

func (s *isa) constant(bits uint32) vector {
	r := GP64()
	MOVL(U32(bits), r.As32())
	return s.spread(r)
}

func (s *isa) double(value float64) vector {
	v, r := s.vector(), GP64()
	MOVQ(U64(math.Float64bits(value)), r)
	VMOVQ(r, v.AsX())
	VBROADCASTSD(v.AsX(), v)
	return v
}

// parameter fills a vector with a float32 or a float64 argument.
func (s *isa) parameter(name string, broadcast func(...Op)) vector {
	argument, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	v := s.vector()
	broadcast(argument.Addr, v)
	return v
}

func (s *isa) mask() Op {
	if s.wide() {
		return K()
	}
	return s.vector()
}

func (s *isa) compare(a vector, predicate uint8, b Op) Op {
	mask := s.mask()
	VCMPPS(U8(predicate), b, a, mask)
	return mask
}

// both returns the lanes that two masks select, and spoils the first.
func (s *isa) both(a, b Op) Op {
	if s.wide() {
		KANDW(b, a, a)
	} else {
		VANDPS(b, a, a)
	}
	return a
}

func (s *isa) assign(mask, from Op) {
	if s.wide() {
		KMOVW(from, mask)
	} else {
		VMOVAPS(from, mask)
	}
}

// selected returns a bit for each lane of a mask.
func (s *isa) selected(mask Op) reg.GPVirtual {
	lanes := GP32()
	if s.wide() {
		KMOVW(mask, lanes)
	} else {
		VMOVMSKPS(mask, lanes)
	}
	return lanes
}

// replace sets the lanes of v that the mask selects.
func (s *isa) replace(v vector, mask Op, with vector) {
	if s.wide() {
		VMOVAPS(with, mask, v)
	} else {
		VBLENDVPS(mask, with, v, v)
	}
}

// increment adds 1 to the lanes that the mask selects.
func (s *isa) increment(counts vector, mask Op, minusOne vector) {
	if s.wide() {
		VPSUBD(minusOne, counts, mask, counts)
	} else {
		VPSUBD(mask, counts, counts)
	}
}

var laneNumbers *Mem

// firstLanes selects the lanes whose number is below n.
func (s *isa) firstLanes(n reg.GPVirtual) Op {
	if laneNumbers == nil {
		table := GLOBL("laneNumbers", RODATA|NOPTR)
		for lane := range 16 {
			DATA(4*lane, U32(lane))
		}
		laneNumbers = &table
	}
	mask := s.mask()
	s.scope(func() { VPCMPGTD(*laneNumbers, s.spread(n), mask) })
	return mask
}

// loadSome loads the lanes that the mask selects, and touches no other memory. The rest are zero.
func (s *isa) loadSome(from Mem, mask Op) vector {
	v := s.vector()
	if s.wide() {
		VMOVUPS_Z(from, mask, v)
	} else {
		VMASKMOVPS(from, mask, v)
	}
	return v
}

// flipNegative turns floats into keys that order as integers, and back.
func (s *isa) flipNegative(v vector) {
	s.scope(func() {
		flip := s.vector()
		VPSRAD(U8(31), v, flip)
		VPSRLD(U8(1), flip, flip)
		VXORPS(flip, v, v)
	})
}

func integer(name string) reg.GPVirtual { return Load(Param(name), GP64()).(reg.GPVirtual) }
func base(name string) reg.GPVirtual    { return Load(Param(name).Base(), GP64()).(reg.GPVirtual) }
func length(name string) reg.GPVirtual  { return Load(Param(name).Len(), GP64()).(reg.GPVirtual) }

// element addresses one element of a slice argument.
func element(name string, index reg.Register, size uint8) Mem {
	return Mem{Base: base(name), Index: index, Scale: size}
}

func zeroed() reg.GPVirtual {
	r := GP64()
	XORL(r.As32(), r.As32())
	return r
}

func copyOf(from reg.Register) reg.GPVirtual {
	r := GP64()
	MOVQ(from, r)
	return r
}

// loop runs body and adds step to i, for as long as i is below end.
func (s *isa) loop(i, end reg.Register, step int, body func()) {
	s.labels++
	top, test := fmt.Sprint("loop", s.labels), fmt.Sprint("test", s.labels)
	JMP(LabelRef(test))
	Label(top)
	s.scope(body)
	ADDQ(U32(step), i)
	Label(test)
	CMPQ(i, end)
	JL(LabelRef(top))
}

// cells loops over the range from the argument "from" to the argument "to", which is whole vectors.
// It takes up to unroll of them at a time.
func (s *isa) cells(unroll int, body func(i reg.Register, vectors int)) {
	i := integer("from")
	for vectors := unroll; vectors > 0; vectors /= 2 {
		end := integer("to")
		if vectors > 1 {
			SUBQ(U32((vectors-1)*s.lanes), end)
		}
		s.loop(i, end, vectors*s.lanes, func() { body(i, vectors) })
	}
}

// members loops over the rows of the matrix in the arguments "values", "stride" and "members", at cell i.
func (s *isa) members(i reg.Register, body func(row Mem)) {
	row, stride := GP64(), integer("stride")
	LEAQ(element("values", i, 4), row)
	SHLQ(U8(2), stride)
	s.loop(zeroed(), integer("members"), 1, func() {
		body(Mem{Base: row})
		ADDQ(stride, row)
	})
}

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// operator writes a kernel of query/expr, for a dst of whole vectors. prepare sets up constants, and
// returns the body of the loop.
func (s *isa) operator(name string, prepare func() func(dst, a, b, c Mem)) {
	s.function(name, "func(dst, a, b, c []float32)")
	body, i := prepare(), zeroed()
	dst, a, b, c := element("dst", i, 4), element("a", i, 4), element("b", i, 4), element("c", i, 4)
	s.loop(i, length("dst"), s.lanes, func() { body(dst, a, b, c) })
	finish()
}

// inPlace writes an operator that changes a vector of its first operand, with the help of a constant.
func (s *isa) inPlace(name string, bits uint32, change func(v, constant vector, b Mem)) {
	s.operator(name, func() func(dst, a, b, c Mem) {
		constant := s.constant(bits)
		return func(dst, a, b, _ Mem) {
			v := s.load(a)
			change(v, constant, b)
			VMOVUPS(v, dst)
		}
	})
}

// test writes an operator that gives 1 where the mask of holds is set, NaN where an operand is, and else 0.
func (s *isa) test(name string, holds func(a, b, zero vector) Op) {
	s.operator(name, func() func(dst, a, b, c Mem) {
		zero, one, nan := s.zero(), s.constant(oneBits), s.constant(nanBits)
		return func(dst, a, b, _ Mem) {
			x, y, flag := s.load(a), s.load(b), s.zero()
			missing := s.compare(x, unordered, y)
			s.replace(flag, holds(x, y, zero), one)
			s.replace(flag, missing, nan)
			VMOVUPS(flag, dst)
		}
	})
}

func (s *isa) operators() {
	arithmetic := func(name string, instruction func(...Op)) {
		s.inPlace(name, 0, func(v, _ vector, b Mem) { instruction(b, v, v) })
	}
	arithmetic("add", VADDPS)
	arithmetic("subtract", VSUBPS)
	arithmetic("divide", VDIVPS)
	s.inPlace("squareRoot", 0, func(v, _ vector, _ Mem) { VSQRTPS(v, v) })
	s.inPlace("negate", signBit, func(v, sign vector, _ Mem) { VXORPS(v, sign, v) })
	s.inPlace("absolute", signBit, func(v, sign vector, _ Mem) { VANDNPS(v, sign, v) })
	s.inPlace("tidy", nanBits, func(v, nan vector, _ Mem) { s.replace(v, s.compare(v, unordered, v), nan) })
	s.inPlace("isMissing", oneBits, func(v, one vector, _ Mem) {
		missing := s.compare(v, unordered, v)
		VXORPS(v, v, v)
		s.replace(v, missing, one)
	})

	comparison := func(name string, predicate uint8) {
		s.test(name, func(a, b, _ vector) Op { return s.compare(a, predicate, b) })
	}
	comparison("less", less)
	comparison("lessOrEqual", lessOrEqual)
	comparison("equal", equal)
	comparison("unequal", unequal)
	s.test("not", func(a, _, zero vector) Op { return s.compare(a, equal, zero) })
	s.test("either", func(a, b, zero vector) Op {
		VORPS(b, a, a)
		return s.compare(a, notEqual, zero) // the bits of two numbers may make a NaN
	})
	s.test("both", func(a, b, zero vector) Op {
		s.replace(a, s.compare(b, equal, zero), zero)
		return s.compare(a, unequal, zero)
	})

	s.operator("where", func() func(dst, a, b, c Mem) {
		zero := s.zero()
		return func(dst, a, b, c Mem) {
			condition, chosen := s.load(a), s.load(b)
			s.replace(chosen, s.compare(condition, equal, zero), s.load(c))
			s.replace(chosen, s.compare(condition, unordered, condition), condition)
			VMOVUPS(chosen, dst)
		}
	})
	s.operator("hypot", func() func(dst, a, b, c Mem) {
		return func(dst, a, b, _ Mem) {
			s.split(1, func(_, offset int) {
				x, y := s.widen(a.Offset(offset)), s.widen(b.Offset(offset))
				VMULPD(x, x, x)
				VFMADD231PD(y, y, x)
				VSQRTPD(x, x)
				s.narrow(x, dst.Offset(offset))
			})
		}
	})
}

// curve counts the knots at or below x to find its piece. The tables are padded to multiples of 16.
func (s *isa) curve() {
	s.function("curve", "func(dst, xs, knots []float32, origins, bases, slopes []float64, first, last float32)")
	first, last, minusOne := s.parameter("first", VBROADCASTSS), s.parameter("last", VBROADCASTSS), s.constant(0xffffffff)
	i, knots, count := zeroed(), base("knots"), length("knots")
	tables := [3]reg.Register{base("origins"), base("bases"), base("slopes")}
	s.loop(i, length("dst"), s.lanes, func() {
		x, piece, k := s.load(element("xs", i, 4)), s.zero(), zeroed()
		s.loop(k, count, 2, func() {
			for next := range 2 {
				knot := s.vector()
				VBROADCASTSS(Mem{Base: knots, Index: k, Scale: 4, Disp: 4 * next}, knot)
				s.increment(piece, s.compare(knot, lessOrEqual, x), minusOne)
			}
		})
		VMAXPS(x, first, x) // in this order they keep a NaN
		VMINPS(x, last, x)
		s.split(1, func(part, offset int) {
			s.scope(func() {
				if part == 1 {
					s.lowerUpperHalf(x)
					s.lowerUpperHalf(piece)
				}
				v, found := s.widen(s.half(x)), s.lookUp(tables, s.half(piece), count)
				VSUBPD(found[0], v, v)
				VFMADD231PD(found[2], v, found[1])
				s.narrow(found[1], element("dst", i, 4).Offset(offset))
			})
		})
	})
	finish()
}

func (s *isa) lowerUpperHalf(v vector) {
	if s.wide() {
		VEXTRACTF32X8(U8(1), v, v.AsY())
	} else {
		VEXTRACTF128(U8(1), v, v.AsX())
	}
}

// lookUp fetches float64 from tables, at indexes of up to last. AVX-512 permutes sixteen entries
// at a time, which is several times quicker than a gather.
func (s *isa) lookUp(tables [3]reg.Register, indexes, last reg.Register) [3]vector {
	found := [3]vector{s.zero(), s.zero(), s.zero()}
	if !s.wide() {
		for t, table := range tables {
			all := s.vector()
			VPCMPEQD(all, all, all)
			VGATHERDPD(all, Mem{Base: table, Index: indexes, Scale: 8}, found[t])
		}
		return found
	}
	wanted, start, end := s.vector(), zeroed(), copyOf(last)
	VPMOVZXDQ(indexes, wanted)
	INCQ(end)
	s.loop(start, end, 16, func() {
		reached, v := K(), s.vector()
		VPBROADCASTQ(start, v)
		VPCMPQ(U8(2), wanted, v, reached)
		for t, table := range tables {
			VMOVUPD(Mem{Base: table, Index: start, Scale: 8}, v)
			VPERMT2PD(Mem{Base: table, Index: start, Scale: 8, Disp: 64}, wanted, v)
			VMOVAPD(v, reached, found[t])
		}
	})
	return found
}

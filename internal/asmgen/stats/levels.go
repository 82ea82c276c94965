package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var logConstants *Mem

// logRatio returns log(a/b), as stats.LogRatio does.
func (s *isa) logRatio(a, b vector) vector {
	floats := []float32{math.Ln2 / (1 << 23), 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2}
	if logConstants == nil {
		table := GLOBL("logConstants", RODATA|NOPTR)
		DATA(0, U32(1<<22))
		DATA(4, U32(0xff800000))
		for k, value := range floats {
			DATA(8+4*k, U32(math.Float32bits(value)))
		}
		logConstants = &table
	}
	sum := s.vector()
	s.scope(func() {
		octaves, z, square, constant := s.vector(), s.vector(), s.vector(), s.vector()
		number := func(k int) vector {
			VBROADCASTSS(logConstants.Offset(4*k), constant)
			return constant
		}
		VPSUBD(b, a, octaves)
		VPADDD(number(0), octaves, octaves)
		VANDPS(number(1), octaves, octaves)
		VPADDD(octaves, b, square)
		VSUBPS(square, a, z)
		VADDPS(square, a, square)
		VDIVPS(square, z, z)
		VMULPS(z, z, square)
		VMOVAPS(number(3), sum)
		for k := 4; k < 2+len(floats); k++ {
			VMULPS(square, sum, sum)
			VADDPS(number(k), sum, sum)
		}
		VMULPS(z, sum, sum)
		VCVTDQ2PS(octaves, octaves)
		VMULPS(number(2), octaves, octaves)
		VADDPS(octaves, sum, sum)
	})
	return sum
}

// between writes a twin of Layer.Interpolate. It passes over vectors in which no target lies in the layer.
func (s *isa) between(name string, logarithmic bool) {
	s.function(name, "func(dst, targets, tops, bottoms, atTop, atBottom []float32, from, to int)")
	rows := map[string]reg.GPVirtual{}
	for _, row := range []string{"dst", "targets", "tops", "bottoms", "atTop", "atBottom"} {
		rows[row] = base(row)
	}
	nan := s.constant(nanBits)
	s.cells(1, func(i reg.Register, _ int) {
		at := func(row string) Mem { return Mem{Base: rows[row], Index: i, Scale: 4} }
		x, a, b, least, inside := s.load(at("targets")), s.load(at("tops")), s.load(at("bottoms")), s.vector(), s.mask()
		s.scope(func() {
			greatest := s.vector()
			VMINPS(b, a, least)
			VMAXPS(b, a, greatest)
			s.assign(inside, s.both(s.within(x, least, greatest), s.compare(a, ordered, b)))
		})
		lanes := s.selected(inside)
		TESTL(lanes, lanes)
		JZ(LabelRef("next"))
		var part, whole vector
		if logarithmic {
			part, whole = s.logRatio(x, a), s.logRatio(b, a)
			s.scope(func() { s.replace(part, s.compare(least, lessOrEqual, s.zero()), nan) })
		} else {
			part, whole = s.vector(), s.vector()
			VSUBPS(a, x, part)
			VSUBPS(a, b, whole)
		}
		VDIVPS(whole, part, part)
		first, second, value := s.load(at("atTop")), s.load(at("atBottom")), whole
		VSUBPS(first, second, value)
		VMULPS(part, value, value)
		VADDPS(first, value, value)
		s.scope(func() {
			s.replace(value, s.compare(x, equal, b), second)
			s.replace(value, s.compare(x, equal, a), first)
			s.replace(value, s.compare(value, unordered, value), nan)
		})
		out := s.load(at("dst"))
		s.replace(out, inside, value)
		VMOVUPS(out, at("dst"))
		s.replace(x, inside, nan)
		VMOVUPS(x, at("targets"))
		Label("next")
	})
	finish()
}

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// within selects the lanes of v from low to high.
func (s *isa) within(v, low, high vector) Op {
	return s.both(s.compare(low, lessOrEqual, v), s.compare(v, lessOrEqual, high))
}

func (s *isa) shares() {
	s.function("shares", "func(dst []float32, low, high, count float32, "+matrixParameters+")")
	low, high, count := s.parameter("low", VBROADCASTSS), s.parameter("high", VBROADCASTSS), s.parameter("count", VBROADCASTSS)
	minusOne, nan := s.constant(0xffffffff), s.constant(nanBits)
	s.cells(2, func(i reg.Register, vectors int) {
		var meeting, missing []vector
		for range vectors {
			meeting, missing = append(meeting, s.zero()), append(missing, s.zero())
		}
		s.members(i, func(row Mem) {
			for k := range vectors {
				s.scope(func() {
					v := s.load(row.Offset(k * s.bytes()))
					s.increment(meeting[k], s.within(v, low, high), minusOne)
					s.replace(missing[k], s.compare(v, unordered, v), nan)
				})
			}
		})
		for k, share := range meeting {
			VCVTDQ2PS(share, share)
			VDIVPS(count, share, share)
			s.replace(share, s.compare(missing[k], unordered, missing[k]), nan)
			VMOVUPS(share, element("dst", i, 4).Offset(k*s.bytes()))
		}
	})
	finish()
}

func (s *isa) flag() {
	s.function("flag", "func(words []uint32, values []float32, low, high float32, bit uint32, from, to int)")
	low, high, bit := s.parameter("low", VBROADCASTSS), s.parameter("high", VBROADCASTSS), s.parameter("bit", VBROADCASTSS)
	missingBit, words, values := s.constant(signBit), base("words"), base("values")
	s.cells(1, func(i reg.Register, _ int) {
		v, flags, at := s.load(Mem{Base: values, Index: i, Scale: 4}), s.zero(), Mem{Base: words, Index: i, Scale: 4}
		s.replace(flags, s.within(v, low, high), bit)
		s.replace(flags, s.compare(v, unordered, v), missingBit)
		VORPS(at, flags, flags)
		VMOVUPS(flags, at)
	})
	finish()
}

func (s *isa) anyMissing() {
	s.function("anyMissing", "func(values []float32, from, to int) (found int32)")
	values, missing := base("values"), s.zero()
	s.cells(4, func(i reg.Register, vectors int) {
		for k := range vectors {
			v := s.load(Mem{Base: values, Index: i, Scale: 4, Disp: k * s.bytes()})
			VORPS(s.compare(v, unordered, v), missing, missing)
		}
	})
	Store(s.selected(missing), Return("found"))
	finish()
}

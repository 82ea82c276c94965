package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const matrixParameters = "values []float32, stride, members, from, to int"

func (s *isa) moments() {
	s.function("moments", "func(means, deviations []float32, count, perMember, perDivisor float64, "+matrixParameters+")")
	one := s.double(1)
	s.cells(s.registers/8, func(i reg.Register, vectors int) {
		var firsts, sums, squares []vector
		firstRow := element("values", i, 4)
		s.split(vectors, func(_, offset int) {
			firsts, sums, squares = append(firsts, s.widen(firstRow.Offset(offset))), append(sums, s.zero()), append(squares, s.zero())
		})
		s.members(i, func(row Mem) {
			s.split(vectors, func(part, offset int) {
				s.scope(func() {
					v := s.widen(row.Offset(offset))
					VFMADD231PD(one, v, sums[part]) // an addition, on the multipliers: the adders are busy converting
					VSUBPD(firsts[part], v, v)
					VFMADD231PD(v, v, squares[part])
				})
			})
		})
		count, perMember, perDivisor := s.parameter("count", VBROADCASTSD), s.parameter("perMember", VBROADCASTSD), s.parameter("perDivisor", VBROADCASTSD)
		means, deviations := element("means", i, 4), element("deviations", i, 4)
		s.split(vectors, func(part, offset int) {
			v, sum := firsts[part], sums[part]
			VMULPD(count, v, v)
			VSUBPD(v, sum, v)
			VMULPD(v, v, v)
			VMULPD(perMember, v, v)
			VSUBPD(v, squares[part], v)
			VMULPD(perDivisor, v, v)
			VSQRTPD(v, v)
			VDIVPD(count, sum, sum)
			s.narrow(sum, means.Offset(offset))
			s.narrow(v, deviations.Offset(offset))
		})
	})
	finish()
}

func (s *isa) tally() {
	s.function("tally", "func(below, above, present []int32, thresholds []float32, "+matrixParameters+")")
	minusOne := s.constant(0xffffffff)
	s.cells(2, func(i reg.Register, vectors int) {
		outputs := []string{"below", "above", "present"}
		var thresholds, counts []vector
		for k := range vectors {
			thresholds = append(thresholds, s.load(element("thresholds", i, 4).Offset(k*s.bytes())))
			counts = append(counts, s.zero(), s.zero(), s.zero())
		}
		s.members(i, func(row Mem) {
			for k, threshold := range thresholds {
				s.scope(func() {
					v := s.load(row.Offset(k * s.bytes()))
					s.increment(counts[3*k], s.compare(v, less, threshold), minusOne)
					s.increment(counts[3*k+1], s.compare(v, greater, threshold), minusOne)
					s.increment(counts[3*k+2], s.compare(v, ordered, v), minusOne)
				})
			}
		})
		for k, count := range counts {
			VMOVUPS(count, element(outputs[k%3], i, 4).Offset(k/3*s.bytes()))
		}
	})
	finish()
}

func (s *isa) distances() {
	s.function("distances", "func(offsets, squares, pairs, errors []float64, truth []float32, firstFactor float64, "+matrixParameters+")")
	two, sign := s.double(2), s.vector()
	VPSLLQ(U8(1), two, sign) // 2 has one bit, next to the sign
	s.cells(1, func(i reg.Register, _ int) {
		outputs := []string{"offsets", "squares", "pairs", "errors"}
		// AVX2 has registers for only half a vector at a time.
		for _, parts := range map[bool][][]int{true: {{0, 1}}, false: {{0}, {1}}}[s.wide()] {
			s.scope(func() {
				factor := s.parameter("firstFactor", VBROADCASTSD)
				var firsts, truths [2]vector
				var sums [2][4]vector
				for _, part := range parts {
					firsts[part] = s.widen(element("values", i, 4).Offset(part * s.bytes() / 2))
					truths[part] = s.widen(element("truth", i, 4).Offset(part * s.bytes() / 2))
					sums[part] = [4]vector{s.zero(), s.zero(), s.zero(), s.zero()}
				}
				s.members(i, func(row Mem) {
					for _, part := range parts {
						x, offset, sum := s.widen(row.Offset(part*s.bytes()/2)), s.vector(), sums[part]
						VSUBPD(firsts[part], x, offset)
						VADDPD(offset, sum[0], sum[0])
						VFMADD231PD(offset, offset, sum[1])
						VFMADD231PD(offset, factor, sum[2])
						VSUBPD(truths[part], x, x)
						VANDNPD(x, sign, x)
						VADDPD(x, sum[3], sum[3])
					}
					VADDPD(two, factor, factor)
				})
				for _, part := range parts {
					for k, sum := range sums[part] {
						VMOVUPS(sum, element(outputs[k], i, 8).Offset(part*s.bytes()))
					}
				}
			})
		}
	})
	finish()
}

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (s *isa) combine() {
	const sliceBytes = 24
	s.function("combine", "func(dst []float32, terms [][]float32, factors []float64, offset float64, from, to int)")
	offset, dst, terms, factors, count := s.parameter("offset", VBROADCASTSD), base("dst"), base("terms"), base("factors"), length("terms")
	s.cells(2, func(i reg.Register, vectors int) {
		var sums []vector
		s.split(vectors, func(_, _ int) { sums = append(sums, s.load(offset)) })
		k, header := zeroed(), copyOf(terms)
		s.loop(k, count, 1, func() {
			term, factor := GP64(), s.vector()
			MOVQ(Mem{Base: header}, term)
			ADDQ(U8(sliceBytes), header)
			VBROADCASTSD(Mem{Base: factors, Index: k, Scale: 8}, factor)
			s.split(vectors, func(part, offset int) {
				v := s.widen(Mem{Base: term, Index: i, Scale: 4, Disp: offset})
				VMULPD(factor, v, v)
				VADDPD(v, sums[part], sums[part])
			})
		})
		s.split(vectors, func(part, offset int) { s.narrow(sums[part], Mem{Base: dst, Index: i, Scale: 4, Disp: offset}) })
	})
	finish()
}

func (s *isa) multiply() {
	s.function("multiply", "func(dst, a, b []float32, from, to int)")
	dst, a, b := base("dst"), base("a"), base("b")
	s.cells(1, func(i reg.Register, _ int) {
		v := s.load(Mem{Base: a, Index: i, Scale: 4})
		VMULPS(Mem{Base: b, Index: i, Scale: 4}, v, v)
		VMOVUPS(v, Mem{Base: dst, Index: i, Scale: 4})
	})
	finish()
}

func (s *isa) addScaled() {
	s.function("addScaled", "func(sums []float64, values []float32, factor float64, from, to int)")
	factor, sums, values := s.parameter("factor", VBROADCASTSD), base("sums"), base("values")
	s.cells(1, func(i reg.Register, vectors int) {
		s.split(vectors, func(_, offset int) {
			v, at := s.widen(Mem{Base: values, Index: i, Scale: 4, Disp: offset}), Mem{Base: sums, Index: i, Scale: 8, Disp: 2 * offset}
			VMULPD(factor, v, v)
			VADDPD(at, v, v)
			VMOVUPD(v, at)
		})
	})
	finish()
}

func (s *isa) addPresent() {
	s.function("addPresent", "func(sums, counts []float64, values []float32, stride, members, from, to int)")
	one := s.double(1)
	s.cells(1, func(i reg.Register, vectors int) {
		var places []Mem
		var totals []vector
		for _, name := range []string{"sums", "counts"} {
			first := base(name)
			s.split(vectors, func(_, offset int) {
				places = append(places, Mem{Base: first, Index: i, Scale: 8, Disp: 2 * offset})
				totals = append(totals, s.load(places[len(places)-1]))
			})
		}
		s.members(i, func(row Mem) {
			s.split(vectors, func(part, offset int) {
				v, present := s.widen(row.Offset(offset)), s.mask()
				VCMPPD(U8(ordered), v, v, present)
				for k, term := range []vector{v, one} {
					if total := totals[2*vectors*k+part]; s.wide() {
						VADDPD(term, total, present, total)
					} else {
						VANDPD(present, term, v)
						VADDPD(v, total, total)
					}
				}
			})
		})
		for k, total := range totals {
			VMOVUPD(total, places[k])
		}
	})
	finish()
}

// extreme picks both ways round, since the instruction takes either zero for the lesser, and lets
// merge settle the sign.
func (s *isa) extreme(name string, pick, merge func(...Op)) {
	s.function(name, "func(dst, src []float32, from, to int)")
	dst, src, nan := base("dst"), base("src"), s.constant(nanBits)
	s.cells(1, func(i reg.Register, _ int) {
		at := Mem{Base: dst, Index: i, Scale: 4}
		a, b, result := s.load(at), s.load(Mem{Base: src, Index: i, Scale: 4}), s.vector()
		missing := s.compare(a, unordered, b)
		pick(a, b, result)
		pick(b, a, a)
		merge(a, result, result)
		s.replace(result, missing, nan)
		VMOVUPS(result, at)
	})
	finish()
}

// weighted loops over the arguments "values" and "weights", with a mask of the cells that count.
func (s *isa) weighted(body func(v, weight vector, counted Op)) {
	values, weights, i, n, zero := base("values"), base("weights"), zeroed(), length("values"), s.zero()
	step := func(load func(Mem) vector) {
		v, weight := load(Mem{Base: values, Index: i, Scale: 4}), load(Mem{Base: weights, Index: i, Scale: 4})
		counted := s.compare(weight, unequal, zero)
		VANDPS(s.compare(v, ordered, v), counted, counted)
		body(v, weight, counted)
	}
	whole := copyOf(n)
	ANDQ(I8(-s.lanes), whole)
	s.loop(i, whole, s.lanes, func() { step(func(from Mem) vector { return s.load(from) }) })
	s.loop(i, n, s.lanes, func() {
		left := copyOf(n)
		SUBQ(i, left)
		mask := s.firstLanes(left)
		step(func(from Mem) vector { return s.loadSome(from, mask) })
	})
}

// upper returns the upper 128 bits of an AVX2 register.
func (s *isa) upper(v vector) reg.Register {
	x := s.vector().AsX()
	VEXTRACTF128(U8(1), v, x)
	return x
}

func (s *isa) weightedSum() {
	s.function("weightedSum", "func(values, weights []float32) (sum, weight float64)")
	sums, totals := [2]vector{s.zero(), s.zero()}, [2]vector{s.zero(), s.zero()}
	s.weighted(func(v, weight vector, counted Op) {
		VANDPS(counted, v, v)
		VANDPS(counted, weight, weight)
		for part, halves := range [2][2]Op{{v.AsX(), weight.AsX()}, {s.upper(v), s.upper(weight)}} {
			s.scope(func() {
				v, weight := s.widen(halves[0]), s.widen(halves[1])
				VMULPD(weight, v, v)
				VADDPD(v, sums[part], sums[part])
				VADDPD(weight, totals[part], totals[part])
			})
		}
	})
	for k, lanes := range [2][2]vector{sums, totals} {
		x := lanes[0].AsX()
		VADDPD(lanes[1], lanes[0], lanes[0])
		VADDPD(s.upper(lanes[0]), x, x)
		VHADDPD(x, x, x)
		VMOVSD(x, result(k))
	}
	finish()
}

func (s *isa) extremeKeys() {
	s.function("extremeKeys", "func(values, weights []float32) (low, high int32)")
	picks := [2]func(...Op){VPMINSD, VPMAXSD}
	ends := [2]vector{s.constant(signBit - 1), s.constant(signBit)}
	s.weighted(func(v, _ vector, counted Op) {
		s.flipNegative(v)
		for k, pick := range picks {
			candidate := s.vector()
			pick(v, ends[k], candidate)
			s.replace(ends[k], counted, candidate)
		}
	})
	for k, pick := range picks {
		x, other := ends[k].AsX(), s.upper(ends[k])
		pick(other, x, x)
		for _, shuffle := range []uint8{0b01001110, 0b10110001} {
			VPSHUFD(U8(shuffle), x, other)
			pick(other, x, x)
		}
		VMOVSS(x, result(k))
	}
	finish()
}

// segmentSums takes four rows at a time, so that they share the weights and the work of adding across a vector.
func (s *isa) segmentSums() {
	const segmentBytes, cellAt, rowsAtOnce = 36, 32, 4
	s.function("segmentSums", "func(sums []float64, values []float32, stride int, segments *byte, count int)")
	row, first, stride, parts := zeroed(), base("values"), integer("stride"), 16/s.lanes
	SHLQ(U8(2), stride)
	s.loop(row, length("sums"), rowsAtOnce, func() {
		var rows [rowsAtOnce]reg.GPVirtual
		var lanes [rowsAtOnce][]vector
		for r := range rows {
			rows[r] = copyOf(first)
			ADDQ(stride, first)
			for range parts {
				lanes[r] = append(lanes[r], s.zero())
			}
		}
		segment := integer("segments")
		s.loop(zeroed(), integer("count"), 1, func() {
			cell := GP64()
			MOVL(Mem{Base: segment, Disp: cellAt}, cell.As32())
			for part := range parts {
				s.scope(func() {
					weights := s.widen(Mem{Base: segment, Disp: 16 * part})
					for r, from := range rows {
						VFMADD231PD(weights, s.widen(Mem{Base: from, Index: cell, Scale: 4, Disp: 16 * part}), lanes[r][part])
					}
				})
			}
			ADDQ(U8(segmentBytes), segment)
		})
		var fours [rowsAtOnce]reg.Register
		other := s.vector().AsY()
		for r, own := range lanes {
			upper := own[parts-1].AsY()
			if fours[r] = own[0].AsY(); s.wide() {
				VEXTRACTF64X4(U8(1), own[0], other)
				upper = other
			}
			VADDPD(upper, fours[r], fours[r])
		}
		for r := range 2 {
			VPERM2F128(U8(0x21), fours[r+2], fours[r], other)
			VBLENDPD(U8(0b1100), fours[r+2], fours[r], fours[r])
			VADDPD(other, fours[r], fours[r])
		}
		VHADDPD(fours[1], fours[0], other)
		VMOVUPD(other, element("sums", row, 8))
	})
	finish()
}

// corners takes four rows at a time, so that their sums share the work of adding across a vector.
func (s *isa) corners() {
	s.function("corners", "func(dst []float32, dstStride int, cells []float32, stride, rows int, weights *[4]float64) (missing int32)")
	dst, dstStride, cells, stride := base("dst"), integer("dstStride"), base("cells"), integer("stride")
	weights, missing := s.load(Mem{Base: integer("weights")}), s.zero().AsX()
	s.loop(zeroed(), integer("rows"), 4, func() {
		var pairs [2]vector
		for i := range pairs {
			var rows [2]vector
			for k := range rows {
				rows[k] = s.widen(Mem{Base: cells})
				VMULPD(weights, rows[k], rows[k])
				LEAQ(Mem{Base: cells, Index: stride, Scale: 4}, cells)
			}
			pairs[i] = s.vector()
			VUNPCKLPD(rows[1], rows[0], pairs[i])
			VUNPCKHPD(rows[1], rows[0], rows[0])
			VADDPD(rows[0], pairs[i], pairs[i])
		}
		sums, other := s.vector(), s.vector()
		VPERM2F128(U8(0x21), pairs[1], pairs[0], other)
		VBLENDPD(U8(0b1100), pairs[1], pairs[0], sums)
		VADDPD(other, sums, sums)
		VCVTPD2PSY(sums, sums.AsX())
		VCMPPS(U8(unordered), sums.AsX(), sums.AsX(), other.AsX())
		VORPS(other.AsX(), missing, missing)
		for row := range 4 {
			VEXTRACTPS(U8(row), sums.AsX(), Mem{Base: dst})
			LEAQ(Mem{Base: dst, Index: dstStride, Scale: 4}, dst)
		}
	})
	Store(s.selected(missing), Return("missing"))
	finish()
}

func result(index int) Mem {
	place, err := ReturnIndex(index).Resolve()
	if err != nil {
		panic(err)
	}
	return place.Addr
}

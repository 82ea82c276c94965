//go:build !purego

package stats

import (
	"math"
	"unsafe"

	"isotach/internal/simd"
	"isotach/internal/small"
)

// split divides n cells between the kernels: AVX-512 takes those up to wide, AVX2 those up to narrow, and plain Go the rest.
func split(n int) (wide, narrow int) {
	switch simd.Active {
	case simd.AVX512:
		return n &^ 15, n &^ 7
	case simd.AVX2:
		return 0, n &^ 7
	}
	return 0, 0
}

func momentsVector(means, deviations []float32, m matrix, perMember, perDivisor float64) int {
	wide, narrow := split(m.cells)
	if wide > 0 {
		momentsAVX512(means, deviations, float64(m.members), perMember, perDivisor, m.values, m.stride, m.members, 0, wide)
	}
	if narrow > wide {
		momentsAVX2(means, deviations, float64(m.members), perMember, perDivisor, m.values, m.stride, m.members, wide, narrow)
	}
	return narrow
}

func tallyVector(t tallies, m matrix, thresholds []float32) int {
	wide, narrow := split(m.cells)
	if wide > 0 {
		tallyAVX512(t.below, t.above, t.present, thresholds, m.values, m.stride, m.members, 0, wide)
	}
	if narrow > wide {
		tallyAVX2(t.below, t.above, t.present, thresholds, m.values, m.stride, m.members, wide, narrow)
	}
	return narrow
}

func sharesVector(dst []float32, m matrix, low, high float32) int {
	wide, narrow := split(m.cells)
	if wide > 0 {
		sharesAVX512(dst, low, high, float32(m.members), m.values, m.stride, m.members, 0, wide)
	}
	if narrow > wide {
		sharesAVX2(dst, low, high, float32(m.members), m.values, m.stride, m.members, wide, narrow)
	}
	return narrow
}

func flagVector(words []uint32, values []float32, low, high float32, bit uint32) int {
	wide, narrow := split(len(words))
	if wide > 0 {
		flagAVX512(words, values, low, high, bit, 0, wide)
	}
	if narrow > wide {
		flagAVX2(words, values, low, high, bit, wide, narrow)
	}
	return narrow
}

func multiplyVector(dst, a, b []float32) int {
	wide, narrow := split(len(dst))
	if wide > 0 {
		multiplyAVX512(dst, a, b, 0, wide)
	}
	if narrow > wide {
		multiplyAVX2(dst, a, b, wide, narrow)
	}
	return narrow
}

func betweenVector(dst, targets, tops, bottoms, atTop, atBottom []float32, logarithmic bool) int {
	betweenAVX512, betweenAVX2 := linearAVX512, linearAVX2
	if logarithmic {
		betweenAVX512, betweenAVX2 = logarithmicAVX512, logarithmicAVX2
	}
	wide, narrow := split(len(dst))
	if wide > 0 {
		betweenAVX512(dst, targets, tops, bottoms, atTop, atBottom, 0, wide)
	}
	if narrow > wide {
		betweenAVX2(dst, targets, tops, bottoms, atTop, atBottom, wide, narrow)
	}
	return narrow
}

func anyMissingVector(values []float32) (done int, found bool) {
	_, done = split(len(values))
	return done, done > 0 && anyMissingAVX2(values, 0, done) != 0
}

func distancesVector(d distances, m matrix, truth []float32) int {
	wide, narrow := split(m.cells)
	if wide > 0 {
		distancesAVX512(d.offsets, d.squares, d.pairs, d.errors, truth, float64(1-m.members), m.values, m.stride, m.members, 0, wide)
	}
	if narrow > wide {
		distancesAVX2(d.offsets, d.squares, d.pairs, d.errors, truth, float64(1-m.members), m.values, m.stride, m.members, wide, narrow)
	}
	return narrow
}

func combineVector(dst []float32, terms [][]float32, factors []float64, offset float64) int {
	wide, narrow := split(len(dst))
	if wide > 0 {
		combineAVX512(dst, terms, factors, offset, 0, wide)
	}
	if narrow > wide {
		combineAVX2(dst, terms, factors, offset, wide, narrow)
	}
	return narrow
}

func addScaledVector(sums []float64, values []float32, factor float64) int {
	wide, narrow := split(len(sums))
	if wide > 0 {
		addScaledAVX512(sums, values, factor, 0, wide)
	}
	if narrow > wide {
		addScaledAVX2(sums, values, factor, wide, narrow)
	}
	return narrow
}

func addPresentVector(sums, counts []float64, m matrix) int {
	wide, narrow := split(m.cells)
	if wide > 0 {
		addPresentAVX512(sums, counts, m.values, m.stride, m.members, 0, wide)
	}
	if narrow > wide {
		addPresentAVX2(sums, counts, m.values, m.stride, m.members, wide, narrow)
	}
	return narrow
}

func minimumVector(dst, src []float32) int {
	wide, narrow := split(len(dst))
	if wide > 0 {
		minimumAVX512(dst, src, 0, wide)
	}
	if narrow > wide {
		minimumAVX2(dst, src, wide, narrow)
	}
	return narrow
}

func maximumVector(dst, src []float32) int {
	wide, narrow := split(len(dst))
	if wide > 0 {
		maximumAVX512(dst, src, 0, wide)
	}
	if narrow > wide {
		maximumAVX2(dst, src, wide, narrow)
	}
	return narrow
}

func weightedSumVector(values, weights []float32) (sum, weight float64, ok bool) {
	if ok = simd.Active != simd.Go; ok {
		sum, weight = weightedSumAVX2(values, weights)
	}
	return sum, weight, ok
}

func extremeKeysVector(values, weights []float32) (low, high int32, ok bool) {
	if ok = simd.Active != simd.Go; ok {
		low, high = extremeKeysAVX2(values, weights)
	}
	return low, high, ok
}

func (s *Scratch) sortVector(picked, m matrix, picks []int32) bool {
	if simd.Active == simd.Go {
		return false
	}
	sort, lanes, blockRows := sortAVX2, 8, 7 // as in the generator
	if simd.Active == simd.AVX512 {
		sort, lanes, blockRows = sortAVX512, 16, 13
	}
	blocks := (m.members + blockRows - 1) / blockRows
	keys := small.Resize(&s.keys, blocks*blockRows*lanes)
	for i := m.members * lanes; i < len(keys); i++ {
		keys[i] = math.MaxInt32
	}
	sort(picked.values, picked.stride, picks, keys, network(blocks), m.values, m.stride, m.members, m.cells)
	return true
}

func bilinearRowsVector(dst []float32, dstStride int, cells []float32, stride, rows int, weights *[4]float64) (done int, missing bool) {
	if simd.Active == simd.Go {
		return 0, false
	}
	return rows &^ 3, cornersAVX2(dst, dstStride, cells, stride, rows&^3, weights) != 0
}

func segmentSumsVector(sums []float64, values []float32, stride int, segments []segment) (ok bool) {
	switch first := (*byte)(unsafe.Pointer(unsafe.SliceData(segments))); simd.Active {
	case simd.AVX2:
		segmentSumsAVX2(sums, values, stride, first, len(segments))
	case simd.AVX512:
		segmentSumsAVX512(sums, values, stride, first, len(segments))
	default:
		return false
	}
	return true
}

//go:build !purego

package ccsds

import "isotach/internal/simd"

// splitVector reports whether a twin has read the block. Blocks are too short to gain from AVX-512.
func (r *reader) splitVector(dst []uint32, k uint) bool {
	const reach = 24 + maxBlockSize*maxLowBits/8 + 16 // the bytes that the twin may touch
	start := r.at / 8
	if simd.Active == simd.Go || start+reach > uint(len(r.data)) {
		return false
	}
	end := splitAVX2(dst[:len(dst):len(dst)+7], &r.data[start], r.at%8, k, &onesOf)
	if end != 0 {
		r.at = 8*start + end
	}
	return end != 0
}

// restoreVector restores some of the samples that follow value, and returns how many.
func restoreVector(samples []uint32, value, most uint32) int {
	if simd.Active == simd.Go || most >= 1<<31 { // leaving the range has to show in a spare bit
		return 0
	}
	return restoreAVX2(samples, value, ^most)
}

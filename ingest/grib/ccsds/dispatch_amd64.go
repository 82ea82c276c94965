//go:build !purego

package ccsds

import "isotach/internal/simd"

// splitVector reports whether the AVX2 code has read the block. Blocks are too short to gain from AVX-512.
func (r *reader) splitVector(dst []uint32, k uint) bool {
	const reach = 24 + maxBlockSize*maxLowBits/8 + 16 // the bytes that the AVX2 code may read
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
	if simd.Active == simd.Go || most >= 1<<31 { // the AVX2 code needs a spare bit to detect overflow
		return 0
	}
	return restoreAVX2(samples, value, ^most)
}

//go:build !purego

package simd

import "github.com/klauspost/cpuid/v2"

// Available lists the kernels that this processor runs, slowest first.
func Available() []Kernel {
	kernels := []Kernel{Go}
	if !cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.BMI1, cpuid.BMI2, cpuid.POPCNT, cpuid.LZCNT) {
		return kernels
	}
	kernels = append(kernels, AVX2)
	if cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL, cpuid.AVX512CD,
		cpuid.AVX512VBMI, cpuid.AVX512VBMI2, cpuid.AVX512BITALG, cpuid.AVX512VPOPCNTDQ, cpuid.GFNI) {
		kernels = append(kernels, AVX512)
	}
	return kernels
}

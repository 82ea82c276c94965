// Package simd chooses which implementation ("twin") of each vector kernel runs: plain Go, AVX2 or AVX-512.
package simd

import (
	"os"
	"slices"
)

// Kernel names an instruction set for which twins exist.
type Kernel string

// The kernels, slowest first.
const (
	Go     Kernel = "go"
	AVX2   Kernel = "avx2"
	AVX512 Kernel = "avx512"
)

// Active is the kernel in use: the fastest that is available, unless ISOTACH_KERNEL names another
// available one. Only tests assign to it, and only while nothing else runs.
var Active = choose(Kernel(os.Getenv("ISOTACH_KERNEL")))

func choose(wanted Kernel) Kernel {
	available := Available()
	if slices.Contains(available, wanted) {
		return wanted
	}
	return available[len(available)-1]
}

// Each calls f with every available kernel active in turn.
func Each(f func(Kernel)) {
	defer func(before Kernel) { Active = before }(Active)
	for _, Active = range Available() {
		f(Active)
	}
}

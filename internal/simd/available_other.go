//go:build !amd64 || purego

package simd

// Available lists the kernels that this build runs.
func Available() []Kernel { return []Kernel{Go} }

//go:build !amd64 || purego

package ccsds

// Without assembly kernels, plain Go does all the work.

func (r *reader) splitVector([]uint32, uint) bool { return false }
func restoreVector([]uint32, uint32, uint32) int  { return 0 }

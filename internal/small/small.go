// Package small holds the few helpers that the standard library lacks and several packages need.
package small

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Fill sets every element to value.
func Fill[T any](dst []T, value T) {
	const byHand = 32 // from here on, doubling copies are quicker
	for i := range dst[:min(len(dst), byHand)] {
		dst[i] = value
	}
	for done := byHand; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

// CeilDiv divides a count by a positive size, and rounds up.
func CeilDiv(count, size int) int { return (count + size - 1) / size }

// Union merges two ascending lists. It changes neither, and may return b.
func Union[T comparable](a, b []T, compare func(T, T) int) []T {
	if len(a) == 0 || slices.Equal(a, b) {
		return b
	}
	merged := slices.Concat(a, b)
	slices.SortFunc(merged, compare)
	return slices.Compact(merged)
}

// Include adds a value to an ascending list, unless it is there.
func Include[T any](sorted []T, value T, compare func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(sorted, value, compare); !found {
		return slices.Insert(sorted, i, value)
	}
	return sorted
}

// ParseFinite reads a number, with any space around it. Unlike strconv, it refuses "nan" and "inf".
func ParseFinite(text string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// Bytes views numbers as they lie in memory.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

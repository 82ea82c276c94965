// Package small holds the two helpers that the standard library lacks and several packages need.
package small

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

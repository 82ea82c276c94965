package query

import (
	"math"
	"slices"
)

var missing = float32(math.NaN())

func isMissing(value float32) bool { return math.IsNaN(float64(value)) }

// resize sets the length of a scratch slice, whose contents are then undefined, and returns it.
func resize[T any](scratch *[]T, n int) []T {
	*scratch = slices.Grow((*scratch)[:0], n)[:n]
	return *scratch
}

func radians(degrees float32) float64 { return float64(degrees) * (math.Pi / 180) }

package query

import "slices"

// interval is a half-open range of indexes.
type interval struct{ from, to int }

// len is the number of indexes.
func (i interval) len() int { return i.to - i.from }

// countFrom returns the numbers from one up to, but without, another.
func countFrom(from, to int32) []int32 {
	numbers := make([]int32, to-from)
	for i := range numbers {
		numbers[i] = from + int32(i)
	}
	return numbers
}

// resize sets the length of a scratch slice, whose contents are then undefined, and returns it.
func resize[T any](scratch *[]T, n int) []T {
	*scratch = slices.Grow((*scratch)[:0], n)[:n]
	return *scratch
}

// collect applies a function to each item.
func collect[T, U any](items []T, of func(T) U) []U {
	values := make([]U, len(items))
	for i, item := range items {
		values[i] = of(item)
	}
	return values
}

// distinct sorts values in place and drops the repeats.
func distinct[T ~int32 | ~int64](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}

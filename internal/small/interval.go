package small

import "slices"

// Interval is a half-open range of indexes.
type Interval struct{ From, To int }

// Len is the number of indexes.
func (i Interval) Len() int { return i.To - i.From }

// CountFrom returns the numbers from one up to, but without, another.
func CountFrom(from, to int32) []int32 {
	numbers := make([]int32, to-from)
	for i := range numbers {
		numbers[i] = from + int32(i)
	}
	return numbers
}

// Resize sets the length of a scratch slice, whose contents are then undefined, and returns it.
func Resize[T any](scratch *[]T, n int) []T {
	*scratch = slices.Grow((*scratch)[:0], n)[:n]
	return *scratch
}

// Collect applies a function to each item.
func Collect[T, U any](items []T, of func(T) U) []U {
	values := make([]U, len(items))
	for i, item := range items {
		values[i] = of(item)
	}
	return values
}

// Distinct sorts values in place and drops the repeats.
func Distinct[T ~int32 | ~int64](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}

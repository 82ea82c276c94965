package parquetfile

import (
	"bytes"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// RunLength counts the rows of a coordinate column, starting at from and before to, that equal the first.
func RunLength(a arrow.Array, from, to int) int {
	if a.IsNull(from) {
		return sameValidity(a, false, from, to)
	}
	n := 1
	switch a := a.(type) {
	case *array.String:
		for from+n < to && a.Value(from+n) == a.Value(from) {
			n++
		}
	case *array.Int32:
		n = leadingRun(a.Values()[from:to])
	default:
		n = leadingRun(arrow.GetValues[int64](a.Data(), 1)[from:to])
	}
	return sameValidity(a, true, from, from+n)
}

func leadingRun[T comparable](values []T) int { return 1 + commonPrefix(values, values[1:]) }

// sameValidity counts the rows, starting at from, that are valid or null as asked.
func sameValidity(a arrow.Array, valid bool, from, to int) int {
	if valid && a.NullN() == 0 {
		return to - from
	}
	row := from
	for row < to && a.IsValid(row) == valid {
		row++
	}
	return row - from
}

// commonPrefix counts the leading elements that are equal. It passes over long matches as bytes.
func commonPrefix[T comparable](a, b []T) int {
	n, size := min(len(a), len(b)), int(unsafe.Sizeof(*new(T)))
	if n == 0 || a[0] != b[0] {
		return 0
	}
	raw := func(block []T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(&block[0])), len(block)*size) }
	i := 1
	for _, block := range [...]int{1024, 32} {
		for i+block <= n && bytes.Equal(raw(a[i:i+block]), raw(b[i:i+block])) {
			i += block
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

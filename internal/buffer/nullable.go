package buffer

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/internal/small"
)

// Nullable makes a column of a buffer of float32, with null for each NaN. It takes over the buffer.
func Nullable(buffer *memory.Buffer) arrow.ArrayData {
	values, rows := buffer.Bytes(), buffer.Len()/arrow.Float32SizeBytes
	bitmap, nulls := New(small.CeilDiv(rows, 8)), 0
	for i, valid := 0, bitmap.Bytes(); i < len(valid); i++ {
		var eight *[32]byte
		if rest := values[32*i:]; len(rest) >= 32 {
			eight = (*[32]byte)(rest)
		} else {
			eight = new([32]byte)
			copy(eight[:], rest)
		}
		pairs := twoMissing(eight[:])>>6 | twoMissing(eight[8:])>>4 | twoMissing(eight[16:])>>2 | twoMissing(eight[24:])
		missing := byte(pairs>>25 | pairs>>56)
		valid[i] = ^missing
		nulls += bits.OnesCount8(missing)
	}
	if nulls == 0 {
		bitmap.Release()
		bitmap = nil
	}
	return NewData(arrow.PrimitiveTypes.Float32, rows, nulls, bitmap, buffer)
}

// twoMissing returns a word in which the sign bit of each NaN among the next two values is set, and no other.
func twoMissing(values []byte) uint64 {
	const signs, fractions = 0x8000000080000000, 0x007fffff007fffff
	return (binary.LittleEndian.Uint64(values)&^signs + fractions) & signs
}

// NewData takes over the caller's references to the buffers.
func NewData(kind arrow.DataType, rows, nulls int, buffers ...*memory.Buffer) arrow.ArrayData {
	data := array.NewData(kind, rows, buffers, nil, nulls, 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	return data
}

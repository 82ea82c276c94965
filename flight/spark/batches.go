package spark

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"isotach/internal/small"
)

// encode returns the parts of a batch's frame, most of which are the batch's own memory. It does not use Arrow's format,
// because the Arrow of Spark 3.5 has no run-length encoding, and no Arrow can encode a repeating cycle such as
// longitudes. A row would then take 44 bytes instead of 4.
func encode(batch arrow.RecordBatch) [][]byte {
	parts := [][]byte{counts(int(batch.NumRows()))}
	for _, column := range batch.Columns() {
		var valid []byte
		if column.NullN() > 0 {
			valid = make([]byte, bitutil.BytesForBits(int64(column.Len())))
			bitutil.CopyBitmap(column.NullBitmapBytes(), column.Data().Offset(), column.Len(), valid, 0)
		}
		parts = append(parts, counts(len(valid)), valid)
		switch column := column.(type) {
		case *array.String:
			parts = appendTexts(parts, column)
		case *array.Float32: // values, which seldom repeat
			parts = append(parts, counts(column.Len(), 0), small.Bytes(column.Float32Values()))
		case *array.Int32:
			parts = appendRepeating(parts, column.Int32Values())
		default:
			parts = appendRepeating(parts, arrow.GetValues[int64](column.Data(), 1))
		}
	}
	return parts
}

func counts(numbers ...int) (encoded []byte) {
	for _, number := range numbers {
		encoded = order.AppendUint32(encoded, uint32(number))
	}
	return encoded
}

// appendRepeating sends runs of equal values, such as latitudes, or else one turn of a cycle, such as longitudes.
func appendRepeating[T int32 | int64](parts [][]byte, values []T) [][]byte {
	if heads, lengths := runsOf(values); heads != nil {
		return append(parts, counts(len(heads), len(lengths)), small.Bytes(heads), small.Bytes(lengths))
	}
	if period := slices.Index(values[1:], values[0]) + 1; period > 0 && repeats(values, period) {
		values = values[:period]
	}
	return append(parts, counts(len(values), 0), small.Bytes(values))
}

func repeats[T any](values []T, period int) bool {
	return bytes.Equal(small.Bytes(values[period:]), small.Bytes(values[:len(values)-period]))
}

// runsOf run-length encodes values. It returns nil as soon as the runs prove too short to be worth it.
func runsOf[T comparable](values []T) (heads []T, lengths []int32) {
	const shortestWorthwhile, benefitOfDoubt = 4, 8
	if repeats(values, 1) {
		return values[:1], []int32{int32(len(values))}
	}
	for first, end := 0, 0; first < len(values); first = end {
		if len(heads) > benefitOfDoubt+first/shortestWorthwhile {
			return nil, nil
		}
		for head := values[first]; end < len(values) && values[end] == head; {
			end++
		}
		heads, lengths = append(heads, values[first]), append(lengths, int32(end-first))
	}
	return heads, lengths
}

// appendTexts sends each different text once, and then its number for each row.
func appendTexts(parts [][]byte, column *array.String) [][]byte {
	known, numbers := map[string]int32{}, make([]int32, column.Len())
	var texts []byte
	for row := range numbers {
		text := column.Value(row)
		number, isKnown := known[text]
		if !isKnown {
			number, texts = int32(len(known)), append(order.AppendUint32(texts, uint32(len(text))), text...)
			known[text] = number
		}
		numbers[row] = number
	}
	return appendRepeating(append(parts, counts(len(known)), texts), numbers)
}

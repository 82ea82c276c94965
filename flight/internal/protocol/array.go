package protocol

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/query/request"
)

// ShapeLine returns an array's shape as a line of text, such as "41,721,1440\n". If the result has several columns, their
// number comes first, as one more axis.
func ShapeLine(schema *arrow.Schema) []byte {
	lengths, _ := schema.Metadata().GetValue(request.ShapeKey)
	if columns := schema.NumFields(); columns > 1 {
		lengths = strings.TrimSuffix(strconv.Itoa(columns)+","+lengths, ",")
	}
	return []byte(lengths + "\n")
}

// ArrayAction answers with ArrayHead's result, and then with pieces of the array in any order.
const ArrayAction = "array"

// ArrayHead is the shape line, followed by the schema if that describes the axes.
func ArrayHead(schema *arrow.Schema) []byte {
	head := ShapeLine(schema)
	if HasAxes(schema) {
		head = append(head, flight.SerializeSchema(schema, memory.DefaultAllocator)...)
	}
	return head
}

// HasAxes reports whether a schema is that of the shape "array".
func HasAxes(schema *arrow.Schema) bool { return schema.Metadata().FindKey(request.AxesKey) >= 0 }

// Piece begins a result that holds a part of an array.
type Piece struct {
	// At is the index in the array of the piece's first value.
	At uint64
	// Stride is 0 if plain values follow. Otherwise a tiling.Cutout does, whose rows lie this far apart.
	Stride uint64
	// Unless Factor is 0, the client converts each of the cutout's values to value*Factor + Offset.
	Factor, Offset float64
}

// PieceBytes is the size of a Piece in a message.
const PieceBytes = 32

// Append appends the piece's four numbers.
func (p Piece) Append(dst []byte) []byte {
	for _, word := range [...]uint64{p.At, p.Stride, math.Float64bits(p.Factor), math.Float64bits(p.Offset)} {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

// ParsePiece reads the first PieceBytes of a message.
func ParsePiece(message []byte) Piece {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(message[8*i:]) }
	return Piece{word(0), word(1), math.Float64frombits(word(2)), math.Float64frombits(word(3))}
}

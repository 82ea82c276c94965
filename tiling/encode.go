package tiling

import (
	"bytes"
	"math"
	"sync"

	"github.com/zeebo/xxh3"

	"isotach/fault"
	"isotach/internal/small"
)

// An encoder holds the scratch space for encoding fields.
type encoder struct {
	writer  blockWriter
	decoder decoder
	block   block
	codes   [BlockSize * Lanes]int32
	// The block's values as given and as decoded again, with one NaN for all that is missing.
	given, decoded [BlockSize * Lanes]float32

	buffer  []byte
	spans   []span
	digests []xxh3.Uint128
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Encode stores a field in the map layout. It decodes every block again, and compares every value.
// It is safe for concurrent use, and keeps no reference to values.
func Encode(m Map, values []float32, hint Hint) (*Encoded, error) {
	return EncodeOver(nil, m, values, hint)
}

// EncodeOver is like Encode, but overwrites spare, the tiles of an earlier field. Reusing their memory saves page faults.
func EncodeOver(spare [][]byte, m Map, values []float32, hint Hint) (*Encoded, error) {
	if err := m.checkValues(len(values)); err != nil {
		return nil, err
	}
	if coding, constant := constantCoding(values); constant {
		described, err := coding.MarshalBinary()
		return &Encoded{Coding: coding, Digest: xxh3.Hash128(described).Bytes()}, err
	}
	e, _ := encoders.Get().(*encoder)
	defer encoders.Put(e)
	for coding := range e.candidates(values, hint) {
		if encoded := e.field(spare, m, values, coding); encoded != nil {
			return encoded, nil
		}
	}
	return nil, fault.Internal.Errorf("a field of %d x %d did not decode to the values that were encoded", m.Rows, m.Cols)
}

func constantCoding(values []float32) (Coding, bool) {
	if first := values[0]; !isMissing(first) {
		same := bytes.Equal(small.Bytes(values[1:]), small.Bytes(values[:len(values)-1]))
		return newCoding(formConstant, 0, 0, float64(first)), same
	}
	for _, value := range values {
		if !isMissing(value) {
			return Coding{}, false
		}
	}
	return Coding{}, true
}

// field returns nil if the coding does not give back every value.
func (e *encoder) field(spare [][]byte, m Map, values []float32, coding Coding) *Encoded {
	encoded := &Encoded{Coding: coding, Tiles: make([][]byte, m.Tiles())}
	copy(encoded.Tiles, spare)
	e.digests = e.digests[:0]
	for tile := range encoded.Tiles {
		e.buffer, e.spans = e.buffer[:0], e.spans[:0]
		blocks := m.blocksOf(tile)
		for row := blocks.row; row < blocks.row+blocks.rows; row++ {
			for col := blocks.col; col < blocks.col+blocks.cols; col++ {
				rows, cols := m.blockShape(row, col)
				if !e.appendBlock(&encoded.Coding, values[(row*m.Cols+col)*BlockSize:], m.Cols, rows, cols) {
					return nil
				}
			}
		}
		encoded.Tiles[tile] = appendTile(encoded.Tiles[tile][:0], plainFormat, e.buffer, e.spans)
	}
	encoded.Digest = xxh3.Hash128(small.Bytes(e.digests)).Bytes()
	return encoded
}

// appendBlock encodes a block, and reports whether it decodes to the same values.
func (e *encoder) appendBlock(c *Coding, values []float32, stride, rows, cols int) bool {
	given := e.given[:rows*Lanes]
	if cols < Lanes {
		small.Fill(given, missing())
		for r := range rows {
			copy(given[r*Lanes:], values[r*stride:][:cols])
		}
		values, stride = given, Lanes
	}
	b := &e.block
	b.rows, b.lanes = rows, firstLanes(cols)
	union := quantize(e.codes[:], given, b.valid[:rows], values, stride, c)
	b.setCodes(e.codes[:rows*Lanes], union>>16 == 0)

	start := len(e.buffer)
	e.buffer = e.writer.append(e.buffer, b)
	place := span{start, len(e.buffer)}
	e.spans = append(e.spans, place)
	e.digests = append(e.digests, xxh3.Hash128(small.Bytes(given)))

	if !e.decoder.reader.read(&e.decoder.block, e.buffer[:cap(e.buffer)], place, rows, b.lanes) {
		return false
	}
	e.decoder.values(e.decoded[:], Lanes, 0, rows, only(c))
	return bytes.Equal(small.Bytes(given), small.Bytes(e.decoded[:rows*Lanes]))
}

func isMissing(value float32) bool { return math.Float32bits(value)&^(1<<31) > 0x7f800000 }

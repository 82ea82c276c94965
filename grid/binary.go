package grid

import (
	"encoding/binary"
	"fmt"
	"math"

	"isotach/fault"
)

// The binary form is a kind (one byte), the numbers of rows and columns (uint32), then what that kind
// needs, all little-endian.
const (
	kindRectilinear  = 1
	kindCurvilinear  = 2
	kindReduced      = 3
	kindUnstructured = 4
	kindSites        = 16
	headerBytes      = 9
)

// maxSide bounds the rows and the columns of a grid whose binary form does not grow with them.
const maxSide = 1 << 24

// MarshalBinary returns the grid's exact coordinates, for Unmarshal. The result is read-only.
func (g *Grid) MarshalBinary() ([]byte, error) { return g.shape.marshal(), nil }

// Unmarshal reads what MarshalBinary wrote. It keeps no hold on data.
func Unmarshal(data []byte) (*Grid, error) {
	if len(data) < headerBytes {
		return nil, fault.Corrupt.Errorf("a grid cannot be %d bytes long", len(data))
	}
	var read func(rows, cols int, body []byte) (*Grid, error)
	switch data[0] {
	case kindRectilinear:
		read = unmarshalRectilinear
	case kindCurvilinear:
		read = unmarshalMesh
	case kindReduced:
		read = unmarshalReduced
	case kindUnstructured:
		read = unmarshalUnstructured
	case kindSites:
		read = unmarshalSites
	default:
		return nil, fault.Unsupported.Errorf("this build does not know grids of kind %d", data[0])
	}
	g, err := read(int(binary.LittleEndian.Uint32(data[1:])), int(binary.LittleEndian.Uint32(data[5:])), data[headerBytes:])
	if err != nil {
		return nil, fault.Corrupt.Errorf("damaged grid: %w", err)
	}
	return g, nil
}

func wrongLength(rows, cols int, body []byte) error {
	return fmt.Errorf("a grid of %d x %d cannot be %d bytes long", cols, rows, headerBytes+len(body))
}

func header(kind byte, rows, cols int) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(rows)), uint32(cols))
}

// rounded turns a coordinate into whole microdegrees, for a grid's ID. The offset is not 0.5, because binary fractions such
// as 0.0703125 would then lie exactly on a rounding boundary, where the least error would change the ID.
func rounded(degrees float64) uint64 { return uint64(int64(math.Floor(float64(degrees*1e6) + 0.4371))) }

func appendFloats(data []byte, bits func(float64) uint64, values ...float64) []byte {
	for _, v := range values {
		data = binary.LittleEndian.AppendUint64(data, bits(v))
	}
	return data
}

func readFloats(data []byte) []float64 {
	values := make([]float64, len(data)/8)
	for i := range values {
		values[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
	}
	return values
}

// Package grid locates points, boxes and polygons among the cells of a grid.
//
// Rows run north to south and columns west to east. Coordinates are degrees, and a caller may use
// any convention for longitudes.
package grid

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"

	"isotach/fault"
)

// earthRadius is the radius in km of the sphere on which areas are measured.
const earthRadius = 6371.0

const radians = math.Pi / 180

// Grid is the geometry of a field. It is immutable, and the slices that it returns are read-only.
type Grid struct {
	lats, lons []float64
	indexes    []int32 // 0, 1, 2, ...: what windows are cut from
	id         ID

	// y is the latitudes negated, so that both axes ascend. x leaves out columns that repeat a meridian.
	y, x    axis
	heights []float64 // of each row: the difference of the sines of its edges
}

// ID is a digest of a grid's coordinates, rounded to a millionth of a degree.
type ID [16]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Cell is a position in a grid.
type Cell struct{ Row, Col int32 }

// Rectilinear makes a grid whose rows are parallels and whose columns are meridians, evenly spaced
// or not. Latitudes must descend, and longitudes ascend without a jump (180 .. 539.75, say).
func Rectilinear(lats, lons []float64) (*Grid, error) {
	if len(lats) == 0 || len(lons) == 0 {
		return nil, fault.Invalid.Errorf("a grid needs at least one latitude and one longitude, not %d and %d", len(lats), len(lons))
	}
	g := &Grid{lats: slices.Clone(lats), lons: slices.Clone(lons), indexes: make([]int32, max(len(lats), len(lons)))}
	southward := make([]float64, len(lats))
	for i, lat := range lats {
		if !(math.Abs(lat) <= 90+edgeTolerance) {
			return nil, fault.Invalid.Errorf("the grid's latitude %v is not between -90 and 90", lat)
		}
		if i > 0 && lat >= lats[i-1] {
			return nil, fault.Invalid.Errorf("a grid's latitudes must descend, but %v follows %v", lat, lats[i-1])
		}
		southward[i] = -lat
	}
	for i, lon := range lons {
		if !(math.Abs(lon) <= MaxLongitude) {
			return nil, fault.Invalid.Errorf("the grid's longitude %v is not between -%d and %d", lon, MaxLongitude, MaxLongitude)
		}
		if i > 0 && lon <= lons[i-1] {
			return nil, fault.Invalid.Errorf("a grid's longitudes must ascend, but %v follows %v", lon, lons[i-1])
		}
	}
	for i := range g.indexes {
		g.indexes[i] = int32(i)
	}
	g.x = longitudeAxis(g.lons, meanStep(southward, 1))
	g.y = latitudeAxis(southward, meanStep(g.lons, 1), g.x.wraps)
	for row := range lats {
		g.heights = append(g.heights, sineGain(g.y.edges[row], g.y.edges[row+1]))
	}
	// The odd offset keeps binary fractions such as 0.0703125 away from where the rounding tips.
	digest := sha256.Sum256(g.encode(func(v float64) uint64 { return uint64(int64(math.Floor(float64(v*1e6) + 0.4371))) }))
	g.id = ID(digest[:len(g.id)])
	return g, nil
}

// Rows returns the number of rows.
func (g *Grid) Rows() int { return len(g.lats) }

// Cols returns the number of columns.
func (g *Grid) Cols() int { return len(g.lons) }

// Lats returns the latitude of each row.
func (g *Grid) Lats() []float64 { return g.lats }

// Lons returns the longitude of each column.
func (g *Grid) Lons() []float64 { return g.lons }

// ID returns what grids with the same coordinates have in common.
func (g *Grid) ID() ID { return g.id }

// CellArea returns a cell's area in km². Cells end midway between their centres, and at the poles.
// A column that repeats another's meridian has no area, so that a sum counts no place twice.
func (g *Grid) CellArea(row, col int) float64 {
	if col >= g.x.cells() {
		return 0
	}
	return earthRadius * earthRadius * radians * (g.x.edges[col+1] - g.x.edges[col]) * g.heights[row]
}

func (g *Grid) String() string {
	return fmt.Sprintf("%d x %d, %s..%s, %s..%s", g.Cols(), g.Rows(),
		compass(g.lats[0], "N", "S"), compass(g.lats[g.Rows()-1], "N", "S"),
		compass(g.lons[0], "E", "W"), compass(g.lons[g.Cols()-1], "E", "W"))
}

func compass(degrees float64, positive, negative string) string {
	degrees = math.Round(degrees*1e4) / 1e4
	if degrees < 0 {
		positive = negative
	}
	return strconv.FormatFloat(math.Abs(degrees), 'f', -1, 64) + positive
}

// The binary form is a kind (one byte), the numbers of rows and columns (uint32), then the latitudes
// and the longitudes (float64), all little-endian.
const (
	kindRectilinear = 1
	headerBytes     = 9
)

// MarshalBinary returns the grid's exact coordinates, for Unmarshal.
func (g *Grid) MarshalBinary() ([]byte, error) { return g.encode(math.Float64bits), nil }

func (g *Grid) encode(bits func(float64) uint64) []byte {
	data := append(make([]byte, 0, headerBytes+8*(g.Rows()+g.Cols())), kindRectilinear)
	data = binary.LittleEndian.AppendUint32(data, uint32(g.Rows()))
	data = binary.LittleEndian.AppendUint32(data, uint32(g.Cols()))
	for _, coordinate := range slices.Concat(g.lats, g.lons) {
		data = binary.LittleEndian.AppendUint64(data, bits(coordinate))
	}
	return data
}

// Unmarshal reads what MarshalBinary wrote.
func Unmarshal(data []byte) (*Grid, error) {
	if len(data) < headerBytes {
		return nil, fault.Corrupt.Errorf("a grid cannot be %d bytes long", len(data))
	}
	if data[0] != kindRectilinear {
		return nil, fault.Unsupported.Errorf("this build does not know grids of kind %d", data[0])
	}
	rows, cols := int64(binary.LittleEndian.Uint32(data[1:])), int64(binary.LittleEndian.Uint32(data[5:]))
	if int64(len(data)) != headerBytes+8*(rows+cols) {
		return nil, fault.Corrupt.Errorf("a grid of %d x %d cannot be %d bytes long", cols, rows, len(data))
	}
	coordinates := make([]float64, rows+cols)
	for i := range coordinates {
		coordinates[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[headerBytes+8*i:]))
	}
	g, err := Rectilinear(coordinates[:rows], coordinates[rows:])
	if err != nil {
		return nil, fault.Corrupt.Errorf("damaged grid: %w", err)
	}
	return g, nil
}

// Package grid locates points, boxes and polygons among the cells of a grid.
//
// Rows run north to south and columns west to east, as far as a grid's shape allows. Coordinates are
// degrees, and a caller may use any convention for longitudes.
package grid

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"github.com/paulmach/orb"

	"isotach/internal/small"
)

// earthRadius is the radius in km of the sphere on which areas are measured.
const earthRadius = 6371.0

const radians = math.Pi / 180

// Grid is the geometry of a field. It is immutable, and the slices that it returns are read-only.
type Grid struct {
	shape      shape
	rows, cols int
	indexes    []int32 // 0, 1, 2, ...: what windows are cut from
	id         ID
}

// shape is what the kinds of grid do differently. Grid's methods say what each means.
type shape interface {
	position(row, col int) (lat, lon float64)
	area(row, col int) float64
	bounds() Box
	spacing() float64
	// locate brackets a point between two rows, and along each.
	locate(lat, lon float64) (rows bracket, cols [2]bracket, inside bool)
	// narrow cuts a whole window down to a box. Only Inside is thinned by the stride.
	narrow(w Window, box Box, stride int) Window
	cover(loops []loop) []Span
	// outline returns the closed, anticlockwise ring round a cell that has an area.
	outline(row, col int) []orb.Point
	marshal() []byte
}

// ID is a digest of a grid's coordinates, rounded to about a millionth of a degree.
type ID [16]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Cell is a position in a grid.
type Cell struct{ Row, Col int32 }

func newGrid(s shape, rows, cols int, identity []byte) *Grid {
	digest := sha256.Sum256(identity)
	return &Grid{shape: s, rows: rows, cols: cols, indexes: count(max(rows, cols)), id: ID(digest[:len(ID{})])}
}

func count(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

// Rows returns the number of rows.
func (g *Grid) Rows() int { return g.rows }

// Cols returns the number of columns.
func (g *Grid) Cols() int { return g.cols }

// IsRectilinear reports whether rows are parallels and columns meridians, so that Lats and Lons say all.
func (g *Grid) IsRectilinear() bool { return g.Lats() != nil }

// IsReduced reports whether rows are parallels of differing lengths.
func (g *Grid) IsReduced() bool {
	_, ok := g.shape.(*reduced)
	return ok
}

// Lats returns the latitude of each row of a rectilinear grid, and nil for any other.
func (g *Grid) Lats() []float64 {
	if r, ok := g.shape.(*rectilinear); ok {
		return r.lats
	}
	return nil
}

// Lons returns the longitude of each column of a rectilinear grid, and nil for any other.
func (g *Grid) Lons() []float64 {
	if r, ok := g.shape.(*rectilinear); ok {
		return r.lons
	}
	return nil
}

// Position returns a cell's centre, or NaN twice if it has none: it is past the end of a short row,
// or beside the Earth in a satellite's view.
func (g *Grid) Position(row, col int) (lat, lon float64) { return g.shape.position(row, col) }

// Positioned fills flags, which is as long as a row, with whether each of a row's cells has a position.
func (g *Grid) Positioned(row int, flags []bool) {
	m, isMesh := g.shape.(*mesh)
	for col := 0; col < len(flags); {
		if isMesh && m.isFull(m.indexOf(row, col)) { // without decoding the patch
			small.Fill(flags[col:min(len(flags), col+patchSide)], true)
			col += patchSide
			continue
		}
		for end := min(len(flags), col+patchSide); col < end; col++ {
			lat, _ := g.Position(row, col)
			flags[col] = !math.IsNaN(lat)
		}
	}
}

// Bounds returns a box round all centres. Its East is at least its West, and may be past 180.
func (g *Grid) Bounds() Box { return g.shape.bounds() }

// Spacing returns a typical distance between neighbouring centres, in degrees of latitude.
func (g *Grid) Spacing() float64 { return g.shape.spacing() }

// SpacingKilometres is Spacing as a distance.
func (g *Grid) SpacingKilometres() float64 { return g.Spacing() * radians * earthRadius }

// ID returns a digest that is equal for grids with the same coordinates.
func (g *Grid) ID() ID { return g.id }

// CellArea returns a cell's area in km². Cells end midway between their centres, and at the poles.
// A cell without a position has no area, nor has a column that repeats another, so that a sum counts
// no place twice.
func (g *Grid) CellArea(row, col int) float64 { return g.shape.area(row, col) }

// Turn returns the sine and cosine of the angle, anticlockwise, from east to the direction in which
// a cell's row runs. A vector (x, y) along the grid is x*cos - y*sin to the east and x*sin + y*cos to
// the north.
func (g *Grid) Turn(row, col int) (sin, cos float64) {
	var turn [1][2]float32
	g.Turns(row, col, turn[:])
	return float64(turn[0][0]), float64(turn[0][1])
}

// Turns fills turns with the sines and cosines of consecutive cells of a row.
func (g *Grid) Turns(row, col int, turns [][2]float32) {
	m, ok := g.shape.(*mesh)
	if !ok {
		small.Fill(turns, [2]float32{0, 1})
		return
	}
	for len(turns) > 0 {
		n := copy(turns, m.turnsOf(m.patch(m.indexOf(row, col)))[offsetInPatch(row, col):][:patchSide-col%patchSide])
		col, turns = col+n, turns[n:]
	}
}

// Memory estimates the bytes that the grid holds once its caches have filled.
func (g *Grid) Memory() int {
	if m, ok := g.shape.(*mesh); ok {
		return m.memory()
	}
	if u, ok := g.shape.(*unstructured); ok {
		return u.memory()
	}
	if list, ok := g.shape.(*siteList); ok {
		return 3 * len(list.stored)
	}
	return 96*g.rows + 64*g.cols
}

func (g *Grid) String() string {
	kind, b := "", g.Bounds()
	switch g.shape.(type) {
	case *siteList:
		return g.Sites().String()
	case *mesh:
		kind = " curvilinear"
	case *unstructured:
		kind = " unstructured"
	case *reduced:
		kind = " reduced"
	}
	return fmt.Sprintf("%d x %d%s, %s..%s, %s..%s", g.cols, g.rows, kind,
		compass(b.North, "N", "S"), compass(b.South, "N", "S"), compass(b.West, "E", "W"), compass(b.East, "E", "W"))
}

func compass(degrees float64, positive, negative string) string {
	degrees = math.Round(degrees*1e4) / 1e4
	if degrees < 0 {
		positive = negative
	}
	return strconv.FormatFloat(math.Abs(degrees), 'f', -1, 64) + positive
}

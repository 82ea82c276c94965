package grid

import (
	"math"

	"github.com/paulmach/orb"
)

// Each corner of a curvilinear grid's cell is the mean of the four centres around it. The cell's edges are great circles.

const cornersAcross = patchSide + 1

// corners returns the corners of a patch's cells, row by row, as unit vectors in the frame of a viewpoint in its middle.
func (m *mesh) corners(p *patch) (from viewpoint, corners *[cornersAcross * cornersAcross]vector) {
	box, _ := m.measured(p.index)
	from, corners = viewFrom((box.South+box.North)/2, (box.West+box.East)/2), new([cornersAcross * cornersAcross]vector)
	var above, below [cornersAcross + 1]vector
	for r := -1; r <= p.height(); r++ {
		above = below
		row := int(p.top) + r
		for c := range p.width() + 2 {
			below[c] = m.seenOrGuessed(&from, row, int(p.left)+c-1)
		}
		for c := 0; r >= 0 && c <= p.width(); c++ {
			sum := above[c].plus(above[c+1]).plus(below[c].plus(below[c+1]))
			// Where the outermost row is one point, a pole of the grid, its cells end there.
			if row == 0 && below[c].isAt(below[c+1]) {
				sum = below[c]
			} else if row == m.rows && above[c].isAt(above[c+1]) {
				sum = above[c]
			}
			if sum.dot(sum) > 0 {
				corners[r*cornersAcross+c] = sum.normal()
			}
		}
	}
	return from, corners
}

// seenOrGuessed is like seen, but extrapolates from the neighbours for a cell that is beyond the grid or has no position.
// It returns the zero vector if it cannot.
func (m *mesh) seenOrGuessed(from *viewpoint, row, col int) vector {
	sum, exists := m.seen(from, row, col)
	if exists {
		return sum
	}
	for _, directions := range [2]*[4][2]int{&sides, &diagonals} {
		for _, d := range directions {
			if near, ok := m.seen(from, row+d[0], col+d[1]); ok {
				if far, ok := m.seen(from, row+2*d[0], col+2*d[1]); ok {
					sum = sum.plus(near.times(2 * near.dot(far)).minus(far))
				}
			}
		}
		if sum.dot(sum) > 0 {
			return sum.normal()
		}
	}
	return sum
}

// counts reports whether a cell has a position, and repeats no other.
func (m *mesh) counts(p *patch, row, col int32) bool {
	lat, _ := p.position(offsetInPatch(int(row), int(col)))
	return col < m.distinctCols() && !math.IsNaN(lat)
}

func (m *mesh) area(row, col int) float64 {
	return float64(m.areasOf(m.patch(m.indexOf(row, col)))[offsetInPatch(row, col)])
}

func (m *mesh) areasOf(p *patch) *[patchCells]float32 {
	return lazily(&p.areas, func(areas *[patchCells]float32) {
		_, corners := m.corners(p)
		for r := range p.height() {
			for c := range p.width() {
				if at := corners[r*cornersAcross+c:]; m.counts(p, p.top+int32(r), p.left+int32(c)) {
					area := triangleArea(at[0], at[1], at[cornersAcross+1]) + triangleArea(at[0], at[cornersAcross+1], at[cornersAcross])
					areas[r*patchSide+c] = float32(math.Abs(area) * earthRadius * earthRadius)
				}
			}
		}
	})
}

func (m *mesh) turnsOf(p *patch) *[patchCells][2]float32 {
	return lazily(&p.turns, func(turns *[patchCells][2]float32) {
		for r := int(p.top); r < int(p.bottom); r++ {
			for c := int(p.left); c < int(p.right); c++ {
				x, y := m.heading(p, r, c)
				length := math.Sqrt(x*x + y*y)
				turns[offsetInPatch(r, c)] = [2]float32{float32(y / length), float32(x / length)}
			}
		}
	})
}

// heading returns the direction in which a row runs at a cell, as east and north components of arbitrary length.
func (m *mesh) heading(p *patch, row, col int) (east, north float64) {
	lat, lon := p.position(offsetInPatch(row, col))
	if math.IsNaN(lat) {
		return 1, 0
	}
	from := viewFrom(lat, lon)
	if along := m.tangent(&from, row, col, 0, 1); math.Abs(along.x)+math.Abs(along.y) > meshSnap {
		return along.x, along.y
	}
	if down := m.tangent(&from, row, col, 1, 0); math.Abs(down.x)+math.Abs(down.y) > meshSnap {
		return -down.y, down.x
	}
	return 1, 0
}

// tangent returns the direction of a row or column at the viewpoint's cell. It uses a centred difference, or a one-sided
// one at the grid's edge.
func (m *mesh) tangent(from *viewpoint, row, col, down, across int) vector {
	next, hasNext := m.seen(from, row+down, col+across)
	previous, hasPrevious := m.seen(from, row-down, col-across)
	if hasNext == hasPrevious {
		return next.minus(previous)
	}
	sense := 1
	if hasPrevious {
		sense, next = -1, previous
	}
	far, _ := m.seen(from, row+2*sense*down, col+2*sense*across)
	return next.times(4).minus(far).times(float64(sense))
}

const partSide = 4

// outlines is the shapes of a patch's cells in longitude and latitude.
type outlines struct {
	corners [cornersAcross * cornersAcross][2]int32
	parts   tree // down to squares of partSide cells
}

func (m *mesh) outlinesOf(p *patch) *outlines {
	return lazily(&p.outlines, func(o *outlines) {
		from, corners := m.corners(p)
		for r := range p.height() + 1 {
			for i := r * cornersAcross; i <= r*cornersAcross+p.width(); i++ {
				lat, lon := from.position(corners[i])
				o.corners[i][0], o.corners[i][1] = whole(lat, lon, perKnotUnit)
			}
		}
		var ring []orb.Point
		o.parts = make(tree, 0, 2*patchCells/partSide/partSide).grow(p.rectangle, partSide, func(r rectangle) Box {
			box := nowhere
			for row := r.top; row < r.bottom; row++ {
				for col := r.left; col < r.right; col++ {
					if m.counts(p, row, col) {
						ring = o.ring(ring, row, col)
						box = box.union(boxOf(ring))
					}
				}
			}
			return box
		})
	})
}

// ring returns a cell's outline, reusing the memory of room. It is closed, has no jump in longitude, and has enough
// vertices for its edges to count as straight in longitude and latitude.
func (o *outlines) ring(room []orb.Point, row, col int32) []orb.Point {
	corner := func(offset int32) orb.Point {
		c := o.corners[row%patchSide*cornersAcross+col%patchSide+offset]
		return orb.Point{float64(c[1]) / perKnotUnit, float64(c[0]) / perKnotUnit}
	}
	ring := append(room[:0], corner(0))
	for _, offset := range [4]int32{cornersAcross, cornersAcross + 1, 1, 0} {
		ring = appendArc(ring, corner(offset), 1)
	}
	return closeRoundPole(ring)
}

func (m *mesh) partsOf(p *patch) tree { return m.outlinesOf(p).parts }

func (m *mesh) ringOf(room []orb.Point, p *patch, row, col int32) []orb.Point {
	return m.outlinesOf(p).ring(room, row, col)
}

// closeRoundPole closes a ring whose longitudes have gone once round the globe.
func closeRoundPole(ring []orb.Point) []orb.Point {
	if len(ring) == 0 {
		return ring
	}
	if first, last := ring[0], ring[len(ring)-1]; math.Abs(last.Lon()-first.Lon()) > 180 {
		pole := math.Copysign(90, first.Lat())
		ring = append(ring, orb.Point{last.Lon(), pole}, orb.Point{first.Lon(), pole}, first)
	}
	return ring
}

// appendArc appends vertices along the great circle from the ring's last point to another, straying from it by at most
// 0.02% of the cell's edge. part is the fraction of that edge which this arc covers.
func appendArc(ring []orb.Point, to orb.Point, part float64) []orb.Point {
	from := ring[len(ring)-1]
	if math.Abs(to.Lon()-from.Lon()) > 180 {
		to[0] -= turnsPast(to.Lon(), from.Lon()-180)
	}
	if bulge := math.Abs(to.Lon()-from.Lon()) * radians * part / 4; bulge < 2e-4 {
		return append(ring, to)
	}
	lat, lon := unit(from.Lat(), from.Lon()).plus(unit(to.Lat(), to.Lon())).position()
	return appendArc(appendArc(ring, orb.Point{lon, lat}, part/2), to, part/2)
}

package grid

import "math"

const (
	// meshSnap is how near, in radians, a point must be to a row or column of a curvilinear grid to
	// lie on it. It allows for the rounding of both coordinates of the centres.
	meshSnap = 2 * snapTolerance * radians
	// meshMargin is the part of a step by which a point may lie beyond the outermost centres. The
	// true edge of a projected grid bulges a little between them.
	meshMargin = 0.01
	maxSteps   = 12
)

// spot is a point's position in fractional rows and columns from the centre at row and col. If down and across are both in
// [0, 1], the point lies in the quadrilateral between that centre and the next three.
type spot struct {
	row, col     int
	down, across float64
}

// astray returns how far the point is outside the quadrilateral.
func (s *spot) astray() float64 {
	if s.down >= 0 && s.down <= 1 && s.across >= 0 && s.across <= 1 { // avoids the built-in max, whose NaN handling is slow
		return 0
	}
	return max(math.Abs(s.down-0.5), math.Abs(s.across-0.5)) - 0.5
}

func (m *mesh) locate(lat, lon float64) (rows bracket, cols [2]bracket, inside bool) {
	if !(math.Abs(lat) <= 90) || math.IsInf(lon, 0) {
		return rows, cols, false
	}
	lon -= turnsPast(lon, -180)
	index, from := m.index(), viewFrom(lat, lon)
	best := spot{down: -meshMargin}
	for i := index.leafAt(0, lat, lon); i < len(index); i = index.leafAt(i+1, lat, lon) {
		r := index[i].rectangle
		row, col := m.patch(m.indexOf(int(r.top), int(r.left))).guess(lat, lon)
		if s, found := m.walk(&from, row, col); found {
			best = s
		} else {
			m.search(&from, r, &best)
		}
		if best.astray() == 0 {
			break
		}
	}
	along := stepBracket(best.col, m.wrap(best.col+1), best.across)
	return stepBracket(best.row, best.row+1, best.down), [2]bracket{along, along}, best.astray() < meshMargin
}

// guess returns where a point would lie if the patch were straight in latitude and longitude, or else its middle.
func (p *patch) guess(lat, lon float64) (row, col int) {
	row, col = int(p.top+p.bottom)/2, int(p.left+p.right)/2
	middle, west, east := offsetInPatch(row, col), offsetInPatch(row, int(p.left)), offsetInPatch(row, int(p.right)-1)
	north, south := offsetInPatch(int(p.top), col), offsetInPatch(int(p.bottom)-1, col)
	step := func(from, to uint, cells int) (y, x float64) {
		each := 1 / float64(cells-1)
		return (float64(p.lats[to]) - float64(p.lats[from])) * each, (float64(p.lons[to]) - float64(p.lons[from])) * each
	}
	alongY, alongX := step(west, east, p.width())
	belowY, belowX := step(north, south, p.height())
	y, x := lat*perMicrodegree-float64(p.lats[middle]), lon*perMicrodegree-float64(p.lons[middle])
	scale := 1 / (alongX*belowY - alongY*belowX)
	down, across := (alongX*y-alongY*x)*scale, (x*belowY-y*belowX)*scale
	if math.Abs(down) < patchSide && math.Abs(across) < patchSide {
		return row + int(down+patchSide) - patchSide, col + int(across+patchSide) - patchSide
	}
	return row, col
}

func stepBracket(cell, next int, weight float64) bracket {
	if weight >= 1 {
		return bracket{cells: [2]int32{int32(next)}}
	}
	return bracket{[2]int32{int32(cell), int32(next)}, max(0, weight)}
}

// walk looks for the quadrilateral that holds the point. From each one it jumps to where solve estimates the point to be.
func (m *mesh) walk(from *viewpoint, row, col int) (s spot, found bool) {
	s.row = -1
	for range maxSteps {
		if row, col = max(0, min(m.rows-2, row)), m.wrap(col); m.period == 0 {
			col = max(0, min(m.cols-2, col))
		}
		if row == s.row && col == s.col {
			break
		}
		if s, found = m.solve(from, row, col); !found || s.astray() == 0 {
			return s, found
		}
		row, col = row+int(math.Floor(s.down)), col+int(math.Floor(s.across))
	}
	return s, false
}

// search tries every quadrilateral of a patch that is near the point, for where a walk is stopped by
// an edge, a fold or cells without a position.
func (m *mesh) search(from *viewpoint, r rectangle, best *spot) {
	parts := m.outlinesOf(m.patch(m.indexOf(int(r.top), int(r.left)))).parts
	for i := parts.leafAt(0, from.lat, from.lon); i < len(parts); i = parts.leafAt(i+1, from.lat, from.lon) {
		top, left, part := int(parts[i].top)-1, int(parts[i].left)-1, &parts[i]
		var seen [partSide + 2][partSide + 2][2]float32
		sin, cos := math.Sincos(from.lon * radians)
		east, north := vector{-sin, cos, 0}, vector{-from.sinLat * cos, -from.sinLat * sin, from.cosLat}
		for row := range part.height() + 2 {
			for col := range part.width() + 2 {
				centre := m.direction(top+row, left+col)
				seen[row][col] = [2]float32{float32(centre.dot(east)), float32(centre.dot(north))}
			}
		}
		for row := range part.height() + 1 {
			for col := range part.width() + 1 {
				if !surround(seen[row][col], seen[row][col+1], seen[row+1][col], seen[row+1][col+1]) {
					continue
				}
				if s, ok := m.solve(from, top+row, m.wrap(left+col)); ok && s.astray() < best.astray() {
					if *best = s; s.astray() == 0 {
						return
					}
				}
			}
		}
	}
}

// direction returns a centre as a unit vector, to the precision of float32. It is NaN if there is none.
func (m *mesh) direction(row, col int) vector {
	p, i := m.find(row, col)
	if p == nil {
		return vector{x: math.NaN()}
	}
	return widen(p.directionsOf()[i])
}

func (p *patch) directionsOf() *[patchCells][3]float32 {
	return lazily(&p.directions, func(all *[patchCells][3]float32) {
		for k := range all {
			v := unit(p.position(uint(k)))
			all[k] = [3]float32{float32(v.x), float32(v.y), float32(v.z)}
		}
	})
}

func widen(v [3]float32) vector { return vector{float64(v[0]), float64(v[1]), float64(v[2])} }

// surround reports whether the box round four corners holds the origin, with room for the margin and for rounding.
func surround(a, b, c, d [2]float32) bool {
	for axis := range 2 {
		low, high := min(a[axis], b[axis], c[axis], d[axis]), max(a[axis], b[axis], c[axis], d[axis])
		if room := (high-low)*4*meshMargin + 1e-6; !(low <= room && high >= -room) {
			return false
		}
	}
	return true
}

// solve inverts a quadrilateral's bilinear map by Newton's method. It works in the tangent plane at the point, so poles and
// the date line need no special care. For a point far outside the quadrilateral it returns only an estimate.
func (m *mesh) solve(from *viewpoint, row, col int) (s spot, ok bool) {
	var corners [4]vector
	for i := range corners {
		if corners[i], ok = m.seen(from, row+i/2, col+i%2); !ok || corners[i].z <= 0 {
			return s, false
		}
	}
	origin, right, down := corners[0], corners[1].minus(corners[0]), corners[2].minus(corners[0])
	twist := corners[3].minus(corners[2]).minus(right)
	s = spot{row, col, 0.5, 0.5}
	for range 2 * maxSteps {
		along, below := right.plus(twist.times(s.down)), down.plus(twist.times(s.across))
		miss := origin.plus(right.times(s.across)).plus(below.times(s.down))
		if miss.x*miss.x+miss.y*miss.y < meshSnap*meshSnap*1e-6 {
			s.across, s.down = snapped(s.across, along), snapped(s.down, below)
			return s, true
		}
		scale := 1 / (along.x*below.y - along.y*below.x)
		s.across -= (miss.x*below.y - miss.y*below.x) * scale
		s.down -= (along.x*miss.y - along.y*miss.x) * scale
		if astray := s.astray(); !(astray < 1) {
			return s, astray < maxSide
		}
	}
	return s, s.astray() > 0
}

func snapped(part float64, step vector) float64 {
	for _, end := range [2]float64{0, 1} {
		if (part-end)*(part-end)*(step.x*step.x+step.y*step.y) <= meshSnap*meshSnap {
			return end
		}
	}
	return part
}

package grid

import (
	"encoding/binary"
	"math"
	"sync"
	"sync/atomic"
)

// A curvilinear grid is kept in patches, each of which is decoded when it is first needed.
const (
	patchSide  = 32
	patchCells = patchSide * patchSide
)

// The first byte of a patch's binary form says how its centres are given.
const (
	patchEmpty  = iota // none has a position
	patchSmooth        // by polynomial interpolation between up to 5 x 5 stored centres, the knots
	patchListed        // one by one
)

const (
	perMicrodegree = 1e6 // the unit of centres
	perKnotUnit    = 1e7 // the unit of knots and of cells' corners
	// smoothTolerance is the greatest error of the interpolation, in degrees. With rounding, a centre is then within a
	// microdegree.
	smoothTolerance = 4e-7
	noPosition      = math.MinInt32
	maxKnots        = 5
)

// rectangle is the cells in rows [top, bottom) and columns [left, right).
type rectangle struct{ top, left, bottom, right int32 }

func (r rectangle) height() int { return int(r.bottom - r.top) }
func (r rectangle) width() int  { return int(r.right - r.left) }

// patch is decoded centres, and whatever has been derived from them so far.
type patch struct {
	rectangle
	index      int
	lats, lons [patchCells]int32

	areas      atomic.Pointer[[patchCells]float32]
	turns      atomic.Pointer[[patchCells][2]float32]
	outlines   atomic.Pointer[outlines]
	directions atomic.Pointer[[patchCells][3]float32]
}

func offsetInPatch(row, col int) uint { return uint(row)%patchSide*patchSide + uint(col)%patchSide }

// lazily returns what is held, making it first if need be. Two callers may both make it.
func lazily[T any](held *atomic.Pointer[T], fill func(*T)) *T {
	value := held.Load()
	if value == nil {
		value = new(T)
		fill(value)
		held.Store(value)
	}
	return value
}

// basis is Lagrange's interpolation between some of a patch's rows, or columns.
type basis struct {
	knots   []int
	weights [patchSide][maxKnots]float64
}

// bases has the basis for each length of a side.
var bases = sync.OnceValue(func() *[patchSide + 1]basis {
	var all [patchSide + 1]basis
	for n := range all {
		b, inset := &all[n], max(1, (n+2)/7)
		if b.knots = []int{0, inset, (n - 1) / 2, n - 1 - inset, n - 1}; n <= maxKnots {
			b.knots = []int{0, 1, 2, 3, 4}[:n]
		}
		for i := range n {
			for k, knot := range b.knots {
				above, below := 1, 1
				for _, other := range b.knots {
					if other != knot {
						above, below = above*(i-other), below*(knot-other)
					}
				}
				b.weights[i][k] = float64(above) / float64(below)
			}
		}
	}
	return &all
})

func blend(weights, values *[maxKnots]float64) float64 {
	return float64(weights[0]*values[0]) + float64(weights[1]*values[1]) + float64(weights[2]*values[2]) +
		float64(weights[3]*values[3]) + float64(weights[4]*values[4])
}

// surface is one coordinate of a smooth patch, in microdegrees at its knots: by column, then by row.
type surface [maxKnots][maxKnots]float64

// across returns the values at one row's knots.
func (s *surface) across(weights *[maxKnots]float64) (row [maxKnots]float64) {
	for k := range row {
		row[k] = blend(weights, &s[k])
	}
	return row
}

func readKnots(body []byte, down, across *basis) (lats, lons surface) {
	const perKnot = perKnotUnit / perMicrodegree
	for r := range down.knots {
		for c := range across.knots {
			lats[c][r] = float64(int32(binary.LittleEndian.Uint32(body))) / perKnot
			lons[c][r] = float64(int32(binary.LittleEndian.Uint32(body[4:]))) / perKnot
			lons[c][r] -= 360 * perMicrodegree * math.Round((lons[c][r]-lons[0][0])/(360*perMicrodegree))
			body = body[8:]
		}
	}
	return lats, lons
}

func smoothBytes(r rectangle) int { return 1 + 8*min(maxKnots, r.height())*min(maxKnots, r.width()) }

// source gives the centres of a grid that is being made.
type source struct {
	centre func(row, col int) (lat, lon float64)
	// isSmooth says that centre is a smooth function, such as a projection, so checking a few cells of a patch is enough.
	isSmooth bool
}

// whole rounds degrees to a unit. A longitude comes out in [-180, 180).
func whole(lat, lon, perDegree float64) (int32, int32) {
	lon = math.Round((lon - turnsPast(lon, -180)) * perDegree)
	if lon >= 180*perDegree {
		lon = -lon
	}
	return int32(math.Round(lat * perDegree)), int32(lon)
}

func (s source) appendPatch(data []byte, r rectangle) []byte {
	if smooth, ok := s.appendSmooth(data, r); ok {
		return smooth
	}
	var lats, lons [patchCells]int32
	found := false
	for row := int(r.top); row < int(r.bottom); row++ {
		for col := int(r.left); col < int(r.right); col++ {
			i := offsetInPatch(row, col)
			if lat, lon := s.centre(row, col); math.IsNaN(lat + lon) {
				lats[i] = noPosition
			} else {
				lats[i], lons[i] = whole(lat, lon, perMicrodegree)
				found = true
			}
		}
	}
	if !found {
		return append(data, patchEmpty)
	}
	return appendListed(appendListed(append(data, patchListed), &lats, r), &lons, r)
}

func (s source) appendSmooth(data []byte, r rectangle) (_ []byte, fits bool) {
	down, across, start := &bases()[r.height()], &bases()[r.width()], len(data)+1
	data = append(data, patchSmooth)
	for _, row := range down.knots {
		for _, col := range across.knots {
			lat, lon := s.centre(int(r.top)+row, int(r.left)+col)
			if math.IsNaN(lat + lon) {
				return nil, false
			}
			y, x := whole(lat, lon, perKnotUnit)
			data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(data, uint32(y)), uint32(x))
		}
	}
	lats, lons := readKnots(data[start:], down, across)
	first, step := 0, 1
	if s.isSmooth && r.height() == patchSide && r.width() == patchSide {
		first, step = 9, 12 // midway between knots, where the polynomial strays furthest
	}
	for row := first; row < r.height(); row += step {
		rowLats, rowLons := lats.across(&down.weights[row]), lons.across(&down.weights[row])
		for col := first; col < r.width(); col += step {
			lat, lon := s.centre(int(r.top)+row, int(r.left)+col)
			lat -= blend(&across.weights[col], &rowLats) / perMicrodegree
			lon -= blend(&across.weights[col], &rowLons) / perMicrodegree
			if !(math.Abs(lat) <= smoothTolerance && math.Abs(lon-turnsPast(lon, -180)) <= smoothTolerance) {
				return nil, false
			}
		}
	}
	return data, true
}

// predicted extrapolates a coordinate linearly from the cells before it, so that only the difference is stored. It may
// overflow, which is harmless, since decoding overflows in the same way.
func predicted(values *[patchCells]int32, row, col int) int32 {
	switch i := row*patchSide + col; {
	case row > 0 && col > 0:
		return values[i-1] + values[i-patchSide] - values[i-patchSide-1]
	case col > 1:
		return 2*values[i-1] - values[i-2]
	case row > 1:
		return 2*values[i-patchSide] - values[i-2*patchSide]
	case i > 0:
		return values[0]
	}
	return 0
}

func appendListed(data []byte, values *[patchCells]int32, r rectangle) []byte {
	for row := range r.height() {
		for col := range r.width() {
			data = binary.AppendVarint(data, int64(values[row*patchSide+col]-predicted(values, row, col)))
		}
	}
	return data
}

func readListed(data []byte, values *[patchCells]int32, r rectangle) (rest []byte) {
	for row := range r.height() {
		for col := range r.width() {
			difference, n := binary.Varint(data)
			values[row*patchSide+col], data = predicted(values, row, col)+int32(difference), data[max(0, n):]
		}
	}
	return data
}

func (p *patch) decode(data []byte) {
	switch data[0] {
	case patchSmooth:
		down, across := &bases()[p.height()], &bases()[p.width()]
		lats, lons := readKnots(data[1:], down, across)
		for row := range p.height() {
			rowLats, rowLons := lats.across(&down.weights[row]), lons.across(&down.weights[row])
			for col := range p.width() {
				lat, lon := math.Floor(blend(&across.weights[col], &rowLats)+0.5), math.Floor(blend(&across.weights[col], &rowLons)+0.5)
				if lon >= 180*perMicrodegree || lon < -180*perMicrodegree {
					lon -= 360 * perMicrodegree * math.Floor(lon/(360*perMicrodegree)+0.5)
				}
				p.lats[row*patchSide+col], p.lons[row*patchSide+col] = int32(lat), int32(lon)
			}
		}
	case patchListed:
		readListed(readListed(data[1:], &p.lats, p.rectangle), &p.lons, p.rectangle)
	default:
		for i := range p.lats {
			p.lats[i] = noPosition
		}
	}
}

func (p *patch) position(i uint) (lat, lon float64) {
	if p.lats[i] < -90*perMicrodegree || p.lats[i] > 90*perMicrodegree {
		return math.NaN(), math.NaN()
	}
	return float64(p.lats[i]) / perMicrodegree, float64(p.lons[i]) / perMicrodegree
}

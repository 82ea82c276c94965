package grid

import (
	"encoding/binary"
	"math"
	"slices"

	"isotach/fault"
	"isotach/internal/small"
)

// Curvilinear makes a grid from the centres of its cells, row by row and in the grid's order (see
// Orientation). NaN marks a cell without a position. Centres are kept to a millionth of a degree.
// Those of a rectilinear or a reduced grid give one of that kind.
func Curvilinear(rows, cols int, lats, lons []float64) (*Grid, error) {
	if len(lats) != rows*cols || len(lons) != rows*cols {
		return nil, fault.Invalid.Errorf("a grid of %d x %d cannot have %d latitudes and %d longitudes", cols, rows, len(lats), len(lons))
	}
	if g := recogniseReduced(rows, cols, lats, lons); g != nil {
		return g, nil
	}
	return source{centre: func(row, col int) (lat, lon float64) { return lats[row*cols+col], lons[row*cols+col] }}.grid(rows, cols)
}

// Projected is Curvilinear for centres that a smooth function gives. It asks for few of them.
func Projected(rows, cols int, centre func(row, col int) (lat, lon float64)) (*Grid, error) {
	return source{centre, true}.grid(rows, cols)
}

func (s source) grid(rows, cols int) (g *Grid, err error) {
	if rows < 1 || cols < 1 || rows > maxSide || cols > maxSide {
		return nil, fault.Invalid.Errorf("a grid has from 1 to %d rows and columns, not %d and %d", maxSide, rows, cols)
	}
	if g := s.rectilinear(rows, cols); g != nil {
		return g, nil
	}
	if rows < 2 || cols < 2 {
		return nil, fault.Invalid.Errorf("a curvilinear grid needs two rows and two columns to give its cells a shape, not %d and %d", rows, cols)
	}
	unchecked := s.centre
	s.centre = func(row, col int) (lat, lon float64) {
		lat, lon = unchecked(row, col)
		if (math.Abs(lat) > 90+edgeTolerance || math.Abs(lon) > MaxLongitude) && err == nil {
			err = fault.Invalid.Errorf("the grid's latitude %v and longitude %v, in row %d and column %d, are not on the globe", lat, lon, row, col)
		}
		return max(-90, min(90, lat)), lon
	}
	m := s.mesh(rows, cols, s.period(rows, cols))
	switch {
	case err != nil:
		return nil, err
	case m.bounds().isEmpty():
		return nil, fault.Invalid.Errorf("no cell of the grid has a position")
	}
	return newGrid(m, rows, cols, m.data), nil
}

// rectilinear returns nil unless rows are parallels and columns are meridians, to within the precision of float32.
func (s source) rectilinear(rows, cols int) *Grid {
	lats, lons := make([]float64, rows), make([]float64, cols)
	for row := range lats {
		lats[row], _ = s.centre(row, 0)
	}
	for col := range lons {
		if _, lons[col] = s.centre(0, col); col > 0 && !(lons[col] > lons[col-1]) {
			lons[col] = tidy(lons[col] - turnsPast(lons[col], lons[col-1]-180))
		}
	}
	tolerance, step := min(3.1e-5, meanStep(lons, 1)/500), 1
	if s.isSmooth {
		step += min(rows, cols) / 8
	}
	for row := 0; row < rows; row += step {
		for col := 0; col < cols; col += step {
			lat, lon := s.centre(row, col)
			if lon -= lons[col]; !(math.Abs(lat-lats[row]) <= tolerance && math.Abs(lon-turnsPast(lon, -180)) <= tolerance) {
				return nil
			}
		}
	}
	g, _ := Rectilinear(lats, lons) // one that is upside down is left curvilinear
	return g
}

// period returns the number of columns after which the rows wrap round the globe, or 0 if they do not. It is less than cols
// if the last columns repeat the first, as in some ocean models.
func (s source) period(rows, cols int) int {
	apart := func(row, a, b int) float64 {
		gap := unit(s.centre(row, a)).minus(unit(s.centre(row, b)))
		return math.Sqrt(gap.dot(gap))
	}
	for period := max(4, cols-3); period <= cols; period++ {
		closed, open := 0, 0
		for row := 0; row < rows && open == 0; row += 1 + rows/64 {
			step := max(apart(row, 0, 1), apart(row, period-2, period-1))
			switch {
			case !(step > snapTolerance*radians): // a pole, or no position
			case period < cols && apart(row, period, 0) < step/10, period == cols && apart(row, cols-1, 0) < 1.5*step:
				closed++
			default:
				open++
			}
		}
		if closed > 0 && open == 0 {
			return period
		}
	}
	return 0
}

// The binary form is the period (uint32), an entry for each patch, then the patches. An entry is where
// the patch's bytes end (uint32), then the box round its centres and its reach (int32 microdegrees).
const (
	entriesStart = headerBytes + 4
	entryBytes   = 24
)

func (s source) mesh(rows, cols, period int) *mesh {
	m := newMesh(rows, cols, period)
	m.data = binary.LittleEndian.AppendUint32(header(kindCurvilinear, rows, cols), uint32(m.period))
	m.data = append(m.data, make([]byte, m.patches*entryBytes)...)
	for i := range m.patches {
		m.data = s.appendPatch(m.data, m.rectangleOf(i))
		binary.LittleEndian.PutUint32(m.entry(i), uint32(len(m.data)))
	}
	// Measuring needs only the patches beside and below, so few are held at a time.
	scout := *m
	scout.decoded = newSlots[patch](min(m.patches, 2*m.across+2))
	for i := range m.patches {
		for k, value := range scout.measure(scout.patch(i)) {
			binary.LittleEndian.PutUint32(m.entry(i)[4+4*k:], uint32(value))
		}
	}
	return m
}

// measure returns the west, south, east and north bounds of a patch's centres, and their reach, which bounds the distance
// from any centre to its neighbours. All are microdegrees. South exceeds north if no cell has a position.
func (m *mesh) measure(p *patch) [5]int32 {
	const turn = 360 * perMicrodegree
	short := func(eastward int64) int64 {
		if eastward >= turn/2 {
			return eastward - turn
		} else if eastward < -turn/2 {
			return eastward + turn
		}
		return eastward
	}
	var origin, west, east, reach int64
	south, north := int64(turn), int64(-turn)
	for row := int(p.top); row < int(p.bottom); row++ {
		for col := int(p.left); col < int(p.right); col++ {
			i := offsetInPatch(row, col)
			lat, lon := int64(p.lats[i]), int64(p.lons[i])
			if lat == noPosition {
				continue
			}
			if south > north {
				origin = lon
			}
			west, east, south, north = min(west, short(lon-origin)), max(east, short(lon-origin)), min(south, lat), max(north, lat)
			cosine := cosineBound(lat)
			step := func(to *patch, k uint) {
				if to != nil && to.lats[k] != noPosition {
					up, across := int64(to.lats[k])-lat, short(int64(to.lons[k])-lon)
					reach = max(reach, max(up, -up)+max(across, -across)*cosine>>10)
				}
			}
			if row > int(p.top) && col > int(p.left) && row+1 < int(p.bottom) && col+1 < int(p.right) {
				step(p, i+1)
				step(p, i+patchSide)
				continue
			}
			for _, d := range sides {
				step(m.find(row+d[0], col+d[1]))
			}
		}
	}
	return [5]int32{int32(origin + west), int32(south), int32(origin + east), int32(north), int32(reach)}
}

// cosineBound returns an upper bound on the cosine of a latitude, times 1024. The cosine is at most the angle from the
// pole.
func cosineBound(microdegrees int64) int64 {
	return min(1024, (90*perMicrodegree-max(microdegrees, -microdegrees))/55_950+1)
}

func unmarshalMesh(rows, cols int, body []byte) (*Grid, error) {
	m, err := readMesh(rows, cols, body)
	if err != nil {
		return nil, err
	}
	return newGrid(m, rows, cols, m.data), nil
}

func readMesh(rows, cols int, body []byte) (*mesh, error) {
	patches := small.CeilDiv(rows, patchSide) * small.CeilDiv(cols, patchSide)
	if rows < 2 || cols < 2 || rows > maxSide || cols > maxSide || len(body) < 4+patches*entryBytes {
		return nil, wrongLength(rows, cols, body)
	}
	m := newMesh(rows, cols, int(binary.LittleEndian.Uint32(body)))
	m.data = slices.Concat(header(kindCurvilinear, rows, cols), body)
	if m.period != 0 && (m.period > cols || m.period < max(4, cols-3)) {
		return nil, fault.Invalid.Errorf("rows of %d cells cannot close after %d", cols, m.period)
	}
	for i := range patches {
		start, end := m.extentOf(i)
		if start >= end || end > len(m.data) || i == patches-1 && end != len(m.data) {
			return nil, wrongLength(rows, cols, body)
		}
		kind, r := m.data[start], m.rectangleOf(i)
		box, reach := m.measured(i)
		if kind > patchListed || kind == patchSmooth && end-start != smoothBytes(r) || kind == patchListed && end-start <= 2*r.height()*r.width() ||
			reach < 0 || box.West > box.East || box.isEmpty() != (kind == patchEmpty) {
			return nil, fault.Invalid.Errorf("the patch at row %d and column %d makes no sense", r.top, r.left)
		}
	}
	if m.bounds().isEmpty() {
		return nil, fault.Invalid.Errorf("no cell has a position")
	}
	return m, nil
}

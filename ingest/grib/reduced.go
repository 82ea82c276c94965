package grib

import (
	"math"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
)

// reduced reads a grid that lists how many points each of its parallels has.
func (l *layout) reduced(m message) ([]grid.Parallel, error) {
	if !m.Has("Nj") || l.scanning&scansColumns != 0 {
		return nil, fault.Unsupported.Errorf("its grid is reduced along meridians; only those reduced along parallels are supported")
	}
	counts := m.Ints("pl")
	if len(counts) == 0 || len(counts) != m.Int("Nj") || slices.Min(counts) < 0 || slices.Max(counts) < 1 || slices.Max(counts) > maxCells {
		return nil, damaged("it does not list the lengths of its %d rows", m.Int("Nj"))
	}
	if l.rows = len(counts); l.scanning&scansNorthward != 0 {
		slices.Reverse(counts)
	}
	g := l.readRanges(m)
	lats, err := g.latitudes()
	if err != nil {
		return nil, err
	}
	if g.east < g.west {
		g.east += 360 * math.Ceil((g.west-g.east)/360)
	}
	if g.west >= 180 && g.east >= 360 {
		g.west, g.east = g.west-360, g.east-360
	}
	listed := 0
	for _, count := range counts {
		listed += count
	}
	isGlobal := g.east-g.west+1.5*360/float64(slices.Max(counts)) >= 360
	rows := make([]grid.Parallel, len(counts))
	for i, count := range counts {
		rows[i] = grid.Parallel{Lat: lats[i], West: g.west, Step: 360 / float64(max(1, count)), Count: count}
	}
	if listed != l.points && g.gaussian != 0 {
		return g.cutFromGlobe(rows, l.points), nil
	}
	for i := range rows {
		if p := &rows[i]; !isGlobal {
			p.Step = (g.east - g.west) / float64(max(1, p.Count-1))
		} else if l.scanning&scansWestward != 0 {
			p.West = g.east - 360 + p.Step
		}
	}
	return rows, nil
}

// cutFromGlobe handles a regional reduced Gaussian grid, whose row lengths are those of the global grid: it keeps each
// row's points between west and east. The file may have rounded those bounds, so they are widened until enough points are
// found.
func (g ranges) cutFromGlobe(whole []grid.Parallel, points int) (rows []grid.Parallel) {
	for _, slack := range []float64{1e-9, g.precision / 2, g.precision} {
		rows = slices.Clone(whole)
		found := 0
		for i, p := range whole {
			first, last := math.Ceil((g.west-slack)/p.Step), math.Floor((g.east+slack)/p.Step)
			rows[i].West, rows[i].Count = first*p.Step, min(p.Count, int(last-first)+1)
			found += rows[i].Count
		}
		if found >= points {
			break
		}
	}
	return rows
}

// healpix reads the rings of a HEALPix grid, as Górski and others define it (2005).
func (l *layout) healpix(m message) ([]grid.Parallel, error) {
	side := m.Int("Nside")
	if side < 1 || side > 1<<13 || 12*side*side != l.points {
		return nil, damaged("a HEALPix grid of side %d does not have the %d points that it states", side, l.points)
	}
	if m.degrees("longitudeOfFirstGridPoint") != 45 || l.scanning != 0 {
		return nil, fault.Unsupported.Errorf("its HEALPix grid does not start at 45E and run east and south")
	}
	if m.Text("orderingConvention") == "nested" {
		if side&(side-1) != 0 {
			return nil, damaged("a HEALPix grid of side %d cannot be nested", side)
		}
		l.nestedSide = side
	}
	rings := make([]grid.Parallel, 4*side-1)
	for i := 1; i <= 2*side; i++ {
		quarter := min(i, side)
		sine := float64(2*(2*side-i)) / float64(3*side)
		ring := grid.Parallel{Step: 90 / float64(quarter), Count: 4 * quarter}
		if i < side {
			sine = 1 - float64(i*i)/float64(3*side*side)
		}
		if i < side || (i-side)%2 == 0 {
			ring.West = ring.Step / 2
		}
		ring.Lat = -math.Asin(sine) * 180 / math.Pi
		rings[4*side-1-i] = ring
		ring.Lat = -ring.Lat
		rings[i-1] = ring
	}
	return rings, nil
}

// nestedCell returns where the ith point of a nested HEALPix grid lies: it counts through twelve
// faces, and within each by quarters.
func nestedCell(i, side int) (row, col int) {
	face, x, y := i/(side*side), 0, 0
	for bit, rest := 1, i%(side*side); rest > 0; bit, rest = 2*bit, rest>>2 {
		x, y = x+bit*(rest&1), y+bit*(rest>>1&1)
	}
	ring := (2+face/4)*side - x - y - 1
	quarter, unshifted := min(ring, side, 4*side-ring), 0
	if quarter == side {
		unshifted = (ring - side) & 1
	}
	middle := 2*(face%4) + 1 - face/4%2 // of the face, in eighths of a turn
	return ring - 1, ((middle*quarter+x-y+1+unshifted+8*quarter)/2 - 1) % (4 * quarter)
}

// spreadRows puts the points of a reduced grid in their cells.
func (l *layout) spreadRows(cells, points []float32) {
	missing := float32(math.NaN())
	for i := range l.rows {
		row := i
		if l.scanning&scansNorthward != 0 {
			row = l.rows - 1 - i
		}
		line, count := cells[row*l.cols:][:l.cols], l.parallels[row].Count
		small.Fill(line[count:], missing)
		if l.nestedSide == 0 {
			points = points[copy(line[:count], points):]
			if (l.scanning&scansWestward != 0) != (l.scanning&scansAlternate != 0 && i%2 == 1) {
				slices.Reverse(line[:count])
			}
		}
	}
	for i := 0; l.nestedSide > 0 && i < len(points); i++ {
		row, col := nestedCell(i, l.nestedSide)
		cells[row*l.cols+col] = points[i]
	}
}

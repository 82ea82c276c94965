package grid

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"isotach/fault"
)

// Parallel is a row of a reduced grid: Count points, from the longitude West eastward, Step apart.
type Parallel struct {
	Lat, West, Step float64
	Count           int
}

// reduced is a grid whose rows are parallels, each with its own number of points.
type reduced struct {
	parallels
	lines      []Parallel
	cols       int
	global     bool
	extent     Box     // of the centres
	west, east float64 // of the cells
}

// Reduced makes a grid of parallels with differing numbers of points, such as a reduced Gaussian or
// HEALPix grid. Latitudes must descend. It has as many columns as the longest row has points; each
// row starts in column 0, and the cells after its end have no position. A row may be empty.
func Reduced(rows []Parallel) (*Grid, error) {
	g := &reduced{lines: slices.Clone(rows), global: true, west: math.Inf(1), east: math.Inf(-1)}
	g.extent = nowhere
	lats := make([]float64, len(rows))
	for i, p := range rows {
		if lats[i] = p.Lat; p.Count == 0 {
			g.lines[i] = Parallel{Lat: p.Lat, Step: 360}
			continue
		}
		if p.Count < 0 || p.Count > maxSide || !(math.Abs(p.West) <= 360 && p.Step >= snapTolerance && p.Step <= 360 && p.span() < 360) {
			return nil, fault.Invalid.Errorf("a row of a grid cannot have %d points that lie %v apart from longitude %v on", p.Count, p.Step, p.West)
		}
		g.cols, g.global = max(g.cols, p.Count), g.global && p.wraps()
		g.west, g.east = min(g.west, p.West-p.Step/2), max(g.east, p.West+p.span()+p.Step/2)
		g.extent = Box{min(g.extent.West, p.West), min(g.extent.South, p.Lat), max(g.extent.East, p.West+p.span()), max(g.extent.North, p.Lat)}
	}
	if g.cols == 0 {
		return nil, fault.Invalid.Errorf("a grid needs at least one point")
	}
	southward, err := negated(lats)
	if err != nil {
		return nil, err
	}
	g.parallels = newParallels(southward, g.lines[0].Step, g.global)
	return newGrid(g, len(rows), g.cols, g.encode(rounded)), nil
}

// recogniseReduced returns the reduced grid that has these positions, or nil.
func recogniseReduced(rows, cols int, lats, lons []float64) *Grid {
	lines, isRagged := make([]Parallel, max(0, rows)), false
	var placed []int // the rows that have points
	for row := 0; row < rows && cols > 0; row++ {
		var ok bool
		if lines[row], ok = recogniseParallel(lats[row*cols:][:cols], lons[row*cols:][:cols]); !ok {
			return nil
		}
		if isRagged = isRagged || lines[row].Count < cols; lines[row].Count > 0 {
			placed = append(placed, row)
		}
	}
	if !isRagged || len(placed) < 2 {
		return nil
	}
	// A row with one point has no step, and an empty row no latitude either. Take those from the neighbouring rows.
	for row := range lines {
		next, _ := slices.BinarySearch(placed, row+1)
		next = max(1, min(len(placed)-1, next))
		above, below := placed[next-1], placed[next]
		if lines[row].Count == 0 {
			lines[row].Lat = lines[above].Lat + (lines[below].Lat-lines[above].Lat)*float64(row-above)/float64(below-above)
		}
		lines[row].Step = cmp.Or(lines[row].Step, lines[above].Step, lines[below].Step, 360/float64(cols))
	}
	if g, err := Reduced(lines); err == nil && g.cols == cols {
		return g
	}
	return nil
}

func recogniseParallel(lats, lons []float64) (p Parallel, ok bool) {
	if p.Count = slices.IndexFunc(lats, math.IsNaN); p.Count < 0 {
		p.Count = len(lats)
	}
	if p.Lat, p.West = lats[0], lons[0]; p.Count > 1 {
		span := lons[p.Count-1] - p.West
		if p.Step = (span - turnsPast(span, 0)) / float64(p.Count-1); math.Abs(p.Step*float64(p.Count)-360) < edgeTolerance {
			p.Step = 360 / float64(p.Count)
		}
	}
	for i, lat := range lats {
		astray := lons[i] - p.West - float64(i)*p.Step
		if i < p.Count && !(lat == p.Lat && math.Abs(astray-turnsPast(astray, -180)) < edgeTolerance) || i >= p.Count && !math.IsNaN(lat) {
			return p, false
		}
	}
	return p, true
}

func (p *Parallel) span() float64 { return float64(float64(p.Count-1) * p.Step) }

func (p *Parallel) wraps() bool { return p.span()+1.5*p.Step > 360 }

func (p *Parallel) tolerance() float64 { return min(edgeTolerance, p.Step/100) }

// bracket finds a longitude in the row. Up to slack beyond an end, it takes that end.
func (p *Parallel) bracket(lon, slack float64) (b bracket, inside bool) {
	if p.wraps() {
		slack = 0
	}
	past := lon - p.West
	past -= turnsPast(past, -slack)
	if p.Count == 0 || !(past <= p.span()+slack || p.wraps() && past <= 360) {
		return b, false
	}
	i := max(0, min(p.Count-1, int(past/p.Step)))
	past -= float64(float64(i) * p.Step)
	cell, next := int32(i), int32((i+1)%p.Count)
	switch {
	case past <= snapTolerance || cell == next || next == 0 && !p.wraps():
		return bracket{cells: [2]int32{cell}}, true
	case p.Step-past <= snapTolerance:
		return bracket{cells: [2]int32{next}}, true
	}
	return bracket{[2]int32{cell, next}, past / p.Step}, true
}

// locate extends each row's end points by up to one step, within the grid's bounds, since the rows of a regional grid end
// at different longitudes.
func (g *reduced) locate(lat, lon float64) (rows bracket, cols [2]bracket, inside bool) {
	if !(-lat >= g.y.first && -lat <= g.y.last) || !g.global && !g.extent.grown(edgeTolerance).holdsLongitude(lon) {
		return rows, cols, false
	}
	rows = g.y.bracket(-lat)
	for i := 0; i == 0 || i == 1 && rows.weight > 0; i++ {
		line := &g.lines[rows.cells[i]]
		if cols[i], inside = line.bracket(lon, min(line.Step, (360-line.span())/2)); !inside {
			break
		}
	}
	return rows, cols, inside
}

func (g *reduced) position(row, col int) (lat, lon float64) {
	p := &g.lines[row]
	if col >= p.Count {
		return math.NaN(), math.NaN()
	}
	return p.Lat, tidy(p.West + float64(float64(col)*p.Step))
}

func (g *reduced) bounds() Box { return g.extent }

func (g *reduced) area(row, col int) float64 {
	if col >= g.lines[row].Count {
		return 0
	}
	return earthRadius * earthRadius * radians * g.lines[row].Step * g.heights[row]
}

func (g *reduced) cover(loops []loop) []Span {
	return trace(&g.parallels, func(row int) columns {
		p := &g.lines[row]
		return columns{west: p.West - p.Step/2, width: p.Step, count: p.Count}
	}, g.west, g.east, loops)
}

func (g *reduced) narrow(w Window, box Box, stride int) Window {
	box = box.eastward(edgeTolerance)
	var cells []Stretch
	period := 0 // the longest of these rows
	start, end := g.y.between(-box.North, -box.South)
	for row := start; row < end; row++ {
		p := &g.lines[row]
		if g.global {
			period = max(period, p.Count)
		}
		// The box meets a row in at most two pieces: before the row's seam, and after it.
		west := box.West - p.tolerance() - p.West
		west -= turnsPast(west, 0)
		east := west + box.East - box.West + 2*p.tolerance()
		from := min(p.Count, int(math.Ceil(west/p.Step)))
		for _, s := range [2][2]int{{from, min(p.Count, int(east/p.Step)+1)}, {0, min(from, int(math.Floor((east-360)/p.Step))+1)}} {
			if s[0] < s[1] {
				cells = append(cells, Stretch{int32(row), int32(s[0]), int32(s[1])})
			}
		}
	}
	w.box = &box
	w.enclose(cells, period, stride)
	return w
}

// parallelBytes is the size of a row in the binary form: Lat, West and Step, then Count as uint32.
const parallelBytes = 28

func (g *reduced) marshal() []byte { return g.encode(math.Float64bits) }

func (g *reduced) encode(bits func(float64) uint64) []byte {
	data := header(kindReduced, len(g.lines), g.cols)
	for _, p := range g.lines {
		data = binary.LittleEndian.AppendUint32(appendFloats(data, bits, p.Lat, p.West, p.Step), uint32(p.Count))
	}
	return data
}

func unmarshalReduced(rows, cols int, body []byte) (*Grid, error) {
	if len(body) != rows*parallelBytes {
		return nil, wrongLength(rows, cols, body)
	}
	lines := make([]Parallel, 0, rows)
	for row := range slices.Chunk(body, parallelBytes) {
		v := readFloats(row)
		lines = append(lines, Parallel{v[0], v[1], v[2], int(binary.LittleEndian.Uint32(row[24:]))})
	}
	g, err := Reduced(lines)
	if err == nil && !bytes.Equal(g.shape.marshal(), append(header(kindReduced, rows, cols), body...)) {
		return nil, errors.New("its rows do not agree with its size")
	}
	return g, err
}

package grid

import "math"

// This file has the finite differences that give a gradient on the sphere. They are centred and of the second
// order, and one-sided at the grid's edge.

// Difference is what one neighbour adds to a gradient: its value less the cell's own, times East or North.
type Difference struct {
	Cell
	East, North float64 // per metre
	// Sin and Cos are those of the angle, anticlockwise, from the cell's east to the neighbour's.
	Sin, Cos float64
}

// metresPerDegree is along a great circle.
const metresPerDegree = 1000 * earthRadius * radians

// EachGradient visits the given cells in order, with the terms of each one's gradient, which are valid only during the
// call. A cell has none if it lacks a position, or neighbours in some direction. Consecutive cells whose terms are the same
// but for a shift by one column, as on a regular grid, are visited as one stretch, with the terms of its first cell.
func (g *Grid) EachGradient(cells []Stretch, visit func(cells Stretch, differences []Difference)) {
	var differences []Difference
	m, isMesh := g.shape.(*mesh)
	rows, _ := g.shape.(alongParallels)
	var scattered *neighbours
	if u, ok := g.shape.(*unstructured); ok {
		scattered = newNeighbours(u.centres)
	}
	for _, s := range cells {
		for s.Len() > 0 {
			end := s.From + 1
			switch {
			case scattered != nil:
				differences = scattered.appendGradient(differences[:0], Cell{s.Row, s.From})
			case isMesh:
				differences = m.appendGradient(differences[:0], int(s.Row), int(s.From))
			default:
				differences = appendGradient(differences[:0], rows, int(s.Row), int(s.From))
			}
			if g.hasEvenColumns() && s.From > 0 && !isPole(g.Lats()[s.Row]) {
				end = max(end, min(s.To, int32(rows.meridians(0).count-1)))
			}
			visit(Stretch{s.Row, s.From, end}, differences)
			s.From = end
		}
	}
}

func isPole(lat float64) bool { return math.Abs(lat) >= 90-edgeTolerance }

// stepsFor returns the offsets of the neighbours from which to take a slope along a row or column, such as -1 and 1 for a
// centred difference. exists reports whether there is a cell at an offset.
func stepsFor(exists func(step int) bool) []int {
	switch before, after := exists(-1), exists(1); {
	case before && after:
		return centredSteps
	case after && exists(2):
		return forwardSteps
	case after:
		return forwardSteps[:1]
	case before && exists(-2):
		return backwardSteps
	case before:
		return backwardSteps[:1]
	}
	return nil
}

var centredSteps, forwardSteps, backwardSteps = []int{-1, 1}, []int{1, 2}, []int{-1, -2}

// slopeWeights returns the finite-difference weights of one or two neighbours at the given signed distances: the slope is
// the sum of weight * (neighbour's value - own value).
func slopeWeights(steps []int, distance func(step int) float64) [2]float64 {
	a := distance(steps[0])
	if len(steps) == 1 {
		return [2]float64{1 / a}
	}
	b := distance(steps[1])
	return [2]float64{b / (a * (b - a)), a / (b * (a - b))}
}

// newDifference makes the term for a neighbour. Its angle compares the two cells' easts along the great circle between
// them.
func newDifference(from *viewpoint, to shape, row, col int, east, north float64) Difference {
	lat, lon := to.position(row, col)
	sinLat, cosLat := math.Sincos(lat * radians)
	sinLon, cosLon := math.Sincos((lon - from.lon) * radians)
	sin, cos := (from.sinLat+sinLat)*sinLon, (1+from.sinLat*sinLat)*cosLon+from.cosLat*cosLat
	length := math.Sqrt(sin*sin + cos*cos)
	return Difference{Cell{int32(row), int32(col)}, east, north, sin / length, cos / length}
}

func appendGradient(all []Difference, g alongParallels, row, col int) []Difference {
	lat, lon := g.position(row, col)
	if math.IsNaN(lat) {
		return all
	}
	from, y, own := viewFrom(lat, lon), g.latitudes(), g.meridians(row)
	// onRow interpolates another row at a longitude, as the columns of a reduced grid are no meridians.
	onRow := func(other int, lon float64) (bracket, bool) {
		if other < 0 || other >= len(y.nodes) {
			return bracket{}, false
		}
		_, cols, inside := g.locate(-y.nodes[other], lon)
		return cols[0], inside
	}
	add := func(other int, lon, east, north float64) {
		b, _ := onRow(other, lon)
		for i, share := range [2]float64{1 - b.weight, b.weight} {
			if share > 0 {
				all = append(all, newDifference(&from, g, other, int(b.cells[i]), share*east, share*north))
			}
		}
	}
	if isPole(lat) {
		// East and north are those of the cell's own meridian, and the differences go over the pole.
		sense := math.Copysign(1, lat)
		next := row + int(sense)
		if next >= 0 && next < len(y.nodes) && g.meridians(next).wraps {
			weight := 1 / (2 * math.Abs(lat+y.nodes[next]) * metresPerDegree)
			add(next, lon+90, weight, 0)
			add(next, lon-90, -weight, 0)
			add(next, lon+180, 0, sense*weight)
			add(next, lon, 0, -sense*weight)
		}
		return all
	}
	if col >= own.count { // it repeats a meridian
		b, _ := onRow(row, lon)
		col = int(b.nearer())
	}
	along := stepsFor(func(step int) bool { return own.wraps && own.count > 2 || col+step >= 0 && col+step < own.count })
	across := stepsFor(func(step int) bool { _, inside := onRow(row+step, lon); return inside })
	if along == nil || across == nil {
		return all
	}
	colAt := func(step int) int { return (col + step + own.count) % own.count }
	eastward := slopeWeights(along, func(step int) float64 {
		_, other := g.position(row, colAt(step))
		return (other - lon - turnsPast(other-lon, -180)) * metresPerDegree * from.cosLat
	})
	for i, step := range along {
		all = append(all, newDifference(&from, g, row, colAt(step), eastward[i], 0))
	}
	northward := slopeWeights(across, func(step int) float64 { return (y.nodes[row] - y.nodes[row+step]) * metresPerDegree })
	for i, step := range across {
		add(row+step, lon, 0, northward[i])
	}
	return all
}

// appendGradient differentiates both values and positions along the row and the column, and solves for the eastward and
// northward gradient. It works in the tangent plane at the cell, so poles and the date line need no special care.
func (m *mesh) appendGradient(all []Difference, row, col int) []Difference {
	lat, lon := m.position(row, col)
	if math.IsNaN(lat) {
		return all
	}
	from := viewFrom(lat, lon)
	var lines [2]struct {
		steps   []int
		weights [2]float64
		tangent vector
	}
	for i := range lines {
		line, side := &lines[i], sides[i]
		seen := func(step int) (vector, bool) { return m.seen(&from, row+step*side[0], col+step*side[1]) }
		if line.steps = stepsFor(func(step int) bool { _, exists := seen(step); return exists }); line.steps == nil {
			return all
		}
		line.weights = slopeWeights(line.steps, func(step int) float64 { return float64(step) })
		for k, step := range line.steps {
			v, _ := seen(step)
			line.tangent = line.tangent.plus(v.times(line.weights[k]))
		}
	}
	a, b := lines[0].tangent, lines[1].tangent
	area := a.x*b.y - a.y*b.x
	if math.Abs(area) <= meshSnap*math.Sqrt(max(a.dot(a), b.dot(b))) { // a pole of the grid, where a row is one point
		return all
	}
	scale := 1 / (area * 1000 * earthRadius)
	for i, towards := range [2][2]float64{{b.y, -b.x}, {-a.y, a.x}} {
		for k, step := range lines[i].steps {
			weight := lines[i].weights[k] * scale
			all = append(all, newDifference(&from, m, row+step*sides[i][0], m.wrap(col+step*sides[i][1]), weight*towards[0], weight*towards[1]))
		}
	}
	return all
}

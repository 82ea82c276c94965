package grid

import (
	"cmp"
	"math"
	"slices"

	"github.com/paulmach/orb"
)

// clipper computes Cover for a curvilinear or an unstructured grid. It descends the grid's trees and clips the area to each
// branch's box. So a branch that no edge enters is wholly inside or outside, and each cell is tested against few edges.
type clipper struct {
	*mesh
	shapes cellShapes
	runs   []run
	whole  []Stretch
	// points and loops are stacks, with the pieces of each branch on the way down.
	points  []orb.Point
	loops   []loop
	passes  [2][]orb.Point
	outline []orb.Point
}

// piece is an area clipped to a box: the loops that cross the box, and the summed winding number of those that enclose it.
type piece struct {
	loops   []loop
	winding int
}

// cellShapes gives the outlines of a patch's cells, and a tree of boxes round them.
type cellShapes interface {
	partsOf(*patch) tree
	ringOf(room []orb.Point, p *patch, row, col int32) []orb.Point
}

func (m *mesh) cover(loops []loop) []Span { return m.coverOf(m, loops) }

func (m *mesh) coverOf(shapes cellShapes, loops []loop) []Span {
	c := clipper{mesh: m, shapes: shapes}
	c.descend(m.index(), 0, nil, piece{loops: loops})
	for _, s := range c.whole {
		c.runs = append(c.runs, run{s.Row, s.From, s.To - s.From, wholeCell})
	}
	slices.SortFunc(c.runs, func(a, b run) int {
		return cmp.Compare(int64(a.row)<<32|int64(a.col), int64(b.row)<<32|int64(b.col))
	})
	return spansOf(c.runs)
}

// descend covers a branch of the grid's index, or of the parts of a patch.
func (c *clipper) descend(t tree, i int, within *patch, area piece) {
	b, points, loops := &t[i], len(c.points), len(c.loops)
	if b.box.isEmpty() {
		return
	}
	area = c.clip(area, b.box)
	switch {
	case len(area.loops) == 0 && area.winding <= 0:
	case len(area.loops) == 0 && (within != nil || t.isLeaf(i)):
		c.whole = c.appendPlaced(c.whole, b.rectangle)
	case !t.isLeaf(i):
		c.descend(t, i+1, within, area)
		c.descend(t, t[i+1].next, within, area)
	case within == nil:
		within = c.patch(c.indexOf(int(b.top), int(b.left)))
		c.descend(c.shapes.partsOf(within), 0, within, area)
	default:
		for row := b.top; row < b.bottom; row++ {
			for col := b.left; col < b.right; col++ {
				if c.counts(within, row, col) {
					c.coverCell(within, row, col, area)
				}
			}
		}
	}
	c.points, c.loops = c.points[:points], c.loops[:loops]
}

func (c *clipper) coverCell(p *patch, row, col int32, area piece) {
	points, loops := len(c.points), len(c.loops)
	if c.outline = c.shapes.ringOf(c.outline, p, row, col); len(c.outline) == 0 { // a node of no face
		return
	}
	box := boxOf(c.outline)
	area = c.clip(area, Box{box.West, box.South, min(box.East, box.West+360), box.North})
	overlap := float64(area.winding)
	if len(area.loops) > 0 {
		floor := viewFrom(box.South, 0)
		var shared, all float64
		for i, to := range c.outline[1:] {
			from := c.outline[i]
			all += (from.Lon() - to.Lon()) * floor.meanRise(from.Lat(), to.Lat())
		}
		for _, l := range area.loops {
			for shift := range l.copies(box.West, box.East) {
				shared += floor.shared(c.outline, l.points, shift)
			}
		}
		overlap += shared / all
	}
	if overlap > 0 {
		c.runs = append(c.runs, run{row, col, 1, int64(min(1, overlap) * wholeCell)})
	}
	c.points, c.loops = c.points[:points], c.loops[:loops]
}

// clip returns what is left of an area within a box. Loops keep their own longitudes.
func (c *clipper) clip(area piece, box Box) piece {
	first := len(c.loops)
	for _, l := range area.loops {
		if l.south >= box.North || l.north <= box.South {
			continue
		}
		for shift := range l.copies(box.West, box.East) {
			frame := Box{box.West - shift, box.South, box.East - shift, box.North}
			points, isCut := c.cut(l, frame)
			switch {
			case len(points) == 0:
			case followsEdges(points, frame):
				area.winding += windingRound(points, frame)
			case isCut:
				c.loops = append(c.loops, newLoop(c.keep(points)))
			default:
				c.loops = append(c.loops, l)
			}
		}
	}
	area.loops = c.loops[first:]
	return area
}

// keep copies points to the stack, unless they are so many that growing it would waste much.
func (c *clipper) keep(points []orb.Point) []orb.Point {
	if len(points) > 1<<12 {
		return slices.Clone(points)
	}
	c.points = append(c.points, points...)
	return c.points[len(c.points)-len(points):]
}

// cut is Sutherland and Hodgman's clipping. What it returns lasts until the next call.
func (c *clipper) cut(l loop, frame Box) (points []orb.Point, isCut bool) {
	if l.west >= frame.East || l.east <= frame.West {
		return nil, true
	}
	points = l.points
	limits := [4]float64{frame.West, frame.South, frame.East, frame.North}
	for side, isCrossed := range [4]bool{l.west < frame.West, l.south < frame.South, l.east > frame.East, l.north > frame.North} {
		if isCrossed && len(points) > 0 {
			points = appendBeyond(slices.Grow(c.passes[0][:0], len(points)+8), points, side%2, limits[side], float64(1-side&2))
			c.passes[0], c.passes[1], isCut = c.passes[1], points, true
		}
	}
	return points, isCut
}

// appendBeyond appends the part of a closed ring that has a coordinate above a limit, or below it if sense is -1.
func appendBeyond(kept, ring []orb.Point, axis int, limit, sense float64) []orb.Point {
	wasIn := (ring[0][axis]-limit)*sense >= 0
	for i, to := range ring[1:] {
		isIn := (to[axis]-limit)*sense >= 0
		if from := ring[i]; isIn != wasIn {
			var crossing orb.Point
			crossing[axis] = limit
			crossing[1-axis] = from[1-axis] + float64((to[1-axis]-from[1-axis])*((limit-from[axis])/(to[axis]-from[axis])))
			kept = append(kept, crossing)
		}
		if wasIn = isIn; isIn {
			kept = append(kept, to)
		}
	}
	if len(kept) > 0 {
		kept = append(kept, kept[0])
	}
	return kept
}

func followsEdges(ring []orb.Point, frame Box) bool {
	for i, to := range ring[1:] {
		from := ring[i]
		if (from[0] != to[0] || to[0] != frame.West && to[0] != frame.East) && (from[1] != to[1] || to[1] != frame.South && to[1] != frame.North) {
			return false
		}
	}
	return true
}

// windingRound counts how often a ring that follows a frame's edges goes round it.
func windingRound(ring []orb.Point, frame Box) int {
	var westward float64
	for i, to := range ring[1:] {
		if to.Lat() == frame.North {
			westward += ring[i].Lon() - to.Lon()
		}
	}
	return int(math.Round(westward / (frame.East - frame.West)))
}

// meanRise returns the mean of sin(lat) - sin(p.lat) over the latitudes from a to b. Times a width in longitude, that is
// the area between a straight edge and the viewpoint's parallel.
func (p *viewpoint) meanRise(a, b float64) float64 {
	sin, versine := sinVersine(((a+b)/2 - p.lat) * radians)
	rise, half := p.cosLat*sin-p.sinLat*versine, (b-a)/2*radians
	sag := half * half / 6 * (1 - half*half/20) // 1 - sin(half)/half, which cancels when half is small
	if math.Abs(half) > 1e-2 {
		sag = 1 - math.Sin(half)/half
	}
	return rise - (p.sinLat+rise)*sag
}

// shared returns the area that two rings north of the viewpoint have in common, the second shifted
// east. A ring is the signed sum of what lies south of each edge, so that is a sum over pairs of edges.
func (p *viewpoint) shared(first, second []orb.Point, shift float64) (area float64) {
	for k, end := range second[1:] {
		a, senseA := newSlope(second[k], end)
		a.west, a.east = a.west+shift, a.east+shift
		for i, to := range first[1:] {
			b, senseB := newSlope(first[i], to)
			west, east := max(a.west, b.west), min(a.east, b.east)
			if west >= east {
				continue
			}
			aWest, aEast, bWest, bEast := a.at(west), a.at(east), b.at(west), b.at(east)
			var mean float64
			if before, after := aWest-bWest, aEast-bEast; before*after < 0 {
				part := before / (before - after)
				crossing := aWest + (aEast-aWest)*part
				mean = part*p.meanRise(min(aWest, bWest), crossing) + (1-part)*p.meanRise(crossing, min(aEast, bEast))
			} else {
				mean = p.meanRise(min(aWest, bWest), min(aEast, bEast))
			}
			area += senseA * senseB * mean * (east - west)
		}
	}
	return area
}

// slope is an edge from its west end to its east end.
type slope struct{ west, east, latWest, latEast float64 }

// newSlope also says whether what lies south of the edge adds to an anticlockwise ring.
func newSlope(from, to orb.Point) (s slope, sense float64) {
	if from.Lon() < to.Lon() {
		return slope{from.Lon(), to.Lon(), from.Lat(), to.Lat()}, -1
	}
	return slope{to.Lon(), from.Lon(), to.Lat(), from.Lat()}, 1
}

func (s *slope) at(lon float64) float64 {
	return s.latWest + (s.latEast-s.latWest)*((lon-s.west)/(s.east-s.west))
}

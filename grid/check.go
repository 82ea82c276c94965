package grid

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/paulmach/orb"

	"isotach/fault"
)

// CheckArea refuses an area that has no single meaning, and names a place where the fault shows:
// edges that cross, parts that overlap, a hole outside its polygon, no area at all. Rings may touch,
// and share edges. It takes time in proportion to n log n for n vertices.
func CheckArea(area orb.MultiPolygon) error {
	loops, err := flatten(area)
	if err != nil {
		return err
	}
	if len(loops) == 0 {
		return fault.Invalid.Errorf("the polygon is empty")
	}
	if len(loops) == 1 && loops[0].isPlainlySimple() {
		return nil
	}
	return checkBySweep(loops)
}

func checkBySweep(loops []loop) error {
	s := newSweep(loops)
	if err := s.run(); err != nil {
		return err
	}
	if s.miswound == nil && !s.foundArea {
		return fault.Invalid.Errorf("the polygon at %s has no area", place(loops[0].points[0]))
	}
	return s.miswound
}

// isPlainlySimple reports whether a loop is short, and its edges touch only their neighbours. Trying all
// pairs of a few edges is several times quicker than a sweep.
func (l *loop) isPlainlySimple() bool {
	const mostEdges = 128
	n := len(l.points) - 1
	if n < 4 || n > mostEdges || l.east-l.west >= 180 {
		return false
	}
	var edges [mostEdges]segment
	var boxes [mostEdges]struct{ west, south, east, north int64 }
	to := l.vertex(0, 0)
	for i := range n {
		from, a, b := to, &edges[i], &boxes[i]
		to = l.vertex(int32(i+1), 0)
		a.from, a.to = from, to
		b.west, b.south, b.east, b.north = min(from.x, to.x), min(from.y, to.y), max(from.x, to.x), max(from.y, to.y)
		for k := i / (n - 1); k < i-1; k++ { // the last edge is a neighbour of the first
			other := &boxes[k]
			if apart := (other.east - b.west) | (b.east - other.west) | (other.north - b.south) | (b.north - other.south); apart < 0 {
				continue
			}
			if c := &edges[k]; a.side(c.from)*a.side(c.to) <= 0 && c.side(from)*c.side(to) <= 0 {
				return false
			}
		}
	}
	return true
}

func place(p orb.Point) string {
	return fmt.Sprintf("longitude %.9g, latitude %.9g", p.Lon(), p.Lat())
}

// perDegree scales coordinates to integer nanodegrees, so that the sweep's tests are exact.
const perDegree = 1e9

// maxCoincident bounds the edges that pass through a vertex without ending there. Each costs time
// at every such vertex, and a real outline has two at most.
const maxCoincident = 16

type vertex struct{ x, y int64 }

func (v vertex) compare(w vertex) int {
	if v.x != w.x {
		return cmp.Compare(v.x, w.x)
	}
	return cmp.Compare(v.y, w.y)
}

func (v vertex) precedes(w vertex) bool { return v.x < w.x || v.x == w.x && v.y < w.y }

func (v vertex) point() orb.Point {
	return orb.Point{float64(v.x) / perDegree, float64(v.y) / perDegree}
}

// segment is an edge, from its west end to its east end (or from south to north).
type segment struct {
	from, to vertex
	// step is what crossing the segment northward adds to the winding number. winding is that number just north of it.
	step, winding int32
}

// side is positive if v lies north of the segment's line, and 0 if on it.
func (s *segment) side(v vertex) int {
	aHigh, aLow := multiply(s.to.x-s.from.x, v.y-s.from.y)
	bHigh, bLow := multiply(s.to.y-s.from.y, v.x-s.from.x)
	if aHigh != bHigh {
		return cmp.Compare(aHigh, bHigh)
	}
	return cmp.Compare(aLow, bLow)
}

func multiply(a, b int64) (high int64, low uint64) {
	unsigned, low := bits.Mul64(uint64(a), uint64(b))
	return int64(unsigned) - a>>63&b - b>>63&a, low
}

// sweep moves a line eastward over the edges, as Shamos and Hoey do, and also keeps the winding
// number between each edge and the next. That must be 0 or 1 everywhere.
type sweep struct {
	chains chains
	// Winding numbers are valid only between west and east, since copies of loops that lie wholly outside are left out.
	west, east int64
	line       *node // the segments that the line meets, south to north
	through    []*node
	spare      []*node // whose segments have ended
	foundArea  bool
	// miswound is the error for the first wrong winding number. It is reported only if no edges cross, since a crossing
	// tells the user better what to mend.
	miswound error
}

func newSweep(loops []loop) *sweep {
	west := math.Inf(1)
	for _, l := range loops {
		west = min(west, l.west)
	}
	return &sweep{chains: newChains(loops, west), west: lattice(west), east: lattice(west) + lattice(360)}
}

func (s *sweep) run() error {
	var v vertex
	var starting []segment
	for entered := false; len(s.chains.heap) > 0; {
		v, starting = s.chains.next(starting[:0])
		if v.x < s.west || v.x > s.east {
			// Outside that range, drop edges along meridians: one may be half of a pair (see withoutCuts) whose other half
			// was left out.
			starting = slices.DeleteFunc(starting, func(edge segment) bool { return edge.to.x == v.x })
		}
		if !entered && v.x >= s.west { // further west, some loops were not there to be counted
			s.line.rewind(0)
			entered = true
		}
		if err := s.visit(v, starting); err != nil {
			return err
		}
	}
	return nil
}

// visit replaces the segments that reach v by those that leave it.
func (s *sweep) visit(v vertex, starting []segment) error {
	if len(starting) == 1 { // most often one edge just follows another
		if south, only, north := s.line.alone(v); only != nil && only.to == v && only.step == starting[0].step {
			only.from, only.to = v, starting[0].to
			s.checkWinding(v, only.winding)
			return cmp.Or(crossing(south, only), crossing(only, north))
		}
	}
	south, rest := s.line.split(v, 1)
	reaching, north := rest.split(v, 0)
	all := reaching.collect(s.through[:0])
	leaving := all[:0]
	for _, n := range all {
		if n.to == v {
			s.spare = append(s.spare, n)
		} else {
			leaving = append(leaving, n)
		}
	}
	for _, edge := range starting {
		leaving = append(leaving, s.newNode(edge))
	}
	slices.SortFunc(leaving, func(a, b *node) int { return b.side(a.to) })
	s.through = leaving
	if len(leaving)-len(starting) > maxCoincident {
		return fault.Invalid.Errorf("more than %d edges pass through %s", maxCoincident, place(v.point()))
	}

	previous, winding := south.last(), int32(0)
	if previous != nil {
		winding = previous.winding
	}
	for i, n := range leaving {
		if err := crossing(previous, n); err != nil {
			return err
		}
		winding += n.step
		n.winding, n.south, n.north = winding, nil, nil
		south, previous = south.join(n), n
		if i+1 < len(leaving) && n.side(leaving[i+1].to) == 0 {
			continue // nothing lies between edges that coincide
		}
		s.checkWinding(v, winding)
	}
	err := crossing(previous, north.first())
	s.line = south.join(north)
	return err
}

func (s *sweep) newNode(edge segment) *node {
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new(node))
	}
	n := s.spare[len(s.spare)-1]
	*n, s.spare = node{segment: edge, priority: rand.Uint32()}, s.spare[:len(s.spare)-1]
	return n
}

func (s *sweep) checkWinding(v vertex, winding int32) {
	switch {
	case v.x < s.west || v.x >= s.east || s.miswound != nil:
	case winding > 1:
		s.miswound = fault.Invalid.Errorf("the polygon overlaps itself near %s", place(v.point()))
	case winding < 0:
		s.miswound = fault.Invalid.Errorf("a ring crosses itself, or a hole lies outside its polygon, near %s", place(v.point()))
	case winding == 1:
		s.foundArea = true
	}
}

func crossing(a, b *node) error {
	if a == nil || b == nil || a.side(b.from)*a.side(b.to) >= 0 || b.side(a.from)*b.side(a.to) >= 0 {
		return nil
	}
	p, q, r, s := a.from.point(), a.to.point(), b.from.point(), b.to.point()
	along := ((r[0]-p[0])*(s[1]-r[1]) - (r[1]-p[1])*(s[0]-r[0])) / ((q[0]-p[0])*(s[1]-r[1]) - (q[1]-p[1])*(s[0]-r[0]))
	return fault.Invalid.Errorf("the polygon crosses itself at %s", place(orb.Point{p[0] + along*(q[0]-p[0]), p[1] + along*(q[1]-p[1])}))
}

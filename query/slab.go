package query

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// The dimensions of a result's planes, outermost first.
const (
	outerAxis = iota
	memberAxis
	levelAxis
	innerAxis
	planeAxes
)

// slab is a consecutive part of a result that is also a box in its hypercube: some whole planes, or
// some bands of one.
type slab struct {
	axes   [planeAxes]interval
	bands  interval
	places interval
	// values holds planes by places for each output.
	values   []*memory.Buffer
	borrowed []*memory.Buffer
	// present says which planes exist in the store. It is nil where nobody asks.
	present []bool
	omitted int // values of each output that packing has left out

	tasks  []task
	finish task // run after the last of them
	cost   int  // roughly, in blocks to decode
	// fetchedAhead is what the account has been charged for the slab's tiles.
	fetchedAhead int64
	pending      atomic.Int32
	done         chan struct{}
}

type task func(*worker) error

func (s *slab) planes() int {
	return s.axes[outerAxis].len() * s.axes[memberAxis].len() * s.axes[levelAxis].len() * s.axes[innerAxis].len()
}

// position returns where one of the slab's planes lies in the whole result.
func (s *slab) position(plane int) (at [planeAxes]int) {
	for axis := innerAxis; axis >= 0; axis-- {
		at[axis] = s.axes[axis].from + plane%s.axes[axis].len()
		plane /= s.axes[axis].len()
	}
	return at
}

// allocate adds an output of n values.
func (s *slab) allocate(n int) []float32 {
	s.values = append(s.values, newBuffer(n*arrow.Float32SizeBytes))
	return s.output(len(s.values) - 1)
}

// borrow returns room for n values, until the slab is released.
func (s *slab) borrow(n int) []float32 {
	s.borrowed = append(s.borrowed, newBuffer(n*arrow.Float32SizeBytes))
	return arrow.GetData[float32](s.borrowed[len(s.borrowed)-1].Bytes())
}

func (s *slab) output(i int) []float32 { return arrow.GetData[float32](s.values[i].Bytes()) }

// leaveOut makes the cells missing that a map's rectangle has, but its box or its grid does not. Or it
// packs the others together.
func (s *slab) leaveOut(cells *sheet, pack bool) error {
	for i := range s.values {
		packed := s.output(i)[:0]
		for plane := range slices.Chunk(s.output(i), s.places.len()) {
			if !pack {
				cells.blank(plane, s.places, missing)
				continue
			}
			cells.presentIn(s.places, func(stretch interval) {
				packed = append(packed, plane[stretch.from-s.places.from:][:stretch.len()]...)
			})
			s.omitted = s.planes()*s.places.len() - len(packed)
		}
	}
	return nil
}

func (s *slab) bytes() (total int) {
	for _, list := range [...][]*memory.Buffer{s.values, s.borrowed} {
		for _, buffer := range list {
			total += buffer.Len()
		}
	}
	return total
}

func (s *slab) release() {
	for _, buffer := range append(s.values, s.borrowed...) {
		buffer.Release()
	}
	s.values, s.borrowed = nil, nil
}

// cutter cuts a result into slabs. It counts in units: a unit is one band of one plane.
type cutter struct {
	lengths [planeAxes]int
	space   space
	// A slab has at most this many planes, or if that is none, bands.
	maxPlanes, maxBands int
	units               interval // still to cut
	cost                slabCost
	target              int64 // see slabTarget
}

func (c *cutter) next() *slab {
	if c.units.len() <= 0 {
		return nil
	}
	s := new(slab)
	c.cut(s)
	return s
}

// need is what a slab takes.
type need struct {
	bytes    int64
	workers  int  // the most for whose scratch those bytes suffice
	followed bool // by another slab
}

// peek returns what the next slab needs.
func (c *cutter) peek() (n need) {
	var s slab
	rest := *c
	if rest.units.len() > 0 {
		rest.cut(&s)
	}
	n.bytes, n.workers = c.cost.of(s.planes(), s.places.len(), c.target)
	n.followed = rest.units.len() > 0
	return n
}

// shrink makes the slabs smaller until they meet the target, or are one band.
func (c *cutter) shrink() {
	places, bands := c.space.geography().size, c.space.bands()
	exceeds := func(planes, places int) bool {
		bytes, _ := c.cost.of(planes, places, c.target)
		return bytes > c.target
	}
	c.maxPlanes = min(c.maxPlanes, c.units.len()/bands)
	for c.maxPlanes > 0 && exceeds(c.maxPlanes, places) {
		c.maxPlanes /= 2
	}
	c.maxBands = min(c.maxBands, bands)
	for c.maxBands > 1 && exceeds(1, places*c.maxBands/bands) {
		c.maxBands /= 2
	}
}

func (c *cutter) cut(s *slab) {
	bands := c.space.bands()
	plane, band := c.units.from/bands, c.units.from%bands
	s.bands = interval{0, bands}
	for axis, rest := innerAxis, plane; axis >= 0; axis-- {
		s.axes[axis] = interval{rest % c.lengths[axis], rest%c.lengths[axis] + 1}
		rest /= c.lengths[axis]
	}
	if room := min(c.maxPlanes, c.units.len()/bands); room > 0 && band == 0 {
		// Grow from the innermost axis outwards, for as long as each is taken whole.
		for axis := innerAxis; axis >= 0 && room > 0; axis-- {
			along := &s.axes[axis]
			along.to = min(along.from+room, c.lengths[axis])
			if room /= along.len(); along.len() < c.lengths[axis] {
				break
			}
		}
	} else {
		s.bands = interval{band, min(bands, band+c.maxBands, band+c.units.len())}
	}
	s.places = interval{c.space.bandStart(s.bands.from), c.space.bandStart(s.bands.to)}
	c.units.from += s.planes() * s.bands.len()
}

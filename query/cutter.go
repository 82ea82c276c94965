package query

import (
	"context"
	"runtime"

	"isotach/admission"
)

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

// bytesOfSlot is what a job notes of one field to read.
const bytesOfSlot = 48

// usualScratchBytes is the working space that any worker may have, which is not counted.
const usualScratchBytes = 4 << 20

// slabTarget is the most that a slab takes if it can be cut smaller. Larger ones would run one request at a time.
func slabTarget(ctx context.Context) int64 { return admission.Of(ctx).Limit() / 8 }

// slabCost says what memory a slab takes, for the gateway's budget.
type slabCost struct {
	// Each plane takes perPlane, each of its values perValue, and each worker scratch.
	perPlane, perValue, scratch int64
}

// of returns the memory of a slab, and how many workers that has scratch for.
func (c *slabCost) of(planes, places int, target int64) (bytes int64, workers int) {
	p := int64(planes)
	if bytes = p * int64(places) * c.perValue; bytes > admission.Small || p*c.perPlane > usualScratchBytes {
		bytes += p * c.perPlane
	}
	if workers = runtime.GOMAXPROCS(0); c.scratch <= usualScratchBytes {
		return bytes, workers
	}
	workers = int(max(1, min(int64(workers), (target-bytes)/c.scratch)))
	return bytes + int64(workers)*c.scratch, workers
}

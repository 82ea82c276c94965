package exec

import (
	"context"
	"iter"
	"runtime"

	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
)

// cutter cuts a result into slabs. It counts in units: a unit is one band of one plane.
type cutter struct {
	lengths [stage.PlaneAxes]int
	space   space.Space
	// A slab has at most maxPlanes whole planes. If that is 0, it has at most maxBands bands of one plane.
	maxPlanes, maxBands int
	units               small.Interval // still to cut
	cost                slabCost
	target              int64 // see SlabTarget
}

func (c *cutter) next() *Slab {
	if c.units.Len() <= 0 {
		return nil
	}
	s := new(Slab)
	c.cut(s)
	return s
}

// WholePlanes cuts a cube into empty slabs of at most so many planes, for a caller that fills them itself.
func WholePlanes(c *stage.Cube, planes int) iter.Seq[*Slab] {
	cut := cutter{lengths: c.Lengths(), space: c.Space, maxPlanes: planes, units: small.Interval{From: 0, To: c.Planes() * c.Space.Bands()}}
	return func(yield func(*Slab) bool) {
		for s := cut.next(); s != nil && yield(s); s = cut.next() {
		}
	}
}

// need is the memory that a slab will take.
type need struct {
	bytes    int64
	workers  int  // how many workers those bytes have scratch for
	followed bool // another slab comes after this one
}

// peek returns what the next slab needs.
func (c *cutter) peek() (n need) {
	var s Slab
	rest := *c
	if rest.units.Len() > 0 {
		rest.cut(&s)
	}
	n.bytes, n.workers = c.cost.of(s.Planes(), s.Places.Len(), c.target)
	n.followed = rest.units.Len() > 0
	return n
}

// shrink makes the slabs smaller until they meet the target, or are one band.
func (c *cutter) shrink() {
	places, bands := c.space.Places().Size, c.space.Bands()
	exceeds := func(planes, places int) bool {
		bytes, _ := c.cost.of(planes, places, c.target)
		return bytes > c.target
	}
	c.maxPlanes = min(c.maxPlanes, c.units.Len()/bands)
	for c.maxPlanes > 0 && exceeds(c.maxPlanes, places) {
		c.maxPlanes /= 2
	}
	c.maxBands = min(c.maxBands, bands)
	for c.maxBands > 1 && exceeds(1, places*c.maxBands/bands) {
		c.maxBands /= 2
	}
}

func (c *cutter) cut(s *Slab) {
	bands := c.space.Bands()
	plane, band := c.units.From/bands, c.units.From%bands
	s.bands = small.Interval{From: 0, To: bands}
	for axis, rest := stage.InnerAxis, plane; axis >= 0; axis-- {
		s.Axes[axis] = small.Interval{From: rest % c.lengths[axis], To: rest%c.lengths[axis] + 1}
		rest /= c.lengths[axis]
	}
	if room := min(c.maxPlanes, c.units.Len()/bands); room > 0 && band == 0 {
		// Grow from the innermost axis outwards, for as long as each is taken whole.
		for axis := stage.InnerAxis; axis >= 0 && room > 0; axis-- {
			along := &s.Axes[axis]
			along.To = min(along.From+room, c.lengths[axis])
			if room /= along.Len(); along.Len() < c.lengths[axis] {
				break
			}
		}
	} else {
		s.bands = small.Interval{From: band, To: min(bands, band+c.maxBands, band+c.units.Len())}
	}
	s.Places = small.Interval{From: c.space.BandStart(s.bands.From), To: c.space.BandStart(s.bands.To)}
	c.units.From += s.Planes() * s.bands.Len()
}

// bytesOfSlot is the memory that a job spends on listing one field to read.
const bytesOfSlot = 48

// usualScratchBytes is the working space that any worker may have, which is not counted.
const usualScratchBytes = 4 << 20

// SlabTarget is the memory that a slab should stay within, if it can be cut that small. With larger slabs, the budget
// would have room for only one request at a time.
func SlabTarget(ctx context.Context) int64 { return admission.Of(ctx).Limit() / 8 }

// slabCost says what memory a slab takes, for the gateway's budget.
type slabCost struct {
	// These are the bytes for each plane, for each place in a plane, and for each worker.
	perPlane, perValue, scratch int64
	// callers is the part of perValue that lies in the caller's memory, and so is not charged.
	callers int64
}

// of returns the memory of a slab, and the number of workers whose scratch that includes.
func (c *slabCost) of(planes, places int, target int64) (bytes int64, workers int) {
	p := int64(planes)
	if bytes = p * int64(places) * c.perValue; bytes > admission.Small || p*c.perPlane > usualScratchBytes {
		bytes += p * c.perPlane
	}
	bytes -= p * int64(places) * c.callers
	if workers = runtime.GOMAXPROCS(0); c.scratch <= usualScratchBytes {
		return bytes, workers
	}
	workers = int(max(1, min(int64(workers), (target-bytes)/c.scratch)))
	return bytes + int64(workers)*c.scratch, workers
}

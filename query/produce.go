package query

import (
	"context"

	"isotach/fault"
	"isotach/tiling"
)

const (
	// batchValues is the size of a batch on the wire, and of a slab that needs to be no larger. A short
	// answer takes half of that, so that sending starts sooner.
	batchValues, shortAnswerValues = 256 << 10, 3 << 19
	// seriesSlabValues lets a slab hold whole stacks of the series layout.
	seriesSlabValues = 2 << 20
	// maxSlabSlots bounds the fields that a slab holds on to.
	maxSlabSlots = 64 << 10
	// maxReducedValues bounds members times times times areas for one value of the result.
	maxReducedValues = 64 << 20
)

// producer makes the planes of a result.
type producer interface {
	shape() *outline
	// units is the number of consecutive parts in which the result can be made.
	units() int
	// rowsBefore returns the number of values in the first units.
	rowsBefore(unit int) int64
	// produce delivers the slabs of some units in order. With sparse, they say which planes are present.
	produce(ctx context.Context, units interval, sparse bool, deliver func(*slab) error) error
	// visitJobs shows what produce would read.
	visitJobs(ctx context.Context, units interval, visit func(*job)) error
}

func (c *cube) shape() *outline { return &c.outline }
func (c *cube) units() int      { return c.planes() * c.space.bands() }

func (c *cube) rowsBefore(unit int) int64 {
	plane, rest := c.geography.size, c.space.bandStart(unit%c.space.bands())
	if c.packed || c.tabled {
		plane, rest = c.geography.countPresent(interval{0, plane}), c.geography.countPresent(interval{0, rest})
	}
	return int64(unit/c.space.bands())*int64(plane) + int64(rest)
}

// newCutter sizes slabs for a result of which each plane takes width planes of memory.
func (c *cube) newCutter(ctx context.Context, units interval, width int) (*cutter, error) {
	on, err := c.space.on(ctx, c.view.sources[0].grids[0], false)
	if err != nil {
		return nil, err
	}
	places, members := c.geography.size, max(1, len(c.pooled))
	slots := members * c.calendar.widest()
	values := batchValues
	switch {
	case c.geography.isMap() && !c.scored && (!c.view.Layouts().Map || c.calendar.over != nil && c.calendar.over.rolling):
		// Neighbouring planes come from the same stacks or fields, which a slab decodes once.
		values = 4 * seriesSlabValues
	case !c.geography.isMap() || places <= 4*blockSize*blockSize:
		values = seriesSlabValues
	case c.planes()*places*width < shortAnswerValues:
		values /= 2
	}
	planes := min(values/(places*width), max(1, maxSlabSlots/(slots*len(c.columns))))
	switch {
	case c.reduce != "" && slots*places > maxReducedValues:
		return nil, fault.TooLarge.Keyf("over", "one span takes %d fields in each of %d places, more than the limit of %d values; ask for fewer places at a time",
			slots, places, maxReducedValues)
	case c.reduce != "":
		planes = max(1, min(planes, seriesSlabValues/(slots*places)))
	case c.pooled != nil || c.calendar.over != nil:
		// A chunk keeps all its members and moments, which should stay in the cache.
		planes = min(planes, max(1, frameValues/(members*max(1, on.reach().widest))))
	}
	bands := max(1, values*c.space.bands()/(places*width))
	if slots > maxPassFields/8 {
		// So many fields' tiles may not stay cached until the next band.
		bands = max(bands, min(tiling.TileBlocks, 4*seriesSlabValues*c.space.bands()/(places*width)))
	}
	cut := &cutter{
		lengths: c.lengths(), space: c.space, maxPlanes: planes, maxBands: bands, units: units,
		cost: c.costOfSlabs(on.reach(), width), target: slabTarget(ctx),
	}
	if !c.scored { // scores are summed slab by slab, and must not depend on the budget
		cut.shrink()
	}
	return cut, nil
}

func (c *cube) produce(ctx context.Context, units interval, sparse bool, deliver func(*slab) error) error {
	cut, err := c.newCutter(ctx, units, len(c.outputs))
	if err != nil {
		return err
	}
	ahead := c.newLookahead(ctx)
	defer ahead.stop()
	return c.runSlabs(ctx, cut, func() (*slab, error) {
		s := cut.next()
		if s == nil {
			return nil, nil
		}
		if sparse {
			s.present = make([]bool, s.planes())
		}
		jobs, err := c.preparedJobs(ctx, s)
		if err != nil {
			return nil, err
		}
		for _, j := range jobs {
			for range max(1, len(c.statistics)) {
				j.out = append(j.out, s.allocate(s.planes()*s.places.len()))
			}
			j.addTasks()
		}
		ahead.start(s, jobs)
		if c.geography.isMap() && c.geography.present != nil {
			s.finish = func(*worker) error { return s.leaveOut(c.geography.sheet, c.packed) }
		}
		return s, nil
	}, deliver)
}

// preparedJobs returns a slab's jobs, with their fields found.
func (c *cube) preparedJobs(ctx context.Context, s *slab) ([]*job, error) {
	jobs := c.jobs(s)
	members, rest := s.axes[memberAxis].len(), s.axes[levelAxis].len()*s.axes[innerAxis].len()
	for _, j := range jobs {
		j.mapPlanes(members, func(member, outer, within int) int { return (outer*members+member)*rest + within })
		if err := j.makePasses(ctx); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

func (c *cube) jobs(s *slab) []*job {
	members := c.pooled
	if members == nil {
		members = c.members[s.axes[memberAxis].from:s.axes[memberAxis].to]
	}
	jobs := make([]*job, len(c.columns))
	for i, column := range c.columns {
		jobs[i] = c.newJob(s, column, members)
	}
	return jobs
}

func (c *cube) visitJobs(ctx context.Context, units interval, visit func(*job)) error {
	cut, err := c.newCutter(ctx, units, len(c.outputs))
	if err != nil {
		return err
	}
	return visitJobs(ctx, cut, c.jobs, visit)
}

func visitJobs(ctx context.Context, cut *cutter, jobs func(*slab) []*job, visit func(*job)) error {
	// Every band of a plane reads the same fields, so one visit stands for them all.
	cut.maxPlanes, cut.maxBands = max(1, cut.maxPlanes), cut.space.bands()
	for s := cut.next(); s != nil && ctx.Err() == nil; s = cut.next() {
		for _, j := range jobs(s) {
			if err := j.makePasses(ctx); err != nil {
				return err
			}
			visit(j)
		}
	}
	return ctx.Err()
}

package query

import (
	"context"
	"slices"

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
)

// program computes a cube, slab by slab. It counts in units: a unit is one band of one plane.
type program struct {
	*cube
	groups []group
	// cost is that of one plane of all columns.
	cost cost
	// width is the number of planes of memory that a plane of all columns takes.
	width int
	// packed leaves out the cells of a map that have no position, or lie outside the box.
	packed bool
}

// group is some columns that are computed together, chunk by chunk, because they share stages.
type group struct {
	columns []int
	cost    cost
}

// newProgram works out how a cube's columns are computed.
func newProgram(c *cube, packed bool) *program {
	p := &program{cube: c, packed: packed}
	groupOf := map[stage]int{}
	for i, column := range c.columns {
		own := len(p.groups)
		if len(c.columns) > 1 {
			var fresh []stage
			walk(column.stage, map[stage]bool{}, func(s stage) bool {
				known, isShared := groupOf[s]
				if isShared {
					own = min(own, known)
				} else {
					fresh = append(fresh, s)
				}
				return !isShared
			})
			for _, s := range fresh {
				groupOf[s] = own
			}
		}
		if own == len(p.groups) {
			p.groups = append(p.groups, group{})
		}
		p.groups[own].columns, p.width = append(p.groups[own].columns, i), p.width+max(1, len(column.together))
	}
	for i := range p.groups {
		g := &p.groups[i]
		g.cost = costOf(collect(g.columns, func(k int) stage { return c.columns[k].stage })...)
		p.cost = p.cost.plus(g.cost.folded(max(1, len(c.columns[g.columns[0]].together)), g.cost.scratch))
	}
	return p
}

// units is the number of consecutive parts in which the result can be made.
func (p *program) units() int { return p.planes() * p.space.bands() }

// rowsBefore returns the number of values in the first units. A table, like a packed array, has only the cells that count.
func (p *program) rowsBefore(unit int, table bool) int64 {
	g := p.space.geography()
	plane, rest := g.size, p.space.bandStart(unit%p.space.bands())
	if p.packed || table {
		plane, rest = g.countPresent(interval{0, plane}), g.countPresent(interval{0, rest})
	}
	return int64(unit/p.space.bands())*int64(plane) + int64(rest)
}

// newCutter sizes the slabs.
func (p *program) newCutter(ctx context.Context, units interval) (*cutter, error) {
	g, values := p.space.geography(), batchValues
	places, buffered := g.size, p.cost.buffered
	switch {
	case g.isMap() && !p.scored && p.sharesFields:
		values = 4 * seriesSlabValues // so that a slab decodes each stack or field once
	case !g.isMap() || places <= 4*blockSize*blockSize:
		values = seriesSlabValues
	case p.planes()*places*p.width < shortAnswerValues:
		values /= 2
	}
	planes := min(values/(places*p.width), max(1, maxSlabSlots/max(1, p.cost.fields)))
	if each := buffered / len(p.groups); each > maxReducedValues/places {
		return nil, fault.TooLarge.Keyf("over", "one span takes %d fields in each of %d places, more than the limit of %d values; ask for fewer places at a time",
			each, places, maxReducedValues)
	} else if buffered > 0 {
		planes = max(1, min(planes, seriesSlabValues/max(1, each*places)))
	}
	bands := max(1, values*p.space.bands()/(places*p.width))
	if p.cost.fields/len(p.groups) > maxBatchFields/8 {
		// So many fields' tiles may not stay cached until the next band.
		bands = max(bands, min(tiling.TileBlocks, 4*seriesSlabValues*p.space.bands()/(places*p.width)))
	}
	cut := &cutter{lengths: p.lengths(), space: p.space, maxPlanes: planes, maxBands: bands, units: units, target: slabTarget(ctx)}
	cut.cost = slabCost{perPlane: int64(p.cost.fields) * bytesOfSlot, perValue: 4 * int64(p.width+buffered)}
	for _, own := range p.groups {
		cut.cost.scratch = max(cut.cost.scratch, own.cost.scratchBytes(p.space))
	}
	if !p.scored { // scores are summed slab by slab, and must not depend on the budget
		cut.shrink()
	}
	return cut, nil
}

// produce delivers the slabs of some units in order. With sparse, they say which planes are present.
func (p *program) produce(ctx context.Context, units interval, sparse bool, deliver func(*slab) error) error {
	return p.run(ctx, units, func(s *slab) (bool, task) {
		if sparse {
			s.present = make([]bool, s.planes())
		}
		if g := p.space.geography(); g.isMap() && g.present != nil {
			return true, func(*worker) error { return s.leaveOut(g.sheet, p.packed) }
		}
		return true, nil
	}, deliver)
}

// run is produce for a caller who says of each slab whether it is wanted, and what to do with it once it is filled.
func (p *program) run(ctx context.Context, units interval, start func(*slab) (wanted bool, then task), deliver func(*slab) error) error {
	cut, err := p.newCutter(ctx, units)
	if err != nil {
		return err
	}
	var ahead lookahead
	defer ahead.stop()
	return runSlabs(ctx, cut, func() (*slab, error) {
		s := cut.next()
		if s == nil {
			return nil, nil
		}
		wanted, then := start(s)
		if !wanted {
			return s, nil
		}
		j := &job{ctx: ctx}
		err := p.fill(j, s)
		if s.borrowed = j.buffers; err != nil {
			s.release()
			return nil, err
		}
		if then != nil {
			s.finish = append(s.finish, then)
		}
		if s.remote = slices.ContainsFunc(j.scans, func(f *feed) bool { return f.snapshot.Remote() }); s.remote {
			s.fetchedAhead = ahead.start(ctx, j.scans, cut.target)
		}
		return s, nil
	}, deliver)
}

// rehearse prepares the slabs of some units without computing them.
func (p *program) rehearse(ctx context.Context, units interval, visit func(*slab, *job, []*filling)) error {
	cut, err := p.newCutter(ctx, units)
	if err != nil {
		return err
	}
	// Every band of a plane reads the same fields, so one visit stands for them all.
	cut.maxPlanes, cut.maxBands = max(1, cut.maxPlanes), cut.space.bands()
	for s := cut.next(); s != nil; s = cut.next() {
		j, fillings := &job{ctx: ctx, dry: true}, make([]*filling, len(p.groups))
		for i := range p.groups {
			if fillings[i], err = p.prepare(j, s, &p.groups[i]); err != nil {
				return err
			}
		}
		visit(s, j, fillings)
	}
	return nil
}

// countTiles adds what produce would read.
func (p *program) countTiles(ctx context.Context, units interval, counter *tileCounter) error {
	return p.rehearse(ctx, units, func(_ *slab, j *job, _ []*filling) {
		for _, f := range j.scans {
			counter.add(f)
		}
	})
}

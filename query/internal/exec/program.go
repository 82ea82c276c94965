// Package exec cuts a result into slabs, and computes them on all cores within the memory budget.
package exec

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/internal/small"
	"isotach/query/internal/scan"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/tiling"
)

const (
	// BatchValues is the size of a batch on the wire, and of a slab that needs to be no larger. A short
	// answer takes half of that, so that sending starts sooner.
	BatchValues, shortAnswerValues = 256 << 10, 3 << 19
	// seriesSlabValues lets a slab hold whole stacks of the series layout.
	seriesSlabValues = 2 << 20
	// maxSlabSlots bounds the number of stored fields that one slab reads.
	maxSlabSlots = 64 << 10
)

// Program computes a cube, slab by slab. It counts in units: a unit is one band of one plane.
type Program struct {
	*stage.Cube
	groups []group
	// cost is that of one plane of all columns.
	cost stage.Cost
	// packed leaves out the cells of a map that have no position, or lie outside the box.
	packed bool
}

// group is some columns that are computed together, chunk by chunk, because they share stages.
type group struct {
	columns []int
	cost    stage.Cost
}

// NewProgram works out how a cube's columns are computed.
func NewProgram(c *stage.Cube, packed bool) *Program {
	p := &Program{Cube: c, packed: packed}
	groupOf := map[stage.Stage]int{}
	for i, column := range c.Columns {
		own := len(p.groups)
		if len(c.Columns) > 1 {
			var fresh []stage.Stage
			stage.Walk(column.Stage, map[stage.Stage]bool{}, func(s stage.Stage) bool {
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
		p.groups[own].columns = append(p.groups[own].columns, i)
	}
	for i := range p.groups {
		g := &p.groups[i]
		g.cost = stage.CostOf(small.Collect(g.columns, func(k int) stage.Stage { return c.Columns[k].Stage })...)
		p.cost = p.cost.Plus(g.cost.Folded(1, g.cost.Scratch))
	}
	return p
}

// Units is the number of consecutive parts in which the result can be made.
func (p *Program) Units() int { return p.Planes() * p.Space.Bands() }

// RowsBefore returns the number of values before a unit. A table or a packed array leaves out the cells of a map that
// have no position or lie outside the box.
func (p *Program) RowsBefore(unit int, table bool) int64 {
	g := p.Space.Places()
	plane, rest := g.Size, p.Space.BandStart(unit%p.Space.Bands())
	if p.packed || table {
		plane, rest = g.CountPresent(small.Interval{From: 0, To: plane}), g.CountPresent(small.Interval{From: 0, To: rest})
	}
	return int64(unit/p.Space.Bands())*int64(plane) + int64(rest)
}

// newCutter sizes the slabs.
func (p *Program) newCutter(ctx context.Context, units small.Interval) (*cutter, error) {
	g, values := p.Space.Places(), BatchValues
	places, buffered := g.Size, p.cost.Buffered
	switch {
	case g.IsMap() && !p.Scored && p.SharesFields:
		values = 4 * seriesSlabValues // so that a slab decodes each stack or field once
	case !g.IsMap() || places <= 4*space.BlockSize*space.BlockSize:
		values = seriesSlabValues
	case p.Planes()*places*len(p.Columns) < shortAnswerValues:
		values /= 2
	}
	planes := min(values/(places*len(p.Columns)), max(1, maxSlabSlots/max(1, p.cost.Fields)))
	if each := buffered / len(p.groups); each > stage.MaxReducedValues/places {
		return nil, fault.TooLarge.Keyf("over", "one span takes %d fields in each of %d places, more than the limit of %d values; ask for fewer places at a time",
			each, places, stage.MaxReducedValues)
	} else if buffered > 0 {
		planes = max(1, min(planes, seriesSlabValues/max(1, each*places)))
	}
	bands := max(1, values*p.Space.Bands()/(places*len(p.Columns)))
	if p.cost.Fields/len(p.groups) > stage.MaxBatchFields/8 {
		// So many fields' tiles may not stay cached until the next band.
		bands = max(bands, min(tiling.TileBlocks, 4*seriesSlabValues*p.Space.Bands()/(places*len(p.Columns))))
	}
	cut := &cutter{lengths: p.Lengths(), space: p.Space, maxPlanes: planes, maxBands: bands, units: units, target: SlabTarget(ctx)}
	cut.cost = slabCost{perPlane: int64(p.cost.Fields) * bytesOfSlot, perValue: 4 * int64(len(p.Columns)+buffered)}
	for _, own := range p.groups {
		cut.cost.scratch = max(cut.cost.scratch, own.cost.ScratchBytes(p.Space))
	}
	if !p.Scored { // scores are summed slab by slab, and must not depend on the budget
		cut.shrink()
	}
	return cut, nil
}

// Produce delivers the slabs of some units in order. With sparse, they say which planes are present.
func (p *Program) Produce(ctx context.Context, units small.Interval, sparse bool, deliver func(*Slab) error) error {
	return p.Run(ctx, units, func(s *Slab) (bool, stage.Task) {
		if sparse {
			s.Present = make([]bool, s.Planes())
		}
		return true, p.lastTask(s)
	}, deliver)
}

// Fill computes some units in place: values has room for one column after another, and none is packed.
func (p *Program) Fill(ctx context.Context, units small.Interval, values []float32) error {
	rows, filled := len(values)/len(p.Columns), 0
	cut, err := p.newCutter(ctx, units)
	if err != nil {
		return err
	}
	cut.cost.callers = 4 * int64(len(p.Columns))
	return p.run(ctx, cut, func(s *Slab) (bool, stage.Task) {
		s.into, s.columnPitch = values[filled:], rows
		filled += s.Planes() * s.Places.Len()
		return true, p.lastTask(s)
	}, func(*Slab) error { return nil })
}

// lastTask returns the task that blanks or removes a map's unwanted cells once the slab is filled, or nil if there are none.
func (p *Program) lastTask(s *Slab) stage.Task {
	if g := p.Space.Places(); g.IsMap() && g.Present != nil {
		return func(*stage.Worker) error { return s.leaveOut(g.MapCells, p.packed) }
	}
	return nil
}

// Run is Produce with a hook. start says whether each slab is to be computed, and may give a task to run once it is filled.
func (p *Program) Run(ctx context.Context, units small.Interval, start func(*Slab) (wanted bool, then stage.Task), deliver func(*Slab) error) error {
	cut, err := p.newCutter(ctx, units)
	if err != nil {
		return err
	}
	return p.run(ctx, cut, start, deliver)
}

func (p *Program) run(ctx context.Context, cut *cutter, start func(*Slab) (wanted bool, then stage.Task), deliver func(*Slab) error) error {
	var ahead scan.Lookahead
	defer ahead.Stop()
	return runSlabs(ctx, cut, func() (*Slab, error) {
		s := cut.next()
		if s == nil {
			return nil, nil
		}
		wanted, then := start(s)
		if !wanted {
			return s, nil
		}
		j := &stage.Job{Ctx: ctx}
		err := p.fill(j, s)
		if s.borrowed = j.Buffers; err != nil {
			s.Release()
			return nil, err
		}
		if then != nil {
			s.finish = append(s.finish, then)
		}
		if s.remote = slices.ContainsFunc(j.Scans, func(f *scan.Scan) bool { return f.Snapshot.Remote() }); s.remote {
			s.fetchedAhead = ahead.Start(ctx, j.Scans, cut.target)
		}
		return s, nil
	}, deliver)
}

// rehearse prepares the slabs of some units without computing them.
func (p *Program) rehearse(ctx context.Context, units small.Interval, visit func(*Slab, *stage.Job, []*filling)) error {
	cut, err := p.newCutter(ctx, units)
	if err != nil {
		return err
	}
	// Every band of a plane reads the same fields, so one visit stands for them all.
	cut.maxPlanes, cut.maxBands = max(1, cut.maxPlanes), cut.space.Bands()
	for s := cut.next(); s != nil; s = cut.next() {
		j, fillings := &stage.Job{Ctx: ctx, Dry: true}, make([]*filling, len(p.groups))
		for i := range p.groups {
			if fillings[i], err = p.Prepare(j, s, &p.groups[i]); err != nil {
				return err
			}
		}
		visit(s, j, fillings)
	}
	return nil
}

// CountTiles adds what Produce would read.
func (p *Program) CountTiles(ctx context.Context, units small.Interval, counter *scan.TileCounter) error {
	return p.rehearse(ctx, units, func(_ *Slab, j *stage.Job, _ []*filling) {
		for _, f := range j.Scans {
			counter.Add(f)
		}
	})
}

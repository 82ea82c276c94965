package stage

import (
	"context"
	"fmt"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/expr"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
)

// followTrajectory is the operator of the key trajectory. On entry, the cube has each row of the trajectory as a point,
// at all stored times. Each row then keeps only the value at its own time: an instant is interpolated, and a sum, mean
// or extreme is that of the period which holds the time. A row outside the stored times, or in a gap between them, is
// missing.
func followTrajectory(ctx context.Context, r *request.Request, c *Cube) error {
	if r.Trajectory == nil {
		return nil
	}
	points, cal, times := c.Space.(*space.Points), c.Calendar, r.Trajectory.Time
	switch {
	case cal.Over != nil || cal.Groups != nil:
		return fault.Invalid.Keyf("trajectory", "takes one time for each row, so reduce over time first, and put the trajectory in a then")
	case len(cal.Series) > 1:
		return fault.Invalid.Keyf("run", `a trajectory reads one run, or the best of all, and %d are selected`, len(cal.Series))
	}
	track := &space.Track{Times: times}
	if !c.Analysis && !cal.Timeless {
		track.Runs = small.Collect(times, cal.RunAt)
	}
	for _, column := range c.Columns {
		if r.Trajectory.Levels() != nil && column.Times.HasLevels() {
			track.Levels, track.LevelUnits = r.Trajectory.Levels(), column.LevelUnits
		}
		legs, periods, err := cutIntoLegs(ctx, points, times, cal.Bracket(column.Times))
		if err == nil {
			column.Stage, err = alongLegs(ctx, legs, len(times), column.Stage, column.Kind)
		}
		if err != nil {
			return fault.Blame("trajectory", err)
		}
		column.Periods = periods
	}
	c.Space, c.Calendar = points.Along(track), timeline.WithoutTimes()
	return nil
}

// leg is the rows of a trajectory that lie between the same stored times. A leg reads only those times, so the work does
// not grow with the number of rows multiplied by the number of times.
type leg struct {
	timeline.Between
	rows   []int32
	parts  []float64 // of the way from the first sample to the second
	points *space.Points
}

// bytesOfLeg is about what a leg and its kernels take, without its rows.
const bytesOfLeg = 2048

// cutIntoLegs groups the rows into legs. It also returns the period of each row, from index 1 on, as space.Track describes.
func cutIntoLegs(ctx context.Context, points *space.Points, times []field.Time, bracket func(field.Time) timeline.Between) (legs []*leg, periods []field.Seconds, _ error) {
	periods, byTimes := make([]field.Seconds, 1+len(times)), map[timeline.Between]*leg{}
	for row, t := range times {
		between := bracket(t)
		if periods[1+row] = between.Samples[0].Period; between.Count == 0 {
			periods[1+row] = timeline.Absent
			continue
		}
		own := byTimes[between]
		if own == nil {
			own = &leg{Between: between}
			byTimes[between], legs = own, append(legs, own)
		}
		if own.rows = append(own.rows, int32(row)); own.Count == 2 {
			own.parts = append(own.parts, own.Part(t))
		}
	}
	// Legs go in order of time, so that the catalogue of each run is loaded once.
	slices.SortStableFunc(legs, func(a, b *leg) int { return int(a.Samples[0].Valid() - b.Samples[0].Valid()) })
	for _, own := range legs {
		own.points = points.Pick(own.rows)
	}
	return legs, periods, admission.Charge(ctx, len(legs)*bytesOfLeg)
}

// alongLegs interpolates the operands of an expression, and not its result, as is done in space.
func alongLegs(ctx context.Context, legs []*leg, places int, input Stage, kind field.Kind) (_ Stage, err error) {
	for _, own := range legs {
		if err := CheckLiesOn(ctx, own.points, input); err != nil {
			return nil, err
		}
	}
	switch s := input.(type) {
	case *coordinateStage:
		if s.name == expr.CosZenith {
			return nil, fault.Invalid.Errorf("%s is of the stored times, and the sun's height cannot be interpolated between them", s.name)
		}
	case *deriveStage:
		derived := *s
		derived.operands = slices.Clone(s.operands)
		for i := 0; i < len(s.operands) && err == nil; i++ {
			derived.operands[i], err = alongLegs(ctx, legs, places, s.operands[i], s.program.Operands()[i].Kind)
		}
		return &derived, err
	}
	return &trajectoryStage{input, CostOf(input), legs, places, kind}, nil
}

// trajectoryStage gives one value for each row. Like a reduction, it is made on all cores before the stages above it start.
type trajectoryStage struct {
	input     Stage
	inputCost Cost
	legs      []*leg
	places    int
	kind      field.Kind
}

func (s *trajectoryStage) String() string {
	return fmt.Sprintf("follow a trajectory, in %d legs", len(s.legs))
}

func (s *trajectoryStage) Inputs() []Stage     { return []Stage{s.input} }
func (s *trajectoryStage) Grids() []*grid.Grid { return nil }

func (s *trajectoryStage) Cost(Cost) Cost {
	return Cost{Scratch: 1, Fields: 2 * len(s.legs) * s.inputCost.Fields, Buffered: 1}
}

func (s *trajectoryStage) Prepare(j *Job, want Selection) (Kernel, error) {
	k := trajectoryKernel(j.allocate(len(want.Layers) * s.places))
	small.Fill(k, stats.Missing)
	for _, own := range s.legs {
		want.Samples, want.Space = own.Samples[:own.Count], own.points
		batches, err := j.batches(s.input, s.inputCost, want)
		if err != nil {
			return nil, err
		}
		j.Early = append(j.Early, func(w *Worker) (err error) {
			for i := 0; i < len(batches) && err == nil; i++ {
				err = w.Through(small.Interval{From: 0, To: own.points.Count(want.Bands)}, func(chunk int) error { return s.follow(w, own, &batches[i], chunk, k) })
			}
			return err
		})
	}
	return k, nil
}

// follow computes one batch of a leg into dst. It stores a layer's first sample, and blends the second, which always
// comes later, into that.
func (s *trajectoryStage) follow(w *Worker, own *leg, b *Batch, chunk int, dst []float32) error {
	members := own.points.InChunk(chunk)
	values := w.Borrow(b.Rows() * len(members))
	if err := w.Eval(b.Kernel, chunk, values); err != nil {
		return err
	}
	for layer := b.layers.From; layer < b.layers.To; layer++ {
		for sample := b.Samples.From; sample < b.Samples.To; sample, values = sample+1, values[len(members):] {
			for i, point := range members {
				if to := &dst[layer*s.places+int(own.rows[point])]; sample == 0 {
					*to = values[i]
				} else {
					*to = blend(*to, values[i], own.parts[point], s.kind)
				}
			}
		}
	}
	return nil
}

// trajectoryKernel hands out what the early tasks have made.
type trajectoryKernel []float32

func (trajectoryKernel) MarkStored(rows []bool) { small.Fill(rows, true) }

func (k trajectoryKernel) Eval(_ *Worker, _ int, dst []float32) error {
	copy(dst, k)
	return nil
}

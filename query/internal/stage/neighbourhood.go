package stage

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/request"
	"isotach/query/stats"
)

// maxNeighbourhoodCells bounds a radius, in the grid's usual steps.
const maxNeighbourhoodCells = 256

// takeNeighbourhoods is the operator of the key neighbourhood. Missing neighbours are left out, as are those beyond
// the grid's edge, and a missing cell stays missing.
func takeNeighbourhoods(ctx context.Context, r *request.Request, c *Cube) error {
	if r.Neighbourhood == "" {
		return nil
	}
	n, err := request.ParseNeighbourhood(r.Neighbourhood)
	for i := 0; err == nil && i < len(c.Columns); i++ {
		err = c.Columns[i].takeNeighbourhood(ctx, n)
	}
	return fault.Blame("neighbourhood", err)
}

func (o *Column) takeNeighbourhood(ctx context.Context, n request.Neighbourhood) (err error) {
	switch {
	case o.Kind == field.Direction:
		return fault.Invalid.Errorf("%s is a direction; take the neighbourhoods of the wind's components, and its direction in a then", o.Name)
	case n.Statistic == request.ReduceMean:
		o.mix()
	default:
		o.runningTotal = false
		o.leaveVector()
	}
	o.Stage, err = NewNeighbourhood(ctx, n, o.Kind, o.Stage)
	return err
}

// NewNeighbourhood returns the stage that takes a statistic of the cells near each cell. Its result is of the given kind.
func NewNeighbourhood(_ context.Context, n request.Neighbourhood, kind field.Kind, input Stage) (Stage, error) {
	s, err := newMarginStage(neighbourhood(n), kind, input)
	if err != nil {
		return nil, err
	}
	if most := maxNeighbourhoodCells * s.grid.SpacingKilometres(); n.Kilometres > most {
		return nil, fault.TooLarge.Errorf("%g km is more than the limit of %d cells, which is %.0f km on this grid; make it coarser with grid, and take the neighbourhood in a then",
			n.Kilometres, maxNeighbourhoodCells, most)
	}
	return neighbourhoodStage{s}, nil
}

type neighbourhoodStage struct{ *marginStage }

func (s neighbourhoodStage) of(ctx context.Context, input Stage) (Stage, error) {
	return NewNeighbourhood(ctx, request.Neighbourhood(s.operator.(neighbourhood)), s.kind, input)
}

// neighbourhood first computes windows: the statistic of 1, 2, 4, ... consecutive values from each place in a frame. The
// neighbours in one row are then a few windows, such as 8 + 4 + 1 for 13 cells. So the work grows with the radius, and
// not with its square.
type neighbourhood request.Neighbourhood

func (n neighbourhood) String() string {
	return fmt.Sprintf("%s within %g km", n.Statistic, n.Kilometres)
}

func (n neighbourhood) Around(g *grid.Grid, cells []grid.Stretch) []grid.Stretch {
	return g.Around(cells, n.Kilometres)
}

// windowPlan says which windows make each cell's neighbourhood.
type windowPlan struct {
	// doublings gives the width of the widest window, which is 1 << doublings.
	doublings int
	groups    []windowGroup
	// offsets has, for each group, the distance from a cell to each of its windows. The windows of each width fill one
	// frame, and those frames lie end to end.
	offsets []int32
}

// windowGroup is consecutive places of a frame that have their windows at the same offsets.
type windowGroup struct{ at, length, firstOffset, offsets, neighbours int32 }

func (p *windowPlan) offsetsOf(g *windowGroup) []int32 { return p.offsets[g.firstOffset:][:g.offsets] }

// maxGroupGap is how many unwanted places a group may compute in order to continue in the frame's next row.
const maxGroupGap = 32

func (n neighbourhood) plan(g *grid.Grid, f *space.Frame) (*windowPlan, int) {
	p := &windowPlan{}
	g.EachWithin(f.Cells, n.Kilometres, func(cells grid.Stretch, near []grid.Stretch) {
		next := windowGroup{at: f.At(cells.Row, cells.From), length: cells.Len(), firstOffset: int32(len(p.offsets))}
		for _, s := range near {
			next.neighbours += s.Len()
			for from, rest := f.At(s.Row, s.From)-next.at, s.Len(); rest > 0; {
				doublings := bits.Len32(uint32(rest)) - 1
				p.offsets, p.doublings = append(p.offsets, int32(doublings*f.Size)+from), max(p.doublings, doublings)
				width := int32(1) << doublings
				if from, rest = from+width, rest-width; rest > 0 && n.Statistic != request.ReduceMean {
					from, rest = from+rest-width, width // the windows of an extreme may overlap
				}
			}
		}
		next.offsets = int32(len(p.offsets)) - next.firstOffset
		if i := len(p.groups) - 1; i >= 0 && next.at-p.groups[i].at-p.groups[i].length <= maxGroupGap && slices.Equal(p.offsetsOf(&p.groups[i]), p.offsetsOf(&next)) {
			p.groups[i].length, p.offsets = next.at+next.length-p.groups[i].at, p.offsets[:next.firstOffset]
		} else {
			p.groups = append(p.groups, next)
		}
	})
	return p, 20*cap(p.groups) + 4*cap(p.offsets)
}

func (n neighbourhood) on(g *grid.Grid, f *space.Frame, cache *memo.Cache) func(*Worker, []float32, [][]float32) {
	p := space.Remember(cache, f, func() (*windowPlan, int) { return n.plan(g, f) })
	merge, neutral := addValues, float32(0)
	switch n.Statistic {
	case request.ReduceMax:
		merge, neutral = stats.Maximum, float32(math.Inf(-1))
	case request.ReduceMin:
		merge, neutral = stats.Minimum, float32(math.Inf(1))
	}
	return func(w *Worker, dst []float32, inputs [][]float32) {
		values, windows := inputs[0], w.Borrow((p.doublings+1)*f.Size)
		copy(windows, values)
		if !stats.AnyMissing(values) {
			p.gather(dst, windows, merge, n.Statistic == request.ReduceMean)
			return
		}
		for i, value := range values {
			if stats.IsMissing(value) {
				windows[i] = neutral
			}
		}
		p.gather(dst, windows, merge, false)
		if n.Statistic == request.ReduceMean {
			p.divideByPresent(dst, values, windows, w.Borrow(f.Size))
		}
		for i, value := range values {
			if stats.IsMissing(value) {
				dst[i] = stats.Missing
			}
		}
	}
}

// gather merges each cell's windows into dst. On entry, the first frame of windows holds the values. The order of
// merging depends only on the cell, so a sum does not depend on the chunk.
func (p *windowPlan) gather(dst, windows []float32, merge func(dst, src []float32), divide bool) {
	size := len(dst)
	for i := range p.doublings {
		narrow, wide := windows[i*size:][:size], windows[(i+1)*size:][:size+1-2<<i]
		copy(wide, narrow)
		merge(wide, narrow[1<<i:])
	}
	for i := range p.groups {
		g := &p.groups[i]
		out, offsets := dst[g.at:][:g.length], p.offsetsOf(g)
		if len(offsets) == 0 { // the cells have no position
			small.Fill(out, stats.Missing)
			continue
		}
		copy(out, windows[g.at+offsets[0]:])
		for _, offset := range offsets[1:] {
			merge(out, windows[g.at+offset:])
		}
		for k, count := 0, float32(g.neighbours); divide && k < len(out); k++ {
			out[k] /= count
		}
	}
}

// divideByPresent turns sums into means of the neighbours that have a value.
func (p *windowPlan) divideByPresent(sums, values, windows, counts []float32) {
	for i, value := range values {
		if windows[i] = 1; stats.IsMissing(value) {
			windows[i] = 0
		}
	}
	p.gather(counts, windows, addValues, false)
	for _, g := range p.groups {
		for i := g.at; i < g.at+g.length; i++ {
			sums[i] /= counts[i]
		}
	}
}

func addValues(dst, src []float32) { stats.Combine(dst, [][]float32{dst, src}, []float64{1, 1}, 0) }

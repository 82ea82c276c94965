package query

import (
	"context"
	"fmt"
	"math"
	"unsafe"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/query/stats"
)

// maxReducedValues bounds members times times times areas for one value of the result.
const maxReducedValues = 64 << 20

// reduceSpace is the operator of the keys areas and reduce.
func reduceSpace(ctx context.Context, _ *Request, c *cube) error {
	if c.grouping == nil {
		return nil
	}
	how := c.grouping.statistic()
	for _, column := range c.columns {
		if column.Kind == field.Direction && how != reduceMean {
			return fault.Invalid.Keyf("reduce", "%s is a direction, which has a mean but no %s", column.Name, how)
		}
		reduced, err := (&reduceStage{grouping: c.grouping, how: how, direction: column.Kind == field.Direction}).of(ctx, column.stage)
		if err != nil {
			return err
		}
		if column.stage = reduced; how == reduceMean || how == reduceSum {
			column.mix()
		} else {
			column.runningTotal = false
		}
	}
	c.space, c.grouping = c.grouping.result(), nil
	return nil
}

// reduceStage gives one value for each area, or each group of points. Its result is small, so it is made on all cores
// before the stages above it start.
type reduceStage struct {
	input     stage
	inputCost cost
	grouping  grouping
	covers    []cover
	how       string
	direction bool
}

func (s reduceStage) of(ctx context.Context, input stage) (_ stage, err error) {
	s.input, s.inputCost = input, costOf(input)
	s.covers, err = s.grouping.covers(ctx, gridsOf(input))
	return &s, blame("variables", err)
}

func (s *reduceStage) String() string {
	places := s.grouping.result().geography()
	return fmt.Sprintf("%s over space, for %d %ss", s.how, places.size, places.dimension)
}

func (s *reduceStage) inputs() []stage     { return []stage{s.input} }
func (s *reduceStage) grids() []*grid.Grid { return nil }

func (s *reduceStage) cost(input cost) cost {
	if input.fields == 0 {
		input = s.inputCost // what it shares with another reduction is read again
	}
	return cost{scratch: 1, fields: input.fields * len(s.covers), buffered: 1}
}

func (s *reduceStage) prepare(j *job, want selection) (kernel, error) {
	places := s.grouping.result().widest()
	// The batches are what runs in parallel, so they are small where the areas are large.
	const maxTotalsBytes = 4 << 20
	rows := max(1, maxTotalsBytes/(places*int(unsafe.Sizeof(total{}))))
	for _, c := range s.covers {
		rows = min(rows, rowsThatFit(s.inputCost, c.cells), max(4, 16*frameValues/max(1, c.shares.reach().cells*s.inputCost.fields)))
	}
	k := &reduceKernel{values: j.allocate(want.rows() * places)}
	var err error
	k.batches, err = j.split(want, rows, func(layers, samples interval) (kernel, error) {
		own := want.cut(layers, samples)
		b := &reduceBatch{reduceStage: s, kernels: make([]kernel, len(s.covers)), rows: own.rows()}
		for i, c := range s.covers {
			var err error
			own.space, own.bands = c.cells, interval{0, 1}
			if b.kernels[i], err = s.input.prepare(j, own); err != nil {
				return nil, err
			}
		}
		return b, nil
	})
	for _, b := range k.batches {
		j.early = append(j.early, func(w *worker) error { return w.eval(b.kernel, 0, k.values[b.firstRow*places:][:b.rows()*places]) })
	}
	return k, err
}

// reduceKernel hands out what the early tasks have made.
type reduceKernel struct {
	batches []batch
	values  []float32
}

func (k *reduceKernel) markStored(rows []bool) { markBatches(k.batches, rows) }

func (k *reduceKernel) eval(_ *worker, _ int, dst []float32) error {
	copy(dst, k.values)
	return nil
}

// reduceBatch has a kernel for the fields on each grid.
type reduceBatch struct {
	*reduceStage
	kernels []kernel
	rows    int
}

func (b *reduceBatch) markStored(rows []bool) {
	own := make([]bool, len(rows))
	for _, k := range b.kernels {
		k.markStored(own)
		for row, stored := range own {
			rows[row] = rows[row] || stored
		}
	}
}

func (b *reduceBatch) eval(w *worker, _ int, dst []float32) error {
	places := len(dst) / b.rows
	stored := make([]bool, b.rows)
	for i, c := range b.covers {
		totals, err := b.sum(w, b.kernels[i], c, places)
		if err != nil {
			return err
		}
		if i > 0 {
			b.kernels[i].markStored(stored)
		}
		for place := range places {
			covered := b.grouping.isCovered(c, place)
			for row := range b.rows {
				if to := &dst[row*places+place]; i == 0 || stored[row] {
					if *to = missing; covered {
						*to = b.result(&totals[place*b.rows+row])
					}
				}
			}
		}
	}
	return nil
}

// total gathers one row's values in one area or group.
type total struct {
	sum, cosines, weight float64
	seen, lacking        bool
}

// sum returns places by rows. It takes the chunks in order, on one thread, so the sums do not depend on how the work is shared.
func (b *reduceBatch) sum(w *worker, k kernel, c cover, places int) ([]total, error) {
	totals, whole := resize(&w.totals, b.rows*places), interval{0, 1}
	clear(totals)
	return totals, w.through(interval{0, c.shares.count(whole)}, func(i int) error {
		chunk := c.shares.chunk(i, whole, nil)
		values := w.borrow(b.rows * chunk.values())
		err := w.eval(k, i, values)
		if err == nil {
			b.addShares(w, totals, values, chunk)
		}
		return err
	})
}

// addShares adds rows of a chunk's values to the totals.
func (b *reduceBatch) addShares(w *worker, totals []total, values []float32, c *chunk) {
	n := c.values()
	var cosines []float32
	if b.direction {
		cosines = w.borrow(len(values))
		for i, value := range values {
			sine, cosine := math.Sincos(radians(value))
			values[i], cosines[i] = float32(sine), float32(cosine)
		}
	}
	extremes, needsAll := b.how == reduceMin || b.how == reduceMax, b.grouping.needsAll()
	for i := range c.shares {
		s := &c.shares[i]
		own := totals[s.place*b.rows:][:b.rows]
		var sums []float64
		if s.isCut && !extremes && cosines == nil {
			sums = resize(&w.factors, b.rows)
			s.cut.Sums(sums, values)
		}
		for row := range own {
			if sums != nil && !math.IsNaN(sums[row]) {
				own[row].add(sums[row], s.cut.Total)
				continue
			}
			t, cells := &own[row], values[row*n+s.first:][:len(s.weights)]
			for k := 0; needsAll && k < len(cells); k++ {
				t.lacking = t.lacking || isMissing(cells[k]) && s.weights[k] != 0
			}
			if extremes {
				t.addExtreme(b.how, cells, s.weights)
				continue
			}
			t.add(stats.WeightedSum(cells, s.weights))
			if cosines != nil {
				sum, _ := stats.WeightedSum(cosines[row*n+s.first:][:len(cells)], s.weights)
				t.cosines += sum
			}
		}
	}
}

func (t *total) add(sum, weight float64) {
	t.sum, t.weight, t.seen = t.sum+sum, t.weight+weight, t.seen || weight != 0
}

func (t *total) addExtreme(how string, values, weights []float32) {
	least, greatest := stats.Extremes(values, weights)
	if isMissing(least) {
		return
	}
	if extreme := float64(greatest); how == reduceMax && (!t.seen || extreme > t.sum) {
		t.sum = extreme
	}
	if extreme := float64(least); how == reduceMin && (!t.seen || extreme < t.sum) {
		t.sum = extreme
	}
	t.seen = true
}

// result leaves out an area's missing cells, but a group that lacks a point would be another group.
func (s *reduceStage) result(t *total) float32 {
	switch {
	case t.lacking, !t.seen && (s.how != reduceSum || !s.grouping.needsAll()):
		return missing
	case s.direction:
		return stats.Bearing(t.sum, t.cosines)
	case s.how == reduceMean:
		return float32(t.sum / t.weight)
	}
	return float32(t.sum)
}

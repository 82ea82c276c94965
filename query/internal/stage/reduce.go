package stage

import (
	"context"
	"fmt"
	"math"
	"unsafe"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/request"
	"isotach/query/stats"
)

// MaxReducedValues bounds members times times times areas for one value of the result.
const MaxReducedValues = 64 << 20

// reduceSpace is the operator of the keys areas and reduce.
func reduceSpace(ctx context.Context, _ *request.Request, c *Cube) error {
	if c.Grouping == nil {
		return nil
	}
	how := c.Grouping.Statistic()
	for _, column := range c.Columns {
		if column.Kind == field.Direction && how != request.ReduceMean {
			return fault.Invalid.Keyf("reduce", "%s is a direction, which has a mean but no %s", column.Name, how)
		}
		reduced, err := (&reduceStage{grouping: c.Grouping, how: how, direction: column.Kind == field.Direction}).of(ctx, column.Stage)
		if err != nil {
			return err
		}
		if column.Stage = reduced; how == request.ReduceMean || how == request.ReduceSum {
			column.mix()
		} else {
			column.runningTotal = false
		}
	}
	c.Space, c.Grouping = c.Grouping.Result(), nil
	return nil
}

// reduceStage gives one value for each area, or each group of points. Its result is small, so it is made on all cores
// before the stages above it start.
type reduceStage struct {
	input     Stage
	inputCost Cost
	grouping  space.Grouping
	covers    []space.Cover
	how       string
	direction bool
}

func (s reduceStage) of(ctx context.Context, input Stage) (_ Stage, err error) {
	s.input, s.inputCost = input, CostOf(input)
	s.covers, err = s.grouping.Covers(ctx, GridsOf(input))
	return &s, fault.Blame("variables", err)
}

func (s *reduceStage) String() string {
	places := s.grouping.Result().Places()
	return fmt.Sprintf("%s over space, for %d %ss", s.how, places.Size, places.Dimension)
}

func (s *reduceStage) Inputs() []Stage     { return []Stage{s.input} }
func (s *reduceStage) Grids() []*grid.Grid { return nil }

func (s *reduceStage) Cost(input Cost) Cost {
	if input.Fields == 0 {
		input = s.inputCost // CostOf counts a shared input once, but each reduction reads it again
	}
	return Cost{Scratch: 1, Fields: input.Fields * len(s.covers), Buffered: 1}
}

func (s *reduceStage) Prepare(j *Job, want Selection) (Kernel, error) {
	places := s.grouping.Result().Widest()
	// The batches are what runs in parallel, so they are small where the areas are large.
	const maxTotalsBytes = 4 << 20
	rows := max(1, maxTotalsBytes/(places*int(unsafe.Sizeof(total{}))))
	for _, c := range s.covers {
		rows = min(rows, RowsThatFit(s.inputCost, c.Cells), max(4, 16*frameValues/max(1, c.Shares.Reach().Cells*s.inputCost.Fields)))
	}
	k := &reduceKernel{values: j.allocate(want.rows() * places)}
	var err error
	k.batches, err = j.Split(want, rows, func(layers, samples small.Interval) (Kernel, error) {
		own := want.Cut(layers, samples)
		b := &reduceBatch{reduceStage: s, kernels: make([]Kernel, len(s.covers)), rows: own.rows()}
		for i, c := range s.covers {
			var err error
			own.Space, own.Bands = c.Cells, small.Interval{From: 0, To: 1}
			if b.kernels[i], err = s.input.Prepare(j, own); err != nil {
				return nil, err
			}
		}
		return b, nil
	})
	for _, b := range k.batches {
		j.Early = append(j.Early, func(w *Worker) error { return w.Eval(b.Kernel, 0, k.values[b.FirstRow*places:][:b.Rows()*places]) })
	}
	return k, err
}

// reduceKernel hands out what the early tasks have made.
type reduceKernel struct {
	batches []Batch
	values  []float32
}

func (k *reduceKernel) MarkStored(rows []bool) { markBatches(k.batches, rows) }

func (k *reduceKernel) Eval(_ *Worker, _ int, dst []float32) error {
	copy(dst, k.values)
	return nil
}

// reduceBatch has a kernel for the fields on each grid.
type reduceBatch struct {
	*reduceStage
	kernels []Kernel
	rows    int
}

func (b *reduceBatch) MarkStored(rows []bool) {
	own := make([]bool, len(rows))
	for _, k := range b.kernels {
		k.MarkStored(own)
		for row, stored := range own {
			rows[row] = rows[row] || stored
		}
	}
}

func (b *reduceBatch) Eval(w *Worker, _ int, dst []float32) error {
	places := len(dst) / b.rows
	stored := make([]bool, b.rows)
	for i, c := range b.covers {
		totals, err := b.sum(w, b.kernels[i], c, places)
		if err != nil {
			return err
		}
		if i > 0 {
			b.kernels[i].MarkStored(stored)
		}
		for place := range places {
			covered := b.grouping.IsCovered(c, place)
			for row := range b.rows {
				if to := &dst[row*places+place]; i == 0 || stored[row] {
					if *to = stats.Missing; covered {
						*to = b.Result(&totals[place*b.rows+row])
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

// sum returns a total for each place and row. It takes the chunks in order, on one thread, so the sums do not depend on
// how the work is shared.
func (b *reduceBatch) sum(w *Worker, k Kernel, c space.Cover, places int) ([]total, error) {
	totals, whole := small.Resize(&w.totals, b.rows*places), small.Interval{From: 0, To: 1}
	clear(totals)
	return totals, w.Through(small.Interval{From: 0, To: c.Shares.Count(whole)}, func(i int) error {
		chunk := c.Shares.Chunk(i, whole, nil)
		values := w.Borrow(b.rows * chunk.Values())
		err := w.Eval(k, i, values)
		if err == nil {
			b.addShares(w, totals, values, chunk)
		}
		return err
	})
}

// addShares adds rows of a chunk's values to the totals.
func (b *reduceBatch) addShares(w *Worker, totals []total, values []float32, c *space.Chunk) {
	n := c.Values()
	var cosines []float32
	if b.direction {
		cosines = w.Borrow(len(values))
		for i, value := range values {
			sine, cosine := math.Sincos(stats.Radians(value))
			values[i], cosines[i] = float32(sine), float32(cosine)
		}
	}
	extremes, needsAll := b.how == request.ReduceMin || b.how == request.ReduceMax, b.grouping.NeedsAll()
	for i := range c.Shares {
		s := &c.Shares[i]
		own := totals[s.Place*b.rows:][:b.rows]
		var sums []float64
		if s.IsCut && !extremes && cosines == nil {
			sums = small.Resize(&w.factors, b.rows)
			s.Cut.Sums(sums, values)
		}
		for row := range own {
			if sums != nil && !math.IsNaN(sums[row]) {
				own[row].Add(sums[row], s.Cut.Total)
				continue
			}
			t, cells := &own[row], values[row*n+s.First:][:len(s.Weights)]
			for k := 0; needsAll && k < len(cells); k++ {
				t.lacking = t.lacking || stats.IsMissing(cells[k]) && s.Weights[k] != 0
			}
			if extremes {
				t.addExtreme(b.how, cells, s.Weights)
				continue
			}
			t.Add(stats.WeightedSum(cells, s.Weights))
			if cosines != nil {
				sum, _ := stats.WeightedSum(cosines[row*n+s.First:][:len(cells)], s.Weights)
				t.cosines += sum
			}
		}
	}
}

func (t *total) Add(sum, weight float64) {
	t.sum, t.weight, t.seen = t.sum+sum, t.weight+weight, t.seen || weight != 0
}

func (t *total) addExtreme(how string, values, weights []float32) {
	least, greatest := stats.Extremes(values, weights)
	if stats.IsMissing(least) {
		return
	}
	if extreme := float64(greatest); how == request.ReduceMax && (!t.seen || extreme > t.sum) {
		t.sum = extreme
	}
	if extreme := float64(least); how == request.ReduceMin && (!t.seen || extreme < t.sum) {
		t.sum = extreme
	}
	t.seen = true
}

// Result turns a total into a value. An area ignores its missing cells, but a group of points is missing if one of them is.
func (s *reduceStage) Result(t *total) float32 {
	switch {
	case t.lacking, !t.seen && (s.how != request.ReduceSum || !s.grouping.NeedsAll()):
		return stats.Missing
	case s.direction:
		return stats.MeanBearing(t.sum, t.cosines, t.weight)
	case s.how == request.ReduceMean:
		return float32(t.sum / t.weight)
	}
	return float32(t.sum)
}

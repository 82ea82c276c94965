package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/internal/small"
	"isotach/query/stats"
)

// reduceTime is the operator of the key over.
func reduceTime(ctx context.Context, _ *Request, c *cube) error {
	o := c.calendar.over
	if o == nil {
		return nil
	}
	c.sharesFields = c.sharesFields || o.rolling
	lengths := collect(c.calendar.moments, func(m moment) field.Seconds { return m.length })
	for _, column := range c.columns {
		if column.Kind == field.Direction && o.statistic != field.Mean {
			return fault.Invalid.Keyf("over", "%s is a direction, which has a mean but no %s", column.Name, o.statistic)
		}
		s := overStage{calendar: c.calendar, times: column.times, direction: column.Kind == field.Direction}
		s.whole = column.runningTotal && column.Statistic == o.statistic && !c.calendar.timeline && c.calendar.rule.asked == 0
		column.stage, _ = s.of(ctx, column.stage)
		column.Statistic, column.Static, column.periods = o.statistic, false, lengths
		column.runningTotal, column.amount = false, false
		switch {
		case o.statistic == integral:
			column.Statistic, column.Units, column.Difference = field.Sum, units.TimesHours(column.spelling()), false
			column.Kind = field.Continuous
		case o.adds():
			column.mix()
		default:
			column.leaveVector()
		}
	}
	return nil
}

// overStage takes a statistic of the values in each span of time.
type overStage struct {
	input     stage
	inputCost cost
	calendar  *calendar
	times     *column
	direction bool
	// whole asks the input for each span as one period. Two running totals give that, as the steps between them cancel.
	whole bool
}

func (s overStage) of(_ context.Context, input stage) (stage, error) {
	s.input, s.inputCost = input, costOf(input)
	return &s, nil
}

func (s *overStage) String() string {
	return fmt.Sprintf("%s over spans of %s", s.calendar.over.statistic, s.calendar.over.length)
}

func (s *overStage) inputs() []stage { return []stage{s.input} }

func (s *overStage) cost(input cost) cost { return input.folded(s.calendar.widest(), s.stateRows()) }

func (s *overStage) stateRows() int {
	if s.direction {
		return 4
	}
	return 2
}

type overKernel struct {
	*overStage
	folding
	spans []*moment // nil where a run lacks one
	// uses[firstUse[i]:firstUse[i+1]] are the spans that the input's sample i goes into.
	uses     []use
	firstUse []int
	complete []bool // of each span
}

type use struct {
	span   int
	weight float64
}

func (s *overStage) prepare(j *job, want selection) (_ kernel, err error) {
	k := &overKernel{overStage: s, spans: collect(want.samples, s.calendar.find), complete: make([]bool, len(want.samples))}
	stateRows := want.rows() * s.stateRows()
	if want.samples = k.collectPieces(); len(want.samples) > 0 {
		k.folding, err = j.fold(k, s.input, s.inputCost, want, stateRows)
	} else {
		k.folding = folding{accumulator: k, want: want}
	}
	return k, err
}

// collectPieces returns the samples that go into the spans, each once, and notes their uses.
func (k *overKernel) collectPieces() (samples []sample) {
	type placed struct {
		piece
		series, span int
	}
	var all []placed
	var pieces []piece
	for i, m := range k.spans {
		if m != nil {
			pieces = k.calendar.over.pieces(pieces[:0], k.times, k.calendar, m, k.whole)
			for _, p := range pieces {
				all = append(all, placed{p, m.series, i})
			}
			k.complete[i] = len(pieces) > 0
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		return cmp.Or(a.series-b.series, cmp.Compare(a.valid(), b.valid()), a.period.Compare(b.period))
	})
	k.uses = make([]use, len(all))
	for i, p := range all {
		if i == 0 || p.sample != all[i-1].sample {
			samples, k.firstUse = append(samples, p.sample), append(k.firstUse, i)
		}
		k.uses[i] = use{p.span, p.weight}
	}
	k.firstUse = append(k.firstUse, len(all))
	return samples
}

// markStored counts every span, so that an incomplete one shows as null.
func (k *overKernel) markStored(rows []bool) {
	for row := range rows {
		rows[row] = k.spans[row%len(k.spans)] != nil
	}
}

func (k *overKernel) start(s *state) {
	size := len(k.want.layers) * len(k.spans) * s.places
	switch statistic := k.calendar.over.statistic; {
	case statistic == field.Max:
		small.Fill(resize(&s.values, size), float32(math.Inf(-1)))
	case statistic == field.Min:
		small.Fill(resize(&s.values, size), float32(math.Inf(1)))
	case k.direction:
		clear(resize(&s.sums, 2*size)) // sines, and then cosines
	default:
		clear(resize(&s.sums, size))
	}
}

func (k *overKernel) add(w *worker, s *state, b *batch, chunk int) error {
	n, o := s.places, k.calendar.over
	values := w.borrow(b.rows() * n)
	if err := w.eval(b.kernel, chunk, values); err != nil {
		return err
	}
	for layer := b.layers.from; layer < b.layers.to; layer++ {
		for i := b.samples.from; i < b.samples.to; i, values = i+1, values[n:] {
			for _, u := range k.uses[k.firstUse[i]:k.firstUse[i+1]] {
				at := (layer*len(k.spans) + u.span) * n
				switch {
				case !o.adds():
					keepExtreme(o.statistic, s.values[at:at+n], values[:n])
				case k.direction:
					for p, value := range values[:n] {
						sine, cosine := math.Sincos(radians(value))
						s.sums[at+p] += float64(u.weight * sine)
						s.sums[len(s.sums)/2+at+p] += float64(u.weight * cosine)
					}
				default:
					sums := s.sums[at : at+n]
					for p, value := range values[:len(sums)] {
						sums[p] += float64(u.weight * float64(value))
					}
				}
			}
		}
	}
	return nil
}

func (k *overKernel) finish(_ *worker, s *state, dst []float32) {
	n := s.places
	for row := range len(dst) / n {
		values := dst[row*n:][:n]
		switch {
		case !k.complete[row%len(k.spans)]:
			small.Fill(values, missing)
		case !k.calendar.over.adds():
			copy(values, s.values[row*n:])
		case k.direction:
			for p := range values {
				values[p] = stats.Bearing(s.sums[row*n+p], s.sums[len(s.sums)/2+row*n+p])
			}
		default:
			for p, sum := range s.sums[row*n:][:n] {
				values[p] = float32(sum)
			}
		}
	}
}

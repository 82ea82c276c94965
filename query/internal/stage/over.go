package stage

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
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
)

// reduceTime is the operator of the key over.
func reduceTime(ctx context.Context, _ *request.Request, c *Cube) error {
	o := c.Calendar.Over
	if o == nil {
		return nil
	}
	c.SharesFields = c.SharesFields || o.Rolling
	lengths := small.Collect(c.Calendar.ResultTimes, func(m timeline.ResultTime) field.Seconds { return m.Length })
	for _, column := range c.Columns {
		if column.Kind == field.Direction && o.Statistic != field.Mean {
			return fault.Invalid.Keyf("over", "%s is a direction, which has a mean but no %s", column.Name, o.Statistic)
		}
		s := overStage{calendar: c.Calendar, times: column.Times, direction: column.Kind == field.Direction}
		s.whole = column.runningTotal && column.Statistic == o.Statistic && !c.Calendar.Timeline && c.Calendar.Rule.Asked == 0
		column.Stage, _ = s.of(ctx, column.Stage)
		column.Statistic, column.Static, column.Periods = o.Statistic, false, lengths
		column.runningTotal, column.actsAs = false, ""
		switch {
		case o.Statistic == timeline.Integral:
			column.Statistic, column.Units, column.Difference = field.Sum, units.TimesHours(column.spelling()), false
			column.Kind = field.Continuous
		case o.Adds():
			column.mix()
		default:
			column.leaveVector()
		}
	}
	return nil
}

// overStage takes a statistic of the values in each span of time.
type overStage struct {
	input     Stage
	inputCost Cost
	calendar  *timeline.Calendar
	times     *timeline.ColumnTimes
	direction bool
	// whole asks the input for each span as one period. Two running totals give that, as the steps between them cancel.
	whole bool
}

func (s overStage) of(_ context.Context, input Stage) (Stage, error) {
	s.input, s.inputCost = input, CostOf(input)
	return &s, nil
}

func (s *overStage) String() string {
	return fmt.Sprintf("%s over spans of %s", s.calendar.Over.Statistic, s.calendar.Over.Length)
}

func (s *overStage) Inputs() []Stage { return []Stage{s.input} }

func (s *overStage) Cost(input Cost) Cost { return input.Folded(s.calendar.Widest(), s.stateRows()) }

func (s *overStage) stateRows() int {
	if s.direction {
		return 4
	}
	return 2
}

type overKernel struct {
	*overStage
	folding
	spans []*timeline.ResultTime // nil where a run lacks one
	// uses[firstUse[i]:firstUse[i+1]] are the spans that the input's sample i goes into.
	uses     []use
	firstUse []int
	complete []bool // of each span
}

type use struct {
	span   int
	weight float64
}

func (s *overStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &overKernel{overStage: s, spans: small.Collect(want.Samples, s.calendar.Find), complete: make([]bool, len(want.Samples))}
	stateRows := want.rows() * s.stateRows()
	if want.Samples = k.collectContributions(); len(want.Samples) > 0 {
		k.folding, err = j.fold(k, s.input, s.inputCost, want, stateRows)
	} else {
		k.folding = folding{accumulator: k, want: want}
	}
	return k, err
}

// collectContributions returns the samples that go into the spans, each once, and notes their uses.
func (k *overKernel) collectContributions() (samples []timeline.Sample) {
	type placed struct {
		timeline.Contribution
		series, span int
	}
	var all []placed
	var contributions []timeline.Contribution
	for i, m := range k.spans {
		if m != nil {
			contributions = k.calendar.Over.Contributions(contributions[:0], k.times, k.calendar, m, k.whole)
			for _, p := range contributions {
				all = append(all, placed{p, m.Series, i})
			}
			k.complete[i] = len(contributions) > 0
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		return cmp.Or(a.series-b.series, cmp.Compare(a.Valid(), b.Valid()), a.Period.Compare(b.Period))
	})
	k.uses = make([]use, len(all))
	for i, p := range all {
		if i == 0 || p.Sample != all[i-1].Sample {
			samples, k.firstUse = append(samples, p.Sample), append(k.firstUse, i)
		}
		k.uses[i] = use{p.span, p.Weight}
	}
	k.firstUse = append(k.firstUse, len(all))
	return samples
}

// MarkStored counts every span, so that an incomplete one shows as null.
func (k *overKernel) MarkStored(rows []bool) {
	for row := range rows {
		rows[row] = k.spans[row%len(k.spans)] != nil
	}
}

func (k *overKernel) Start(s *state) {
	size := len(k.want.Layers) * len(k.spans) * s.places
	switch statistic := k.calendar.Over.Statistic; {
	case statistic == field.Max:
		small.Fill(small.Resize(&s.values, size), float32(math.Inf(-1)))
	case statistic == field.Min:
		small.Fill(small.Resize(&s.values, size), float32(math.Inf(1)))
	case k.direction:
		clear(small.Resize(&s.sums, 2*size)) // sines, and then cosines
	default:
		clear(small.Resize(&s.sums, size))
	}
}

func (k *overKernel) Add(w *Worker, s *state, b *Batch, chunk int) error {
	n, o := s.places, k.calendar.Over
	values := w.Borrow(b.Rows() * n)
	if err := w.Eval(b.Kernel, chunk, values); err != nil {
		return err
	}
	for layer := b.layers.From; layer < b.layers.To; layer++ {
		for i := b.Samples.From; i < b.Samples.To; i, values = i+1, values[n:] {
			for _, u := range k.uses[k.firstUse[i]:k.firstUse[i+1]] {
				at := (layer*len(k.spans) + u.span) * n
				switch {
				case !o.Adds():
					keepExtreme(o.Statistic, s.values[at:at+n], values[:n])
				case k.direction:
					for p, value := range values[:n] {
						sine, cosine := math.Sincos(stats.Radians(value))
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

func (k *overKernel) finish(_ *Worker, s *state, dst []float32) {
	n := s.places
	for row := range len(dst) / n {
		values := dst[row*n:][:n]
		switch {
		case !k.complete[row%len(k.spans)]:
			small.Fill(values, stats.Missing)
		case !k.calendar.Over.Adds():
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

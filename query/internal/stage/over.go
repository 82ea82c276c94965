package stage

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/internal/small"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
)

// reduceTime is the operator of the key over. A span is missing wherever one of its values is.
func reduceTime(ctx context.Context, _ *request.Request, c *Cube) error {
	if c.Calendar.Over == nil {
		return nil
	}
	c.SharesFields = c.SharesFields || c.Calendar.Over.Rolling
	var columns []*Column
	for _, column := range c.Columns {
		lengths := small.Collect(c.Calendar.ResultTimes, func(m timeline.ResultTime) field.Seconds { return c.Calendar.SpanOf(column.Times, &m) })
		for _, statistic := range column.Times.Statistics {
			made, err := column.overSpans(statistic)
			if err != nil {
				return err
			}
			s := overStage{calendar: c.Calendar, times: column.Times, statistic: statistic, fold: spanFoldOf(statistic, column.Kind)}
			s.whole = column.runningTotal && column.Statistic == statistic && !c.Calendar.Timeline && c.Calendar.Rule.Asked == 0
			made.Stage, _ = s.of(ctx, column.Stage)
			made.Periods, columns = lengths, append(columns, made)
		}
		if len(columns) > MaxColumns {
			return fault.TooLarge.Keyf("over", "the result would have more than the limit of %d columns", MaxColumns)
		}
	}
	c.Columns = columns
	return nil
}

// overSpans describes a statistic of the column. It keeps the column's name unless there are several.
func (o *Column) overSpans(statistic field.Statistic) (*Column, error) {
	made, suffix := *o, string(statistic)
	made.Statistic, made.Static, made.runningTotal, made.actsAs = statistic, false, false, ""
	if statistic != field.Sum && statistic != field.Mean && statistic != timeline.Integral {
		made.leaveVector()
	}
	switch statistic {
	case field.Min, field.Max:
	case field.Sum, field.Mean:
		made.mix()
	case timeline.Integral:
		made.Statistic, made.Units, made.Difference, made.Kind = field.Sum, units.TimesHours(o.spelling()), false, field.Continuous
	case timeline.Hours:
		made.Statistic, made.Units, made.Difference, made.Kind = field.Sum, "h", false, field.Continuous
	case timeline.First, timeline.TimeOfMax, timeline.TimeOfMin:
		made.Statistic, made.Units, made.Difference, made.Kind = "", "h", false, field.Continuous
	default:
		parsed, _ := stats.Parse(suffix)
		made.Statistic, made.Difference, made.Kind, suffix = "", o.Difference || parsed.IsSpread(), field.Continuous, parsed.Suffix()
	}
	if len(o.Times.Statistics) > 1 {
		made.Name += "_" + suffix
	}
	if len(o.Times.Statistics) > 1 || made.Statistic == "" || statistic == timeline.Hours {
		made.LongName = cmp.Or(o.LongName, o.Name) + ", " + suffix
	}
	switch {
	case o.Kind == field.Direction && statistic != field.Mean:
		return nil, fault.Invalid.Keyf("over", "%s is a direction, which has a mean but no %s", o.Name, statistic)
	case (statistic == timeline.First || statistic == timeline.Hours) && o.Units != "1" && o.Kind != field.Category:
		return nil, fault.Invalid.Keyf("over", `%s is a statistic of a condition, such as {"hot": "t2m > 30 degC"}, and %s is none`, statistic, o.Name)
	}
	return &made, nil
}

// labelDates is the operator of the key label.
func labelDates(_ context.Context, r *request.Request, c *Cube) error {
	if r.Label == "" {
		return nil
	}
	if _, err := request.OneOf("label", r.Label, request.DateLabel); err != nil {
		return err
	}
	if c.Calendar.Spans == nil || !c.Calendar.Spans.AreWholeDays() {
		return fault.Invalid.Keyf("label", `gives the date of spans of whole days, so it needs the key over with such, as in over="1d:max"`)
	}
	c.Calendar.Dated = true
	return nil
}

// overStage takes a statistic of the values in each span of time.
type overStage struct {
	input     Stage
	inputCost Cost
	calendar  *timeline.Calendar
	times     *timeline.ColumnTimes
	statistic field.Statistic
	fold      spanFold
	// whole is set if the input is asked for each span as one period. That reads two running totals, and not every step
	// between them.
	whole bool
}

func (s overStage) of(_ context.Context, input Stage) (Stage, error) {
	s.input, s.inputCost = input, CostOf(input)
	return &s, nil
}

func (s *overStage) String() string {
	return fmt.Sprintf("%s over spans of %s", s.statistic, s.calendar.Over.Name)
}

func (s *overStage) Inputs() []Stage { return []Stage{s.input} }

func (s *overStage) Cost(input Cost) Cost {
	widest := s.calendar.Widest()
	return input.Folded(widest, s.fold.stateRows(widest))
}

type overKernel struct {
	*overStage
	folding
	spans []*timeline.ResultTime // nil where a run lacks one
	// uses[firstUse[i]:firstUse[i+1]] are the spans that the input's sample i goes into.
	uses     []use
	firstUse []int
	// counts has the number of values in each span, or 0 if the span is incomplete. widest is the largest count.
	counts []int
	widest int
}

// use is a value's part in a span.
type use struct {
	span int
	// index is the value's position within the span.
	index  int
	weight float64
	// hours is the time from the span's start to the value.
	hours float32
}

func (s *overStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &overKernel{overStage: s, spans: small.Collect(want.Samples, s.calendar.Find), counts: make([]int, len(want.Samples))}
	rows, input := want.rows(), s.input
	if len(s.times.Statistics) > 1 {
		input = sharedStage{input}
	}
	if want.Samples = k.collectContributions(); len(want.Samples) > 0 {
		k.folding, err = j.fold(k, input, s.inputCost, want, rows*s.fold.stateRows(k.widest))
	} else {
		k.folding = folding{accumulator: k, want: want}
	}
	return k, err
}

// sharedStage lets a column's several statistics read it once, where they fit in memory together.
type sharedStage struct{ Stage }

func (s sharedStage) Prepare(j *Job, want Selection) (Kernel, error) { return j.share(s.Stage, want) }

// collectContributions returns the samples that go into the spans, each once, and notes their uses.
func (k *overKernel) collectContributions() (samples []timeline.Sample) {
	type placed struct {
		timeline.Sample
		use
		series int
	}
	var all []placed
	var contributions []timeline.Contribution
	for i, m := range k.spans {
		if m == nil {
			continue
		}
		contributions = k.calendar.Contributions(contributions[:0], k.times, k.statistic, m, k.whole)
		start := m.Valid().Add(-k.calendar.SpanOf(k.times, m))
		for index, p := range contributions {
			all = append(all, placed{p.Sample, use{i, index, p.Weight, float32(field.Seconds(p.Valid() - start).Hours())}, m.Series})
		}
		k.counts[i], k.widest = len(contributions), max(k.widest, len(contributions))
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		return cmp.Or(a.series-b.series, cmp.Compare(a.Valid(), b.Valid()), a.Period.Compare(b.Period))
	})
	k.uses = make([]use, len(all))
	for i, p := range all {
		if i == 0 || p.Sample != all[i-1].Sample {
			samples, k.firstUse = append(samples, p.Sample), append(k.firstUse, i)
		}
		k.uses[i] = p.use
	}
	k.firstUse = append(k.firstUse, len(all))
	return samples
}

// MarkStored marks every span as stored, so that a table shows an incomplete one as null and does not drop its row.
func (k *overKernel) MarkStored(rows []bool) {
	for row := range rows {
		rows[row] = k.spans[row%len(k.spans)] != nil
	}
}

// stateOf returns the part of the state that belongs to one span of one layer.
func (k *overKernel) stateOf(s *state, row int) state {
	values, sums := k.fold.stateSize(k.widest)
	values, sums = values*s.places, sums*s.places
	return state{s.places, s.values[row*values:][:values], s.sums[row*sums:][:sums]}
}

func (k *overKernel) Start(s *state) {
	size := len(k.want.Layers) * len(k.spans) * s.places
	values, sums := k.fold.stateSize(k.widest)
	small.Resize(&s.values, values*size)
	clear(small.Resize(&s.sums, sums*size))
}

func (k *overKernel) Add(w *Worker, s *state, b *Batch, chunk int) error {
	n := s.places
	values := w.Borrow(b.Rows() * n)
	if err := w.Eval(b.Kernel, chunk, values); err != nil {
		return err
	}
	for layer := b.layers.From; layer < b.layers.To; layer++ {
		for i := b.Samples.From; i < b.Samples.To; i, values = i+1, values[n:] {
			for _, u := range k.uses[k.firstUse[i]:k.firstUse[i+1]] {
				k.fold.add(k.stateOf(s, layer*len(k.spans)+u.span), u, values[:n])
			}
		}
	}
	return nil
}

func (k *overKernel) finish(w *Worker, s *state, dst []float32) {
	n := s.places
	for row := 0; row*n < len(dst); row++ {
		if count := k.counts[row%len(k.spans)]; count == 0 {
			small.Fill(dst[row*n:][:n], stats.Missing)
		} else {
			k.fold.finish(w, k.stateOf(s, row), count, dst[row*n:][:n])
		}
	}
}

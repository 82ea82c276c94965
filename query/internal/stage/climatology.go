package stage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
)

// bytesOfGroupedSample is the memory of one sample in a bin, including the slice's spare capacity.
const bytesOfGroupedSample = 48

// takeClimatology is the operator of the key climatology. It leaves out missing values, and times that are not stored.
func takeClimatology(ctx context.Context, r *request.Request, c *Cube) error {
	asked := r.Climatology
	if asked == nil {
		return nil
	}
	if c.Calendar.Timeless {
		return fault.Invalid.Keyf("climatology", "%s is a static field, which has no times", c.Columns[0].Name)
	}
	climate, err := timeline.NewClimate(asked.By, r.Timezone)
	if err != nil {
		return err
	}
	like := climatologyStage{by: climate.By}
	if like.days, err = climate.ParseWindow(asked.Window); err != nil {
		return err
	}
	if like.statistics, err = climatologyStatistics(asked, len(c.Columns)); err != nil {
		return err
	}
	if err := admission.Charge(ctx, len(c.Columns)*len(c.Calendar.ResultTimes)*bytesOfGroupedSample); err != nil {
		return err
	}
	stages, groups := make([]*climatologyStage, len(c.Columns)), []field.Time{}
	for i, column := range c.Columns {
		if stages[i], err = like.group(column, c.Calendar, climate); err != nil {
			return err
		}
		groups = slices.AppendSeq(groups, maps.Keys(stages[i].bins))
	}
	groups = small.Distinct(groups)
	var columns []*Column
	for i, column := range c.Columns {
		columns = append(columns, stages[i].columns(column, groups)...)
	}
	c.Columns, c.Calendar, c.Analysis, c.SharesFields = columns, climate.GroupedCalendar(groups), true, c.SharesFields || like.days > 0
	return nil
}

func climatologyStatistics(asked *request.Climatology, columns int) ([]stats.Statistic, error) {
	if asked.Statistics == nil {
		return parseEach("climatology", []string{"mean"}, columns)
	}
	return parseEach("climatology", asked.Statistics, columns)
}

// climatologyStage makes all the statistics of a column together. Its kernel gives the rows of each in turn.
type climatologyStage struct {
	by         []string
	statistics []stats.Statistic
	// days is half the window: with 7, the 7 days before and after each day of the year count for it too.
	days int

	input     Stage
	inputCost Cost
	direction bool
	// bins has the samples of each group, such as each day of the year, and widest is the size of the largest bin.
	bins   map[field.Time][]timeline.Sample
	widest int
	// gathers is set if all values must be held, as for a quantile. A mean or a count needs only running sums.
	gathers bool
}

// group sorts a column's samples into bins.
func (s climatologyStage) group(column *Column, cal *timeline.Calendar, climate *timeline.Climate) (*climatologyStage, error) {
	s.input, s.inputCost, s.direction = column.Stage, CostOf(column.Stage), column.Kind == field.Direction
	if _, err := stats.NewEnsemble(s.statistics, 1, 1, s.direction); err != nil {
		return nil, fault.Invalid.Keyf("climatology", "%s: %s", column.Name, strings.TrimPrefix(err.Error(), "ensemble: "))
	}
	s.gathers = s.direction || slices.ContainsFunc(s.statistics, func(of stats.Statistic) bool { return of.Suffix() != "mean" && of.Suffix() != "count" })
	s.bins = map[field.Time][]timeline.Sample{}
	first := timeline.Absent
	for i := range cal.ResultTimes {
		at := timeline.Sample{StoredTime: cal.ResultTimes[i].StoredTime, Period: column.Periods[cal.ResultTimes[i].Number]}
		if at.Period == timeline.Absent {
			continue
		}
		if first == timeline.Absent {
			first = at.Period
		}
		if err := timeline.CheckAlike(column.Name, first, at.Period); err != nil {
			return nil, err
		}
		bin := climate.GroupOf(at.Valid(), at.Period)
		s.bins[bin] = append(s.bins[bin], at)
		s.widest = max(s.widest, len(s.bins[bin]))
	}
	return &s, nil
}

// columns describes the statistics of a column. It keeps its name unless there are several.
func (s *climatologyStage) columns(of *Column, groups []field.Time) (columns []*Column) {
	periods := small.Collect(groups, func(group field.Time) field.Seconds {
		switch bin := s.bins[group]; {
		case bin == nil:
			return timeline.Absent
		case bin[0].Period > field.Day-2*field.Hour && (bin[0].Period+field.Hour)%field.Day <= 2*field.Hour:
			return (bin[0].Period + field.Hour) / field.Day * field.Day // the clocks change on another day each year
		default:
			return bin[0].Period
		}
	})
	for i, statistic := range s.statistics {
		made := of.acrossMembers(statistic, &statisticStage{s, s.statistics, i})
		if made.Periods, made.HasMembers, made.Static = periods, of.HasMembers, false; len(s.statistics) == 1 {
			made.Name = of.Name
		}
		columns = append(columns, made)
	}
	return columns
}

func (s *climatologyStage) String() string {
	text := listStatistics(s.statistics) + " by " + cmp.Or(strings.Join(s.by, " and "), "nothing")
	if s.days > 0 {
		text += fmt.Sprintf(", in windows of %d days", 2*s.days+1)
	}
	return text
}

func (s *climatologyStage) Inputs() []Stage { return []Stage{s.input} }

// stateOfBin is the size of a bin's float64 sums and counts, in rows of float32.
const stateOfBin = 4

func (s *climatologyStage) Cost(input Cost) Cost {
	all := s.widest * (2*s.days + 1)
	if s.gathers {
		return input.Folded(all, all*min(2, s.days+1)+len(s.statistics))
	}
	// Neighbouring groups share all but one of their bins.
	return input.Folded(all, stateOfBin+len(s.statistics))
}

type climatologyKernel struct {
	*climatologyStage
	folding
	// windows lists, for each wanted group, the bins in its window. starts has each bin's first row among the gathered values.
	windows [][]int
	starts  []int
	// slots has the bin of each of the input's samples, and its row among all bins.
	slots []slot
}

type slot struct{ bin, row int }

func (s *climatologyStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	type placed struct {
		timeline.Sample
		slot
	}
	k := &climatologyKernel{climatologyStage: s, windows: make([][]int, len(want.Samples)), starts: []int{0}}
	var all []placed
	numbers := map[field.Time]int{}
	for i, group := range want.Samples {
		for _, bin := range timeline.Around(group.Valid(), s.days) {
			if group.Period == timeline.Absent || s.bins[bin] == nil {
				continue
			}
			if _, known := numbers[bin]; !known {
				numbers[bin] = len(numbers)
				for _, at := range s.bins[bin] {
					all = append(all, placed{at, slot{numbers[bin], len(all)}})
				}
				k.starts = append(k.starts, len(all))
			}
			k.windows[i] = append(k.windows[i], numbers[bin])
		}
	}
	// Samples are read by run and lead, as the catalogue has them. That also fixes the order in which each bin is summed.
	slices.SortFunc(all, func(a, b placed) int { return cmp.Or(cmp.Compare(a.Run, b.Run), a.Lead.Compare(b.Lead)) })
	k.slots = small.Collect(all, func(p placed) slot { return p.slot })
	stateRows := stateOfBin * len(numbers)
	if s.gathers {
		stateRows = len(all)
	}
	if want.Samples = small.Collect(all, func(p placed) timeline.Sample { return p.Sample }); len(all) > 0 {
		k.folding, err = j.fold(k, s.input, s.inputCost, want, len(want.Layers)*stateRows)
	} else {
		k.folding = folding{accumulator: k, want: want}
	}
	return k, err
}

func (k *climatologyKernel) MarkStored(rows []bool) {
	for row := range rows {
		rows[row] = k.windows[row%len(k.windows)] != nil
	}
}

func (k *climatologyKernel) Start(s *state) {
	if size := len(k.want.Layers) * s.places; k.gathers {
		small.Resize(&s.values, len(k.slots)*size)
	} else {
		clear(small.Resize(&s.sums, 2*(len(k.starts)-1)*size))
	}
}

func (k *climatologyKernel) totals(s *state, layer, bin int) (sums, counts []float64) {
	both := s.sums[(layer*(len(k.starts)-1)+bin)*2*s.places:]
	return both[:s.places], both[s.places:][:s.places]
}

func (k *climatologyKernel) Add(w *Worker, s *state, b *Batch, chunk int) error {
	n := s.places
	values := w.Borrow(b.Rows() * n)
	if err := w.Eval(b.Kernel, chunk, values); err != nil {
		return err
	}
	for layer := b.layers.From; layer < b.layers.To; layer++ {
		for slots := k.slots[b.Samples.From:b.Samples.To]; len(slots) > 0; {
			first, rows := slots[0], 1
			for rows < len(slots) && slots[rows] == (slot{first.bin, first.row + rows}) {
				rows++
			}
			if k.gathers {
				copy(s.values[(layer*len(k.slots)+first.row)*n:], values[:rows*n])
			} else {
				sums, counts := k.totals(s, layer, first.bin)
				stats.AddPresent(sums, counts, values[:rows*n])
			}
			slots, values = slots[rows:], values[rows*n:]
		}
	}
	return nil
}

func (k *climatologyKernel) finish(w *Worker, s *state, dst []float32) {
	n, size, results := s.places, len(dst)/len(k.statistics), small.Resize(&w.operands, len(k.statistics))
	for row := 0; row*n < size; row++ {
		for i := range results {
			results[i] = dst[i*size+row*n:][:n]
		}
		switch layer, window := row/len(k.windows), k.windows[row%len(k.windows)]; {
		case window == nil:
			for _, result := range results {
				small.Fill(result, stats.Missing)
			}
		case k.gathers:
			k.reduceGathered(w, s, layer, window, results)
		default:
			k.divideSums(w, s, layer, window, results)
		}
	}
}

func (k *climatologyKernel) divideSums(w *Worker, s *state, layer int, window []int, results [][]float32) {
	sums, counts := k.totals(s, layer, window[0])
	if len(window) > 1 {
		both := small.Resize(&w.factors, 2*s.places)
		clear(both)
		sums, counts = both[:s.places], both[s.places:]
		for _, bin := range window {
			ownSums, ownCounts := k.totals(s, layer, bin)
			for p := range sums {
				sums[p], counts[p] = sums[p]+ownSums[p], counts[p]+ownCounts[p]
			}
		}
	}
	for i, result := range results {
		if !k.statistics[i].KeepsUnits() {
			for p, count := range counts {
				result[p] = float32(count)
			}
			continue
		}
		for p, count := range counts {
			if result[p] = float32(sums[p] / count); count == 0 {
				result[p] = stats.Missing
			}
		}
	}
}

// reduceGathered treats a window's values as the members of an ensemble. Reduce may overwrite them, so they are copied
// first if windows overlap.
func (k *climatologyKernel) reduceGathered(w *Worker, s *state, layer int, window []int, results [][]float32) {
	n := s.places
	rowsOf := func(bin int) []float32 { return s.values[layer*len(k.slots)*n:][k.starts[bin]*n : k.starts[bin+1]*n] }
	values := rowsOf(window[0])
	if k.days > 0 {
		defer func(borrowed int) { w.borrowed = borrowed }(w.borrowed)
		values = w.Borrow(k.widest * len(window) * n)[:0]
		for _, bin := range window {
			values = append(values, rowsOf(bin)...)
		}
	}
	reducer, _ := stats.NewEnsemble(k.statistics, len(values)/n, 1, k.direction) // group has checked these statistics
	reducer.Reduce(&w.statistics, values, n, results)
}

package query

import (
	"cmp"
	"context"
	"math"
	"slices"

	"isotach/field"
)

// rhythm knows the times at which a column has instants in a series, and where some are missing.
type rhythm struct {
	series int
	ticks  []tick
	// selected is those of the ticks that the request reads.
	selected interval
	// steps[i] is the time that tick i stands for: the usual step that leads to it.
	steps []field.Seconds
	// holes[i] counts the intervals before tick i in which times are missing.
	holes []int32
	// backtest is set if each time has a cutoff of its own.
	backtest bool
}

// newRhythm tells a hole from a change of step: a hole is longer than the steps both before and after it.
func newRhythm(c *column, cal *calendar, index int) *rhythm {
	var around surroundings
	if c.around != nil {
		around = c.around[index]
	}
	r := &rhythm{series: index, ticks: slices.Clone(around[0]), backtest: cal.backtest}
	for i := cal.series[index].first; i < cal.series[index].end; i++ {
		if c.periods[i] != absent {
			r.ticks = append(r.ticks, cal.ticks[i])
		}
	}
	r.selected, r.ticks = interval{len(around[0]), len(r.ticks)}, append(r.ticks, around[1]...)
	n := len(r.ticks)
	r.steps, r.holes = make([]field.Seconds, n), make([]int32, n)
	const none = field.Seconds(math.MaxInt64)
	later := make([]field.Seconds, n) // the shortest interval after each
	for i, shortest := n-1, none; i > 0; i-- {
		later[i] = shortest
		shortest = min(shortest, r.interval(i))
	}
	for i, earlier := 1, none; i < n; i++ {
		usual := max(earlier, later[i])
		// The first and the last interval have one side, on which the step may have changed further off.
		switch {
		case n == 2:
		case i == 1:
			usual = r.interval(2)
		case i == n-1:
			usual = r.steps[i-1]
		}
		r.steps[i], r.holes[i] = r.interval(i), r.holes[i-1]
		// Months and radar scans vary a little in length.
		if usual != none && 2*r.steps[i] >= 3*usual {
			r.steps[i] = usual
			r.holes[i]++
		}
		earlier = min(earlier, r.interval(i))
	}
	if n > 1 {
		r.steps[0] = r.steps[1]
	}
	return r
}

func (r *rhythm) interval(i int) field.Seconds {
	return field.Seconds(r.ticks[i].valid() - r.ticks[i-1].valid())
}

func (r *rhythm) pieces(pieces []piece, start, end field.Time, o *over) []piece {
	compare := func(k tick, t field.Time) int { return cmp.Compare(k.valid(), t) }
	first, _ := slices.BinarySearchFunc(r.ticks, start+1, compare)
	after, _ := slices.BinarySearchFunc(r.ticks, end+1, compare)
	if last := after - 1; first > last || first < r.selected.from || after > r.selected.to || r.holes[last] != r.holes[first] ||
		r.ticks[first].valid().Add(-r.steps[first]) > start ||
		r.ticks[last].valid().Add(r.steps[min(after, len(r.steps)-1)]) <= end {
		return pieces
	}
	length, count := field.Seconds(end-start), after-first
	even := !slices.ContainsFunc(r.steps[first:after], func(step field.Seconds) bool { return step*field.Seconds(count) != length })
	if !even && (o.statistic == field.Mean || o.statistic == integral) {
		return r.trapezoids(pieces, interval{first, after}, start, end, o)
	}
	for i := first; i < after; i++ {
		pieces = append(pieces, piece{sample{tick: r.ticks[i]}, o.weight(1/float64(count), length), r.steps[i]})
	}
	return pieces
}

// trapezoids weighs instants so that they give the mean, over exactly the span, of straight lines between them.
// That takes the instants on either side of those inside it.
func (r *rhythm) trapezoids(pieces []piece, inside interval, start, end field.Time, o *over) []piece {
	first, last := inside.from-1, inside.to-1
	if r.ticks[last].valid() < end {
		last++
	}
	if first < 0 || last == len(r.ticks) || r.holes[last] != r.holes[first] {
		return pieces
	}
	length, carried := field.Seconds(end-start), 0.0
	for i := first; i <= last; i++ {
		at, share := r.ticks[i], carried
		if i < last {
			from, to := max(start, at.valid()), min(end, r.ticks[i+1].valid())
			middle := (float64(from-at.valid()) + float64(to-at.valid())) / 2 / float64(r.interval(i+1))
			carried = float64(middle * float64(to-from))
			share += float64(to-from) - carried
		}
		if i == inside.to && r.backtest {
			// The next time may come from a run that was not known yet.
			at = tick{r.ticks[i-1].run, field.Seconds(at.valid() - r.ticks[i-1].run)}
		}
		pieces = append(pieces, piece{sample{tick: at}, o.weight(share/float64(length), length), r.steps[i]})
	}
	return pieces
}

// surroundings are a column's stored instants before and after a series. They show what the step is at its ends.
type surroundings [2][]tick

// surround looks past the ends of the ranges that cut the series. Times that are named make a rhythm of their own.
func (c *calendar) surround(ctx context.Context, t *ticker) error {
	ranged := t.leads.form == between || t.times.form == between
	named := t.leads.names() || t.times.names()
	if t.view.Analysis() {
		ranged, named = t.times.form == between || t.runs.form == between, t.scattered()
	}
	if !ranged || named || !slices.ContainsFunc(t.columns, func(c *column) bool { return !c.spanned() }) {
		return nil
	}
	for _, column := range t.columns {
		column.around = make([]surroundings, len(c.series))
	}
	for index, s := range c.series {
		if s.first == s.end {
			continue
		}
		edges := [2]tick{c.ticks[s.first], c.ticks[s.end-1]}
		first, last := edges[0].valid(), edges[1].valid()
		sides := [2][2]field.Time{{field.MinTime, first - 1}, {last + 1, field.MaxTime}}
		if t.view.Analysis() {
			sides[0][0], sides[1][1] = first.Add(-2*c.over.length), last.Add(2*c.over.length)
		}
		for side, ends := range sides {
			if err := t.noteInstants(ctx, edges[side], ends[0], ends[1], index, side); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteInstants adds to one side of a series the times in a range at which each column has an instant. In a forecast,
// they are those of the run at that edge.
func (t *ticker) noteInstants(ctx context.Context, edge tick, from, to field.Time, series, side int) (err error) {
	if t.view.Analysis() {
		_, err = t.loadAnalysis(ctx, from, to)
	} else {
		err = t.loadRun(ctx, edge.run, edge.valid())
	}
	if err != nil {
		return err
	}
	for _, end := range t.storedEnds(from, to) {
		at := t.view.tickAt(edge.run, end)
		for _, c := range t.columns {
			if !c.spanned() && c.periodAt(t.tracksOf(c), end, t.rule) != absent {
				c.around[series][side] = append(c.around[series][side], at)
			}
		}
	}
	return nil
}

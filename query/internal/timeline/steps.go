package timeline

import (
	"cmp"
	"context"
	"math"
	"slices"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/request"
)

// stepPattern lists a column's stored instants in one series, to tell a missing step from a change of step length.
type stepPattern struct {
	series      int
	storedTimes []StoredTime
	// selected is the range of storedTimes that the request reads. The others are its surroundings.
	selected small.Interval
	// steps[i] is the time that stored time i stands for: the usual step that leads to it.
	steps []field.Seconds
	// holes[i] counts the intervals before stored time i in which times are missing.
	holes []int32
	// backtest is set if as_of is relative, so that each valid time has its own cutoff.
	backtest bool
}

// newStepPattern tells a hole from a change of step: a hole is longer than the steps both before and after it.
func newStepPattern(c *ColumnTimes, cal *Calendar, index int) *stepPattern {
	var around surroundings
	if c.around != nil {
		around = c.around[index]
	}
	r := &stepPattern{series: index, storedTimes: slices.Clone(around[0]), backtest: cal.backtest}
	for i := cal.Series[index].First; i < cal.Series[index].end; i++ {
		if c.Periods[i] != Absent {
			r.storedTimes = append(r.storedTimes, cal.StoredTimes[i])
		}
	}
	r.selected, r.storedTimes = small.Interval{From: len(around[0]), To: len(r.storedTimes)}, append(r.storedTimes, around[1]...)
	n := len(r.storedTimes)
	r.steps, r.holes = make([]field.Seconds, n), make([]int32, n)
	const none = field.Seconds(math.MaxInt64)
	later := make([]field.Seconds, n) // the shortest interval after each
	for i, shortest := n-1, none; i > 0; i-- {
		later[i] = shortest
		shortest = min(shortest, r.interval(i))
	}
	for i, earlier := 1, none; i < n; i++ {
		usual := max(earlier, later[i])
		// The first and the last interval are compared only with their one neighbour, as the step may change further off.
		switch {
		case n == 2:
		case i == 1:
			usual = r.interval(2)
		case i == n-1:
			usual = r.steps[i-1]
		}
		r.steps[i], r.holes[i] = r.interval(i), r.holes[i-1]
		if usual != none && isMuchLonger(r.steps[i], usual) {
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

// isMuchLonger reports whether an interval is at least 1.5 usual steps. Months and radar scans vary by less than that.
func isMuchLonger(interval, usual field.Seconds) bool { return 2*interval >= 3*usual }

func (r *stepPattern) interval(i int) field.Seconds {
	return field.Seconds(r.storedTimes[i].Valid() - r.storedTimes[i-1].Valid())
}

func (r *stepPattern) contributions(contributions []Contribution, start, end field.Time, statistic field.Statistic) []Contribution {
	compare := func(k StoredTime, t field.Time) int { return cmp.Compare(k.Valid(), t) }
	first, _ := slices.BinarySearchFunc(r.storedTimes, start+1, compare)
	after, _ := slices.BinarySearchFunc(r.storedTimes, end+1, compare)
	if last := after - 1; first > last || first < r.selected.From || after > r.selected.To || r.holes[last] != r.holes[first] ||
		r.storedTimes[first].Valid().Add(-r.steps[first]) > start ||
		r.storedTimes[last].Valid().Add(r.steps[min(after, len(r.steps)-1)]) <= end {
		return contributions
	}
	length, count := field.Seconds(end-start), after-first
	even := !slices.ContainsFunc(r.steps[first:after], func(step field.Seconds) bool { return step*field.Seconds(count) != length })
	if !even && averages(statistic) {
		return r.trapezoids(contributions, small.Interval{From: first, To: after}, start, end, statistic)
	}
	for i := first; i < after; i++ {
		contributions = append(contributions, Contribution{Sample{StoredTime: r.storedTimes[i]}, weight(statistic, 1/float64(count), length), r.steps[i]})
	}
	return contributions
}

// all returns the contributions for over="all". Unlike other spans, that one includes its first instant.
func (r *stepPattern) all(contributions []Contribution, end field.Time, statistic field.Statistic) []Contribution {
	first, after := r.selected.From, r.selected.To
	if first == after || r.storedTimes[after-1].Valid() != end || r.holes[after-1] != r.holes[first] {
		return contributions
	}
	if steps := r.steps[first+1 : after]; statistic == field.Mean && len(steps) > 0 && slices.Min(steps) != slices.Max(steps) {
		return r.trapezoids(contributions, small.Interval{From: first + 1, To: after}, r.storedTimes[first].Valid(), end, statistic)
	}
	for i := first; i < after; i++ {
		step := r.steps[min(max(i, first+1), after-1)]
		contributions = append(contributions, Contribution{Sample{StoredTime: r.storedTimes[i]}, weight(statistic, 1/float64(after-first), 0), step})
	}
	return contributions
}

// trapezoids weighs unevenly spaced instants by the trapezoid rule, to give the mean over exactly the span. That also
// needs the nearest instant on either side of the span.
func (r *stepPattern) trapezoids(contributions []Contribution, inside small.Interval, start, end field.Time, statistic field.Statistic) []Contribution {
	first, last := inside.From-1, inside.To-1
	if r.storedTimes[last].Valid() < end {
		last++
	}
	if first < 0 || last == len(r.storedTimes) || r.holes[last] != r.holes[first] {
		return contributions
	}
	length, carried := field.Seconds(end-start), 0.0
	for i := first; i <= last; i++ {
		at, share := r.storedTimes[i], carried
		if i < last {
			from, to := max(start, at.Valid()), min(end, r.storedTimes[i+1].Valid())
			middle := (float64(from-at.Valid()) + float64(to-at.Valid())) / 2 / float64(r.interval(i+1))
			carried = float64(middle * float64(to-from))
			share += float64(to-from) - carried
		}
		if i == inside.To && r.backtest {
			// The next time may come from a run that was not known yet.
			at = StoredTime{r.storedTimes[i-1].Run, field.Seconds(at.Valid() - r.storedTimes[i-1].Run)}
		}
		contributions = append(contributions, Contribution{Sample{StoredTime: at}, weight(statistic, share/float64(length), length), r.steps[i]})
	}
	return contributions
}

// surroundings are a column's stored instants before and after a series. They show what the step is at its ends.
type surroundings [2][]StoredTime

// surround finds the stored instants just outside a selected range, which show the step at its ends. It does nothing if
// the request lists its times, as the list alone then sets the step.
func (c *Calendar) surround(ctx context.Context, t *TimeFinder) error {
	ranged := t.leads.Form == request.ValueRange || t.times.Form == request.ValueRange
	named := t.leads.Names() || t.times.Names()
	if t.view.Analysis() {
		ranged, named = t.times.Form == request.ValueRange || t.runs.Form == request.ValueRange, t.scattered()
	}
	if !ranged || named || t.view.Climate != nil || !slices.ContainsFunc(t.Columns, func(c *ColumnTimes) bool { return !c.Spanned() }) {
		return nil
	}
	for _, column := range t.Columns {
		column.around = make([]surroundings, len(c.Series))
	}
	for index, s := range c.Series {
		if s.First == s.end {
			continue
		}
		edges := [2]StoredTime{c.StoredTimes[s.First], c.StoredTimes[s.end-1]}
		first, last := edges[0].Valid(), edges[1].Valid()
		sides := [2][2]field.Time{{field.MinTime, first - 1}, {last + 1, field.MaxTime}}
		if t.view.Analysis() {
			sides[0][0], sides[1][1] = first.Add(-2*c.Over.Length), last.Add(2*c.Over.Length)
		}
		for side, ends := range sides {
			if err := t.noteInstants(ctx, edges[side], ends[0], ends[1], index, side); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteInstants adds each column's stored instants in a range to the surroundings of a series: before it for side 0, and
// after it for side 1. In a forecast, they come from the run at that edge.
func (t *TimeFinder) noteInstants(ctx context.Context, edge StoredTime, from, to field.Time, series, side int) (err error) {
	if t.view.Analysis() {
		_, err = t.loadAnalysis(ctx, from, to)
	} else {
		err = t.loadRun(ctx, edge.Run, edge.Valid())
	}
	if err != nil {
		return err
	}
	for _, end := range t.storedEnds(from, to) {
		at := t.view.StoredTimeAt(edge.Run, end)
		for _, c := range t.Columns {
			if !c.Spanned() && c.periodAt(t.tracksOf(c), end, t.Rule) != Absent {
				c.around[series][side] = append(c.around[series][side], at)
			}
		}
	}
	return nil
}

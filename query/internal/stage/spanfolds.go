package stage

import (
	"math"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/timeline"
	"isotach/query/stats"
)

// spanFold works out one statistic of one span, from rows of values that come in order of time.
type spanFold struct {
	// sums and values are the numbers of rows in the state. Sums start at 0, and values start undefined. If gathers is
	// set, the state instead has a row of values for each time in the span.
	sums, values int
	gathers      bool
	add          func(s state, u use, values []float32)
	finish       func(w *Worker, s state, count int, dst []float32)
}

func (f *spanFold) stateSize(widest int) (values, sums int) {
	if f.gathers {
		return widest, 0
	}
	return f.values, f.sums
}

// stateRows counts in rows of float32.
func (f *spanFold) stateRows(widest int) int {
	values, sums := f.stateSize(widest)
	return max(2, values+2*sums)
}

func spanFoldOf(statistic field.Statistic, kind field.Kind) spanFold {
	if kind == field.Direction {
		return spanFold{sums: 2, add: addDirections, finish: finishDirections}
	}
	switch statistic {
	case field.Sum, field.Mean, timeline.Integral:
		return spanFold{sums: 1, add: func(s state, u use, values []float32) { stats.AddScaled(s.sums, values, u.weight) }, finish: finishSums}
	case timeline.Hours:
		return spanFold{sums: 1, add: addHours, finish: finishSums}
	case field.Min, field.Max:
		return extremeFold(statistic)
	case timeline.TimeOfMax:
		return timeFold(func(value float32) float32 { return value }, float32(math.NaN()))
	case timeline.TimeOfMin:
		return timeFold(func(value float32) float32 { return -value }, float32(math.NaN()))
	case timeline.First:
		return timeFold(holds, 0)
	}
	parsed, _ := stats.Parse(string(statistic))
	return gatheringFold(parsed)
}

func finishSums(_ *Worker, s state, _ int, dst []float32) {
	for p, sum := range s.sums {
		dst[p] = float32(sum)
	}
}

// holds is 1 for any value but 0, unless that is missing.
func holds(value float32) float32 {
	if value > 0 || value < 0 {
		return 1
	}
	return value
}

func addHours(s state, u use, values []float32) {
	for p, value := range values {
		s.sums[p] += float64(u.weight * float64(holds(value)))
	}
}

func addDirections(s state, u use, values []float32) {
	for p, value := range values {
		sine, cosine := math.Sincos(stats.Radians(value))
		s.sums[p] += float64(u.weight * sine)
		s.sums[s.places+p] += float64(u.weight * cosine)
	}
}

func finishDirections(_ *Worker, s state, _ int, dst []float32) {
	for p := range dst {
		dst[p] = stats.MeanBearing(s.sums[p], s.sums[s.places+p], 1)
	}
}

func extremeFold(statistic field.Statistic) spanFold {
	return spanFold{
		values: 1,
		add: func(s state, u use, values []float32) {
			if u.index == 0 {
				copy(s.values, values)
			}
			keepExtreme(statistic, s.values, values)
		},
		finish: func(_ *Worker, s state, _ int, dst []float32) { copy(dst, s.values) },
	}
}

// timeFold finds the first time at which rank(value) is highest. The result is missing if that highest rank equals
// never, as for a condition that holds at no time.
func timeFold(rank func(float32) float32, never float32) spanFold {
	return spanFold{
		values: 2,
		add: func(s state, u use, values []float32) {
			best, hours := s.values[:s.places], s.values[s.places:]
			for p, value := range values {
				if own := rank(value); u.index == 0 || own > best[p] || stats.IsMissing(own) {
					best[p], hours[p] = own, u.hours
				}
			}
		},
		finish: func(_ *Worker, s state, _ int, dst []float32) {
			for p, best := range s.values[:s.places] {
				if dst[p] = s.values[s.places+p]; best == never || stats.IsMissing(best) {
					dst[p] = stats.Missing
				}
			}
		},
	}
}

// gatheringFold treats a span's values as the members of an ensemble.
func gatheringFold(statistic stats.Statistic) spanFold {
	statistics := []stats.Statistic{statistic}
	return spanFold{
		gathers: true,
		add:     func(s state, u use, values []float32) { copy(s.values[u.index*s.places:], values) },
		finish: func(w *Worker, s state, count int, dst []float32) {
			reducer, _ := stats.NewEnsemble(statistics, count, 0, false) // planning has checked the statistic
			small.Resize(&w.operands, 1)[0] = dst
			reducer.Reduce(&w.statistics, s.values, s.places, w.operands)
		},
	}
}

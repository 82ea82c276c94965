package stats

import "slices"

// segment is the weights of some consecutive cells. The vector kernel knows its layout.
type segment struct {
	weights [sumLanes]float32
	cell    int32
}

// Weights are those of an area's cells, cut into the stretches that have any.
type Weights struct {
	segments []segment
	cells    int
	// Total is the sum of the weights.
	Total float64
}

// NewWeights takes the weights of the cells from index first on, for rows of length cells. It reports false if the rows
// are shorter than one segment.
func NewWeights(weights []float32, first, cells int) (w Weights, ok bool) {
	if cells < sumLanes {
		return w, false
	}
	var room [64]segment
	segments := room[:0]
	for i, weight := range weights[:min(len(weights), cells-first)] {
		if !counts(0, weight) {
			continue
		}
		cell := int32(first + i)
		if len(segments) == 0 || cell >= segments[len(segments)-1].cell+sumLanes {
			segments = append(segments, segment{cell: min(cell, int32(cells-sumLanes))})
		}
		last := &segments[len(segments)-1]
		last.weights[cell-last.cell], w.Total = weight, w.Total+float64(weight)
	}
	w.segments, w.cells = slices.Clone(segments), cells
	return w, true
}

// Bytes is the memory that they take.
func (w *Weights) Bytes() int { return len(w.segments) * (4*sumLanes + 4) }

// Sums sets sums[row] to the weighted sum of that row of values. A sum is NaN if any value in a segment is, even one
// with weight 0 just beside the area. The caller then falls back on WeightedSum.
func (w *Weights) Sums(sums []float64, values []float32) {
	_ = values[:len(values):len(values)][:len(sums)*w.cells]
	// The last four rows may overlap those before them.
	if last := len(sums) - 4; last >= 0 && segmentSumsVector(sums[:(last+3)&^3], values, w.cells, w.segments) {
		segmentSumsVector(sums[last:], values[last*w.cells:], w.cells, w.segments)
		return
	}
	for row := range sums {
		var lanes [sumLanes]float64
		for i := range w.segments {
			s := &w.segments[i]
			for lane, value := range (*[sumLanes]float32)(values[row*w.cells+int(s.cell):]) {
				lanes[lane] += float64(value) * float64(s.weights[lane]) // an exact product: fusing changes nothing
			}
		}
		sums[row] = addLanes(&lanes)
	}
}

package query

import (
	"math"

	"isotach/field"
	"isotach/query/stats"
)

// total gathers one slot's values in one area or group.
type total struct {
	sum, cosines, weight float64
	seen, lacking        bool
}

// reducePass reduces a pass's slots over each area or group. It takes the chunks in order, on one
// thread, so the sums do not depend on how the work is shared.
func (w *worker) reducePass(j *job, p *pass) error {
	places := j.slab.places.len()
	totals := resize(&w.totals, p.slots()*places)
	clear(totals)
	for i := range p.sampling().count(j.slab.bands) {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		c := p.sampling().chunk(i, j.slab.bands, nil)
		values, err := w.derive(j, p, i, c)
		if err != nil {
			return err
		}
		w.addShares(j, totals, values, p.slots(), c)
	}
	reduced := j.reduced[j.firstSlot(p)*places:]
	areas, _ := j.space.(*areaSpace)
	groups := areas == nil
	means := j.reduce == reduceMean && !groups && j.column.kind != field.Direction
	for place := range places {
		if !groups && areas.lacksCoverage(p.sampling(), place) {
			clear(totals[place*p.slots():][:p.slots()])
		}
		for slot := range p.slots() {
			if t := &totals[place*p.slots()+slot]; means && t.weight != 0 {
				reduced[slot*places+place] = float32(t.sum / t.weight)
			} else {
				reduced[slot*places+place] = t.result(j, groups)
			}
		}
	}
	if j.pending.Add(-1) > 0 {
		return nil
	}
	values := j.reduced
	if j.calendar.over != nil {
		kept := &resize(&w.states, 1)[0]
		kept.reset(j, places)
		kept.fold(j, interval{0, j.layers()}, interval{0, len(j.samples)}, values, places)
		values = kept.result(j, places)
	}
	w.conclude(j, values, places, &destination{width: places, height: 1, pitch: places})
	return nil
}

// addShares adds rows of a chunk's values to totals, which are places by rows.
func (w *worker) addShares(j *job, totals []total, values []float32, rows int, c *chunk) {
	n := c.values()
	var cosines []float32
	if j.column.kind == field.Direction {
		cosines = resize(&w.vectors, len(values))
		for i, value := range values {
			sine, cosine := math.Sincos(radians(value))
			values[i], cosines[i] = float32(sine), float32(cosine)
		}
	}
	extremes := j.reduce == reduceMin || j.reduce == reduceMax
	for i := range c.shares {
		s := &c.shares[i]
		own := totals[s.place*rows:][:rows]
		var sums []float64
		if s.isCut && !extremes && cosines == nil {
			sums = resize(&w.factors, rows)
			s.cut.Sums(sums, values)
		}
		for row := range own {
			if sums != nil && !math.IsNaN(sums[row]) {
				own[row].add(sums[row], s.cut.Total)
				continue
			}
			t, cells := &own[row], values[row*n+s.first:][:len(s.weights)]
			for k := 0; c.stencils != nil && k < len(cells); k++ {
				t.lacking = t.lacking || isMissing(cells[k]) && s.weights[k] != 0
			}
			if extremes {
				t.addExtreme(j.reduce, cells, s.weights)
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

func (t *total) addExtreme(reduce string, values, weights []float32) {
	least, greatest := stats.Extremes(values, weights)
	if isMissing(least) {
		return
	}
	if extreme := float64(greatest); reduce == reduceMax && (!t.seen || extreme > t.sum) {
		t.sum = extreme
	}
	if extreme := float64(least); reduce == reduceMin && (!t.seen || extreme < t.sum) {
		t.sum = extreme
	}
	t.seen = true
}

// result leaves out an area's missing cells, but a group that lacks a point would be another group.
func (t *total) result(j *job, group bool) float32 {
	switch {
	case group && !t.lacking && j.reduce == reduceSum:
		return float32(t.sum)
	case !t.seen || group && t.lacking || j.reduce == reduceMean && t.weight == 0:
		return missing
	case j.column.kind == field.Direction:
		return stats.Bearing(t.sum, t.cosines)
	case j.reduce == reduceMean:
		return float32(t.sum / t.weight)
	}
	return float32(t.sum)
}

package query

import (
	"math"

	"isotach/field"
	"isotach/query/stats"
)

// total gathers one slot's values in one area or group.
type total struct {
	sum, cosines, weight float64
	seen, spoilt         bool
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
		for slot := range p.slots() {
			w.addShares(j, totals[slot*places:], values[slot*c.values():][:c.values()], c)
		}
	}
	reduced := j.reduced[j.firstSlot(p)*places:]
	for i := range totals {
		reduced[i] = totals[i].result(j)
	}
	if j.pending.Add(-1) > 0 {
		return nil
	}
	values := j.reduced
	if j.calendar.over != nil {
		var kept state
		kept.reset(j, places)
		kept.fold(j, interval{0, j.layers()}, interval{0, len(j.samples)}, values, places)
		values = kept.result(j, places)
	}
	w.conclude(j, values, places, &destination{width: places, pitch: places})
	return nil
}

func (w *worker) addShares(j *job, totals []total, values []float32, c *chunk) {
	var cosines []float32
	if j.column.kind == field.Direction {
		cosines = resize(&w.vectors, len(values))
		for i, value := range values {
			sine, cosine := math.Sincos(radians(value))
			values[i], cosines[i] = float32(sine), float32(cosine)
		}
	}
	for i := range c.shares {
		s := &c.shares[i]
		t, own := &totals[s.place], values[s.first:s.first+len(s.weights)]
		// An area leaves out its missing cells, but a group that lacks a point would be another group.
		for k := 0; c.stencils != nil && k < len(own); k++ {
			t.spoilt = t.spoilt || isMissing(own[k]) && s.weights[k] != 0
		}
		if j.reduce == reduceMin || j.reduce == reduceMax {
			t.addExtreme(j.reduce, own, s.weights)
			continue
		}
		sum, weight := stats.WeightedSum(own, s.weights)
		t.sum, t.weight, t.seen = t.sum+sum, t.weight+weight, t.seen || weight != 0 || c.stencils != nil
		if cosines != nil {
			sum, _ = stats.WeightedSum(cosines[s.first:s.first+len(s.weights)], s.weights)
			t.cosines += sum
		}
	}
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

func (t *total) result(j *job) float32 {
	switch {
	case !t.seen || t.spoilt || j.reduce == reduceMean && t.weight == 0:
		return missing
	case j.column.kind == field.Direction:
		return stats.Bearing(t.sum, t.cosines)
	case j.reduce == reduceMean:
		return float32(t.sum / t.weight)
	}
	return float32(t.sum)
}

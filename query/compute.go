package query

import (
	"cmp"
	"math"
	"slices"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/stats"
)

// This file takes a chunk through the steps of a request: derive, reduce over time, reduce over members.

// runChunks makes some chunks of a job whose space is not reduced.
func (w *worker) runChunks(j *job, passes, chunks interval) error {
	states := 1
	if len(j.passes) > 1 && j.holdsState() {
		states = chunks.len()
	}
	resize(&w.states, states)
	for i := passes.from; i < passes.to; i++ {
		for k := range chunks.len() {
			if err := w.ctx.Err(); err != nil {
				return err
			}
			if err := w.runChunk(j, i, chunks.from+k, &w.states[k%states]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *worker) runChunk(j *job, passIndex, chunkIndex int, kept *state) error {
	p := &j.passes[passIndex]
	c := p.sampling().chunk(chunkIndex, j.slab.bands, &w.chunk)
	if j.isPlainCopy(p, c) {
		origin := c.origin - j.slab.places.from
		return w.decodeBlocks(w.reader(0), &p.feeds[0], &c.blocks[0], c.pitch, func(row int) []float32 {
			return j.out[0][int(j.planeOf[j.firstSlot(p)+row])*j.slab.places.len()+origin:]
		}, nil)
	}
	values, err := w.derive(j, p, chunkIndex, c)
	if err != nil {
		return err
	}
	n := c.values()
	switch {
	case !j.holdsState():
		j.place(j.out[0], j.planeOf[j.firstSlot(p):][:p.slots()], values, n, &c.destination)
		return nil
	case j.calendar.over != nil:
		if passIndex == 0 {
			kept.reset(j, n)
		}
		kept.fold(j, p.layers, p.samples, values, n)
	case len(j.passes) > 1:
		copy(resize(&kept.values, j.layers()*j.moments*n)[j.firstSlot(p)*n:], values)
		values = kept.values
	}
	if passIndex == len(j.passes)-1 {
		if j.calendar.over != nil {
			values = kept.result(j, n)
		}
		w.conclude(j, values, n, &c.destination)
	}
	return nil
}

func (j *job) firstSlot(p *pass) int { return p.layers.from*len(j.samples) + p.samples.from }

// isPlainCopy reports whether whole blocks go into a map as they are stored.
func (j *job) isPlainCopy(p *pass, c *chunk) bool {
	f := &p.feeds[0]
	return c.pitch > 0 && !c.interpolates() && c.blocks[0].width > 0 && len(f.fromMap) == len(f.fields) && f.recipes.direct && !j.holdsState() &&
		j.column.program == nil && !f.converts() && f.turning == nil
}

// derive returns the column's values for a pass's slots in a chunk.
func (w *worker) derive(j *job, p *pass, chunkIndex int, c *chunk) ([]float32, error) {
	inputs := resize(&w.inputs, len(p.feeds))
	for i := range p.feeds {
		f, r, own := &p.feeds[i], w.reader(i), c
		if f.sampling != p.sampling() {
			// A category beside a quantity: the same points, by another interpolation.
			own = f.sampling.chunk(chunkIndex, j.slab.bands, nil)
		}
		values, err := w.read(r, f, own)
		if err != nil {
			return nil, err
		}
		if f.recipes.direct || !f.additive() {
			f.convert(values, c.values())
		}
		if !f.recipes.direct {
			values = w.combine(resize(&r.combined, p.slots()*c.values()), f, values, p, c.values())
		}
		inputs[i] = values
	}
	values := inputs[0]
	if j.column.program != nil {
		values = resize(&w.derived, len(values))
		j.column.program.Eval(&w.expression, inputs, values)
		j.column.conversion.apply(values)
	}
	return values, nil
}

// combine makes the periods that were asked for from those that are stored. Sums and means are converted
// as they are added, so that they are rounded once.
func (w *worker) combine(dst []float32, f *feed, stored []float32, p *pass, n int) []float32 {
	r := f.recipes
	for layer := range p.layers.len() {
		first := layer * len(r.spans)
		rows := stored[first*n:]
		for i := range p.samples.len() {
			own, out := r.termsOf(i), dst[(layer*p.samples.len()+i)*n:][:n]
			operands := resize(&w.operands, own.len())
			for k, row := range r.sources[own.from:own.to] {
				operands[k] = rows[row*n:][:n]
			}
			switch {
			case len(operands) == 0:
				small.Fill(out, missing)
			case f.additive() && (len(operands) > 1 || r.factors[own.from] != 1 || f.conversionOf(first+r.sources[own.from]).factor != 0):
				factors, offset := resize(&w.factors, len(operands)), 0.0
				for k, factor := range r.factors[own.from:own.to] {
					c := f.conversionOf(first + r.sources[own.from+k])
					factors[k], offset = factor*cmp.Or(c.factor, 1), offset+float64(factor*c.offset)
				}
				stats.Combine(out, operands, factors, offset)
			default:
				copy(out, operands[0])
				for _, operand := range operands[1:] {
					keepExtreme(f.Statistic, out, operand)
				}
			}
		}
	}
	return dst
}

func keepExtreme(statistic field.Statistic, dst, src []float32) {
	if statistic == field.Max {
		stats.Maximum(dst, src)
	} else {
		stats.Minimum(dst, src)
	}
}

// conclude reduces layers by moments by n values over the members, and puts them in their planes.
func (w *worker) conclude(j *job, values []float32, n int, places *destination) {
	if j.column.ensemble == nil {
		j.place(j.out[0], j.planeOf, values, n, places)
		return
	}
	size := len(j.planeOf) * n
	all, results := resize(&w.reduced, len(j.out)*size), resize(&w.operands, len(j.out))
	for i := range results {
		results[i] = all[i*size:][:size]
	}
	j.column.ensemble.Reduce(&w.statistics, values, size, results)
	for i, result := range results {
		j.place(j.out[i], j.planeOf, result, n, places)
	}
}

// place copies rows of n values into their planes.
func (j *job) place(out []float32, planes []int32, values []float32, n int, to *destination) {
	size := j.slab.places.len()
	if to.pitch > 0 {
		for i, plane := range planes {
			dst := out[int(plane)*size+to.origin-j.slab.places.from:]
			for row := range to.height {
				copy(dst[row*to.pitch:], values[i*n+row*to.width:][:to.width])
			}
		}
		return
	}
	if j.inOrder && n == size && len(to.places) == 1 {
		copy(out[int(planes[0])*size:], values[:len(planes)*n])
		return
	}
	if len(to.places) < n {
		for i, plane := range planes {
			copyRuns(out[int(plane)*size:], values[i*n:], to.places)
		}
		return
	}
	// Each value goes its own way. A band of planes stays in the cache from one to the next.
	for band := range slices.Chunk(planes, 64) {
		for _, r := range to.places {
			scatter(out[r.to:], size, band, values[r.from:], n)
		}
		values = values[len(band)*n:]
	}
}

func scatter(out []float32, size int, planes []int32, values []float32, n int) {
	for i, plane := range planes {
		out[int(plane)*size] = values[i*n]
	}
}

// state is what a chunk keeps between passes: layers by moments by its values.
type state struct {
	values        []float32
	sums, cosines []float64
}

func (s *state) reset(j *job, n int) {
	size := j.layers() * j.moments * n
	resize(&s.values, size)
	switch j.calendar.over.statistic {
	case field.Max:
		small.Fill(s.values, float32(math.Inf(-1)))
	case field.Min:
		small.Fill(s.values, float32(math.Inf(1)))
	default:
		clear(resize(&s.sums, size))
		if j.column.kind == field.Direction {
			clear(resize(&s.cosines, size))
		}
	}
}

// fold adds rows of samples to the spans that they belong to, in order of time.
func (s *state) fold(j *job, layers, samples interval, values []float32, n int) {
	statistic := j.calendar.over.statistic
	for layer := layers.from; layer < layers.to; layer++ {
		for i := samples.from; i < samples.to; i, values = i+1, values[n:] {
			for _, u := range j.uses[j.firstUse[i]:j.firstUse[i+1]] {
				at := (layer*j.moments + u.moment) * n
				switch {
				case statistic == field.Max || statistic == field.Min:
					keepExtreme(statistic, s.values[at:at+n], values[:n])
				case j.column.kind == field.Direction:
					for k, value := range values[:n] {
						sine, cosine := math.Sincos(radians(value))
						s.sums[at+k] += float64(u.weight * sine)
						s.cosines[at+k] += float64(u.weight * cosine)
					}
				default:
					sums := s.sums[at : at+n]
					for k, value := range values[:len(sums)] {
						sums[k] += float64(u.weight * float64(value))
					}
				}
			}
		}
	}
}

func (s *state) result(j *job, n int) []float32 {
	statistic := j.calendar.over.statistic
	for row := range j.layers() * j.moments {
		values := s.values[row*n:][:n]
		switch {
		case !j.complete[row%j.moments]:
			small.Fill(values, missing)
		case statistic == field.Max || statistic == field.Min:
		case j.column.kind == field.Direction:
			for k := range values {
				values[k] = stats.Bearing(s.sums[row*n+k], s.cosines[row*n+k])
			}
		default:
			for k, sum := range s.sums[row*n:][:n] {
				values[k] = float32(sum)
			}
		}
	}
	return s.values
}

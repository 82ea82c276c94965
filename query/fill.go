package query

import (
	"slices"

	"isotach/internal/small"
	"isotach/tiling"
)

// batchesToShare is how many batches a slab is cut into, at least, if they are what threads share.
const batchesToShare = 8

// filling puts the values of a group of columns into one slab.
type filling struct {
	slab    *slab
	space   space
	batches []batch
	// out has the planes of each column, and planeOf says where each row of the selection goes.
	out     [][]float32
	planeOf []int32
	inOrder bool // each row goes to the plane of its number
	// samples are those of each column, whose periods may differ.
	samples [][]sample
	// byBatch is set if threads share the batches and not the chunks.
	byBatch bool
}

// columnKernels has a kernel for each column of a group. As a kernel, it is the first.
type columnKernels struct {
	kernel
	all []kernel
}

// fill gives a slab the tasks that compute it.
func (p *program) fill(j *job, s *slab) error {
	outputs := make([][]float32, len(p.columns))
	for i, column := range p.columns {
		outputs[i] = s.allocate(s.planes() * max(1, len(column.together)) * s.places.len())
	}
	for i := range p.groups {
		g, scans := &p.groups[i], len(j.scans)
		j.foldsInBatches = false
		f, err := p.prepare(j, s, g)
		if err != nil {
			return err
		}
		f.out = collect(g.columns, func(column int) []float32 { return outputs[column] })
		if s.present != nil {
			f.markPresent()
		}
		work := 0
		for _, scan := range j.scans[scans:] {
			work += scan.cost()
		}
		s.cost += work
		f.addTasks(work, j.foldsInBatches)
	}
	if j.early != nil {
		s.tasks, s.finish = j.early, s.tasks
	}
	return nil
}

// prepare asks a group's stages for their part of a slab.
func (p *program) prepare(j *job, s *slab, g *group) (f *filling, err error) {
	f = &filling{slab: s, space: p.space}
	along, together := s.axes, p.columns[g.columns[0]].together
	members := together
	if members == nil {
		members = p.members[along[memberAxis].from:along[memberAxis].to]
	}
	want := selection{layers: layersOf(members, p.levels[along[levelAxis].from:along[levelAxis].to]), space: p.space, bands: s.bands, members: len(members)}
	f.samples = collect(g.columns, func(column int) []sample { return p.samplesOf(p.columns[column], s) })
	want.samples = f.samples[0]
	f.mapPlanes(len(members), together != nil)

	rows, places := rowsThatFit(g.cost, p.space), p.space.geography()
	// Threads that scatter points into the same planes would fight over the cache.
	if f.byBatch = !places.isMap() && g.cost.direct > 0 && len(want.layers) >= batchesToShare && places.size > minChunkPoints; f.byBatch {
		rows = min(rows, small.CeilDiv(len(want.layers), batchesToShare)*len(want.samples))
	}
	f.batches, err = j.split(want, rows, func(layers, samples interval) (kernel, error) {
		k := &columnKernels{all: make([]kernel, len(g.columns))}
		for i, column := range g.columns {
			want.samples = f.samples[i]
			var err error
			if k.all[i], err = p.columns[column].stage.prepare(j, want.cut(layers, samples)); err != nil {
				return nil, err
			}
		}
		k.kernel = k.all[0]
		return k, nil
	})
	return f, err
}

func (p *program) samplesOf(column *output, s *slab) []sample {
	outer, inner := s.axes[outerAxis], s.axes[innerAxis]
	samples := make([]sample, outer.len()*inner.len())
	for i := range samples {
		if m := p.calendar.at(outer.from+i/inner.len(), inner.from+i%inner.len()); m != nil {
			samples[i] = sample{m.tick, column.periods[m.number]}
		} else {
			samples[i].period = absent
		}
	}
	return samples
}

// mapPlanes sets where each row goes. Rows go by member, level and time, and planes by run, member, level and lead,
// unless the members are to lie together.
func (f *filling) mapPlanes(members int, together bool) {
	along := &f.slab.axes
	outers, levels, inner := along[outerAxis].len(), along[levelAxis].len(), along[innerAxis].len()
	f.planeOf, f.inOrder = make([]int32, 0, members*levels*outers*inner), true
	for member := range members {
		for level := range levels {
			for outer := range outers {
				for i := range inner {
					plane := ((outer*members+member)*levels+level)*inner + i
					if together {
						plane = ((outer*levels+level)*inner+i)*members + member
					}
					f.planeOf, f.inOrder = append(f.planeOf, int32(plane)), f.inOrder && plane == len(f.planeOf)
				}
			}
		}
	}
}

// markPresent notes the planes for which something is stored, so that a table can skip the others.
func (f *filling) markPresent() {
	var stored []bool
	for _, b := range f.batches {
		for i, k := range b.kernel.(*columnKernels).all {
			clear(resize(&stored, b.rows()))
			k.markStored(stored)
			for row, is := range stored {
				if is && f.samples[i][b.samples.from+row%b.samples.len()].period != absent {
					f.slab.present[f.planeOf[b.firstRow+row]] = true
				}
			}
		}
	}
}

// addTasks cuts some work, in blocks to decode, into tasks that are worth sharing.
func (f *filling) addTasks(work int, foldsInBatches bool) {
	chunks := f.space.count(f.slab.bands)
	batchStep, chunkStep := len(f.batches), max(1, chunks*costWorthSharing/max(1, work))
	switch {
	case f.byBatch:
		batchStep, chunkStep = 1, chunks
	case foldsInBatches && f.space.geography().isMap():
		// Every batch fetches its own tiles, so a task should make the most of them.
		chunkStep = max(chunkStep, min(tiling.TileBlocks*tiling.TileBlocks, chunks/4))
	}
	for batches := range slices.Chunk(f.batches, batchStep) {
		for first := 0; first < chunks; first += chunkStep {
			f.slab.tasks = append(f.slab.tasks, func(w *worker) error {
				for i := range batches {
					if err := f.compute(w, &batches[i], interval{first, min(chunks, first+chunkStep)}); err != nil {
						return err
					}
				}
				return nil
			})
		}
	}
}

func (f *filling) compute(w *worker, b *batch, chunks interval) error {
	kernels, planes, size := b.kernel.(*columnKernels).all, f.planeOf[b.firstRow:][:b.rows()], f.slab.places.len()
	return w.through(chunks, func(chunk int) error {
		to := f.space.destination(chunk, f.slab.bands)
		values := w.borrow(len(planes) * to.size)
		for i, k := range kernels {
			done, err := w.decodeInto(k, chunk, func(row int) []float32 { return f.out[i][int(planes[row])*size+to.origin-f.slab.places.from:] })
			if !done && err == nil {
				if err = w.eval(k, chunk, values); err == nil {
					f.place(f.out[i], planes, values, &to)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// place copies the rows of a chunk into their planes.
func (f *filling) place(out []float32, planes []int32, values []float32, to *destination) {
	n, size := to.size, f.slab.places.len()
	if to.pitch > 0 {
		for i, plane := range planes {
			dst := out[int(plane)*size+to.origin-f.slab.places.from:]
			for row := range to.height {
				copy(dst[row*to.pitch:], values[i*n+row*to.width:][:to.width])
			}
		}
		return
	}
	if f.inOrder && n == size && len(to.places) == 1 {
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

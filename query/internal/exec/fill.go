package exec

import (
	"runtime"
	"slices"

	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/tiling"
)

// batchesToShare is about how many batches a slab is cut into, if they are what threads share.
const batchesToShare = 8

// filling puts the values of a group of columns into one slab.
type filling struct {
	slab    *Slab
	space   space.Space
	batches []stage.Batch
	// out has the planes of each column, and planeOf says where each row of the selection goes.
	out     [][]float32
	planeOf []int32
	inOrder bool // each row goes to the plane of its number
	// samples are those of each column, whose periods may differ.
	samples [][]timeline.Sample
	// byBatch is set if threads share the batches and not the chunks.
	byBatch bool
}

// columnKernels has a kernel for each column of a group. It embeds the first, only so that it fits in a stage.Batch.
type columnKernels struct {
	stage.Kernel
	all []stage.Kernel
}

// fill gives a slab the tasks that compute it.
func (p *Program) fill(j *stage.Job, s *Slab) error {
	outputs := make([][]float32, len(p.Columns))
	for i := range p.Columns {
		outputs[i] = s.Allocate(s.Planes() * s.Places.Len())
	}
	for i := range p.groups {
		g, scans := &p.groups[i], len(j.Scans)
		j.FoldsInBatches = false
		f, err := p.Prepare(j, s, g)
		if err != nil {
			return err
		}
		f.out = small.Collect(g.columns, func(column int) []float32 { return outputs[column] })
		if s.Present != nil {
			f.markPresent()
		}
		work := 0
		for _, scan := range j.Scans[scans:] {
			work += scan.Cost()
		}
		s.cost += work
		f.addTasks(work, j.FoldsInBatches, p.Planes()/s.Planes())
	}
	if j.Early != nil {
		s.tasks, s.finish = j.Early, s.tasks
	}
	return nil
}

// Prepare asks a group's stages for their part of a slab.
func (p *Program) Prepare(j *stage.Job, s *Slab, g *group) (f *filling, err error) {
	f = &filling{slab: s, space: p.Space}
	along := s.Axes
	members := p.Members[along[stage.MemberAxis].From:along[stage.MemberAxis].To]
	want := stage.Selection{Layers: stage.LayersOf(members, p.Levels[along[stage.LevelAxis].From:along[stage.LevelAxis].To]), Space: p.Space, Bands: s.bands, Members: len(members)}
	f.samples = small.Collect(g.columns, func(column int) []timeline.Sample { return p.samplesOf(p.Columns[column], s) })
	want.Samples = f.samples[0]
	f.mapPlanes(len(members))

	rows, places := stage.RowsThatFit(g.cost, p.Space), p.Space.Places()
	// Threads that scatter points into the same planes would fight over the cache.
	if f.byBatch = !places.IsMap() && g.cost.Direct > 0 && len(want.Layers) >= batchesToShare && places.Size > space.MinChunkPoints; f.byBatch {
		// Members that share series blocks stay together, so that each block is decoded once.
		layers := small.CeilDiv(len(want.Layers), batchesToShare*tiling.InterleavedStacks) * tiling.InterleavedStacks
		rows = min(rows, layers*len(want.Samples))
	}
	f.batches, err = j.Split(want, rows, func(layers, samples small.Interval) (stage.Kernel, error) {
		k := &columnKernels{all: make([]stage.Kernel, len(g.columns))}
		for i, column := range g.columns {
			want.Samples = f.samples[i]
			var err error
			if k.all[i], err = p.Columns[column].Stage.Prepare(j, want.Cut(layers, samples)); err != nil {
				return nil, err
			}
		}
		k.Kernel = k.all[0]
		return k, nil
	})
	return f, err
}

func (p *Program) samplesOf(column *stage.Column, s *Slab) []timeline.Sample {
	outer, inner := s.Axes[stage.OuterAxis], s.Axes[stage.InnerAxis]
	samples := make([]timeline.Sample, outer.Len()*inner.Len())
	for i := range samples {
		if m := p.Calendar.At(outer.From+i/inner.Len(), inner.From+i%inner.Len()); m != nil {
			samples[i] = timeline.Sample{StoredTime: m.StoredTime, Period: column.Periods[m.Number]}
		} else {
			samples[i].Period = timeline.Absent
		}
	}
	return samples
}

// mapPlanes sets where each row goes. Rows go by member, level and time, and planes by run, member, level and lead.
func (f *filling) mapPlanes(members int) {
	along := &f.slab.Axes
	outers, levels, inner := along[stage.OuterAxis].Len(), along[stage.LevelAxis].Len(), along[stage.InnerAxis].Len()
	f.planeOf, f.inOrder = make([]int32, 0, members*levels*outers*inner), true
	for member := range members {
		for level := range levels {
			for outer := range outers {
				for i := range inner {
					plane := ((outer*members+member)*levels+level)*inner + i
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
		for i, k := range b.Kernel.(*columnKernels).all {
			clear(small.Resize(&stored, b.Rows()))
			k.MarkStored(stored)
			for row, is := range stored {
				if is && f.samples[i][b.Samples.From+row%b.Samples.Len()].Period != timeline.Absent {
					f.slab.Present[f.planeOf[b.FirstRow+row]] = true
				}
			}
		}
	}
}

// addTasks cuts the filling into tasks that are large enough to be worth another thread. work is the number of blocks to
// decode, and slabs is about how many slabs the whole result has.
func (f *filling) addTasks(work int, foldsInBatches bool, slabs int) {
	chunks := f.space.Count(f.slab.bands)
	batchStep, chunkStep := len(f.batches), max(1, chunks*costWorthSharing/max(1, work))
	switch {
	case f.byBatch:
		batchStep, chunkStep = 1, chunks
	case foldsInBatches || batchStep > 1:
		// Every batch fetches its own tiles, so a task takes up to a tile's worth of chunks, as long as that leaves work
		// for all cores.
		perTask := chunks * slabs * batchStep / (2 * runtime.GOMAXPROCS(0))
		batchStep, chunkStep = 1, max(chunkStep, min(tiling.TileBlocks*tiling.TileBlocks, perTask))
	}
	for batches := range slices.Chunk(f.batches, batchStep) {
		for first := 0; first < chunks; first += chunkStep {
			f.slab.tasks = append(f.slab.tasks, func(w *stage.Worker) error {
				for i := range batches {
					if err := f.compute(w, &batches[i], small.Interval{From: first, To: min(chunks, first+chunkStep)}); err != nil {
						return err
					}
				}
				return nil
			})
		}
	}
}

func (f *filling) compute(w *stage.Worker, b *stage.Batch, chunks small.Interval) error {
	kernels, planes, size := b.Kernel.(*columnKernels).all, f.planeOf[b.FirstRow:][:b.Rows()], f.slab.Places.Len()
	return w.Through(chunks, func(chunk int) error {
		to := f.space.Destination(chunk, f.slab.bands)
		values := w.Borrow(len(planes) * to.Size)
		for i, k := range kernels {
			done, err := w.DecodeInto(k, chunk, func(row int) []float32 { return f.out[i][int(planes[row])*size+to.Origin-f.slab.Places.From:] })
			if !done && err == nil {
				if err = w.Eval(k, chunk, values); err == nil {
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
func (f *filling) place(out []float32, planes []int32, values []float32, to *space.Destination) {
	n, size := to.Size, f.slab.Places.Len()
	if to.Pitch > 0 {
		for i, plane := range planes {
			dst := out[int(plane)*size+to.Origin-f.slab.Places.From:]
			for row := range to.Height {
				copy(dst[row*to.Pitch:], values[i*n+row*to.Width:][:to.Width])
			}
		}
		return
	}
	if f.inOrder && n == size && len(to.Places) == 1 {
		copy(out[int(planes[0])*size:], values[:len(planes)*n])
		return
	}
	if len(to.Places) < n {
		for i, plane := range planes {
			space.CopyRuns(out[int(plane)*size:], values[i*n:], to.Places)
		}
		return
	}
	// The values are scattered one by one. Taking 64 planes at a time keeps their cache lines from one point to the next.
	for band := range slices.Chunk(planes, 64) {
		for _, r := range to.Places {
			scatter(out[r.To:], size, band, values[r.From:], n)
		}
		values = values[len(band)*n:]
	}
}

func scatter(out []float32, size int, planes []int32, values []float32, n int) {
	for i, plane := range planes {
		out[int(plane)*size] = values[i*n]
	}
}

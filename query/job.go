package query

import (
	"cmp"
	"slices"
	"sync/atomic"

	"isotach/field"
	"isotach/tiling"
)

// job makes one column's values in one slab.
//
// Its inputs are a matrix of slots by values. Slots are members by levels by samples, so every step
// is one flat loop however few values a chunk has. Passes take the slots a few at a time, to bound
// the fields and tiles that are held at once.
type job struct {
	*cube
	slab    *slab
	column  *column
	members []field.Member
	levels  []field.Level
	rule    periodRule
	timing

	passes []pass
	// out has the planes of each statistic, and planeOf says where each member, level and moment goes.
	out     [][]float32
	planeOf []int32
	inOrder bool // each slot goes to the plane of its number

	// For a reduced space: slots by places, which the last pass to finish takes further.
	reduced []float32
	pending atomic.Int32
}

// timing says which samples a job reads for its moments.
type timing struct {
	moments int
	samples []sample // without over, one for each moment; period is absent where there is none
	// With over, uses[firstUse[i]:firstUse[i+1]] are the spans that sample i goes into.
	uses     []use
	firstUse []int
	complete []bool // of each span
}

type use struct {
	moment int
	weight float64
}

// newJob works out which samples the column needs for a slab's moments.
func (c *cube) newJob(s *slab, column *column, members []field.Member) *job {
	levels, outer, inner := s.axes[levelAxis], s.axes[outerAxis], s.axes[innerAxis]
	j := &job{
		cube: c, slab: s, column: column, members: members, levels: c.levels[levels.from:levels.to],
		rule: c.calendar.rule, timing: timing{moments: outer.len() * inner.len()},
	}
	at := func(i int) *moment { return c.calendar.at(outer.from+i/inner.len(), inner.from+i%inner.len()) }
	if c.calendar.over != nil {
		j.collectPieces(at)
		return j
	}
	j.samples = make([]sample, j.moments)
	for i := range j.samples {
		if m := at(i); m != nil {
			j.samples[i] = sample{m.tick, column.periods[m.first]}
		} else {
			j.samples[i].period = absent
		}
	}
	return j
}

func (j *job) collectPieces(at func(int) *moment) {
	type placed struct {
		piece
		series, moment int
	}
	o, c := j.calendar.over, j.column
	// Two running totals give the span's sum at once, and the steps between them cancel.
	whole := !j.calendar.timeline && c.program == nil && c.inputs[0].additive() && c.inputs[0].Statistic == o.statistic &&
		j.rule.asked == 0 && c.inputs[0].conversion.offset == 0 && j.reduce != reduceMin && j.reduce != reduceMax
	var all []placed
	var pieces []piece
	j.complete = make([]bool, j.moments)
	for i := range j.moments {
		if m := at(i); m != nil {
			pieces = o.pieces(pieces[:0], c, j.calendar, m, whole)
			for _, p := range pieces {
				all = append(all, placed{p, m.series, i})
			}
			j.complete[i] = len(pieces) > 0
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		return cmp.Or(a.series-b.series, cmp.Compare(a.valid(), b.valid()), a.period.Compare(b.period))
	})
	j.uses = make([]use, len(all))
	for i, p := range all {
		if i == 0 || p.sample != all[i-1].sample {
			j.samples, j.firstUse = append(j.samples, p.sample), append(j.firstUse, i)
		}
		j.uses[i] = use{p.moment, p.weight}
	}
	j.firstUse = append(j.firstUse, len(all))
	if len(j.samples) == 0 {
		// A pass must still run, to write the nulls.
		j.samples, j.firstUse = []sample{{period: absent}}, []int{0, 0}
	}
}

// layers is the number of members times levels.
func (j *job) layers() int { return len(j.members) * len(j.levels) }

// mapPlanes sets where the job's values go. plane numbers an outer index, level and inner index as
// if there were no members.
func (j *job) mapPlanes(members int, place func(member, outer, rest int) int) {
	inner := j.slab.axes[innerAxis].len()
	j.planeOf, j.inOrder = make([]int32, 0, members*len(j.levels)*j.moments), true
	for member := range members {
		for level := range j.levels {
			for outer := range j.moments / inner {
				for i := range inner {
					plane := place(member, outer, level*inner+i)
					j.planeOf, j.inOrder = append(j.planeOf, int32(plane)), j.inOrder && plane == len(j.planeOf)
				}
			}
		}
	}
}

// addTasks adds the work of the job's passes to its slab.
func (j *job) addTasks() {
	j.countReads()
	if j.slab.present != nil {
		j.markPresent()
	}
	cost := 0
	for i := range j.passes {
		for k := range j.passes[i].feeds {
			cost += j.passes[i].feeds[k].cost() * j.slab.bands.len() / j.space.bands()
		}
	}
	j.slab.cost += cost
	if j.reduce != "" {
		j.reduced = j.slab.borrow(j.layers() * len(j.samples) * j.slab.places.len())
		j.pending.Store(int32(len(j.passes)))
		for i := range j.passes {
			j.slab.tasks = append(j.slab.tasks, func(w *worker) error { return w.reducePass(j, &j.passes[i]) })
		}
		return
	}
	chunks := j.passes[0].sampling().count(j.slab.bands)
	passStep, chunkStep := len(j.passes), j.chunksPerTask(chunks, cost)
	if j.splitsByPass() {
		passStep, chunkStep = 1, chunks
	}
	for pass := 0; pass < len(j.passes); pass += passStep {
		for first := 0; first < chunks; first += chunkStep {
			j.slab.tasks = append(j.slab.tasks, func(w *worker) error {
				return w.runChunks(j, interval{pass, pass + passStep}, interval{first, min(chunks, first+chunkStep)})
			})
		}
	}
}

// splitsByPass reports whether threads share the passes and not the chunks. A sum over chunks must stay
// on one thread, and threads that scatter points into the same planes would fight over the cache.
func (j *job) splitsByPass() bool {
	return j.reduce != "" || !j.geography.isMap() && !j.holdsState() && j.layers() >= passesToShare && j.geography.size > minChunkPoints
}

func (j *job) chunksPerTask(chunks, cost int) int {
	const maxStateBytes, chunksInTile = 16 << 20, tiling.TileBlocks * tiling.TileBlocks
	step := max(1, chunks*costWorthSharing/max(1, cost))
	if len(j.passes) == 1 || !j.holdsState() {
		return step
	}
	// Every pass fetches its own tiles, so a task should make the most of them.
	if j.geography.isMap() {
		step = max(step, min(chunksInTile, chunks/4))
	}
	return max(1, min(step, maxStateBytes/(8*j.layers()*j.moments*max(1, j.passes[0].sampling().reach().widest))))
}

// holdsState reports whether a chunk's values must be kept from pass to pass.
func (j *job) holdsState() bool { return j.calendar.over != nil || j.column.ensemble != nil }

// markPresent notes the planes for which something is stored, so that a table can skip the others.
func (j *job) markPresent() {
	mark := func(slot int) { j.slab.present[j.planeOf[slot%len(j.planeOf)]] = true }
	if j.calendar.over != nil {
		for slot := range j.planeOf {
			at := j.slab.position(int(j.planeOf[slot]))
			if j.calendar.at(at[outerAxis], at[innerAxis]) != nil {
				mark(slot)
			}
		}
		return
	}
	for i := range j.passes {
		p := &j.passes[i]
		for layer := range p.layers.len() {
			for k := range p.samples.len() {
				if j.samples[p.samples.from+k].period != absent && p.feeds[0].holds(layer, k) {
					mark((p.layers.from+layer)*j.moments + p.samples.from + k)
				}
			}
		}
	}
}

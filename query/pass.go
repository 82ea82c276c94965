package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

const (
	// frameValues is how many values of a chunk a pass aims to hold: about a core's second-level cache.
	frameValues = 1 << 18
	// maxPassFields bounds the fields that a worker reads together.
	maxPassFields = 2048
	// passesToShare is how many passes a job is cut into, at least, if they are what threads share.
	passesToShare = 8
	// maxTerms bounds the fields that make one period.
	maxTerms = 2048
)

// pass is consecutive slots of a job: some layers with all samples, or one layer with some.
type pass struct {
	layers, samples interval
	feeds           []feed // one for each input
}

func (p *pass) sampling() sampling { return p.feeds[0].sampling }
func (p *pass) slots() int         { return p.layers.len() * p.samples.len() }

// recipes say how an input's value at consecutive samples comes from its stored spans.
type recipes struct {
	// spans are what is read for each layer. If direct, they are the samples, nil where there is none.
	spans  []*span
	direct bool
	// Otherwise, sample i is made of the terms from ends[i-1] to ends[i].
	ends    []int
	sources []int // indexes of spans
	factors []float64
}

func (r *recipes) termsOf(sample int) interval {
	if sample == 0 {
		return interval{0, r.ends[0]}
	}
	return interval{r.ends[sample-1], r.ends[sample]}
}

// newRecipes takes the terms of consecutive samples, which end at the given offsets.
func newRecipes(terms []term, ends []int) *recipes {
	r := &recipes{ends: ends, direct: true, spans: make([]*span, len(ends))}
	for i := 0; i < len(ends) && r.direct; i++ {
		if own := r.termsOf(i); own.len() > 0 {
			first := terms[own.from]
			repeats := own.from > 0 && *first.span == *terms[own.from-1].span // as a static field does
			r.spans[i], r.direct = first.span, own.len() == 1 && first.factor == 1 && !repeats
		}
	}
	if r.direct {
		return r
	}
	r.spans = r.spans[:0]
	index := make(map[span]int, len(terms))
	for _, t := range terms {
		at, known := index[*t.span]
		if !known {
			at, index[*t.span] = len(r.spans), len(r.spans)
			r.spans = append(r.spans, t.span)
		}
		r.sources, r.factors = append(r.sources, at), append(r.factors, t.factor)
	}
	return r
}

// holds reports whether a layer has anything stored for a sample. A period that cannot be made counts.
func (f *feed) holds(layer, sample int) bool {
	own, fields := f.recipes.termsOf(sample), f.fields[layer*len(f.recipes.spans):]
	if own.len() == 0 {
		return true
	}
	if f.recipes.direct {
		return fields[sample] != nil
	}
	return slices.ContainsFunc(f.recipes.sources[own.from:own.to], func(i int) bool { return fields[i] != nil })
}

// cost estimates the work of reading the feed over the whole space, in blocks.
func (f *feed) cost() int {
	r := f.sampling.reach()
	cost := (len(f.fromMap)+len(f.flat)/4)*r.blocks + r.patches*f.stackRows/blockSize
	if f.turning != nil {
		cost *= 4
	}
	return cost
}

// stretch gathers consecutive samples that lie on one grid.
type stretch struct {
	first, count int
	grid         *grid.Grid
	terms        [][]term // by input
	ends         [][]int
}

func (j *job) newStretch(first int) *stretch {
	inputs, room := len(j.column.inputs), min(len(j.samples)-first, maxPassFields)
	s := &stretch{first: first, terms: make([][]term, inputs), ends: make([][]int, inputs)}
	for i := range inputs {
		s.terms[i], s.ends[i] = make([]term, 0, room), make([]int, 0, room)
	}
	return s
}

// reducedPassSlots is the size of a pass over a reduced space. There the passes are what runs in parallel.
func reducedPassSlots(on *reach) int {
	return min(maxPassFields, max(4, 16*frameValues/max(1, on.cells)))
}

// cutPasses makes passes of at most so many fields, where a sample does not take more.
func (j *job) cutPasses(ctx context.Context, fields int) error {
	usual, err := j.space.on(ctx, j.column.inputs[0].grids[0], false)
	if err != nil {
		return err
	}
	limit := min(fields, max(1, frameValues/max(1, usual.reach().widest)))
	if j.reduce != "" {
		limit = min(limit, reducedPassSlots(usual.reach()))
	}
	ahead := field.MinTime
	for i := 0; i < len(j.samples) && !j.calendar.scattered; i++ {
		if j.samples[i].period != absent {
			ahead = max(ahead, j.samples[i].valid())
		}
	}
	for first := 0; first < len(j.samples); {
		s := j.newStretch(first)
		for full := false; !full && first < len(j.samples); first = s.first + s.count {
			if full, err = j.extend(ctx, s, limit, ahead); err != nil {
				return err
			}
		}
		if err := j.addPasses(ctx, s, limit); err != nil {
			return err
		}
	}
	return nil
}

// extend adds the next sample to a stretch, unless it lies on another grid.
func (j *job) extend(ctx context.Context, s *stretch, limit int, ahead field.Time) (full bool, err error) {
	next, size := j.samples[s.first+s.count], 0
	var on *grid.Grid
	for i := 0; i < len(j.column.inputs) && next.period != absent; i++ {
		before := len(s.terms[i])
		if s.terms[i], err = j.column.inputs[i].termsAt(ctx, s.terms[i], next, j.rule, ahead); err != nil {
			return false, err
		}
		for _, t := range s.terms[i][before:] {
			if on != nil && !sameGrid(on, t.holding.Grid) {
				return false, fault.Invalid.Keyf("variables", "%s at %s needs fields on two grids: %s and %s", j.column.Name, next.valid(), on, t.holding.Grid)
			}
			on = t.holding.Grid
		}
	}
	if on != nil && s.grid != nil && !sameGrid(on, s.grid) {
		for i, ends := range s.ends {
			s.terms[i] = s.terms[i][:ends[len(ends)-1]]
		}
		return true, nil
	}
	if s.count++; on != nil {
		s.grid = on
	}
	for i := range s.terms {
		s.ends[i] = append(s.ends[i], len(s.terms[i]))
		size += max(s.count, len(s.terms[i]))
	}
	return size >= limit, nil
}

// trackAt returns a track that has all that a sample may need.
func (s *source) trackAt(ctx context.Context, at sample, ahead field.Time) (*track, error) {
	end := at.valid()
	if s.view.Analysis() {
		return s.inAnalysis(ctx, end.Add(-at.period), end, ahead)
	}
	return s.inRun(ctx, at.run, end)
}

// termsAt appends the stored spans that give the input's value at a sample.
func (s *source) termsAt(ctx context.Context, terms []term, at sample, rule periodRule, ahead field.Time) ([]term, error) {
	t, err := s.trackAt(ctx, at, ahead)
	if err != nil {
		return nil, err
	}
	before := len(terms)
	if terms = s.terms(terms, t, at.valid(), at.period, rule); len(terms)-before > maxTerms {
		return nil, fault.TooLarge.Keyf("period", "%s of %s takes more than %d fields; use over instead", at.period, s.fullName, maxTerms)
	}
	return terms, nil
}

func (j *job) addPasses(ctx context.Context, s *stretch, limit int) error {
	if s.grid == nil {
		s.grid = j.column.inputs[0].grids[0]
	}
	feeds, size := make([]feed, len(j.column.inputs)), 0
	for i, in := range j.column.inputs {
		on, err := j.space.on(ctx, s.grid, in.Kind == field.Category)
		if err != nil {
			return err
		}
		feeds[i] = feed{input: in, sampling: on, recipes: newRecipes(s.terms[i], s.ends[i])}
		feeds[i].fields = j.findFields(in.source, feeds[i].recipes.spans)
		size += max(s.count, len(feeds[i].recipes.spans))
	}
	step := 1
	if s.count == len(j.samples) {
		step = max(1, limit/size)
		if j.splitsByPass() {
			step = min(step, small.CeilDiv(j.layers(), passesToShare))
		}
	}
	before := len(j.passes)
	for first := 0; first < j.layers(); first += step {
		p := pass{interval{first, min(j.layers(), first+step)}, interval{s.first, s.first + s.count}, slices.Clone(feeds)}
		for i := range p.feeds {
			f := &p.feeds[i]
			f.fields = f.fields[p.layers.from*len(f.recipes.spans) : p.layers.to*len(f.recipes.spans)]
			f.chooseLayouts(j.layout, len(j.members))
			if err := f.findConversions(); err != nil {
				return err
			}
		}
		j.passes = append(j.passes, p)
	}
	for i := 0; i < len(feeds) && !j.asStored && !s.grid.IsRectilinear(); i++ {
		if err := j.planTurning(ctx, &feeds[i], i, j.passes[before:]); err != nil {
			return err
		}
	}
	return nil
}

// findFields returns layers by spans. A variable without members or levels repeats along them.
func (j *job) findFields(s *source, spans []*span) []*store.Field {
	fields := make([]*store.Field, j.layers()*len(spans))
	indexes := make([]int, len(j.members)+len(j.levels))
	members, levels := indexes[:len(j.members)], indexes[len(j.members):]
	var last *store.Holding
	for k, stored := range spans {
		if stored == nil {
			continue
		}
		holding := stored.holding
		if holding != last && s.hasMembers() {
			locate(members, j.members, holding.Members, cmp.Compare)
		}
		if holding != last && !s.SingleLevel {
			locate(levels, j.levels, holding.Levels, field.Level.Compare)
		}
		last = holding
		for m, member := range members {
			for l, level := range levels {
				if member >= 0 && level >= 0 {
					fields[(m*len(levels)+l)*len(spans)+k] = holding.Field(member, level, stored.step)
				}
			}
		}
	}
	return fields
}

// locate sets each index to where the wanted value lies among the sorted ones, or to -1.
func locate[T comparable](indexes []int, wanted, sorted []T, compare func(T, T) int) {
	for i, value := range wanted {
		if i < len(sorted) && sorted[i] == value {
			indexes[i] = i
		} else if at, found := slices.BinarySearchFunc(sorted, value, compare); found {
			indexes[i] = at
		} else {
			indexes[i] = -1
		}
	}
}

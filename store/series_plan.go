package store

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
	"isotach/tiling"
)

const (
	// A segment of more than settledTimes times is never merged to make it longer.
	settledTimes = tiling.MaxStackRows / 2
	// mergeReach is how many runs of an analysis, on either side of new ones, are searched for segments to merge with.
	// The segments that can still be merged, at most one for each power of two, together span no more than this.
	mergeReach = 3 * settledTimes
	// maxSourceBytes bounds the size of one map tile of all of a segment's fields, which a builder holds at once.
	maxSourceBytes = 64 << 20
	// Tracks of up to shortFields fields, such as the levels of a short run, share segments of up to sharedFields.
	// Otherwise a point would cost a document and a large tile for each level. A request for one such track at many
	// places can read its few maps instead.
	shortFields, sharedFields = 16, 1024
	// In a bucket whose runs never expire, a track of up to thinFields fields shares a segment with the same track of
	// other runs, up to archiveFields. Otherwise a backtest would need a request for each run and place.
	thinFields, archiveFields = 256, 8192
)

// segmentPlan is a segment that is to be built.
type segmentPlan struct {
	variable *variable
	grid     Blob
	layout   tiling.Map
	stacks   [][]*entry
	times    int
	fields   int
	mapBytes int64

	// These are known once it is built.
	doc   Blob
	bytes int64
}

// planner works out the segments that some runs of a snapshot lack.
type planner struct {
	*Snapshot
	runs  catalog.Finder[runEntry]
	plans []*segmentPlan
	// shared is the last segment of short tracks, which the next ones may join.
	shared *segmentPlan
	// archived collects the tracks of up to thinFields, which addArchived joins across runs at the end. It is nil if the
	// dataset does not share segments in that way.
	archived map[trackKind][]*segmentPlan
	// smallRuns marks the runs that share an object anyway, so sharing a segment does not delay the freeing of their space.
	smallRuns map[field.Time]bool
	// damaged has the maps that cannot be read.
	damaged map[Blob]bool
}

func planSegments(ctx context.Context, s *Snapshot, runs []*runEntry, damaged map[Blob]bool) ([]*segmentPlan, error) {
	p := planner{Snapshot: s, runs: catalog.Finder[runEntry]{Tree: *s.runTree()}, smallRuns: map[field.Time]bool{}, damaged: damaged}
	// Runs share segments only if they and their maps never expire: a segment is freed only as a whole, and must be read
	// whole for a field that has lost its map.
	if policy := s.Policy(); s.store.bucket != nil && !s.Analysis() && s.Layouts().Map && policy.Lifetime == 0 && policy.MapLifetime == 0 {
		p.archived = map[trackKind][]*segmentPlan{}
	}
	unbuilt := map[variableID][]field.Time{}
	for i, r := range runs {
		p.smallRuns[r.time] = i >= privateRuns && r.bytes < sharedRunBytes
		for _, id := range r.unbuilt {
			unbuilt[id] = append(unbuilt[id], r.time)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(unbuilt)) {
		fields := s.fieldTree(s.variables.byID(id))
		for todo, done := unbuilt[id], field.MinTime; len(todo) > 0; {
			within := catalog.Span{From: todo[0], To: todo[0]}
			var err error
			if s.Analysis() {
				within, err = surroundings(ctx, fields, todo, done)
			}
			if err == nil {
				err = p.planSpan(ctx, id, fields, within)
			}
			if err != nil {
				return nil, err
			}
			for done = within.To; len(todo) > 0 && todo[0] <= done; {
				todo = todo[1:]
			}
		}
	}
	p.addArchived()
	return p.plans, nil
}

// surroundings returns the span of an analysis in which to plan segments around runs[0]. It takes in later runs of the
// list that follow closely, and mergeReach more stored runs on either side. It starts after done.
func surroundings(ctx context.Context, fields *catalog.Tree[entry], runs []field.Time, done field.Time) (catalog.Span, error) {
	reach := func(direction catalog.Span) (field.Time, error) {
		last, count := runs[0], 0
		for e, err := range fields.Scan(ctx, direction) {
			if err != nil {
				return 0, err
			}
			if e.key.Run == last {
				continue
			}
			if _, wanted := slices.BinarySearch(runs, e.key.Run); wanted {
				count = 0
			} else if count++; count > mergeReach {
				break
			}
			last = e.key.Run
		}
		return last, nil
	}
	from, err := reach(catalog.Span{From: done + 1, To: runs[0] - 1, Backward: true})
	if err != nil {
		return catalog.Span{}, err
	}
	to, err := reach(catalog.Span{From: runs[0] + 1, To: field.MaxTime})
	return catalog.Span{From: from, To: to}, err
}

// track identifies one time series of a variable's fields, for all members: those of one level and grid.
// Where several periods end at one lead, rank counts them from the longest, so that totals since the start
// of the run make one track and 6-hour sums another.
type track struct {
	level field.Level
	grid  Blob
	rank  int
}

// trackKind is what the tracks of several runs must have in common to share a segment.
type trackKind struct {
	variable variableID
	track
	times int
}

func (p *planner) planSpan(ctx context.Context, id variableID, fields *catalog.Tree[entry], within catalog.Span) error {
	type ranked struct {
		key  field.Key
		rank int
	}
	last := map[field.Level]ranked{}
	tracks := map[track][]*entry{}
	var order []track
	within.Backward = true
	for e, err := range fields.Scan(ctx, within) {
		if err != nil {
			return err
		}
		if run, err := p.runs.Find(ctx, field.Key{Run: e.key.Run}); err != nil {
			return err
		} else if !run.sealed {
			continue
		}
		r, seen := last[e.key.Level]
		if !seen || timeOf(r.key) != timeOf(e.key) {
			r.rank = 0
		} else if r.key.Period != e.key.Period {
			r.rank++
		}
		last[e.key.Level] = ranked{e.key, r.rank}
		if p.damaged[e.tiles] {
			if e.series.segment.IsZero() {
				continue
			}
			e = new(*e)
			e.tiles = Blob{} // so its segment is not merged
		}
		t := track{e.key.Level, e.grid, r.rank}
		if tracks[t] == nil {
			order = append(order, t)
		}
		tracks[t] = append(tracks[t], e)
	}
	for _, t := range slices.Backward(order) {
		g, err := p.grid(ctx, t.grid)
		if fault.KindOf(p.explain(ctx, err)) == fault.Corrupt {
			continue // the fields on other grids need not wait
		} else if err != nil {
			return err
		}
		for _, entries := range cutByTime(toRebuild(tracks[t])) {
			p.planStacks(id, t, tiling.NewMap(g.Rows(), g.Cols()), entries)
		}
	}
	return nil
}

// instant is one time of a track, and so one row of a segment's stacks.
type instant struct {
	run  field.Time
	lead field.Seconds
}

func timeOf(k field.Key) instant { return instant{k.Run, k.Lead} }

// toRebuild returns, in order, a track's fields that are in no segment, and those of the segments that they should be
// merged with. As in a binary counter, a segment is merged once about as many fields have gathered as it has. So a field
// is rewritten only a few times, however it arrives, and few small segments are left.
func toRebuild(entries []*entry) []*entry {
	var chosen []*entry
	loose := map[instant]bool{}
	bySegment := map[Blob][]*entry{}
	for _, e := range entries {
		if e.series.segment.IsZero() {
			chosen, loose[timeOf(e.key)] = append(chosen, e), true
		} else {
			bySegment[e.series.segment] = append(bySegment[e.series.segment], e)
		}
	}
	segments := slices.SortedFunc(maps.Values(bySegment), func(a, b []*entry) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), catalog.CompareKeys(a[0].key, b[0].key))
	})
	for _, segment := range segments {
		if bits.Len(uint(len(segment))) > bits.Len(uint(len(chosen))) {
			break
		}
		gains := segment[0].series.times <= settledTimes || slices.ContainsFunc(segment, func(e *entry) bool { return loose[timeOf(e.key)] })
		if gains && !slices.ContainsFunc(segment, func(e *entry) bool { return !e.inMapLayout() }) {
			chosen = append(chosen, segment...)
		}
	}
	slices.SortFunc(chosen, func(a, b *entry) int { return catalog.CompareKeys(a.key, b.key) })
	return chosen
}

// timeStarts returns the index of the first of the ordered entries at each time.
func timeStarts(entries []*entry) (starts []int) {
	for i, e := range entries {
		if i == 0 || timeOf(e.key) != timeOf(entries[i-1].key) {
			starts = append(starts, i)
		}
	}
	return starts
}

// cutByTime cuts ordered entries evenly into as few parts as the length of a stack allows.
func cutByTime(entries []*entry) [][]*entry {
	starts := timeStarts(entries)
	times := len(starts)
	starts = append(starts, len(entries))
	parts := make([][]*entry, (times+tiling.MaxStackRows-1)/tiling.MaxStackRows)
	for i := range parts {
		parts[i] = entries[starts[i*times/len(parts)]:starts[(i+1)*times/len(parts)]]
	}
	return parts
}

// planStacks plans a segment with a stack for each member, or several if that would take too much memory.
func (p *planner) planStacks(id variableID, t track, layout tiling.Map, entries []*entry) {
	byMember := map[field.Member][]*entry{}
	var bytes int64
	for _, e := range entries {
		byMember[e.key.Member] = append(byMember[e.key.Member], e)
		bytes += e.bytes
	}
	times := len(timeStarts(entries))
	if bytes == 0 || times == 1 && p.Layouts().Map {
		return
	}
	parts := int(sourceBytes(layout, bytes)/maxSourceBytes) + 1
	for members := range slices.Chunk(slices.Sorted(maps.Keys(byMember)), (len(byMember)+parts-1)/parts) {
		plan := &segmentPlan{variable: p.variables.byID(id), grid: entries[0].grid, layout: layout, times: times}
		for _, member := range members {
			plan.stacks = append(plan.stacks, byMember[member])
			for _, e := range byMember[member] {
				plan.fields, plan.mapBytes = plan.fields+1, plan.mapBytes+e.bytes
			}
		}
		p.add(plan, trackKind{id, t, times})
	}
}

// add plans a segment, or makes its stacks part of a shared one.
func (p *planner) add(plan *segmentPlan, kind trackKind) {
	switch {
	case plan.fields <= shortFields && p.Layouts().Map:
		if to := p.shared; to != nil && p.mayJoin(to, plan) && to.absorb(plan, sharedFields) {
			return
		}
		p.shared = plan
	case plan.fields <= thinFields && p.archived != nil:
		p.archived[kind] = append(p.archived[kind], plan)
		return
	}
	p.plans = append(p.plans, plan)
}

// addArchived keeps the runs of one hour of the day together, because a backtest mostly takes one run of each day.
func (p *planner) addArchived() {
	hourOfDay := func(plan *segmentPlan) int { return plan.firstRun().UTC().Hour() }
	for _, plans := range p.archived {
		slices.SortStableFunc(plans, func(a, b *segmentPlan) int { return hourOfDay(a) - hourOfDay(b) })
		for i, plan := range plans {
			if i == 0 || !p.plans[len(p.plans)-1].absorb(plan, archiveFields) {
				p.plans = append(p.plans, plan)
			}
		}
	}
}

func (p *planner) mayJoin(to, plan *segmentPlan) bool {
	ours, theirs := to.firstRun(), plan.firstRun()
	return to.variable == plan.variable && to.grid == plan.grid && to.times == plan.times &&
		(ours == theirs || p.smallRuns[ours] && p.smallRuns[theirs])
}

// absorb takes over the stacks of another plan, unless the segment would then be too large.
func (p *segmentPlan) absorb(other *segmentPlan, mostFields int) bool {
	if p.fields+other.fields > mostFields || sourceBytes(p.layout, p.mapBytes+other.mapBytes) > maxSourceBytes {
		return false
	}
	p.stacks, p.fields, p.mapBytes = append(p.stacks, other.stacks...), p.fields+other.fields, p.mapBytes+other.mapBytes
	return true
}

func (p *segmentPlan) firstRun() field.Time { return p.stacks[0][0].key.Run }

// sourceBytes estimates how much of some fields' bytes lies in one whole map tile.
func sourceBytes(layout tiling.Map, bytes int64) int64 {
	const tileSide = 256
	share := float64(min(layout.Rows, tileSide)*min(layout.Cols, tileSide)) / float64(layout.Rows*layout.Cols)
	return int64(float64(bytes) * share)
}

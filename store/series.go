package store

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// The series layout is built and committed a batch of runs at a time, which bounds both memory and the work
// that an interruption loses.
const (
	batchFields = 50_000
	batchBytes  = 4 << 30
)

// BuildSeries builds what the sealed runs of a dataset still lack of the series layout, and commits it. It leaves out
// fields whose maps are damaged. It is safe to repeat, to interrupt and to race. It calls progress, unless that is nil,
// with the fields done so far, from one goroutine at a time.
func (s *Store) BuildSeries(ctx context.Context, name string, progress func(done, total int64)) error {
	if err := access.CheckWrite(ctx, name); err != nil {
		return err
	}
	var done, total int64
	damaged := map[Blob]bool{}
	for from := field.MinTime; ; {
		dataset{s, name}.refresh()
		snapshot, err := s.Snapshot(ctx, name, 0)
		if err != nil || !snapshot.Layouts().Series {
			return err
		}
		runs, fields, remaining, err := nextBatch(ctx, snapshot, from, total == 0 && progress != nil)
		if err == nil && len(runs) > 0 {
			total = max(total, done+remaining)
			err = buildBatch(ctx, snapshot, runs, damaged, func(share float64) {
				if progress != nil {
					progress(done+int64(share*float64(fields)), total)
				}
			})
		}
		if err == nil && len(runs) > 0 && s.bucket != nil && len(damaged) == 0 {
			err = snapshot.gatherMaps(ctx, runs)
		}
		if snapshot.overtaken(ctx, head{Oldest: snapshot.number}, err) {
			continue
		}
		if err != nil || len(runs) == 0 {
			return err
		}
		done, from = done+fields, runs[len(runs)-1].time+1
	}
}

// nextBatch returns the next runs to build, and their fields. If asked to, it counts those of later batches too.
func nextBatch(ctx context.Context, s *Snapshot, from field.Time, countAll bool) (runs []*runEntry, fields, all int64, err error) {
	var bytes int64
	for r, err := range s.runTree().Scan(ctx, catalog.Span{From: from, To: field.MaxTime, Marks: markUnbuilt}) {
		if err != nil {
			return nil, 0, 0, err
		}
		if fields < batchFields && bytes < batchBytes {
			runs, fields, bytes = append(runs, r), fields+int64(r.fields), bytes+r.bytes
		} else if !countAll {
			break
		}
		all += int64(r.fields)
	}
	return runs, fields, all, nil
}

func buildBatch(ctx context.Context, s *Snapshot, runs []*runEntry, damaged map[Blob]bool, progress func(share float64)) error {
	plans, err := planSegments(ctx, s, runs, damaged)
	if err != nil {
		return err
	}
	w, err := s.begin(ctx, WriteOptions{})
	if err != nil {
		return err
	}
	objects, err := w.buildSegments(ctx, plans, progress)
	if err == nil {
		_, err = w.commitChange(ctx, objects, func(c *change) (Receipt, error) {
			if err := c.placeSegments(ctx, plans); err != nil {
				return Receipt{}, err
			}
			return Receipt{}, c.markBuilt(ctx, runs)
		})
	}
	if err == nil {
		progress(1)
		return nil
	}
	err = errors.Join(err, w.Abort(ctx))
	if fault.KindOf(s.explain(ctx, err)) == fault.Corrupt && findDamagedMaps(ctx, s, plans, damaged) {
		slog.Warn("the series layout is built without some damaged fields: isotach check names them", "dataset", s.name, "cause", err)
		return buildBatch(ctx, s, runs, damaged, progress)
	}
	return err
}

// findDamagedMaps adds to a set the planned maps that cannot be read, and reports whether there were any.
func findDamagedMaps(ctx context.Context, s *Snapshot, plans []*segmentPlan, damaged map[Blob]bool) bool {
	before := len(damaged)
	for _, plan := range plans {
		for _, e := range slices.Concat(plan.stacks...) {
			if is, _ := e.current(s.dataset).mapIsDamaged(ctx); is {
				damaged[e.tiles] = true
			}
		}
	}
	return len(damaged) > before
}

// move is a field's new place in the series layout.
type move struct {
	planned *entry
	to      placement
}

// placeSegments points fields at their new segments.
func (c *change) placeSegments(ctx context.Context, plans []*segmentPlan) error {
	moves := map[variableID][]move{}
	for _, plan := range plans {
		share, rest := plan.bytes/int64(plan.fields), plan.bytes%int64(plan.fields)
		for stack, entries := range plan.stacks {
			for row, e := range entries {
				to := placement{plan.doc, int32(stack), int32(row), int32(plan.times), share + rest}
				moves[plan.variable.id] = append(moves[plan.variable.id], move{e, to})
				rest = 0
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(moves)) {
		if v := c.next.variables.byID(id); v != nil {
			if err := c.moveFields(ctx, v, moves[id]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *change) moveFields(ctx context.Context, v *variable, moves []move) (err error) {
	slices.SortFunc(moves, func(a, b move) int { return catalog.CompareKeys(a.planned.key, b.planned.key) })
	held := catalog.Finder[entry]{Tree: *c.base.fieldTree(v)}
	edit := held.Edit(c.out)
	for _, m := range moves {
		old, err := held.Find(ctx, m.planned.key)
		if err != nil {
			return err
		}
		// It may have been removed, replaced or built by someone else since the plan was made.
		if old == nil || old.grid != m.planned.grid || old.version != m.planned.version {
			continue
		}
		e := *old
		e.series = m.to
		// An analysis's small segments are yet to be merged, and merging starts from the map layout.
		if !c.base.Layouts().Map && (!c.base.Analysis() || m.to.times > settledTimes) {
			e.tiles, e.bytes = Blob{}, 0
		}
		run, err := c.editRun(ctx, e.key.Run)
		if err != nil {
			return err
		}
		c.grow(run, 0, e.size()-old.size())
		run.mapsDropped = false
		edit.Put(ctx, e)
		c.used[m.to.segment.Object] = true
	}
	v.fields, err = edit.Finish(ctx)
	return err
}

// markBuilt notes that runs need no more building, unless they have changed since they were planned.
func (c *change) markBuilt(ctx context.Context, planned []*runEntry) error {
	for _, was := range planned {
		r, err := c.run(ctx, was.time)
		if r != nil && r.grown == was.grown && len(r.unbuilt) > 0 {
			if r, err = c.editRun(ctx, was.time); err == nil {
				r.unbuilt = nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

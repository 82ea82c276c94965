package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// buildBytes bounds the map tiles that all workers of a build hold together.
const buildBytes = 192 << 20

// segmentBuild is a segment that is being built and written.
type segmentBuild struct {
	*segmentPlan
	series  tiling.Series
	room    slot
	waiting atomic.Int64 // map tiles still to transpose
	written atomic.Int64
}

// buildTask is all of a segment that lies under one map tile.
type buildTask struct {
	*segmentBuild
	mapTile int
}

// buildSegments writes the planned segments, on all cores, and returns the objects that hold them.
func (w *Write) buildSegments(ctx context.Context, plans []*segmentPlan, progress func(share float64)) ([]ObjectID, error) {
	var largest, total int64 = 1, 0
	for _, plan := range plans {
		largest = max(largest, sourceBytes(plan.layout, plan.mapBytes))
		total += int64(plan.fields * plan.layout.Tiles())
	}
	var mutex sync.Mutex
	var done int64
	packer := w.newPacker()
	tasks := make(chan buildTask)
	group, working := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), int(max(1, buildBytes/largest))) {
		group.Go(func() error {
			worker := transposer{packer: packer}
			for task := range tasks {
				if err := cmp.Or(worker.run(working, task), w.keepAlive(working)); err != nil {
					return err
				}
				mutex.Lock()
				done += int64(task.fields)
				progress(float64(done) / float64(total))
				mutex.Unlock()
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(tasks)
		return dispatch(working, packer, plans, tasks)
	})
	var objects []ObjectID
	err := group.Wait()
	if err == nil {
		objects, err = packer.close(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, packer.discard(ctx))
	}
	return objects, nil
}

func dispatch(ctx context.Context, packer *packer, plans []*segmentPlan, tasks chan<- buildTask) (err error) {
	for _, plan := range plans {
		b := &segmentBuild{segmentPlan: plan, series: tiling.NewSeries(plan.layout.Rows, plan.layout.Cols, len(plan.stacks), plan.fields)}
		if b.room, err = packer.reserve(ctx, plan.firstRun(), 1+b.series.Tiles(), plan.mapBytes); err != nil {
			return err
		}
		b.waiting.Store(int64(plan.layout.Tiles()))
		for mapTile := range plan.layout.Tiles() {
			select {
			case tasks <- buildTask{b, mapTile}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// transposer is a worker, with buffers that it reuses.
type transposer struct {
	*packer
	refs   []TileRef
	wanted []int
	tiles  [][]byte
}

func (t *transposer) run(ctx context.Context, task buildTask) error {
	sources, err := t.readSources(ctx, task)
	if err != nil {
		return err
	}
	err = tiling.Transpose(task.layout, task.series, task.mapTile, sources, func(seriesTile int, data []byte) error {
		task.written.Add(int64(len(data)))
		return cmp.Or(ctx.Err(), task.room.put(ctx, 1+seriesTile, data))
	})
	if err != nil {
		return fmt.Errorf("building the series layout of %s from run %s: %w", task.variable.FullName(), task.firstRun(), err)
	}
	if task.waiting.Add(-1) > 0 {
		return nil
	}
	task.doc, task.bytes = task.room.Blob, task.written.Load()
	header := segmentHeader{bytes: task.bytes, layout: task.series, codings: make([][]tiling.Coding, len(sources))}
	for i, stack := range sources {
		for _, source := range stack {
			header.codings[i] = append(header.codings[i], *source.Coding)
		}
	}
	body, err := catalog.Encode(header.code)
	if err == nil {
		document := catalog.Wrap(catalog.SegmentDocument, body)
		t.keepCopy(task.doc, document)
		err = task.room.put(ctx, 0, document)
	}
	if err == nil {
		t.release(ctx, task.room)
	}
	return err
}

// readSources reads one map tile of every field of a segment.
func (t *transposer) readSources(ctx context.Context, task buildTask) ([][]tiling.Source, error) {
	t.refs, t.wanted = t.refs[:0], t.wanted[:0]
	for _, stack := range task.stacks {
		for _, e := range stack {
			if !e.tiles.IsZero() {
				t.wanted = append(t.wanted, len(t.refs))
			}
			t.refs = append(t.refs, TileRef{e.tiles, int32(task.mapTile)})
		}
	}
	t.trimBuffers()
	if err := t.readTiles(ctx, t.refs, t.readWritten(t.refs, t.wanted, t.tiles), t.tiles); err != nil {
		return nil, task.blame(err)
	}
	sources, tiles := make([][]tiling.Source, len(task.stacks)), t.tiles
	for i, stack := range task.stacks {
		sources[i] = make([]tiling.Source, len(stack))
		for row, e := range stack {
			if sources[i][row].Coding = &e.coding; !e.tiles.IsZero() {
				sources[i][row].Tile = tiles[row]
			}
		}
		tiles = tiles[len(stack):]
	}
	return sources, nil
}

// blame says which field a damaged tile belongs to, so that it can be replaced or removed.
func (p *segmentPlan) blame(err error) error {
	if damaged, ok := errors.AsType[*TileError](err); ok {
		for _, e := range slices.Concat(p.stacks...) {
			if e.tiles == damaged.Ref.Blob {
				return fmt.Errorf("building the series layout of %s (%s): %w", p.variable.FullName(), e.key, err)
			}
		}
	}
	return err
}

// trimBuffers makes a buffer for each ref. Each grows to the largest tile that it has seen, so all are dropped
// if together they get too large.
func (t *transposer) trimBuffers() {
	bytes := 0
	for _, tile := range t.tiles {
		bytes += cap(tile)
	}
	if bytes > 2*maxSourceBytes {
		clear(t.tiles)
	}
	for len(t.tiles) < len(t.refs) {
		t.tiles = append(t.tiles, nil)
	}
}

package query

import (
	"context"
	"sync"

	"isotach/query/expr"
	"isotach/query/stats"
	"isotach/store"
	"isotach/tiling"
)

// worker is one goroutine's scratch space.
type worker struct {
	ctx context.Context

	decoder tiling.Decoder
	block   [blockSize * blockSize]float32
	chunk   chunk
	patches patchCuts
	readers []*reader
	refs    []store.TileRef
	reads   []patchRead
	tiles   [][]byte

	expression expr.Scratch
	statistics stats.Scratch
	inputs     [][]float32
	operands   [][]float32
	factors    []float64
	derived    []float32
	reduced    []float32
	states     []state
	totals     []total
	vectors    []float32
}

var workers = sync.Pool{New: func() any { return new(worker) }}

func newWorker(ctx context.Context) *worker {
	w, _ := workers.Get().(*worker)
	w.ctx = ctx
	return w
}

// recycle lets go of tiles and fields, and keeps the scratch space for the next request unless it has grown large.
func (w *worker) recycle() {
	w.ctx = nil
	for _, r := range w.readers {
		r.forget()
	}
	const mostValuesKept = 8 << 20
	values := cap(w.reduced) + 8*cap(w.totals)
	for _, s := range w.states[:cap(w.states)] {
		values += cap(s.values) + 2*cap(s.sums)
	}
	if values <= mostValuesKept {
		workers.Put(w)
	}
}

func (w *worker) reader(input int) *reader {
	for len(w.readers) <= input {
		w.readers = append(w.readers, new(reader))
	}
	return w.readers[input]
}

package query

import (
	"context"
	"sync"

	"isotach/query/expr"
	"isotach/query/stats"
)

// worker is one goroutine's scratch space.
type worker struct {
	ctx context.Context
	// lastChunk is the last of the consecutive chunks that the worker is going through.
	lastChunk int

	// stack lends rows to kernels. The first borrowed of them are in use.
	stack    [][]float32
	borrowed int
	kept     []*keptState

	// These must not be in use while another kernel is evaluated.
	chunk      chunk
	reader     reader
	expression expr.Scratch
	statistics stats.Scratch
	operands   [][]float32
	factors    []float64
	turns      [][2]float32

	totals []total
}

// keptState is what a kernel keeps in a worker from one chunk to the next.
type keptState struct {
	owner any
	tiles heldTiles
	// chunks are those that values or states hold. The states begin with that of firstChunk.
	chunks     interval
	firstChunk int
	values     []float32
	states     []state
}

var workers = sync.Pool{New: func() any { return new(worker) }}

// run does a task with a worker of its own.
func (t task) run(ctx context.Context) (err error) {
	defer recoverInto(&err)
	w, _ := workers.Get().(*worker)
	w.ctx, w.borrowed = ctx, 0
	err = t(w)
	w.ctx = nil
	w.forget(0)
	workers.Put(w)
	return err
}

// eval runs a kernel, and takes back what it has borrowed.
func (w *worker) eval(k kernel, chunk int, dst []float32) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	borrowed := w.borrowed
	err := k.eval(w, chunk, dst)
	w.borrowed = borrowed
	return err
}

// through calls f for consecutive chunks. Afterwards, it lets go of all that kernels have kept.
func (w *worker) through(chunks interval, f func(chunk int) error) error {
	w.lastChunk = chunks.to - 1
	defer w.forget(0)
	for chunk, borrowed := chunks.from, w.borrowed; chunk < chunks.to; chunk++ {
		if err := f(chunk); err != nil {
			return err
		}
		w.borrowed = borrowed
	}
	return nil
}

// borrow lends n values with undefined contents, until the kernel returns.
func (w *worker) borrow(n int) []float32 {
	if w.borrowed == len(w.stack) {
		w.stack = append(w.stack, nil)
	}
	w.borrowed++
	return resize(&w.stack[w.borrowed-1], n)
}

// keep returns the state that belongs to a kernel, which at first holds no chunks.
func (w *worker) keep(owner any) *keptState {
	for _, kept := range w.kept {
		if kept.owner == owner {
			return kept
		}
	}
	// The states past the end of the list have buffers that can be used again.
	n := len(w.kept)
	if n < cap(w.kept) && w.kept[:n+1][n] != nil {
		w.kept = w.kept[:n+1]
	} else {
		w.kept = append(w.kept, new(keptState))
	}
	w.kept[n].owner = owner
	return w.kept[n]
}

// forget drops all but the first n kept states, so that they pin no tiles or fields.
func (w *worker) forget(n int) {
	for _, kept := range w.kept[n:] {
		kept.owner, kept.chunks = nil, interval{}
		kept.tiles.drop()
	}
	w.kept = w.kept[:n]
}

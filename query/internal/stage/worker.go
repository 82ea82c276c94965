package stage

import (
	"context"
	"sync"

	"isotach/fault"
	"isotach/internal/small"
	"isotach/query/expr"
	"isotach/query/internal/scan"
	"isotach/query/internal/space"
	"isotach/query/stats"
)

// Worker is one goroutine's scratch space.
type Worker struct {
	ctx context.Context
	// lastChunk is the last of the consecutive chunks that the worker is going through.
	lastChunk int

	// stack lends rows to kernels. The first borrowed of them are in use.
	stack    [][]float32
	borrowed int
	kept     []*keptState

	// All kernels share the scratch below, so a kernel must not rely on it across a call to another kernel.
	chunk      space.Chunk
	reader     scan.Reader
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
	tiles scan.HeldTiles
	// chunks says which chunks values or states hold; it is empty in a new state. states[0] belongs to firstChunk.
	chunks     small.Interval
	firstChunk int
	values     []float32
	states     []state
	// pieces says, for a marginKernel, which piece of the margin each slot of values holds.
	pieces []int
	// For a verticalKernel, rows has the levels computed so far.
	rows [][2][]float32
}

var workers = sync.Pool{New: func() any { return new(Worker) }}

// Run does a task with a worker of its own.
func (t Task) Run(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	w, _ := workers.Get().(*Worker)
	w.ctx, w.borrowed = ctx, 0
	err = t(w)
	w.ctx = nil
	w.forget(0)
	workers.Put(w)
	return err
}

// Eval runs a kernel, and takes back what it has borrowed.
func (w *Worker) Eval(k Kernel, chunk int, dst []float32) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	borrowed := w.borrowed
	err := k.Eval(w, chunk, dst)
	w.borrowed = borrowed
	return err
}

// Through calls f for consecutive chunks. Afterwards, it lets go of all that kernels have kept.
func (w *Worker) Through(chunks small.Interval, f func(chunk int) error) error {
	w.lastChunk = chunks.To - 1
	defer w.forget(0)
	for chunk, borrowed := chunks.From, w.borrowed; chunk < chunks.To; chunk++ {
		if err := f(chunk); err != nil {
			return err
		}
		w.borrowed = borrowed
	}
	return nil
}

// Borrow lends n values with undefined contents, until the kernel returns.
func (w *Worker) Borrow(n int) []float32 {
	if w.borrowed == len(w.stack) {
		w.stack = append(w.stack, nil)
	}
	w.borrowed++
	return small.Resize(&w.stack[w.borrowed-1], n)
}

// keep returns the state that belongs to a kernel, which at first holds no chunks.
func (w *Worker) keep(owner any) *keptState {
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
func (w *Worker) forget(n int) {
	for _, kept := range w.kept[n:] {
		kept.owner, kept.chunks = nil, small.Interval{}
		kept.tiles.Drop()
	}
	w.kept = w.kept[:n]
}

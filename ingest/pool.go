package ingest

import (
	"context"
	"encoding/json"
	"runtime"
	"sync"
	"time"

	"isotach/fault"
	"isotach/ingest/source"
)

const (
	// defaultBudget is the memory for all workers together. The rest of a GiB is for this process.
	defaultBudget = 864 << 20
	// idleMemory is what a worker takes once ecCodes has read WMO's tables and a centre's.
	idleMemory = 112 << 20
	// usualPart is enough for a global field at a quarter of a degree.
	usualPart = 32 << 20
	// largePart is the size from which a worker gives a part's memory back, in place of keeping it for the next.
	largePart = 128 << 20
)

// pool starts workers as they are needed, up to a maximum count and a memory budget. A part that needs more than the whole
// budget runs alone.
type pool struct {
	command  []string
	limit    int
	budget   int64
	patience time.Duration

	mu       sync.Mutex
	changed  sync.Cond
	idle     []*worker
	busy     int
	memory   int64 // set aside for all workers, and for results that the sink has not had yet
	isClosed bool
}

// newPool takes a limit of 0 for the default.
func newPool(command []string, limit int, patience time.Duration) *pool {
	p := &pool{command: command, limit: limit, budget: max(defaultBudget, int64(limit)*(idleMemory+usualPart)), patience: patience}
	if limit == 0 {
		p.limit = min(runtime.GOMAXPROCS(0), defaultBudget/idleMemory)
	}
	p.changed.L = &p.mu
	return p
}

// acquire waits for a worker that may use this much more memory. It must then be passed to run.
func (p *pool) acquire(ctx context.Context, memory int64) (*worker, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	memory += idleMemory
	for !p.isClosed && ctx.Err() == nil {
		// A worker keeps the memory of its largest small part.
		var w *worker
		more := memory
		if len(p.idle) > 0 {
			w = p.idle[len(p.idle)-1]
			more = max(0, memory-w.memory)
		}
		fits := p.memory+more <= p.budget
		switch {
		case !fits && len(p.idle) > 1:
			p.retire(p.idle[0])
			p.idle = p.idle[1:]
		case p.busy == p.limit || !fits && (p.busy > 0 || w != nil && p.memory > w.memory):
			p.changed.Wait()
		default:
			return p.take(w, more)
		}
	}
	return nil, context.Canceled
}

func (p *pool) take(w *worker, memory int64) (_ *worker, err error) {
	if w != nil {
		p.idle = p.idle[:len(p.idle)-1]
	} else if w, err = startWorker(p.command); err != nil {
		return nil, fault.Unavailable.Errorf("cannot start a worker process: %w", err)
	}
	p.busy++
	p.memory += memory
	w.memory += memory
	return w, nil
}

func (p *pool) retire(w *worker) {
	w.stop()
	p.memory -= w.memory
}

// run has an acquired worker do what is asked, and returns the worker to the pool.
func (p *pool) run(ctx context.Context, w *worker, asked request, file source.File, part source.Part, emit func(*result)) (err error) {
	asked.IsLarge, asked.Size = part.Memory >= largePart, len(part.Data)
	if asked.Settings, err = json.Marshal(file.Settings); err == nil {
		asked.Name, asked.Path = file.Name, file.Path
		err = w.do(ctx, asked, part.Data, p.patience, emit)
	}
	if part.Recycle != nil {
		part.Recycle()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.changed.Broadcast()
	p.busy--
	if asked.IsLarge {
		p.memory -= w.memory - idleMemory
		w.memory = idleMemory
	}
	if w.isGone {
		p.retire(w)
	} else {
		p.idle = append(p.idle, w)
	}
	return err
}

// setAside counts a result against the budget until the returned function is called.
func (p *pool) setAside(size int64) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.memory += size
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.memory -= size
		p.changed.Broadcast()
	}
}

// close ends all workers. The context of those at work must have been canceled.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isClosed = true
	p.changed.Broadcast()
	for p.busy > 0 {
		p.changed.Wait()
	}
	for _, w := range p.idle {
		w.stop()
	}
}

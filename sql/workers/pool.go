// Package workers runs DuckDB in child processes, so that no statement can crash the gateway, use up its memory, or
// outlast its call. A worker runs one statement at a time, and is kept for the next. It holds no data of its own: the
// gateway reads the tables, and streams them to it.
package workers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"isotach/fault"
	"isotach/sql/duck"
)

const (
	// spareBytes is what the workers may hold together beyond the limit, for what they need before any statement.
	spareBytes = 128 << 20
	// workerBytes is the most that an idle worker may hold. The limit has room for one worker for each so many bytes.
	workerBytes = 64 << 20
	// idleLimit is how long an idle worker is kept, unless it is the only one.
	idleLimit = time.Minute
	// stallLimit is how long a client may sit on a worker that others wait for.
	stallLimit = 5 * time.Second
	// watchPeriod is short enough that a statement can take only some tens of megabytes unseen.
	watchPeriod = 10 * time.Millisecond
)

var (
	errClosed  = fault.Unavailable.Errorf("the gateway is stopping")
	errStalled = fault.Canceled.Errorf("the client took no rows for %s, while other statements waited to run", stallLimit)
)

// Pool starts workers as they are needed, and keeps them within one limit of memory. It is safe for concurrent use.
type Pool struct {
	memoryBytes int64
	stallLimit  time.Duration
	// places holds a token for each worker in use.
	places chan struct{}
	reaped sync.WaitGroup

	mutex      sync.Mutex
	idle, busy []*worker
	waiting    int
	watching   bool
	closed     bool
}

// NewPool returns a pool whose statements share so many bytes. It starts no process. The caller closes it.
func NewPool(memoryBytes int64) *Pool {
	return &Pool{memoryBytes: memoryBytes, stallLimit: stallLimit, places: make(chan struct{}, (memoryBytes+spareBytes)/workerBytes)}
}

// Close ends all workers, and so their statements.
func (p *Pool) Close() {
	p.mutex.Lock()
	p.closed = true
	for _, w := range slices.Concat(p.idle, p.busy) {
		w.kill(errClosed)
	}
	p.mutex.Unlock()
	p.reaped.Wait()
}

// Text runs one of a few quick queries of the program's own, whose result is one string.
func (p *Pool) Text(ctx context.Context, query string, arguments ...string) (string, error) {
	w, answer, err := p.ask(ctx, message{Verb: askText, Text: query, Arguments: arguments})
	if err == nil {
		p.release(w)
	}
	return answer.Text, err
}

// ask makes a request of a free worker. Unless that fails, the caller releases the worker.
func (p *Pool) ask(ctx context.Context, request message) (*worker, message, error) {
	for {
		w, err := p.acquire(ctx)
		if err != nil {
			return nil, message{}, err
		}
		var answer message
		stop := w.killWhenDone(ctx)
		if err = w.send(request); err == nil {
			answer, err = w.receive()
		}
		stop()
		// A worker that died while it was idle has left the request unread.
		unread := w.expiry != nil && !w.isKilled() && (errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET))
		if err != nil {
			err = w.lost()
		}
		if err = cmp.Or(err, answer.err()); err == nil {
			return w, answer, nil
		}
		if p.release(w); !unread {
			return nil, message{}, err
		}
	}
}

func (p *Pool) acquire(ctx context.Context) (*worker, error) {
	if err := p.takePlace(ctx); err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	w, err := p.idleOrNew()
	if err != nil {
		<-p.places
		return nil, err
	}
	w.holders.Add(1)
	if p.busy = append(p.busy, w); !p.watching {
		p.watching = true
		time.AfterFunc(watchPeriod, p.watch)
	}
	return w, nil
}

func (p *Pool) takePlace(ctx context.Context) error {
	count := func(change int) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.waiting += change
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	count(1)
	defer count(-1)
	select {
	case p.places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Pool) idleOrNew() (*worker, error) {
	if p.closed {
		return nil, errClosed
	}
	// The newest is taken, so that those which are not needed expire.
	if last := len(p.idle) - 1; last >= 0 {
		w := p.idle[last]
		p.idle = p.idle[:last]
		w.expiry.Stop()
		return w, nil
	}
	w, err := startWorker(p.memoryBytes)
	if err != nil {
		return nil, fault.Unavailable.Errorf("cannot start a worker process for SQL: %w", err)
	}
	p.reaped.Go(func() {
		<-w.ended
		defer w.letGo()
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.idle = without(p.idle, w)
		p.vacate(w) // now, as its statement may go on waiting for a slow client
	})
	return w, nil
}

func without(workers []*worker, w *worker) []*worker {
	return slices.DeleteFunc(workers, func(other *worker) bool { return other == w })
}

func (p *Pool) release(w *worker) {
	defer w.letGo()
	// A worker that has grown is ended, as only its exit frees all the memory that a large statement took.
	if w.residentBytes() > workerBytes {
		w.kill(nil)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.vacate(w) && !w.isKilled() {
		p.idle = append(p.idle, w)
		w.expiry = time.AfterFunc(idleLimit, func() { p.expire(w) })
	}
}

// vacate frees a worker's place, and reports whether it had one.
func (p *Pool) vacate(w *worker) bool {
	if !slices.Contains(p.busy, w) {
		return false
	}
	p.busy = without(p.busy, w)
	<-p.places
	return true
}

func (p *Pool) expire(w *worker) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) > 1 && slices.Contains(p.idle, w) {
		p.idle = without(p.idle, w)
		w.kill(nil)
	}
}

// watch runs for as long as any worker is busy.
func (p *Pool) watch() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.holdMemory()
	p.cutStalled()
	if p.watching = len(p.busy) > 0; p.watching {
		time.AfterFunc(watchPeriod, p.watch)
	}
}

// holdMemory ends workers until the rest fit the limit: first the idle ones, then the largest. DuckDB's own limit
// knows of no other worker, and leaves out the strings, lists and maps that expressions and aggregates build.
func (p *Pool) holdMemory() {
	sizes, excess := map[*worker]int64{}, -p.memoryBytes-spareBytes
	for _, w := range slices.Concat(p.idle, p.busy) {
		if !w.isKilled() {
			sizes[w] = w.residentBytes() + int64(len(w.shared))
			excess += sizes[w]
		}
	}
	if excess <= 0 {
		return
	}
	slices.SortFunc(p.busy, func(a, b *worker) int { return cmp.Compare(sizes[b], sizes[a]) })
	for _, w := range slices.Concat(p.idle, p.busy) {
		if excess > 0 {
			w.kill(duck.ErrMemory)
			p.idle, excess = without(p.idle, w), excess-sizes[w]
		}
	}
}

// cutStalled takes workers from clients that have stopped reading, one for each statement that waits.
func (p *Pool) cutStalled() {
	wanted := p.waiting - (cap(p.places) - len(p.places))
	for _, w := range p.busy {
		if w.isKilled() {
			wanted--
		}
	}
	for _, w := range p.busy {
		if since := w.stalled.Load(); wanted > 0 && !w.isKilled() && since != nil && time.Since(*since) > p.stallLimit {
			w.kill(errStalled)
			wanted--
		}
	}
}

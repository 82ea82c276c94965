package exec

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"isotach/internal/admission"
	"isotach/query/internal/stage"
)

const (
	// maxBytesAhead bounds the slabs, finished or not, that wait for one reader.
	maxBytesAhead    = 64 << 20
	remoteSlabsAhead = 256
	// Work below this many blocks is done sooner than another thread wakes.
	costWorthSharing = 400
	// Work above this many blocks, about half a millisecond, takes turns with other large work.
	costOfLargeWork = 2500
)

// schedule runs the tasks of slabs on all cores, and delivers the slabs in order. The caller's
// goroutine works too, so a small request starts no other; helpers leave when the queue is empty,
// so a stalled reader holds none.
type schedule struct {
	ctx    context.Context
	cancel context.CancelCauseFunc // nil until a slab is queued
	// account is charged for the slabs ahead, once the request has shown itself to be large.
	account *admission.Account
	large   bool
	// remote is set if the tasks mostly wait for the network. They then do not queue for a turn on the cores.
	remote atomic.Bool

	ahead      []charged
	bytesAhead int64
	room       [1]charged

	mutex   sync.Mutex
	queue   []queued
	helpers int
	working sync.WaitGroup
}

type charged struct {
	*Slab
	charge int64
}

type queued struct {
	slab *Slab
	task stage.Task
}

// runSlabs calls next for each slab that is left in cut, and deliver once that slab is finished.
func runSlabs(ctx context.Context, cut *cutter, next func() (*Slab, error), deliver func(*Slab) error) error {
	s := &schedule{ctx: ctx, account: admission.Of(ctx)}
	s.ahead = s.room[:0]
	defer s.close()
	costAhead := 0
	for ; ; s.dropFirst() {
		for len(s.ahead) == 0 || len(s.ahead) < s.mostSlabsAhead() {
			need := cut.peek()
			added, err := s.Add(need, next)
			if err != nil {
				return err
			} else if added == nil {
				break
			}
			s.remote.Store(added.remote)
			if costAhead += added.cost; !s.large && costAhead < costWorthSharing {
				return s.runAlone(added, deliver)
			}
			s.push(added, min(s.mostHelpers(), need.workers-1, costAhead/costWorthSharing))
		}
		if len(s.ahead) == 0 {
			return nil
		}
		if err := s.await(s.ahead[0].Slab); err != nil {
			return err
		}
		if err := deliver(s.ahead[0].Slab); err != nil {
			return err
		}
	}
}

// mostSlabsAhead keeps all cores busy or, for a remote store, many requests under way.
func (s *schedule) mostSlabsAhead() int {
	if s.remote.Load() {
		return remoteSlabsAhead
	}
	return 2*runtime.GOMAXPROCS(0) + 2
}

// runAlone makes a small result, which is one slab, without the queue.
func (s *schedule) runAlone(only *Slab, deliver func(*Slab) error) error {
	if s.remote.Load() {
		s.account.Rest()
	}
	if err := runInOrder(s.ctx, append(only.tasks, only.finish...)); err != nil {
		return cmp.Or(context.Cause(s.ctx), err)
	}
	return deliver(only)
}

// Add makes the next slab. If the reader needs that slab now, Add waits for memory. If it is further ahead, Add returns
// nil unless there is memory to spare.
func (s *schedule) Add(need need, next func() (*Slab, error)) (added *Slab, err error) {
	bytes := need.bytes
	switch s.large = s.large || need.followed || bytes > admission.Small; {
	case !s.large:
		bytes = 0
	case len(s.ahead) == 0:
		if err := s.account.Take(s.ctx, bytes); err != nil {
			return nil, err
		}
	case s.bytesAhead >= maxBytesAhead || !s.account.TakeSpare(bytes):
		return nil, nil
	}
	// Until the slab holds the charge, a failure or a panic must not lose it.
	defer func() { s.account.Give(bytes) }()
	if added, err = next(); added == nil || err != nil {
		return nil, err
	}
	actual := int64(added.bytes()) + added.fetchedAhead
	bytes += added.fetchedAhead
	if s.large = s.large || actual > admission.Small || added.cost > costOfLargeWork; !s.large {
		s.account.NoteSmall()
	} else if actual > bytes {
		if err := s.account.Take(s.ctx, actual-bytes); err != nil {
			return nil, err
		}
		bytes = actual
	}
	s.ahead, s.bytesAhead, bytes = append(s.ahead, charged{added, bytes}), s.bytesAhead+bytes, 0
	return added, nil
}

func (s *schedule) dropFirst() {
	first := s.ahead[0]
	first.Release()
	s.account.Give(first.charge)
	s.ahead[0], s.ahead, s.bytesAhead = charged{}, s.ahead[1:], s.bytesAhead-first.charge
}

func (s *schedule) close() {
	if s.cancel != nil {
		s.cancel(nil)
		s.working.Wait()
	}
	for len(s.ahead) > 0 {
		s.dropFirst()
	}
	if s.large {
		s.account.Rest()
	}
}

func (s *schedule) mostHelpers() int {
	if s.remote.Load() {
		return runtime.GOMAXPROCS(0) - 1
	}
	return s.account.Helpers()
}

func (s *schedule) push(added *Slab, helpers int) {
	if s.cancel == nil {
		s.ctx, s.cancel = context.WithCancelCause(s.ctx)
	}
	if len(added.tasks) == 0 {
		added.tasks = []stage.Task{func(*stage.Worker) error { return nil }}
	}
	added.done = make(chan struct{})
	added.pending.Store(int32(len(added.tasks)))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, t := range added.tasks {
		s.queue = append(s.queue, queued{added, t})
	}
	added.tasks = nil
	for ; s.helpers < min(helpers, len(s.queue)); s.helpers++ {
		s.working.Go(func() {
			for next, ok := s.pop(true); ok; next, ok = s.pop(true) {
				s.run(next)
			}
		})
	}
}

func (s *schedule) pop(helper bool) (next queued, ok bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.queue) == 0 || s.ctx.Err() != nil || helper && s.helpers > s.mostHelpers() {
		if helper {
			s.helpers--
		}
		return queued{}, false
	}
	next, s.queue[0], s.queue = s.queue[0], queued{}, s.queue[1:]
	return next, true
}

func (s *schedule) await(wanted *Slab) error {
	if s.remote.Load() {
		s.account.Rest()
	}
	if s.large {
		defer s.account.Turn() // to deliver it
	}
	for wanted.pending.Load() > 0 {
		if s.large && !s.remote.Load() {
			s.account.Turn()
		}
		next, ok := s.pop(false)
		if !ok {
			break
		}
		s.run(next)
	}
	select {
	case <-wanted.done:
	default:
		select {
		case <-wanted.done:
		case <-s.ctx.Done():
		}
	}
	return context.Cause(s.ctx)
}

func (s *schedule) run(next queued) {
	err := next.task.Run(s.ctx)
	if err == nil && next.slab.pending.Add(-1) == 0 {
		if err = runInOrder(s.ctx, next.slab.finish); err == nil {
			close(next.slab.done)
		}
	}
	if err != nil {
		s.cancel(err)
	}
}

func runInOrder(ctx context.Context, tasks []stage.Task) error {
	for _, t := range tasks {
		if err := t.Run(ctx); err != nil {
			return err
		}
	}
	return nil
}

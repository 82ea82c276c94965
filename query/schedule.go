package query

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"isotach/fault"
)

const (
	// maxBytesAhead bounds the slabs, finished or not, that wait for their readers in all queries together.
	// Past it, each query makes one slab at a time.
	maxBytesAhead = 64 << 20
	// Work below this many blocks is done sooner than another thread wakes.
	costWorthSharing = 400
)

var bytesAhead atomic.Int64

// schedule runs the tasks of slabs on all cores, and delivers the slabs in order. The caller's
// goroutine works too, so a small request starts no other; helpers leave when the queue is empty,
// so a stalled reader holds none.
type schedule struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mutex   sync.Mutex
	queue   []queued
	helpers int
	working sync.WaitGroup
}

type queued struct {
	slab *slab
	task task
}

// runSlabs calls next until it returns nil, and deliver for each slab once it is finished.
func runSlabs(ctx context.Context, next func() (*slab, error), deliver func(*slab) error) error {
	s := &schedule{}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	var ahead []*slab
	dropFirst := func() {
		bytesAhead.Add(-int64(ahead[0].bytes()))
		ahead[0].release()
		ahead[0], ahead = nil, ahead[1:]
	}
	defer func() {
		s.cancel(nil)
		s.working.Wait()
		for len(ahead) > 0 {
			dropFirst()
		}
	}()
	threads, costAhead := runtime.GOMAXPROCS(0), 0
	for more := true; ; {
		for more && (len(ahead) == 0 || len(ahead) < 2*threads+2 && bytesAhead.Load() < maxBytesAhead) {
			added, err := next()
			if err != nil {
				return err
			}
			if more = added != nil; more {
				ahead, costAhead = append(ahead, added), costAhead+added.cost
				bytesAhead.Add(int64(added.bytes()))
				s.push(added, min(threads-1, costAhead/costWorthSharing))
			}
		}
		if len(ahead) == 0 {
			return nil
		}
		if err := s.await(ahead[0]); err != nil {
			return err
		}
		if err := deliver(ahead[0]); err != nil {
			return err
		}
		dropFirst()
	}
}

func (s *schedule) push(added *slab, helpers int) {
	if len(added.tasks) == 0 {
		added.tasks = []task{func(*worker) error { return nil }}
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
	if len(s.queue) == 0 || s.ctx.Err() != nil {
		if helper {
			s.helpers--
		}
		return queued{}, false
	}
	next, s.queue[0], s.queue = s.queue[0], queued{}, s.queue[1:]
	return next, true
}

func (s *schedule) await(wanted *slab) error {
	for wanted.pending.Load() > 0 {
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
	defer func() {
		// A helper's panic would end the whole process, out of reach of a server's own guard.
		if cause := recover(); cause != nil {
			s.cancel(fault.Internal.Errorf("the query failed: %v\n%s", cause, debug.Stack()))
		}
	}()
	w := newWorker(s.ctx)
	err := next.task(w)
	if err == nil && next.slab.pending.Add(-1) == 0 {
		if next.slab.finish != nil {
			err = next.slab.finish(w)
		}
		if err == nil {
			close(next.slab.done)
		}
	}
	if err != nil {
		s.cancel(err)
	}
	w.recycle()
}

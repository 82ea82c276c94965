package admission

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Go's scheduler has no priorities, and looks at the network only every 10 ms while all cores are busy. So large
// work queues here instead, and leaves a core free for as long as small calls keep coming.
const (
	// slice is how long a turn lasts while others wait.
	slice = 2 * time.Millisecond
	// lease ends a turn that is not handed on. Its holder may be waiting for a disk, or for another in the queue.
	lease = 20 * time.Millisecond
	// courtesy is how long a core stays free after a small call.
	courtesy = 250 * time.Millisecond
)

type turns struct {
	// busy is len(running), for those who do not lock.
	busy      atomic.Int32
	lastSmall atomic.Pointer[time.Time]

	mutex   sync.Mutex
	running []turn
	waiting []turn
	ticking bool
}

type turn struct {
	account *Account
	since   time.Time
	begun   chan struct{}
}

// NoteSmall tells large work that a small call has come.
func (a *Account) NoteSmall() {
	if a != nil && a.budget.turns.busy.Load() > 0 && a.held.Load() == 0 {
		a.budget.turns.lastSmall.Store(new(time.Now()))
	}
}

func (t *turns) courteous() bool {
	last := t.lastSmall.Load()
	return last != nil && time.Since(*last) < courtesy
}

func (t *turns) cores() int {
	if t.courteous() {
		return max(1, runtime.GOMAXPROCS(0)-1)
	}
	return runtime.GOMAXPROCS(0)
}

// Helpers returns how many goroutines the call may keep busy besides its own.
func (a *Account) Helpers() int {
	if a == nil {
		return runtime.GOMAXPROCS(0) - 1
	}
	return max(0, a.budget.turns.cores()/max(1, int(a.budget.turns.busy.Load()))-1)
}

// Turn returns when the call may use a core. Large work calls it every millisecond or so.
func (a *Account) Turn() {
	if a == nil {
		return
	}
	t := &a.budget.turns
	t.mutex.Lock()
	if i := t.indexOf(a); i >= 0 && time.Since(t.running[i].since) < slice {
		t.mutex.Unlock()
		return
	}
	begun := make(chan struct{})
	t.waiting = append(t.waiting, turn{account: a, begun: begun})
	t.end(a)
	t.mutex.Unlock()
	<-begun
	if t.courteous() {
		// Go runs a goroutine that has just been woken before others that are ready, so yield to the small calls among those.
		runtime.Gosched()
		t.restart(a)
	}
}

func (t *turns) restart(a *Account) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if i := t.indexOf(a); i >= 0 {
		t.running[i].since = time.Now()
	}
}

// Rest hands on the call's turn, if it has one.
func (a *Account) Rest() {
	if a != nil {
		a.budget.turns.mutex.Lock()
		defer a.budget.turns.mutex.Unlock()
		a.budget.turns.end(a)
	}
}

func (t *turns) indexOf(a *Account) int {
	return slices.IndexFunc(t.running, func(r turn) bool { return r.account == a })
}

// end takes away an account's turn and those that have lapsed, and starts as many as then fit.
func (t *turns) end(a *Account) {
	now := time.Now()
	t.running = slices.DeleteFunc(t.running, func(r turn) bool {
		age := now.Sub(r.since)
		return r.account == a || age > lease || age > slice && r.account.away.Load() > 0
	})
	for cores := t.cores(); len(t.waiting) > 0 && len(t.running) < cores; t.waiting = slices.Delete(t.waiting, 0, 1) {
		if next := t.waiting[0].account; t.indexOf(next) < 0 {
			t.running = append(t.running, turn{account: next, since: now})
		}
		close(t.waiting[0].begun)
	}
	t.busy.Store(int32(len(t.running)))
	if len(t.waiting) > 0 && !t.ticking {
		t.ticking = true
		time.AfterFunc(slice, t.tick)
	}
}

func (t *turns) tick() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.ticking = false
	t.end(nil)
}

package admission

import (
	"sync/atomic"
	"time"
)

// stallLimit is how long a client may sit on memory that others wait for.
const stallLimit = 5 * time.Second

// client tracks how long a call has waited for its client since it last made progress.
type client struct {
	hangUp func()
	away   atomic.Int32 // how many of the call's goroutines wait for the client
	// In nanoseconds: when the present wait began, and how long the earlier ones took.
	awaySince, awayBefore atomic.Int64
}

var started = time.Now()

func nanoseconds() int64 { return int64(time.Since(started)) }

func (c *client) hasClient() bool { return c.hangUp != nil }

func (c *client) isStalled() bool {
	return c.hasClient() && c.away.Load() > 0 && c.awayBefore.Load()+nanoseconds()-c.awaySince.Load() > int64(stallLimit)
}

// Away says that the call now waits for its client, to send or to take something. Back must follow.
func (a *Account) Away() {
	if a == nil {
		return
	}
	if a.held.Load() > 0 && a.away.Load() == 0 {
		a.awaySince.Store(nanoseconds())
	}
	a.away.Add(1)
}

// Back ends what Away began. Large work then waits for its turn.
func (a *Account) Back() {
	if a != nil && a.away.Add(-1) == 0 && a.held.Load() > 0 {
		a.awayBefore.Add(nanoseconds() - a.awaySince.Load())
		a.Turn()
	}
}

// ProgressBytes is about how much a client has to send or take within stallLimit.
const ProgressBytes = 1 << 20

// Progress says that the client has sent or taken a batch, or ProgressBytes.
func (a *Account) Progress() {
	if a != nil && a.held.Load() > 0 {
		a.awaySince.Store(nanoseconds())
		a.awayBefore.Store(0)
	}
}

// cutStalled hangs up on the stalled clients that keep a claim waiting.
func (b *Budget) cutStalled(c *claim) {
	var stalled []*Account
	b.mutex.Lock()
	for a := range b.holders {
		if a != c.account && (a == b.inReserve || !b.isHuge(c)) && a.isStalled() {
			a.Progress()
			stalled = append(stalled, a)
			b.hangUps++
		}
	}
	b.mutex.Unlock()
	for _, a := range stalled {
		a.hangUp()
	}
}

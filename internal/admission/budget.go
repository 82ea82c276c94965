// Package admission shares a gateway's memory and cores between its calls. Small work is never counted and never
// waits. Large work waits for room in order of arrival, and then takes turns on the cores.
//
// A front opens an Account for each call, which travels in the context. Without one, nothing waits.
package admission

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"isotach/fault"
)

const (
	// Small is the most memory that work may take without being counted.
	Small = 256 << 10
	// DefaultBytes is the usual size of a Budget.
	DefaultBytes = 512 << 20
	// patience is how long a client's call waits for memory.
	patience = time.Minute
	// maxHugeWaiting bounds the queue of huge calls. Flight has buffered a few megabytes for each.
	maxHugeWaiting = 32
)

// Budget is the memory that all large work shares. It is never overdrawn.
//
// A call learns step by step how much it needs, so calls that each hold a part could wait for one another for ever.
// The budget therefore has two parts. All calls share a quarter. The rest is the reserve, which one call at a time
// gets when it is huge or the shared part is full. That call can always go on, or else is too large altogether.
type Budget struct {
	capacity int64
	turns    turns

	mutex     sync.Mutex
	used      int64
	holders   map[*Account]struct{}
	inReserve *Account
	waiting   []*claim
	hangUps   int64
}

type claim struct {
	account *Account
	bytes   int64
	decided chan struct{}
	refusal error
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	return &Budget{capacity: bytes, holders: map[*Account]struct{}{}}
}

// Usage is the state of a budget.
type Usage struct{ Capacity, Used, Waiting, HangUps int64 }

// Usage says how much is held, how many wait, and how many stalled clients have been cut off so far.
func (b *Budget) Usage() Usage {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return Usage{b.capacity, b.used, int64(len(b.waiting)), b.hangUps}
}

func (b *Budget) shared() int64  { return b.capacity / 4 }
func (b *Budget) reserve() int64 { return b.capacity - b.shared() }

func (b *Budget) sharedInUse() int64 {
	if b.inReserve == nil {
		return b.used
	}
	return b.used - b.inReserve.held.Load()
}

// total is what the account would hold with the claim.
func (c *claim) total() int64 { return c.account.held.Load() + c.bytes }

// isHuge reports whether a claim must wait for the reserve, as it would crowd out the shared part.
func (b *Budget) isHuge(c *claim) bool { return c.total() > b.shared()/2 }

// take returns once the account has been charged, or with the reason why not.
func (b *Budget) take(ctx context.Context, a *Account, bytes int64) error {
	c := &claim{account: a, bytes: bytes, decided: make(chan struct{})}
	b.mutex.Lock()
	b.waiting = append(b.waiting, c)
	b.decide()
	if a.hasClient() && a.held.Load() == 0 && b.isHuge(c) && b.hugeWaiting() > maxHugeWaiting {
		b.refuse(c, fault.Unavailable.Errorf("the gateway is busy: %d requests of this size wait for memory; try again later", maxHugeWaiting))
	}
	b.mutex.Unlock()
	select {
	case <-c.decided:
		return c.refusal
	default:
		a.Rest()
		return b.await(ctx, c)
	}
}

func (b *Budget) hugeWaiting() (count int) {
	for _, c := range b.waiting {
		if b.isHuge(c) {
			count++
		}
	}
	return count
}

func (b *Budget) await(ctx context.Context, c *claim) error {
	for began, ticks := time.Now(), time.Tick(stallLimit/10); ; {
		var reason error
		select {
		case <-c.decided:
			return c.refusal
		case <-ctx.Done():
			reason = context.Cause(ctx)
		case <-ticks:
			if !c.account.hasClient() || time.Since(began) < patience {
				b.cutStalled(c)
				continue
			}
			reason = fault.Unavailable.Errorf("the gateway is busy: this request has waited a minute for %s of memory; "+
				"try again later, or give the gateway more with --query-memory", humanize.IBytes(uint64(c.bytes)))
		}
		b.mutex.Lock()
		b.refuse(c, reason)
		b.mutex.Unlock()
	}
}

// refuse ends a claim's wait, unless it has been decided.
func (b *Budget) refuse(c *claim, reason error) {
	if i := slices.Index(b.waiting, c); i >= 0 {
		b.waiting, c.refusal = slices.Delete(b.waiting, i, i+1), reason
		close(c.decided)
		b.decide()
	}
}

// decide grants the claims that fit, and refuses those that never will.
func (b *Budget) decide() {
	if a := b.inReserve; a != nil && (a.held.Load() == 0 || a.held.Load() <= b.shared()/2 && b.used <= b.shared()) {
		b.inReserve = nil
	}
	queued := false // set once an earlier claim waits for the shared part
	b.waiting = slices.DeleteFunc(b.waiting, func(c *claim) bool {
		a := c.account
		switch {
		case c.total() > b.reserve() && a.pipelined.Load() && c.bytes <= b.reserve():
			return false
		case c.total() > b.reserve():
			c.refusal = b.tooLarge(c.total())
		case a == b.inReserve:
		case !b.isHuge(c) && b.sharedInUse()+c.bytes <= b.shared() && (!queued || a.held.Load() > 0):
		case b.inReserve == nil:
			b.inReserve = a
		default:
			queued = queued || !b.isHuge(c)
			return false
		}
		if c.refusal == nil {
			b.charge(a, c.bytes)
		}
		close(c.decided)
		return true
	})
}

func (b *Budget) tooLarge(bytes int64) error {
	return fault.TooLarge.Errorf("this request needs at least %s of memory at once, and the gateway allows one request %s: "+
		"ask for fewer places, columns or times at a time, or give the gateway more with --query-memory",
		humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(b.reserve())))
}

// takeSpare charges the account if nobody waits for the part that it draws on, and a good deal of that stays free.
func (b *Budget) takeSpare(a *Account, bytes int64) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	spare := len(b.waiting) == 0 && a.held.Load()+bytes <= b.reserve()/2
	if a != b.inReserve {
		spare = b.hugeWaiting() == len(b.waiting) && b.sharedInUse()+bytes <= b.shared()*3/4
	}
	if spare {
		b.charge(a, bytes)
	}
	return spare
}

func (b *Budget) give(a *Account, bytes int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.charge(a, -bytes)
	b.decide()
}

func (b *Budget) charge(a *Account, bytes int64) {
	b.used += bytes
	if a.held.Add(bytes) > 0 {
		a.Progress()
		b.holders[a] = struct{}{}
	} else {
		delete(b.holders, a)
	}
}

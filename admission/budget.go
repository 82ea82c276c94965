// Package admission shares a gateway's memory and cores between its calls. Small work is never counted and never
// waits. Large work waits for room in order of arrival, and then takes turns on the cores.
//
// A front opens an Account for each call, which travels in the context. Without one, nothing waits.
package admission

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Small is the most memory that work may take without being counted.
	Small = 256 << 10
	// DefaultBytes is the usual size of a Budget.
	DefaultBytes = 256 << 20
	// stallLimit is how long a client may sit on memory that others wait for.
	stallLimit = 5 * time.Second
)

// Budget is the memory that all large work shares.
type Budget struct {
	capacity   int64
	stallLimit time.Duration
	turns      turns

	mutex   sync.Mutex
	used    int64
	holders map[*Account]struct{}
	waiting []*claim
	hangUps int64
}

type claim struct {
	account *Account
	bytes   int64
	granted chan struct{}
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	return &Budget{capacity: bytes, stallLimit: stallLimit, holders: map[*Account]struct{}{}}
}

// Usage is the state of a budget.
type Usage struct{ Capacity, Used, Waiting, HangUps int64 }

// Usage says how much is held, how many wait, and how many stalled clients have been cut off so far.
func (b *Budget) Usage() Usage {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return Usage{b.capacity, b.used, int64(len(b.waiting)), b.hangUps}
}

// Account is what one call holds. It is safe for concurrent use, and nil is an account without limits.
type Account struct {
	budget *Budget
	hangUp func()
	away   atomic.Int32 // how many of its goroutines wait for the client
	// These change under the budget's mutex.
	held  atomic.Int64
	moved time.Time
}

type accountKey struct{}

// Open returns a context with a new account. hangUp, unless nil, cuts its client off without waiting.
func (b *Budget) Open(ctx context.Context, hangUp func()) (context.Context, *Account) {
	if b == nil {
		return ctx, nil
	}
	a := &Account{budget: b, hangUp: hangUp}
	return context.WithValue(ctx, accountKey{}, a), a
}

// Of returns the account of a context.
func Of(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}

// Budget returns what the account draws on, for work that outlives its call.
func (a *Account) Budget() *Budget {
	if a == nil {
		return nil
	}
	return a.budget
}

// PlanBytes is about the memory that it takes to parse and plan a request.
func PlanBytes(request []byte) int64 { return 8 * int64(len(request)) }

// Reserve waits until a piece of work may take so many bytes. It holds them until release is called.
func Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	a := Of(ctx)
	if a == nil || bytes <= Small {
		return func() {}, nil
	}
	if err := a.Take(ctx, bytes); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		a.Give(bytes)
		a.Rest()
	}), nil
}

// Take waits for room, and then for a turn. An account that holds something already may overdraw the budget,
// or calls could wait for each other for ever. What is larger than the whole budget runs alone.
func (a *Account) Take(ctx context.Context, bytes int64) error {
	if a == nil || bytes == 0 {
		return nil
	}
	b, c := a.budget, &claim{a, bytes, make(chan struct{})}
	b.mutex.Lock()
	b.waiting = append(b.waiting, c)
	b.grant()
	b.mutex.Unlock()
	select {
	case <-c.granted:
	default:
		a.Rest()
		if err := b.await(ctx, c); err != nil {
			return err
		}
	}
	a.Turn()
	return nil
}

func (b *Budget) await(ctx context.Context, c *claim) error {
	for ticks := time.Tick(b.stallLimit / 10); ; {
		select {
		case <-c.granted:
			return nil
		case <-ticks:
			b.cutStalled(c)
		case <-ctx.Done():
			b.mutex.Lock()
			defer b.mutex.Unlock()
			if i := slices.Index(b.waiting, c); i >= 0 {
				b.waiting = slices.Delete(b.waiting, i, i+1)
			} else {
				b.charge(c.account, -c.bytes)
			}
			b.grant()
			return context.Cause(ctx)
		}
	}
}

// TakeSpare takes memory for work that could as well wait, if more than half of the budget would stay free.
func (a *Account) TakeSpare(bytes int64) bool {
	if a == nil {
		return true
	}
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	spare := len(b.waiting) == 0 && b.used+bytes <= b.capacity/2
	if spare {
		b.charge(a, bytes)
	}
	return spare
}

// Give hands back what Take or TakeSpare has taken.
func (a *Account) Give(bytes int64) {
	if a == nil || bytes == 0 {
		return
	}
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	a.budget.charge(a, -bytes)
	a.budget.grant()
}

func (b *Budget) charge(a *Account, bytes int64) {
	b.used += bytes
	if a.moved = time.Now(); a.held.Add(bytes) > 0 {
		b.holders[a] = struct{}{}
	} else {
		delete(b.holders, a)
	}
}

func (b *Budget) grant() {
	first := true
	b.waiting = slices.DeleteFunc(b.waiting, func(c *claim) bool {
		if fits := b.used == 0 || b.used+c.bytes <= b.capacity; c.account.held.Load() == 0 && (!first || !fits) {
			first = false
			return false
		}
		b.charge(c.account, c.bytes)
		close(c.granted)
		return true
	})
}

// cutStalled hangs up on the clients that keep the first claim waiting.
func (b *Budget) cutStalled(c *claim) {
	var stalled []*Account
	b.mutex.Lock()
	for a := range b.holders {
		if len(b.waiting) > 0 && b.waiting[0] == c && a.hangUp != nil && a.away.Load() > 0 && time.Since(a.moved) > b.stallLimit {
			stalled, a.moved = append(stalled, a), time.Now()
			b.hangUps++
		}
	}
	b.mutex.Unlock()
	for _, a := range stalled {
		a.hangUp()
	}
}

// Away says that the call now waits for its client, to send or to take something. Back must follow.
func (a *Account) Away() {
	if a != nil {
		a.away.Add(1)
	}
}

// Back ends what Away began. Large work then waits for its turn.
func (a *Account) Back() {
	if a != nil && a.away.Add(-1) == 0 && a.held.Load() > 0 {
		a.Turn()
	}
}

package admission

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Account is what one call holds. It is safe for concurrent use, and nil is an account without limits.
type Account struct {
	budget    *Budget
	held      atomic.Int64 // it changes under the budget's mutex
	pipelined atomic.Bool
	client

	mutex sync.Mutex
	holds map[*Hold]struct{} // those that have taken something
	// request holds the memory for the call's request, until a plan takes it over.
	request atomic.Pointer[Hold]
}

type accountKey struct{}

// Open returns a context with a new account, which the caller must End. hangUp cuts its client off without waiting.
// Work that has no client gives nil, and waits for memory as long as it takes.
func (b *Budget) Open(ctx context.Context, hangUp func()) (context.Context, *Account) {
	if b == nil {
		return ctx, nil
	}
	a := &Account{budget: b}
	a.hangUp = hangUp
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

// HandOver gives a job that outlives its call an account of its own, which ends with the job's context. The call
// lets go of what it holds, or the job might wait for that.
func HandOver(call, job context.Context) context.Context {
	from := Of(call)
	if from == nil {
		return job
	}
	from.End()
	job, to := from.budget.Open(job, nil)
	context.AfterFunc(job, to.End)
	return job
}

// End releases every Hold that is left. The account may then serve another call.
func (a *Account) End() {
	if a == nil {
		return
	}
	a.request.Store(nil)
	if a.held.Load() == 0 {
		return
	}
	a.mutex.Lock()
	left := slices.Collect(maps.Keys(a.holds))
	a.mutex.Unlock()
	for _, h := range left {
		h.Release()
	}
}

// Limit is the most that the call may hold at once.
func (a *Account) Limit() int64 {
	if a == nil {
		return math.MaxInt64
	}
	return a.budget.reserve()
}

// Pipeline declares that the call frees memory by itself as its work proceeds, as an upload does after each field. A Take
// that would pass the call's limit then waits for that, instead of being refused.
func (a *Account) Pipeline() {
	if a != nil {
		a.pipelined.Store(true)
	}
}

// Take waits for room, and then for a turn. It refuses at once what would take the call past its limit.
func (a *Account) Take(ctx context.Context, bytes int64) error {
	if a == nil || bytes == 0 {
		return nil
	}
	err := a.budget.take(ctx, a, bytes)
	if err == nil {
		a.Turn()
	}
	return err
}

// TakeSpare takes memory for work that could as well wait, if there is plenty.
func (a *Account) TakeSpare(bytes int64) bool { return a == nil || a.budget.takeSpare(a, bytes) }

// Give hands back what Take or TakeSpare has taken.
func (a *Account) Give(bytes int64) {
	if a != nil && bytes != 0 {
		a.budget.give(a, bytes)
	}
}

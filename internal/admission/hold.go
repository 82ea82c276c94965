package admission

import (
	"context"
	"sync"
)

// Hold is the memory of one thing that grows, such as a plan. It is not counted while it is Small. It is safe for
// concurrent use, and nil is a hold without limits.
type Hold struct {
	account *Account

	mutex sync.Mutex
	// needed is in use, and taken is what the account has been charged, which may be more.
	needed, taken int64
}

// NewHold returns an empty hold on the context's account.
func NewHold(ctx context.Context) *Hold {
	if a := Of(ctx); a != nil {
		return &Hold{account: a}
	}
	return nil
}

// Reserve waits until a piece of work may take so many bytes. It holds them until release is called, or the call ends.
func Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	var h *Hold
	if bytes > Small {
		h = NewHold(ctx)
	}
	if h == nil {
		return func() {}, nil
	}
	return h.Release, h.Add(ctx, bytes)
}

type holdKey struct{}

// With returns a context in which Charge adds to the hold.
func (h *Hold) With(ctx context.Context) context.Context {
	if h == nil {
		return ctx
	}
	return context.WithValue(ctx, holdKey{}, h)
}

// Charge is Add for the hold of a context. It also fails if the context has ended, so a long loop needs no other check.
func Charge(ctx context.Context, bytes int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h, _ := ctx.Value(holdKey{}).(*Hold)
	return h.Add(ctx, int64(bytes))
}

// Add waits until the thing may grow by so many bytes.
func (h *Hold) Add(ctx context.Context, bytes int64) error {
	if h == nil {
		return nil
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	needed := h.needed + bytes
	if needed > max(h.taken, Small) {
		// Many small additions come to the budget as one.
		if err := h.resize(ctx, max(needed, min(h.taken+Small, h.account.Limit()))); err != nil {
			return err
		}
	}
	h.needed = needed
	return nil
}

// Bytes returns how much has been added.
func (h *Hold) Bytes() int64 {
	if h == nil {
		return 0
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.needed
}

// Trim gives back what was taken in advance and has not been needed.
func (h *Hold) Trim() {
	if h != nil {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.shrink(h.needed)
	}
}

// Release gives everything back. It may be called again.
func (h *Hold) Release() {
	if h != nil {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.needed = 0
		h.shrink(0)
	}
}

// resize makes the hold take just so many bytes.
func (h *Hold) resize(ctx context.Context, bytes int64) error {
	if bytes <= max(h.taken, Small) {
		h.shrink(bytes)
		return nil
	}
	a := h.account
	if bytes > a.Limit() { // a pipelined Take would wait for ever for this hold's own memory
		return a.budget.tooLarge(bytes)
	}
	if err := a.Take(ctx, bytes-h.taken); err != nil {
		return err
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.holds == nil {
		a.holds = map[*Hold]struct{}{}
	}
	h.taken, a.holds[h] = bytes, struct{}{}
	return nil
}

func (h *Hold) shrink(bytes int64) {
	if bytes <= Small {
		bytes = 0
	}
	if bytes >= h.taken {
		return
	}
	a := h.account
	a.Give(h.taken - bytes)
	if h.taken = bytes; bytes == 0 {
		a.Rest()
		a.mutex.Lock()
		defer a.mutex.Unlock()
		delete(a.holds, h)
	}
}

// Package inflight does a piece of work once for all who want it at the same time. Unlike singleflight, it lets each
// of them leave when its context ends, and it stops the work when the last has left.
package inflight

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// Group is safe for concurrent use. Its zero value is ready.
type Group[K comparable, V any] struct {
	mutex   sync.Mutex
	calls   map[K]*call[V]
	running sync.WaitGroup
}

type call[V any] struct {
	cancel  context.CancelFunc
	waiting int
	done    chan struct{}
	value   V
	err     error
}

// Do returns the outcome of work, or of the work that is under way for the key. The work gets the values of the
// first caller's context. A panic in it becomes an error.
func (g *Group[K, V]) Do(ctx context.Context, key K, work func(context.Context) (V, error)) (value V, err error) {
	if err := ctx.Err(); err != nil {
		return value, err
	}
	c := g.join(ctx, key, work)
	defer g.leave(key, c)
	select {
	case <-c.done:
		return c.value, c.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// Wait returns when no work runs any more, not even that which all its callers have left.
func (g *Group[K, V]) Wait() { g.running.Wait() }

func (g *Group[K, V]) join(ctx context.Context, key K, work func(context.Context) (V, error)) *call[V] {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if c := g.calls[key]; c != nil {
		c.waiting++
		return c
	}
	if g.calls == nil {
		g.calls = map[K]*call[V]{}
	}
	c := &call[V]{waiting: 1, done: make(chan struct{})}
	g.calls[key] = c
	ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	g.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				c.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			g.mutex.Lock()
			defer g.mutex.Unlock()
			g.forget(key, c)
			close(c.done)
		}()
		c.value, c.err = work(ctx)
	})
	return c
}

func (g *Group[K, V]) leave(key K, c *call[V]) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if c.waiting--; c.waiting == 0 {
		c.cancel()
		g.forget(key, c)
	}
}

func (g *Group[K, V]) forget(key K, c *call[V]) {
	if g.calls[key] == c {
		delete(g.calls, key)
	}
}

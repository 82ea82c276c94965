package cache

import (
	"context"
	"sync"
)

// Claims lets callers who each want many values fetch every value only once. Its zero value is ready for use.
type Claims[K comparable, V any] struct {
	mutex   sync.Mutex
	pending map[K]claim[V]
}

// claim is one value of a batch.
type claim[V any] struct {
	*batch[V]
	index int
}

// batch is one caller's fetch. Once done is closed, it has values unless it failed.
type batch[V any] struct {
	done   chan struct{}
	values []V
}

// Fetch sets into[i] to the value of key(i) for each wanted i. It calls fetch for those that nobody is fetching, and
// waits for the rest. If another's fetch fails, it tries those itself.
func (c *Claims[K, V]) Fetch(ctx context.Context, key func(i int) K, wanted []int, into []V, fetch func(own []int) error) error {
	for len(wanted) > 0 {
		b, own, others, claims := c.claim(key, wanted)
		if err := c.run(b, key, own, into, fetch); err != nil {
			return err
		}
		wanted = nil
		for n, i := range others {
			select {
			case <-claims[n].done:
			case <-ctx.Done():
				return ctx.Err()
			}
			if claims[n].values == nil {
				wanted = append(wanted, i)
			} else {
				into[i] = claims[n].values[claims[n].index]
			}
		}
	}
	return nil
}

func (c *Claims[K, V]) claim(key func(i int) K, wanted []int) (b *batch[V], own, others []int, claims []claim[V]) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.pending == nil {
		c.pending = map[K]claim[V]{}
	}
	b = &batch[V]{done: make(chan struct{})}
	for _, i := range wanted {
		if theirs, taken := c.pending[key(i)]; taken {
			others, claims = append(others, i), append(claims, theirs)
		} else {
			c.pending[key(i)], own = claim[V]{b, len(own)}, append(own, i)
		}
	}
	return b, own, others, claims
}

func (c *Claims[K, V]) run(b *batch[V], key func(i int) K, own []int, into []V, fetch func([]int) error) error {
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		for _, i := range own {
			delete(c.pending, key(i))
		}
		close(b.done)
	}()
	if len(own) == 0 {
		return nil
	} else if err := fetch(own); err != nil {
		return err
	}
	for _, i := range own {
		b.values = append(b.values, into[i])
	}
	return nil
}

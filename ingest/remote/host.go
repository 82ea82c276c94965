package remote

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// regainAfter is how many requests must succeed for a host to get back one of the connections that it has refused.
const regainAfter = 64

// host is what is known of one server or bucket. It holds requests to the user's limits and to the server's own.
type host struct {
	transport
	slots       *semaphore.Weighted
	connections int
	pace        *rate.Limiter

	hasAnswered, ignoresRanges atomic.Bool
	// indexForm is the one of indexPaths that was found last.
	indexForm atomic.Int32

	mu sync.Mutex
	// withheld counts the slots that were not given back, because the server asked for fewer requests.
	withheld, successes int
	pausedUntil         time.Time
}

func newHost(t transport, opts Options) *host {
	h := &host{transport: t, slots: semaphore.NewWeighted(int64(opts.Connections)), connections: opts.Connections, pace: rate.NewLimiter(rate.Inf, 1)}
	if opts.RequestsPerMinute > 0 {
		h.pace.SetLimit(rate.Every(time.Minute / time.Duration(opts.RequestsPerMinute)))
	}
	return h
}

// enter waits until a request may be sent. Unless it fails, leave must follow.
func (h *host) enter(ctx context.Context) error {
	if err := h.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	h.mu.Lock()
	pause := time.Until(h.pausedUntil)
	h.mu.Unlock()
	err := sleep(ctx, pause)
	if err == nil {
		err = h.pace.Wait(ctx)
	}
	if err != nil {
		h.slots.Release(1)
	}
	return err
}

// leave ends a request. If the server asked to slow down, it pauses the host and withholds one connection.
func (h *host) leave(plea *throttled) {
	h.mu.Lock()
	defer h.mu.Unlock()
	freed := int64(1)
	if plea != nil {
		if until := time.Now().Add(plea.pause); until.After(h.pausedUntil) {
			h.pausedUntil = until
		}
		if h.successes = 0; h.withheld+1 < h.connections {
			h.withheld, freed = h.withheld+1, 0
		}
	} else if h.successes++; h.successes >= regainAfter && h.withheld > 0 {
		h.successes, h.withheld, freed = 0, h.withheld-1, 2
	}
	h.slots.Release(freed)
}

func sleep(ctx context.Context, span time.Duration) error {
	if span > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(span):
		}
	}
	return ctx.Err()
}

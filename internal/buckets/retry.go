package buckets

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"isotach/fault"
)

// Each service's library tries a request three times, but not one whose body is cut.
const (
	maxTries = 6
	// patience is the time after which no further try begins.
	patience = 10 * time.Second
)

// Retry calls try until it gives anything but fault.Unavailable, or has done so too often.
func Retry(ctx context.Context, try func() error) (err error) {
	pauses := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2.5, MaxInterval: patience}
	for tries, began := 1, time.Now(); ctx.Err() == nil; tries++ {
		// There is always a second try, because one stalled connection alone takes longer than patience.
		if err = try(); fault.KindOf(err) != fault.Unavailable || tries == maxTries || tries > 1 && time.Since(began) > patience {
			return err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

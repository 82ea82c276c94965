package storetest

import (
	"sync/atomic"
	"time"
)

// Clock is a clock for store.Options that moves only when it is told to. Its zero value is at the start of 2027.
type Clock struct{ passed atomic.Int64 }

// Now returns the time.
func (c *Clock) Now() time.Time {
	return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.passed.Load()))
}

// Advance moves the clock on.
func (c *Clock) Advance(by time.Duration) { c.passed.Add(int64(by)) }

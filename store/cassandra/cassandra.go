// Package cassandra keeps a store in a keyspace of Apache Cassandra 5.0. docs/format.md describes its tables.
//
// Every statement may be sent any number of times, to any node, and arrive late. That is what lets a
// request go on to a second node while the first is still silent.
package cassandra

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"isotach/store"
)

const (
	// maxBytesInFlight bounds the tiles that are sent and not yet acknowledged.
	maxBytesInFlight = 16 << 20
	// maxReadsInFlight bounds the queries for tiles that wait for an answer.
	maxReadsInFlight = 128
	// fanOut is how many queries one call has under way.
	fanOut = 16
)

// Driver is a store.Driver.
type Driver struct {
	*connection
	cql statements

	epoch            atomic.Uint64
	sending, reading *semaphore.Weighted
}

var _ store.RemoteDriver = (*Driver)(nil)

// Open connects to the store at a URL, and creates its keyspace and tables if they are missing.
func Open(ctx context.Context, url string) (*Driver, error) { return open(ctx, url, true) }

// OpenExisting is Open, except that it creates nothing: a missing store is fault.NotFound.
func OpenExisting(ctx context.Context, url string) (*Driver, error) { return open(ctx, url, false) }

func open(ctx context.Context, url string, create bool) (*Driver, error) {
	at, err := parseLocation(url)
	if err != nil {
		return nil, err
	}
	c, err := connect(ctx, at)
	if err != nil {
		return nil, err
	}
	if err := c.prepareSchema(ctx, create); err != nil {
		c.close()
		return nil, err
	}
	return &Driver{
		connection: c, cql: statementsFor(at.keyspace),
		sending: semaphore.NewWeighted(maxBytesInFlight), reading: semaphore.NewWeighted(maxReadsInFlight),
	}, nil
}

// Remote implements store.RemoteDriver.
func (d *Driver) Remote() {}

// Epoch knows only of this driver's swaps.
func (d *Driver) Epoch() uint64 { return d.epoch.Load() }

// MakeRoom has nothing to give up.
func (d *Driver) MakeRoom() bool { return false }

// Close drops the connections.
func (d *Driver) Close() error {
	d.close()
	return nil
}

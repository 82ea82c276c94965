package cassandra

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

// tripCounter finds the longest chain of reads of which each began after the one before had ended.
type tripCounter struct {
	*Driver
	mutex sync.Mutex
	trips int
}

func (c *tripCounter) begin() (end func()) {
	c.mutex.Lock()
	before := c.trips
	c.mutex.Unlock()
	time.Sleep(100 * time.Millisecond) // so that reads which are sent together overlap
	return func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.trips = max(c.trips, before+1)
	}
}

func (c *tripCounter) Get(ctx context.Context, table, key string) ([]byte, error) {
	defer c.begin()()
	return c.Driver.Get(ctx, table, key)
}

func (c *tripCounter) List(ctx context.Context, table string) ([]store.Record, error) {
	defer c.begin()()
	return c.Driver.List(ctx, table)
}

func (c *tripCounter) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	defer c.begin()()
	return c.Driver.Read(ctx, dataset, id, indexes, into)
}

func testFirstRequest(t *testing.T, url string) {
	var fields []storetest.Field
	for i := range 1000 * 6 {
		key := field.Key{Run: field.Time(i / 6 * 3600), Member: field.NoMember, Step: field.Step{Lead: field.Seconds(i%6) * field.Hour}}
		fields = append(fields, storetest.Sample(storetest.Grid(t, 20, 30), storetest.Surface("t2m", "K"), key, 0))
	}
	storetest.Write(t, storetest.OpenDriver(t, openDriver(t, url), store.Options{}), "gfs", store.WriteOptions{}, fields...)
	for _, keys := range []string{`"lead": 3`, `"points": [[48.1, 11.6]]`} {
		counter := &tripCounter{Driver: openDriver(t, url)}
		readValues(t, storetest.OpenDriver(t, counter, store.Options{}), fmt.Sprintf(`{"dataset": "gfs", "variables": "t2m", "shape": "values", %s}`, keys))
		counter.mutex.Lock()
		require.Contains(t, []int{2, 3, 4}, counter.trips, "opening, and then %s", keys)
		counter.mutex.Unlock()
	}
}

package store

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// readThrough reads the keys from..to through a cache, and returns how many it lacked.
func readThrough(c *clock[int, int], from, to int) (misses int) {
	for key := from; key < to; key++ {
		if _, ok := c.get(key); !ok {
			c.put(key, key, 0)
			misses++
		}
	}
	return misses
}

func TestAFullCacheTakesNewKeysInAtOnce(t *testing.T) {
	c := newClock[int, int](100 * clockOverhead)
	for range 20 {
		readThrough(c, 0, 100)
	}
	require.Equal(t, 60, readThrough(c, 100, 160))
	require.Zero(t, readThrough(c, 100, 160))
	require.Len(t, c.entries, 100)
}

func TestKeysInUseOutlastAScan(t *testing.T) {
	c := newClock[int, int](100 * clockOverhead)
	readThrough(c, 0, 10)
	for from := 10; from < 1000; from += 50 {
		require.Zero(t, readThrough(c, 0, 10))
		readThrough(c, from, from+50)
	}
}

func TestAValueLargerThanTheCacheEvictsNothing(t *testing.T) {
	c := newClock[int, int](100 * clockOverhead)
	readThrough(c, 0, 100)
	c.put(100, 100, 100*clockOverhead)
	require.Zero(t, readThrough(c, 0, 100))
	require.Len(t, c.entries, 100)
}

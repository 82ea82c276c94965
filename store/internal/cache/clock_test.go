package cache

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// readThrough reads the keys from..to through a cache, and returns how many it lacked.
func readThrough(c *Clock[int, int], from, to int) (misses int) {
	for key := from; key < to; key++ {
		if _, ok := c.Get(key); !ok {
			c.Put(key, key, 0)
			misses++
		}
	}
	return misses
}

func TestAFullCacheTakesNewKeysInAtOnce(t *testing.T) {
	c := NewClock[int, int](100 * Overhead)
	for range 20 {
		readThrough(c, 0, 100)
	}
	require.Equal(t, 60, readThrough(c, 100, 160))
	require.Zero(t, readThrough(c, 100, 160))
	require.Len(t, c.entries, 100)
}

func TestKeysInUseOutlastAScan(t *testing.T) {
	c := NewClock[int, int](100 * Overhead)
	readThrough(c, 0, 10)
	for from := 10; from < 1000; from += 50 {
		require.Zero(t, readThrough(c, 0, 10))
		readThrough(c, from, from+50)
	}
}

func TestAValueLargerThanTheCacheEvictsNothing(t *testing.T) {
	c := NewClock[int, int](100 * Overhead)
	readThrough(c, 0, 100)
	c.Put(100, 100, 100*Overhead)
	require.Zero(t, readThrough(c, 0, 100))
	require.Len(t, c.entries, 100)
}

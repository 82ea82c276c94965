package cassandra

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/internal/cluster"
	"isotach/store"
	"isotach/store/storetest"
)

func needsNodes(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts Cassandra")
	}
}

// startNodes starts a cluster that the end of the test kills.
func startNodes(t *testing.T, nodes int, env ...string) *cluster.Cluster {
	needsNodes(t)
	c, err := cluster.Start(t.TempDir(), nodes, append(env, cluster.Brief)...)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// TestOneNode shares a node among its parts. Each has a keyspace of its own.
func TestOneNode(t *testing.T) {
	needsNodes(t)
	hosts := os.Getenv(cluster.Variable)
	if hosts == "" {
		hosts = startNodes(t, 1, fmt.Sprint("CASSANDRA_SETTINGS=tombstone_failure_threshold: ", mostTombstones)).URL
	}
	newURL := func(t *testing.T) string {
		keyspace := fmt.Sprintf("test_%x", rand.Uint64())
		dropAtEnd(t, hosts+"/"+keyspace)
		return hosts + "/" + keyspace
	}
	t.Run("Suite", func(t *testing.T) {
		storetest.Suite(t, func(t *testing.T) storetest.Connect {
			url := newURL(t)
			return func() (store.Driver, error) { return Open(t.Context(), url) }
		})
	})
	t.Run("Schema", func(t *testing.T) { testSchema(t, newURL(t)) })
	t.Run("Format1", func(t *testing.T) { testFormat1(t, newURL(t)) })
	t.Run("FirstRequest", func(t *testing.T) { testFirstRequest(t, newURL(t)) })
	shared := newURL(t)
	for name, test := range map[string]func(*testing.T, *Driver){
		"LostAnswers":         testLostAnswers,
		"EmptiedHours":        testEmptiedHours,
		"BusyHour":            testBusyHour,
		"DeletedWhileWritten": testDeletedWhileWritten,
		"DamagedEverywhere":   testDamagedEverywhere,
		"FewQueries":          testFewQueries,
	} {
		t.Run(name, func(t *testing.T) { test(t, openDriver(t, shared)) })
	}
}

func dropAtEnd(t *testing.T, url string) {
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		c := connectTo(ctx, t, url)
		defer c.close()
		require.NoError(t, c.define(ctx, "DROP KEYSPACE IF EXISTS "+c.at.keyspace))
	})
}

func connectTo(ctx context.Context, t *testing.T, url string) *connection {
	at, err := parseLocation(url)
	require.NoError(t, err)
	c, err := connect(ctx, at)
	require.NoError(t, err)
	return c
}

func openDriver(t *testing.T, url string) *Driver {
	d, err := Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

// putObject writes an object of random tiles, and returns them.
func putObject(t *testing.T, d *Driver, dataset string, id store.ObjectID, count, size int) [][]byte {
	w, err := d.Create(t.Context(), dataset, id)
	require.NoError(t, err)
	random, tiles := rand.NewChaCha8([32]byte{byte(id.Serial)}), make([][]byte, count)
	for i := range tiles {
		tiles[i] = make([]byte, size)
		_, _ = random.Read(tiles[i])
		require.NoError(t, w.Put(t.Context(), int64(i), tiles[i]))
	}
	require.NoError(t, w.Close(t.Context()))
	return tiles
}

// countedDriver counts the reads that reach a driver.
type countedDriver struct {
	*Driver
	reads atomic.Int64
}

func (d *countedDriver) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	d.reads.Add(1)
	return d.Driver.Read(ctx, dataset, id, indexes, into)
}

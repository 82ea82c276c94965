package cassandra

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/cluster"
	"isotach/store"
	"isotach/store/storetest"
)

// deadline is only there to end a test that hangs.
const deadline = 4 * time.Minute

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		require.Less(t, time.Since(began), deadline, err)
	}
}

// threeNodes is a cluster with two gateways' stores, which keep no tiles and are never reopened.
type threeNodes struct {
	*cluster.Cluster
	driver *Driver
	stores [2]*store.Store
}

func TestThreeNodes(t *testing.T) {
	c := &threeNodes{Cluster: startNodes(t, 3)}
	c.driver = openDriver(t, c.URL+"/weather")
	for i := range c.stores {
		// Each knows of one node, which will be killed.
		c.stores[i] = storetest.OpenDriver(t, openDriver(t, "cassandra://"+c.Address(i+1)+"/weather"), store.Options{CacheBytes: -1})
	}
	factors, err := selectRows(t.Context(), c.driver.connection, oneColumn[map[string]string],
		"SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'weather'")
	require.NoError(t, err)
	require.Equal(t, "3", factors[0]["datacenter1"])

	_ = t.Run("SeenWithinASecond", c.testSeenWithinASecond) &&
		t.Run("Rivals", c.testRivals) &&
		t.Run("SpaceComesBack", c.testSpaceComesBack) &&
		t.Run("OneFails", c.testOneFails) &&
		t.Run("TwoFailThenAll", c.testTwoFailThenAll) &&
		t.Run("DamagedDisk", c.testDamagedDisk)
}

func (c *threeNodes) run(t *testing.T, args ...string) {
	t.Helper()
	_, err := c.Run(args...)
	require.NoError(t, err)
}

// sample returns the nth field of a member. Four make a run.
func sample(t *testing.T, member field.Member, n, revision int) storetest.Field {
	key := field.Key{Run: field.Time(n / 4 * 86400), Member: member, Step: field.Step{Lead: field.Seconds(n%4) * field.Hour}}
	return storetest.Sample(storetest.Grid(t, 20, 300), storetest.Surface("t2m", "K"), key, revision)
}

func commit(ctx context.Context, st *store.Store, dataset string, fields ...storetest.Field) (store.Receipt, error) {
	return storetest.Commit(ctx, st, dataset, store.WriteOptions{}, store.SealAll, fields...)
}

func (c *threeNodes) testSeenWithinASecond(t *testing.T) {
	for n := range 2 {
		receipt, err := commit(t.Context(), c.stores[0], "seen", sample(t, 0, n, 0))
		require.NoError(t, err)
		time.Sleep(time.Second)
		snapshot, err := c.stores[1].Snapshot(t.Context(), "seen", 0)
		require.NoError(t, err)
		require.Equal(t, receipt.Commit, snapshot.Commit())
	}
}

func (c *threeNodes) testRivals(t *testing.T) {
	var winners []storetest.Field
	for n := range 4 {
		rivals := [2]storetest.Field{sample(t, 0, n, 0), sample(t, 0, n, 1)}
		var outcomes [2]error
		var racing sync.WaitGroup
		for i, st := range c.stores {
			racing.Go(func() { _, outcomes[i] = commit(t.Context(), st, "rivals", rivals[i]) })
		}
		racing.Wait()
		winner := slices.Index(outcomes[:], nil)
		require.NotEqual(t, -1, winner, outcomes)
		require.Equal(t, fault.Conflict, fault.KindOf(outcomes[1-winner]), outcomes)
		winners = append(winners, rivals[winner])
	}
	c.requireHolds(t, "rivals", winners...)
}

func (c *threeNodes) requireHolds(t *testing.T, dataset string, fields ...storetest.Field) {
	t.Helper()
	storetest.RequireHolds(t, storetest.OpenDriver(t, openDriver(t, c.URL+"/weather"), store.Options{}), dataset, fields...)
}

// tileFiles flushes the first node's tiles to its disk, and returns their files and size.
func (c *threeNodes) tileFiles(t *testing.T) (files []string, bytes int64) {
	c.run(t, "tool", "1", "flush", "weather", "tiles")
	files, err := filepath.Glob(filepath.Join(c.Folder(1), "data/weather/tiles-*/*-Data.db"))
	require.NoError(t, err)
	for _, file := range files {
		if about, err := os.Stat(file); err == nil { // unless a compaction has just taken it
			bytes += about.Size()
		}
	}
	return files, bytes
}

func (c *threeNodes) testSpaceComesBack(t *testing.T) {
	const size = 20 << 20
	id := store.ObjectID{Write: 1}
	putObject(t, c.driver, "large", id, 160, size/160)
	eventually(t, func() error {
		if _, bytes := c.tileFiles(t); bytes < size {
			return fmt.Errorf("the tiles take only %d bytes", bytes)
		}
		return nil
	})
	freed, err := c.driver.Delete(t.Context(), "large", id)
	require.NoError(t, err)
	require.EqualValues(t, size, freed)
	eventually(t, func() error {
		c.run(t, "tool", "1", "flush", "weather", "tiles")
		c.run(t, "tool", "1", "garbagecollect", "weather", "tiles")
		if _, bytes := c.tileFiles(t); bytes > size/10 {
			return fmt.Errorf("the tiles still take %d bytes", bytes)
		}
		return nil
	})
}

// traffic has each store add its own member to the same runs, while both read back what has been acknowledged.
type traffic struct {
	mutex    sync.Mutex
	landed   []storetest.Field
	receipts []store.Receipt
	// rounds counts for each writer and each reader.
	rounds [4]atomic.Int64
}

func (tr *traffic) write(ctx context.Context, st *store.Store, f storetest.Field) error {
	receipt, err := commit(ctx, st, "steady", f)
	if err != nil {
		return err
	}
	tr.mutex.Lock()
	tr.landed, tr.receipts = append(tr.landed, f), append(tr.receipts, receipt)
	tr.mutex.Unlock()
	return st.BuildSeries(ctx, "steady", nil)
}

func (tr *traffic) read(ctx context.Context, st *store.Store) error {
	tr.mutex.Lock()
	n := max(0, len(tr.landed)-1-rand.N(10))
	want, since := tr.landed[n], tr.receipts[n].Commit
	tr.mutex.Unlock()
	snapshot, err := st.Snapshot(ctx, "steady", since)
	if err != nil {
		return err
	}
	for h, err := range snapshot.Holdings(ctx, want.Variable.FullName(), want.Run, want.Run) {
		if err != nil {
			return err
		}
		got, err := storetest.ReadMap(ctx, snapshot, h, h.Field(slices.Index(h.Members, want.Member), 0, slices.Index(h.Steps, want.Step)))
		if err != nil || storetest.Same(got, want.Values) {
			return err
		}
	}
	return fmt.Errorf("snapshot %d lacks the values of %s", since, want.Key)
}

func (c *threeNodes) testOneFails(t *testing.T) {
	tr := &traffic{}
	require.NoError(t, tr.write(t.Context(), c.stores[0], sample(t, 2, 0, 0)))
	going, stop := context.WithTimeout(t.Context(), 4*deadline)
	clients, going := errgroup.WithContext(going)
	defer clients.Wait() //nolint:errcheck // checked below, unless the test has failed already
	defer stop()
	for i := range tr.rounds {
		st, rounds := c.stores[i%2], &tr.rounds[i]
		clients.Go(func() (err error) {
			for ; err == nil && going.Err() == nil; rounds.Add(1) {
				if i < 2 {
					err = tr.write(t.Context(), st, sample(t, field.Member(i), int(rounds.Load()), 0))
					time.Sleep(300 * time.Millisecond)
				} else {
					err = tr.read(t.Context(), st)
					time.Sleep(50 * time.Millisecond)
				}
			}
			return err
		})
	}
	goesOn := func(after string, node int) {
		began := time.Now()
		var targets [len(tr.rounds)]int64
		for i := range targets {
			targets[i] = tr.rounds[i].Load() + 3
		}
		for i, target := range targets {
			for ; tr.rounds[i].Load() < target; time.Sleep(20 * time.Millisecond) {
				if going.Err() != nil {
					t.Fatalf("after %s node %d: %v", after, node, clients.Wait())
				}
			}
		}
		t.Logf("after %s node %d, three more rounds took %s", after, node, time.Since(began).Round(time.Millisecond))
	}
	for node := 1; node <= 3; node++ {
		require.NoError(t, c.Signal(node, syscall.SIGSTOP))
		goesOn("freezing", node)
		require.NoError(t, c.Signal(node, syscall.SIGCONT))
		goesOn("thawing", node)
		c.run(t, "kill", strconv.Itoa(node))
		goesOn("killing", node)
		c.run(t, "start")
		goesOn("restarting", node)
	}
	stop()
	require.NoError(t, clients.Wait())
	c.requireHolds(t, "steady", tr.landed...)
}

// spreadParts is so many partitions that each node is asked first for some.
const spreadParts = 24

func (c *threeNodes) putSpread(t *testing.T, id store.ObjectID) [][]byte {
	return putObject(t, c.driver, "replicas", id, spreadParts*tilesInPart, 100)
}

// requireSound reads the first tile of each part, several times.
func (c *threeNodes) requireSound(t *testing.T, id store.ObjectID, tiles [][]byte) {
	for i := range int64(5 * spreadParts) {
		index, got := i%spreadParts*tilesInPart, make([][]byte, 1)
		require.NoError(t, c.driver.Read(t.Context(), "replicas", id, []int64{index}, got))
		require.Equal(t, tiles[index], got[0])
	}
}

func (c *threeNodes) testTwoFailThenAll(t *testing.T) {
	ctx, st := t.Context(), c.stores[0]
	kept, halfWritten, later := sample(t, 0, 0, 0), sample(t, 0, 1, 0), sample(t, 0, 2, 0)
	_, err := commit(ctx, st, "outage", kept)
	require.NoError(t, err)
	w, err := st.Begin(ctx, "outage", store.WriteOptions{})
	require.NoError(t, err)
	piece := w.Piece("all")
	require.NoError(t, storetest.Add(ctx, piece, halfWritten))
	require.NoError(t, piece.Close(ctx))
	damaged, missed := store.ObjectID{Write: 2, Serial: 1}, store.ObjectID{Write: 2, Serial: 2}
	sound := c.putSpread(t, damaged)
	eventually(t, func() error {
		for part := range int64(spreadParts) {
			for _, host := range c.driver.session.Load().GetHosts() {
				r := &partRead{object: &object{dataset: "replicas", id: damaged}, part: part}
				if err := c.driver.tileQuery(r, []int8{0}, gocql.One).SetHostID(host.HostID()).ScanContext(ctx, new(int8), new([]byte)); err != nil {
					return err // not every node has the tile yet
				}
			}
		}
		return nil
	})

	// Without hints, what a node misses stays missed.
	c.run(t, "tool", "1", "disablehandoff")
	c.run(t, "tool", "2", "disablehandoff")
	c.run(t, "kill", "3")
	absent := c.putSpread(t, missed)
	c.run(t, "kill", "2")
	_, err = w.Commit(ctx, store.SealAll)
	requireFault(t, fault.Unavailable, "/weather", err)
	eventually(t, func() error {
		// The last node takes a while to be sure that the others are down.
		_, err := commit(ctx, c.stores[1], "outage", halfWritten)
		require.Equal(t, fault.Unavailable, fault.KindOf(err), err)
		if want := "1 of the 2 replicas"; !strings.Contains(err.Error(), want) {
			return err
		}
		return nil
	})
	for part := range spreadParts {
		eventually(t, func() error {
			return c.driver.query(c.driver.cql.putTile, spoil("replicas", damaged, part)...).Consistency(gocql.One).ExecContext(ctx)
		})
	}

	c.run(t, "kill")
	_, err = st.Datasets(ctx)
	requireFault(t, fault.Unavailable, "no node", err)
	c.run(t, "start")
	for _, st := range c.stores {
		eventually(t, func() error {
			_, err := commit(ctx, st, "outage", later)
			return err
		})
	}
	c.requireHolds(t, "outage", kept, later)

	c.awaitAllNodes(t)
	c.requireSound(t, damaged, sound)
	c.requireSound(t, missed, absent)
}

// awaitAllNodes waits until the test's own driver gets answers from each node.
func (c *threeNodes) awaitAllNodes(t *testing.T) {
	for _, host := range c.driver.session.Load().GetHosts() {
		eventually(t, func() error {
			return c.driver.query(c.driver.cql.getRecord, "settings", "format").SetHostID(host.HostID()).ExecContext(t.Context())
		})
	}
}

func (c *threeNodes) testDamagedDisk(t *testing.T) {
	c.run(t, "tool", "1", "disableautocompaction", "weather", "tiles")
	id := store.ObjectID{Write: 3, Serial: 3}
	tiles := c.putSpread(t, id)
	eventually(t, func() error {
		files, _ := c.tileFiles(t)
		for _, name := range files {
			content, _ := os.ReadFile(name)
			file, err := os.OpenFile(name, os.O_WRONLY, 0)
			if err != nil {
				return err // a compaction that was under way has taken it
			}
			for part := range spreadParts {
				if at := bytes.Index(content, tiles[part*tilesInPart]); at >= 0 {
					_, err = file.WriteAt(make([]byte, 50), int64(at))
					require.NoError(t, err)
				}
			}
			require.NoError(t, file.Close())
		}
		c.requireSound(t, id, tiles)
		log, err := os.ReadFile(filepath.Join(c.Folder(1), "log"))
		if err == nil && !bytes.Contains(log, []byte("CorruptSSTableException")) {
			return errors.New("the node has not met the damage")
		}
		return err
	})
}

package storetest

import (
	"bytes"
	"context"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/store"
)

// Connect opens one more driver on the same storage, as another process would.
type Connect func() (store.Driver, error)

// Suite tests a driver, alone and under a store. Each call of empty makes storage that holds nothing.
func Suite(t *testing.T, empty func(t *testing.T) Connect) {
	for name, test := range map[string]func(*testing.T, Connect){
		"Records":        testRecords,
		"RacingSwaps":    testRacingSwaps,
		"Objects":        testObjects,
		"Cancellation":   testCancellation,
		"RacingWriters":  testRacingWriters,
		"RacingRivals":   testRacingRivals,
		"Lifetimes":      testLifetimes,
		"Rewards":        testRewards,
		"MapsGoFirst":    testMapsGoFirst,
		"PinsBeatExpiry": testPinsBeatExpiry,
		"Copy":           testCopy,
		"CopyResumes":    testCopyResumes,
		"Check":          testCheck,
		"ForecastModel":  func(t *testing.T, connect Connect) { Model(t, 1, connect, nil) },
		"AnalysisModel":  func(t *testing.T, connect Connect) { Model(t, 2, connect, nil) },
		"Tags":           testTags,
		"TagsAreCopied":  testTagsAreCopied,
		"Mend":           testMend,
		"Parcels":        testParcels,
	} {
		t.Run(name, func(t *testing.T) { test(t, empty(t)) })
	}
}

func (connect Connect) driver(t *testing.T) store.Driver {
	driver, err := connect()
	require.NoError(t, err)
	t.Cleanup(func() { _ = driver.Close() })
	return driver
}

func (connect Connect) store(t *testing.T, opts store.Options) *store.Store {
	return OpenDriver(t, connect.driver(t), opts)
}

func testRecords(t *testing.T, connect Connect) {
	ctx, one, other := t.Context(), connect.driver(t), connect.driver(t)
	large := bytes.Repeat([]byte{0, 0xff}, 300_000)
	for i, step := range []struct {
		old, value, after []byte
		swapped           bool
	}{
		{old: []byte("a"), value: []byte("b")},
		{value: []byte("a"), after: []byte("a"), swapped: true},
		{value: []byte("b"), after: []byte("a")},
		{old: []byte("b"), value: []byte("c"), after: []byte("a")},
		{old: []byte("a"), value: large, after: large, swapped: true},
		{old: []byte("a"), after: large},
		{old: large, swapped: true},
	} {
		epoch := one.Epoch()
		swapped, err := one.Swap(ctx, "table", "key", step.old, step.value)
		require.NoError(t, err)
		require.Equal(t, step.swapped, swapped, "step %d", i)
		if swapped {
			require.NotEqual(t, epoch, one.Epoch())
		}
		value, err := other.Get(ctx, "table", "key")
		require.NoError(t, err)
		require.Equal(t, step.after, value, "step %d", i)
	}

	var want []store.Record
	for _, key := range []string{"", "'; --", "A", "a", "a/b", "气温"} {
		want = append(want, store.Record{Key: key, Value: []byte("of " + key)})
	}
	for _, table := range []string{"table", "table/2"} {
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(want)) {
			_, err := one.Swap(ctx, table, want[i].Key, nil, want[i].Value)
			require.NoError(t, err)
		}
	}
	require.NoError(t, one.Drop(ctx, "table"))
	for table, want := range map[string][]store.Record{"table": nil, "table/2": want} {
		found, err := other.List(ctx, table)
		require.NoError(t, err)
		require.Equal(t, want, found)
	}
}

func testRacingSwaps(t *testing.T, connect Connect) {
	const racers, rounds = 4, 15
	var group errgroup.Group
	for range racers {
		driver := connect.driver(t)
		group.Go(func() error {
			for won := 0; won < rounds; {
				old, err := driver.Get(t.Context(), "table", "counter")
				if err != nil {
					return err
				}
				count, _ := strconv.Atoi(string(old))
				if swapped, err := driver.Swap(t.Context(), "table", "counter", old, []byte(strconv.Itoa(count+1))); err != nil {
					return err
				} else if swapped {
					won++
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	count, err := connect.driver(t).Get(t.Context(), "table", "counter")
	require.NoError(t, err)
	require.Equal(t, strconv.Itoa(racers*rounds), string(count))
}

func testObjects(t *testing.T, connect Connect) {
	ctx, one, other := t.Context(), connect.driver(t), connect.driver(t)
	random := rand.NewChaCha8([32]byte{})
	tiles := make([][]byte, 2000)
	for i := range tiles {
		tiles[i] = make([]byte, 1+i%300)
		if i == 7 {
			tiles[i] = make([]byte, 2<<20)
		}
		_, _ = random.Read(tiles[i])
	}
	whole, abandoned := store.ObjectID{Write: 1 << 63, Serial: 2}, store.ObjectID{Write: 3, Serial: 1<<64 - 1}
	w, err := one.Create(ctx, "gfs", whole)
	require.NoError(t, err)
	var group errgroup.Group
	group.SetLimit(4)
	for _, i := range rand.New(random).Perm(len(tiles)) {
		group.Go(func() error {
			reused := bytes.Clone(tiles[i])
			defer clear(reused)
			return w.Put(ctx, int64(i), reused)
		})
	}
	require.NoError(t, group.Wait())
	require.NoError(t, w.Close(ctx))
	w, err = one.Create(ctx, "gfs", abandoned)
	require.NoError(t, err)
	require.NoError(t, w.Put(ctx, 0, tiles[7]))
	w.Abandon()

	for _, indexes := range [][]int64{{}, {0}, {5, 6, 7, 8}, {1999, 3, 1000, 3}} {
		into := make([][]byte, len(indexes))
		for i := range into {
			into[i] = []byte("what the buffer held before")
		}
		require.NoError(t, other.Read(ctx, "gfs", whole, indexes, into))
		for i, index := range indexes {
			require.True(t, bytes.Equal(tiles[index], into[i]), "tile %d", index)
		}
	}
	read := func(dataset string, index int64) fault.Kind {
		return fault.KindOf(other.Read(ctx, dataset, whole, []int64{index}, make([][]byte, 1)))
	}
	require.Equal(t, fault.Corrupt, read("gfs", 2000))
	require.Equal(t, fault.Corrupt, read("GFS", 0))

	list := func(dataset string) []store.ObjectID {
		ids, err := other.Objects(ctx, dataset)
		require.NoError(t, err)
		return ids
	}
	made := []store.ObjectID{whole, abandoned}
	if _, ok := one.(store.BucketDriver); ok { // it sends an object when that is closed
		made = made[:1]
	}
	require.ElementsMatch(t, made, list("gfs"))
	require.Empty(t, list("GFS"))
	for i, id := range []store.ObjectID{whole, abandoned, whole} {
		freed, err := one.Delete(ctx, "gfs", id)
		require.NoError(t, err)
		require.Equal(t, i < len(made), freed >= 2<<20, "deleting %s freed %d bytes", id, freed)
	}
	require.Empty(t, list("gfs"))
	require.Equal(t, fault.Corrupt, read("gfs", 0))
}

func testCancellation(t *testing.T, connect Connect) {
	driver := connect.driver(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, got := driver.Get(ctx, "table", "key")
	_, swapped := driver.Swap(ctx, "table", "key", nil, []byte("a"))
	read := driver.Read(ctx, "gfs", store.ObjectID{Write: 1}, []int64{0}, make([][]byte, 1))
	for i, err := range []error{got, swapped, read} {
		require.Equal(t, fault.Canceled, fault.KindOf(err), "call %d", i)
	}
}

package store_test

import (
	"context"
	"flag"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

var seeds = flag.Uint64("seeds", 6, "how many seeds the model test tries")

func TestModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			folder := storetest.QuickFolder(t)
			storetest.Model(t, seed, func() (store.Driver, error) { return local.Open(folder) }, (*store.Store).UseSmallNodes)
		})
	}
}

// distant is a driver that, like one across a network, knows only of its own swaps.
type distant struct {
	store.Driver
	swaps atomic.Uint64
}

func (d *distant) Epoch() uint64 { return d.swaps.Load() }

func (d *distant) Swap(ctx context.Context, table, key string, old, value []byte) (bool, error) {
	defer d.swaps.Add(1)
	return d.Driver.Swap(ctx, table, key, old, value)
}

func connectDistant(folder string) storetest.Connect {
	return func() (store.Driver, error) {
		driver, err := local.Open(folder)
		return &distant{Driver: driver}, err
	}
}

func TestSuiteWithoutASharedEpoch(t *testing.T) {
	storetest.Suite(t, func(t *testing.T) storetest.Connect { return connectDistant(storetest.QuickFolder(t)) })
}

func TestCommitShowsWithoutASharedEpoch(t *testing.T) {
	folder := t.TempDir()
	driver, err := connectDistant(folder)()
	require.NoError(t, err)
	reader, writer := storetest.OpenDriver(t, driver, store.Options{}), storetest.OpenFolder(t, folder, store.Options{})
	commit(t, writer, store.SealAll, forecast(t, 0, 0)...)
	require.EqualValues(t, 1, newest(t, reader).Commit())
	commit(t, writer, store.SealAll, forecast(t, 0, 1)...)
	require.Eventually(t, func() bool { return newest(t, reader).Commit() == 2 }, time.Minute, 10*time.Millisecond)
}

package store_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

// hanging is a driver whose reads ignore their context, and go on only once the test lets them.
type hanging struct {
	store.Driver
	hangs    atomic.Bool
	contexts chan context.Context
	resume   chan struct{}
}

func (d *hanging) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	if d.hangs.CompareAndSwap(true, false) {
		d.contexts <- ctx
		select {
		case <-d.resume:
		case <-time.After(20 * time.Second):
		}
	}
	return d.Driver.Read(ctx, dataset, id, indexes, into)
}

func TestADeadlineEndsTheWaitForTheCatalogue(t *testing.T) {
	path := t.TempDir()
	open := func() (*store.Store, *hanging) {
		folder, err := local.Open(path)
		require.NoError(t, err)
		driver := &hanging{Driver: folder, contexts: make(chan context.Context, 1), resume: make(chan struct{})}
		return storetest.OpenDriver(t, driver, store.Options{}), driver
	}
	writer, _ := open()
	storetest.Write(t, writer, "d", store.WriteOptions{}, storetest.Field{
		Header: field.Header{Variable: field.Variable{Name: "t", Units: "K", LevelType: "height", SingleLevel: true, Statistic: field.Instant}},
		Grid:   storetest.Grid(t, 2, 2), Values: []float32{1, 2, 3, 4},
	})

	reader, driver := open()
	defer close(driver.resume)
	driver.hangs.Store(true)
	ctx, cancel := context.WithCancel(t.Context())
	reading := make(chan context.Context, 1)
	go func() {
		reading <- <-driver.contexts
		cancel()
	}()
	_, err := reader.Snapshot(ctx, "d", 0)
	require.ErrorIs(t, err, context.Canceled)
	require.Error(t, (<-reading).Err(), "the driver is told to stop")
	_, err = reader.Snapshot(t.Context(), "d", 0)
	require.NoError(t, err, "the next caller does not wait for the read that was given up")
}

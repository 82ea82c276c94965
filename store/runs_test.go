package store_test

import (
	"context"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

func TestRunsBackward(t *testing.T) {
	st := storetest.Open(t)
	st.UseSmallNodes()
	commit(t, st, store.SealAll, hours(t, 0, 100)...)
	want := 70 * hour
	for run, err := range newest(t, st).RunsBackward(t.Context(), want+1) {
		require.NoError(t, err)
		require.Equal(t, want, run.Time)
		want -= hour
	}
	require.Equal(t, -hour, want)
}

func TestWatch(t *testing.T) {
	folder := t.TempDir()
	writer, reader := storetest.OpenFolder(t, folder, store.Options{}), storetest.OpenFolder(t, folder, store.Options{})
	firstError := func(ctx context.Context, after int64) error {
		for _, err := range reader.Watch(ctx, name, after) {
			return err
		}
		return nil
	}
	requireFault(t, fault.NotFound, firstError(t.Context(), 0))
	commit(t, writer, store.SealNone, forecast(t, 0, 0)...)
	next, stop := iter.Pull2(reader.Watch(t.Context(), name, 0))
	defer stop()
	expect := func(want store.Event) {
		event, err, _ := next()
		require.NoError(t, err)
		require.Equal(t, want, event)
	}
	storetest.Write(t, writer, name, store.WriteOptions{}, forecast(t, 0, 6)...)
	expect(store.Event{Commit: 2, Kind: store.Grew, Fields: 2})
	expect(store.Event{Commit: 2, Kind: store.Sealed, Fields: 2})
	require.NoError(t, writer.Remove(t.Context(), name, []field.Time{0}))
	expect(store.Event{Commit: 4, Kind: store.Removed})

	_, err := writer.Purge(t.Context(), name)
	require.NoError(t, err)
	requireFault(t, fault.Expired, firstError(t.Context(), 1))
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	requireFault(t, fault.Canceled, firstError(ctx, 0))
	require.NoError(t, writer.Remove(t.Context(), name, nil))
	_, err, _ = next()
	requireFault(t, fault.NotFound, err, "removed")
}

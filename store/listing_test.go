package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/store"
	"isotach/store/storetest"
)

func TestListFollowsOtherProcessesAndReadsOnlyWhatChanged(t *testing.T) {
	folder := t.TempDir()
	writer := storetest.OpenFolder(t, folder, store.Options{})
	reader, driver := openWatched(t, folder, store.Options{CacheBytes: 1})
	requireFields := func(want map[string]int) {
		t.Helper()
		listed, err := reader.List(t.Context())
		require.NoError(t, err)
		got := map[string]int{}
		for _, l := range listed {
			got[l.Name] = l.Snapshot.Totals().Fields
		}
		require.Equal(t, want, got)
	}
	requireFields(map[string]int{})
	for _, dataset := range []string{"b", "c", "d"} {
		storetest.Write(t, writer, dataset, store.WriteOptions{}, forecast(t, 0, 0)...)
	}
	requireFields(map[string]int{"b": 1, "c": 1, "d": 1})

	reads := driver.reads.Load()
	for _, dataset := range []string{"a", "c"} {
		storetest.Write(t, writer, dataset, store.WriteOptions{}, forecast(t, day, 0, 1)...)
	}
	requireFields(map[string]int{"a": 2, "b": 1, "c": 3, "d": 1})
	require.EqualValues(t, 2*2, driver.reads.Load()-reads, "a commit and a catalogue for each that changed")

	require.NoError(t, writer.Remove(t.Context(), "b", nil))
	requireFields(map[string]int{"a": 2, "c": 3, "d": 1})
}

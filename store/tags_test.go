package store_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

// onlyTagged leaves a store whose first run is kept by the tag v1 alone, and returns that run's files.
func onlyTagged(t *testing.T, folder string) (files []string) {
	st := storetest.OpenFolder(t, folder, store.Options{})
	commit(t, st, store.SealAll, forecast(t, 0, 0, 1)...)
	object := allFields(t, st)[0].Map.Object.String() + ".tiles"
	_, err := st.Tag(t.Context(), name, "v1", 0)
	require.NoError(t, err)
	commit(t, st, store.SealAll, forecast(t, day, 0, 1)...)
	require.NoError(t, st.Remove(t.Context(), name, []field.Time{0}))
	_, err = st.Purge(t.Context(), name)
	require.NoError(t, err)
	require.NoError(t, st.Close())
	return slices.DeleteFunc(objectFiles(t, folder), func(path string) bool { return filepath.Base(path) != object })
}

func TestTagsOutliveTheRecords(t *testing.T) {
	folder := storetest.QuickFolder(t)
	onlyTagged(t, folder)
	heads, err := filepath.Glob(filepath.Join(folder, "data", "*.head"))
	require.NoError(t, err)
	for _, path := range append(heads, filepath.Join(folder, "isotach.db")) {
		require.NoError(t, os.Remove(path))
	}
	st := storetest.OpenFolder(t, folder, store.Options{})
	_, err = st.Purge(t.Context(), name)
	require.NoError(t, err)
	tagged, err := st.Tagged(t.Context(), name, "v1")
	require.NoError(t, err)
	storetest.RequireSnapshotHolds(t, tagged, forecast(t, 0, 0, 1)...)
	storetest.RequireHolds(t, st, name, forecast(t, day, 0, 1)...)
}

func TestDamageUnderATagIsNotTakenForExpiry(t *testing.T) {
	folder := storetest.QuickFolder(t)
	require.NoError(t, os.Remove(onlyTagged(t, folder)[0]))
	st := storetest.OpenFolder(t, folder, store.Options{})
	tagged, err := st.Tagged(t.Context(), name, "v1")
	require.NoError(t, err)
	h := storetest.Holdings(t, tagged, t2m.FullName(), 0, 0)[0]
	_, err = storetest.ReadMap(t.Context(), tagged, h, h.Field(0, 0, 0))
	requireFault(t, fault.Corrupt, err)
	checked, err := st.Check(t.Context(), name, func(d store.Damage) { require.Equal(t, "v1", d.Tag) })
	require.NoError(t, err)
	require.EqualValues(t, 2, checked.Damaged)
}

func TestATagDoesNotLandOnWhatASweepHasJustTaken(t *testing.T) {
	folder := storetest.QuickFolder(t)
	st, driver := openWatched(t, folder, store.Options{})
	first := commit(t, st, store.SealAll, forecast(t, 0, 0)...).Commit
	commit(t, st, store.SealAll, forecast(t, day, 0)...)
	other := storetest.OpenFolder(t, folder, store.Options{})
	driver.around = func(call string, do func() error) error {
		if call == "swap heads" {
			_, err := other.Purge(t.Context(), name)
			require.NoError(t, err)
		}
		return do()
	}
	_, err := st.Tag(t.Context(), name, "v1", first)
	requireFault(t, fault.Expired, err)
}

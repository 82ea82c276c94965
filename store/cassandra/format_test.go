package cassandra

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

// transplant gives a keyspace the objects and records of the sample of format 1. Its tables have not changed since.
func transplant(t *testing.T, to *Driver, dataset string) {
	ctx, folder := t.Context(), t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("../testdata/format1")))
	from, err := local.OpenExisting(folder)
	require.NoError(t, err)
	defer from.Close()
	objects, err := from.Objects(ctx, dataset)
	require.NoError(t, err)
	for _, id := range objects {
		w, err := to.Create(ctx, dataset, id)
		require.NoError(t, err)
		for index, tile := int64(0), make([][]byte, 1); from.Read(ctx, dataset, id, []int64{index}, tile) == nil; index++ {
			require.NoError(t, w.Put(ctx, index, tile[0]))
		}
		require.NoError(t, w.Close(ctx))
	}
	for table, key := range map[string]string{"settings": "format", "heads": dataset} {
		value, err := from.Get(ctx, table, key)
		require.NoError(t, err)
		_, err = to.Swap(ctx, table, key, nil, value)
		require.NoError(t, err)
	}
}

func testFormat1(t *testing.T, url string) {
	const dataset, sampleFields = "gfs", 12
	ctx := t.Context()
	driver, err := Open(ctx, url)
	require.NoError(t, err)
	transplant(t, driver, dataset)
	st := storetest.OpenDriver(t, driver, store.Options{})
	requireState := func(fields int, format string) {
		t.Helper()
		checked, err := st.Check(ctx, dataset, func(d store.Damage) { t.Error(d) })
		require.NoError(t, err)
		require.EqualValues(t, fields, checked.Fields)
		recorded, err := driver.Get(ctx, "settings", "format")
		require.NoError(t, err)
		require.Equal(t, format, string(recorded))
	}
	requireState(sampleFields, "1")
	storetest.Write(t, st, dataset, store.WriteOptions{}, storetest.Sample(storetest.Grid(t, 3, 4), storetest.Surface("t2m", "K"), field.Key{}, 0))
	_, err = st.Purge(ctx, dataset)
	require.NoError(t, err)
	requireState(sampleFields+1, "2/2")

	require.NoError(t, driver.Drop(ctx, "heads"))
	_, err = st.Mend(ctx, dataset)
	require.NoError(t, err)
	requireState(sampleFields+1, "2/2")
}

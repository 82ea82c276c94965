package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
	"isotach/tiling"
)

// fill commits one small field under many keys.
func fill(t testing.TB, st *store.Store, opts store.WriteOptions, count int, key func(i int) field.Key) {
	sample := storetest.Sample(storetest.Grid(t, 2, 3), t2m, field.Key{}, 0)
	encoded, err := tiling.Encode(tiling.NewMap(2, 3), sample.Values, tiling.Hint{})
	require.NoError(t, err)
	w := stage(t, st, opts)
	piece := w.Piece("all")
	for i := range count {
		if err := piece.Add(t.Context(), field.Header{Variable: t2m, Key: key(i), Origin: "era5/2026/t2m.grib, message 12345"}, sample.Grid, encoded); err != nil {
			t.Fatal(err)
		}
	}
	require.NoError(t, piece.Close(t.Context()))
	_, err = w.Commit(t.Context(), store.SealAll)
	require.NoError(t, err)
	require.NoError(t, st.BuildSeries(t.Context(), name, nil))
}

func hourly(i int) field.Key { return field.Key{Run: field.Time(i) * hour, Member: field.NoMember} }

func oneRun(i int) field.Key {
	return field.Key{Member: field.Member(i % 100), Step: field.Step{Lead: field.Seconds(i/100) * field.Hour}}
}

func TestWorkFollowsTheJobNotTheArchive(t *testing.T) {
	const count, year, leafBytes = 60_000, 8760, 100 << 10
	folder := t.TempDir()
	fill(t, storetest.OpenFolder(t, folder, store.Options{}), analysis, count, hourly)
	require.Less(t, len(objectFiles(t, folder)), 40, "small runs share files")

	st, driver := openWatched(t, folder, store.Options{})
	require.Equal(t, count, newest(t, st).Totals().Runs)
	require.Less(t, driver.readBytes.Load(), int64(1000))
	require.Len(t, storetest.Holdings(t, newest(t, st), "t2m_surface", 1000*hour, (1000+year-1)*hour), year)
	require.Less(t, driver.reads.Load(), int64(year/80), "about one document for each segment")

	st, driver = openWatched(t, folder, store.Options{})
	fill(t, st, analysis, 1, func(int) field.Key { return hourly(count) })
	require.Less(t, driver.readBytes.Load(), int64(4*leafBytes))
	require.Less(t, driver.writtenBytes.Load(), int64(4*leafBytes))
}

func TestAddingToALargeSealedRunWritesLittle(t *testing.T) {
	const count = 50_000
	st, driver := openWatched(t, t.TempDir(), store.Options{})
	fill(t, st, store.WriteOptions{}, count, oneRun)
	all := driver.writtenBytes.Swap(0)
	fill(t, st, store.WriteOptions{}, 100, func(i int) field.Key { return oneRun(count + i) })
	require.Less(t, driver.writtenBytes.Load(), all/50)
	require.Len(t, allFields(t, st), count+100)
}

func TestAddingToANewDatasetDoesNotAskForItsHeadEachTime(t *testing.T) {
	st, driver := openWatched(t, t.TempDir(), store.Options{})
	fill(t, st, store.WriteOptions{}, 2000, oneRun)
	require.Less(t, driver.gets.Load(), int64(200))
}

func TestWarmReadsAllocateNothingForEachHolding(t *testing.T) {
	st := storetest.Open(t)
	fill(t, st, analysis, 5000, hourly)
	seen := 0
	allocations := testing.AllocsPerRun(10, func() { seen = walk(t, st) })
	require.Equal(t, 5000, seen)
	require.Less(t, allocations, 50.0)
}

func walk(t testing.TB, st *store.Store) (holdings int) {
	s, err := st.Snapshot(t.Context(), name, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range s.Holdings(t.Context(), "t2m_surface", field.MinTime, field.MaxTime) {
		if holdings++; err != nil {
			t.Fatal(err)
		}
	}
	return holdings
}

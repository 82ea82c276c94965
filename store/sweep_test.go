package store_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

func sweep(t *testing.T, st *store.Store) int64 {
	t.Helper()
	freed, err := st.Sweep(t.Context())
	require.NoError(t, err)
	return freed
}

func objectBytes(t testing.TB, folder string) (bytes int64) {
	for _, path := range objectFiles(t, folder) {
		info, err := os.Stat(path)
		require.NoError(t, err)
		bytes += info.Size()
	}
	return bytes
}

func TestRemovedRunsLastForTheGracePeriod(t *testing.T) {
	var clock storetest.Clock
	ctx, folder := t.Context(), t.TempDir()
	st := storetest.OpenFolder(t, folder, store.Options{Now: clock.Now, Grace: time.Minute})
	removed, kept := forecast(t, 0, upTo(20)...), forecast(t, day, 0, 6)
	storetest.Write(t, st, name, store.WriteOptions{}, slices.Concat(removed, kept)...)
	old := newest(t, st)
	h := storetest.Holdings(t, old, "t2m_surface", 0, 0)[0]
	clock.Advance(time.Hour)
	require.NoError(t, st.Remove(ctx, name, []field.Time{0}))

	clock.Advance(time.Minute - time.Second)
	sweep(t, st)
	pinned, err := st.Snapshot(ctx, name, old.Commit())
	require.NoError(t, err)
	values, err := storetest.ReadMap(ctx, pinned, h, h.Field(0, 0, 0))
	require.NoError(t, err)
	require.Equal(t, removed[0].Values, values)

	clock.Advance(time.Second)
	before := objectBytes(t, folder)
	freed := sweep(t, st)
	require.Equal(t, before-objectBytes(t, folder), freed)
	require.GreaterOrEqual(t, freed, old.Totals().Bytes-newest(t, st).Totals().Bytes)
	_, err = st.Snapshot(ctx, name, old.Commit())
	requireFault(t, fault.Expired, err, "snapshot 2")
	_, err = storetest.ReadMap(ctx, pinned, h, h.Field(0, 0, 1))
	requireFault(t, fault.Expired, err)
	storetest.RequireHolds(t, st, name, kept...)
	_, err = st.Snapshot(ctx, name, 99)
	requireFault(t, fault.NotFound, err, "its newest is 3")
}

func TestARemovedDatasetStartsAfresh(t *testing.T) {
	folder := t.TempDir()
	st := storetest.OpenFolder(t, folder, store.Options{})
	commit(t, st, store.SealAll, forecast(t, 0, 6)...)
	require.NoError(t, st.Remove(t.Context(), name, nil))
	requireFault(t, fault.NotFound, st.Remove(t.Context(), name, nil))
	_, err := st.Purge(t.Context(), name)
	require.NoError(t, err)
	require.Empty(t, objectFiles(t, folder))

	require.EqualValues(t, 3, storetest.Write(t, st, name, analysis, hours(t, 0, 1)...).Commit)
	storetest.RequireHolds(t, st, name, hours(t, 0, 1)...)
	_, err = st.Snapshot(t.Context(), name, 1)
	requireFault(t, fault.Expired, err)
}

func TestOnlyIdleWritesAreSwept(t *testing.T) {
	var clock storetest.Clock
	ctx, folder := t.Context(), t.TempDir()
	st := storetest.OpenFolder(t, folder, store.Options{Now: clock.Now})
	idle, busy := stage(t, st, store.WriteOptions{}, forecast(t, 0, 0)), stage(t, st, store.WriteOptions{})
	piece, fields := busy.Piece("slow"), forecast(t, day, 0, 6, 12)
	for _, f := range fields {
		require.NoError(t, storetest.Add(ctx, piece, f))
		clock.Advance(store.DefaultGrace * 2 / 3)
		_, err := st.SweepIfDue(ctx)
		require.NoError(t, err)
	}
	require.Len(t, objectFiles(t, folder), 1)
	_, err := idle.Commit(ctx, store.SealAll)
	requireFault(t, fault.Expired, err, "idle")
	require.NoError(t, piece.Close(ctx))
	_, err = busy.Commit(ctx, store.SealAll)
	require.NoError(t, err)
	storetest.RequireHolds(t, st, name, fields...)
}

// A committer that stalls just before its swap must not publish tiles that were deleted meanwhile.
func TestAStalledCommitIsFencedOff(t *testing.T) {
	for _, by := range []string{"sweep", "abort"} {
		var clock storetest.Clock
		folder := t.TempDir()
		st, driver := openWatched(t, folder, store.Options{Now: clock.Now})
		other := storetest.OpenFolder(t, folder, store.Options{Now: clock.Now})
		commit(t, st, store.SealAll, forecast(t, 0, 0)...)
		_, err := st.Purge(t.Context(), name) // so that the next sweep has no other reason to change the head
		require.NoError(t, err)
		w := stage(t, st, store.WriteOptions{}, forecast(t, 0, 6))
		driver.around = func(call string, do func() error) error {
			if call == "swap heads" && by == "sweep" {
				clock.Advance(store.DefaultGrace)
				sweep(t, other)
			} else if call == "swap heads" {
				joined, err := other.Join(t.Context(), name, w.ID())
				require.NoError(t, err)
				require.NoError(t, joined.Abort(t.Context()))
			}
			return do()
		}
		_, err = w.Commit(t.Context(), store.SealAll)
		requireFault(t, fault.Expired, err)
		storetest.RequireHolds(t, other, name, forecast(t, 0, 0)...)
	}
}

package store_test

import (
	"context"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

func TestRunsShortOfLeadsStayOpen(t *testing.T) {
	st := storetest.Open(t)
	outcomes := func(fields ...[]storetest.Field) []store.RunOutcome {
		return commit(t, st, store.SealComplete, slices.Concat(fields...)...).Runs
	}
	require.Equal(t, []store.RunOutcome{{Time: 0, Sealed: true}, {Time: 6 * hour, Sealed: true}}, outcomes(forecast(t, 0, 0, 6, 12), forecast(t, 6*hour, 0)))
	require.Equal(t, []store.RunOutcome{{Time: day, Why: "it lacks 2 of the 3 leads of run 1970-01-01T00:00:00Z, from lead 6h"}}, outcomes(forecast(t, day, 0)))
	require.False(t, outcomes(forecast(t, 2*day, 0))[0].Sealed, "an open run is no model")
	require.True(t, outcomes(forecast(t, day, 6, 12))[0].Sealed)
	require.True(t, outcomes(forecast(t, day+6*hour, 0))[0].Sealed, "runs of another hour may be shorter")

	together := outcomes(forecast(t, 3*day, 0, 6, 12, 18), forecast(t, 4*day, 0, 6, 12))
	require.True(t, together[0].Sealed)
	require.Contains(t, together[1].Why, "from lead 18h")

	receipt, err := st.Seal(t.Context(), name, nil)
	require.NoError(t, err)
	require.Equal(t, []store.RunOutcome{{Time: 2 * day, Sealed: true}, {Time: 4 * day, Sealed: true}}, receipt.Runs)
	again, err := st.Seal(t.Context(), name, []field.Time{0})
	require.NoError(t, err)
	require.Equal(t, receipt.Commit, again.Commit)
	_, err = st.Seal(t.Context(), name, []field.Time{hour})
	requireFault(t, fault.NotFound, err, "no run 1970-01-01T01:00:00Z", "to 1970-01-05T00:00:00Z")
}

func TestRunsShortOfMembersStayOpen(t *testing.T) {
	st := storetest.Open(t)
	members := func(lead, from, to int) (fields []storetest.Field) {
		for member := from; member < to; member++ {
			fields = append(fields, edited(forecast(t, 0, lead)[0], 0, func(f *storetest.Field) { f.Member, f.EnsembleSize = field.Member(member), 11 }))
		}
		return fields
	}
	require.Equal(t, []store.RunOutcome{{}}, commit(t, st, store.SealNone, members(0, 0, 11)...).Runs)
	require.Equal(t, "it has 9 of the 11 members that its files announce, at lead 6h", commit(t, st, store.SealComplete, members(6, 2, 11)...).Runs[0].Why)
	require.False(t, commit(t, st, store.SealNone, members(6, 0, 2)...).Runs[0].Sealed)
	require.True(t, commit(t, st, store.SealComplete, members(6, 0, 1)...).Runs[0].Sealed, "a field that is there already still touches its run")
	require.Equal(t, 11, storetest.Holdings(t, newest(t, st), "t2m_surface", 0, 0)[0].EnsembleSize)
}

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

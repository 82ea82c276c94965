package storetest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
)

func requireTagged(t *testing.T, st *store.Store, tag string, fields []Field) {
	t.Helper()
	byName, err := st.Tagged(t.Context(), kept, tag)
	require.NoError(t, err)
	byNumber, err := st.Snapshot(t.Context(), kept, byName.Commit())
	require.NoError(t, err)
	RequireSnapshotHolds(t, byName, fields...)
	RequireSnapshotHolds(t, byNumber, fields...)
}

func testTags(t *testing.T, connect Connect) {
	var clock Clock
	opts := store.Options{Now: clock.Now}
	ctx, st := t.Context(), connect.store(t, opts)
	first, second := forecastRun(t, 0), forecastRun(t, 1)
	Write(t, st, kept, store.WriteOptions{}, first...)
	early := newest(t, st).Commit()
	Write(t, st, kept, store.WriteOptions{}, second...)
	made, err := st.Tag(ctx, kept, "both", 0)
	require.NoError(t, err)
	again, err := st.Tag(ctx, kept, "both", 0)
	require.NoError(t, err)
	require.Equal(t, made, again)
	_, err = st.Tag(ctx, kept, "first", early)
	require.NoError(t, err)
	for tag, want := range map[string]fault.Kind{"both": fault.Conflict, "12": fault.Invalid, "a/b": fault.Invalid, "": fault.Invalid} {
		_, err := st.Tag(ctx, kept, tag, 0)
		require.Equal(t, want, fault.KindOf(err), tag)
	}

	setPolicy(t, st, retention.Policy{Lifetime: field.Day})
	untagged := newest(t, st).Commit()
	clock.Advance(2 * day)
	third := forecastRun(t, 2)
	Write(t, st, kept, store.WriteOptions{}, third...)
	fates(t, st, store.ExpireOptions{TrustClock: true})
	clock.Advance(2 * store.DefaultGrace)
	sweep(t, st)
	_, err = st.Tag(ctx, kept, "late", untagged)
	require.Equal(t, fault.Expired, fault.KindOf(err))
	require.Equal(t, fault.Conflict, fault.KindOf(st.Remove(ctx, kept, nil)))

	other := connect.store(t, opts)
	RequireHolds(t, other, kept, third...)
	requireTagged(t, other, "first", first)
	requireTagged(t, other, "both", slices.Concat(first, second))

	require.NoError(t, st.Untag(ctx, kept, "both"))
	require.Equal(t, fault.NotFound, fault.KindOf(st.Untag(ctx, kept, "both")))
	_, err = st.Tagged(ctx, kept, "both")
	require.ErrorContains(t, err, "it has first")
	freed, err := st.Purge(ctx, kept)
	require.NoError(t, err)
	require.Greater(t, freed, int64(5000), "the second run")
	requireTagged(t, connect.store(t, opts), "first", first)
}

// testTagsAreCopied has tags on runs that the source's newest snapshot has since lost, or has other values of.
func testTagsAreCopied(t *testing.T, connect Connect) {
	ctx, from, to := t.Context(), Open(t), connect.store(t, store.Options{})
	tag := func(st *store.Store, name string) {
		_, err := st.Tag(ctx, kept, name, 0)
		require.NoError(t, err)
	}
	lost, shared, later := forecastRun(t, 0), forecastRun(t, 1), forecastRun(t, 2)
	Write(t, from, kept, store.WriteOptions{}, slices.Concat(lost, shared)...)
	tag(from, "a")
	tag(from, "b")
	require.NoError(t, from.Remove(ctx, kept, []field.Time{0}))
	corrected := slices.Clone(shared)
	corrected[0] = Sample(shared[0].Grid, shared[0].Variable, shared[0].Key, 1)
	Write(t, from, kept, store.WriteOptions{Replace: true}, slices.Concat(corrected, later)...)

	copied, err := to.Copy(ctx, from, kept, store.CopyOptions{})
	require.NoError(t, err)
	require.Equal(t, 2, copied.Tags)
	require.EqualValues(t, len(lost)+len(shared)+len(later), copied.Fields, "no field travels twice")
	copied, err = to.Copy(ctx, from, kept, store.CopyOptions{})
	require.NoError(t, err)
	require.Zero(t, copied.Tags)

	require.NoError(t, to.Remove(ctx, kept, []field.Time{1}))
	require.NoError(t, to.Untag(ctx, kept, "a"))
	_, err = to.Purge(ctx, kept)
	require.NoError(t, err)
	other := connect.store(t, store.Options{})
	RequireHolds(t, other, kept, later...)
	requireTagged(t, other, "b", slices.Concat(lost, shared))
	_, err = other.Check(ctx, kept, func(d store.Damage) { t.Error(d) })
	require.NoError(t, err)

	tag(to, "a")
	_, err = to.Copy(ctx, from, kept, store.CopyOptions{})
	require.Equal(t, fault.Conflict, fault.KindOf(err))
	requireTagged(t, to, "a", later)
}

package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

// TestFailureAtEachStep fails the nth call that changes anything, for every n and in several ways.
func TestFailureAtEachStep(t *testing.T) {
	for title, way := range map[string]struct {
		kind           fault.Kind
		lands, forGood bool
	}{
		"full disk":          {kind: fault.NoSpace},
		"lost answer":        {kind: fault.Unavailable, lands: true},
		"death":              {kind: fault.Unavailable, forGood: true},
		"death after a step": {kind: fault.Unavailable, lands: true, forGood: true},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			stride := int64(1)
			if testing.Short() {
				stride = 5
			}
			for n, reached := int64(1), true; reached; n += stride {
				var calls atomic.Int64
				t.Run(fmt.Sprint(n), func(t *testing.T) {
					survive(t, way.forGood, func(call string, do func() error) error {
						switch count := calls.Add(1); {
						case count < n, count > n && !way.forGood:
							return do()
						case count == n && way.lands:
							_ = do()
						}
						return way.kind.Errorf("injected into %s", call)
					})
				})
				reached = calls.Load() >= n && !t.Failed()
			}
		})
	}
}

// survive writes, builds, removes and purges until a step fails. The dataset must then be as the last step that
// succeeded left it; or as the failed one would have, if the driver is dead and cannot be asked.
func survive(t *testing.T, dies bool, around func(string, func() error) error) {
	var clock storetest.Clock
	ctx, folder := t.Context(), storetest.QuickFolder(t)
	st, driver := openWatched(t, folder, store.Options{Now: clock.Now})
	first := slices.Concat(forecast(t, 0, 0), forecast(t, day, 0))
	second := slices.Concat(first[:1], []storetest.Field{edited(first[1], 1, nil)}, forecast(t, day, 6))
	commit(t, st, store.SealAll, first...)
	driver.around = around

	possible := [][]storetest.Field{first}
	for _, step := range []struct {
		do    func() error
		after []storetest.Field
	}{
		{func() error { return tryCommit(t, st, store.WriteOptions{Replace: true}, second...) }, second},
		{func() error { return st.BuildSeries(ctx, name, nil) }, second},
		{func() error { return st.Remove(ctx, name, []field.Time{0}) }, second[1:]},
		{func() error { _, err := st.Purge(ctx, name); return err }, second[1:]},
	} {
		if err := step.do(); err != nil {
			require.ErrorContains(t, err, "injected")
			if dies {
				possible = append(possible, step.after)
			}
			break
		}
		possible = [][]storetest.Field{step.after}
	}

	clock.Advance(store.DefaultGrace)
	after := storetest.OpenFolder(t, folder, store.Options{Now: clock.Now})
	sweep(t, after)
	count := newest(t, after).Totals().Fields
	state := slices.IndexFunc(possible, func(fields []storetest.Field) bool { return len(fields) == count })
	require.GreaterOrEqual(t, state, 0, "the dataset has %d fields", count)
	require.NoError(t, after.BuildSeries(ctx, name, nil))
	storetest.RequireHolds(t, after, name, possible[state]...)

	require.NoError(t, after.Remove(ctx, name, nil))
	clock.Advance(store.DefaultGrace)
	sweep(t, after)
	require.Empty(t, objectFiles(t, folder))
	leases, err := driver.List(ctx, "writes")
	require.NoError(t, err)
	require.Empty(t, leases)
}

func TestACommitOfUnknownOutcomeIsSafeToRepeatOrAbort(t *testing.T) {
	for _, repeat := range []bool{true, false} {
		folder, fields := t.TempDir(), forecast(t, 0, 0, 6)
		st, driver := openWatched(t, folder, store.Options{})
		w, dead := stage(t, st, store.WriteOptions{}, fields), false
		driver.around = func(call string, do func() error) error {
			if !dead {
				if err := do(); call != "swap heads" {
					return err
				}
			}
			dead = true
			return errors.New("no answer")
		}
		_, err := w.Commit(t.Context(), store.SealAll)
		requireFault(t, fault.Unavailable, err, "may or may not have landed")

		other := storetest.OpenFolder(t, folder, store.Options{})
		joined, err := other.Join(t.Context(), name, w.ID())
		require.NoError(t, err)
		if repeat {
			_, err = joined.Commit(t.Context(), store.SealAll)
		} else {
			err = joined.Abort(t.Context())
		}
		require.NoError(t, err)
		storetest.RequireHolds(t, other, name, fields...)
	}
}

// readAll reads every field in every layout, and requires the right values wherever there is no error.
func readAll(t *testing.T, st *store.Store, fields []storetest.Field) error {
	ctx := t.Context()
	s, err := st.Snapshot(ctx, name, 0)
	if err != nil {
		return err
	}
	if _, err := s.Runs(ctx, field.MinTime, field.MaxTime); err != nil {
		return err
	}
	for h, err := range s.Holdings(ctx, "t2m_surface", field.MinTime, field.MaxTime) {
		for i := 0; err == nil && i < len(fields); i++ {
			_, err = storetest.ReadMap(ctx, s, h, h.Field(0, 0, i))
			if err == nil && h.Field(0, 0, i).Series != nil {
				_, err = storetest.ReadSeries(ctx, s, h.Field(0, 0, i))
			}
		}
		if err != nil {
			return err
		}
	}
	storetest.RequireHolds(t, st, name, fields...)
	return nil
}

func TestDamageIsNamed(t *testing.T) {
	folder, fields := storetest.QuickFolder(t), forecast(t, 0, 0, 6)
	st, driver := openWatched(t, folder, store.Options{})
	storetest.Write(t, st, name, store.WriteOptions{}, fields...)
	first, ofBoth := allFields(t, st)[0], allFields(t, st)[0].Series
	tileBytes := map[string]int64{first.Map.Object.String(): first.MapBytes + allFields(t, st)[1].MapBytes, ofBoth.Blob.Object.String(): ofBoth.Bytes}
	for _, path := range objectFiles(t, folder) {
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		id := strings.TrimSuffix(filepath.Base(path), ".tiles")
		loses := func(spoilt []byte) bool {
			require.NoError(t, os.WriteFile(path, spoilt, 0o600))
			cold, err := store.Open(t.Context(), driver, store.Options{})
			require.NoError(t, err)
			if err = readAll(t, cold, fields); err != nil {
				requireFault(t, fault.Corrupt, err, id, `"gfs"`)
			}
			return err != nil
		}
		var losses int64
		for i := range whole {
			spoilt := slices.Clone(whole)
			if spoilt[i] ^= 1 << (i % 8); (tileBytes[id] > 0 || i%7 == 0) && loses(spoilt) {
				losses++
			}
		}
		require.Equal(t, tileBytes[id], losses, "only a byte of a tile costs anything")
		require.False(t, loses(whole[:len(whole)-30]), "the index is not needed")
		require.False(t, loses(whole))
	}
}

func TestDamagedDatasetsCanBeRemoved(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	st := storetest.OpenFolder(t, folder, store.Options{})
	commit(t, st, store.SealAll, forecast(t, 0, 0, 6)...)
	second := allFields(t, st)[1]
	paths := objectFiles(t, folder)
	tiles := slices.IndexFunc(paths, func(path string) bool { return strings.Contains(path, second.Map.Object.String()) })
	data, err := os.ReadFile(paths[tiles])
	require.NoError(t, err)
	data[second.MapBytes+40]++
	require.NoError(t, os.WriteFile(paths[tiles], data, 0o600))

	require.NoError(t, st.BuildSeries(ctx, name, nil), "one field must not hold up the others")
	_, err = storetest.ReadMap(ctx, newest(t, st), storetest.Holdings(t, newest(t, st), "t2m_surface", 0, 0)[0], second)
	requireFault(t, fault.Corrupt, err)
	damaged, ok := errors.AsType[*store.TileError](err)
	require.True(t, ok)
	require.Equal(t, store.TileRef{Blob: second.Map}, damaged.Ref)

	// Without its catalogue nothing is known to be garbage, so a sweep must delete nothing.
	damagedTiles, paths := paths[tiles], objectFiles(t, folder)
	for _, path := range slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == damagedTiles }) {
		require.NoError(t, os.Truncate(path, 10))
	}
	st = storetest.OpenFolder(t, folder, store.Options{})
	_, err = st.Purge(ctx, name)
	requireFault(t, fault.Corrupt, err)
	require.Equal(t, paths, objectFiles(t, folder))

	require.NoError(t, st.Remove(ctx, name, nil))
	_, err = st.Purge(ctx, name)
	require.NoError(t, err)
	require.Empty(t, objectFiles(t, folder))
}

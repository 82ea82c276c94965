package store_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/retention"
	"isotach/store/storetest"
)

func database(folder string) string { return filepath.Join(folder, "isotach.db") }

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func overwrite(t *testing.T, path string, content []byte) {
	require.NoError(t, os.WriteFile(path, content, 0o600))
}

func removeKeptHeads(t *testing.T, folder string) {
	paths, err := filepath.Glob(filepath.Join(folder, "data", "*.head"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		require.NoError(t, os.Remove(path))
	}
}

func requireDatasets(t *testing.T, st *store.Store, want ...string) {
	t.Helper()
	names, err := st.Datasets(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, names)
}

func TestTheRecordsAreMadeAgain(t *testing.T) {
	var clock storetest.Clock
	ctx, original, options := t.Context(), storetest.QuickFolder(t), store.Options{Now: clock.Now}
	fields := slices.Concat(forecast(t, 0, 0, 6), forecast(t, day, 0, 6), forecast(t, 2*day, 0, 6))
	st := storetest.OpenFolder(t, original, options)
	storetest.Write(t, st, name, store.WriteOptions{}, fields[:2]...)
	storetest.Write(t, st, "removed", store.WriteOptions{}, fields[:2]...)
	require.NoError(t, st.Close())
	older := read(t, database(original))
	st = storetest.OpenFolder(t, original, options)
	storetest.Write(t, st, name, store.WriteOptions{}, fields[2:4]...)
	storetest.Write(t, st, "newer", store.WriteOptions{}, fields[:2]...)
	require.NoError(t, st.Remove(ctx, "removed", nil))
	_, err := st.Purge(ctx, name)
	require.NoError(t, err)
	require.NoError(t, st.Close())
	whole := read(t, database(original))

	for accident, content := range map[string][]byte{
		"deleted": nil, "emptied": {}, "zeroed": make([]byte, len(whole)), "cut": whole[:len(whole)/2], "older": older,
		"damaged head":   bytes.ReplaceAll(whole, []byte(`"exists":true`), []byte(`"exists":tree`)),
		"damaged name":   bytes.ReplaceAll(whole, []byte("headsgfs"), []byte("headsgfr")),
		"damaged lease":  bytes.ReplaceAll(whole, []byte(`"touched"`), []byte(`"torched"`)),
		"damaged format": bytes.ReplaceAll(whole, []byte("format2/2"), []byte("format3/2")),
		"damaged schema": bytes.ReplaceAll(whole, []byte("value BLOB"), []byte("valve BLOB")),
	} {
		require.NotEqual(t, whole, content, accident)
		for _, first := range []string{"list", "read", "write", "sweep"} {
			for suffix, headsKept := range map[string]bool{"": true, " without kept heads": false} {
				t.Run(accident+", then "+first+suffix, func(t *testing.T) {
					folder := copyOf(t, original)
					if overwrite(t, database(folder), content); content == nil {
						require.NoError(t, os.Remove(database(folder)))
					}
					if !headsKept {
						removeKeptHeads(t, folder)
					}
					st := storetest.OpenFolder(t, folder, store.Options{Now: func() time.Time { return clock.Now().Add(2 * time.Hour) }})
					held := fields[:4]
					switch first {
					case "list":
						listed, err := st.List(ctx)
						require.NoError(t, err)
						require.Equal(t, len(held), listed[0].Snapshot.Totals().Fields)
					case "read":
						storetest.RequireHolds(t, st, name, held...)
					case "write":
						storetest.Write(t, st, name, store.WriteOptions{}, fields[4:]...)
						held = fields
					}
					sweep(t, st)
					sweep(t, st)
					requireDatasets(t, st, name, "newer")
					storetest.RequireHolds(t, st, name, held...)
					storetest.RequireHolds(t, st, "newer", fields[:2]...)
					requireSound(t, st, name)
				})
			}
		}
	}
}

// A driver that keeps no heads has only the sweep's own look at what it is about to delete.
func TestASweepSparesNewerCommits(t *testing.T) {
	var clock storetest.Clock
	ctx := t.Context()
	st, driver := openWatched(t, t.TempDir(), store.Options{Now: clock.Now})
	fields := slices.Concat(forecast(t, 0, 0, 6), forecast(t, day, 0, 6))
	storetest.Write(t, st, name, store.WriteOptions{}, fields[:2]...)
	older, err := driver.Get(ctx, "heads", name)
	require.NoError(t, err)
	storetest.Write(t, st, name, store.WriteOptions{}, fields[2:]...)
	require.NoError(t, errors.Join(driver.Drop(ctx, "heads"), driver.Drop(ctx, "writes")))
	_, err = driver.Swap(ctx, "heads", name, nil, older)
	require.NoError(t, err)
	storetest.RequireHolds(t, st, name, fields[:2]...)
	for range 2 {
		clock.Advance(2 * time.Hour)
		sweep(t, st)
	}
	storetest.RequireHolds(t, st, name, fields...)
}

func TestACommitThatNeverLandedStaysOut(t *testing.T) {
	var clock storetest.Clock
	folder, fields := t.TempDir(), forecast(t, 0, 0, 6)
	st, driver := openWatched(t, folder, store.Options{Now: clock.Now})
	commit(t, st, store.SealAll, fields...)
	var dead atomic.Bool
	driver.around = func(call string, do func() error) error {
		if dead.CompareAndSwap(false, call == "swap heads"); dead.Load() {
			return errors.New("killed")
		}
		return do()
	}
	require.Error(t, tryCommit(t, st, store.WriteOptions{}, forecast(t, day, 0)...))
	after := storetest.OpenFolder(t, folder, store.Options{Now: clock.Now})
	for range 3 {
		clock.Advance(2 * time.Hour)
		require.Zero(t, sweep(t, after))
		storetest.RequireHolds(t, after, name, fields...)
	}
	require.NoError(t, after.Pin(t.Context(), name, []field.Time{0}, true))
	require.Positive(t, sweep(t, after), "its space comes back once the head has passed it")
}

func TestTheRecordsOfFormat1AreMadeAgain(t *testing.T) {
	original, replacement := sampleFields(t)
	fields := slices.Concat([]storetest.Field{replacement}, original[1:])

	folder := copyOf(t, sampleFolder)
	overwrite(t, database(folder), append([]byte("damage"), read(t, database(folder))[6:]...))
	st := storetest.OpenFolder(t, folder, store.Options{})
	requireDatasets(t, st, "files", name, "stations")
	storetest.RequireHolds(t, st, name, fields...)

	folder = copyOf(t, sampleFolder)
	require.NoError(t, os.Remove(database(folder)))
	st = storetest.OpenFolder(t, folder, store.Options{})
	sweep(t, st)
	storetest.RequireHolds(t, st, name, fields...)
	requireDatasets(t, st, name)
	nameless, err := st.Nameless(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, nameless)
}

func TestAKeptHeadWithoutItsCommit(t *testing.T) {
	live, fields := t.TempDir(), forecast(t, 0, 0, 6)
	st := storetest.OpenFolder(t, live, store.Options{})
	commit(t, st, store.SealAll, fields...)
	copied := copyOf(t, live)
	commit(t, st, store.SealAll, forecast(t, day, 0)...)
	heads, err := filepath.Glob(filepath.Join(live, "data", "*.head"))
	require.NoError(t, err)
	overwrite(t, filepath.Join(copied, "data", filepath.Base(heads[0])), read(t, heads[0]))
	storetest.RequireHolds(t, openReadOnly(t, copied), name, fields...)
	st = storetest.OpenFolder(t, copied, store.Options{})
	storetest.Write(t, st, name, store.WriteOptions{}, forecast(t, 2*day, 0)...)
	storetest.RequireHolds(t, st, name, append(fields, forecast(t, 2*day, 0)...)...)
}

func TestADatabaseInUseIsNotReplaced(t *testing.T) {
	folder, fields := t.TempDir(), forecast(t, 0, 0, 6)
	gateway := storetest.OpenFolder(t, folder, store.Options{})
	commit(t, gateway, store.SealAll, fields[0])
	require.NoError(t, os.Remove(database(folder)))
	commit(t, gateway, store.SealAll, fields[1])
	other := storetest.OpenFolder(t, folder, store.Options{})
	storetest.RequireHolds(t, other, name, fields...)
	requireFault(t, fault.Unavailable, tryCommit(t, other, store.WriteOptions{}, forecast(t, day, 0)...), "restarted")
	require.NoError(t, gateway.Close())
	storetest.Write(t, storetest.OpenFolder(t, folder, store.Options{}), name, store.WriteOptions{}, forecast(t, day, 0)...)
}

// files returns the content of all that is in a folder.
func files(t *testing.T, folder string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[path] = string(read(t, path))
		}
		return err
	}))
	return found
}

func openReadOnly(t *testing.T, folder string) *store.Store {
	require.NoError(t, os.Chmod(folder, 0o500))
	defer func() { require.NoError(t, os.Chmod(folder, 0o700)) }()
	driver, err := local.OpenExisting(folder)
	require.NoError(t, err)
	return storetest.OpenDriver(t, driver, store.Options{})
}

func TestAReadOnlyFolder(t *testing.T) {
	ctx, live, fields := t.Context(), t.TempDir(), forecast(t, 0, 0, 6)
	writer := storetest.OpenFolder(t, live, store.Options{})
	storetest.Write(t, writer, name, store.WriteOptions{}, fields...)
	_, err := writer.SetPolicy(ctx, name, retention.Policy{Lifetime: field.Day, MaxReward: field.Day})
	require.NoError(t, err)
	inUse, lost, format1 := copyOf(t, live), copyOf(t, live), copyOf(t, sampleFolder)
	require.NoError(t, os.Remove(database(lost)))
	original, replacement := sampleFields(t)

	for folder, fields := range map[string][]storetest.Field{inUse: fields, lost: fields, format1: append(original[1:], replacement)} {
		before := files(t, folder)
		st, backup := openReadOnly(t, folder), storetest.Open(t)
		storetest.RequireHolds(t, st, name, fields...)
		newest(t, st).CountRead(new(store.Visit), 0)
		requireSound(t, st, name)
		_, err := backup.Copy(ctx, st, name, store.CopyOptions{})
		require.NoError(t, err)
		storetest.RequireHolds(t, backup, name, fields...)
		_, swept := st.Sweep(ctx)
		for _, err := range []error{tryCommit(t, st, store.WriteOptions{}, forecast(t, day, 0)...), st.Remove(ctx, name, nil), swept} {
			requireFault(t, fault.Unavailable, err, "read-only")
		}
		require.NoError(t, st.Close())
		require.Equal(t, before, files(t, folder))
	}

	reader := openReadOnly(t, live)
	requireDatasets(t, reader, name)
	storetest.Write(t, writer, name, store.WriteOptions{}, forecast(t, day, 0)...)
	storetest.Write(t, writer, "newer", store.WriteOptions{}, fields...)
	requireDatasets(t, reader, name, "newer")
	storetest.RequireHolds(t, reader, name, append(fields, forecast(t, day, 0)...)...)
}

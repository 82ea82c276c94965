package local_test

import (
	"bytes"
	"database/sql"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

func TestSuite(t *testing.T) {
	storetest.Suite(t, func(t *testing.T) storetest.Connect {
		folder := filepath.Join(t.TempDir(), "new", "a store? 100% #1")
		return func() (store.Driver, error) { return local.Open(folder) }
	})
}

func TestOnlyAnEmptyFolderBecomesAStore(t *testing.T) {
	folder := t.TempDir()
	notes := filepath.Join(folder, "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte("mine"), 0o600))
	for path, want := range map[string]string{folder: "notes.txt", notes: "not a directory", "": "no name"} {
		_, err := local.Open(path)
		require.Equal(t, fault.Invalid, fault.KindOf(err))
		require.ErrorContains(t, err, want)
	}
	for _, path := range []string{folder, filepath.Join(folder, "mistyped")} {
		_, err := local.OpenExisting(path)
		require.Equal(t, fault.NotFound, fault.KindOf(err))
	}
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, entries, 1)

	volume := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(volume, "lost+found"), 0o700))
	storetest.OpenFolder(t, volume, store.Options{})
}

func TestTheEpochOutlivesAnEmptiedFile(t *testing.T) {
	folder := t.TempDir()
	var drivers [2]store.Driver
	for i := range drivers {
		driver, err := local.Open(folder)
		require.NoError(t, err)
		defer driver.Close()
		drivers[i] = driver
	}
	require.NoError(t, os.Truncate(filepath.Join(folder, "epoch"), 0))
	before := drivers[0].Epoch()
	_, err := drivers[1].Swap(t.Context(), "table", "key", nil, []byte("value"))
	require.NoError(t, err)
	require.NotEqual(t, before, drivers[0].Epoch())
}

func TestTilesOfAnySizeInAnyOrder(t *testing.T) {
	driver, err := local.Open(t.TempDir())
	require.NoError(t, err)
	defer driver.Close()
	random, id := rand.New(rand.NewPCG(1, 2)), store.ObjectID{Write: 1}
	writer, err := driver.Create(t.Context(), "gfs", id)
	require.NoError(t, err)
	tiles := make([][]byte, 5000)
	for _, i := range random.Perm(len(tiles)) {
		tiles[i] = make([]byte, 1+random.IntN(1<<random.IntN(15)))
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(tiles[i])
		require.NoError(t, writer.Put(t.Context(), int64(i), tiles[i]))
	}
	require.NoError(t, writer.Close(t.Context()))
	for _, count := range []int{1, 2, 30, 900, 20_000} {
		indexes, want, got := make([]int64, count), make([][]byte, count), make([][]byte, count)
		for i := range indexes {
			indexes[i] = random.Int64N(int64(len(tiles)))
			want[i] = tiles[indexes[i]]
		}
		require.NoError(t, driver.Read(t.Context(), "gfs", id, indexes, got))
		require.True(t, slices.EqualFunc(want, got, bytes.Equal), "%d tiles", count)
	}
}

func TestManyStartOneStore(t *testing.T) {
	for range 5 {
		folder := filepath.Join(t.TempDir(), "store")
		var group errgroup.Group
		for range 6 {
			group.Go(func() error {
				driver, err := local.Open(folder)
				if err != nil {
					return err
				}
				st, err := store.Open(t.Context(), driver, store.Options{})
				if err != nil {
					return err
				}
				return st.Close()
			})
		}
		require.NoError(t, group.Wait())
	}
}

func TestANewerFolderIsRefused(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, storetest.OpenFolder(t, folder, store.Options{}).Close())
	db, err := sql.Open("sqlite", filepath.Join(folder, "isotach.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec("PRAGMA user_version = 2")
	require.NoError(t, err)
	_, err = local.Open(folder)
	require.Equal(t, fault.Unsupported, fault.KindOf(err), err)
	require.ErrorContains(t, err, folder)
}

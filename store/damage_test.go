package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
	"isotach/store/storetest"
)

// archive is a small closed store, and a backup of it.
type archive struct {
	folder, backup string
	fields         []storetest.Field
	// single is in the map layout alone.
	single storetest.Field
}

func newArchive(t *testing.T) archive {
	a := archive{folder: storetest.QuickFolder(t), backup: storetest.QuickFolder(t)}
	a.single = edited(forecast(t, 0, 0)[0], 0, func(f *storetest.Field) { f.Variable = storetest.Surface("orog", "m") })
	a.fields = slices.Concat([]storetest.Field{a.single}, forecast(t, 0, 0, 6, 12), forecast(t, day, 0, 6, 12))
	st, backup := storetest.OpenFolder(t, a.folder, store.Options{}), storetest.OpenFolder(t, a.backup, store.Options{})
	storetest.Write(t, st, name, store.WriteOptions{}, a.fields[:4]...)
	storetest.Write(t, st, name, store.WriteOptions{}, a.fields[4:]...)
	_, err := backup.Copy(t.Context(), st, name, store.CopyOptions{})
	require.NoError(t, err)
	require.NoError(t, st.Close())
	require.NoError(t, backup.Close())
	return a
}

// unreadable returns the blobs that cannot be read, and requires the right values in all others.
func unreadable(t *testing.T, st *store.Store, fields []storetest.Field) (blobs []store.Blob) {
	s := newest(t, st)
	for _, want := range fields {
		h := storetest.Holdings(t, s, want.Variable.FullName(), want.Run, want.Run)[0]
		f := h.Field(0, 0, slices.Index(h.Steps, want.Step))
		judge := func(at store.Blob, values []float32, err error) {
			if err == nil {
				require.Equal(t, want.Values, values)
			} else if requireFault(t, fault.Corrupt, err); !slices.Contains(blobs, at) {
				blobs = append(blobs, at)
			}
		}
		if !f.Map.IsZero() {
			values, err := storetest.ReadMap(t.Context(), s, h, f)
			judge(f.Map, values, err)
		}
		if f.Series != nil {
			values, err := storetest.ReadSeries(t.Context(), s, f)
			judge(f.Series.Blob, values, err)
		}
	}
	return blobs
}

// accidents change a file. Each of the first three touches one tile at most.
var accidents = []struct {
	name  string
	spoil func(content []byte) []byte
}{
	{"start", func(b []byte) []byte { b[0] ^= 1; return b }},
	{"middle", func(b []byte) []byte { b[len(b)/2] ^= 0xff; return b }},
	{"end", func(b []byte) []byte { b[len(b)-1] ^= 1; return b }},
	{"cut", func(b []byte) []byte { return b[:len(b)/2] }},
	{"deleted", func([]byte) []byte { return nil }},
}

func TestDamageStaysWhereItIs(t *testing.T) {
	ctx, a := t.Context(), newArchive(t)
	backup, later := storetest.OpenFolder(t, a.backup, store.Options{}), forecast(t, 2*day, 0, 6)
	contents := files(t, a.folder)
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		within, err := filepath.Rel(a.folder, path)
		require.NoError(t, err)
		for i, accident := range accidents {
			t.Run(filepath.Base(path)+" "+accident.name, func(t *testing.T) {
				folder := copyOf(t, a.folder)
				if spoilt := accident.spoil([]byte(contents[path])); spoilt != nil {
					overwrite(t, filepath.Join(folder, within), spoilt)
				} else {
					require.NoError(t, os.Remove(filepath.Join(folder, within)))
				}
				st := storetest.OpenFolder(t, folder, store.Options{CacheBytes: -1})
				requireDatasets(t, st, name)
				lost := unreadable(t, st, a.fields)
				for _, blob := range lost {
					require.Equal(t, filepath.Base(path), blob.Object.String()+".tiles")
				}
				if i < 3 {
					require.LessOrEqual(t, len(lost), 1)
				}
				checked, err := st.Check(ctx, name, func(store.Damage) {})
				require.NoError(t, err)
				require.GreaterOrEqual(t, checked.Damaged, int64(len(lost)))
				singleLost := len(unreadable(t, st, a.fields[:1])) > 0

				storetest.Write(t, st, name, store.WriteOptions{}, later...)
				require.Empty(t, unreadable(t, st, later), "an acknowledged ingest is readable")
				copied := storetest.Open(t)
				if _, err = copied.Copy(ctx, st, name, store.CopyOptions{}); singleLost {
					requireFault(t, fault.Corrupt, err, "run 1970-01-01T00:00", "orog")
					storetest.RequireHolds(t, copied, name, slices.Concat(a.fields[1:], later)...)
				} else {
					require.NoError(t, err)
					storetest.RequireHolds(t, copied, name, slices.Concat(a.fields, later)...)
				}
				require.NoError(t, st.Remove(ctx, name, []field.Time{2 * day}))

				mended, err := st.MendFrom(ctx, nil, name)
				require.NoError(t, err)
				if require.Equal(t, singleLost, mended.Lost == 1); singleLost {
					_, err = st.MendFrom(ctx, backup, name)
					require.NoError(t, err)
				}
				require.NoError(t, st.BuildSeries(ctx, name, nil))
				_, err = st.Purge(ctx, name)
				require.NoError(t, err)
				requireSound(t, st, name)
				storetest.RequireHolds(t, st, name, a.fields...)
				for _, f := range allFields(t, st)[1:] {
					require.True(t, !f.Map.IsZero() && f.Series != nil, "%s is in both layouts again", f.Key)
				}
			})
		}
	}
}

// spoil changes a byte in the first tile of a blob, wherever its file has it.
func spoil(t *testing.T, st *store.Store, folder string, at store.Blob) {
	var tile [1][]byte
	require.NoError(t, newest(t, st).Tiles(t.Context(), []store.TileRef{{Blob: at}}, tile[:]))
	paths, err := filepath.Glob(filepath.Join(folder, "data", "*", at.Object.String()+".tiles"))
	require.NoError(t, err)
	content := read(t, paths[0])
	content[bytes.Index(content, tile[0])+len(tile[0])/2] ^= 1
	overwrite(t, paths[0], content)
}

func openUncached(t *testing.T, folder string) *store.Store {
	return storetest.OpenFolder(t, folder, store.Options{CacheBytes: -1})
}

func TestAGridThatIsLostInBothCopiesComesBack(t *testing.T) {
	a := newArchive(t)
	for _, way := range []string{"new run", "same run", "backup"} {
		t.Run(way, func(t *testing.T) {
			folder, held := copyOf(t, a.folder), a.fields
			for _, path := range objectFiles(t, folder) {
				if content := read(t, path); content[0] == 'G' {
					content[20] ^= 1
					overwrite(t, path, content)
				}
			}
			st := openUncached(t, folder)
			mended, err := st.MendFrom(t.Context(), nil, name)
			require.NoError(t, err)
			require.Equal(t, len(held), mended.Lost)
			var backup *store.Store
			switch way {
			case "new run":
				held = slices.Concat(held, forecast(t, 2*day, 0, 6))
				storetest.Write(t, st, name, store.WriteOptions{}, held[len(a.fields):]...)
				require.Empty(t, unreadable(t, st, held[len(a.fields):]))
			case "same run":
				storetest.Write(t, st, name, store.WriteOptions{}, held[4:]...)
				require.Empty(t, unreadable(t, st, held[4:]))
			case "backup":
				backup = openUncached(t, a.backup)
			}
			_, err = st.MendFrom(t.Context(), backup, name)
			require.NoError(t, err)
			requireSound(t, st, name)
			storetest.RequireHolds(t, openUncached(t, folder), name, held...)
		})
	}
}

func TestWhatComesAgainReplacesDamagedTiles(t *testing.T) {
	ctx, a := t.Context(), newArchive(t)
	st := openUncached(t, a.folder)
	spoil(t, st, a.folder, allFields(t, st)[0].Map)
	require.Equal(t, 1, storetest.Write(t, st, name, store.WriteOptions{}, a.fields...).Replaced)
	storetest.RequireHolds(t, st, name, a.fields...)

	for dataset, fill := range map[string]func(*store.Piece) error{
		"files": storetest.File(ctx, "radar/a", 60, sampleFile), "stations": storetest.Reports(ctx, storetest.Report("late", 60, -1.5)),
	} {
		for _, way := range []string{"again", "backup"} {
			folder, backup := t.TempDir(), storetest.Open(t)
			st := openUncached(t, folder)
			_, err := storetest.Fill(ctx, st, dataset, store.WriteOptions{}, fill)
			require.NoError(t, err)
			_, err = backup.Copy(ctx, st, dataset, store.CopyOptions{})
			require.NoError(t, err)
			paths := objectFiles(t, folder)
			require.NoError(t, os.Remove(slices.MinFunc(paths, func(a, b string) int { return len(read(t, a)) - len(read(t, b)) })))
			checked, err := st.Check(ctx, dataset, func(d store.Damage) { require.Equal(t, dataset, d.Layout) })
			require.NoError(t, err)
			require.Positive(t, checked.Damaged)
			if way == "again" {
				_, err = storetest.Fill(ctx, st, dataset, store.WriteOptions{}, fill)
			} else {
				_, err = st.MendFrom(ctx, backup, dataset)
			}
			require.NoError(t, err)
			requireSound(t, st, dataset)
		}
	}
}

func TestACopyGoesOnPastAConflict(t *testing.T) {
	ctx, a := t.Context(), newArchive(t)
	st, backup := openUncached(t, a.folder), openUncached(t, a.backup)
	require.NoError(t, st.Remove(ctx, name, []field.Time{0}))
	corrected := append(forecast(t, 0, 0, 3), edited(a.single, 1, nil))
	later := forecast(t, 2*day, 0, 6)
	storetest.Write(t, st, name, store.WriteOptions{}, slices.Concat(corrected, later)...)
	copied, err := backup.Copy(ctx, st, name, store.CopyOptions{})
	requireFault(t, fault.Conflict, err, "run 1970-01-01T00:00", "orog", "remove its run")
	require.Len(t, copied.Left, 1)
	storetest.RequireHolds(t, backup, name, slices.Concat(a.fields, later)...)
}

func TestACopyMendsItsDestination(t *testing.T) {
	ctx, a := t.Context(), newArchive(t)
	st, backup := openUncached(t, a.folder), openUncached(t, a.backup)
	fields := allFields(t, backup)
	for _, at := range []store.Blob{fields[0].Map, fields[1].Map, fields[1].Series.Blob} {
		spoil(t, backup, a.backup, at)
	}
	copied, err := backup.Copy(ctx, st, name, store.CopyOptions{Quick: true})
	require.NoError(t, err)
	require.Zero(t, copied.Mended)
	copied, err = backup.Copy(ctx, st, name, store.CopyOptions{})
	require.NoError(t, err)
	require.Equal(t, 4, copied.Mended)
	requireSound(t, backup, name)
	storetest.RequireHolds(t, backup, name, a.fields...)

	spoil(t, backup, a.backup, allFields(t, backup)[0].Map)
	require.NoError(t, st.Remove(ctx, name, []field.Time{0}))
	_, err = backup.Copy(ctx, st, name, store.CopyOptions{})
	requireFault(t, fault.Corrupt, err, "the source cannot mend")
}

func TestADatasetWithoutMaps(t *testing.T) {
	ctx, folder, backup := t.Context(), t.TempDir(), storetest.Open(t)
	st, fields := openUncached(t, folder), slices.Concat(forecast(t, 0, 0, 6), forecast(t, day, 0, 6), forecast(t, 2*day, 0, 6))
	storetest.Write(t, st, name, store.WriteOptions{Layouts: store.Layouts{Series: true}}, fields...)
	_, err := backup.Copy(ctx, st, name, store.CopyOptions{})
	require.NoError(t, err)
	lost := allFields(t, st)[0].Series.Blob.Object
	paths, err := filepath.Glob(filepath.Join(folder, "data", "*", fmt.Sprint(lost, ".tiles")))
	require.NoError(t, err)
	require.NoError(t, os.Remove(paths[0]))

	st = openUncached(t, folder)
	require.Empty(t, unreadable(t, st, fields[2:]), "the runs that share its leaf do not need its segment")
	require.Len(t, unreadable(t, st, fields[:2]), 1)
	mended, err := st.MendFrom(ctx, backup, name)
	require.NoError(t, err)
	require.Equal(t, store.Mended{Fields: 2}, mended)
	storetest.RequireHolds(t, st, name, fields...)
}

func TestMapsOutliveADamagedSegment(t *testing.T) {
	var clock storetest.Clock
	ctx, folder, fields := t.Context(), t.TempDir(), forecast(t, 0, 0, 6)
	st := storetest.OpenFolder(t, folder, store.Options{Now: clock.Now, CacheBytes: -1})
	storetest.Write(t, st, name, store.WriteOptions{}, fields...)
	_, err := st.SetPolicy(ctx, name, retention.Policy{MapLifetime: field.Hour})
	require.NoError(t, err)
	spoil(t, st, folder, allFields(t, st)[0].Series.Blob)
	clock.Advance(2 * time.Hour)
	_, err = st.Expire(ctx, name, store.ExpireOptions{})
	require.NoError(t, err)
	mended, err := st.MendFrom(ctx, nil, name)
	require.NoError(t, err)
	require.Equal(t, store.Mended{Fields: 2}, mended)
	storetest.RequireHolds(t, st, name, fields...)
}

func TestABackupFollowsACorrectedDescription(t *testing.T) {
	ctx, st, backup, old := t.Context(), storetest.Open(t), storetest.Open(t), storetest.Open(t)
	described := func(run field.Time, units string) storetest.Field {
		return edited(forecast(t, run, 0)[0], 0, func(f *storetest.Field) { f.Variable.Codes, f.Variable.Units = "grib2/0.1.2", units })
	}
	storetest.Write(t, st, name, store.WriteOptions{}, described(0, "m"))
	for _, to := range []*store.Store{backup, old} {
		_, err := to.Copy(ctx, st, name, store.CopyOptions{})
		require.NoError(t, err)
	}
	storetest.Write(t, st, name, store.WriteOptions{Replace: true}, described(day, "K"))
	_, err := backup.Copy(ctx, st, name, store.CopyOptions{})
	require.NoError(t, err)
	require.NoError(t, st.Remove(ctx, name, []field.Time{0}))
	_, err = st.Copy(ctx, old, name, store.CopyOptions{})
	requireFault(t, fault.Conflict, err)
	for _, st := range []*store.Store{st, backup} {
		require.Equal(t, "K", newest(t, st).Variables()[0].Units)
	}
}

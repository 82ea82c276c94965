package storetest

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
)

// meddler is a driver that lets a test act just before a head is swapped, and that spoils chosen tiles.
type meddler struct {
	store.Driver
	beforeCommit func() error
	spoilt       map[store.Blob]bool
}

func (m *meddler) Swap(ctx context.Context, table, key string, old, value []byte) (bool, error) {
	if table == "heads" && m.beforeCommit != nil {
		if err := m.beforeCommit(); err != nil {
			return false, err
		}
	}
	return m.Driver.Swap(ctx, table, key, old, value)
}

func (m *meddler) Read(ctx context.Context, dataset string, id store.ObjectID, indexes []int64, into [][]byte) error {
	err := m.Driver.Read(ctx, dataset, id, indexes, into)
	for i := 0; err == nil && i < len(indexes); i++ {
		if m.spoilt[store.Blob{Object: id, First: indexes[i]}] {
			into[i][len(into[i])/2] ^= 1
		}
	}
	return err
}

// inventory describes all that a copy must keep, down to the bytes of the tiles, as known at some times.
func inventory(t *testing.T, st *store.Store, times ...time.Time) []string {
	t.Helper()
	ctx, s := t.Context(), newest(t, st)
	lines := []string{fmt.Sprint(s.Analysis(), s.Layouts(), s.Attributes(), s.Totals(), s.Variables())}
	runs, err := s.Runs(ctx, field.MinTime, field.MaxTime)
	require.NoError(t, err)
	for _, r := range runs {
		r.Stored = time.Time{}
		lines = append(lines, fmt.Sprint(r))
	}
	sum := func(blob store.Blob, count int) uint32 {
		tiles, err := readBlob(ctx, s, blob, count)
		require.NoError(t, err)
		return crc32.Checksum(slices.Concat(tiles...), crc32.IEEETable)
	}
	for _, v := range s.Variables() {
		for _, whole := range Holdings(t, s, v.FullName(), field.MinTime, field.MaxTime) {
			for _, at := range append(times, field.MaxTime.UTC()) {
				h := whole.AsOf(at)
				if h == nil {
					continue
				}
				for _, f := range Fields(t, h) {
					line := fmt.Sprint(v.Name, f.Key, f.Available, h.Grid.ID(), h.EnsembleSize, f.Hybrid)
					if !f.Map.IsZero() {
						line += fmt.Sprint(" map ", sum(f.Map, h.Layout.Tiles()))
					}
					if f.Series != nil {
						line += fmt.Sprint(" series ", f.Stack, f.Row, sum(f.Series.Blob, f.Series.Layout.Tiles()))
					}
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}

func copyAll(t *testing.T, to, from *store.Store, commitBytes int64) store.Copied {
	t.Helper()
	copied, err := to.Copy(t.Context(), from, kept, store.CopyOptions{CommitBytes: commitBytes})
	require.NoError(t, err)
	return copied
}

func testCopy(t *testing.T, connect Connect) {
	var clock Clock
	ctx, from, to := t.Context(), OpenFolder(t, t.TempDir(), store.Options{Now: clock.Now}), connect.store(t, store.Options{})
	first, late := forecastRun(t, 0), forecastRun(t, 2)
	clear(first[2].Values) // a constant field has no map
	Write(t, from, kept, store.WriteOptions{Attributes: map[string]string{"title": "kept"}}, slices.Concat(first, forecastRun(t, 1))...)
	var times []time.Time
	replace := func(st *store.Store, revision int) {
		times = append(times, clock.Now())
		clock.Advance(time.Hour)
		Write(t, st, kept, store.WriteOptions{Replace: true}, Sample(first[0].Grid, first[0].Variable, first[0].Key, revision))
	}
	replace(from, 1)
	_, err := Commit(ctx, from, kept, store.WriteOptions{PublishedAfter: field.Hour}, store.SealNone, late[:2]...)
	require.NoError(t, err)
	require.NoError(t, from.Pin(ctx, kept, []field.Time{1}, true))
	setPolicy(t, from, retention.Policy{Lifetime: 100 * field.Day, MapLifetime: 10 * field.Day})

	// A segment goes whole, with the row of the replaced field, which the totals no longer count.
	segment := Holdings(t, newest(t, from), "t2m_surface", 0, 0)[0].Field(0, 0, 1).Series
	require.Equal(t, store.Copied{Fields: 12, Bytes: newest(t, from).Totals().Bytes + segment.Bytes/4 + segment.Bytes%4}, copyAll(t, to, from, 0))
	require.Equal(t, inventory(t, from, times...), inventory(t, to, times...))
	require.Zero(t, newest(t, to).Policy(), "a backup must not expire unasked")
	number := newest(t, to).Commit()
	require.Equal(t, store.Copied{Unchanged: 12}, copyAll(t, to, from, 0))
	require.NoError(t, to.BuildSeries(ctx, kept, nil))
	require.Equal(t, number, newest(t, to).Commit(), "nothing was left to copy or to build")

	replace(from, 2)
	replace(from, 3)
	Write(t, from, kept, store.WriteOptions{}, late...)
	copied := copyAll(t, to, from, 1)
	require.Equal(t, [2]int64{6, 9}, [2]int64{copied.Fields, copied.Unchanged})
	want := inventory(t, from, times...)
	require.Equal(t, want, inventory(t, to, times...))

	clock.Advance(11 * day)
	require.Len(t, fates(t, from, store.ExpireOptions{}), 2)
	fresh := Open(t)
	copyAll(t, fresh, from, 0)
	require.Equal(t, inventory(t, from, times...), inventory(t, fresh, times...), "dropped maps are not made again")
	require.NoError(t, from.Remove(ctx, kept, []field.Time{1}))
	require.Zero(t, copyAll(t, to, from, 0).Fields)
	restored := Open(t)
	copyAll(t, restored, to, 0)
	require.Equal(t, want, inventory(t, restored, times...), "the backup keeps what the source has lost")

	replace(from, 4)
	replace(to, 5)
	_, err = to.Copy(ctx, from, kept, store.CopyOptions{})
	require.Equal(t, fault.Conflict, fault.KindOf(err))
	require.ErrorContains(t, err, first[0].String())
}

// testCopyResumes copies an analysis, whose segments span the commits of the copy and are merged later.
func testCopyResumes(t *testing.T, connect Connect) {
	ctx, from, driver := t.Context(), Open(t), &meddler{Driver: connect.driver(t)}
	to := OpenDriver(t, driver, store.Options{})
	var fields []Field
	for hour := range field.Time(8) {
		fields = append(fields, Sample(Grid(t, 40, 70), Surface("t2m", "K"), field.Key{Run: 3600 * hour, Member: field.NoMember}, 0))
	}
	Write(t, from, kept, store.WriteOptions{Analysis: true}, fields[:4]...)
	commits := 0
	driver.beforeCommit = func() error {
		if commits++; commits == 3 {
			return fault.NoSpace.Errorf("the disk is full")
		}
		return nil
	}
	copied, err := to.Copy(ctx, from, kept, store.CopyOptions{CommitBytes: 1})
	require.Equal(t, fault.NoSpace, fault.KindOf(err))
	require.EqualValues(t, 2, copied.Fields)
	RequireHolds(t, to, kept, fields[:2]...)
	copied = copyAll(t, to, from, 1)
	require.Equal(t, [2]int64{2, 2}, [2]int64{copied.Fields, copied.Unchanged})
	require.Equal(t, inventory(t, from), inventory(t, to))

	var had int64
	for _, h := range Holdings(t, newest(t, from), "t2m_surface", field.MinTime, field.MaxTime) {
		had += h.Field(0, 0, 0).MapBytes
	}
	Write(t, from, kept, store.WriteOptions{}, fields[4:]...)
	require.Equal(t, newest(t, from).Totals().Bytes-had, copyAll(t, to, from, 1).Bytes, "the merged segment is copied once")
	_, err = to.Purge(ctx, kept)
	require.NoError(t, err)
	require.Equal(t, inventory(t, from), inventory(t, connect.store(t, store.Options{})))

	// A copy whose destination loses a run under it starts that batch again.
	require.NoError(t, to.Remove(ctx, kept, []field.Time{6 * 3600, 7 * 3600}))
	other := connect.store(t, store.Options{})
	commits, driver.beforeCommit = 0, func() error {
		if commits++; commits != 2 {
			return nil
		}
		if err := other.Remove(ctx, kept, []field.Time{6 * 3600}); err != nil {
			return err
		}
		_, err := other.Purge(ctx, kept)
		return err
	}
	copyAll(t, to, from, 1)
	RequireHolds(t, connect.store(t, store.Options{}), kept, slices.Concat(fields[:6], fields[7:])...)
}

func testCheck(t *testing.T, connect Connect) {
	var clock Clock
	ctx, st := t.Context(), connect.store(t, store.Options{Now: clock.Now})
	var fields []Field
	for _, f := range forecastRun(t, 0) {
		fields = append(fields, Sample(Grid(t, 8, 600), f.Variable, f.Key, 0))
	}
	Write(t, st, kept, store.WriteOptions{}, fields...)
	h := Holdings(t, newest(t, st), "t2m_surface", 0, 0)[0]
	clock.Advance(time.Hour)
	Write(t, st, kept, store.WriteOptions{Replace: true}, Sample(h.Grid, fields[4].Variable, fields[4].Key, 1))
	segment, replaced := h.Field(0, 0, 0).Series, Holdings(t, newest(t, st), "orog_surface", 0, 0)[0].AsOf(clock.Now().Add(-time.Second)).Field(0, 0, 0)

	check := func(spoilt ...store.Blob) (checked store.Checked, found []string) {
		driver := &meddler{Driver: connect.driver(t), spoilt: map[store.Blob]bool{}}
		for _, at := range spoilt {
			driver.spoilt[at] = true
		}
		damaged := OpenDriver(t, driver, store.Options{})
		checked, err := damaged.Check(ctx, kept, func(d store.Damage) {
			require.NotEmpty(t, d.Cause)
			d.Cause = ""
			found = append(found, d.String())
		})
		require.NoError(t, err)
		require.Len(t, found, int(checked.Damaged))
		_, err = Open(t).Copy(ctx, damaged, kept, store.CopyOptions{})
		require.Equal(t, spoilt != nil, fault.KindOf(err) == fault.Corrupt, "damage is not copied: %v", err)
		return checked, found
	}
	checked, _ := check()
	require.Equal(t, store.Checked{Fields: 5, Tiles: int64(6*3 + segment.Layout.Tiles()), Bytes: newest(t, st).Totals().Bytes}, checked)

	tile := func(b store.Blob, index int) store.Blob {
		return store.Blob{Object: b.Object, First: b.First + int64(index)}
	}
	_, found := check(tile(h.Field(0, 0, 2).Map, 0), tile(h.Field(0, 0, 2).Map, 2), tile(segment.Blob, segment.Layout.Tiles()-1), tile(replaced.Map, 1))
	require.ElementsMatch(t, []string{
		"kept, " + fields[2].String() + ", map: ",
		"kept, " + fields[2].String() + ", map: ",
		"kept, " + fields[0].String() + " and the 3 other fields of its segment, series: ",
		"kept, " + fields[4].String() + " before it was replaced, map: ",
	}, found)

	driver := connect.driver(t)
	_, err := driver.Delete(ctx, kept, replaced.Map.Object)
	require.NoError(t, err)
	checked, err = st.Check(ctx, kept, func(store.Damage) {})
	require.NoError(t, err)
	require.EqualValues(t, 5*3, checked.Damaged, "each tile of a lost object is named, whatever the cache holds")

	objects, err := driver.Objects(ctx, kept)
	require.NoError(t, err)
	for _, id := range objects {
		_, err := driver.Delete(ctx, kept, id)
		require.NoError(t, err)
	}
	for _, st := range []*store.Store{st, connect.store(t, store.Options{})} {
		var damaged []string // a remote store's copies of the catalogue also lead to the lost tiles
		checked, err = st.Check(ctx, kept, func(d store.Damage) { damaged = append(damaged, d.Layout) })
		require.NoError(t, err)
		require.Contains(t, damaged, "catalogue")
		require.Positive(t, checked.Damaged)
	}
}

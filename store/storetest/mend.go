package storetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
)

// testMend loses the objects of one layout or of both, and mends them in each way that there is.
func testMend(t *testing.T, connect Connect) {
	var fields []Field
	for lead := range field.Seconds(4) {
		fields = append(fields, Sample(Grid(t, 5, 9), Surface("t2m", "K"), field.Key{Step: field.Step{Lead: lead}}, 0))
	}
	clear(fields[3].Values) // it has no map tiles, but a row in the segment
	for name, test := range map[string]struct {
		maps, series, ingest bool
		mended, left         int
	}{
		"nothing":            {},
		"nothing_ingested":   {ingest: true},
		"maps":               {maps: true, mended: 3},
		"series":             {series: true, mended: 4},
		"both":               {maps: true, series: true, mended: 1, left: 4},
		"maps_ingested":      {maps: true, ingest: true, mended: 3},
		"series_ingested":    {series: true, ingest: true, mended: 4},
		"both_then_ingested": {maps: true, series: true, ingest: true, mended: 4},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, driver, available := t.Context(), connect.driver(t), time.Unix(1000, 0).UTC()
			st := OpenDriver(t, driver, store.Options{CacheBytes: -1})
			first := func() *store.Field {
				s, err := st.Snapshot(ctx, name, 0)
				require.NoError(t, err)
				return Holdings(t, s, "t2m_surface", 0, 0)[0].Field(0, 0, 0)
			}
			Write(t, st, name, store.WriteOptions{Available: available}, fields...)
			for blob, lost := range map[store.Blob]bool{first().Map: test.maps, first().Series.Blob: test.series} {
				if lost {
					_, err := driver.Delete(ctx, name, blob.Object)
					require.NoError(t, err)
				}
			}

			if test.ingest {
				receipt := Write(t, st, name, store.WriteOptions{Replace: true}, fields...)
				require.Equal(t, []int{test.mended, len(fields) - test.mended}, []int{receipt.Replaced, receipt.Unchanged})
			} else {
				mended, err := st.Mend(ctx, name)
				require.NoError(t, err)
				require.Equal(t, test.mended, mended)
				require.NoError(t, st.BuildSeries(ctx, name, nil))
			}
			_, err := st.Purge(ctx, name)
			require.NoError(t, err)
			checked, err := st.Check(ctx, name, func(store.Damage) {})
			require.NoError(t, err)
			require.EqualValues(t, test.left, checked.Damaged)
			if test.left == 0 {
				RequireHolds(t, st, name, fields...)
				require.NotNil(t, first().Series)
				require.Equal(t, available, first().Available, "a mended field is no new version")
			}
		})
	}
}

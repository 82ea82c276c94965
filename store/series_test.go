package store_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

var analysis = store.WriteOptions{Analysis: true}

// hours returns an hourly analysis.
func hours(t testing.TB, from, to int) (fields []storetest.Field) {
	for i := from; i < to; i++ {
		fields = append(fields, forecast(t, field.Time(i)*hour, 0)...)
	}
	return fields
}

// pieces counts the blobs that a point read of some fields takes a tile from.
func pieces(fields []*store.Field) int {
	blobs := map[store.Blob]bool{}
	for _, f := range fields {
		if f.Series != nil {
			blobs[f.Series.Blob] = true
		} else {
			blobs[f.Map] = true
		}
	}
	return len(blobs)
}

func TestSeriesOfAnEnsemble(t *testing.T) {
	st, g := storetest.Open(t), storetest.Grid(t, 260, 270)
	tp := field.Variable{Name: "tp", Units: "mm", LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
	var fields []storetest.Field
	for member := range field.Member(2) {
		for lead := 6 * field.Hour; lead <= 24*field.Hour; lead += 6 * field.Hour {
			for _, period := range slices.Compact([]field.Seconds{6 * field.Hour, lead}) {
				fields = append(fields, storetest.Sample(g, tp, field.Key{Member: member, Step: field.Step{Lead: lead, Period: period}}, 0))
			}
		}
	}
	clear(fields[2].Values)
	commit(t, st, store.SealNone, fields...)
	require.NoError(t, st.BuildSeries(t.Context(), name, nil))
	require.EqualValues(t, 1, newest(t, st).Commit(), "an open run is not built")

	_, err := st.Seal(t.Context(), name, nil)
	require.NoError(t, err)
	var reports []int64
	require.NoError(t, st.BuildSeries(t.Context(), name, func(done, total int64) {
		require.EqualValues(t, len(fields), total)
		reports = append(reports, done)
	}))
	require.True(t, slices.IsSorted(reports))
	require.EqualValues(t, len(fields), reports[len(reports)-1])
	storetest.RequireHolds(t, st, name, fields...)

	totals := slices.DeleteFunc(allFields(t, st), func(f *store.Field) bool { return f.Start() != 0 })
	require.Equal(t, []int{1, 2}, []int{pieces(totals), pieces(allFields(t, st))}, "running totals and buckets have a segment each")
	for _, f := range totals {
		require.Equal(t, []int32{int32(f.Member), int32(f.Lead/(6*field.Hour)) - 1}, []int32{f.Stack, f.Row})
	}
	require.NoError(t, st.BuildSeries(t.Context(), name, nil))
	require.EqualValues(t, 3, newest(t, st).Commit(), "nothing is left to build")
}

func TestShortSeriesShareSegments(t *testing.T) {
	for title, test := range map[string]struct{ runs, levels, leads, segments int }{
		"levels":                 {1, 30, 3, 1},
		"long levels":            {1, 3, 17, 3},
		"more than one can take": {1, 130, 16, 3},
		"the first runs apart":   {20, 2, 3, 8 + 1},
	} {
		t.Run(title, func(t *testing.T) {
			var fields []storetest.Field
			for i := range test.runs * test.levels {
				for _, f := range forecast(t, field.Time(i/test.levels)*day, upTo(test.leads)...) {
					fields = append(fields, edited(f, 0, func(f *storetest.Field) {
						f.Variable.LevelType, f.Variable.SingleLevel, f.Level.Value = "hybrid", false, float64(i%test.levels)
					}))
				}
			}
			st := storetest.Open(t)
			storetest.Write(t, st, name, store.WriteOptions{}, fields...)
			storetest.RequireHolds(t, st, name, fields...)
			require.Equal(t, test.segments, pieces(allFields(t, st)))
		})
	}
}

func TestLayouts(t *testing.T) {
	for _, test := range []struct {
		layouts         string
		analysis        bool
		count           int
		inMap, inSeries int
	}{
		{"map,series", false, 1, 1, 0},
		{"map,series", false, 130, 130, 130},
		{"map", false, 5, 5, 0},
		{"series", false, 1, 0, 1},
		{"series", false, 5, 0, 5},
		{"series", true, 5, 5, 5},
		{"series", true, 100, 0, 100},
	} {
		st, fields := storetest.Open(t), forecast(t, 0, upTo(test.count)...)
		if test.analysis {
			fields = hours(t, 0, test.count)
		}
		layouts, err := store.ParseLayouts(test.layouts)
		require.NoError(t, err)
		storetest.Write(t, st, name, store.WriteOptions{Analysis: test.analysis, Layouts: layouts}, fields...)
		_, err = st.Purge(t.Context(), name)
		require.NoError(t, err)
		storetest.RequireHolds(t, st, name, fields...)
		require.Len(t, slices.DeleteFunc(allFields(t, st), func(f *store.Field) bool { return f.Map.IsZero() }), test.inMap, "%+v", test)
		require.Len(t, slices.DeleteFunc(allFields(t, st), func(f *store.Field) bool { return f.Series == nil }), test.inSeries, "%+v", test)
	}
}

func TestSeriesLayoutAddedLater(t *testing.T) {
	st := storetest.Open(t)
	storetest.Write(t, st, name, store.WriteOptions{Layouts: store.Layouts{Map: true}}, forecast(t, 0, 0, 6)...)
	storetest.Write(t, st, name, store.WriteOptions{Layouts: store.Layouts{Map: true, Series: true}})
	require.Equal(t, 1, pieces(allFields(t, st)))
}

func TestFieldsThatComeOneAtATimeAreMerged(t *testing.T) {
	count := 300
	if testing.Short() {
		count = 70
	}
	shuffled, backward := hours(t, 0, count), hours(t, 0, count)
	rand.New(rand.NewPCG(1, 2)).Shuffle(count, func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	slices.Reverse(backward)
	for title, fields := range map[string][]storetest.Field{
		"analysis": hours(t, 0, count), "backward": backward, "shuffled": shuffled, "sealed forecast": forecast(t, 0, upTo(count)...),
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			st, rebuilt, seen := storetest.OpenFolder(t, storetest.QuickFolder(t), store.Options{}), 0, map[store.Blob]bool{}
			for _, f := range fields {
				storetest.Write(t, st, name, store.WriteOptions{Analysis: title != "sealed forecast"}, f)
				for _, h := range storetest.Holdings(t, newest(t, st), "t2m_surface", f.Run, f.Run) {
					for _, f := range storetest.Fields(t, h) {
						if f.Series != nil && !seen[f.Series.Blob] {
							seen[f.Series.Blob], rebuilt = true, rebuilt+f.Series.Stacks[0].Len()
						}
					}
				}
			}
			storetest.RequireHolds(t, st, name, fields...)
			require.LessOrEqual(t, pieces(allFields(t, st)), count/128+7)
			require.LessOrEqual(t, rebuilt, 4*count)
		})
	}
}

func TestMembersThatComeLateAreMerged(t *testing.T) {
	st := storetest.Open(t)
	for member := range field.Member(4) {
		fields := forecast(t, 0, upTo(70)...)
		for i := range fields {
			fields[i].Member = member
		}
		storetest.Write(t, st, name, store.WriteOptions{}, fields...)
	}
	require.Equal(t, 1, pieces(allFields(t, st)))
}

func TestABuildThatIsOvertaken(t *testing.T) {
	st, fields := storetest.Open(t), forecast(t, 0, 0, 6, 12)
	commit(t, st, store.SealAll, fields...)
	ctx, cancel := context.WithCancel(t.Context())
	requireFault(t, fault.Canceled, st.BuildSeries(ctx, name, func(_, _ int64) { cancel() }))
	require.EqualValues(t, 1, newest(t, st).Commit())

	fields = append(fields, forecast(t, 0, 18)...)
	fields[1] = edited(fields[1], 1, nil)
	require.NoError(t, st.BuildSeries(t.Context(), name, func(_, _ int64) {
		require.NoError(t, tryCommit(t, st, store.WriteOptions{Replace: true}, fields...))
	}))
	storetest.RequireHolds(t, st, name, fields...)
	require.Equal(t, 3, pieces(allFields(t, st)), "the two newcomers are still maps")
	require.NoError(t, st.BuildSeries(t.Context(), name, nil))
	storetest.RequireHolds(t, st, name, fields...)
	require.Equal(t, 1, pieces(allFields(t, st)))
}

package storetest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
)

const (
	kept = "kept"
	day  = 24 * time.Hour
)

// forecastRun returns four leads of a variable, and a field of a single time, which gets no segment.
func forecastRun(t *testing.T, run field.Time) (fields []Field) {
	g := Grid(t, 40, 70)
	for lead := range field.Seconds(4) {
		fields = append(fields, Sample(g, Surface("t2m", "K"), field.Key{Run: run, Member: field.NoMember, Step: field.Step{Lead: lead * field.Hour}}, 0))
	}
	return append(fields, Sample(g, Surface("orog", "m"), field.Key{Run: run, Member: field.NoMember}, 0))
}

func newest(t *testing.T, st *store.Store) *store.Snapshot {
	t.Helper()
	// Upkeep asks the driver, so it also tells this store of another's commit at once.
	_, err := st.Expire(t.Context(), kept, store.ExpireOptions{DryRun: true})
	require.NoError(t, err)
	s, err := st.Snapshot(t.Context(), kept, 0)
	require.NoError(t, err)
	return s
}

func setPolicy(t *testing.T, st *store.Store, policy retention.Policy) {
	t.Helper()
	_, err := st.SetPolicy(t.Context(), kept, policy)
	require.NoError(t, err)
}

func fates(t *testing.T, st *store.Store, opts store.ExpireOptions) map[field.Time]store.Fate {
	t.Helper()
	expiry, err := st.Expire(t.Context(), kept, opts)
	require.NoError(t, err)
	byRun := map[field.Time]store.Fate{}
	for _, v := range expiry.Verdicts {
		byRun[v.Run] = v.Fate
	}
	return byRun
}

func sweep(t *testing.T, st *store.Store) int64 {
	t.Helper()
	freed, err := st.Sweep(t.Context())
	require.NoError(t, err)
	return freed
}

func testLifetimes(t *testing.T, connect Connect) {
	var clock Clock
	ctx, st := t.Context(), connect.store(t, store.Options{Now: clock.Now})
	// Age counts from the commit, whatever is said of availability.
	Write(t, st, kept, store.WriteOptions{PublishedAfter: field.Hour}, slices.Concat(forecastRun(t, 1), forecastRun(t, 2))...)
	clock.Advance(400 * day)
	Write(t, st, kept, store.WriteOptions{PublishedAfter: field.Hour}, forecastRun(t, 0)...)
	require.Empty(t, fates(t, st, store.ExpireOptions{}), "by default nothing expires")

	policy := retention.Policy{Lifetime: 2 * field.Day}
	require.NoError(t, st.Pin(ctx, kept, []field.Time{2}, true))
	require.Equal(t, fault.NotFound, fault.KindOf(st.Pin(ctx, kept, []field.Time{2, 9}, false)))
	onlyFirst := map[field.Time]store.Fate{1: store.Expire}
	require.Equal(t, onlyFirst, fates(t, st, store.ExpireOptions{DryRun: true, Suppose: &policy}))
	setPolicy(t, st, policy)
	expiry, err := st.Expire(ctx, kept, store.ExpireOptions{DryRun: true})
	require.NoError(t, err)
	require.Equal(t, "lifetime 2d - age 400d + reward 0s = -398d", expiry.Verdicts[0].Why)
	require.Equal(t, [2]int{3, 1}, [2]int{expiry.Runs, expiry.Pinned})
	clock.Advance(store.DefaultGrace)
	sweep(t, st)

	running := newest(t, st)
	require.Equal(t, onlyFirst, fates(t, connect.store(t, store.Options{Now: clock.Now}), store.ExpireOptions{}))
	require.Empty(t, fates(t, st, store.ExpireOptions{}))
	RequireHolds(t, st, kept, slices.Concat(forecastRun(t, 0), forecastRun(t, 2))...)
	clock.Advance(store.DefaultGrace - time.Second)
	sweep(t, st)
	h := Holdings(t, running, "t2m_surface", 1, 1)[0]
	values, err := ReadSeries(ctx, running, h.Field(0, 0, 3))
	require.NoError(t, err, "a query that began before the expiry goes on")
	require.Equal(t, forecastRun(t, 1)[3].Values, values)
	clock.Advance(time.Second)
	require.GreaterOrEqual(t, sweep(t, st), expiry.Verdicts[0].Bytes)

	clock.Advance(2*day - 2*store.DefaultGrace - time.Second)
	require.Empty(t, fates(t, st, store.ExpireOptions{}), "a second is left")
	clock.Advance(time.Second)
	require.NoError(t, st.Pin(ctx, kept, []field.Time{2}, false))
	require.Equal(t, map[field.Time]store.Fate{0: store.Expire, 2: store.Expire}, fates(t, st, store.ExpireOptions{}))
	require.Equal(t, store.Totals{}, newest(t, st).Totals())

	require.NoError(t, st.Remove(ctx, kept, nil))
	Write(t, st, kept, store.WriteOptions{}, forecastRun(t, 0)...)
	require.Zero(t, newest(t, st).Policy(), "a policy goes with its dataset")
}

func testRewards(t *testing.T, connect Connect) {
	var clock Clock
	options := store.Options{Now: clock.Now}
	ctx, st := t.Context(), connect.store(t, options)
	const rising, steady, unread = 0, 10 * field.Time(field.Day), 1
	Write(t, st, kept, store.WriteOptions{}, slices.Concat(forecastRun(t, rising), forecastRun(t, steady), forecastRun(t, unread))...)
	clock.Advance(5 * day)
	setPolicy(t, st, retention.Policy{Lifetime: 2 * field.Day, MinReward: field.Day, MaxReward: 11 * field.Day})
	require.Empty(t, fates(t, st, store.ExpireOptions{}), "old runs get a period to show that they are in use")

	// Each day has two gateways, which both end with it.
	for _, reads := range []int{1, 3, 2} {
		for _, gateway := range []*store.Store{connect.store(t, options), connect.store(t, options)} {
			s := newest(t, gateway)
			for request := range reads {
				var visit store.Visit
				for range 3 {
					if s.CountRead(&visit, rising); request == 0 {
						s.CountRead(&visit, steady)
					}
				}
			}
			require.NoError(t, gateway.Close())
		}
		// Upkeep reads every tile of every run.
		_, err := st.Check(ctx, kept, func(d store.Damage) { t.Error(d) })
		require.NoError(t, err)
		_, err = Open(t).Copy(ctx, st, kept, store.CopyOptions{})
		require.NoError(t, err)
		clock.Advance(day)
	}
	expiry, err := st.Expire(ctx, kept, store.ExpireOptions{DryRun: true, All: true})
	require.NoError(t, err)
	var why []string
	for _, v := range expiry.Verdicts {
		why = append(why, string(v.Fate)+": "+v.Why)
	}
	require.Equal(t, []string{
		// x = 1, and 10 days / (1 + 1/e) are 631,635 s.
		"keep: lifetime 2d - age 8d + reward 8d7h27m15s = 2d7h27m15s; reads in a period: last 4, least 2, mean 4.0",
		"expire: lifetime 2d - age 8d + reward 1d = -5d; reads in a period: last 0, least 0, mean 0.0",
		"expire: lifetime 2d - age 8d + reward 6d = 0s; reads in a period: last 2, least 2, mean 2.0",
	}, why)
	require.Len(t, fates(t, st, store.ExpireOptions{}), 2)
	RequireHolds(t, st, kept, forecastRun(t, rising)...)

	clock.Advance(day)
	require.Equal(t, map[field.Time]store.Fate{rising: store.Expire}, fates(t, st, store.ExpireOptions{}), "a period without reads ends the reward")
	left, err := connect.driver(t).List(ctx, "reads/"+kept)
	require.NoError(t, err)
	require.Empty(t, left)
}

func testMapsGoFirst(t *testing.T, connect Connect) {
	var clock Clock
	ctx, st := t.Context(), connect.store(t, store.Options{Now: clock.Now})
	old, pinned, open := forecastRun(t, 0), forecastRun(t, 1), forecastRun(t, 2)
	Write(t, st, kept, store.WriteOptions{}, slices.Concat(old, pinned)...)
	first, original := clock.Now(), old[1]
	clock.Advance(time.Minute)
	old[1] = Sample(original.Grid, original.Variable, original.Key, 1)
	Write(t, st, kept, store.WriteOptions{Replace: true}, old[1])
	_, err := Commit(ctx, st, kept, store.WriteOptions{}, store.SealNone, open...)
	require.NoError(t, err)
	require.NoError(t, st.Pin(ctx, kept, []field.Time{1}, true))
	setPolicy(t, st, retention.Policy{Lifetime: 9 * field.Day, MapLifetime: field.Day})
	clock.Advance(2 * day)
	sweep(t, st)

	before := newest(t, st)
	require.Equal(t, map[field.Time]store.Fate{0: store.DropMaps}, fates(t, st, store.ExpireOptions{}))
	require.Empty(t, fates(t, st, store.ExpireOptions{}))
	clock.Advance(store.DefaultGrace)
	sweep(t, st)
	objects, err := connect.driver(t).Objects(ctx, kept)
	require.NoError(t, err)
	after := newest(t, st)
	require.NotContains(t, objects, Holdings(t, before, "orog_surface", 0, 0)[0].Field(0, 0, 0).Map.Object, "the maps that stay must not hold the space of the others")

	var dropped int64
	was := Holdings(t, before, "t2m_surface", 0, 0)[0]
	for _, h := range Holdings(t, after, "t2m_surface", 0, 2) {
		for step, f := range Fields(t, h) {
			require.Equal(t, h.Run == 0 && f.Series != nil, f.Map.IsZero(), "%s", f.Key)
			if f.Map.IsZero() {
				dropped += was.Field(0, 0, step).MapBytes
			}
		}
	}
	require.Positive(t, dropped)
	require.Equal(t, before.Totals().Bytes-dropped, after.Totals().Bytes)
	cold := connect.store(t, store.Options{})
	RequireHolds(t, cold, kept, slices.Concat(old, pinned, open)...)
	h := Holdings(t, newest(t, cold), "t2m_surface", 0, 0)[0].AsOf(first)
	values, err := ReadMap(ctx, newest(t, cold), h, h.Field(0, 0, 1))
	require.NoError(t, err)
	require.Equal(t, original.Values, values)

	Write(t, st, "maps", store.WriteOptions{Layouts: store.Layouts{Map: true}}, old...)
	_, err = st.SetPolicy(ctx, "maps", retention.Policy{MapLifetime: field.Day})
	require.Equal(t, fault.Invalid, fault.KindOf(err))
}

// testPinsBeatExpiry pins a run between the moment that an expiry has chosen it and its commit.
func testPinsBeatExpiry(t *testing.T, connect Connect) {
	var clock Clock
	st := connect.store(t, store.Options{Now: clock.Now})
	Write(t, st, kept, store.WriteOptions{}, slices.Concat(forecastRun(t, 0), forecastRun(t, 1))...)
	setPolicy(t, st, retention.Policy{Lifetime: field.Day})
	clock.Advance(day)
	driver := &meddler{Driver: connect.driver(t)}
	driver.beforeCommit = func() error {
		driver.beforeCommit = nil
		return st.Pin(t.Context(), kept, []field.Time{1}, true)
	}
	require.Equal(t, map[field.Time]store.Fate{0: store.Expire}, fates(t, OpenDriver(t, driver, store.Options{Now: clock.Now}), store.ExpireOptions{}))
	newest(t, st)
	RequireHolds(t, st, kept, forecastRun(t, 1)...)
}

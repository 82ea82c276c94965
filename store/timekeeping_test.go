package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
	"isotach/store/storetest"
)

const (
	oneDay  = 24 * time.Hour
	oneYear = 365 * oneDay
)

// feed is a dataset that has had a run on each of five days, and keeps them for a week.
type feed struct {
	*testing.T
	clock  storetest.Clock
	folder string
	st     *store.Store
	runs   int
}

func newFeed(t *testing.T, policy retention.Policy) *feed {
	f := &feed{T: t, folder: storetest.QuickFolder(t)}
	f.st = f.offBy(0)
	f.ingest(f.st)
	_, err := f.st.SetPolicy(t.Context(), name, policy)
	require.NoError(t, err)
	for range 4 {
		f.clock.Advance(oneDay)
		f.ingest(f.st)
	}
	f.clock.Advance(3 * time.Hour)
	return f
}

var week = retention.Policy{Lifetime: 7 * field.Day}

func (f *feed) offBy(offset time.Duration) *store.Store {
	return storetest.OpenFolder(f, f.folder, store.Options{Now: func() time.Time { return f.clock.Now().Add(offset) }})
}

func (f *feed) ingest(st *store.Store) {
	storetest.Write(f, st, name, store.WriteOptions{}, forecast(f, field.Time(f.runs)*day, 0, 6)...)
	f.runs++
}

func (f *feed) expire(st *store.Store, opts store.ExpireOptions) store.Expiry {
	expiry, err := st.Expire(f.Context(), name, opts)
	require.NoError(f, err)
	return expiry
}

// requireStampedSince requires that the last runs have all their times between some moment and now.
func (f *feed) requireStampedSince(since time.Time, last int) {
	s := newest(f, f.st)
	runs, err := s.Runs(f.Context(), field.MinTime, field.MaxTime)
	require.NoError(f, err)
	for _, r := range runs[len(runs)-last:] {
		h := storetest.Holdings(f, s, "t2m_surface", r.Time, r.Time)[0]
		for _, stamp := range []time.Time{r.Stored, r.Arrived, r.SealedAt, h.Field(0, 0, 1).Available} {
			require.WithinRange(f, stamp, since, f.clock.Now(), "run %s", r.Time)
		}
	}
}

func TestAWrongClockDoesNoLastingHarm(t *testing.T) {
	for _, offset := range []time.Duration{oneYear, 10 * oneYear, 30 * oneDay, 4 * oneDay, -oneYear, -50 * oneYear, -10 * oneDay} {
		for _, next := range []string{"ingest", "upkeep"} {
			t.Run(fmt.Sprint(offset, " then ", next), func(t *testing.T) {
				f := newFeed(t, week)
				before, wrong := f.clock.Now().Add(-3*time.Hour), f.offBy(offset)
				require.Empty(t, f.expire(wrong, store.ExpireOptions{}).Verdicts)
				f.ingest(wrong)
				require.NoError(t, wrong.Remove(t.Context(), name, []field.Time{day}))
				require.Empty(t, f.expire(wrong, store.ExpireOptions{}).Verdicts)
				_, err := wrong.Begin(t.Context(), name, store.WriteOptions{})
				require.NoError(t, err)

				if f.clock.Advance(time.Hour); next == "ingest" {
					f.ingest(f.st)
					f.requireStampedSince(f.clock.Now(), 1)
				}
				expiry := f.expire(f.st, store.ExpireOptions{})
				require.Empty(t, expiry.Verdicts)
				require.Zero(t, expiry.Doubted)
				f.requireStampedSince(before, f.runs-5)

				f.clock.Advance(2 * time.Hour)
				sweep(t, f.st)
				freed, err := f.st.Purge(t.Context(), name)
				require.NoError(t, err)
				require.Zero(t, freed, "the sweep has freed all there is")
				for range 3 {
					f.clock.Advance(oneDay)
					f.expire(f.st, store.ExpireOptions{})
				}
				require.Equal(t, 2*day, newest(t, f.st).Totals().FirstRun, "runs expire on time, and no sooner")
			})
		}
	}
}

func TestAJumpThatLastsCountsGradually(t *testing.T) {
	f := newFeed(t, week)
	f.clock.Advance(oneYear)
	expiry := f.expire(f.st, store.ExpireOptions{})
	require.Empty(t, expiry.Verdicts)
	require.Equal(t, 365*field.Day+3*field.Hour, expiry.Doubted)
	var taken []int
	for range 3 {
		f.clock.Advance(oneDay)
		taken = append(taken, len(f.expire(f.st, store.ExpireOptions{}).Verdicts))
	}
	require.Equal(t, []int{0, 2, 2}, taken)
	require.Len(t, f.expire(f.st, store.ExpireOptions{TrustClock: true}).Verdicts, 1)
	require.Zero(t, f.expire(f.st, store.ExpireOptions{}).Doubted)
}

func TestRegularPausesAreBelieved(t *testing.T) {
	f := newFeed(t, week)
	for _, want := range []int{0, 5} {
		f.clock.Advance(30 * oneDay)
		require.Len(t, f.expire(f.st, store.ExpireOptions{}).Verdicts, want)
	}
}

func TestADatasetThatBeganUnderAWrongClock(t *testing.T) {
	f := &feed{T: t, folder: t.TempDir()}
	f.st = f.offBy(0)
	f.ingest(f.offBy(oneYear))
	f.ingest(f.st)
	f.requireStampedSince(f.clock.Now(), 1)
	f.expire(f.st, store.ExpireOptions{TrustClock: true})
	f.requireStampedSince(f.clock.Now(), 2)
}

func TestRewardsOutliveLostReads(t *testing.T) {
	for _, accident := range []string{"clock", "records"} {
		f := newFeed(t, retention.Policy{Lifetime: field.Day, MaxReward: 30 * field.Day})
		readAll := func(st *store.Store) {
			for run := range field.Time(f.runs) {
				newest(t, st).CountRead(new(store.Visit), run*day)
			}
		}
		if accident == "clock" {
			wrong := f.offBy(oneYear)
			readAll(wrong)
			require.Empty(t, f.expire(wrong, store.ExpireOptions{}).Verdicts)
		} else {
			require.NoError(t, f.st.Close())
			overwrite(t, database(f.folder), nil)
			f.st = f.offBy(0)
		}
		for range 4 {
			require.Empty(t, f.expire(f.st, store.ExpireOptions{}).Verdicts, accident)
			readAll(f.st)
			require.Empty(t, f.expire(f.st, store.ExpireOptions{}).Verdicts, accident)
			f.clock.Advance(oneDay)
		}
		f.clock.Advance(oneDay)
		require.Len(t, f.expire(f.st, store.ExpireOptions{}).Verdicts, 5, "a period without reads ends the reward")
	}
}

package storetest

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
)

// testRacingWriters has each of several stores add a member to one run, lead by lead, and build the series
// layout, while another purges without pause.
func testRacingWriters(t *testing.T, connect Connect) {
	const members, leads = 3, 8
	ctx, g := t.Context(), Grid(t, 5, 9)
	var all []Field
	var writers, purger errgroup.Group
	for member := range field.Member(members) {
		st := connect.store(t, store.Options{})
		var own []Field
		for lead := range field.Seconds(leads) {
			own = append(own, Sample(g, Surface("t2m", "K"), field.Key{Member: member, Step: field.Step{Lead: lead * field.Hour}}, 0))
		}
		all = append(all, own...)
		writers.Go(func() error {
			for _, f := range own {
				if _, err := Commit(ctx, st, "ens", store.WriteOptions{}, store.SealAll, f); err != nil {
					return err
				}
				if err := st.BuildSeries(ctx, "ens", nil); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var done atomic.Bool
	st := connect.store(t, store.Options{})
	purger.Go(func() (err error) {
		for err == nil && !done.Load() {
			_, err = st.Purge(ctx, "ens")
		}
		return err
	})
	err := writers.Wait()
	done.Store(true)
	require.NoError(t, purger.Wait())
	require.NoError(t, err)
	RequireHolds(t, connect.store(t, store.Options{}), "ens", all...)
}

// testRacingRivals commits different values under one identity at the same time.
func testRacingRivals(t *testing.T, connect Connect) {
	ctx, g := t.Context(), Grid(t, 5, 9)
	rivals, outcomes := make([]Field, 4), make([]error, 4)
	var group errgroup.Group
	for i := range rivals {
		rivals[i] = Sample(g, Surface("t2m", "K"), field.Key{Member: field.NoMember}, i)
		st := connect.store(t, store.Options{})
		group.Go(func() error {
			_, outcomes[i] = Commit(ctx, st, "gfs", store.WriteOptions{}, store.SealAll, rivals[i])
			return nil
		})
	}
	require.NoError(t, group.Wait())
	var winners []Field
	for i, err := range outcomes {
		if err == nil {
			winners = append(winners, rivals[i])
		} else {
			require.Equal(t, fault.Conflict, fault.KindOf(err), err)
		}
	}
	require.Len(t, winners, 1)
	RequireHolds(t, connect.store(t, store.Options{}), "gfs", winners...)
}

package query_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/store"
	"isotach/store/storetest"
)

// writeMembers announces no size. Member n has the value 10 n, at leads 0 and 24h.
func (f *fixture) writeMembers(run, from, to, publishedAfter int) {
	var fields []storetest.Field
	for n := from; n < to; n++ {
		fields = append(fields, f.field(t2m, member(at(run, 0, 0), n), float32(10*n)), f.field(t2m, member(at(run, 24, 0), n), float32(10*n)))
	}
	options := store.WriteOptions{Available: at(run, publishedAfter, 0).Valid().UTC()}
	_, err := storetest.Commit(f.Context(), f.store, "d", options, store.SealComplete, fields...)
	require.NoError(f, err)
}

func TestStatisticsOfAnOpenRunNeedItsUsualMembers(t *testing.T) {
	f := newFixture(t)
	const mean = `"dataset": "d", "variables": "t2m", "ensemble": "mean", `
	refused := func(keys, says string) {
		t.Helper()
		_, err := f.plan("%s", mean+keys)
		require.ErrorContains(t, err, says)
		require.Equal(t, fault.Invalid, fault.KindOf(err))
	}
	f.writeMembers(0, 0, 10, 1)
	f.writeMembers(24, 0, 2, 1)

	f.requireAtOrigin(mean+`"lead": 0`, 45)
	refused(`"run": "newest"`, "2 of the usual 10 members of t2m_surface")
	refused(`"run": "2027-01-02", "member": {"from": 0, "to": 4}`, "2 of the usual 5")
	refused(`"time": "2027-01-03"`, "min_members")
	f.requireAtOrigin(mean+`"run": "newest", "min_members": 2`, 5, 5)
	f.requireAtOrigin(mean+`"run": "newest", "member": [0, 1]`, 5, 5)
	f.requireAtOrigin(mean+`"run": "newest", "member": {"to": 1}`, 5, 5)
	f.requireAtOrigin(mean+`"run": "all", "lead": 0`, 45, nan)
	f.requireAtOrigin(mean+`"time": "2027-01-02"`, 45)

	f.writeMembers(24, 2, 10, 3)
	f.requireAtOrigin(mean+`"run": "newest"`, 45, 45)
	refused(`"run": "newest", "as_of": "2027-01-02T02"`, "2 of the usual 10")
	refused(`"time": "2027-01-03", "as_of": "-22h"`, "2 of the usual 10")
	f.requireAtOrigin(mean+`"time": "2027-01-02", "as_of": "2027-01-02T02"`, 45)

	f.writeMembers(48, 0, 2, 1)
	_, err := f.store.Seal(t.Context(), "d", nil)
	require.NoError(t, err)
	f.requireAtOrigin(mean+`"lead": 0`, 5)
}

func TestStatisticsOfAFirstRunNeedTheDeclaredMembers(t *testing.T) {
	f := newFixture(t)
	_, err := f.store.Expect(t.Context(), "d", store.Declaring{Expected: []store.Expectation{{Members: []string{"0..9"}}}})
	require.NoError(t, err)
	f.writeMembers(0, 0, 2, 1)
	_, err = f.plan(`"dataset": "d", "variables": "t2m", "ensemble": "mean"`)
	require.ErrorContains(t, err, "2 of the usual 10")
}

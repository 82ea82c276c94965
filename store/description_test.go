package store_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
	"isotach/store/storetest"
)

func describedAs(v field.Variable, fields []storetest.Field) []storetest.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Variable = v
	}
	return fields
}

func unitsOfFields(t *testing.T, st *store.Store) (units []string) {
	for _, f := range allFields(t, st) {
		units = append(units, f.Units)
	}
	return units
}

func copyInto(t *testing.T, to, from *store.Store) {
	t.Helper()
	_, err := to.Copy(t.Context(), from, name, store.CopyOptions{})
	require.NoError(t, err)
}

func TestEachFieldKeepsItsOwnUnits(t *testing.T) {
	folder := t.TempDir()
	st := storetest.OpenFolder(t, folder, store.Options{})
	kelvin, celsius := forecast(t, 0, 0, 6), describedAs(storetest.Surface("t2m", "degC"), forecast(t, day, 0, 6))
	respelt := describedAs(storetest.Surface("t2m", "kelvin"), forecast(t, 2*day, 0, 6))
	storetest.Write(t, st, name, store.WriteOptions{}, slices.Concat(kelvin, celsius)...)
	storetest.Write(t, st, name, store.WriteOptions{}, respelt...)

	backup := storetest.Open(t)
	copyInto(t, backup, st)
	for _, each := range []*store.Store{storetest.OpenFolder(t, folder, store.Options{}), backup} {
		assert.Equal(t, "K", newest(t, each).Variables()[0].Units)
		assert.Equal(t, []string{"", "", "degC", "degC", "", ""}, unitsOfFields(t, each))
		storetest.RequireHolds(t, each, name, slices.Concat(kelvin, celsius, respelt)...)
		requireSound(t, each, name)
	}

	// A store whose variable has other units must read each copied field as the source does.
	other := storetest.Open(t)
	storetest.Write(t, other, name, store.WriteOptions{}, celsius...)
	copyInto(t, other, st)
	assert.Equal(t, []string{"K", "K", "", "", "K", "K"}, unitsOfFields(t, other))

	err := tryCommit(t, st, store.WriteOptions{}, describedAs(storetest.Surface("t2m", "m"), forecast(t, 3*day, 0))...)
	requireFault(t, fault.Conflict, err, "do not convert")
}

func TestTheSameNumbersInOtherUnitsAreOtherValues(t *testing.T) {
	st := storetest.Open(t)
	kelvin := forecast(t, 0, 0, 6)
	celsius := describedAs(storetest.Surface("t2m", "degC"), kelvin)
	noon := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	storetest.Write(t, st, name, store.WriteOptions{Available: noon}, kelvin...)
	backup := storetest.Open(t)
	copyInto(t, backup, st)

	requireFault(t, fault.Conflict, tryCommit(t, st, store.WriteOptions{}, celsius...))
	requireFault(t, fault.Conflict, tryCommit(t, storetest.Open(t), store.WriteOptions{}, kelvin[0], celsius[0]))
	assert.Equal(t, 2, storetest.Write(t, st, name, store.WriteOptions{Replace: true}, celsius...).Replaced)
	assert.Equal(t, 2, storetest.Write(t, st, name, store.WriteOptions{}, celsius...).Unchanged)

	copyInto(t, backup, st)
	for _, each := range []*store.Store{st, backup} {
		assert.Equal(t, []string{"degC", "degC"}, unitsOfFields(t, each))
		then := storetest.Holdings(t, newest(t, each), "t2m_surface", 0, 0)[0].AsOf(noon)
		assert.Empty(t, then.Field(0, 0, 0).Units, "the replaced version keeps its own")
	}
}

func TestReplaceMendsADescription(t *testing.T) {
	for says, mend := range map[string]func(*field.Variable){
		"difference of temperatures": func(v *field.Variable) { v.Difference = true },
		"cannot also be static":      func(v *field.Variable) { v.Static = true },
	} {
		t.Run(says, func(t *testing.T) {
			st, backup, right := storetest.Open(t), storetest.Open(t), t2m
			mend(&right)
			wrong := forecast(t, 0, 0, 6)
			storetest.Write(t, st, name, store.WriteOptions{}, wrong...)
			copyInto(t, backup, st)
			before := newest(t, st)

			requireFault(t, fault.Conflict, tryCommit(t, st, store.WriteOptions{}, describedAs(right, wrong[:1])...), says, "--replace")
			receipt := storetest.Write(t, st, name, store.WriteOptions{Replace: true}, describedAs(right, wrong[:1])...)
			assert.Greater(t, receipt.Commit, before.Commit(), "the description alone is worth a commit")
			assert.Equal(t, []field.Variable{right}, newest(t, st).Variables())
			assert.Equal(t, []field.Variable{t2m}, before.Variables())
			storetest.RequireHolds(t, st, name, wrong...)

			storetest.Write(t, st, name, store.WriteOptions{}, describedAs(right, forecast(t, day, 0, 6))...)
			copyInto(t, backup, st)
			assert.Equal(t, []field.Variable{right}, newest(t, backup).Variables(), "a backup follows the mended description")
			assert.Len(t, allFields(t, backup), 4)
		})
	}
}

func timelessField(t *testing.T) storetest.Field {
	people := storetest.Surface("people", "1")
	people.Static = true
	return storetest.Sample(storetest.Grid(t, 6, 10), people, field.Key{Run: field.Timeless, Member: field.NoMember}, 0)
}

func TestTimelessFieldsAreNoRun(t *testing.T) {
	st, people := storetest.Open(t), timelessField(t)
	assert.Empty(t, storetest.Write(t, st, name, store.WriteOptions{}, people).Runs)
	assert.Zero(t, newest(t, st).Totals().Runs)

	analysis := slices.Concat(forecast(t, hour, 0), forecast(t, 2*hour, 0))
	storetest.Write(t, st, name, store.WriteOptions{Analysis: true}, analysis...)
	s := newest(t, st)
	assert.True(t, s.Analysis() && s.HasTimeless())
	assert.Equal(t, store.Totals{Runs: 2, Fields: 3, Bytes: s.Totals().Bytes, FirstRun: hour, LastRun: 2 * hour}, s.Totals())
	runs, err := s.Runs(t.Context(), field.MinTime, field.MaxTime)
	require.NoError(t, err)
	assert.Len(t, runs, 2)
	storetest.RequireHolds(t, st, name, append(analysis, people)...)

	requireFault(t, fault.Invalid, tryCommit(t, st, store.WriteOptions{}, forecast(t, field.Timeless, 0)...))
	requireFault(t, fault.Invalid, st.Pin(t.Context(), name, []field.Time{field.Timeless}, false), "never expire")

	require.NoError(t, st.Remove(t.Context(), name, []field.Time{field.Timeless}))
	assert.Equal(t, 2, newest(t, st).Totals().Runs)
	storetest.RequireHolds(t, st, name, analysis...)
	requireFault(t, fault.NotFound, st.Remove(t.Context(), name, []field.Time{field.Timeless}), "no static fields")
	requireSound(t, st, name)
}

func TestTimelessFieldsOutliveEveryRunAndAreCopiedAndChecked(t *testing.T) {
	var clock storetest.Clock
	st, people := storetest.OpenFolder(t, t.TempDir(), store.Options{Now: clock.Now}), timelessField(t)
	storetest.Write(t, st, name, store.WriteOptions{}, append(forecast(t, 0, 0, 6), people)...)
	_, err := st.SetPolicy(t.Context(), name, retention.Policy{Lifetime: 2 * field.Hour, MapLifetime: field.Hour})
	require.NoError(t, err)

	expiry, err := st.Expire(t.Context(), name, store.ExpireOptions{DryRun: true, All: true})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 0, 1}, []int{expiry.Runs, expiry.Pinned, len(expiry.Verdicts)}, "runs, pinned ones, verdicts")
	for range 6 {
		clock.Advance(time.Hour)
		_, err = st.Expire(t.Context(), name, store.ExpireOptions{})
		require.NoError(t, err)
	}
	_, err = st.Purge(t.Context(), name)
	require.NoError(t, err)

	backup := storetest.Open(t)
	copyInto(t, backup, st)
	for _, each := range []*store.Store{st, backup} {
		assert.Zero(t, newest(t, each).Totals().Runs)
		storetest.RequireHolds(t, each, name, people)
		checked, err := each.Check(t.Context(), name, func(d store.Damage) { t.Error(d) })
		require.NoError(t, err)
		assert.EqualValues(t, 1, checked.Fields)
	}
}

func TestTimelessFieldsBringNoEventOfARun(t *testing.T) {
	st, backup := storetest.Open(t), storetest.Open(t)
	first := commit(t, st, store.SealNone, forecast(t, 0, 0)...).Commit
	copyInto(t, backup, st)
	copied := newest(t, backup).Commit()
	commit(t, st, store.SealNone, timelessField(t))
	copyInto(t, backup, st)
	for each, after := range map[*store.Store]int64{st: first, backup: copied} {
		require.NoError(t, each.Remove(t.Context(), name, []field.Time{field.Timeless}))
		commit(t, each, store.SealNone, forecast(t, day, 0)...)
		for event, err := range each.Watch(t.Context(), name, after) {
			require.NoError(t, err)
			assert.Equal(t, day, event.Run)
			break
		}
	}
}

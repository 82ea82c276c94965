package store_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
	"isotach/tiling"
)

func TestTheSameFieldsAgainChangeNothing(t *testing.T) {
	folder := t.TempDir()
	st, fields := storetest.OpenFolder(t, folder, store.Options{}), forecast(t, 0, 0, 6, 12)
	racer := stage(t, st, store.WriteOptions{}, fields)
	first := commit(t, st, store.SealAll, slices.Concat(fields, fields[:1])...)
	require.Equal(t, store.Receipt{
		Commit: 1, Added: 3, Unchanged: 1, Bytes: newest(t, st).Totals().Bytes,
		Variables: []string{"t2m_surface"}, Runs: []store.RunOutcome{{Time: 0, Sealed: true}},
	}, first)

	late, err := racer.Commit(t.Context(), store.SealAll)
	require.NoError(t, err)
	for _, receipt := range []store.Receipt{late, commit(t, st, store.SealAll, fields...)} {
		require.Equal(t, store.Receipt{Commit: 1, Unchanged: 3, Variables: first.Variables, Runs: first.Runs}, receipt)
	}
	require.Len(t, objectFiles(t, folder), 3, "one of tiles and two of documents")
}

func TestConflicts(t *testing.T) {
	base := forecast(t, 0, 6)[0]
	base.Origin, base.Variable.Codes = "first.grib2, message 1", "grib2/0.0.0/103=2/instant"
	for title, test := range map[string]struct {
		edit        func(*storetest.Field)
		mention     string
		replaceable bool
	}{
		"values":  {func(*storetest.Field) {}, "different values", true},
		"grid":    {func(f *storetest.Field) { f.Lead, f.Grid = 0, storetest.Grid(t, 6, 11) }, "one grid in a run", false},
		"members": {func(f *storetest.Field) { f.Member = 0 }, "member of an ensemble", false},
		"units":   {func(f *storetest.Field) { f.Lead, f.Variable.Codes, f.Variable.Units = 0, "", "m" }, `"K", to which "m" do not convert`, false},
		"levels":  {func(f *storetest.Field) { f.Lead, f.Variable.Codes, f.Variable.SingleLevel = 0, "", false }, "without levels", false},
		"codes":   {func(f *storetest.Field) { f.Lead, f.Variable.Codes = 0, "grib2/0.0.192/103=2/instant" }, "grib2/0.0.192", false},
	} {
		t.Run(title, func(t *testing.T) {
			st, other := storetest.Open(t), edited(base, 1, test.edit)
			other.Origin = "second.grib2, message 2"
			replace := store.WriteOptions{Replace: true}

			requireFault(t, fault.Conflict, tryCommit(t, st, replace, base, other), test.mention, other.Origin)
			_, err := stage(t, st, replace, []storetest.Field{base}, []storetest.Field{other}).Commit(t.Context(), store.SealAll)
			requireFault(t, fault.Conflict, err, test.mention, other.Origin)
			if test.replaceable {
				require.ErrorContains(t, err, base.Origin)
			}
			_, err = st.Snapshot(t.Context(), name, 0)
			requireFault(t, fault.NotFound, err, "the store is empty")

			racer := stage(t, st, store.WriteOptions{}, []storetest.Field{other})
			commit(t, st, store.SealAll, base)
			_, err = racer.Commit(t.Context(), store.SealAll)
			requireFault(t, fault.Conflict, err, test.mention)
			requireFault(t, fault.Conflict, tryCommit(t, st, store.WriteOptions{}, other), test.mention, other.Origin)
			storetest.RequireHolds(t, st, name, base)

			if err := tryCommit(t, st, replace, other); test.replaceable {
				require.NoError(t, err)
				storetest.RequireHolds(t, st, name, other)
			} else {
				requireFault(t, fault.Conflict, err, test.mention)
			}
		})
	}
}

func TestVariablesMeet(t *testing.T) {
	st := storetest.Open(t)
	first := field.Variable{Codes: "grib2/0.2.2/103=10/instant", Name: "u10", Units: "m s**-1", LevelType: "height", SingleLevel: true, Statistic: field.Instant}
	for lead, source := range []struct{ codes, name, units string }{
		{first.Codes, first.Name, first.Units},
		{first.Codes, "renamed", "knots"},
		{"grib1/98.128.165", "u10", "m s**-1"},
		{"grib1/98.128.165", "renamed_again", "m/s"},
		{"", "u10", "m s-1"},
	} {
		f := forecast(t, 0, lead)[0]
		f.Variable = first
		f.Variable.Codes, f.Variable.Name, f.Variable.Units = source.codes, source.name, source.units
		require.Equal(t, []string{"u10_height"}, commit(t, st, store.SealAll, f).Variables)
	}
	require.Equal(t, []field.Variable{first}, newest(t, st).Variables())
	require.Len(t, allFields(t, st), 5)
}

func TestBadFieldsLeaveThePieceUsable(t *testing.T) {
	st, good := storetest.Open(t), forecast(t, 0, 0)[0]
	w := stage(t, st, store.WriteOptions{Analysis: true})
	piece := w.Piece("only")
	for mention, spoil := range map[string]func(*field.Header, *tiling.Encoded){
		"only lead 0":        func(h *field.Header, _ *tiling.Encoded) { h.Lead = field.Hour },
		"years 1 to 9999":    func(h *field.Header, _ *tiling.Encoded) { h.Run = field.MaxTime },
		"period is negative": func(h *field.Header, _ *tiling.Encoded) { h.Period = -1 },
		"its member":         func(h *field.Header, _ *tiling.Encoded) { h.Member = -2 },
		"finite":             func(h *field.Header, _ *tiling.Encoded) { h.Level.Value = math.NaN() },
		"variable has none":  func(h *field.Header, _ *tiling.Encoded) { h.Level.Value = 2 },
		"needs a name":       func(h *field.Header, _ *tiling.Encoded) { h.Variable.Name = "" },
		"not UTF-8":          func(h *field.Header, _ *tiling.Encoded) { h.Variable.Units = "\xb0C" },
		"not for the grid":   func(_ *field.Header, e *tiling.Encoded) { e.Tiles = nil },
		"damaged":            func(_ *field.Header, e *tiling.Encoded) { e.Tiles[0][9]++ },
	} {
		header := good.Header
		encoded, err := tiling.Encode(tiling.NewMap(6, 10), good.Values, tiling.Hint{})
		require.NoError(t, err)
		spoil(&header, encoded)
		requireFault(t, fault.Invalid, piece.Add(t.Context(), header, good.Grid, encoded), mention)
	}
	minusZero := good
	minusZero.Level.Value = math.Copysign(0, -1)
	require.NoError(t, storetest.Add(t.Context(), piece, minusZero, good))
	require.NoError(t, piece.Close(t.Context()))
	_, err := w.Commit(t.Context(), store.SealComplete)
	require.NoError(t, err)
	storetest.RequireHolds(t, st, name, good)
	require.False(t, math.Signbit(allFields(t, st)[0].Level.Value))
}

func TestDatasetNames(t *testing.T) {
	st := storetest.Open(t)
	for _, bad := range []string{"", "..", "../up", "a/b", `a\b`, "-rf", "two words", "line\n", strings.Repeat("x", 101)} {
		_, err := st.Begin(t.Context(), bad, store.WriteOptions{})
		requireFault(t, fault.Invalid, err, "cannot name a dataset")
	}
	good := []string{"0p25", "GFS", "gfs", "ifs-ens.v2", "模式"}
	for _, dataset := range good {
		storetest.Write(t, st, dataset, store.WriteOptions{}, forecast(t, 0, 0)...)
	}
	names, err := st.Datasets(t.Context())
	require.NoError(t, err)
	require.Equal(t, good, names)
	_, err = st.Snapshot(t.Context(), "gsf", 0)
	requireFault(t, fault.NotFound, err, strings.Join(good, ", "))
}

func TestSettings(t *testing.T) {
	st := storetest.Open(t)
	requireFault(t, fault.Invalid, tryCommit(t, st, store.WriteOptions{}), "no fields")
	racer := stage(t, st, store.WriteOptions{MustBeNew: true}, forecast(t, day, 0))
	require.NoError(t, tryCommit(t, st, store.WriteOptions{Attributes: map[string]string{"centre": "kwbc"}}, forecast(t, 0, -3, 6)...))
	require.Equal(t, "map,series", newest(t, st).Layouts().String())
	_, err := racer.Commit(t.Context(), store.SealAll)
	requireFault(t, fault.Conflict, err, "exists already")
	requireFault(t, fault.Conflict, tryCommit(t, st, store.WriteOptions{Analysis: true}), "is a forecast")

	layouts, err := store.ParseLayouts(" Map ")
	require.NoError(t, err)
	require.NoError(t, tryCommit(t, st, store.WriteOptions{Layouts: layouts, Attributes: map[string]string{"note": "x"}}))
	commit(t, st, store.SealAll, forecast(t, 0, 0)...)
	s := newest(t, st)
	require.Equal(t, store.Layouts{Map: true}, s.Layouts())
	require.Equal(t, map[string]string{"centre": "kwbc", "note": "x"}, s.Attributes())
	least, greatest := s.LeadBounds()
	require.Equal(t, []field.Seconds{-3 * field.Hour, 6 * field.Hour}, []field.Seconds{least, greatest})
	_, err = store.ParseLayouts("map,serie")
	requireFault(t, fault.Invalid, err, "serie")
}

func TestAbortGivesAllSpaceBack(t *testing.T) {
	folder := t.TempDir()
	st := storetest.OpenFolder(t, folder, store.Options{})
	w := stage(t, st, store.WriteOptions{}, forecast(t, 0, 0, 6))
	joined, err := storetest.OpenFolder(t, folder, store.Options{}).Join(t.Context(), name, w.ID())
	require.NoError(t, err)
	own, foreign := w.Piece("own"), joined.Piece("foreign")
	require.NoError(t, storetest.Add(t.Context(), own, forecast(t, day, 0)...))
	require.NoError(t, storetest.Add(t.Context(), foreign, forecast(t, day, 6)...))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, w.Abort(cancelled))
	require.Empty(t, objectFiles(t, folder))
	requireFault(t, fault.Expired, foreign.Close(t.Context()), "aborted")
	_, err = joined.Commit(t.Context(), store.SealAll)
	requireFault(t, fault.Expired, err, "aborted")
	require.Empty(t, objectFiles(t, folder))
}

func TestACommittedWriteIsFinal(t *testing.T) {
	st, fields := storetest.Open(t), forecast(t, 0, 0, 6)
	w := stage(t, st, store.WriteOptions{}, fields)
	require.NoError(t, storetest.Add(t.Context(), w.Piece("never closed"), forecast(t, 0, 12)...))
	receipt, err := w.Commit(t.Context(), store.SealAll)
	require.NoError(t, err)

	joined, err := st.Join(t.Context(), name, w.ID())
	require.NoError(t, err)
	again, err := joined.Commit(t.Context(), store.SealAll)
	require.NoError(t, err)
	require.Equal(t, receipt, again)
	late := joined.Piece("late")
	require.NoError(t, storetest.Add(t.Context(), late, forecast(t, 0, 18)...))
	requireFault(t, fault.Conflict, late.Close(t.Context()), "committed already")
	require.NoError(t, joined.Abort(t.Context()))
	storetest.RequireHolds(t, st, name, fields...)

	_, err = st.Join(t.Context(), "other", w.ID())
	requireFault(t, fault.NotFound, err)
}

func TestAnUnchangedFieldThatVanishesIsAConflict(t *testing.T) {
	st := storetest.Open(t)
	commit(t, st, store.SealAll, forecast(t, 0, 0)...)
	w := stage(t, st, store.WriteOptions{}, forecast(t, 0, 0))
	require.NoError(t, st.Remove(t.Context(), name, []field.Time{0}))
	_, err := w.Commit(t.Context(), store.SealAll)
	requireFault(t, fault.Conflict, err, "write it again")
}

func TestAvailability(t *testing.T) {
	var clock storetest.Clock
	st := storetest.OpenFolder(t, t.TempDir(), store.Options{Now: clock.Now})
	published, original := day.Add(5*field.Hour).UTC(), forecast(t, day, 0)[0]
	require.NoError(t, tryCommit(t, st, store.WriteOptions{PublishedAfter: 5 * field.Hour}, original))
	require.NoError(t, tryCommit(t, st, store.WriteOptions{Replace: true}, edited(original, 1, nil), forecast(t, day, 6)[0]))

	s := newest(t, st)
	runs, err := s.Runs(t.Context(), day, day)
	require.NoError(t, err)
	require.Equal(t, []store.Run{{Time: day, Sealed: true, Arrived: published, SealedAt: published, Stored: clock.Now(), Fields: 2, Bytes: s.Totals().Bytes}}, runs)
	h := storetest.Holdings(t, s, "t2m_surface", day, day)[0]
	require.Same(t, h, h.AsOf(clock.Now()))
	require.Nil(t, h.AsOf(published.Add(-time.Microsecond)))
	then := h.AsOf(published)
	require.Equal(t, []field.Step{{}}, then.Steps)
	values, err := storetest.ReadMap(t.Context(), s, then, then.Field(0, 0, 0))
	require.NoError(t, err)
	require.Equal(t, original.Values, values)
}

func TestANewerFormatIsRefused(t *testing.T) {
	driver, err := local.Open(t.TempDir())
	require.NoError(t, err)
	_, err = driver.Swap(t.Context(), "settings", "format", nil, []byte("3/3"))
	require.NoError(t, err)
	_, err = store.Open(t.Context(), driver, store.Options{})
	requireFault(t, fault.Unsupported, err, "use a newer isotach")
}

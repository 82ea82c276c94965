package store_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

var (
	u10      = storetest.Surface("u10", "m s-1")
	cape     = storetest.Surface("cape", "J kg-1")
	orog     = storetest.Surface("orog", "m")
	aloft    = field.Variable{Name: "t", Units: "K", LevelType: "isobaric", LevelUnits: "hPa", Statistic: field.Instant}
	rainfall = field.Variable{Name: "tp", Units: "m", LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
)

// block is every combination of some leads in hours, members and levels. A sum runs from the start, unless it has a period.
type block struct {
	of             field.Variable
	leads, members []int
	levels         []float64
	period         int
	announced      int
}

type blocks = []block

// model writes the runs of a dataset.
type model struct {
	*testing.T
	*store.Store
	options store.WriteOptions
}

func newModel(t *testing.T) *model {
	return &model{T: t, Store: storetest.OpenFolder(t, storetest.QuickFolder(t), store.Options{})}
}

func (m *model) fields(run field.Time, all ...block) (fields []storetest.Field) {
	g := storetest.Grid(m.T, 2, 2)
	for _, b := range all {
		if b.members == nil {
			b.members = []int{int(field.NoMember)}
		}
		if b.levels == nil {
			b.levels = []float64{0}
		}
		for _, lead := range b.leads {
			step := field.Step{Lead: field.Seconds(lead) * field.Hour, Period: field.Seconds(b.period) * field.Hour}
			if b.of.Statistic != field.Instant && b.period == 0 {
				step.Period = step.Lead
			}
			for _, member := range b.members {
				for _, level := range b.levels {
					key := field.Key{Run: run, Member: field.Member(member), Level: field.Level{Value: level}, Step: step}
					header := field.Header{Variable: b.of, Key: key, EnsembleSize: b.announced}
					fields = append(fields, storetest.Field{Header: header, Grid: g, Values: []float32{1, 1, 1, 1}})
				}
			}
		}
	}
	return fields
}

func (m *model) commit(rule store.Sealing, fields ...[]storetest.Field) []store.RunOutcome {
	m.Helper()
	receipt, err := storetest.Commit(m.Context(), m.Store, name, m.options, rule, slices.Concat(fields...)...)
	require.NoError(m, err)
	for _, outcome := range receipt.Runs {
		if rule == store.SealComplete && (!outcome.Sealed || len(receipt.Runs) == 1) {
			require.Equal(m, outcome.Why, m.gaps(outcome.Time), "gaps agree with the receipt")
		}
	}
	return receipt.Runs
}

func (m *model) gaps(run field.Time) string {
	a, err := newest(m.T, m.Store).Assessor()(m.Context(), run)
	require.NoError(m, err)
	return a.Gaps.String()
}

func (m *model) seals(run field.Time, all ...block) {
	m.Helper()
	require.Equal(m, []store.RunOutcome{{Time: run, Sealed: true}}, m.commit(store.SealComplete, m.fields(run, all...)))
}

func (m *model) waitsFor(why string, run field.Time, all ...block) {
	m.Helper()
	require.Equal(m, []store.RunOutcome{{Time: run, Why: why}}, m.commit(store.SealComplete, m.fields(run, all...)))
}

func (m *model) byHand(run field.Time, all ...block) { m.commit(store.SealAll, m.fields(run, all...)) }

func (m *model) expect(add bool, parts ...store.Expectation) store.Declared {
	m.Helper()
	declared, err := m.Expect(m.Context(), name, store.Declaring{Expected: parts, Add: add})
	require.NoError(m, err)
	return declared
}

var (
	long, short, start = []int{0, 6, 12, 18}, []int{0, 6}, []int{0}
	five               = upTo(5)
)

func twoVariables(leads []int) blocks {
	return blocks{{of: t2m, leads: leads}, {of: u10, leads: leads}}
}

func TestARunWaitsForWhatTheLastOneHeld(t *testing.T) {
	many, pressures := upTo(200), []float64{500, 850}
	for why, c := range map[string]struct{ whole, first blocks }{
		"u10_surface: absent": {twoVariables(long), twoVariables(long)[:1]},
		"no leads 6h..18h":    {twoVariables(long), twoVariables(start)},
		"no leads 0h..12h":    {twoVariables(long), twoVariables(long[3:])},
		"no lead 6h":          {twoVariables(long), twoVariables([]int{0, 12, 18})},
		"u10_surface: no lead 18h": {
			twoVariables(long), blocks{{of: t2m, leads: long}, {of: u10, leads: long[:3]}},
		},
		"no members 2..9": {blocks{{of: t2m, leads: long, members: upTo(10)}}, blocks{{of: t2m, leads: long, members: upTo(2)}}},
		"u10_surface: no members 2..4 at lead 6h": {
			blocks{{of: t2m, leads: short, members: five, announced: 5}, {of: u10, leads: short, members: five, announced: 5}},
			blocks{{of: t2m, leads: short, members: five, announced: 5}, {of: u10, leads: start, members: five, announced: 5}, {of: u10, leads: short[1:], members: upTo(2), announced: 5}},
		},
		// Runs this large keep their inventories.
		"no members 100..199 at lead 18h": {
			blocks{{of: t2m, leads: long, members: many}}, blocks{{of: t2m, leads: long[:3], members: many}, {of: t2m, leads: long[3:], members: many[:100]}},
		},
		"no level 850": {blocks{{of: aloft, leads: long, levels: pressures}}, blocks{{of: aloft, leads: long, levels: pressures[:1]}}},
		"no level 850 at lead 6h": {
			blocks{{of: aloft, leads: short, levels: pressures}}, blocks{{of: aloft, leads: short, levels: pressures[:1]}, {of: aloft, leads: start, levels: pressures}},
		},
		"no period of 6h at leads 12h..18h": {
			blocks{{of: rainfall, leads: long[1:]}, {of: rainfall, leads: long[2:], period: 6}}, blocks{{of: rainfall, leads: long[1:]}},
		},
		"t2m_surface: absent": {blocks{{of: t2m, leads: long}, {of: orog, leads: start}}, blocks{{of: orog, leads: start}}},
	} {
		t.Run(why, func(t *testing.T) {
			// The next day's run, the first at each other hour, and one that is loaded after a newer one.
			for _, run := range []field.Time{day, 12 * hour, 6 * hour, hour, 40 * day, -day} {
				m := newModel(t)
				m.seals(0, c.whole...)
				m.waitsFor(why, run, c.first...)
				m.seals(run, c.whole...)
			}
		})
	}
}

func TestAFirstRunWaitsForWhatItsFilesShow(t *testing.T) {
	for why, run := range map[string]blocks{
		"only 2 of 5 announced members": {{of: t2m, leads: long, members: upTo(2), announced: 5}},
		"only 1 of 5 announced members": {{of: t2m, leads: long, members: upTo(1), announced: 5}},
		"u10_surface: only 2 of 5 announced members": {
			{of: t2m, leads: long, members: five, announced: 5}, {of: u10, leads: long, members: upTo(2), announced: 5},
		},
		"no members 2..4 at lead 6h": {{of: t2m, leads: start, members: five}, {of: t2m, leads: short[1:], members: upTo(2)}},
	} {
		newModel(t).waitsFor(why, 0, run...)
	}
}

func TestAControlThatAnnouncesNothingCompletesItsEnsemble(t *testing.T) {
	m := newModel(t)
	for _, run := range []field.Time{0, day} {
		require.False(t, m.commit(store.SealComplete, m.fields(run, block{of: t2m, leads: short, members: five[1:], announced: 5}))[0].Sealed)
		m.seals(run, block{of: t2m, leads: short, members: five[:1]})
	}
}

func TestHabitsAreNoGaps(t *testing.T) {
	habits := blocks{
		{of: t2m, leads: long, members: five, announced: 5},
		{of: u10, leads: start, members: five, announced: 5},
		{of: rainfall, leads: long[1:], members: five, announced: 5},
		{of: cape, leads: long, members: five[:1], announced: 5},
	}
	m := newModel(t)
	m.seals(0, append(habits, block{of: orog, leads: start})...)
	m.seals(12*hour, habits...)

	// These look like gaps until a run has been sealed with them.
	ragged := append(habits[:3:3], block{of: cape, leads: long, members: five[:2], announced: 5}, block{of: cape, leads: start, members: five[2:3], announced: 5})
	m = newModel(t)
	m.waitsFor("cape_surface: only 3 of 5 announced members; cape_surface: no member 2 at leads 6h..18h", 0, ragged...)
	m.byHand(0, ragged...)
	m.seals(day, ragged...)
}

func TestOneOddRunChangesNothing(t *testing.T) {
	for _, wholeRuns := range []field.Time{1, 2, 6} {
		for _, hourOfOdd := range []field.Time{0, 6 * hour, 12 * hour} {
			m := newModel(t)
			for i := range wholeRuns {
				m.seals(i*day, twoVariables(long)...)
			}
			odd := wholeRuns*day + hourOfOdd
			m.byHand(odd, twoVariables(start)[:1]...)
			assert.Equal(t, "no leads 6h..18h; u10_surface: absent", m.gaps(odd))
			m.waitsFor("no leads 6h..18h; u10_surface: absent", odd+day, twoVariables(start)[:1]...)
			m.seals(odd+day, twoVariables(long)...)
		}
	}

	m := newModel(t)
	m.seals(0, twoVariables(short)...)
	m.seals(day, twoVariables(short)...)
	m.seals(2*day, append(twoVariables(long), block{of: cape, leads: long})...)
	m.seals(3*day, twoVariables(short)...)

	m = newModel(t)
	few := block{of: t2m, leads: long, members: upTo(2), announced: 5}
	m.byHand(0, few)
	m.waitsFor("only 2 of 5 announced members", day, few)
	m.byHand(day, few)
	m.seals(2*day, few)
}

func TestOpenRunsAreNoMeasure(t *testing.T) {
	m := newModel(t)
	m.seals(0, twoVariables(long)...)
	for run := day; run < 15*day; run += day {
		m.waitsFor("no leads 12h..18h", run, twoVariables(short)...)
	}
	backlog, err := newest(t, m.Store).Backlog(t.Context())
	require.NoError(t, err)
	assert.Len(t, backlog.Runs, 14)
	assert.Equal(t, "no leads 12h..18h", backlog.Gaps.String())

	receipt, err := m.Seal(t.Context(), name, nil)
	require.NoError(t, err)
	require.Len(t, receipt.Runs, 14)
	again, err := m.Seal(t.Context(), name, []field.Time{0})
	require.NoError(t, err)
	require.Equal(t, receipt.Commit, again.Commit)
	_, err = m.Seal(t.Context(), name, []field.Time{hour})
	requireFault(t, fault.NotFound, err, "no run 1970-01-01T01:00:00Z", "to 1970-01-15T00:00:00Z")
}

func TestRunsAt06And18MayBeShorter(t *testing.T) {
	m := newModel(t)
	m.seals(0, twoVariables(long)...)
	m.waitsFor("no leads 12h..18h", 6*hour, twoVariables(short)...)
	m.waitsFor("no leads 12h..18h", 12*hour, twoVariables(short)...)
	m.seals(12*hour, twoVariables(long)...)
	for run := 18 * hour; run < 4*day; run += 12 * hour {
		m.waitsFor("no lead 6h", run, twoVariables(start)...)
		m.waitsFor("u10_surface: no lead 6h", run, twoVariables(short)[:1]...)
		m.seals(run, twoVariables(short)...)
		m.waitsFor("no leads 12h..18h", run+6*hour, twoVariables(short)...)
		m.seals(run+6*hour, twoVariables(long)...)
	}

	m = newModel(t)
	m.seals(0, twoVariables(short)...)
	m.seals(12*hour, twoVariables(long)...)
	m.seals(day, twoVariables(short)...)

	m = newModel(t)
	var archive [][]storetest.Field
	for run := field.Time(0); run < 3*day; run += 12 * hour {
		archive = append(archive, m.fields(run, twoVariables(long)...), m.fields(run+6*hour, twoVariables(short)...))
	}
	outcomes := m.commit(store.SealComplete, append(archive, m.fields(3*day, twoVariables(short)...))...)
	for _, outcome := range outcomes {
		assert.Equal(t, outcome.Time < 3*day, outcome.Sealed, outcome)
		assert.Equal(t, outcome.Why, m.gaps(outcome.Time))
	}
}

func TestMonthlyLeadsFollowTheCalendar(t *testing.T) {
	m := newModel(t)
	mean := field.Variable{Name: "t2m", LevelType: "surface", SingleLevel: true, Statistic: field.Mean}
	m.seals(0, block{of: mean, leads: []int{31 * 24}}, block{of: mean, leads: []int{59 * 24}, period: 28 * 24})
	m.waitsFor("no lead 1416h", 31*day, block{of: mean, leads: []int{28 * 24}})
	m.seals(31*day, block{of: mean, leads: []int{59 * 24}, period: 31 * 24})
}

func TestAnalyses(t *testing.T) {
	m := newModel(t)
	m.options.Analysis = true
	at := func(from, to field.Time, of field.Variable, every field.Time) (fields []storetest.Field) {
		for run := from; run < to; run += every {
			fields = append(fields, m.fields(run, block{of: of, leads: start})...)
		}
		return fields
	}
	sealed := func(outcomes []store.RunOutcome) int {
		return len(slices.DeleteFunc(outcomes, func(o store.RunOutcome) bool { return !o.Sealed }))
	}
	require.Equal(t, 48, sealed(m.commit(store.SealComplete, at(0, 2*day, t2m, hour), at(0, 2*day, u10, hour), at(0, 2*day, cape, day))))
	require.Equal(t, 0, sealed(m.commit(store.SealComplete, at(2*day, 20*day, t2m, hour))))
	require.Equal(t, 18*24-1, sealed(m.commit(store.SealComplete, at(2*day, 20*day, u10, hour), at(3*day, 20*day, cape, day))))
	m.seals(2*day, block{of: cape, leads: start})
}

func TestAChangedModelIsAcceptedOnce(t *testing.T) {
	m := newModel(t)
	before := func(leads []int) blocks {
		return blocks{{of: t2m, leads: leads, members: five, announced: 5}, {of: u10, leads: leads, members: five, announced: 5}}
	}
	after := func(leads []int) block { return block{of: t2m, leads: leads, members: upTo(3), announced: 5} }
	for run := field.Time(0); run < 5*day; run += 12 * hour {
		m.byHand(run, before(long)...)
		m.byHand(run+6*hour, before(short)...)
	}
	const why = "no members 3..4; only 3 of 5 announced members; u10_surface: absent"
	m.waitsFor(why, 5*day+6*hour, after(short))
	m.waitsFor(why, 5*day+12*hour, after(long))
	m.commit(store.SealNone, m.fields(5*day+18*hour, after(start)))

	_, err := m.SealBy(t.Context(), name, nil, store.SealAccept)
	requireFault(t, fault.Invalid, err, "name the run")
	receipt, err := m.SealBy(t.Context(), name, []field.Time{5*day + 6*hour}, store.SealAccept)
	require.NoError(t, err)
	require.Equal(t, []store.RunOutcome{
		{Time: 5*day + 6*hour, Sealed: true}, {Time: 5*day + 12*hour, Sealed: true}, {Time: 5*day + 18*hour, Why: "no lead 6h"},
	}, receipt.Runs)
	for run := 6 * day; run < 13*day; run += 12 * hour {
		m.waitsFor("no leads 12h..18h", run, after(short))
		m.seals(run, after(long))
		m.seals(run+6*hour, after(short))
	}

	backup := newModel(t)
	require.NoError(t, m.Remove(t.Context(), name, []field.Time{5*day + 12*hour}))
	_, err = backup.Copy(t.Context(), m.Store, name, store.CopyOptions{})
	require.NoError(t, err)
	backup.seals(5*day+12*hour, after(long))
}

func TestADeclarationSaysWhatIsWhole(t *testing.T) {
	m := newModel(t)
	all := store.Expectation{Variables: []string{"t2m", "tp", "orog"}, Members: []string{"0..2"}, Leads: []string{"0..18h/6h"}}
	m.expect(false, all)
	declared := m.expect(true,
		store.Expectation{Hours: []string{"6", "18"}, Leads: []string{"0", "6h"}},
		store.Expectation{Variables: []string{"t_isobaric"}, Levels: []string{"850", "500"}, Leads: []string{"0"}})
	require.Len(t, declared.Expected, 3)
	require.Equal(t, declared, m.expect(true))

	three := upTo(3)
	m.waitsFor("no member 2; no leads 12h..18h; orog, t_isobaric, tp: absent", 0, block{of: t2m, leads: short, members: three[:2], announced: 51})
	rest := func(leads []int) blocks {
		return blocks{
			{of: t2m, leads: leads, members: three, announced: 51},
			{of: rainfall, leads: leads[1:], members: three},
			{of: aloft, leads: start, levels: []float64{500, 850}},
		}
	}
	m.seals(0, append(rest(long), block{of: orog, leads: start}, block{of: cape, leads: long})...)
	m.seals(6*hour, rest(short)...)
	m.waitsFor("t_isobaric: no level 850; tp_surface_sum: no lead 6h", 12*hour,
		rest(long)[0], block{of: rainfall, leads: long[2:], members: three}, block{of: aloft, leads: start, levels: []float64{500}})

	all.Variables = []string{"t2m"}
	require.Equal(t, []store.RunOutcome{{Time: 12 * hour, Sealed: true}}, m.expect(false, all).Runs)
	m.commit(store.SealNone, m.fields(day, rest(long)...))
	require.Equal(t, []store.RunOutcome{{Time: day}}, m.expect(false, all).Runs, "it was left open on purpose")

	backup := newModel(t)
	_, err := backup.Copy(t.Context(), m.Store, name, store.CopyOptions{})
	require.NoError(t, err)
	require.Equal(t, []store.Expectation{all}, backup.expect(true).Expected)
	require.Empty(t, m.expect(false).Expected)
}

func TestADeclarationWithoutNamesKeepsHabits(t *testing.T) {
	m := newModel(t)
	habits := func(leads, members []int) blocks {
		return blocks{{of: t2m, leads: leads, members: members}, {of: u10, leads: start, members: members}, {of: cape, leads: leads, members: members[:1]}}
	}
	m.seals(0, habits(long, five)...)
	m.expect(false, store.Expectation{Members: []string{"0..2"}, Leads: []string{"0..6/6"}})
	m.waitsFor("t2m_surface, u10_surface: no member 2", day, habits(short, five[:2])...)
	m.seals(day, habits(short, five[:3])...)
	m.waitsFor("cape_surface: absent", 2*day, habits(short, five[:3])[:2]...)
}

func TestBadDeclarations(t *testing.T) {
	st := storetest.Open(t)
	for says, part := range map[string]store.Expectation{
		"say what":      {Hours: []string{"6"}},
		"time of day":   {Hours: []string{"24"}, Members: []string{"0"}},
		"name the":      {Levels: []string{"850"}},
		"not a level":   {Variables: []string{"t"}, Levels: []string{"high"}},
		"needs a step":  {Leads: []string{"0..240h"}},
		"do not lead":   {Leads: []string{"0..10h/6h"}},
		"not a member":  {Members: []string{"-1"}},
		"may name":      {Members: []string{"0..2147483647"}},
		"name is empty": {Variables: []string{""}},
	} {
		_, err := st.Expect(t.Context(), name, store.Declaring{Expected: []store.Expectation{part}})
		assert.ErrorContains(t, err, says)
	}
	_, err := st.Expect(t.Context(), name, store.Declaring{})
	requireFault(t, fault.NotFound, err)
}

func TestARunThatComesFileByFile(t *testing.T) {
	m := newModel(t)
	why := func(run field.Time, all ...block) string {
		return m.commit(store.SealKnown, m.fields(run, all...))[0].Why
	}
	assert.Contains(t, why(0, twoVariables(start)...), "no sealed run to compare")
	m.options.SealLead = 18 * field.Hour
	assert.Equal(t, "no lead 18h", why(0, twoVariables(start)...))
	assert.Contains(t, why(0, twoVariables(long[2:])...), "more may come", "a lead is skipped")
	assert.Empty(t, why(0, twoVariables(long)...))

	assert.Equal(t, "no leads 0h..12h", why(day, twoVariables(long[3:])...))
	m.options.SealLead = 0
	assert.Empty(t, why(day, twoVariables(long)...))

	assert.Equal(t, "no leads 12h..18h", why(2*day, twoVariables(short)...))
	receipt, err := m.SealBy(t.Context(), name, []field.Time{2 * day}, store.SealComplete)
	require.NoError(t, err)
	assert.Equal(t, []store.RunOutcome{{Time: 2 * day, Why: "no leads 12h..18h"}}, receipt.Runs)

	for _, first := range []blocks{twoVariables(long[3:]), twoVariables(long[2:]), {{of: t2m, leads: long}, {of: u10, leads: long[:3]}}} {
		m = newModel(t)
		m.options.SealLead = 18 * field.Hour
		assert.Contains(t, why(0, first...), "more may come")
	}
}

func TestJudgingReadsNoMoreOfALongerArchiveOrOfLargerRuns(t *testing.T) {
	cost := func(runs field.Time, members int) int64 {
		folder := storetest.QuickFolder(t)
		m := &model{T: t, Store: storetest.OpenFolder(t, folder, store.Options{})}
		m.UseSmallNodes()
		var archive [][]storetest.Field
		for i := range runs {
			archive = append(archive, m.fields(i*day, block{of: t2m, leads: long, members: upTo(members)}))
		}
		m.commit(store.SealAll, archive...)

		var counted *watched
		m.Store, counted = openWatched(t, folder, store.Options{})
		require.Contains(t, m.commit(store.SealComplete, m.fields(runs*day, block{of: t2m, leads: start, members: upTo(1)}))[0].Why, "no member")
		return counted.readBytes.Load()
	}
	assert.Less(t, cost(400, 2), 2*cost(10, 2))
	assert.Less(t, cost(6, 1000), 5*4*1000*int64(8), "the fields of the five runs that vote take far more")
}

func TestAVariableThatIsRenamedIsNotMissed(t *testing.T) {
	for _, members := range []int{2, 200} {
		m := newModel(t)
		guessed, known := storetest.Surface("swl4", "m"), storetest.Surface("apcp", "kg m-2")
		guessed.Codes, known.Codes = "grib1/9.128.237/1/instant", "grib1/9.128.237/1/instant"
		m.seals(0, block{of: guessed, leads: long, members: upTo(members)}, block{of: cape, leads: long})
		m.options.Replace = true
		m.waitsFor("cape_surface: absent", day, block{of: known, leads: long, members: upTo(members)})
		m.seals(day, block{of: cape, leads: long})
	}
}

// Whatever the model's shape and the order of arrival, a run seals with its last field. The copy has no stored
// inventories, like a store of format 1.
func TestARunSealsWithItsLastField(t *testing.T) {
	for seed := range uint64(12) {
		random, m := rand.New(rand.NewPCG(seed, 0)), newModel(t)
		members, kept := upTo(1+random.IntN(60)), 0.5+random.Float64()
		whole := slices.DeleteFunc(m.fields(0,
			block{of: t2m, leads: upTo(9), members: members},
			block{of: rainfall, leads: long[1:], members: members},
			block{of: aloft, leads: long, members: members, levels: []float64{500, 700, 850}},
		), func(storetest.Field) bool { return random.Float64() > kept })
		m.commit(store.SealAll, whole)
		if seed%2 == 0 {
			copied := newModel(t)
			_, err := copied.Copy(t.Context(), m.Store, name, store.CopyOptions{})
			require.NoError(t, err)
			m = copied
		}

		random.Shuffle(len(whole), func(i, j int) { whole[i], whole[j] = whole[j], whole[i] })
		for i := range whole {
			whole[i].Run = day
		}
		for rest := whole; len(rest) > 0; {
			count := 1 + random.IntN(max(len(rest)-1, 1))
			require.Equal(t, count == len(rest), m.commit(store.SealComplete, rest[:count])[0].Sealed, "seed %d, %d fields to come", seed, len(rest)-count)
			rest = rest[count:]
		}
	}
}

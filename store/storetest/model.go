package storetest

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/store/retention"
)

const modelDataset = "model"

var modelVariables = []field.Variable{
	Surface("t2m", "K"),
	{Name: "t", Units: "K", LevelType: "isobaric", LevelUnits: "hPa", Statistic: field.Instant},
	{Name: "tp", Units: "mm", LevelType: "surface", SingleLevel: true, Statistic: field.Sum},
}

type modelKey struct {
	variable int
	field.Key
}

type modelVersion struct {
	values    []float32
	available time.Time
}

// modelState is a dataset as plain arrays.
type modelState struct {
	fields map[modelKey][]modelVersion
	sealed map[field.Time]bool // has every run
}

// pastState is what a commit left, and when the next one came.
type pastState struct {
	modelState
	commit     int64
	superseded time.Time
}

type model struct {
	*testing.T
	modelState
	random  *rand.Rand
	clock   Clock
	open    func() *store.Store
	stores  [2]*store.Store
	backup  *store.Store
	grids   [2]*grid.Grid
	options store.WriteOptions
	past    []pastState
	// stored is when each run got its first field.
	stored map[field.Time]time.Time
	pinned map[field.Time]bool
}

// Model runs seeded writes, replacements, seals, builds, removals, pins, expiries and sweeps through two
// stores on one storage, copies to a third, and compares what they then hold with plain arrays. The seed
// also picks the kind of dataset. Prepare, unless nil, sees each store before it is used.
func Model(t *testing.T, seed uint64, connect Connect, prepare func(*store.Store)) {
	m := &model{
		T: t, random: rand.New(rand.NewPCG(seed, 0)), grids: [2]*grid.Grid{Grid(t, 5, 9), Grid(t, 3, 2)},
		modelState: modelState{map[modelKey][]modelVersion{}, map[field.Time]bool{}},
		stored:     map[field.Time]time.Time{}, pinned: map[field.Time]bool{},
		options: store.WriteOptions{Analysis: seed%2 == 0, Layouts: store.Layouts{Map: seed%3 != 0, Series: true}},
	}
	m.open = func() *store.Store {
		st := connect.store(t, store.Options{Now: m.clock.Now, CacheBytes: []int64{0, 20_000}[m.random.IntN(2)]})
		if prepare != nil {
			prepare(st)
		}
		return st
	}
	m.stores = [2]*store.Store{m.open(), m.open()}
	if m.backup = Open(t); prepare != nil {
		prepare(m.backup)
	}
	for len(m.fields) == 0 {
		m.write()
	}
	steps := []func(){m.write, m.write, m.write, m.write, m.seal, m.build, m.build, m.remove, m.sweep, m.reopen, m.dropMaps, m.copy, m.pin, m.expire}
	for range 60 {
		m.clock.Advance(time.Duration(1+m.random.IntN(20)) * time.Minute)
		steps[m.random.IntN(len(steps))]()
		m.check()
	}

	require.NoError(t, m.store().Remove(t.Context(), modelDataset, nil))
	m.clock.Advance(store.DefaultGrace)
	m.sweep()
	left, err := connect.driver(t).Objects(t.Context(), modelDataset)
	require.NoError(t, err)
	require.Empty(t, left)
}

func (m *model) store() *store.Store { return m.stores[m.random.IntN(2)] }

func (m *model) reopen() {
	require.NoError(m, m.stores[0].Close())
	m.stores = [2]*store.Store{m.stores[1], m.open()}
}

func (m *model) randomRun() field.Time {
	if m.options.Analysis {
		return field.Time(m.random.IntN(160)-20) * 3600
	}
	return field.Time(m.random.IntN(6)-1) * 12 * 3600
}

// randomFields returns fields of distinct identities, of which a few may differ from what is stored.
func (m *model) randomFields() map[modelKey]Field {
	fields, run, revisions := map[modelKey]Field{}, m.randomRun(), 1+m.random.IntN(2)
	for range 1 + m.random.IntN(60) {
		k := modelKey{m.random.IntN(len(modelVariables)), field.Key{Run: run, Member: field.NoMember}}
		if m.options.Analysis || m.random.IntN(8) == 0 {
			k.Run = m.randomRun()
		}
		if !m.options.Analysis {
			k.Lead = field.Seconds(m.random.IntN(6)) * field.Hour
		}
		switch k.variable {
		case 0:
			k.Member = field.Member(m.random.IntN(3))
		case 1:
			k.Level = []field.Level{{Value: 850}, {Value: -0.5}, {Value: 850, To: 500, Layer: true}}[m.random.IntN(3)]
		case 2:
			k.Period = field.Seconds(1+m.random.IntN(2)) * field.Hour
		}
		f := Sample(m.grids[max(k.Run, 0)/400_000%2], modelVariables[k.variable], k.Key, m.random.IntN(revisions))
		switch int(f.Values[0]*4) % 8 {
		case 0:
			f.Values = slices.Repeat(f.Values[:1], len(f.Values))
		case 1:
			f.Values[3] = float32(math.NaN())
		}
		fields[k] = f
	}
	return fields
}

func (m *model) write() {
	fields, opts := m.randomFields(), m.options
	opts.Replace = m.random.IntN(3) > 0
	available := m.clock.Now()
	if m.random.IntN(4) == 0 {
		available = available.Add(-time.Duration(m.random.IntN(300)) * time.Minute)
		opts.Available = available
	}
	var want store.Receipt
	changed := map[modelKey]Field{}
	for k, f := range fields {
		switch old := m.fields[k]; {
		case old == nil:
			want.Added, changed[k] = want.Added+1, f
		case Same(old[len(old)-1].values, f.Values):
			want.Unchanged++
		default:
			want.Replaced, changed[k] = want.Replaced+1, f
		}
	}

	w, err := m.store().Begin(m.Context(), modelDataset, opts)
	require.NoError(m, err)
	err = m.stage(w.ID(), fields)
	if want.Replaced > 0 && !opts.Replace {
		require.Equal(m, fault.Conflict, fault.KindOf(err), err)
	} else {
		require.NoError(m, err)
	}
	if err != nil || m.random.IntN(8) == 0 {
		// Some are left for a sweep to find.
		if m.random.IntN(2) == 0 {
			require.NoError(m, w.Abort(m.Context()))
		}
		return
	}
	sealing := []store.Sealing{store.SealAll, store.SealAll, store.SealNone}[m.random.IntN(3)]
	got, err := w.Commit(m.Context(), sealing)
	require.NoError(m, err)
	require.Equal(m, []int{want.Added, want.Unchanged, want.Replaced}, []int{got.Added, got.Unchanged, got.Replaced})
	for k, f := range changed {
		m.fields[k] = append(slices.Clip(m.fields[k]), modelVersion{f.Values, available})
	}
	for k := range fields {
		if _, known := m.sealed[k.Run]; !known {
			m.stored[k.Run] = m.clock.Now()
		}
		m.sealed[k.Run] = m.sealed[k.Run] || sealing == store.SealAll
	}
}

// stage spreads fields over pieces in both stores. Some pieces follow an attempt with other values.
func (m *model) stage(writeID string, fields map[modelKey]Field) error {
	all := slices.SortedFunc(maps.Values(fields), func(a, b Field) int { return slices.Compare([]byte(a.String()), []byte(b.String())) })
	for part := range slices.Chunk(all, 1+m.random.IntN(40)) {
		attempts := [][]Field{part}
		if m.random.IntN(3) == 0 {
			attempts = [][]Field{{Sample(m.grids[0], Surface("stray", "1"), field.Key{}, 0)}, part}
		}
		for _, attempt := range attempts {
			w, err := m.store().Join(m.Context(), modelDataset, writeID)
			require.NoError(m, err)
			piece := w.Piece(part[0].String())
			if err := Add(m.Context(), piece, attempt...); err != nil {
				require.NoError(m, piece.Discard(m.Context()))
				return err
			}
			require.NoError(m, piece.Close(m.Context()))
		}
	}
	return nil
}

func (m *model) seal() {
	_, err := m.store().Seal(m.Context(), modelDataset, nil)
	require.NoError(m, err)
	for run := range m.sealed {
		m.sealed[run] = true
	}
}

func (m *model) build() { require.NoError(m, m.store().BuildSeries(m.Context(), modelDataset, nil)) }

func (m *model) sweep() {
	_, err := m.store().Sweep(m.Context())
	require.NoError(m, err)
}

func (m *model) dropMaps() {
	if !m.options.Layouts.Map {
		return
	}
	_, err := m.store().SetPolicy(m.Context(), modelDataset, retention.Policy{MapLifetime: field.Seconds(1+m.random.IntN(120)) * field.Minute})
	require.NoError(m, err)
	_, err = m.store().Expire(m.Context(), modelDataset, store.ExpireOptions{})
	require.NoError(m, err)
}

// copy brings the backup up to date, in one commit or in many, and has it do its own upkeep.
func (m *model) copy() {
	ctx := m.Context()
	_, err := m.backup.Copy(ctx, m.store(), modelDataset, store.CopyOptions{CommitBytes: []int64{0, 2000}[m.random.IntN(2)]})
	require.NoError(m, err)
	require.NoError(m, m.backup.BuildSeries(ctx, modelDataset, nil))
	_, err = m.backup.Purge(ctx, modelDataset)
	require.NoError(m, err)
	checked, err := m.backup.Check(ctx, modelDataset, func(d store.Damage) { m.Error(d) })
	require.NoError(m, err)
	require.EqualValues(m, len(m.fields), checked.Fields)
	s, err := m.backup.Snapshot(ctx, modelDataset, 0)
	require.NoError(m, err)
	m.compare(s, m.modelState)
}

// runsWhere returns the runs that meet a condition, in order.
func (m *model) runsWhere(condition func(field.Time) bool) []field.Time {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.sealed)), func(run field.Time) bool { return !condition(run) })
}

func (m *model) pin() {
	runs, pinned := m.runsWhere(func(field.Time) bool { return m.random.IntN(3) == 0 }), m.random.IntN(3) > 0
	if len(runs) == 0 {
		return
	}
	require.NoError(m, m.store().Pin(m.Context(), modelDataset, runs, pinned))
	for _, run := range runs {
		m.pinned[run] = pinned
	}
}

func (m *model) expire() {
	minutes := 30 + m.random.IntN(200)
	_, err := m.store().SetPolicy(m.Context(), modelDataset, retention.Policy{Lifetime: field.Seconds(minutes) * field.Minute})
	require.NoError(m, err)
	_, err = m.store().Expire(m.Context(), modelDataset, store.ExpireOptions{})
	require.NoError(m, err)
	m.forget(m.runsWhere(func(run field.Time) bool {
		return !m.pinned[run] && m.clock.Now().Sub(m.stored[run]) >= time.Duration(minutes)*time.Minute
	}))
}

func (m *model) remove() {
	runs := m.runsWhere(func(run field.Time) bool { return m.random.IntN(3) == 0 && !m.pinned[run] })
	if len(runs) > 0 {
		require.NoError(m, m.store().Remove(m.Context(), modelDataset, runs))
		m.forget(runs)
	}
}

// forget takes runs from the model and from the backup.
func (m *model) forget(runs []field.Time) {
	for _, run := range runs {
		if err := m.backup.Remove(m.Context(), modelDataset, []field.Time{run}); fault.KindOf(err) != fault.NotFound {
			require.NoError(m, err)
		}
	}
	maps.DeleteFunc(m.sealed, func(run field.Time, _ bool) bool { return slices.Contains(runs, run) })
	maps.DeleteFunc(m.fields, func(k modelKey, _ []modelVersion) bool { return slices.Contains(runs, k.Run) })
}

// check compares the newest snapshot and an older one with the model.
func (m *model) check() {
	// A new store stands in for waiting, as a driver need not tell of other processes' commits at once.
	fresh := m.open()
	newest, err := fresh.Snapshot(m.Context(), modelDataset, 0)
	require.NoError(m, err)
	m.compare(newest, m.modelState)
	require.NoError(m, fresh.Close())
	if last := len(m.past) - 1; last < 0 || m.past[last].commit != newest.Commit() {
		if last >= 0 {
			m.past[last].superseded = m.clock.Now()
		}
		m.past = append(m.past, pastState{modelState: modelState{maps.Clone(m.fields), maps.Clone(m.sealed)}, commit: newest.Commit()})
	}
	then := m.past[max(0, len(m.past)-1-m.random.IntN(6))]
	s, err := m.store().Snapshot(m.Context(), modelDataset, then.commit)
	if !then.superseded.IsZero() && m.clock.Now().Sub(then.superseded) >= store.DefaultGrace {
		require.Equal(m, fault.Expired, fault.KindOf(err), err)
		return
	}
	require.NoError(m, err)
	m.compare(s, then.modelState)
}

func (m *model) compare(s *store.Snapshot, want modelState) {
	runs, err := s.Runs(m.Context(), field.MinTime, field.MaxTime)
	require.NoError(m, err)
	sealed, totals := map[field.Time]bool{}, store.Totals{Runs: len(runs)}
	for _, run := range runs {
		sealed[run.Time] = run.Sealed
		totals.Fields, totals.Bytes = totals.Fields+run.Fields, totals.Bytes+run.Bytes
		totals.FirstRun, totals.LastRun = runs[0].Time, run.Time
	}
	require.Equal(m, want.sealed, sealed)
	require.Equal(m, len(want.fields), totals.Fields)
	require.Equal(m, totals, s.Totals())

	from, to, asOf := m.randomRun()-1, m.randomRun(), m.clock.Now().Add(-time.Duration(m.random.IntN(300))*time.Minute)
	variables := 0
	for i, v := range modelVariables {
		now, then := map[field.Key][]float32{}, map[field.Key][]float32{}
		for k, versions := range want.fields {
			for _, version := range versions {
				if k.variable == i {
					now[k.Key] = version.values
				}
				if k.variable == i && k.Run >= from && k.Run <= to && !version.available.After(asOf) {
					then[k.Key] = version.values
				}
			}
		}
		requireValues(m, s, Holdings(m, s, v.FullName(), field.MinTime, field.MaxTime), now)
		var known []*store.Holding
		for _, h := range Holdings(m, s, v.FullName(), from, to) {
			if h = h.AsOf(asOf); h != nil {
				known = append(known, h)
			}
		}
		requireValues(m, s, known, then)
		variables += min(len(now), 1)
	}
	require.Len(m, s.Variables(), variables)
}

package catalog_test

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/render"
	"isotach/query/catalog"
	"isotach/store"
	"isotach/store/storetest"
)

const (
	day0 = field.Time(1798761600) // 2027-01-01
	day1 = day0 + field.Time(field.Day)
	h    = field.Hour
)

var (
	t2m  = storetest.Surface("t2m", "K")
	u10  = storetest.Surface("u10", "m s-1")
	rain = field.Variable{Name: "tp", Units: "m", LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
	air  = field.Variable{Name: "t", ShortName: "temp", Units: "K", LevelType: "isobaric", Statistic: field.Instant}
	damp = field.Variable{Name: "q", LevelType: "isobaric", Statistic: field.Instant}
)

// block is every combination of some members, levels and steps.
type block struct {
	field.Variable
	members   []field.Member
	levels    []field.Level
	steps     []field.Step
	announced int
	without   func(field.Key) bool
}

func leads(hours ...field.Seconds) (steps []field.Step) {
	for _, n := range hours {
		steps = append(steps, field.Step{Lead: n * h})
	}
	return steps
}

func levels(values ...float64) (all []field.Level) {
	for _, value := range values {
		all = append(all, field.Level{Value: value})
	}
	return all
}

func orElse[T any](values []T, otherwise T) []T {
	if values == nil {
		return []T{otherwise}
	}
	return values
}

func fieldsOf(t testing.TB, run field.Time, blocks ...block) (fields []storetest.Field) {
	g := storetest.Grid(t, 2, 2)
	for _, b := range blocks {
		for _, member := range orElse(b.members, field.NoMember) {
			for _, level := range orElse(b.levels, field.Level{}) {
				for _, step := range orElse(b.steps, field.Step{}) {
					key := field.Key{Run: run, Member: member, Level: level, Step: step}
					if b.without == nil || !b.without(key) {
						header := field.Header{Variable: b.Variable, Key: key, EnsembleSize: b.announced}
						fields = append(fields, storetest.Field{Header: header, Grid: g, Values: []float32{1, 2, 3, 4}})
					}
				}
			}
		}
	}
	return fields
}

func leaveOpen(t *testing.T, st *store.Store, fields []storetest.Field) {
	_, err := storetest.Commit(t.Context(), st, "d", store.WriteOptions{}, store.SealNone, fields...)
	require.NoError(t, err)
}

type row = map[string]any

func list(t *testing.T, st *store.Store, listing catalog.Listing) (rows []row) {
	t.Helper()
	reader, err := catalog.List(t.Context(), st, listing)
	require.NoError(t, err)
	defer reader.Release()
	var text bytes.Buffer
	encoder, err := render.New(render.JSON, &text, reader.Schema())
	require.NoError(t, err)
	for reader.Next() {
		require.NoError(t, encoder.Write(reader.RecordBatch()))
	}
	require.NoError(t, reader.Err())
	require.NoError(t, encoder.Close())
	require.NoError(t, json.Unmarshal(text.Bytes(), &rows))
	return rows
}

func values(rows []row, column string) (all []any) {
	for _, r := range rows {
		all = append(all, r[column])
	}
	return all
}

func TestGaps(t *testing.T) {
	three := []field.Member{0, 1, 2}
	sums := []field.Step{{Lead: 6 * h, Period: 6 * h}, {Lead: 12 * h, Period: 6 * h}}
	for name, c := range map[string]struct {
		usual, run []block
		want       any
	}{
		"complete": {
			run: []block{{Variable: t2m, members: three, announced: 3, steps: leads(0, 6)}, {Variable: u10, steps: leads(0, 6)}},
		},
		"announced members": {
			run:  []block{{Variable: t2m, members: three, announced: 51}},
			want: "only 3 of 51 announced members",
		},
		"members at some leads": {
			run:  []block{{Variable: t2m, members: three, steps: leads(0, 6, 12, 18), without: func(k field.Key) bool { return k.Member > 0 && k.Lead > 6*h }}},
			want: "no members 1..2 at leads 12h..18h",
		},
		"a level at one lead": {
			run:  []block{{Variable: air, members: three, levels: levels(500, 850), steps: leads(0, 6), without: func(k field.Key) bool { return k.Level.Value == 850 && k.Lead == 0 }}},
			want: "no level 850 at lead 0h",
		},
		"one field": {
			run:  []block{{Variable: air, members: three, levels: levels(500, 850), without: func(k field.Key) bool { return k.Level.Value == 850 && k.Member == 2 }}},
			want: "no member 2 on level 850 at lead 0h",
		},
		"scattered fields": {
			run:  []block{{Variable: air, members: three, levels: levels(0, 1), without: func(k field.Key) bool { return k.Level.Value == float64(k.Member) }}},
			want: "2 fields missing among members 0..1 on levels 0..1 at lead 0h",
		},
		"what only other variables have is no gap": {
			run: []block{
				{Variable: air, members: three, levels: levels(500, 700, 850), steps: leads(0, 6, 12)},
				{Variable: damp, members: three[:2], levels: levels(700), steps: leads(0, 12)},
			},
		},
		"periods cover the leads within them": {
			run: []block{{Variable: t2m, steps: leads(0, 3, 6, 9, 12)}, {Variable: rain, steps: sums}},
		},
		"usual leads": {
			usual: []block{{Variable: t2m, steps: leads(0, 6, 12, 18)}, {Variable: u10, steps: leads(0, 6, 12, 18)}},
			run:   []block{{Variable: t2m, steps: leads(0, 6)}, {Variable: u10, steps: leads(0, 6)}},
			want:  "no leads 12h..18h",
		},
		"usual variable": {
			usual: []block{{Variable: t2m, steps: leads(0, 6)}, {Variable: u10}},
			run:   []block{{Variable: t2m, steps: leads(0, 6)}},
			want:  "u10_surface: absent",
		},
		"a habit is no gap": {
			usual: []block{{Variable: t2m, steps: leads(0, 6)}, {Variable: u10, steps: leads(0)}},
			run:   []block{{Variable: t2m, steps: leads(0, 6)}, {Variable: u10, steps: leads(0)}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			st := storetest.Open(t)
			if c.usual != nil {
				// A longer run at another hour is no measure of this one.
				noon := fieldsOf(t, day0.Add(12*h), block{Variable: t2m, steps: leads(0, 240)})
				storetest.Write(t, st, "d", store.WriteOptions{}, slices.Concat(fieldsOf(t, day0, c.usual...), noon)...)
			}
			leaveOpen(t, st, fieldsOf(t, day1, c.run...))

			all := list(t, st, catalog.Listing{List: "runs", Dataset: "d"})
			assert.Equal(t, c.want, all[len(all)-1]["gaps"])
			assert.Equal(t, all[len(all)-1:], list(t, st, catalog.Listing{List: "runs", Dataset: "d", Run: "newest"}))
		})
	}
}

func twoRuns(t *testing.T) *store.Store {
	st := storetest.Open(t)
	layer := block{Variable: air, members: []field.Member{4}, levels: []field.Level{{Value: 0, To: 0.1, Layer: true}}, steps: leads(6)}
	sum := block{Variable: rain, steps: []field.Step{{Lead: 6 * h, Period: 90 * field.Minute}}}
	storetest.Write(t, st, "d", store.WriteOptions{Attributes: map[string]string{"source": "test"}}, fieldsOf(t, day0, layer, sum)...)
	leaveOpen(t, st, fieldsOf(t, day1, sum))
	return st
}

func TestTables(t *testing.T) {
	st := twoRuns(t)

	datasets := list(t, st, catalog.Listing{List: "datasets"})
	require.Len(t, datasets, 1)
	assert.Subset(t, datasets[0], row{
		"name": "d", "kind": "forecast", "layouts": "map,series", "variables": 2.0, "runs": 2.0, "fields": 3.0,
		"first_run": "2027-01-01T00:00:00Z", "last_run": "2027-01-02T00:00:00Z", "attributes": "source=test",
	})

	runs := list(t, st, catalog.Listing{List: "runs", Dataset: "d"})
	assert.Equal(t, []any{"sealed", "open"}, values(runs, "state"))
	assert.Subset(t, runs[1], row{"fields": 1.0, "members": 0.0, "leads": 1.0, "last_lead_hours": 6.0, "sealed_at": nil})

	assert.Equal(t, []any{"t_isobaric", "tp_surface_sum"}, values(list(t, st, catalog.Listing{List: "variables", Dataset: "d"}), "full_name"))
	assert.Equal(t, []any{"tp"}, values(list(t, st, catalog.Listing{List: "variables", Dataset: "d", Run: "newest"}), "name"))

	fields := list(t, st, catalog.Listing{List: "fields", Dataset: "d"})
	require.Len(t, fields, 3)
	assert.Subset(t, fields[0], row{"variable": "t_isobaric", "member": 4.0, "level": 0.0, "level_to": 0.1, "lead_hours": 6.0, "period_hours": nil})
	assert.Subset(t, fields[2], row{"member": nil, "level": nil, "valid_time": "2027-01-02T06:00:00Z", "period_hours": 1.5, "layouts": "map"})
}

func TestFilters(t *testing.T) {
	st := twoRuns(t)
	first, second := day0.String(), day1.String()
	for run, want := range map[string][]any{
		"all": {first, second}, "latest": {first}, "newest": {second}, "2027010200": {second},
		"..2027-01-01T23:00": {first}, "2027-01-01T01:00..": {second}, "2027-01-01..2027-01-02": {first, second},
	} {
		assert.Equal(t, want, values(list(t, st, catalog.Listing{List: "runs", Dataset: "d", Run: run}), "run"), run)
	}
	for _, name := range []string{"t", "temp", "t_isobaric"} {
		assert.Equal(t, []any{"t_isobaric"}, values(list(t, st, catalog.Listing{List: "fields", Dataset: "d", Variable: name}), "variable"))
	}
}

func TestRefusals(t *testing.T) {
	st := twoRuns(t)
	for _, c := range []struct {
		catalog.Listing
		kind fault.Kind
		says string
	}{
		{catalog.Listing{List: "files"}, fault.Invalid, "datasets, runs, variables, fields and tags"},
		{catalog.Listing{List: "runs"}, fault.Invalid, "name the dataset"},
		{catalog.Listing{List: "datasets", Run: "latest"}, fault.Invalid, "of a dataset"},
		{catalog.Listing{List: "runs", Dataset: "e"}, fault.NotFound, `"e"`},
		{catalog.Listing{List: "fields", Dataset: "d", Variable: "snow"}, fault.NotFound, "it has t, tp"},
		{catalog.Listing{List: "runs", Dataset: "d", Run: "2027-01-01T06:00"}, fault.NotFound, day1.String()},
		{catalog.Listing{List: "runs", Dataset: "d", Run: "2027-01-02..2027-01-01"}, fault.NotFound, "no run"},
		{catalog.Listing{List: "runs", Dataset: "d", Run: "yesterday"}, fault.Invalid, "not a time"},
		{catalog.Listing{List: "runs", Dataset: "d", Run: ".."}, fault.Invalid, "one end"},
	} {
		_, err := catalog.List(t.Context(), st, c.Listing)
		assert.Equal(t, c.kind, fault.KindOf(err), c.Listing)
		assert.ErrorContains(t, err, c.says)
	}
}

// archive stores hourly runs of ten fields each.
func archive(t testing.TB, runs int) *store.Store {
	st := storetest.Open(t)
	var fields []storetest.Field
	for run := range runs {
		fields = append(fields, fieldsOf(t, day0.Add(field.Seconds(run)*h), block{Variable: t2m, steps: leads(0, 1, 2, 3, 4)}, block{Variable: u10, steps: leads(0, 1, 2, 3, 4)})...)
	}
	_, err := storetest.Commit(t.Context(), st, "d", store.WriteOptions{}, store.SealAll, fields...)
	require.NoError(t, err)
	return st
}

func TestLongTablesStream(t *testing.T) {
	st := archive(t, 1000)
	listing := catalog.Listing{List: "fields", Dataset: "d"}
	assert.Len(t, list(t, st, listing), 10000)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled, err := catalog.List(ctx, st, listing)
	require.NoError(t, err)
	defer cancelled.Release()
	require.True(t, cancelled.Next())
	cancel()
	assert.False(t, cancelled.Next())
	assert.Equal(t, fault.Canceled, fault.KindOf(cancelled.Err()))

	abandoned, err := catalog.List(t.Context(), st, listing)
	require.NoError(t, err)
	require.True(t, abandoned.Next())
	assert.NotPanics(t, abandoned.Release)
}

func BenchmarkList(b *testing.B) {
	st := archive(b, 20000)
	for _, table := range []string{"datasets", "runs", "fields"} {
		b.Run(table, func(b *testing.B) {
			for b.Loop() {
				reader, err := catalog.List(b.Context(), st, catalog.Listing{List: table, Dataset: "d"})
				require.NoError(b, err)
				for reader.Next() {
					require.Positive(b, reader.RecordBatch().NumRows())
				}
				require.NoError(b, reader.Err())
				reader.Release()
			}
		})
	}
}

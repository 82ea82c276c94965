package catalog_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/query/catalog"
	"isotach/store"
	"isotach/store/storetest"
)

func TestListingsShowWholeDescriptions(t *testing.T) {
	st := storetest.Open(t)
	spread, people, inMillimetres := storetest.Surface("spread", "K"), storetest.Surface("people", ""), rain
	spread.Difference, people.Static, inMillimetres.Units = true, true, "mm"
	total := []field.Step{{}, {Lead: 6 * h, Period: 6 * h}}
	storetest.Write(t, st, "d", store.WriteOptions{}, slices.Concat(
		fieldsOf(t, day0, block{Variable: rain, steps: total}, block{Variable: spread}), fieldsOf(t, field.Timeless, block{Variable: people}))...)
	storetest.Write(t, st, "d", store.WriteOptions{}, fieldsOf(t, day1, block{Variable: inMillimetres, steps: leads(0, 6)})...)

	variables := list(t, st, catalog.Listing{List: "variables", Dataset: "d"})
	require.Equal(t, []any{"people", "spread", "tp"}, values(variables, "name"))
	for column, want := range map[string][]any{
		"difference": {false, true, false}, "static": {true, false, false}, "timeless": {true, false, false},
		"unknown_period": {false, false, true}, "other_units": {nil, nil, "mm"},
	} {
		assert.Equal(t, want, values(variables, column), column)
	}
	before := list(t, st, catalog.Listing{List: "variables", Dataset: "d", Run: ".." + day0.String()})
	require.Equal(t, []any{"spread", "tp"}, values(before, "name"))
	assert.Subset(t, before[1], row{"unknown_period": false, "other_units": nil})

	fields := list(t, st, catalog.Listing{List: "fields", Dataset: "d", Variable: "tp"})
	assert.Equal(t, []any{"m", "m", "mm", "mm"}, values(fields, "units"))
	assert.Equal(t, []any{false, false, false, true}, values(fields, "unknown_period"))

	static := list(t, st, catalog.Listing{List: "fields", Dataset: "d", Run: "static"})
	require.Len(t, static, 1)
	assert.Subset(t, static[0], row{"variable": "people_surface", "run": nil, "lead_hours": nil, "valid_time": nil})
	assert.Equal(t, static[0], list(t, st, catalog.Listing{List: "fields", Dataset: "d"})[0])
	assert.Len(t, list(t, st, catalog.Listing{List: "runs", Dataset: "d"}), 2)
	assert.Subset(t, list(t, st, catalog.Listing{List: "runs", Dataset: "d", Run: "static"})[0], row{"run": nil, "state": "static", "fields": 1.0, "gaps": nil})

	require.NoError(t, st.Remove(t.Context(), "d", []field.Time{field.Timeless}))
	_, err := catalog.List(t.Context(), st, catalog.Listing{List: "runs", Dataset: "d", Run: "static"})
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
}

func TestDatasetsSayWhatLatestWaitsFor(t *testing.T) {
	st := storetest.Open(t)
	dataset := func() row { return list(t, st, catalog.Listing{List: "datasets"})[0] }
	storetest.Write(t, st, "d", store.WriteOptions{}, fieldsOf(t, day0, block{Variable: t2m}, block{Variable: u10})...)
	assert.Subset(t, dataset(), row{"runs_waiting": 0.0, "waits_for": nil})
	leaveOpen(t, st, fieldsOf(t, day1, block{Variable: t2m}))
	assert.Subset(t, dataset(), row{"runs_waiting": 1.0, "waits_for": "run 2027-01-02T00:00:00Z: u10_surface: absent"})
	assert.Nil(t, list(t, st, catalog.Listing{List: "runs", Dataset: "d", Run: "newest", Variable: "t2m"})[0]["gaps"])
	leaveOpen(t, st, fieldsOf(t, day1, block{Variable: u10}))
	assert.Subset(t, dataset(), row{"runs_waiting": 1.0, "waits_for": "run 2027-01-02T00:00:00Z: a seal"})
	storetest.Write(t, st, "d", store.WriteOptions{}, fieldsOf(t, day1.Add(h), block{Variable: t2m})...)
	assert.Subset(t, dataset(), row{"runs_waiting": 0.0, "waits_for": nil})
}

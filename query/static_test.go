package query_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

var (
	orography  = storetest.Surface("orog", "m")
	population = field.Variable{Name: "pop", Units: "1", LevelType: "surface", SingleLevel: true, Statistic: field.Instant, Static: true}
	timeless   = field.Key{Run: field.Timeless, Member: field.NoMember}
)

func TestAStaticFieldPairsWithEveryRunAndLead(t *testing.T) {
	f := newFixture(t)
	for _, run := range []int{0, 12, 24, 9000} {
		f.writeLeads("d", run, 0, 24)
	}
	f.write("d", f.field(orography, at(12, 0, 0), 100), f.field(orography, at(24, 0, 0), 200))
	const keys = `"dataset": "d", "variables": {"x": "t2m + 1 * orog"}, `
	f.requireAtOrigin(keys+`"lead": 24`, 224)
	f.requireAtOrigin(keys+`"run": "all"`, 100, 124, 100, 124, 200, 224, 200, 224)
	f.requireAtOrigin(keys+`"time": "2027-01-02T12"`, 124)
	f.requireAtOrigin(keys+`"over": "24h:max"`, 224)
	f.requireAtOrigin(`"dataset": "d", "variables": "orog"`, 200)
	f.requireAtOrigin(`"dataset": "d", "variables": "orog", "lead": [6, 24]`, 200, 200)
	f.requireAtOrigin(`"dataset": "d", "variables": "orog", "run": "all"`, 100, 200)
	f.requireAtOrigin(`"dataset": "d", "variables": "orog", "time": "2027-01-01T18"`, 100)
	require.Equal(t, "true", f.metadata(`"dataset": "d", "variables": {"km": "orog / 1000"}`, 0, "static"))

	f.save("copy", `"dataset": "d", "variables": ["t2m", "ground = orog * 2"]`)
	f.requireAtOrigin(`"dataset": "copy", "variables": {"x": "t2m + ground"}`, 400, 424)
	f.requireAtOrigin(`"dataset": "copy", "variables": "ground"`, 400)
}

func TestAStaticFieldOfTheControlServesAllMembers(t *testing.T) {
	f := newFixture(t)
	f.write("d", f.field(orography, member(at(0, 0, 0), 0), 100), f.field(t2m, member(at(0, 6, 0), 0), 1), f.field(t2m, member(at(0, 6, 0), 1), 3))
	f.requireAtOrigin(`"dataset": "d", "variables": {"x": "1 * orog + t2m"}`, 101, 103)
	f.requireAtOrigin(`"dataset": "d", "variables": {"x": "1 * orog + t2m"}, "ensemble": "mean"`, 102)
	f.requireAtOrigin(`"dataset": "d", "variables": "orog", "member": 0`, 100)
}

func TestAStaticFieldLastsInAnAnalysis(t *testing.T) {
	f := newFixture(t)
	fields := []storetest.Field{f.field(orography, at(6, 0, 0), 100), f.field(orography, at(18, 0, 0), 200)}
	for hour := 0; hour <= 24; hour += 6 {
		fields = append(fields, f.field(t2m, at(hour, 0, 0), float32(hour)))
	}
	storetest.Write(t, f.store, "d", store.WriteOptions{Analysis: true}, fields...)
	f.requireAtOrigin(`"dataset": "d", "variables": {"x": "1 * orog + t2m"}`, 100, 106, 112, 218, 224)
	f.requireAtOrigin(`"dataset": "d", "variables": {"x": "1 * orog + t2m"}, "time": ["2027-01-02", "2027-01-01T12"]`, 224, 112)
	f.requireAtOrigin(`"dataset": "d", "variables": "orog"`, 100, 200)
	f.requireAtOrigin(`"dataset": "d", "variables": "orog", "time": "2027-01-01T13"`, 100)
}

func TestAFieldWithoutATimeHasNoTimeAxes(t *testing.T) {
	f := newFixture(t)
	f.write("ground", f.field(population, timeless, 7))
	require.Equal(t, "3,4", f.shape(`"dataset": "ground", "variables": "pop"`))
	require.Equal(t, "\npoint lat lon pop\n0 0 0 7", f.table(`"dataset": "ground", "variables": "pop", "points": [[0, 0]]`))
	f.requireAtOrigin(`"dataset": "ground", "variables": "pop", "lead": 24`, 7)
	f.requireRefusal(`"dataset": "ground", "variables": "pop", "over": "1d:mean"`, "static field")
	f.save("doubled", `"dataset": "ground", "variables": {"pop": "2 * pop"}`)
	require.Equal(t, "\npoint lat lon pop\n0 0 0 14", f.table(`"dataset": "doubled", "variables": "pop", "points": [[0, 0]]`))

	f.writeLeads("d", 0, 0, 6)
	const area = `"dataset": "d", "variables": "t2m", "shape": "values", "areas": "POLYGON((-45 -10, 135 -10, 135 10, -45 10))"`
	require.InDelta(t, 8.0/15, f.columns(f.mustPlan(`%s, "weights": "ground/pop"`, area))[0][0], 1e-6)
	require.Equal(t, "2,3,4", f.shape(`"dataset": "d", "variables": "t2m", "grid": "ground"`))
}

func TestABacktestSeesAStaticFieldThatCameLater(t *testing.T) {
	f := newFixture(t)
	storetest.Write(t, f.store, "d", store.WriteOptions{PublishedAfter: 5 * field.Hour}, f.field(t2m, at(0, 0, 0), 1), f.field(t2m, at(0, 12, 0), 2))
	f.write("d", f.field(population, timeless, 10))
	f.requireAtOrigin(`"dataset": "d", "variables": {"x": "t2m * pop"}, "as_of": "2027-01-01T06"`, 10, 20)
	f.requireAtOrigin(`"dataset": "d", "variables": ["pop", "t2m"], "as_of": "-1h"`, 10)
}

package query_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/query"
	"isotach/store/storetest"
)

func (f *fixture) metadata(keys string, column int, key string) string {
	f.Helper()
	value, _ := f.mustPlan(`"shape": "array", %s`, keys).Schema().Field(column).Metadata.GetValue(key)
	return value
}

func TestDifferencesConvertWithoutAnOffset(t *testing.T) {
	f := newFixture(t)
	for number, value := range []float32{280, 282, 284} {
		key := member(at(0, 0, 0), number)
		f.write("d", f.field(t2m, key, value), f.field(storetest.Surface("d2m", "K"), key, value-5))
	}
	f.save("stats", `"dataset": "d", "variables": "t2m", "ensemble": ["mean", "std"]`)
	f.requireAtOrigin(`"dataset": "stats", "variables": "t2m_std", "units": "degC"`, 2)
	f.requireAtOrigin(`"dataset": "stats", "variables": "t2m_std", "units": "degF"`, 3.6)
	f.requireAtOrigin(`"dataset": "stats", "variables": "t2m_mean", "units": "degC"`, 8.85)
	f.requireAtOrigin(`"dataset": "stats", "variables": {"high": "t2m_mean + t2m_std"}, "units": "degC"`, 10.85)
	f.requireAtOrigin(`"dataset": "stats", "variables": {"low": "t2m_mean - t2m_std"}, "units": "degC"`, 6.85)

	f.save("dryness", `"dataset": "d", "variables": {"gap": "t2m - d2m"}, "units": "degC"`)
	f.requireAtOrigin(`"dataset": "dryness", "variables": "gap", "units": "K"`, 5, 5, 5)
	f.save("worst", `"dataset": "dryness", "variables": "gap", "ensemble": ["max", "p>1"]`)
	f.requireAtOrigin(`"dataset": "worst", "variables": "gap_max", "units": "degF"`, 9)
	require.Equal(t, "true", f.metadata(`"dataset": "worst", "variables": ["gap_max", "gap_p_gt_1"]`, 0, "difference"))
	require.Empty(t, f.metadata(`"dataset": "worst", "variables": ["gap_max", "gap_p_gt_1"]`, 1, "difference"))
}

func TestASumOfTemperaturesDoesNotConvert(t *testing.T) {
	f := newFixture(t)
	f.writeLeads("d", 0, 0, 6, 12)
	f.save("sums", `"dataset": "d", "variables": "t2m", "over": "12h:sum"`)
	f.requireRefusal(`"dataset": "sums", "variables": "t2m", "units": "degC"`, "a sum of temperatures")
}

func TestUnitsForAllAreRefusedWhereLiteralsMakeThemAmbiguous(t *testing.T) {
	f := newFixture(t)
	f.write("d", f.field(t2m, at(0, 3, 0), 293.15), f.field(rain, at(0, 3, 3), 25.4))
	for _, expression := range []string{"clip(t2m, 10, 30)", "max(t2m, 0)", "round(t2m)", "where(t2m > 30, t2m, nan)"} {
		f.requireRefusal(`"dataset": "d", "units": "degC", "variables": {"y": "`+expression+`"}`, `units={"t2m": "degC"}`, `units={"y": "degC"}`)
	}
	f.requireRefusal(`"dataset": "d", "units": "in", "variables": {"y": "min(tp, 2)"}`, "ambiguous")
	require.InDelta(t, 20, f.origin(`"dataset": "d", "units": {"t2m": "degC"}, "variables": {"y": "clip(t2m, 10, 30)"}`)[0], 1e-4)
	f.requireAtOrigin(`"dataset": "d", "units": {"y": "degC"}, "variables": {"y": "clip(t2m, 10, 30)"}`, -243.15)
	// These mean the same whichever is converted.
	f.requireAtOrigin(`"dataset": "d", "units": "in", "variables": {"y": "max(tp, 0)"}`, 1)
	f.requireAtOrigin(`"dataset": "d", "units": "in", "variables": {"y": "where(t2m > 273, tp, 0)"}`, 1)
	f.requireAtOrigin(`"dataset": "d", "units": "mm", "variables": {"y": "min(tp, 2)"}`, 2)
}

func TestEachFieldIsExactInItsOwnUnits(t *testing.T) {
	f := newFixture(t)
	metres := rain
	metres.Units = "m"
	f.write("d", f.field(metres, at(0, 6, 6), 0.001953125))
	f.write("d", f.field(rain, at(0, 12, 12), 7.3), f.field(rain, at(12, 6, 6), 0.7))
	const keys = `"dataset": "d", "variables": "tp", `
	f.requireAtOrigin(keys+`"run": "all", "units": "kg m-2"`, 1.953125, 7.3, 0.7, nan)
	f.requireAtOrigin(keys+`"run": "all"`, 0.001953125, 0.0073, 0.0007, nan)
	f.requireAtOrigin(keys+`"run": "best", "units": "mm"`, 1.953125, float32(float64(float32(7.3))-1.953125), 0.7)
	require.Equal(t, float32(0.0017), f.columns(f.mustPlan(`%s"shape": "values"`, keys))[0][1])
	maps, err := f.mustPlan(`%s"shape": "values"`, keys).StoredMaps(t.Context())
	require.NoError(t, err)
	var factors []float64
	require.NoError(t, maps.Each(t.Context(), func(plane *query.StoredPlane) error {
		factors = append(factors, plane.Factor)
		return nil
	}))
	require.Equal(t, []float64{0.001}, factors, "the stored bits are in other units, so they travel with their conversion")
}

func TestQuantilesCountInPercent(t *testing.T) {
	f := newFixture(t)
	f.write("d", f.field(t2m, member(at(0, 0, 0), 0), 0), f.field(t2m, member(at(0, 0, 0), 1), 1000))
	const keys = `"dataset": "d", "variables": "t2m", "ensemble": `
	f.requireRefusal(keys+`"q0.9"`, "q90,", "q0.9%")
	require.Contains(t, f.table(keys+`["median", "q0.9%", "q90", "q0", "q1"], "points": [[0, 0]]`),
		"t2m_median t2m_q0_9 t2m_q90 t2m_q0 t2m_q1\n01T00 0 01T00 0 0 0 500 9 900 0 10")
}

func TestAComponentWithTwoPartnersIsNotTurned(t *testing.T) {
	f := newFixture(t)
	cone, calm := fan(t, 8, 8), func(int) float32 { return 1 }
	other := windOn(cone, field.Y, at(0, 0, 0), calm)
	other.Variable.Name = "v100"
	f.write("d", windOn(cone, field.X, at(0, 0, 0), calm), windOn(cone, field.Y, at(0, 0, 0), calm), other)
	f.requireRefusal(`"dataset": "d", "variables": "u"`, "which of")
}

//go:build cgo

package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/sql/statement"
	"isotach/store"
	"isotach/store/storetest"
)

// midnights are all 2027-01-02T00:00 in UTC.
var midnights = []string{
	"2027-01-02T06:00:00+0600", "2027-01-02 06:00:00+06", "2027-01-02T06:00:00.000+06:00", "2027-01-01T18:00:00-0600", "2027-01-02T05:30+05:30",
	"2027-01-02 06:00:00 +06:00", "2027-01-02 06:00:00+6", "2027-01-02T06:00:30+06:00:30", "2027-01-02T00:00Z", "2027-01-02T00:00:00z",
	"2027-01-02T00:00:00-00:00", "2027-01-02 00:00:00 UTC", " 2027/1/2 6:00:00+06: ",
}

func TestAnOffsetIsConvertedHoweverItIsWritten(t *testing.T) {
	w, g := emptyWorld(t), storetest.Grid(t, 1, 1)
	for hour := field.Seconds(12); hour <= 36; hour += 6 {
		w.write(t, "d", store.WriteOptions{}, level(g, storetest.Surface("hour_utc", "h"), firstRun.Add(hour*field.Hour), field.NoMember, 0, float32(hour)))
	}
	literals := []string{"'@'", "TIMESTAMP '@'", "'@'::DATETIME", "TRY_CAST('@' AS TIMESTAMP)", "'@'::TIMESTAMP_S", "'@'::TIMESTAMP(3)", "$1", "$1::TIMESTAMP", "('@' || '')::TIMESTAMP"}
	conditions := []string{
		"valid_time = #", "# = run", "run IN (#, '1999-01-01')", "valid_time BETWEEN # AND #", "NOT run <> #", "run IS NOT DISTINCT FROM #",
		"valid_time + INTERVAL 0 DAY = #", "coalesce(#, run) = run", "CASE run WHEN # THEN true END", "run = ANY ([#]::TIMESTAMP[])",
		"(run, 1) IN ((#, 1))", "run IN (SELECT t::TIMESTAMP FROM (VALUES (#), (NULL)) v(t))", "EXISTS (FROM (VALUES (#)) v(t) WHERE t = run)",
		"date_diff('minute', run, #::TIMESTAMP) = 0", "run::DATE = # AND hour(run) = 0",
	}
	engines := []*Engine{w.engine, w.newEngine(t, Options{NoPushdown: true})}
	check := func(condition, literal, text string, kind statement.Type) {
		var parameters []statement.Value
		if strings.Contains(literal, "$1") {
			parameters = []statement.Value{{Type: kind, Text: text}}
		}
		query := "SELECT hour_utc FROM d.surface WHERE " + strings.ReplaceAll(condition, "#", strings.ReplaceAll(literal, "@", text))
		for _, e := range engines {
			if got, err := try(t.Context(), e, query, parameters...); assert.NoError(t, err, "%s with %s", query, text) {
				assert.Equal(t, "[[24]]", fmt.Sprint(got.rows), "%s with %s", query, text)
			}
		}
	}
	for _, literal := range literals {
		for _, text := range midnights {
			check(conditions[0], literal, text, statement.Text)
		}
		for _, condition := range conditions {
			check(condition, literal, midnights[3], statement.Text)
		}
	}
	for _, text := range midnights {
		check(conditions[0], "$1", text, statement.Timestamp)
		check(conditions[0], "TIMESTAMPTZ '@'", text, "")
		check(conditions[0], "'@'::TIMESTAMP_NS", text, "")
	}
	assert.Contains(t, w.steps(t, "FROM d.surface WHERE run = TIMESTAMP '"+midnights[0]+"'"), "at most 1 rows")

	w.expect(t, map[string]string{
		"SELECT t FROM (VALUES ('2027-01-02T06:00:00+06'), ('2027-01-02T00:00:00')) v(t) WHERE t = '2027-01-02T06:00:00+06'": "[[2027-01-02T06:00:00+06]]",
		"SELECT count(*) FROM (VALUES ('2027-01-02T06:00:00+06'), ('2027-01-02')) v(t) WHERE t::TIMESTAMP = '2027-01-02'":    "[[2]]",
		"SELECT TRY_CAST(t AS TIMESTAMP)::VARCHAR FROM (VALUES ('x'), (NULL), ('epoch'), ('-infinity')) v(t)":                "[[<nil>] [<nil>] [1970-01-01 00:00:00] [-infinity]]",
		"SELECT '2027-01-02 00:00:00.5'::TIMESTAMP_S::VARCHAR, 'infinity'::TIMESTAMP_MS::VARCHAR":                            "[[2027-01-02 00:00:01 infinity]]",
	})
	for _, text := range []string{"2027-01-02 06:00:00 Asia/Dhaka", "2027-01-02 06:00:00+24", "2027-01-02 06:00:00+06:60", "2027-13-02"} {
		_, err := try(t.Context(), w.engine, "FROM d.surface WHERE run = '"+text+"'")
		require.ErrorContains(t, err, "invalid timestamp", text)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	}
}

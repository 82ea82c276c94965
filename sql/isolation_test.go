//go:build cgo

package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/sql/statement"
)

func TestWhatTheEngineAnswersAloneNeedsNoWorker(t *testing.T) {
	w := newWorld(t)
	w.engine.workers.Close()
	for _, text := range []string{
		"SHOW TABLES",
		"FROM ens.surface WHERE lat BETWEEN 30 AND 50.1 AND lon IN (-10, 0) AND valid_time >= TIMESTAMP '2027-01-01T06:00:00+0600' LIMIT 10",
		"SELECT valid_time, t2m AS t FROM ens.surface WHERE lat = 30 AND lon = 20 AND t2m > 2.7e2 ORDER BY valid_time DESC",
		"SELECT lat, lon, avg(t), quantile_cont(t, 0.9), avg((t < 273.15)::INT), count(*) FROM ens.isobaric WHERE level = 500 AND lead_hours = 0 AND run = '2027-01-01' GROUP BY ALL",
		`SELECT "c" FROM (SELECT lat AS y, t2m AS c FROM ens.surface) SPARK_GEN_SUBQ_0 WHERE ("y" IS NOT NULL) AND ("y" = 30.0)`,
		`WITH r AS (FROM read('{"dataset": "era", "variables": "t2m"}')) SELECT * FROM r WHERE member = 0`,
	} {
		assert.NotEmpty(t, w.run(t, text).rows, text)
		assert.NotContains(t, w.steps(t, text), "duckdb")
	}
	assert.NotEmpty(t, w.run(t, "SELECT t2m FROM ens.surface WHERE lat = ?", statement.Value{Type: statement.Double, Text: "30"}).rows)
	_, err := try(t.Context(), w.engine, "SELECT sum(t2m) FROM ens.surface")
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
}

func TestAStatementCannotGrowWithoutBoundInTheGateway(t *testing.T) {
	w := newWorld(t)
	long := statement.Value{Type: statement.Text, Text: strings.Repeat("x", 1<<20)}
	_, err := try(t.Context(), w.engine, "FROM ens.surface WHERE lat IN ("+strings.Repeat("$1, ", 1000)+"$1)", long)
	assert.Equal(t, fault.TooLarge, fault.KindOf(err), err)

	var unused []string
	for i := range maxScans + 1 {
		unused = append(unused, fmt.Sprintf("c%d AS (FROM era.surface)", i))
	}
	for _, text := range []string{
		"FROM ens.surface WHERE lat IN (" + strings.Repeat("1,", maxTerms/2) + "1)",
		"SELECT 1" + strings.Repeat(" UNION SELECT 1 FROM t GROUP BY CUBE (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)", 6),
		"WITH " + strings.Join(unused, ", ") + " FROM c0",
	} {
		_, err := try(t.Context(), w.engine, text)
		assert.Equal(t, fault.TooLarge, fault.KindOf(err), "%.100s: %v", text, err)
	}
	_, err = try(t.Context(), w.engine, "FROM ens.surface WHERE "+strings.Repeat("(", 1e5)+"lat"+strings.Repeat(")", 1e5))
	assert.Equal(t, fault.Invalid, fault.KindOf(err), err)
}

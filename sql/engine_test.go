//go:build cgo

package sql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/query"
	"isotach/sql/statement"
	"isotach/store"
	"isotach/store/storetest"
)

func TestWhatRunsWhere(t *testing.T) {
	w := newWorld(t)
	for text, want := range map[string][]string{
		"SELECT t2m FROM ens.surface WHERE lat = 30 AND lon = 20 AND run = '2027-01-01' AND member < 2 AND t2m > 273 LIMIT 5": {
			`"member":["0","1"],"points":{"lat":[30],"lon":[20]}`, "engine filter: (t2m > 273)", "engine limit: 5 rows", "!duckdb", "!tp_",
		},
		"SELECT lat, lon, avg(t) FROM ens.isobaric WHERE level = 500 AND lead_hours = 0 AND run = (SELECT min(run) FROM ens.surface) GROUP BY 1, 2": {
			"at most 40 rows", "engine across members: avg(t)", `"ensemble":["mean"],"min_members":1`, "!duckdb",
		},
		"SELECT run, lead_hours, lat, lon, max(t2m) - 273.15 AS c FROM ens.surface GROUP BY ALL HAVING count(t2m) = 4 ORDER BY c": {
			`"ensemble":["max","count"]`, "engine filter: (\"aggregate", "duckdb query", "!GROUP BY",
		},
		"SELECT lead_hours, avg(t2m) FROM ens.surface WHERE run < now() - INTERVAL 100 YEAR OR lat * 2 = 60 AND lat < 35 GROUP BY 1": {
			"engine narrow by", `avg(t2m)`, "GROUP BY", "!across members", "!tp_",
		},
		"SELECT t2m FROM ens.surface WHERE (lat, lon) IN ((60, -10), (20, 60), (21, 0))":                          {`"points":{"lat":[60,20],"lon":[-10,60]}`},
		"SELECT max(valid_time), count(*) FROM ens.surface WHERE lat > 30":                                        {"at most 48 rows", "no values are read"},
		"SELECT * FROM (SELECT * FROM ens.surface WHERE t2m > 0) SPARK_GEN_SUBQ_0 WHERE 1=0":                      {"at most 0 rows", "no values are read", "!duckdb"},
		`SELECT "c" FROM (SELECT lat AS y, t2m AS c FROM ens.surface) s WHERE ("y" IS NOT NULL) AND ("y" = 30.0)`: {`"box":[-10,30,60,30]`, "!duckdb"},
		"SELECT a.t2m - b.t2m FROM ens.surface a JOIN era.surface b USING (valid_time, lat, lon) WHERE lat = 30 AND b.member = 0": {
			`"box":[-10,30,60,30]`, "ens.surface, as isotach_scan(0): at most 384 rows", "era.surface, as isotach_scan(1): at most 40 rows",
		},
	} {
		steps := w.steps(t, text)
		for _, part := range want {
			if absent, ok := strings.CutPrefix(part, "!"); ok {
				assert.NotContains(t, steps, absent, text)
			} else {
				assert.Contains(t, steps, part, text)
			}
		}
	}
}

func TestAnswers(t *testing.T) {
	w := newWorld(t)
	for text, want := range map[string]string{
		"\ufeff-- a comment\r\n  select 1 + 1 ;\r\n":                                                                                                          "[[2]]",
		"SELECT t2m FROM ens.surface WHERE lat = 31":                                                                                                          "[]",
		"SELECT t2m FROM ens.surface WHERE run = '1999-01-01' OR lead_hours = 7 OR member = 9":                                                                "[]",
		"SELECT count(*), count(t2m), avg(t2m) FROM ens.surface WHERE lead_hours = 7":                                                                         "[[0 0 <nil>]]",
		"SELECT count(*) FROM ens.surface WHERE lon BETWEEN 350 AND 360":                                                                                      "[[0]]",
		"SELECT DISTINCT epoch(run)::BIGINT FROM ens.surface WHERE run = '2027-01-01T08:00:00+08:00'":                                                         "[[1798761600]]",
		"SELECT count(*) FROM (VALUES (TIMESTAMP '2027-01-01')) v(t) WHERE t = '2027-01-01 08:00:00+08'":                                                      "[[1]]",
		"SELECT typeof(1e0), typeof(1.0), now() = now(), hour(TIMESTAMPTZ '2027-01-01 08:00:00+08')":                                                          "[[DOUBLE DECIMAL(2,1) true 0]]",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT member + n FROM r, ens.surface WHERE n < 3) SELECT max(n) FROM r":                                      "[[5]]",
		"SELECT count(*) FROM ens.surface JOIN era.surface USING (run, member, lat, lon) WHERE ens.surface.lead_hours = 0 AND era.surface.run = '2027-01-01'": "[[80]]",
		"SELECT count(*) FROM (PIVOT ens.isobaric ON level IN (500, 850) USING avg(t) GROUP BY run)":                                                          "[[3]]",
		"FROM (SELECT lat FROM ens.surface LIMIT 1) JOIN (SELECT lat, lon FROM era.surface LIMIT 1) USING (lat)":                                              "[[60 -10]]",
		`SELECT count(*) FROM read('{"dataset": "era", "variables": "t2m", "member": 0, "time": "2027-01-01"}')
			JOIN read('{"dataset": "ens", "variables": "t2m", "member": 0, "lead": 0, "run": "2027-01-01"}') USING (lat, lon)`: "[[40]]",
		"SELECT count(*) FROM era.surface a WHERE run = '2027-01-01' AND lat = (SELECT max(lat) FROM ens.surface b WHERE b.lon = a.lon)": "[[16]]",
		"SELECT count(*) FROM ens.surface USING SAMPLE 7":                                  "[[7]]",
		"SELECT count(*) FROM ens.surface s(a, b) WHERE b = 9":                             "[[0]]",
		"SELECT column_name, column_type FROM (DESCRIBE era.surface) LIMIT 2":              "[[run TIMESTAMP] [member INTEGER]]",
		"SELECT table_name FROM (SHOW TABLES) WHERE table_schema = 'mixed'":                "[[soil] [surface]]",
		"SELECT units, long_name FROM information_schema.columns WHERE column_name = 'st'": "[[K <nil>]]",
		`SELECT point FROM read('{"dataset": "era", "variables": "t2m", "member": 0, "time": "2027-01-01",
			"points": {"lat": [30, 40], "lon": [0, 0], "id": ["it''s", "b"]}}') WHERE lat < 35`: "[[it's]]",
	} {
		assert.Equal(t, want, fmt.Sprint(w.run(t, text).rows), text)
	}
}

func TestThresholdsAreRoundedToFloat32(t *testing.T) {
	w := newWorld(t)
	var want int64
	for _, f := range w.written["era"] {
		for _, value := range f.Values {
			if f.Variable.Name == "t2m" && value == 273.1 {
				want++
			}
		}
	}
	require.Positive(t, want)
	for _, condition := range []string{"t2m = %s", "%s = t2m", "t2m IN (%s, 1.5)", "t2m BETWEEN %[1]s AND %[1]s", "abs(t2m) = %s", "t2m = %s OR random() > 2"} {
		for _, threshold := range []string{"273.1", "2.731e2", "273.10000000000002", "$1"} {
			var parameters []statement.Value
			if threshold == "$1" {
				parameters = []statement.Value{{Type: statement.Double, Text: "273.1"}}
			}
			text := "SELECT count(*) FROM era.surface WHERE " + fmt.Sprintf(condition, threshold)
			assert.Equal(t, [][]any{{want}}, w.run(t, text, parameters...).rows, text)
		}
	}
}

func TestParameters(t *testing.T) {
	w := newWorld(t)
	hostile := "'); DROP TABLE x; -- \\"
	r := w.run(t, "SELECT $text, $text, $big, $none", statement.Value{Type: statement.Text, Text: hostile},
		statement.Value{Type: statement.Integer, Text: "-9007199254740993"}, statement.Value{})
	assert.Equal(t, [][]any{{hostile, hostile, int64(-9007199254740993), nil}}, r.rows)
	request := statement.Value{Type: statement.Text, Text: `{"dataset": "era", "variables": "t2m"}`}
	assert.Len(t, w.run(t, "SELECT * FROM read(?) LIMIT ?", request, statement.Value{Type: statement.Integer, Text: "3"}).rows, 3)

	described, err := w.engine.Describe(t.Context(), "SELECT lat, avg(t2m) FROM ens.surface WHERE run = ? AND member IN (?, 2) AND t2m > ? GROUP BY 1")
	require.NoError(t, err)
	assert.Equal(t, []string{"lat float64", "avg(t2m) float64"}, result{schema: described.Columns}.header())
	assert.Equal(t, []string{"$1 timestamp[ms]", "$2 int32", "$3 float64"}, result{schema: described.Parameters}.header())
	for _, text := range []string{"SELECT ?", "SELECT * FROM read(?)"} {
		described, err = w.engine.Describe(t.Context(), text)
		require.NoError(t, err)
		assert.Nil(t, described.Columns)
		assert.Equal(t, []string{"$1 utf8"}, result{schema: described.Parameters}.header())
	}
}

func TestRefusals(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	file := filepath.Join(folder, "rows.csv")
	require.NoError(t, os.WriteFile(file, []byte("a\n1\n"), 0o600))
	for text, want := range map[string]string{
		"":                                 "exactly one SELECT, not 0",
		"SELECT 1; SELECT 2":               "exactly one SELECT, not 2",
		"CREATE TABLE t (a INT); SELECT 1": "only SELECT",
		"SET threads = 1":                  "only SELECT",
		"INSTALL json":                     "only SELECT",
		"EXPLAIN ANALYZE SELECT 1":         "only SELECT",
		"ATTACH '" + folder + "/a.db'":     "only SELECT",
		"COPY (SELECT 1) TO '" + folder + "/out'":                                                      "only SELECT",
		"SELECT * FROM read_csv('" + file + "')":                                                       "read_csv is not available",
		"SELECT * FROM '" + file + "'":                                                                 "there is no table",
		"SELECT (SELECT count(*) FROM main.glob('" + folder + "/*'))":                                  "glob is not available",
		"SELECT * FROM range((SELECT count(*) FROM duckdb_settings()))":                                "duckdb_settings is not available",
		"SELECT * FROM query('SELECT 1')":                                                              "query is not available",
		"SELECT * FROM isotach_scan(0), ens.surface":                                                   "isotach_scan is not available",
		"SELECT CURRENT_SETTING('threads')":                                                            "current_setting is not available",
		"SELECT * FROM pg_settings":                                                                    "there is no table",
		"SELECT * FROM pg_catalog.pg_settings":                                                         "there is no dataset",
		"WITH pg_settings AS (FROM pg_settings) FROM pg_settings":                                      "there is no table",
		"FROM (WITH pg_settings AS (SELECT 1) SELECT 1), pg_settings":                                  "there is no table",
		"WITH RECURSIVE pg_settings AS (FROM pg_settings UNION ALL FROM pg_settings) FROM pg_settings": "there is no table",
		"SHOW DATABASES":              "only SHOW TABLES",
		"SELEC 1":                     `syntax error at or near "SELEC"`,
		"SELECT 1e999":                "out of range",
		"SELECT '\x00'":               "not text in UTF-8",
		"SELECT ?":                    "takes 1 parameters, and 0 were given",
		"SELECT t2 FROM ens.surface":  `Candidate bindings: "t2m"`,
		"SELECT t2m FROM gfs.surface": "the store has ens, era, mixed",
		"SELECT t2m FROM ens.height":  "it has isobaric, surface",
		"SELECT t2m FROM surface":     "write DATASET.TABLE",
		"SELECT lat, t2m FROM ens.surface GROUP BY run, lead_hours, lat, lon":               "must appear in the GROUP BY",
		"SELECT * FROM ens.surface WHERE run = 'yesterday'":                                 "invalid timestamp",
		"SELECT * FROM read('ens')":                                                         "a request is a JSON object",
		"SELECT * FROM read(1, 2)":                                                          "read takes one request",
		`FROM read('{"dataset": "ens", "variables": "t3m"}')`:                               `has no variable "t3m"`,
		"SELECT error('late') FROM range(1000000) WHERE range = 900000":                     "late",
		"SELECT CASE WHEN range < 900000 THEN 1 ELSE error('late') END FROM range(1000000)": "late",
		"SELECT " + strings.Repeat("1 + ", 5000) + "1":                                      "depth",
		"SELECT " + strings.Repeat("1, ", maxColumns+1):                                     "limit of 8192 columns",
		"FROM " + strings.Repeat("(FROM era.surface), ", maxScans) + "era.surface":          "limit of 256 times",
		"SELECT '" + strings.Repeat("x", maxStatementBytes) + "'":                           "more than the limit",
	} {
		_, err := try(t.Context(), w.engine, text)
		if assert.ErrorContains(t, err, want, "%.100s", text) {
			assert.NotEqual(t, fault.Internal, fault.KindOf(err), "%.100s", text)
		}
	}
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, entries, 1)

	// The database refuses the same, should the planner ever let something by.
	for _, text := range []string{"SELECT content FROM read_text('" + file + "')", "SET threads = 1"} {
		_, err := w.engine.workers.Text(t.Context(), text)
		assert.Regexp(t, "disabled by configuration|configuration has been locked", err, text)
	}
}

const endless = "SELECT sum(a.range * b.t2m) FROM range(1000000000000) a, ens.surface b"

func TestLimitsAndCancellation(t *testing.T) {
	w := newWorld(t)
	small := w.newEngine(t, Options{MemoryBytes: 20 << 20})
	_, err := try(t.Context(), small, "SELECT count(*) FROM (SELECT DISTINCT range FROM range(100000000))")
	assert.Equal(t, fault.TooLarge, fault.KindOf(err))
	assert.ErrorContains(t, err, "--sql-memory")

	// A result is not held, so it may be far larger than the limit.
	plan, err := small.Plan(t.Context(), statement.Statement{Text: "SELECT range, t2m FROM range(1000000000000), ens.surface"})
	require.NoError(t, err)
	rows := int64(0)
	err = plan.Stream(t.Context(), func(batch arrow.RecordBatch) error {
		if rows += batch.NumRows(); rows > 5e6 {
			return errEnough
		}
		return nil
	})
	plan.Close()
	assert.ErrorIs(t, err, errEnough)

	_, err = try(t.Context(), w.newEngine(t, Options{Timeout: 200 * time.Millisecond}), endless)
	assert.Equal(t, fault.TooLarge, fault.KindOf(err))
	assert.ErrorContains(t, err, "--sql-timeout")

	for delay := range 10 {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Duration(delay*delay)*200*time.Microsecond, cancel)
		_, err = try(ctx, small, endless)
		assert.ErrorIs(t, err, context.Canceled)
	}
	_, err = try(t.Context(), small, "SELECT avg(t2m) FROM ens.surface")
	assert.NoError(t, err)
}

func TestAScanThatFailsFailsTheStatement(t *testing.T) {
	w, folder := emptyWorld(t), t.TempDir()
	w.store = storetest.OpenFolder(t, folder, store.Options{})
	w.write(t, "d", store.WriteOptions{}, w.product(storetest.Grid(t, 50, 50), storetest.Surface("a", "K"), firstRun, noMember, noLevel, []float64{0}, 0, nil)...)
	st := storetest.OpenFolder(t, folder, store.Options{})
	e := New(st, query.New(st), Options{})
	defer e.Close()
	_, err := try(t.Context(), e, "SELECT count(*) FROM d.surface")
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(folder, "data", "*", "*"))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, errors.Join(err, os.WriteFile(file, make([]byte, len(content)), 0o600)))
	}
	for _, text := range []string{"SELECT a FROM d.surface", "SELECT sum(a) FROM d.surface"} {
		_, err := try(t.Context(), e, text)
		assert.Equal(t, fault.Corrupt, fault.KindOf(err), "%s: %v", text, err)
	}
}

func TestStatementsAtOnce(t *testing.T) {
	w := newWorld(t)
	var all sync.WaitGroup
	for member := range 8 {
		text := fmt.Sprintf("SELECT max(a.t2m), count(*) FROM ens.surface a JOIN ens.surface b USING (run, lat, lon) WHERE a.member = %d", member%4)
		want := w.run(t, text).rows
		all.Go(func() {
			for range 5 {
				got, err := try(t.Context(), w.engine, text)
				assert.NoError(t, err)
				assert.Equal(t, want, got.rows)
			}
		})
	}
	all.Wait()
}

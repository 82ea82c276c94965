//go:build cgo

package sql

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Each statement uses a feature of DuckDB's dialect that changes what a name, a condition or a clause means.
var dialect = []string{
	"SELECT lat AS lon, lon AS lat FROM @ WHERE lat = 30",
	"SELECT lat AS x, t2m FROM @ WHERE x = 30",
	"SELECT lon AS lat, lat AS y FROM @ ORDER BY lat, y LIMIT 90",
	"SELECT lat AS lon, lon AS z FROM @ ORDER BY surface.lon, 1 LIMIT 90",
	"SELECT lat AS a, a AS b FROM @ WHERE b = 30",
	"SELECT y: lat FROM @ WHERE lon = 0",
	"SELECT #1, #2 FROM @ WHERE #2 = 1",
	"SELECT surface.lat FROM @ WHERE surface['lat'] = 30",
	"SELECT * EXCLUDE (lat) FROM @ WHERE lat = 30",
	"SELECT lat, t2m FROM (SELECT * REPLACE (lon AS lat) FROM @) WHERE lat = 10.1",
	"SELECT lat, lon FROM (SELECT * RENAME (lat AS lon, lon AS lat) FROM @) WHERE lat = 10.1",
	"SELECT * LIKE 'l%' FROM @ WHERE lat = 30",
	"SELECT COLUMNS('^l') FROM @ WHERE COLUMNS('^l(at|on)') > 25",
	"SELECT * FROM (SELECT lat, lon FROM @) s(lon, lat) WHERE lat = 10.1",
	"SELECT member, run FROM @ s(member, run) WHERE run = 1",
	"WITH c(lon, lat) AS (SELECT lat, lon FROM @) FROM c WHERE lat = 10.1",
	"SELECT * FROM (SELECT lon AS lat, lat FROM @) WHERE lat = 10.1",
	"SELECT lat FROM @ WHERE lat = '30' AND member = '1'",
	"SELECT member FROM @ WHERE member = '1.5'",
	"SELECT member FROM @ WHERE member = true",
	"SELECT member FROM @ WHERE member",
	"SELECT member FROM @ WHERE member IN [1, 2] AND lat = ANY ([30])",
	"SELECT member FROM @ WHERE member NOT IN (SELECT 1 UNION SELECT NULL)",
	"SELECT member FROM @ WHERE member IN (SELECT 1) AND lat > ALL (SELECT 30)",
	"SELECT t2m FROM @ WHERE t2m IS DISTINCT FROM 273.1",
	"SELECT t2m FROM @ WHERE (t2m > 273.1) IS NOT TRUE",
	"SELECT t2m FROM @ WHERE t2m < 'nan'::FLOAT AND lat < 'nan'::DOUBLE AND lon > '-inf'::DOUBLE",
	"SELECT t2m FROM @ WHERE lat <> (SELECT 'nan'::DOUBLE) AND t2m < 1e300",
	"SELECT lat FROM @ WHERE lat = 50.1::FLOAT OR lat = 40.123456789012345::DECIMAL(30, 15)",
	"SELECT lat FROM @ WHERE lon = -0.0e0 AND member < 9223372036854775808",
	"SELECT lat FROM @ WHERE lat = (SELECT 40.123456789012345)",
	"SELECT run FROM @ WHERE run < 'infinity' AND run > '-infinity'::TIMESTAMP AND valid_time > 'epoch'",
	"SELECT run FROM @ WHERE run < (SELECT 'infinity'::TIMESTAMP) AND run > (SELECT '-infinity'::DATE)",
	"SELECT run FROM @ WHERE run >= '2027-01-01 12:00:00.000000001'::TIMESTAMP_NS",
	"SELECT run FROM @ WHERE run >= '2027-01-01 12:00:00.000001'",
	"SELECT run FROM @ WHERE run = '2027-01-01 12:00:00.4'::TIMESTAMP_S",
	"SELECT run FROM @ WHERE run = '2027-01-01 12:00:00.4'::TIMESTAMP(0)",
	"SELECT run FROM @ WHERE run = TIMESTAMPTZ '2027-01-01 13:00:00 Europe/Paris'",
	"SELECT run FROM @ WHERE run = TIMESTAMP '2027-01-01 13:00:00' AT TIME ZONE 'Europe/Paris'",
	"SELECT run FROM @ WHERE run = '2027-01-01 12:00'::DATE OR run = TRY_CAST('never' AS TIMESTAMP)",
	"SELECT run FROM @ WHERE run = '2027-01-01 24:00:00'",
	"SELECT run FROM @ WHERE run IN (DATE '2027-01-01', '2027-01-01 12:00:00')",
	"SELECT run FROM @ WHERE run BETWEEN DATE '2027-01-01' AND '2027-01-01 12:00:00'",
	"SELECT member FROM @ WHERE member IN (1, 16777217::FLOAT, 2.0000000001)",
	"SELECT lat FROM @ WHERE (lat, lon) > (30, 20) AND (lat, lon) NOT IN ((60, 0))",
	"SELECT DISTINCT ON (member) member, lead_hours FROM @ ORDER BY member, lead_hours DESC",
	"SELECT count(*) FROM (SELECT lat FROM @ LIMIT 10%)",
	"SELECT count(*) FROM (SELECT lat FROM @ LIMIT NULL OFFSET 1.5)",
	"SELECT count(*) FROM (SELECT lat FROM @ FETCH FIRST 3 ROWS ONLY)",
	"SELECT count(*) FROM (SELECT lat FROM @ USING SAMPLE 7 ROWS)",
	"SELECT count(*) FROM @ USING SAMPLE 7 ROWS",
	"SELECT * FROM (SELECT lat, count(*) OVER () AS n FROM @) WHERE lat = 30",
	"SELECT lat FROM (SELECT lat FROM @ QUALIFY lat = max(lat) OVER ()) WHERE lat < 60",
	"SELECT count(*) OVER () FROM @ WHERE lat = 30 LIMIT 2",
	"SELECT run, count(*) OVER () FROM @ GROUP BY run",
	"SELECT DISTINCT run, row_number() OVER (ORDER BY run) <= 5 FROM @",
	"SELECT DISTINCT run FROM @ QUALIFY count(*) OVER () > 100",
	"SELECT run, unnest([1, 2]) FROM @ WHERE lat = 30",
	"SELECT count(*), max(run) FROM @ WHERE false",
	"SELECT count(*) FROM @ GROUP BY ()",
	"SELECT count(member), count(*) FILTER (lat = 30), max(lead_hours) FILTER (member = 0) FROM @",
	"SELECT len(max(lead_hours, 200)), list_sum(min(member, 200)) FROM @",
	"SELECT run, member, grouping(member), count(*) FROM @ GROUP BY CUBE (run, member)",
	"SELECT lead_hours.max(), run.min() FROM @",
	"SELECT #, quantile_cont(t2m, 0.25 ORDER BY t2m DESC) FROM @ GROUP BY ALL",
	"SELECT #, percentile_cont(0.25) WITHIN GROUP (ORDER BY t2m DESC) FROM @ GROUP BY ALL",
	"SELECT #, quantile_cont(t2m, -0.25) FROM @ GROUP BY ALL",
	"SELECT #, quantile_cont(t2m, [0.25, 0.5])[1], quantile(t2m, 0.5) FROM @ GROUP BY ALL",
	"SELECT #, avg(DISTINCT t2m), len(max(t2m, 2)) FROM @ GROUP BY ALL",
	"SELECT #, avg(t2m), avg(avg(t2m)) OVER (PARTITION BY run) FROM @ GROUP BY #",
	"SELECT #, avg(t2m) AS t2m FROM @ GROUP BY ALL HAVING t2m > 273.11",
	"SELECT #, avg(t2m) AS m FROM @ GROUP BY ALL HAVING m > 273.111",
	"SELECT #, min(t2m) AS member FROM @ GROUP BY ALL ORDER BY member",
	"SELECT #, min(COLUMNS('t2m|tp')) FROM @ GROUP BY ALL",
	"SELECT #, (SELECT max(t2m)) FROM @ GROUP BY #",
	"SELECT #, list_transform([1], lambda t2m: t2m + 1)[1], max(t2m) FROM @ GROUP BY #",
	"SELECT list_transform([1], lambda lat: lat + lon)[1] FROM @ WHERE lat = 30",
	"SELECT lat, count(*) FROM (SELECT DISTINCT lat FROM @) a FULL JOIN (SELECT 7e0 AS lat) b USING (lat) WHERE lat < 25 GROUP BY 1",
	"SELECT lat, count(*) FROM @ RIGHT JOIN (SELECT 7e0 AS lat) b USING (lat) WHERE lat IS NULL OR lat = 7 GROUP BY 1",
	"SELECT count(*) FROM (SELECT 30e0 AS lat) b LEFT JOIN @ s USING (lat) WHERE s.member IS NULL",
	"SELECT count(*) FROM (SELECT 50.1::FLOAT AS lat) b JOIN @ USING (lat) WHERE lat = 50.1",
	"SELECT count(*) FROM @ NATURAL JOIN era.surface e WHERE lat = 30",
	"SELECT count(*) FROM @ a ANTI JOIN era.surface e ON a.run = e.run AND a.lat = 30 AND e.member = 1",
	"SELECT count(*) FROM @ a SEMI JOIN era.surface e ON a.run = e.run AND e.lat = 30 WHERE lat = 20",
	"SELECT count(*) FROM (SELECT TIMESTAMP '2027-01-01 13:00' AS t) a ASOF JOIN @ s ON a.t >= s.run WHERE s.run < '2027-01-01 06:00'",
	"SELECT count(*) FROM @ a POSITIONAL JOIN range(5000) WHERE a.member IS NULL",
	"SELECT count(*) FROM range(3) r(member), LATERAL (SELECT t2m FROM @ s WHERE s.member = r.member AND lat = 30)",
	"SELECT (SELECT count(*) FROM @ WHERE lat = x) FROM (VALUES (30), (31)) v(x)",
	"SELECT (SELECT count(*) FROM @ i WHERE o.lat = 30) FROM (VALUES (30), (31)) o(lat)",
	"SELECT (SELECT count(*) FROM (SELECT lon FROM @) WHERE lat = 30) FROM (VALUES (30), (31)) o(lat)",
	"SELECT count(*) FROM @ WHERE lat = (SELECT lon)",
	"SELECT lat FROM (SELECT lat, lon FROM @ UNION BY NAME SELECT 1 AS lon, 30 AS lat) WHERE lat = 30",
	"SELECT * FROM (SELECT lat, member FROM @) PIVOT (count(*) FOR member IN (0, 1)) WHERE lat = 30",
	"SELECT name, count(*) FROM @ UNPIVOT (value FOR name IN (t2m, tp)) WHERE lat = 30 GROUP BY 1",
}

func TestTheDialectMeansTheSameWithoutPushdown(t *testing.T) {
	w := newWorld(t)
	reference := w.newEngine(t, Options{NoPushdown: true})
	expand := strings.NewReplacer("@", "ens.surface", "#,", "run, lead_hours, lat, lon,", "BY #", "BY run, lead_hours, lat, lon")
	for _, text := range dialect {
		text = expand.Replace(text)
		want, err := try(t.Context(), reference, text)
		if !assert.NoError(t, err, text) {
			continue
		}
		if got, err := try(t.Context(), w.engine, text); assert.NoError(t, err, text) {
			assert.Equal(t, want.header(), got.header(), text)
			assert.Empty(t, difference(want.rows, got.rows, strings.Contains(text, "GROUP BY")), text)
		}
	}
}

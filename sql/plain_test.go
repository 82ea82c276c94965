//go:build cgo

package sql

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var plainStatements = []string{
	"show TABLES;",
	"FROM a.b.c",
	"/* a */ from \"a.b\".\"c\"\"d\" AS level -- b\r select level.*, *",
	`SELECT a.b AS select, time "x y", a.from z, "Order", value FROM read('it''s') r WHERE time = '' AND r.id IN ('a', 'b\')`,
	"WITH c AS (FROM d.t), e AS (SELECT a FROM (FROM c LIMIT 3) s) SELECT * FROM e OFFSET 2 LIMIT 1",
	"SELECT COUNT(*), Count(a), avg((t < 1.50)::int), avg(CAST(t >= -2.7e2 AS Real)), quantile_cont(t, .5) FROM t GROUP BY 1, a, A, t.a HAVING min(a) IS NULL",
	"SELECT -1, -2.5, 1e3, 1.E-2, -0e0, 3000000000, -2147483648, 2147483647, 0.05, .05, 1., -0.0, 007, 00.10, NULL, true, FALSE FROM t",
	"SELECT TIMESTAMP '1', date '1', timestamptz '1', timestamp with time zone '1', '1'::TIMESTAMP WITH TIME ZONE, a::double FROM t",
	"FROM t WHERE NOT a IN (1) AND NOT a NOT IN (1) AND NOT a <= 1 AND NOT NOT a <> 1 AND NOT (a<-1 OR (b OR c)) AND (NOT a IS NOT NULL AND d)",
	"FROM t WHERE a NOT BETWEEN 1 AND 2 AND NOT a BETWEEN ? AND ? OR a IN (?) OR a!=? GROUP BY ALL ORDER BY a DESC NULLS FIRST, 2 ASC, b NULLS LAST",
	"FROM read($b) SELECT $a, $b WHERE a = $c OFFSET $e LIMIT $d",
	"WITH c AS (FROM read(?)) SELECT ? FROM (FROM c WHERE a = ?) HAVING ? ORDER BY ? OFFSET ? LIMIT ?",
	"SELECT $2, $1, $2::DATE FROM t",
}

// normalised makes alike the ways to write a float64.
func normalised(tree node) node {
	tree = tree.copy()
	walk(tree, func(n node) bool {
		if value, _, _ := n.number(); n.constantType() == "DOUBLE" {
			n["value"] = value
		}
		return true
	})
	return tree
}

// checkPlain reports whether a statement is plain. If so, it holds the tree and its spelling to DuckDB's.
func checkPlain(t *testing.T, e *Engine, text string) bool {
	plain := parsePlain(tokenize(text))
	if plain == nil {
		return false
	}
	s := e.newSession(t.Context(), nil)
	want, err := s.parseInDuckDB(text)
	require.NoError(t, err, text)
	require.Equal(t, normalised(want.query), normalised(plain.query), text)
	require.Equal(t, want.parameters, plain.parameters, text)
	for _, expression := range append(plain.query.list("select_list"), plain.query.child("where_clause")) {
		delete(expression, "alias")
		if spelt, ok := spell(expression); ok {
			rendered, err := s.render(selectValue(expression))
			require.NoError(t, err, text)
			require.Equal(t, rendered, "SELECT "+spelt, text)
		}
	}
	return true
}

func TestPlainStatementsAreParsedAsDuckDBDoes(t *testing.T) {
	e := emptyWorld(t).engine
	for _, text := range plainStatements {
		assert.True(t, checkPlain(t, e, text), text)
	}
	for _, text := range slices.Concat(dialect, []string{
		"FROM t /* a /* b */ WHERE c */", "FROM t /* a /*/ */ x --*/", "SELECT 1_0, 0x1 FROM t", "SELECT -1::INT FROM t", "SELECT 'a'\n'b' FROM t", "SELECT $2 FROM t",
		"SELECT ?, $1 FROM t", "SELECT $A, $a FROM t", "SELECT a::DOUBLE precision FROM t", "SELECT a isnull FROM t", "SELECT e'a' FROM t",
		"FROM t WHERE " + strings.Repeat("(", 1e4) + "a" + strings.Repeat(")", 1e4),
	}) {
		checkPlain(t, e, strings.ReplaceAll(text, "@", "d.t"))
	}
	plain := 0
	for i := range *statements {
		a := &author{Rand: rand.New(rand.NewPCG(*seed, uint64(i)))}
		if a.tableUnderTest = one(a, tablesUnderTest...); checkPlain(t, e, a.statement()) {
			plain++
		}
	}
	assert.Greater(t, plain, *statements/5)
}

// Most of these are mistakes, which are DuckDB's to report.
func TestPlainStatementsWithATokenChanged(t *testing.T) {
	e, random := emptyWorld(t).engine, rand.New(rand.NewPCG(*seed, 0))
	words := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ", ",", " , ", "::", " :: ").Replace(strings.Join(plainStatements, " ")))
	words = append(words, strings.Fields(keywordList)...)
	for range 20 * *statements {
		parts := strings.Fields(plainStatements[random.IntN(len(plainStatements))])
		at := random.IntN(len(parts))
		parts = slices.Replace(parts, at, at+random.IntN(2), words[random.IntN(len(words))])
		checkPlain(t, e, strings.Join(parts, " "))
	}
}

func TestTheKeywordsAreDuckDBs(t *testing.T) {
	listed, err := emptyWorld(t).engine.workers.Text(t.Context(), `SELECT json_group_object(keyword_name, reserved)::VARCHAR
		FROM (SELECT keyword_name, bool_or(keyword_category IN ('reserved', 'type_function')) AS reserved FROM duckdb_keywords() GROUP BY 1)`)
	require.NoError(t, err)
	var want map[string]bool
	require.NoError(t, json.Unmarshal([]byte(listed), &want))
	assert.Equal(t, want, keywords())
}

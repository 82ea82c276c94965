//go:build cgo

package sql

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/sql/statement"
)

var (
	seed       = flag.Uint64("seed", 1, "the seed of the random statements")
	statements = flag.Int("statements", 1000, "how many random statements to try")
)

// tableUnderTest has the columns of a table. plane lists those that set a group of members apart.
type tableUnderTest struct {
	name                    string
	plane, other, variables []string
}

var tablesUnderTest = []tableUnderTest{
	{"ens.surface", []string{"run", "lead_hours"}, []string{"member", "valid_time", "period_hours"}, []string{"t2m", "tp"}},
	{"ens.isobaric", []string{"run", "level", "valid_time"}, []string{"member", "lead_hours"}, []string{"t", "q"}},
	{"mixed.surface", []string{"run", "lead_hours"}, []string{"member", "valid_time", "tp_period_hours", "mx_period_hours"}, []string{"t2m", "lsm", "tp", "mx", "swh", "wdir"}},
	{"mixed.soil", []string{"run", "level", "level_to", "lead_hours"}, []string{"valid_time"}, []string{"st"}},
	{"era.surface", []string{"run"}, []string{"member", "valid_time", "lead_hours", "period_hours"}, []string{"t2m", "tp", "orog"}},
	{`read('{"dataset": "ens", "variables": ["t2m", "tp"], "run": "all"}')`, []string{"run", "lead_hours"}, []string{"member", "valid_time"}, []string{"t2m", "tp"}},
}

// author writes a random statement.
type author struct {
	*rand.Rand
	tableUnderTest
	prefix     string
	ordered    bool // whether the statement settles the order of its rows
	parameters []statement.Value
}

func one[T any](a *author, choices ...T) T { return choices[a.IntN(len(choices))] }

func (a *author) some(choices []string, most int) []string {
	choices = slices.Clone(choices)
	a.Shuffle(len(choices), func(i, k int) { choices[i], choices[k] = choices[k], choices[i] })
	return choices[:1+a.IntN(min(most, len(choices)))]
}

func (a *author) coordinates() []string {
	return slices.Concat(a.plane, a.other, []string{"lat", "lon"})
}
func (a *author) columns() []string { return append(a.coordinates(), a.variables...) }

func (a *author) parameter(kind statement.Type, text string) string {
	a.parameters = append(a.parameters, statement.Value{Type: kind, Text: text})
	return "$" + strconv.Itoa(len(a.parameters))
}

func (a *author) constant(column string) string {
	if a.IntN(40) == 0 {
		return "NULL"
	}
	numbers := map[string][]string{
		"member": {"0", "1", "2", "3", "1.5", "-1"}, "level": {"500", "850", "0.1", "0", "2"}, "level_to": {"0.1", "1"},
		"lat": {"60", "50.1", "40.123456789012345", "30", "20", "45", "90", "50.10001"}, "lon": {"-10", "0", "10.1", "20", "60", "120", "360", "350"},
	}[column]
	switch {
	case column == "run" || column == "valid_time":
		return a.time()
	case strings.HasSuffix(column, "hours"):
		numbers = []string{"0", "6", "12", "18", "0.25", "7"}
	case numbers == nil:
		numbers = []string{"273", "273.1", "273.2", "273.3", "273.15", "273.100006103515625", "273.09999999"}
	}
	number := one(a, numbers...)
	switch a.IntN(12) {
	case 0, 1:
		return number + "e0"
	case 2, 3:
		return a.parameter(statement.Double, number)
	case 4:
		return one(a, "("+number+" + 0)", number+"::FLOAT", number+"::DOUBLE", "(SELECT "+number+")")
	}
	return number
}

func (a *author) time() string {
	moment := one(a, "2027-01-01 00:00:00", "2027-01-01 12:00:00", "2027-01-01 06:00:00", "2027-01-02 00:00:00", "2027-01-01 12:00:00.5")
	switch a.IntN(10) {
	case 0:
		return a.parameter(statement.Timestamp, moment)
	case 1:
		return one(a, "", "TIMESTAMP ", "TIMESTAMPTZ ") + one(a, "'2027-01-01T20:00:00+08:00'", "'2027-01-01 06:00:00-06'", "'2027-01-01T12:00:00Z'")
	case 2:
		return one(a, "", "DATE ", "TIMESTAMP ") + one(a, "'2027-01-02'", "'2027-01-01 12:00'")
	case 3:
		return one(a, "(SELECT max(run) FROM ens.surface)", "(TIMESTAMP '"+moment+"' + INTERVAL 12 HOUR)", "(SELECT run FROM era.surface WHERE false)")
	}
	return one(a, "", "TIMESTAMP ") + "'" + moment + "'"
}

func (a *author) condition(columns []string, depth int) string {
	column := one(a, columns...)
	name, not := a.prefix+column, one(a, "", "", "", " NOT")
	switch kind := a.IntN(14); {
	case kind < 2 && depth > 0:
		return "(" + a.condition(columns, depth-1) + one(a, " OR ", " OR ", " AND ") + a.condition(columns, depth-1) + ")"
	case kind == 2 && depth > 0:
		return "NOT (" + a.condition(columns, depth-1) + ")"
	case kind == 3:
		return name + " IS" + one(a, "", " NOT", " NOT") + " NULL"
	case kind == 4:
		return name + not + " BETWEEN " + a.constant(column) + " AND " + a.constant(column)
	case kind < 7:
		return name + not + " IN (" + a.constant(column) + ", " + a.constant(column) + ", " + a.constant(column) + ")"
	case kind == 7:
		return a.constant(column) + one(a, " < ", " >= ", " = ") + name
	case kind == 8 && slices.Contains(columns, "lat") && slices.Contains(columns, "lon"):
		return one(a, "1 = 1", "1 = 0", "true", "abs("+a.prefix+"lon) < 25", a.prefix+"lat > "+a.prefix+"lon",
			fmt.Sprintf("((%[1]slat = 60 AND %[1]slon = -10) OR (%[1]slat = 20 AND %[1]slon = 60))", a.prefix),
			fmt.Sprintf("(%[1]slat, %[1]slon) IN ((%[2]s, %[3]s), (20, 60), (50.1, -1e1))", a.prefix, one(a, "60", "NULL", "30"), one(a, "10.1", "120")),
			fmt.Sprintf("((%[1]slat = 30 AND %[1]slon = 360) OR (%[1]slat = 90 AND %[1]slon = 0))", a.prefix))
	}
	return name + one(a, " = ", " <> ", " < ", " <= ", " > ", " >= ", " >= ", " <= ") + a.constant(column)
}

func (a *author) where(columns []string) string {
	var parts []string
	for range a.IntN(4) {
		parts = append(parts, a.condition(columns, 2))
	}
	if slices.Contains(columns, "lat") && slices.Contains(columns, "lon") && a.IntN(8) == 0 {
		parts = append(parts, one(a, "(lat = 60 AND lon = -10 OR lat = 20 AND lon = 60)", "(lat, lon) IN ((20, -10), (60, 6e1), (NULL, 7))"))
	}
	if parts == nil {
		return ""
	}
	return " WHERE " + strings.Join(parts, " AND ")
}

func (a *author) aggregate() string {
	v := one(a, a.variables...)
	if a.IntN(8) == 0 {
		return one(a, "count(DISTINCT "+v+")", "sum("+v+")", "max(lat)", "count(*) FILTER (WHERE "+v+" > 273.1)")
	}
	return one(a, "avg("+v+")", "avg("+v+") - 200", "stddev("+v+")", "stddev_pop("+v+")", "min("+v+")", "max("+v+")", "median("+v+")",
		"quantile_cont("+v+", 0.07)", "count("+v+")", "count(*)", "abs(min("+v+"))",
		"avg(("+v+" >= 273.1)::INTEGER)", "avg((2.732e2 > "+v+")::DOUBLE)")
}

func (a *author) grouped() string {
	keys := slices.Concat(a.plane, []string{"lat", "lon"})
	switch a.IntN(10) {
	case 0:
		keys = a.some(a.coordinates(), 6)
	case 1:
		keys = a.some(keys, 6)
	}
	list := strings.Join(keys, ", ")
	results := a.aggregate() + ", " + a.aggregate() + " AS b"
	text := "SELECT " + list + ", " + results + " FROM " + a.name + a.where(one(a, keys, keys, a.coordinates(), a.columns()))
	text += " GROUP BY " + one(a, list, list, list, "ALL", "ALL", "1, "+list, "ROLLUP ("+list+")")
	if v := one(a, a.variables...); a.IntN(3) == 0 {
		text += " HAVING " + one(a, "count("+v+") > 2", "max("+v+") >= 2.732e2", "min("+v+") IS NULL", "avg(("+v+" > 273.1)::INT) <= 1 / 3", "count(*) < 4")
	}
	return text + one(a, "", "", " ORDER BY ALL", " ORDER BY b DESC")
}

func (a *author) ofPlanes() string {
	columns := slices.Concat(a.plane, a.other)
	key, from := one(a, columns...), " FROM "+a.name+a.where(one(a, a.coordinates(), a.columns()))
	return one(a,
		"SELECT count(*)"+from,
		"SELECT max("+key+"), min(run), count(DISTINCT lead_hours), count(1)"+from,
		"SELECT DISTINCT "+strings.Join(a.some(columns, 3), ", ")+from,
		"SELECT "+key+", count(*) AS n"+from+" GROUP BY 1 HAVING n > 10",
		"SELECT DISTINCT lead_hours AS "+a.variables[0]+from+" ORDER BY "+a.variables[0],
		"SELECT count("+key+"), sum(lead_hours)"+from)
}

func (a *author) joined() string {
	left := "SELECT a.run, a.lat, a.lon, a." + a.variables[0] + ", b.t2m AS truth FROM " + a.name + " a "
	own := a.columns()
	both := func() string {
		if a.prefix = one(a, "a.", "b."); a.prefix == "a." {
			return a.condition(own, 1)
		}
		return a.condition([]string{"member", "run", "lat", "lon", "t2m"}, 1)
	}
	on := both()
	if !strings.Contains(on, "SELECT") { // DuckDB takes no subquery in an outer join's condition
		left += one(a, "", "LEFT ", "RIGHT ", "FULL ")
	}
	return left + "JOIN era.surface b ON a.valid_time = b.valid_time AND a.lat = b.lat AND a.lon = b.lon AND " + on + " WHERE " + both()
}

func (a *author) statement() string {
	picked := a.some(a.columns(), 4)
	plain := func() string {
		return "SELECT " + strings.Join(picked, ", ") + " FROM " + a.name + a.where(a.columns())
	}
	switch a.IntN(15) {
	case 0:
		return "SELECT * FROM " + a.name + a.where(a.columns())
	case 1:
		return "SELECT * FROM (" + plain() + one(a, "", " LIMIT 50", " LIMIT 70 OFFSET 33") + ") s" + a.where(picked)
	case 2:
		return "WITH c AS (" + plain() + ") SELECT * FROM c" + a.where(picked) + " UNION ALL SELECT * FROM c" + a.where(picked)
	case 3:
		return a.joined()
	case 4, 5:
		return a.ofPlanes()
	case 6, 7, 8, 10, 11:
		return a.grouped()
	case 12:
		keys := []string{one(a, a.columns()...) + one(a, "", " DESC")}
		for i, column := range picked {
			keys = append(keys, one(a, column, strconv.Itoa(i+1))+one(a, "", " ASC", " DESC")+one(a, "", " NULLS FIRST", " NULLS LAST"))
		}
		a.ordered = true
		return plain() + " ORDER BY " + strings.Join(keys, ", ") + one(a, "", " LIMIT 200 OFFSET 3")
	case 9:
		return "SELECT " + strings.ToUpper(picked[0]) + ", " + a.condition(a.columns(), 1) + " FROM " + a.name + a.where(a.columns())
	}
	return plain() + one(a, "", "", " LIMIT 100 OFFSET 7")
}

func TestRandomStatementsGiveTheSameWithoutPushdown(t *testing.T) {
	w, count := newWorld(t), *statements
	if testing.Short() {
		count /= 4
	}
	reference, seen := w.newEngine(t, Options{NoPushdown: true}), map[string]int{}
	for i := range count {
		a := &author{Rand: rand.New(rand.NewPCG(*seed, uint64(i)))}
		a.tableUnderTest = one(a, tablesUnderTest...)
		text := a.statement()
		about := fmt.Sprintf("statement %d of seed %d: %s\nparameters: %v", i, *seed, text, a.parameters)
		want, err := try(t.Context(), reference, text, a.parameters...)
		require.NoError(t, err, about)
		got, err := try(t.Context(), w.engine, text, a.parameters...)
		require.NoError(t, err, about)
		steps := w.steps(t, text, a.parameters...)
		require.Equal(t, want.header(), got.header(), about)
		require.True(t, !a.ordered || assert.ObjectsAreEqual(want.rows, got.rows), "the order differs in %s", about)
		require.Empty(t, difference(want.rows, got.rows, strings.Contains(text, "GROUP BY")), "%s\n%s", about, steps)
		for sign, applies := range map[string]bool{
			"streamed": !strings.Contains(steps, "duckdb query"), "pooled": strings.Contains(steps, "across members"),
			"narrowed": strings.Contains(steps, "narrow by"), "by points": strings.Contains(steps, `"points"`),
			"from the catalogue": strings.Contains(steps, "no values are read"), "sorted": strings.Contains(steps, "engine sort"),
			"with nulls": slices.ContainsFunc(got.rows, hasNull),
		} {
			if applies && len(got.rows) > 0 {
				seen[sign]++
			}
		}
	}
	t.Log(seen)
	require.Len(t, seen, 7, "some way of pushing down gave no rows to compare")
}

func hasNull(row []any) bool { return slices.Contains(row, nil) }

// difference describes the first one between two sets of rows. With rounding, the engine's statistics may be
// off by what a float32 cannot hold.
func difference(want, got [][]any, rounding bool) string {
	if len(want) != len(got) {
		return fmt.Sprintf("%d rows in place of %d", len(got), len(want))
	}
	order := func(a, b any) int {
		x, y := number(a), number(b)
		if rounding && math.Abs(x-y) < 4e-5 { // a step of a float32 near 273 is 3e-5
			return 0
		}
		return cmp.Compare(x, y)
	}
	inOrder := func(a, b []any) int { return slices.CompareFunc(a, b, order) }
	slices.SortFunc(want, inOrder)
	slices.SortFunc(got, inOrder)
	for i := range want {
		if inOrder(want[i], got[i]) != 0 {
			return fmt.Sprintf("%v in place of %v", got[i], want[i])
		}
	}
	return ""
}

func number(value any) float64 {
	switch value := value.(type) {
	case float32:
		return float64(value)
	case float64:
		return value
	case int64:
		return float64(value)
	case string:
		return float64(len(value)) // true or false
	}
	return -math.MaxFloat64
}

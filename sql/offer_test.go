//go:build cgo

package sql

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/storetest"
)

// In most of these, a filter that became a key would give other rows.
var offeredRequests = []string{
	`{"dataset": "ens", "variables": ["t2m", "tp", "t"], "run": "all"}`,
	`{"dataset": "ens", "variables": ["q", "t"], "run": "best", "level": [850, 500], "member": [3, 0, 1]}`,
	`{"dataset": "ens", "variables": "t2m", "run": "all", "lead": [12, 0], "box": [0, 20, 60, 55], "window": [1, 1, 3, 6], "stride": 2}`,
	`{"dataset": "ens", "variables": "tp", "run": "all", "over": "12h:sum"}`,
	`{"dataset": "ens", "variables": "t2m", "run": "all", "time": "2027-01-01T12", "ensemble": ["mean", "max"], "min_members": 1}`,
	`{"dataset": "ens", "variables": ["t2m", "tp"], "run": "all", "points": [[45, 5], [25, 41], [80, 0]]}`,
	`{"dataset": "ens", "variables": "t2m", "run": "all", "areas": ["POLYGON ((0 25, 40 25, 40 55, 0 25))", "POLYGON ((0 25, 0 55, 40 55, 0 25))"]}`,
	`{"dataset": "ens", "variables": "t2m", "run": "all", "grid": 7, "then": {"variables": {"warm": "max(t2m - 273, 0)"}}}`,
	`{"dataset": "ens", "variables": "t2m", "run": "all", "verify": {"against": "truth"}}`,
	`{"dataset": ["ens", "era"], "variables": "t2m", "run": "all", "points": [[45, 5]]}`,
	`{"dataset": "mixed", "variables": ["tp", "mx", "lsm", "wdir"], "run": "all"}`,
	`{"dataset": "mixed", "variables": "st", "run": "best"}`,
	`{"dataset": "era", "variables": ["t2m", "tp", "orog"]}`,
	`{"dataset": "warped", "variables": "t2m"}`,
	`{"dataset": "warped", "variables": "t2m", "box": [11, 41, 17, 48]}`,
}

var offeredTables = []Origin{
	{Dataset: "ens", Table: "surface"}, {Dataset: "ens", Table: "isobaric"}, {Dataset: "mixed", Table: "surface"},
	{Dataset: "mixed", Table: "soil"}, {Dataset: "era", Table: "surface"}, {Dataset: "warped", Table: "surface"},
}

func newOfferWorld(t *testing.T) *world {
	w, t2m := newWorld(t), storetest.Surface("t2m", "K")
	warped, err := grid.Projected(6, 7, func(row, col int) (lat, lon float64) {
		return 50 - 2*float64(row) + 0.3*float64(col), 10 + 1.5*float64(col) + 0.2*float64(row)
	})
	require.NoError(t, err)
	w.write(t, "warped", store.WriteOptions{}, w.product(warped, t2m, firstRun, []field.Member{0, 1, 2}, noLevel, []float64{0, 6}, 0, nil)...)
	w.write(t, "truth", store.WriteOptions{Analysis: true}, w.product(w.written["ens"][0].Grid, t2m, firstRun.Add(halfDay), noMember, noLevel, []float64{0}, 0, nil)...)
	return w
}

// whole reads an origin without the code that serves offers.
func (w *world) whole(t *testing.T, o Origin) result {
	if o.Request == nil {
		return w.run(t, fmt.Sprintf("SELECT * FROM %s.%s", o.Dataset, o.Table))
	}
	asked, err := query.ParseRequest(o.Request)
	require.NoError(t, err)
	plan, err := query.New(w.store).Plan(t.Context(), asked)
	require.NoError(t, err)
	all := result{schema: plan.Schema()}
	require.NoError(t, plan.Stream(t.Context(), all.add))
	return all
}

func (w *world) readPart(t *testing.T, o *Offer, part request.Part, skip int64) (*Deal, [][]any) {
	deal, err := w.engine.Offer(t.Context(), o)
	require.NoError(t, err)
	var got result
	require.NoError(t, deal.Stream(t.Context(), part, skip, got.add))
	return deal, got.rows
}

func (w *world) readParts(t *testing.T, o *Offer, parts int64) (deal *Deal, rows [][]any) {
	for index := range parts {
		var own [][]any
		deal, own = w.readPart(t, o, request.Part{Index: index, Of: parts}, 0)
		rows = append(rows, own...)
	}
	return deal, rows
}

func numberIn(value any) (float64, bool) {
	switch value := value.(type) {
	case float32:
		return float64(value), true
	case float64:
		return value, true
	case int64:
		return float64(value), true
	}
	return 0, false
}

func applied(function string, arguments ...Expression) Expression {
	return Expression{Function: function, Arguments: arguments}
}

func numberOf(value float64) Expression { return Expression{Number: &value} }

func drawFilter(random *rand.Rand, all result, depth int) Expression {
	if kind := random.IntN(8); depth < 2 && kind == 0 {
		return applied("NOT", drawFilter(random, all, depth+1))
	} else if depth < 2 && kind < 3 {
		return applied([]string{"AND", "OR"}[kind-1], drawFilter(random, all, depth+1), drawFilter(random, all, depth+1))
	}
	column := random.IntN(all.schema.NumFields())
	for all.schema.Field(column).Type.ID() == arrow.STRING {
		column++
	}
	value := func() Expression {
		if number, ok := numberIn(all.rows[random.IntN(len(all.rows))][column]); ok {
			return numberOf(number + []float64{0, 0, 0, 1e-6}[random.IntN(4)])
		}
		return numberOf(7)
	}
	subject := Expression{Column: all.schema.Field(column).Name}
	switch function := []string{"=", "<>", "<", "<=", ">", ">=", "IN", "IN", "IS_NULL", "IS_NOT_NULL"}[random.IntN(10)]; function {
	case "IN":
		return applied(function, subject, value(), value(), []Expression{value(), value(), applied("NULL")}[random.IntN(3)])
	case "IS_NULL", "IS_NOT_NULL":
		return applied(function, subject)
	default:
		return applied(function, subject, value())
	}
}

// truthOf is SQL's logic, with 0.5 for unknown.
func truthOf(e Expression, names []string, row []any) float64 {
	truth := map[bool]float64{true: 1}
	switch e.Function {
	case "NOT":
		return 1 - truthOf(e.Arguments[0], names, row)
	case "AND":
		return min(truthOf(e.Arguments[0], names, row), truthOf(e.Arguments[1], names, row))
	case "OR":
		return max(truthOf(e.Arguments[0], names, row), truthOf(e.Arguments[1], names, row))
	case "IN":
		return slices.Max(small.Collect(e.Arguments[1:], func(item Expression) float64 { return truthOf(applied("=", e.Arguments[0], item), names, row) }))
	}
	a, exists := numberIn(row[slices.Index(names, e.Arguments[0].Column)])
	if len(e.Arguments) == 1 {
		return truth[exists == (e.Function == "IS_NOT_NULL")]
	} else if !exists || e.Arguments[1].Number == nil {
		return 0.5
	}
	b := *e.Arguments[1].Number
	return truth[slices.Contains(map[bool][]string{true: {"<", "<=", "<>"}, false: {">", ">=", "<>"}}[a < b], e.Function) && a != b ||
		a == b && (e.Function == "=" || e.Function == "<=" || e.Function == ">=")]
}

func matching(all result, filters []Expression) [][]any {
	names := all.names()
	return slices.DeleteFunc(slices.Clone(all.rows), func(row []any) bool {
		return slices.ContainsFunc(filters, func(e Expression) bool { return truthOf(e, names, row) < 1 })
	})
}

func sortedLines(rows [][]any) []string {
	return slices.Sorted(slices.Values(small.Collect(rows, func(row []any) string { return fmt.Sprint(row) })))
}

func eachOrigin(t *testing.T, check func(*testing.T, *world, Origin, result, *rand.Rand)) {
	w := newOfferWorld(t)
	for i, o := range append(small.Collect(offeredRequests, func(text string) Origin { return Origin{Request: []byte(text)} }), offeredTables...) {
		t.Run(fmt.Sprint(i), func(t *testing.T) { check(t, w, o, w.whole(t, o), rand.New(rand.NewPCG(uint64(i), 19))) })
	}
}

func drawOffer(random *rand.Rand, o Origin, all result, mostFilters int) *Offer {
	offer := &Offer{Origin: o}
	for range random.IntN(mostFilters + 1) {
		offer.Filters = append(offer.Filters, drawFilter(random, all, 0))
	}
	return offer
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestOffersChooseAmongTheRowsAndChangeNone(t *testing.T) {
	eachOrigin(t, func(t *testing.T, w *world, o Origin, all result, random *rand.Rand) {
		for range 30 {
			offer, columns := drawOffer(random, o, all, 3), random.Perm(all.schema.NumFields())[:random.IntN(all.schema.NumFields()+1)]
			offer.Columns = pick(all.names(), columns)
			deal, got := w.readParts(t, offer, 1+random.Int64N(7))
			want := small.Collect(matching(all, offer.Filters), func(row []any) []any { return pick(row, columns) })
			require.NotContains(t, deal.Exact, false)
			require.Equal(t, sortedLines(want), sortedLines(got), jsonOf(offer))
			require.GreaterOrEqual(t, deal.Rows(), int64(len(got)))

			_, inOrder := w.readPart(t, offer, request.Part{Of: 1}, 0)
			skip, limit := random.Int64N(50), random.Int64N(200)
			offer.Limit = &limit
			_, got = w.readPart(t, offer, request.Part{Of: 1}, skip)
			inOrder = inOrder[:min(len(inOrder), int(limit))]
			require.Equal(t, fmt.Sprint(inOrder[min(len(inOrder), int(skip)):]), fmt.Sprint(got), jsonOf(offer))
		}
	})
}

// aggregateOfRows works an aggregate out plainly. Null is NaN.
func aggregateOfRows(call Expression, names []string, rows [][]any) float64 {
	if len(call.Arguments) == 0 {
		return float64(len(rows))
	}
	var values []float64
	for _, row := range rows {
		if subject := call.Arguments[len(call.Arguments)-1]; subject.Column == "" {
			values = append(values, truthOf(subject.Arguments[0], names, row))
			values = slices.DeleteFunc(values, func(truth float64) bool { return truth == 0.5 })
		} else if value, exists := numberIn(row[slices.Index(names, subject.Column)]); exists {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	n, sum, squares := float64(len(values)), 0.0, 0.0
	for _, value := range values {
		sum += value
	}
	for _, value := range values {
		squares += (value - sum/n) * (value - sum/n)
	}
	if call.Function == "COUNT" {
		return n
	} else if n == 0 {
		return math.NaN()
	}
	return map[string]float64{
		"AVG": sum / n, "MIN": values[0], "MAX": values[len(values)-1], "STDDEV_SAMP": math.Sqrt(squares / (n - 1)), "STDDEV_POP": math.Sqrt(squares / n),
		"PERCENTILE_CONT": (values[len(values)/2] + values[(len(values)-1)/2]) / 2,
	}[call.Function]
}

func drawAggregation(random *rand.Rand, all result) *Aggregation {
	a, ofPlanes := &Aggregation{}, random.IntN(4) == 0
	var subjects []Expression
	for _, f := range all.schema.Fields() {
		isValue := f.Type.ID() == arrow.FLOAT32
		if isValue != ofPlanes {
			subjects = append(subjects, Expression{Column: f.Name})
		}
		if isKey := !isValue && f.Name != "member" && random.IntN(8) > 0; isKey && (!ofPlanes || random.IntN(4) == 0) {
			a.Keys = append(a.Keys, Expression{Column: f.Name})
		}
	}
	for range 1 + random.IntN(3) {
		of := subjects[random.IntN(len(subjects))]
		calls := []Expression{
			applied("COUNT"), applied("MIN", of), applied("MAX", of), applied("AVG", of), applied("COUNT", of), applied("STDDEV_SAMP", of), applied("STDDEV_POP", of),
			applied("PERCENTILE_CONT", numberOf(0.5), of), applied("AVG", applied("CAST integer", applied("<=", of, numberOf(float64(float32(273.1)))))),
		}
		if ofPlanes {
			calls = calls[:3]
		}
		a.Aggregates = append(a.Aggregates, calls[random.IntN(len(calls))])
	}
	return a
}

func groupsOf(rows [][]any, keys []int) map[string][][]any {
	groups := map[string][][]any{}
	if len(keys) == 0 {
		groups["[]"] = nil
	}
	for _, row := range rows {
		key := fmt.Sprint(pick(row, keys))
		groups[key] = append(groups[key], row)
	}
	return groups
}

func TestAggregatesThatAreTakenAreThoseOfTheRows(t *testing.T) {
	taken := map[string]int{}
	eachOrigin(t, func(t *testing.T, w *world, o Origin, all result, random *rand.Rand) {
		for range 40 {
			offer, names := drawOffer(random, o, all, 1), all.names()
			offer.Aggregation = drawAggregation(random, all)
			deal, rows := w.readParts(t, offer, 1+random.Int64N(4))
			if taken[fmt.Sprint(deal.Aggregated, o.Request == nil)]++; deal.Aggregated == "" {
				continue
			}
			keys := small.Collect(offer.Aggregation.Keys, func(key Expression) int { return slices.Index(names, key.Column) })
			want, got := groupsOf(matching(all, offer.Filters), keys), groupsOf(rows, withFurther(nil, 0, len(keys)))
			require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)), jsonOf(offer))
			for key, own := range got {
				require.True(t, len(own) == 1 || deal.Aggregated == Partial && len(own) > 0, jsonOf(offer))
				for i, call := range offer.Aggregation.Aggregates {
					// As Spark merges the rows of a group.
					column := small.Collect(own, func(row []any) []any { return row[len(keys)+i:] })
					merge := func(function string) float64 {
						return aggregateOfRows(applied(function, Expression{Column: "x"}), []string{"x"}, column)
					}
					merged := map[bool]float64{true: merge("MIN"), false: merge("MAX")}[call.Function == "MIN"]
					if call.Function == "COUNT" {
						merged = merge("AVG") * float64(len(own))
					}
					require.InDelta(t, aggregateOfRows(call, names, want[key]), merged, 3e-5, "%s at %s of %s", call.Function, key, jsonOf(offer))
				}
			}
		}
	})
	for _, way := range []string{"completefalse", "completetrue", "partialtrue"} {
		require.Greater(t, taken[way], 15, way)
	}
}

func TestOffersReadOnlyWhatMatches(t *testing.T) {
	w := newOfferWorld(t)
	is := func(column string, value float64) Expression {
		return applied("=", Expression{Column: column}, numberOf(value))
	}
	for _, o := range []Origin{{Request: []byte(`{"dataset": "ens", "variables": "t", "run": "all"}`)}, {Dataset: "ens", Table: "isobaric"}} {
		deal, err := w.engine.Offer(t.Context(), &Offer{Origin: o, Filters: []Expression{
			is("member", 2), is("level", 850), is("valid_time", float64(firstRun.Add(halfDay))),
			applied("OR", applied("AND", is("lat", 60), is("lon", -10)), applied("AND", is("lat", 20), is("lon", 60))),
			applied("=", applied("ROUND", Expression{Column: "lat"}), numberOf(60)),
			applied("=", applied("CAST integer", Expression{Column: "lat"}), numberOf(50)),
		}})
		require.NoError(t, err)
		require.Equal(t, []bool{true, true, true, true, false, false}, deal.Exact)
		require.EqualValues(t, 2*2, deal.Rows(), "two cells of two runs")
	}
}

func TestPartsAreEvenAndKeepMembersTogether(t *testing.T) {
	w := newOfferWorld(t)
	early := []Expression{applied("<", Expression{Column: "run"}, numberOf(float64(firstRun.Add(2*halfDay))))}
	for _, o := range []Origin{{Request: []byte(`{"dataset": "ens", "variables": "t", "run": "all"}`)}, {Dataset: "ens", Table: "isobaric"}} {
		for _, parts := range []int64{2, 3, 4, 12} {
			for index := range parts {
				_, rows := w.readPart(t, &Offer{Origin: o, Filters: early, Columns: []string{"run", "lead_hours"}}, request.Part{Index: index, Of: parts}, 0)
				require.Len(t, rows, 2*2*4*3*40/int(parts))
				require.Len(t, groupsOf(rows, []int{0, 1}), small.CeilDiv(4, int(parts)))
			}
		}
	}
}

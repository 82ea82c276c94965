package query_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/store/storetest"
)

// This file has the commands of a script that fill its store.

func arguments(d *datadriven.TestData, key string) []string {
	given, _ := d.Arg(key)
	return given.Vals
}

func argument(d *datadriven.TestData, key string) string { return strings.Join(arguments(d, key), ",") }

// numbers reads a list whose items may be ranges, such as 0..24/6.
func numbers(t *testing.T, d *datadriven.TestData, key string, otherwise ...float64) (all []float64) {
	parse := func(text string) float64 {
		number, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err, d.Pos)
		return number
	}
	for _, item := range arguments(d, key) {
		item, step, _ := strings.Cut(item, "/")
		first, last, _ := strings.Cut(item, "..")
		from, by := parse(first), parse(cmp.Or(step, "1"))
		for i := range int(math.Round((parse(cmp.Or(last, first))-from)/by)) + 1 {
			all = append(all, from+float64(i)*by)
		}
	}
	if all == nil {
		return otherwise
	}
	return all
}

func scriptGrid(t *testing.T, d *datadriven.TestData) *grid.Grid {
	if size := numbers(t, d, "projected"); size != nil {
		return fan(t, int(size[0]), int(size[1]))
	}
	g, err := grid.Rectilinear(numbers(t, d, "lats"), numbers(t, d, "lons"))
	require.NoError(t, err, d.Pos)
	return g
}

func scriptVariable(t *testing.T, d *datadriven.TestData) field.Variable {
	v := storetest.Surface(argument(d, "variable"), argument(d, "units"))
	v.Statistic, v.Static = cmp.Or(field.Statistic(argument(d, "statistic")), field.Instant), d.HasArg("static") || d.HasArg("timeless")
	if d.HasArg("levels") {
		v.LevelType, v.LevelUnits, v.SingleLevel = "isobaric", "hPa", false
	}
	if d.HasArg("a") {
		v.LevelType, v.LevelUnits = "hybrid", ""
	}
	require.NoError(t, json.Unmarshal([]byte("{"+argument(d, "about")+"}"), &v), d.Pos)
	return v
}

func (s *script) load(t *testing.T, d *datadriven.TestData) {
	formula, err := parser.ParseExpr(d.Input)
	require.NoError(t, err, d.Pos)
	v, g := scriptVariable(t, d), s.near.grid
	hours := func(n float64) field.Seconds { return field.Seconds(n * float64(field.Hour)) }
	var fields []storetest.Field
	for _, run := range numbers(t, d, "runs", 0) {
		for _, lead := range numbers(t, d, "leads", 0) {
			var period float64
			if v.Statistic != field.Instant {
				period = numbers(t, d, "period", lead)[0]
			}
			for _, member := range numbers(t, d, "members", float64(field.NoMember)) {
				for _, level := range numbers(t, d, "levels", 0) {
					h := field.Header{Variable: v, AlongGrid: d.HasArg("alonggrid"), Key: field.Key{
						Run: newYear.Add(hours(run)), Member: field.Member(member), Level: field.Level{Value: level},
						Step: field.Step{Lead: hours(lead), Period: hours(period)},
					}}
					if a, b := numbers(t, d, "a"), numbers(t, d, "b"); a != nil {
						h.Hybrid = &field.Hybrid{A: a[int(level)-1], B: b[int(level)-1], IsHeight: d.HasArg("heights")}
					}
					if d.HasArg("timeless") {
						h.Run = field.Timeless
					}
					names := map[string]float64{"run": run, "lead": lead, "hour": run + lead, "period": period, "member": member, "level": level, "nan": math.NaN()}
					fields = append(fields, storetest.Field{Header: h, Grid: g, Values: valuesOn(g, formula, names)})
				}
			}
		}
	}
	storetest.Write(t, s.near.store, argument(d, "dataset"), store.WriteOptions{Analysis: d.HasArg("analysis")}, fields...)
}

func valuesOn(g *grid.Grid, formula ast.Expr, names map[string]float64) (values []float32) {
	for row := range g.Rows() {
		for col := range g.Cols() {
			names["row"], names["col"] = float64(row), float64(col)
			names["lat"], names["lon"] = g.Position(row, col)
			values = append(values, float32(evaluate(formula, names)))
		}
	}
	return values
}

// evaluate shares nothing with the engine's expressions, so that a fault in those cannot hide itself.
func evaluate(e ast.Expr, names map[string]float64) float64 {
	truth := map[bool]float64{true: 1}
	switch e := e.(type) {
	case *ast.BasicLit:
		number, _ := strconv.ParseFloat(e.Value, 64)
		return number
	case *ast.Ident:
		return lookUp(names, e.Name)
	case *ast.ParenExpr:
		return evaluate(e.X, names)
	case *ast.UnaryExpr:
		return -evaluate(e.X, names)
	case *ast.BinaryExpr:
		a, b := evaluate(e.X, names), evaluate(e.Y, names)
		return lookUp(map[token.Token]float64{
			token.ADD: a + b, token.SUB: a - b, token.MUL: a * b, token.QUO: a / b, token.REM: math.Mod(a, b),
			token.LSS: truth[a < b], token.GTR: truth[a > b], token.LEQ: truth[a <= b], token.GEQ: truth[a >= b], token.EQL: truth[a == b],
			token.NEQ: truth[a != b], token.LAND: truth[a != 0 && b != 0], token.LOR: truth[a != 0 || b != 0],
		}, e.Op)
	}
	call := e.(*ast.CallExpr)
	var x [3]float64
	for i, operand := range call.Args {
		x[i] = evaluate(operand, names)
	}
	return lookUp(map[string]float64{
		"abs": math.Abs(x[0]), "sqrt": math.Sqrt(x[0]), "exp": math.Exp(x[0]), "log": math.Log(x[0]),
		"sin": math.Sin(x[0] * math.Pi / 180), "cos": math.Cos(x[0] * math.Pi / 180),
		"min": min(x[0], x[1]), "max": max(x[0], x[1]), "where": x[2-int(truth[x[0] != 0])],
	}, call.Fun.(*ast.Ident).Name)
}

func lookUp[K comparable](values map[K]float64, key K) float64 {
	value, known := values[key]
	if !known {
		panic(key)
	}
	return value
}

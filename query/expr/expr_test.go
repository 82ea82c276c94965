package expr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/simd"
)

// bind gives each input the units that its name says; "dir" is a direction.
func bind(text string) (*Program, *Bound, error) {
	p, err := Parse(text)
	if err != nil {
		return nil, nil, err
	}
	var units []string
	var kinds []field.Kind
	for _, name := range p.Inputs() {
		units = append(units, map[string]string{"k": "K", "k2": "K", "c": "degC", "f": "degF", "u": "m s**-1", "kt": "kt", "m": "m", "mm": "kg m**-2", "dir": "Degree true"}[name])
		kinds = append(kinds, map[string]field.Kind{"dir": field.Direction}[name])
	}
	b, err := p.Bind(units, kinds)
	return p, b, err
}

// evaluate requires every kernel to give the same bits.
func evaluate(t *testing.T, text string, n int, column func(name string) []float32) (result []float32) {
	t.Helper()
	p, b, err := bind(text)
	require.NoError(t, err)
	var inputs [][]float32
	for _, name := range p.Inputs() {
		inputs = append(inputs, column(name))
	}
	simd.Each(func(k simd.Kernel) {
		dst := make([]float32, n)
		if b.Eval(&shared, inputs, dst); k == simd.Go {
			result = dst
		}
		require.True(t, slices.EqualFunc(result, dst, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }), "%s on %s", text, k)
	})
	return result
}

var shared Scratch

func TestExamples(t *testing.T) {
	values := map[string]float32{"a": 2, "b": 3, "z": 0, "gap": nan, "k": 273.15, "k2": 270.15, "c": 10, "f": 50, "u": 3, "kt": 7.775378, "m": 0.002, "mm": 1, "10u": 5, "dir": 270}
	for text, want := range map[string]float32{
		"a + b * 2": 8, "(a + b) * 2": 10, "a - b - 1": -2, "12 / a / b": 2, "-a ** 2": -4, "a ^ b ^ 2": 512, "a ** -1": 0.5, "--a": 2,
		"-a % b": 1, "a * 1e-1 * .5": 0.1, "a * (1 / 3 * 3)": 2, "cos(a * pi)": 1, "`10u` + a": 7, "10u": 5, "HYPOT(b, 4)": 5,
		"not a > b": 1, "not a < b or z": 0, "a < b and b < a or a == 2": 1, "1 < a < b": 1, "1 < b < a": 0, "a > 1 & b > 4": 0, "!z && a != b": 1,
		"k >= 273.15": 1, "k > 273.15": 0, "k == 273.15": 1,
		"gap > 0": nan, "gap ** 0": nan, "z and gap": nan, "max(a, gap)": nan, "where(gap, a, b)": nan, "where(a, b, gap)": 3,
		"where(isnan(gap), a, gap)": 2, "where(a > b, a, nan)": nan, "sqrt(-a)": nan, "a / z": float32(math.Inf(1)),
		"min(b, 7, a)": 2, "clip(a, 2.5, 4)": 2.5, "clip(b, 0, a)": 2, "round(a + 0.5)": 2, "floor(-a / b)": -1, "ceil(a / b)": 1, "sign(-b)": -1,
		"log10(a * 50)": 2, "log(exp(a))": 2, "degrees(atan2(a, a))": 45, "sin(radians(dir))": -1, "abs(a - b)": 1,
		"wind_direction(a, z)": 270, "wind_direction(z, a)": 180, "wind_direction(-a, z)": 90, "wind_direction(z, -a)": 0, "wind_direction(z, z)": 0,
		"wind_direction(a, a)": 225, "wind_direction(gap, z)": nan,
		"curve(a, [0, 4], [10, 20])": 15, "curve(-a, [0, 4], [10, 20])": 10, "curve(a / z, [-1, +4,], [10, -20])": -20, "curve(gap, [0, 4], [1, 2])": nan,
		"curve(b, [0, 3, 3], [0, 1, 0])": 0, "curve(a, [0, 4, 4], [0, 1, 0])": 0.5,
		"c - k": 10, "k < c": 1, "c == f": 1, "hypot(u, kt)": 5, "mm + m": 3, "c + (k - k2)": 13, "f - (k - k2)": 44.6, "(k - k2) + f": 286.15, "where(z, c, f)": 10,
	} {
		const n = 37
		got := evaluate(t, text, n, func(name string) []float32 { return slices.Repeat([]float32{values[name]}, n) })
		for _, v := range []float32{got[0], got[n-1]} {
			assert.True(t, v == want || (v != v && want != want) || math.Abs(float64(v-want)) < 1e-6*math.Abs(float64(want)), "%s is %v, not %v", text, v, want)
		}
	}
}

func TestUnitsAndKindOfTheResult(t *testing.T) {
	for text, want := range map[string]string{
		"k": "K", "hypot(u, kt)": "m s**-1", "k - k2": "delta_K", "abs(c - k)": "delta_degC", "c + (k - k2)": "degC", "m - mm": "m", "m + m": "m",
		"max(m, 0)": "m", "where(k > c, 0, mm)": "kg m**-2", "k > 0": "1", "m / m": "1", "(k > 0) + (m > 0)": "",
		"k - 273.15": "", "m * 1000": "", "k + k2": "", "max(m, a)": "", "curve(u, [0, 1], [0, 1])": "",
	} {
		_, b, err := bind(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, b.Units(), text)
	}
	for text, want := range map[string]field.Kind{
		"dir": field.Direction, "wind_direction(u, u)": field.Direction, "(dir + 180) % 360": field.Direction,
		"where(u > 1, dir, nan)": field.Direction, "dir - dir": field.Continuous, "dir > 90": field.Continuous,
	} {
		_, b, err := bind(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, b.Kind(), text)
	}
}

func TestInputs(t *testing.T) {
	p, err := Parse("b * a + b")
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "a"}, p.Inputs())
	for text, want := range map[string]string{" t2m ": "t2m", "2t": "2t", "(tp)": "tp", "`a-b`": "a-b", "max": "max", "inf": "inf"} {
		p, err := Parse(text)
		require.NoError(t, err)
		assert.Equal(t, []string{want}, p.Inputs())
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "ends too early",
		"a +":                           "ends too early",
		"hypot(a, b":                    "ends too early",
		"a + * b":                       `"a + ▸* b", at character 5`,
		"a b":                           "character 3",
		"a // 2":                        "character 4",
		"a = 2":                         "write ==",
		"温度 $ 2":                        "character 4",
		"a and or":                      `"or" was not expected`,
		"hypot(10u, 10v)":               "backquotes",
		"1 + hypo(a, b)":                `character 5: there is no function "hypo"; there are abs, acos`,
		"hypot(a)":                      "write hypot(x, y)",
		"abs([1, 2])":                   "write abs(x)",
		"curve(a, b, [1])":              "write curve(",
		"curve(a, [1, 2], [1])":         "2 x and 1 y",
		"curve(a, [2, 1], [1, 2])":      "must ascend",
		"curve(a, [1,, 2], [1, 2])":     "not a number",
		"a * 1e99":                      "float32",
		strings.Repeat("a^", 100) + "a": "nested more than",
		"1 + 2":                         "no variable",
		"k + u":                         `character 3: cannot convert "m s**-1" to "K"`,
		"sin(dir)":                      "radians()",
		strings.Repeat("(", 100) + "a" + strings.Repeat(")", 100): "nested more than",
	} {
		_, _, err := bind(text)
		assert.ErrorContains(t, err, want, text)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), text)
	}
	_, err := Parse(strings.Repeat("a+", MaxLength) + "a")
	assert.Equal(t, fault.TooLarge, fault.KindOf(err))
}

// term is a random expression with its meaning spelled out.
type term struct {
	text  string
	value func(x, y float32) float32
}

func randomTerm(r *rand.Rand, depth int) term {
	if depth == 0 {
		constant := float32(r.IntN(7)) / 2 // within a call, so that no arithmetic is done early in float64
		return []term{
			{"x", func(x, _ float32) float32 { return x }},
			{"y", func(_, y float32) float32 { return y }},
			{fmt.Sprintf("max(%v, 0)", constant), func(_, _ float32) float32 { return constant }},
		}[r.IntN(3)]
	}
	truth := func(a, b float32, holds bool) float32 {
		if math.IsNaN(float64(a)) || math.IsNaN(float64(b)) {
			return nan
		}
		return map[bool]float32{true: 1}[holds]
	}
	forms := []struct {
		format string
		value  func(a, b, c float32) float32
	}{
		{"(%s + %s)", func(a, b, _ float32) float32 { return a + b }},
		{"(%s - %s)", func(a, b, _ float32) float32 { return a - b }},
		{"(%s * %s)", func(a, b, _ float32) float32 { return a * b }},
		{"(%s / %s)", func(a, b, _ float32) float32 { return a / b }},
		{"(-%s ** 2)", func(a, _, _ float32) float32 { return -(a * a) }},
		{"sqrt(abs(%s))", func(a, _, _ float32) float32 { return float32(math.Sqrt(math.Abs(float64(a)))) }},
		{"hypot(%s, %s)", func(a, b, _ float32) float32 {
			return float32(math.Sqrt(math.Pow(float64(a), 2) + math.Pow(float64(b), 2)))
		}},
		{"min(%s, %s, %s)", func(a, b, c float32) float32 { return min(a, b, c) }},
		{"clip(%s, %s, %s)", func(a, b, c float32) float32 { return min(max(a, b), c) }},
		{"(%s < %s <= %s)", func(a, b, c float32) float32 { return truth(a, b, a < b) * truth(b, c, b <= c) }},
		{"(%s >= %s)", func(a, b, _ float32) float32 { return truth(a, b, a >= b) }},
		{"(%s == %s)", func(a, b, _ float32) float32 { return truth(a, b, a == b) }},
		{"(%s != %s)", func(a, b, _ float32) float32 { return truth(a, b, a != b) }},
		{"(%s or %s)", func(a, b, _ float32) float32 { return truth(a, b, a != 0 || b != 0) }},
		{"(%s and not %s)", func(a, b, _ float32) float32 { return truth(a, b, a != 0 && b == 0) }},
		{"isnan(%s)", func(a, _, _ float32) float32 { return truth(0, 0, a != a) }},
		{"where(%s, %s, %s)", func(a, b, c float32) float32 {
			return []float32{nan, b, c}[int(truth(0, 0, a == a)+truth(0, 0, a == 0))]
		}},
	}
	form := forms[r.IntN(len(forms))]
	a, b, c := randomTerm(r, depth-1), randomTerm(r, r.IntN(depth)), randomTerm(r, r.IntN(depth))
	texts := []any{a.text, b.text, c.text}[:strings.Count(form.format, "%s")]
	return term{fmt.Sprintf(form.format, texts...), func(x, y float32) float32 {
		return form.value(a.value(x, y), b.value(x, y), c.value(x, y))
	}}
}

func randomValues(r *rand.Rand, n int) []float32 {
	odd := []float32{0, float32(math.Copysign(0, -1)), 1, 1.5, 2, nan, -nan, float32(math.Inf(1)), float32(math.Inf(-1)), 3e38, 1e-45}
	values := make([]float32, n)
	for i := range values {
		if values[i] = float32(r.NormFloat64() * 3); r.IntN(3) == 0 {
			values[i] = odd[r.IntN(len(odd))]
		}
	}
	return values
}

func TestRandomExpressions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for round := range 400 {
		e, n := randomTerm(r, 1+round%4), []int{1, 24, 77, chunk + 19}[r.IntN(4)]
		columns := map[string][]float32{"x": randomValues(r, n), "y": randomValues(r, n), "one": slices.Repeat([]float32{1}, n)}
		for i, got := range evaluate(t, e.text+" * one", n, func(name string) []float32 { return columns[name] }) {
			if want := e.value(columns["x"][i], columns["y"][i]); got != want && (got == got || want == want) {
				t.Fatalf("%s at x = %v, y = %v is %v, not %v", e.text, columns["x"][i], columns["y"][i], got, want)
			}
		}
	}
}

func curveText(x string, xs, ys []float64) string {
	return "curve(" + x + ", " + strings.ReplaceAll(fmt.Sprint(xs, ys), " ", ", ") + ")"
}

func TestCurveInterpolatesLinearly(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for knots := 2; knots < 140; knots++ {
		xs, ys := []float64{-6}, []float64{1}
		for range knots - 1 {
			xs, ys = append(xs, xs[len(xs)-1]+float64(r.IntN(1+400/knots))/16), append(ys, float64(r.IntN(2000)-1000)/7)
		}
		values := randomValues(r, 100)
		for i, got := range evaluate(t, curveText("x", xs, ys), len(values), func(string) []float32 { return values }) {
			x, want := float64(values[i]), ys[knots-1]
			switch k := slices.IndexFunc(xs, func(knot float64) bool { return knot > x }); {
			case x != x:
				require.True(t, got != got)
				continue
			case k == 0:
				want = ys[0]
			case k > 0:
				want = ys[k-1] + (ys[k]-ys[k-1])*(x-xs[k-1])/(xs[k]-xs[k-1])
			}
			require.InDelta(t, want, got, math.Abs(want)*6.1e-8+1e-12, "%d knots, at %v", knots, x)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"t2m", "hypot(u, kt) ** 3 / 2", "where(not k < c <= f, -m, `a b`)", "curve(u, [0, 1.5], [-1, 1e3])", "(dir + 1) % 360"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := bind(text); err != nil {
			require.Contains(t, []fault.Kind{fault.Invalid, fault.TooLarge}, fault.KindOf(err))
			return
		}
		r := rand.New(rand.NewPCG(3, 3))
		evaluate(t, text, 27, func(string) []float32 { return randomValues(r, 27) })
	})
}

func benchmarked() map[string]string {
	xs := make([]float64, 26)
	for i := range xs {
		xs[i] = float64(i)
	}
	return map[string]string{
		"name": "x", "hypot": "hypot(x, y)", "arithmetic": "(x - 273.15) * 1.8 + y", "where": "where(x > y, x, 0)",
		"curve": curveText("hypot(x, y)", xs, xs), "direction": "wind_direction(x, y)", "exp": "exp(x / 9)",
	}
}

func BenchmarkParseAndBind(b *testing.B) {
	for name, text := range benchmarked() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _, _ = bind(text)
			}
		})
	}
}

func BenchmarkEval(b *testing.B) {
	const n = 4096
	r, inputs, dst := rand.New(rand.NewPCG(4, 4)), [][]float32{make([]float32, n), make([]float32, n)}, make([]float32, n)
	for i := range n {
		inputs[0][i], inputs[1][i] = float32(r.NormFloat64()*8), float32(r.NormFloat64()*8)
	}
	for name, text := range benchmarked() {
		_, bound, err := bind(text)
		require.NoError(b, err)
		simd.Each(func(k simd.Kernel) {
			b.Run(name+"/"+string(k), func(b *testing.B) {
				for b.Loop() {
					bound.Eval(&shared, inputs, dst)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/value")
			})
		})
	}
}

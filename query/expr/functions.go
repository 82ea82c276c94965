package expr

import (
	"maps"
	"math"
	"slices"
	"strings"

	"isotach/internal/small"
	"isotach/query/stats"
)

// kernel computes dst from up to three operands of its length, none of which is dst.
type kernel func(dst, a, b, c []float32)

// function is an operator, or something that is called by name.
type function struct {
	parameters string
	arity      int
	folds      bool // takes further arguments, from left to right
	kernel     kernel
	rule       rule
	exact      func(a, b float64) float64 // for constants; may be nil
	derivative string                     // is its name, if it is one
}

func unary(f func(float64) float64, r rule) *function {
	return &function{parameters: "x", arity: 1, rule: r, exact: func(a, _ float64) float64 { return f(a) }, kernel: func(dst, a, _, _ []float32) {
		for i, v := range a {
			dst[i] = float32(f(float64(v)))
		}
	}}
}

func binary(parameters string, k kernel, r rule) *function {
	return &function{parameters: parameters, arity: 2, kernel: k, rule: r}
}

func (f *function) with(k kernel) *function { f.kernel = k; return f }

func (f *function) exactly(exact func(a, b float64) float64) *function { f.exact = exact; return f }

func (f *function) folding() *function { f.folds = true; return f }

// pairwise makes a kernel of a function of float64. A missing operand wins even where f ignores it.
func pairwise(f func(a, b float64) float64) kernel {
	return func(dst, a, b, _ []float32) {
		for i := range dst {
			dst[i] = unlessMissing(a[i], b[i], float32(f(float64(a[i]), float64(b[i]))))
		}
	}
}

func swapped(k kernel) kernel { return func(dst, a, b, c []float32) { k(dst, b, a, c) } }

var operators = map[string]*function{
	"+":      binary("", add, sumRule).exactly(func(a, b float64) float64 { return a + b }),
	"-":      binary("", subtract, differenceRule).exactly(func(a, b float64) float64 { return a - b }),
	"*":      binary("", multiply, unknownRule).exactly(func(a, b float64) float64 { return a * b }),
	"/":      binary("", divide, quotientRule).exactly(func(a, b float64) float64 { return a / b }),
	"%":      binary("", pairwise(modulo), remainderRule).exactly(modulo),
	"**":     binary("", pairwise(pow), unknownRule).exactly(math.Pow),
	"negate": unary(func(v float64) float64 { return -v }, magnitudeRule).with(negate),
	"<":      binary("", less, comparisonRule),
	"<=":     binary("", lessOrEqual, comparisonRule),
	">":      binary("", swapped(less), comparisonRule),
	">=":     binary("", swapped(lessOrEqual), comparisonRule),
	"==":     binary("", equal, comparisonRule),
	"!=":     binary("", unequal, comparisonRule),
	"and":    binary("", both, flagRule),
	"or":     binary("", either, flagRule),
	"not":    {arity: 1, kernel: not, rule: flagRule},
}

var functions = map[string]*function{
	"abs":     unary(math.Abs, magnitudeRule).with(absolute),
	"floor":   unary(math.Floor, roundingRule),
	"ceil":    unary(math.Ceil, roundingRule),
	"round":   unary(math.RoundToEven, roundingRule),
	"sign":    unary(sign, unknownRule),
	"sqrt":    unary(math.Sqrt, unknownRule).with(squareRoot),
	"exp":     unary(math.Exp, unknownRule),
	"log":     unary(math.Log, unknownRule),
	"log2":    unary(math.Log2, unknownRule),
	"log10":   unary(math.Log10, unknownRule),
	"sin":     unary(math.Sin, ofRadiansRule),
	"cos":     unary(math.Cos, ofRadiansRule),
	"tan":     unary(math.Tan, ofRadiansRule),
	"tanh":    unary(math.Tanh, unknownRule),
	"asin":    unary(math.Asin, givesRule("rad")),
	"acos":    unary(math.Acos, givesRule("rad")),
	"atan":    unary(math.Atan, givesRule("rad")),
	"radians": unary(func(v float64) float64 { return v * (math.Pi / 180) }, givesRule("rad")),
	"degrees": unary(func(v float64) float64 { return v * (180 / math.Pi) }, givesRule("degree")),
	"isnan":   {parameters: "x", arity: 1, kernel: isMissing, rule: flagRule},

	"pow":            binary("x, y", pairwise(pow), unknownRule).exactly(math.Pow),
	"atan2":          binary("y, x", pairwise(math.Atan2), angleRule),
	"hypot":          binary("x, y", hypot, sharedRule),
	"wind_direction": binary("u, v", windDirection, directionRule),
	"min":            binary("x, y, ...", minimum, sharedRule).folding(),
	"max":            binary("x, y, ...", maximum, sharedRule).folding(),

	"relative_humidity":     physical("t, td", relativeHumidity, "%", "K", "K"),
	"dewpoint":              physical("t, rh", dewpoint, "K", "K", "%"),
	"wet_bulb":              physical("t, td, p", wetBulb, "K", "K", "K", "Pa"),
	"potential_temperature": physical("t, p", potentialTemperature, "K", "K", "Pa"),

	Eastward:   derivative(Eastward, "x", 1),
	Northward:  derivative(Northward, "x", 1),
	Vorticity:  derivative(Vorticity, "u, v", 2),
	Divergence: derivative(Divergence, "u, v", 2),

	"where": {parameters: "condition, then, otherwise", arity: 3, kernel: where, rule: choiceRule},
	"clip":  {parameters: "x, least, greatest", arity: 3, kernel: clip, rule: sharedRule},
	"curve": {parameters: "x, [x0, x1, ...], [y0, y1, ...]", arity: 3, rule: unknownRule},
}

func functionNames() string {
	return strings.Join(small.Include(slices.Sorted(maps.Keys(functions)), strings.TrimSuffix(CosZenith, "()"), strings.Compare), ", ")
}

// modulo has the sign of b, as Python's has.
func modulo(a, b float64) float64 {
	remainder := math.Mod(a, b)
	if remainder != 0 && (remainder < 0) != (b < 0) {
		return remainder + b
	}
	return remainder
}

// pow is math.Pow, but quicker where float32 is all the precision that is wanted.
func pow(a, b float64) float64 {
	switch {
	case b == 3:
		return a * a * a
	case a > 0 && a != 1 && b != math.Trunc(b):
		return math.Exp(b * math.Log(a))
	}
	return math.Pow(a, b)
}

func sign(v float64) float64 {
	if v == 0 || v != v {
		return v
	}
	return math.Copysign(1, v)
}

// windDirection is where the wind comes from; 0 in a calm.
func windDirection(dst, u, v, _ []float32) {
	for i := range dst {
		dst[i] = 0
		if u[i] != 0 || v[i] != 0 {
			dst[i] = stats.Bearing(-float64(u[i]), -float64(v[i]))
		}
	}
}

func minimum(dst, a, b, _ []float32) {
	copy(dst, a)
	stats.Minimum(dst, b)
}

func maximum(dst, a, b, _ []float32) {
	copy(dst, a)
	stats.Maximum(dst, b)
}

func clip(dst, x, least, greatest []float32) {
	maximum(dst, x, least, nil)
	stats.Minimum(dst, greatest)
}

package expr

import (
	"math"

	"isotach/query/stats"
)

var nan = float32(math.NaN())

// twins is an operation's vector kernels. They take as many elements as fill their registers.
type twins struct{ avx2, avx512 func(dst, a, b, c []float32) }

// vectorised makes a kernel that leaves to plain Go only what the twins of that name do not take.
func vectorised(name string, plain kernel) kernel {
	vector := vectorTwins[name]
	return func(dst, a, b, c []float32) {
		if done := vector.run(dst, a, b, c); done < len(dst) {
			plain(dst[done:], a[done:len(dst)], b[done:len(dst)], c[done:len(dst)])
		}
	}
}

// each inlines f into a loop.
func each(dst, a, b []float32, f func(a, b float32) float32) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = f(a[i], b[i])
	}
}

func unlessMissing(a, b, result float32) float32 {
	if a != a || b != b {
		return nan
	}
	return result
}

func flag(holds bool) float32 {
	if holds {
		return 1
	}
	return 0
}

func test(dst, a, b []float32, holds func(a, b float32) bool) {
	for i := range dst {
		dst[i] = unlessMissing(a[i], b[i], flag(holds(a[i], b[i])))
	}
}

func multiply(dst, a, b, _ []float32) { stats.Multiply(dst, a, b) }

var (
	add = vectorised("add", func(dst, a, b, _ []float32) {
		each(dst, a, b, func(a, b float32) float32 { return a + b })
	})
	subtract = vectorised("subtract", func(dst, a, b, _ []float32) {
		each(dst, a, b, func(a, b float32) float32 { return a - b })
	})
	divide = vectorised("divide", func(dst, a, b, _ []float32) {
		each(dst, a, b, func(a, b float32) float32 { return a / b })
	})
	// The squares are exact in float64, so fusing them with the sum changes nothing.
	hypot = vectorised("hypot", func(dst, a, b, _ []float32) {
		each(dst, a, b, func(a, b float32) float32 { return float32(math.Sqrt(float64(a)*float64(a) + float64(b)*float64(b))) })
	})
	negate = vectorised("negate", func(dst, a, _, _ []float32) {
		each(dst, a, a, func(a, _ float32) float32 { return -a })
	})
	absolute = vectorised("absolute", func(dst, a, _, _ []float32) {
		each(dst, a, a, func(a, _ float32) float32 { return float32(math.Abs(float64(a))) })
	})
	squareRoot = vectorised("squareRoot", func(dst, a, _, _ []float32) {
		each(dst, a, a, func(a, _ float32) float32 { return float32(math.Sqrt(float64(a))) })
	})
	less = vectorised("less", func(dst, a, b, _ []float32) {
		test(dst, a, b, func(a, b float32) bool { return a < b })
	})
	lessOrEqual = vectorised("lessOrEqual", func(dst, a, b, _ []float32) {
		test(dst, a, b, func(a, b float32) bool { return a <= b })
	})
	equal = vectorised("equal", func(dst, a, b, _ []float32) {
		test(dst, a, b, func(a, b float32) bool { return a == b })
	})
	unequal = vectorised("unequal", func(dst, a, b, _ []float32) {
		test(dst, a, b, func(a, b float32) bool { return a != b })
	})
	both = vectorised("both", func(dst, a, b, _ []float32) {
		test(dst, a, b, func(a, b float32) bool { return a != 0 && b != 0 })
	})
	either = vectorised("either", func(dst, a, b, _ []float32) {
		test(dst, a, b, func(a, b float32) bool { return a != 0 || b != 0 })
	})
	not = vectorised("not", func(dst, a, _, _ []float32) {
		test(dst, a, a, func(a, _ float32) bool { return a == 0 })
	})
	isMissing = vectorised("isMissing", func(dst, a, _, _ []float32) {
		each(dst, a, a, func(a, _ float32) float32 { return flag(a != a) })
	})
	where = vectorised("where", func(dst, condition, then, otherwise []float32) {
		for i, c := range condition {
			chosen := then[i]
			if c == 0 {
				chosen = otherwise[i]
			}
			dst[i] = unlessMissing(c, c, chosen)
		}
	})
	// tidy gives every missing value the same bits, whichever NaN a processor made.
	tidy = vectorised("tidy", func(dst, a, _, _ []float32) {
		each(dst, a, a, func(a, _ float32) float32 { return unlessMissing(a, a, a) })
	})
)

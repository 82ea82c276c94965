package expr

import (
	"fmt"
	"math"
)

// curve is a piecewise linear function that is level beyond its ends.
//
// Piece k holds where k knots lie at or below x, and there y = base + slope*(x - origin), in float64.
// Knots are rounded to float32 like every literal that is compared with data.
type curve struct {
	// The tables are padded to a power of two, the knots with NaN, for a search without branches.
	knots                  []float32
	origins, bases, slopes []float64
	count                  int // of knots
}

func newCurve(xs, ys []float64) (*curve, error) {
	n := len(xs)
	if n != len(ys) || n < 2 {
		return nil, fmt.Errorf("a curve needs as many y as x, and at least 2, but this one has %d x and %d y", n, len(ys))
	}
	size := 16 // what the vector twin reads at a time
	for size <= n {
		size *= 2
	}
	c := &curve{make([]float32, size), make([]float64, size), make([]float64, size), make([]float64, size), n}
	for k := range c.knots {
		c.knots[k] = nan
	}
	c.bases[0] = ys[0] + 0 // adding 0 turns -0 into 0, so that all twins give the same sign
	for k, x := range xs {
		if k > 0 && x < xs[k-1] {
			return nil, fmt.Errorf("a curve's x must ascend, but %v follows %v", x, xs[k-1])
		}
		c.knots[k], c.origins[k+1], c.bases[k+1] = float32(x), float64(float32(x)), ys[k]+0
		if width := c.origins[k+1] - c.origins[k]; k > 0 && width > 0 {
			c.slopes[k] = (ys[k] - ys[k-1]) / width
		}
	}
	return c, nil
}

func (c *curve) kernel(dst, xs, _, _ []float32) {
	for i := c.runVector(dst, xs); i < len(dst); i++ {
		x, piece := xs[i], 0
		for step := len(c.knots) / 2; step > 0; step /= 2 {
			passed := 0
			if c.knots[piece+step-1] <= x {
				passed = 1
			}
			piece += step & -passed
		}
		// x is clamped to the ends, because an infinite x times a slope of zero would give NaN.
		offset := float64(min(max(x, c.knots[0]), c.knots[c.count-1])) - c.origins[piece]
		dst[i] = float32(math.FMA(c.slopes[piece], offset, c.bases[piece]))
	}
}

package stats

import (
	"math"
	"slices"
)

// sumLanes is how many partial sums WeightedSum keeps. It fixes the order of additions.
const sumLanes = 8

func counts(value, weight float32) bool { return value == value && (weight > 0 || weight < 0) }

// WeightedSum returns the sum of value times weight, and that of the weights. It skips cells whose
// value or weight is missing, or whose weight is zero.
func WeightedSum(values, weights []float32) (sum, weight float64) {
	weights = weights[:len(values)]
	if sum, weight, ok := weightedSumVector(values, weights); ok {
		return sum, weight
	}
	var sums, totals [sumLanes]float64
	for i, v := range values {
		if w := weights[i]; counts(v, w) {
			sums[i%sumLanes] += float64(v) * float64(w) // an exact product: fusing changes nothing
			totals[i%sumLanes] += float64(w)
		}
	}
	return addLanes(&sums), addLanes(&totals)
}

func addLanes(l *[sumLanes]float64) float64 {
	return ((l[0] + l[4]) + (l[2] + l[6])) + ((l[1] + l[5]) + (l[3] + l[7]))
}

// Extremes returns the least and the greatest of the values that WeightedSum counts, or NaN if
// there are none.
func Extremes(values, weights []float32) (least, greatest float32) {
	weights = weights[:len(values)]
	low, high, ok := extremeKeysVector(values, weights)
	if !ok {
		low, high = math.MaxInt32, math.MinInt32
		for i, v := range values {
			if counts(v, weights[i]) {
				low, high = min(low, keyOf(v)), max(high, keyOf(v))
			}
		}
	}
	if low > high {
		return nan, nan
	}
	return valueOf(low), valueOf(high)
}

// Combine sets dst to offset plus the sum of each term times its factor, added in order in float64.
// dst may be one of the terms.
func Combine(dst []float32, terms [][]float32, factors []float64, offset float64) {
	factors = factors[:len(terms)]
	for _, term := range terms {
		_ = term[:len(dst)]
	}
	for i := combineVector(dst, terms, factors, offset); i < len(dst); i++ {
		sum := offset
		for k, term := range terms {
			sum += float64(factors[k] * float64(term[:len(dst)][i]))
		}
		dst[i] = float32(sum)
	}
}

// Multiply sets dst to the products of a and b. dst may be a or b.
func Multiply(dst, a, b []float32) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := multiplyVector(dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] * b[i]
	}
}

// Subtract sets dst to a minus b. dst may be a or b.
func Subtract(dst, a, b []float32) { Combine(dst, [][]float32{a, b}, []float64{1, -1}, 0) }

// AnyMissing reports whether some value is missing.
func AnyMissing(values []float32) bool {
	done, found := anyMissingVector(values)
	return found || slices.ContainsFunc(values[done:], IsMissing)
}

// AddScaled adds each value times a factor to its sum.
func AddScaled(sums []float64, values []float32, factor float64) {
	values = values[:len(sums)]
	for i := addScaledVector(sums, values, factor); i < len(sums); i++ {
		sums[i] += float64(factor * float64(values[i]))
	}
}

// AddPresent adds rows of values to their sums, in order, and counts them. It skips those that are missing.
func AddPresent(sums, counts []float64, rows []float32) {
	if len(sums) == 0 {
		return
	}
	m := newMatrix(rows, len(rows)/len(sums), len(sums))
	for i := addPresentVector(sums, counts[:m.cells], m); i < m.cells; i++ {
		for row := range m.members {
			if v := rows[row*m.stride+i]; v == v {
				sums[i], counts[i] = sums[i]+float64(v), counts[i]+1
			}
		}
	}
}

// Bilinear weighs four corners. The conversions keep the compiler from fusing operations.
func Bilinear(weights *[4]float64, a, b, c, d float32) float64 {
	return float64(weights[0]*float64(a)) + float64(weights[1]*float64(b)) + (float64(weights[2]*float64(c)) + float64(weights[3]*float64(d)))
}

// BilinearRows sets dst[row*dstStride] to Bilinear of the four cells from cells[row*stride] on. It reports
// whether any result is NaN.
func BilinearRows(dst []float32, dstStride int, cells []float32, stride, rows int, weights *[4]float64) (missing bool) {
	_, _ = dst[(rows-1)*dstStride], cells[(rows-1)*stride+3]
	row, missing := bilinearRowsVector(dst, dstStride, cells, stride, rows, weights)
	for ; row < rows; row++ {
		v := cells[row*stride:][:4]
		sum := Bilinear(weights, v[0], v[1], v[2], v[3])
		dst[row*dstStride], missing = float32(sum), missing || sum != sum
	}
	return missing
}

// Minimum lowers each element of dst to that of src. The result is missing where either is.
func Minimum(dst, src []float32) {
	src = src[:len(dst)]
	for i := minimumVector(dst, src); i < len(dst); i++ {
		dst[i] = tidyNaN(min(dst[i], src[i]))
	}
}

// Maximum raises each element of dst to that of src. The result is missing where either is.
func Maximum(dst, src []float32) {
	src = src[:len(dst)]
	for i := maximumVector(dst, src); i < len(dst); i++ {
		dst[i] = tidyNaN(max(dst[i], src[i]))
	}
}

// tidyNaN gives every NaN the same bits, which otherwise differ between processors.
func tidyNaN(v float32) float32 {
	if v != v {
		return nan
	}
	return v
}

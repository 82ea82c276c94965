//go:build !purego

package expr

import "isotach/internal/simd"

var vectorTwins = map[string]twins{
	"add":         {addAVX2, addAVX512},
	"subtract":    {subtractAVX2, subtractAVX512},
	"divide":      {divideAVX2, divideAVX512},
	"hypot":       {hypotAVX2, hypotAVX512},
	"negate":      {negateAVX2, negateAVX512},
	"absolute":    {absoluteAVX2, absoluteAVX512},
	"squareRoot":  {squareRootAVX2, squareRootAVX512},
	"less":        {lessAVX2, lessAVX512},
	"lessOrEqual": {lessOrEqualAVX2, lessOrEqualAVX512},
	"equal":       {equalAVX2, equalAVX512},
	"unequal":     {unequalAVX2, unequalAVX512},
	"both":        {bothAVX2, bothAVX512},
	"either":      {eitherAVX2, eitherAVX512},
	"not":         {notAVX2, notAVX512},
	"isMissing":   {isMissingAVX2, isMissingAVX512},
	"where":       {whereAVX2, whereAVX512},
	"tidy":        {tidyAVX2, tidyAVX512},
}

// run computes a prefix of dst, and returns its length.
func (t twins) run(dst, a, b, c []float32) (done int) {
	switch simd.Active {
	case simd.AVX512:
		done = len(dst) &^ 15
		t.avx512(dst[:done], a, b, c)
	case simd.AVX2:
		done = len(dst) &^ 7
		t.avx2(dst[:done], a, b, c)
	}
	return done
}

// longestScan is the most knots for which looking at each, in vectors, beats a binary search.
const longestScan = 128

func (c *curve) runVector(dst, xs []float32) (done int) {
	switch {
	case c.count > longestScan:
	case simd.Active == simd.AVX512:
		done = len(dst) &^ 15
		curveAVX512(dst[:done], xs, c.knots[:c.count], c.origins, c.bases, c.slopes, c.knots[0], c.knots[c.count-1])
	case simd.Active == simd.AVX2:
		done = len(dst) &^ 7
		curveAVX2(dst[:done], xs, c.knots[:c.count], c.origins, c.bases, c.slopes, c.knots[0], c.knots[c.count-1])
	}
	return done
}

package stats

import "math"

// Layer is the air between two neighbouring levels, at some places. Tops and Bottoms hold the vertical coordinate, which
// may rise or fall from one to the other. AtTop and AtBottom hold the values to interpolate.
type Layer struct {
	Tops, Bottoms   []float32
	AtTop, AtBottom []float32
	Logarithmic     bool
}

// IsBetween reports whether x lies from a to b, whichever is the greater.
func IsBetween(a, x, b float32) bool { return a <= x && x <= b || b <= x && x <= a }

// Interpolate fills dst, from index first on, wherever the target lies in the layer. It makes those targets missing to
// mark them as done. blend interpolates between two values; if it is nil, the interpolation is linear.
func (l *Layer) Interpolate(dst, targets []float32, first int, blend func(from, to, part float32) float32) {
	n := len(dst)
	dst, targets = dst[first:], targets[first:n]
	tops, bottoms, atTop, atBottom := l.Tops[first:n], l.Bottoms[first:n], l.AtTop[first:n], l.AtBottom[first:n]
	i := 0
	if blend == nil {
		i = betweenVector(dst, targets, tops, bottoms, atTop, atBottom, l.Logarithmic)
	}
	for ; i < len(dst); i++ {
		x, a, b := targets[i], tops[i], bottoms[i]
		switch {
		case !IsBetween(a, x, b):
			continue
		case x == a:
			dst[i] = atTop[i]
		case x == b:
			dst[i] = atBottom[i]
		case blend != nil:
			dst[i] = blend(atTop[i], atBottom[i], l.partOfWay(a, x, b))
		default:
			dst[i] = atTop[i] + float32(l.partOfWay(a, x, b)*(atBottom[i]-atTop[i]))
		}
		dst[i], targets[i] = tidyNaN(dst[i]), nan
	}
}

func (l *Layer) partOfWay(a, x, b float32) float32 {
	if l.Logarithmic {
		return LogRatio(x, a) / LogRatio(b, a)
	}
	return (x - a) / (b - a)
}

// LogRatio returns log(a/b) of positive numbers, to within a few units in the last place. It doubles or halves b
// until that is near a, where five terms of a series are enough.
func LogRatio(a, b float32) float32 {
	if !(a > 0 && b > 0) {
		return nan
	}
	const exponent, half = 0xff800000, 1 << 22
	octaves := (math.Float32bits(a) - math.Float32bits(b) + half) & exponent
	b = math.Float32frombits(math.Float32bits(b) + octaves)
	z := (a - b) / (a + b)
	square := z * z
	series := 2 + float32(square*(2.0/3+float32(square*(2.0/5+float32(square*(2.0/7+float32(square*(2.0/9))))))))
	return float32(z*series) + float32(float32(int32(octaves))*(math.Ln2/(1<<23)))
}

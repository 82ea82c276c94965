// Package decimal writes numbers as text, quickly, and works with them as they are written.
package decimal

import (
	"math"
	"strconv"
)

// A float32 times a power of ten up to 10^12 is exact in a float64, since 5^12 fits the 29 bits to spare.
var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12}

// mostFractionBits is the finest step, 2^-39, that twelve decimals tell apart.
const mostFractionBits = 39

// AppendFloat32 appends the shortest text that reads back as a finite value. It has an exponent only
// if the value is very large or very small.
func AppendFloat32(dst []byte, value float32) []byte {
	bits := math.Float32bits(value)
	fractionBits, size := 150-int(bits>>23&0xff), math.Abs(float64(value))
	switch {
	case bits == 0:
		return append(dst, '0')
	case size != 0 && (size < 1e-5 || size >= 1e15):
		return strconv.AppendFloat(dst, float64(value), 'e', -1, 32)
	case fractionBits < 1 || fractionBits > mostFractionBits || bits<<9 == 0: // below a power of two, the step halves
		return strconv.AppendFloat(dst, float64(value), 'f', -1, 32)
	}
	// Within half a step of the value lies at most one number with this many decimals, and at least one with one more.
	decimals := fractionBits * 1233 >> 12 // times log10(2)
	halfStep := math.Float64frombits(uint64(1022-fractionBits) << 52)
	scaled := size * powersOfTen[decimals]
	nearest := math.RoundToEven(scaled)
	if math.Abs(nearest-scaled) >= halfStep*powersOfTen[decimals] {
		decimals++
		nearest = math.RoundToEven(scaled * 10)
	}
	digits := uint32(nearest)
	for ; decimals > 0 && digits%10 == 0; decimals-- {
		digits /= 10
	}
	if value < 0 {
		dst = append(dst, '-')
	}
	var text [16]byte
	at := len(text)
	for place := -decimals; place <= 0 || digits > 0; place++ {
		if place == 0 && decimals > 0 {
			at--
			text[at] = '.'
		}
		at--
		text[at], digits = '0'+byte(digits%10), digits/10
	}
	return append(dst, text[at:]...)
}

package decimal

import (
	"math"
	"strconv"
)

// Widen gives the number that a float32 prints as: 0.05, not 0.05000000074505806.
func Widen(value float32) float64 {
	if whole := float64(value); whole == math.Trunc(whole) && math.Abs(whole) < 1<<24 {
		return whole
	}
	var text [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(text[:0], float64(value), 'g', -1, 32)), 64)
	return wide
}

// Shift multiplies by a power of ten in decimal, so that 70 Pa are the 0.7 hPa that users type.
func Shift(value float64, exponent int) float64 {
	shifted, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'f', -1, 64)+"e"+strconv.Itoa(exponent), 64)
	return shifted
}

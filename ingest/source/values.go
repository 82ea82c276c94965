package source

import (
	"math"
	"slices"

	"isotach/tiling"
)

// MaskMissing turns the codes of --missing into NaN. Packing rounds a code like any other value, so 9999 may come back as
// 9998.98. A field's least or greatest value therefore also counts as a code if it is within that rounding of one.
func (s Settings) MaskMissing(values []float32, hint tiling.Hint) {
	if len(s.Missing) == 0 {
		return
	}
	least, greatest := float32(math.Inf(1)), float32(math.Inf(-1))
	for _, value := range values {
		if value == value {
			least, greatest = min(least, value), max(greatest, value)
		}
	}
	step := math.Abs(hint.Scale)
	if hint.Known {
		step = math.Ldexp(math.Pow10(-hint.DecimalScale), hint.BinaryScale)
	}
	var codes []float32
	for _, code := range s.Missing {
		// GRIB 1 keeps its least value in as few as 21 bits.
		rounding := math.Abs(code) * 1e-6
		codes = append(codes, float32(code))
		if math.Abs(float64(least)-code) <= rounding {
			codes = append(codes, least)
		} else if least < greatest && math.Abs(float64(greatest)-code) <= step/2+rounding {
			codes = append(codes, greatest)
		}
	}
	for i, value := range values {
		if slices.Contains(codes, value) {
			values[i] = float32(math.NaN())
		}
	}
}

package tiling

import (
	"iter"
	"math"
)

// Hint tells Encode how the source packed a field. It saves time and never changes a value: with
// the zero Hint, or a wrong one, Encode finds the integers from the values, if there are any.
type Hint struct {
	// Known says that values are (Reference + code * 2^BinaryScale) * 10^-DecimalScale, as in GRIB.
	Known                     bool
	Reference                 float64
	BinaryScale, DecimalScale int

	// A Scale other than zero says that values are code * Scale + Offset, in float32 or in float64,
	// as with NetCDF's scale_factor and add_offset.
	Scale, Offset float64

	coding Coding
}

// maxDecimalScale is past the range of float64.
const maxDecimalScale = 400

// codings yields the codings that the hint stands for, the faster to decode first.
func (h Hint) codings() iter.Seq[Coding] {
	return func(yield func(Coding) bool) {
		var all []Coding
		if h.coding.form > formConstant {
			all = append(all, h.coding)
		}
		if h.Known && h.DecimalScale > -maxDecimalScale && h.DecimalScale < maxDecimalScale {
			step, factor := math.Ldexp(1, h.BinaryScale), decimalFactor(h.DecimalScale)
			if h.DecimalScale <= 0 {
				all = append(all, newCoding(formSingle, 0, step*factor, h.Reference*factor))
			}
			// Scaling by a power of two is exact, so this rounds just as GRIB's formula does.
			// Codes are signed, so those of 32 bits need another base.
			base := h.Reference / step
			all = append(all, newCoding(formDouble, base, step*factor, 0), newCoding(formDouble, base+1<<31, step*factor, 0))
		}
		if h.Scale != 0 {
			all = append(all, newCoding(formSingle, 0, h.Scale, h.Offset), newCoding(formDouble, 0, h.Scale, h.Offset))
		}
		for _, c := range all {
			if c.isSound() && !yield(c) {
				return
			}
		}
	}
}

// decimalFactor returns 10^-scale as ecCodes computes it, a digit at a time.
func decimalFactor(scale int) float64 {
	factor := 1.0
	for range scale {
		factor /= 10
	}
	for range -scale {
		factor *= 10
	}
	return factor
}

// isSound reports whether the parameters are finite, so that no code gives NaN.
func (c *Coding) isSound() bool {
	sum := c.base + c.scale + c.offset
	return c.form == formFloat || c.scale != 0 && !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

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

// candidates yields codings to try on values that are not all alike. The last one fits any field.
func candidates(values []float32, hint Hint) iter.Seq[Coding] {
	return func(yield func(Coding) bool) {
		if hint.Known {
			step := math.Ldexp(1, hint.BinaryScale)
			if !yield(Coding{form: formDouble, base: hint.Reference / step, scale: step * math.Pow10(-hint.DecimalScale)}) {
				return
			}
		}
		yield(Coding{form: formFloat})
	}
}

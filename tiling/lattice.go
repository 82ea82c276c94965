package tiling

import (
	"iter"
	"math"
	"math/bits"
	"slices"
)

// witnesses are a sample of a field's finite values, including its least and greatest. A candidate coding must reproduce
// them all. The methods that fit codings need them sorted.
//
// Products are converted before they are added, so that no machine fuses the two and finds another coding.
type witnesses []float32

// sorted sorts in place and drops repeats. -0 comes before 0.
func (w witnesses) sorted() witnesses {
	keys := make([]int32, len(w))
	ordered := newCoding(formFloat, 0, 0, 0)
	for i, value := range w {
		keys[i] = ordered.code(value, 0)
	}
	w = w[:0]
	for _, key := range slices.Compact(radixSorted(keys)) {
		w = append(w, ordered.value(key))
	}
	return w
}

// radixSorted destroys keys. Sorting them by comparison would be half of the work of encoding a small field.
func radixSorted(keys []int32) []int32 {
	least, varying := slices.Min(keys), uint32(0)
	for _, key := range keys {
		varying |= uint32(key - least)
	}
	spare := make([]int32, len(keys))
	for shift := bits.TrailingZeros32(varying); varying>>shift != 0; shift += 8 {
		var starts [256]int32
		for _, key := range keys {
			starts[uint8(uint32(key-least)>>shift)]++
		}
		var sum int32
		for digit, count := range starts {
			starts[digit], sum = sum, sum+count
		}
		for _, key := range keys {
			start := &starts[uint8(uint32(key-least)>>shift)]
			spare[*start] = key
			*start++
		}
		keys, spare = spare, keys
	}
	return keys
}

// fit returns a coding that gives back every witness.
func (w witnesses) fit(hint Hint) (Coding, bool) {
	for _, proposals := range []iter.Seq[Coding]{hint.codings(), w.lattices(1), w.decimals(), w.lattices(maxDivisor)} {
		for c := range proposals {
			if !w.fits(&c) {
				continue
			}
			if reduced := w.reduce(c); w.fits(&reduced) {
				return reduced, true
			}
			return c, true
		}
	}
	return Coding{}, false
}

func (w witnesses) fits(c *Coding) bool {
	return c.isSound() && !slices.ContainsFunc(w, func(value float32) bool { return !c.givesBack(value) })
}

// reduce makes the codes start at zero, and divides them by their common divisor.
func (w witnesses) reduce(c Coding) Coding {
	if c.form != formSingle && c.form != formDouble {
		return c
	}
	inverse := 1 / c.scale
	least, divisor := int64(min(c.code(w[0], inverse), c.code(w[len(w)-1], inverse))), int64(0)
	for i := 0; i < len(w) && divisor != 1; i++ {
		divisor = gcd(divisor, int64(c.code(w[i], inverse))-least)
	}
	by := float64(max(divisor, 1))
	return newCoding(c.form, (c.base+float64(least))/by, c.scale*by, c.offset)
}

// spacing returns the distance between the float32s around a value.
func spacing(value float32) float64 {
	value = max(value, -value)
	return float64(value) - float64(math.Nextafter32(value, -1))
}

// finestStep returns the step below which codes take no less room than the floats themselves.
func (w witnesses) finestStep() float64 {
	return max(1.5*spacing(w[len(w)/2]), (float64(w[len(w)-1])-float64(w[0]))/math.MaxInt32)
}

// decimals yields codings for numbers that were written with ever more decimal places.
func (w witnesses) decimals() iter.Seq[Coding] {
	const mostPlaces = 12
	return func(yield func(Coding) bool) {
		for places := 0; places <= mostPlaces && math.Pow10(-places) > w.finestStep(); places++ {
			step := math.Pow10(-places)
			if !yield(newCoding(formDouble, 0, step, 0)) || !yield(newCoding(formSigned, 0, step, 0)) {
				return
			}
		}
	}
}

// maxDivisor is the most steps that the closest witnesses may lie apart, if a lattice is to be found.
const maxDivisor = 64

// lattices yields codings for values of the form origin + n*step. It tries as the step the smallest gap between two
// witnesses, divided by 1 to divisors.
func (w witnesses) lattices(divisors int) iter.Seq[Coding] {
	return func(yield func(Coding) bool) {
		if len(w) == 1 {
			yield(newCoding(formSingle, 0, 1, float64(w[0])))
			return
		}
		gaps := make([]float64, len(w)-1)
		for i := range gaps {
			gaps[i] = float64(w[i+1]) - float64(w[i])
		}
		if slices.Min(gaps) <= w.finestStep()/2 {
			return // as for most true floats, which this spares the sorting
		}
		slices.Sort(gaps)
		for divisor := 1; divisor <= divisors && gaps[0]/float64(divisor) > w.finestStep()/2; divisor++ {
			l, found := w.lattice(gaps, divisor)
			if !found {
				continue
			}
			for _, propose := range []func() Coding{l.binary, l.double, l.single} {
				if !yield(propose()) {
					return
				}
			}
			return
		}
	}
}

// A lattice gives each witness a whole index n, such that its value is about origin + n*step. The witness nearest to zero
// has index 0, since its value is the most precise.
type lattice struct {
	w       witnesses
	indexes []float64
	step    float64
}

// lattice finds the lattice on which the least of the ascending gaps is divisor steps, if there is one.
func (w witnesses) lattice(gaps []float64, divisor int) (lattice, bool) {
	// Small gaps are easy to count, and make the step precise enough for counting larger ones.
	length, steps := gaps[0], float64(divisor)
	for _, gap := range gaps[1:] {
		length, steps = length+gap, steps+math.Round(gap*steps/length)
	}
	l := lattice{w: w, indexes: make([]float64, len(w)), step: length / steps}
	// Arithmetic in float32 may have rounded each value twice, once at a larger magnitude.
	tolerance := 4 * spacing(max(-w[0], w[len(w)-1]))
	nearest := 0
	for i, value := range w {
		distance := float64(value) - float64(w[0])
		l.indexes[i] = math.Round(distance / l.step)
		if math.Abs(distance-float64(l.indexes[i]*l.step)) > tolerance {
			return l, false
		}
		if max(value, -value) < max(w[nearest], -w[nearest]) {
			nearest = i
		}
	}
	zero := l.indexes[nearest]
	for i := range l.indexes {
		l.indexes[i] -= zero
	}
	return l, l.step > w.finestStep()
}

// binary proposes GRIB's packing without a decimal scale, where the least value is the reference.
func (l lattice) binary() Coding {
	_, exponent := math.Frexp(l.step * math.Sqrt2)
	if step := math.Ldexp(1, exponent-1); math.Abs(step/l.step-1) < 0.01 {
		return newCoding(formSingle, 0, step, float64(l.w[0]))
	}
	return Coding{}
}

// double proposes a float64 coding, origin + n*step. Each witness allows an interval of values that round to it as float32.
// Of the steps and origins that meet all those intervals, it takes the middle ones.
func (l lattice) double() Coding {
	lower, upper := make([]float64, len(l.w)), make([]float64, len(l.w))
	for i, value := range l.w {
		lower[i] = (float64(value) + float64(math.Nextafter32(value, -math.MaxFloat32))) / 2
		upper[i] = (float64(value) + float64(math.Nextafter32(value, math.MaxFloat32))) / 2
	}
	// try returns the middle origin for a step, and whether the step is too small (<0) or too large (>0).
	try := func(step float64) (origin, excess float64) {
		from, to := math.Inf(-1), math.Inf(1)
		var fromIndex, toIndex float64
		for i, index := range l.indexes {
			rise := float64(index * step)
			if lower[i]-rise > from {
				from, fromIndex = lower[i]-rise, index
			}
			if upper[i]-rise < to {
				to, toIndex = upper[i]-rise, index
			}
		}
		if from > to {
			excess = toIndex - fromIndex
		}
		return (from + to) / 2, excess
	}
	last := len(l.w) - 1
	span := l.indexes[last] - l.indexes[0]
	bisect := func(isAbove func(excess float64) bool) float64 {
		from, to := (lower[last]-upper[0])/span, (upper[last]-lower[0])/span
		for range 32 {
			if _, excess := try((from + to) / 2); isAbove(excess) {
				to = (from + to) / 2
			} else {
				from = (from + to) / 2
			}
		}
		return (from + to) / 2
	}
	step := (bisect(func(excess float64) bool { return excess >= 0 }) + bisect(func(excess float64) bool { return excess > 0 })) / 2
	origin, _ := try(step)
	return newCoding(formDouble, l.indexes[0], step, origin)
}

// single proposes NetCDF's packing of 16-bit integers, unpacked in float32. The product's rounding
// depends on which index was the integer 0, so it tries every one that is possible.
func (l lattice) single() Coding {
	const worthwhile = 64 // witnesses; this takes milliseconds, and fewer values take little room anyway
	first, last := l.indexes[0], l.indexes[len(l.indexes)-1]
	if len(l.w) < worthwhile || last-first > math.MaxUint16 {
		return Coding{}
	}
	origin, step := l.regression()
	// The product and the sum each round by half a spacing, and the line is a little off. True floats lie further out.
	tolerance := 0.875 * (spacing(max(-l.w[0], l.w[len(l.w)-1])) + spacing(float32(step*math.MaxUint16)))
	for i, index := range l.indexes {
		if math.Abs(origin+float64(index*step)-float64(l.w[i])) > tolerance {
			return Coding{}
		}
	}
	for _, scale := range neighbours(float32(step)) {
		for zero := last - math.MaxUint16; zero <= first-math.MinInt16; zero++ {
			for _, offset := range neighbours(float32(origin + float64(zero*step))) {
				if l.unpacksInSingle(zero, scale, offset) {
					return newCoding(formSingle, first-zero, float64(scale), float64(offset))
				}
			}
		}
	}
	return Coding{}
}

func (l lattice) unpacksInSingle(zero float64, scale, offset float32) bool {
	for i, index := range l.indexes {
		if float32(float32(index-zero)*scale)+offset != l.w[i] {
			return false
		}
	}
	return true
}

func neighbours(x float32) [3]float32 {
	b := math.Float32bits(x)
	return [3]float32{x, math.Float32frombits(b + 1), math.Float32frombits(b - 1)}
}

// regression returns the line of least squares.
func (l lattice) regression() (origin, step float64) {
	var meanIndex, meanValue, covariance, variance float64
	for i, index := range l.indexes {
		meanIndex += index / float64(len(l.w))
		meanValue += float64(l.w[i]) / float64(len(l.w))
	}
	for i, index := range l.indexes {
		covariance += float64((index - meanIndex) * (float64(l.w[i]) - meanValue))
		variance += float64((index - meanIndex) * (index - meanIndex))
	}
	step = covariance / variance
	return meanValue - float64(meanIndex*step), step
}

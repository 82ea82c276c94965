package tiling

import (
	"bytes"
	"iter"
	"math"
	"math/bits"
	"slices"

	"isotach/internal/small"
)

const (
	// witnessBatch is the most values that one round of the search adds to its witnesses.
	witnessBatch = 4096
	// searchRounds is ample, since after each round only a small fraction of the misfitting values still misfit.
	searchRounds = 12
)

// candidates yields codings to try on values that are not all alike. The last fits any field.
func (e *encoder) candidates(values []float32, hint Hint) iter.Seq[Coding] {
	return func(yield func(Coding) bool) {
		for c := range hint.codings() {
			if usesEveryCode(&c, values) && !yield(c) {
				return
			}
		}
		if c, found := e.search(values, hint); found && !yield(c) {
			return
		}
		for c := range hint.codings() {
			if !yield(c) {
				return
			}
		}
		yield(floatCoding(values))
	}
}

// sample yields about count values that are not missing, or fewer, from all over a field.
func sample(values []float32, count int) iter.Seq[float32] {
	return func(yield func(float32) bool) {
		for i := range min(count, len(values)) {
			if len(values) > count {
				// Stepping by the golden ratio avoids sampling in phase with the grid's rows.
				scaled, _ := bits.Mul64(uint64(i)*0x9e3779b97f4a7c15, uint64(len(values)))
				i = int(scaled)
			}
			if !isMissing(values[i]) && !yield(values[i]) {
				return
			}
		}
	}
}

// usesEveryCode reports whether a sample of the field shows that its codes cannot be made smaller: they have no common
// divisor, and none is negative.
func usesEveryCode(c *Coding, values []float32) bool {
	const enough = 16
	var first, divisor int64
	seen := 0
	for value := range sample(values, witnessBatch) {
		code := c.code(value, 1/c.scale)
		if code < 0 || !c.givesBack(value) {
			return false
		}
		if seen++; seen == 1 {
			first = int64(code)
		}
		if divisor = gcd(divisor, int64(code)-first); divisor == 1 && seen >= enough {
			break
		}
	}
	return divisor == 1
}

func (c *Coding) givesBack(value float32) bool {
	return math.Float32bits(c.value(c.code(value, 1/c.scale))) == math.Float32bits(value)
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// search looks for a coding that fits some witnesses, adds the values that it misses to those, and
// tries again until it misses none.
func (e *encoder) search(values []float32, hint Hint) (Coding, bool) {
	least, greatest := e.valueRange(values)
	if math.IsInf(float64(least), 0) || math.IsInf(float64(greatest), 0) {
		return Coding{}, false
	}
	some := func(count int) witnesses {
		return slices.AppendSeq(append(make(witnesses, 0, 2+count), least, greatest), sample(values, count))
	}
	if hint == (Hint{}) {
		// Binary packing is the commonest, and far fewer witnesses find it, which counts for a small field.
		w := some(witnessBatch / 8).sorted()
		for c := range w.lattices(1) {
			if w.fits(&c) && len(e.appendMisfits(nil, &c, values)) == 0 {
				return c, true
			}
			break
		}
	}
	w := some(witnessBatch)
	for range searchRounds {
		w = w.sorted()
		c, found := w.fit(hint)
		if !found {
			break
		}
		known := len(w)
		if w = e.appendMisfits(w, &c, values); len(w) == known {
			return c, true
		}
	}
	return Coding{}, false
}

// valueRange returns the least and greatest value, of which at least one must be present. It compares order-preserving
// integer codes, since there are vector kernels for those.
func (e *encoder) valueRange(values []float32) (least, greatest float32) {
	ordered := newCoding(formFloat, 0, 0, 0)
	from, to := int32(math.MaxInt32), int32(math.MinInt32)
	for part := range slices.Chunk(values, len(e.given)) {
		low, high := extremes(e.codes[:], e.quantizePart(part, &ordered))
		from, to = min(from, low), max(to, high)
	}
	return ordered.value(from), ordered.value(to)
}

// quantizePart fills e.codes and e.given from up to a block's worth of values, and returns which are valid.
func (e *encoder) quantizePart(part []float32, c *Coding) (valid []uint32) {
	if len(part) < len(e.given) {
		small.Fill(e.given[copy(e.given[:], part):], missing())
		part = e.given[:]
	}
	valid = e.block.valid[:BlockSize]
	quantize(e.codes[:], e.given[:], valid, part, Lanes, c)
	return valid
}

// appendMisfits appends some of the values that the coding does not give back, a few from each
// part of the field.
func (e *encoder) appendMisfits(w witnesses, c *Coding, values []float32) witnesses {
	quota := small.CeilDiv(witnessBatch, small.CeilDiv(len(values), len(e.given)))
	for part := range slices.Chunk(values, len(e.given)) {
		valid := e.quantizePart(part, c)
		wideValues(e.decoded[:], Lanes, e.codes[:], only(c))
		blank(e.decoded[:], Lanes, valid)
		if bytes.Equal(small.Bytes(e.given[:]), small.Bytes(e.decoded[:])) {
			continue
		}
		limit := len(w) + quota
		for i := 0; i < len(e.given) && len(w) < limit; i++ {
			if math.Float32bits(e.given[i]) != math.Float32bits(e.decoded[i]) {
				w = append(w, e.given[i])
			}
		}
	}
	return w
}

// floatCoding returns the coding that keeps every bit, but for the zeros that all values end in.
func floatCoding(values []float32) Coding {
	union := uint32(1 << 31)
	for _, value := range values {
		if !isMissing(value) {
			union |= math.Float32bits(value)
		}
		if union&1 != 0 {
			break
		}
	}
	return newCoding(formFloat, float64(bits.TrailingZeros32(union)), 0, 0)
}

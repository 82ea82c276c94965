package parquetfile

import (
	"math"
	"math/bits"
	"slices"
)

// floatDictionary numbers the distinct values of a column. Packed weather data has few of them.
type floatDictionary struct {
	entries []float32
	indexes []int32 // of each row; undefined for a null
	// slots is a hash table with open addressing.
	slots []slot
}

type slot struct {
	bits   uint32
	number int32 // the index plus one; zero in a free slot
}

// build reports whether there are values, and few enough distinct ones for a dictionary to pay.
func (d *floatDictionary) build(pages [][]float32, rows int) bool {
	const maxEntries = 1 << 18
	limit := min(maxEntries, rows/4)
	d.entries, d.indexes = d.entries[:0], slices.Grow(d.indexes[:0], rows)[:rows]
	d.rehash(min(1<<15, 4*limit))
	for i, page := range pages {
		for indexes := d.indexes[i*pageRows:]; len(page) > 0; {
			done := d.number(page, indexes)
			if len(d.entries) > limit {
				return false
			}
			if page, indexes = page[done:], indexes[done:]; len(page) > 0 {
				d.rehash(2 * len(d.slots))
			}
		}
	}
	return len(d.entries) > 0
}

func (d *floatDictionary) rehash(atLeast int) {
	size := 1 << bits.Len(uint(max(atLeast, 64)-1))
	d.slots = slices.Grow(d.slots[:0], size)[:size]
	clear(d.slots)
	for i, entry := range d.entries {
		*find(d.slots, math.Float32bits(entry)) = slot{math.Float32bits(entry), int32(i + 1)}
	}
}

// find returns the slot that has a value, or else the free one where it belongs.
func find(slots []slot, value uint32) *slot {
	// Fibonacci hashing spreads evenly spaced values, which these are, almost without collisions.
	for at := int(uint64(value*0x9e3779b1) * uint64(len(slots)) >> 32); ; at = (at + 1) & (len(slots) - 1) {
		if s := &slots[at]; s.bits == value || s.number == 0 {
			return s
		}
	}
}

// number sets the indexes of values, and returns how many it did before the table grew crowded.
func (d *floatDictionary) number(values []float32, indexes []int32) int {
	slots := d.slots
	indexes = indexes[:len(values)]
	for i, value := range values {
		s := find(slots, math.Float32bits(value))
		if s.number == 0 && !isNaN(value) {
			if len(d.entries) >= len(slots)/4 {
				return i
			}
			d.entries = append(d.entries, value)
			*s = slot{math.Float32bits(value), int32(len(d.entries))}
		}
		indexes[i] = s.number - 1
	}
	return len(values)
}

package parquetfile

import (
	"hash/maphash"
	"math/bits"
)

var seed = maphash.MakeSeed()

// lookup is an open hash table of the entries of a dictionary. On a projected grid nearly every position is
// new, and a map then takes more time and memory. A slot has an entry's number plus one in its low bits,
// and part of its hash in the rest, which spares looking at most entries that differ.
type lookup[T comparable] []uint32

func newLookup[T comparable](dictionary []T) lookup[T] {
	l := make(lookup[T], 4<<bits.Len(uint(len(dictionary))))
	for i, value := range dictionary {
		l.findOrAdd(dictionary[:i], value)
	}
	return l
}

func (l lookup[T]) isFull(dictionary []T) bool { return 2*len(dictionary) >= len(l) }

// findOrAdd returns the number of a value's entry. If it has none, the caller must append it to the dictionary.
func (l lookup[T]) findOrAdd(dictionary []T, value T) int {
	hash, mask := maphash.Comparable(seed, value), uint32(len(l)-1)
	tag := uint32(hash>>32) &^ mask
	for at := uint32(hash); ; at++ {
		slot := &l[at&mask]
		if *slot == 0 {
			*slot = tag | uint32(len(dictionary)+1)
			return len(dictionary)
		}
		if entry := int(*slot&mask) - 1; *slot&^mask == tag && dictionary[entry] == value {
			return entry
		}
	}
}

package parquetfile

import (
	"hash/maphash"
	"math/bits"
)

var seed = maphash.MakeSeed()

// maxLookupEntries keeps a lookup in the processor's cache. On a projected grid nearly every position is new, and
// looking for each among all the others would take most of an export. A later value may be in a dictionary twice,
// which Parquet allows.
const maxLookupEntries = 1 << 15

// lookup is an open hash table of the first entries of a dictionary. A slot has an entry's number plus one in its low
// bits, and part of its hash in the rest, which spares looking at most entries that differ.
type lookup[T comparable] []uint32

// findOrAdd returns the number of a value's entry. If it finds none, the caller must append it to the dictionary.
func (l *lookup[T]) findOrAdd(dictionary []T, value T) int {
	if len(dictionary) < maxLookupEntries && 2*len(dictionary) >= len(*l) {
		*l = make(lookup[T], 4<<bits.Len(uint(len(dictionary))))
		for i, known := range dictionary {
			l.findOrAdd(dictionary[:i], known)
		}
	}
	slots := *l
	hash, mask := maphash.Comparable(seed, value), uint32(len(slots)-1)
	tag := uint32(hash>>32) &^ mask
	for at := uint32(hash); ; at++ {
		slot := &slots[at&mask]
		if *slot == 0 {
			if len(dictionary) < maxLookupEntries {
				*slot = tag | uint32(len(dictionary)+1)
			}
			return len(dictionary)
		}
		if entry := int(*slot&mask) - 1; *slot&^mask == tag && dictionary[entry] == value {
			return entry
		}
	}
}

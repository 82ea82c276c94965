package objectfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"isotach/store"
)

// searchBytes is how much of a file is searched for trailers at a time.
const searchBytes = 512 << 10

// Salvage finds a file's tiles without trusting its index. It reads the whole file.
func Salvage(file io.ReaderAt, id store.ObjectID, size int64) ([]Place, error) {
	places, err := findTrailers(file, id, size)
	if err != nil {
		return nil, err
	}
	listed, _, err := ReadIndex(file, id, size)
	if listed == nil && places == nil && err == nil {
		return findPlainIndex(file, size)
	}
	for index, p := range listed {
		if p != (Place{}) {
			places = WithPlace(places, int64(index), p)
		}
	}
	return places, err
}

func findTrailers(file io.ReaderAt, id store.ObjectID, size int64) (places []Place, err error) {
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), searchBytes)
	for start := int64(0); ; {
		window, err := in.Peek(searchBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		positions := len(window) - TrailerBytes + 1
		if positions <= 0 {
			return places, nil
		}
		for i := range positions {
			index, length := int64(binary.LittleEndian.Uint32(window[i:])), binary.LittleEndian.Uint32(window[i+4:])
			p := Place{start + int64(i) - int64(length), length}
			if length > 0 && p.Offset >= 0 && index < size && binary.LittleEndian.Uint32(window[i+8:]) == p.checksum(id, index) {
				places = WithPlace(places, index, p)
			}
		}
		_, _ = in.Discard(positions) // they are in the buffer
		start += int64(positions)
	}
}

// ReadIndex returns the sound entries of a file's index, and whether those are all. Without a footer there are none.
func ReadIndex(file io.ReaderAt, id store.ObjectID, size int64) (places []Place, whole bool, err error) {
	if size < FooterBytes {
		return nil, false, nil
	}
	found := make([]byte, FooterBytes)
	if _, err := file.ReadAt(found, size-FooterBytes); err != nil {
		return nil, false, err
	}
	at, whole := ParseFooter(id, found, size)
	entries := make([]byte, at.Tiles*at.EntryBytes)
	if _, err := file.ReadAt(entries, at.Offset); err != nil || !whole {
		return nil, false, err
	}
	places = make([]Place, at.Tiles)
	for index := range at.Tiles {
		if p, sound := ParseEntry(id, index, entries[index*at.EntryBytes:][:at.EntryBytes]); sound {
			places[index] = p
		} else {
			whole = false
		}
	}
	return places, whole, nil
}

// findPlainIndex reads the index of a file of format 1 whose footer is damaged. Such a file has nothing between its
// tiles, so the index starts where the sizes of its entries, read from the last one, add up to the offset.
func findPlainIndex(file io.ReaderAt, size int64) (places []Place, err error) {
	var entry [plainEntryBytes]byte
	for at, sum := size-FooterBytes-plainEntryBytes, int64(0); at > 0; at -= plainEntryBytes {
		if _, err := file.ReadAt(entry[:], at); err != nil {
			return nil, err
		}
		p, sound := ParseEntry(store.ObjectID{}, 0, entry[:])
		if places, sum = append(places, p), sum+int64(p.Size); !sound || p.Size == 0 || p.End() > at || sum > at {
			break
		} else if sum == at {
			slices.Reverse(places)
			return places, nil
		}
	}
	return nil, nil
}

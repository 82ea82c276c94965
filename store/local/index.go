package local

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/zeebo/xxh3"

	"isotach/store"
)

// An object file is its tiles in any order, each followed by a trailer; then an index with an entry for each
// tile; then a footer. A trailer and an entry both say where a tile is, so either can be lost.
const (
	trailerBytes = 4 + 4 + 4
	entryBytes   = 8 + 4 + 4
	footerBytes  = 8 + 4
	// Files of format 1 have no trailers, and their entries no checksum.
	plainEntryBytes = 8 + 4
)

// place is where a file has a tile. The zero value stands for a tile that is lost.
type place struct {
	offset int64
	size   uint32
}

func (p place) end() int64 { return p.offset + int64(p.size) }

// checksum ties a place to its tile.
func (p place) checksum(id store.ObjectID, index int64) uint32 {
	var covered [40]byte
	for i, word := range [...]uint64{id.Write, id.Serial, uint64(index), uint64(p.offset), uint64(p.size)} {
		binary.LittleEndian.PutUint64(covered[8*i:], word)
	}
	return uint32(xxh3.Hash(covered[:]))
}

func (p place) trailer(id store.ObjectID, index int64) (trailer [trailerBytes]byte) {
	binary.LittleEndian.PutUint32(trailer[0:], uint32(index))
	binary.LittleEndian.PutUint32(trailer[4:], p.size)
	binary.LittleEndian.PutUint32(trailer[8:], p.checksum(id, index))
	return trailer
}

// parseEntry reads an entry of either size, and reports whether it is sound as far as it can tell.
func parseEntry(id store.ObjectID, index int64, entry []byte) (p place, sound bool) {
	p = place{int64(binary.LittleEndian.Uint64(entry)), binary.LittleEndian.Uint32(entry[8:])}
	return p, p.offset >= 0 && (len(entry) == plainEntryBytes || binary.LittleEndian.Uint32(entry[12:]) == p.checksum(id, index))
}

// indexAndFooter returns the end of a file whose tiles end at an offset.
func indexAndFooter(id store.ObjectID, places []place, offset int64) []byte {
	end := make([]byte, 0, len(places)*entryBytes+footerBytes)
	for index, p := range places {
		end = binary.LittleEndian.AppendUint64(end, uint64(p.offset))
		end = binary.LittleEndian.AppendUint32(end, p.size)
		end = binary.LittleEndian.AppendUint32(end, p.checksum(id, int64(index)))
	}
	return append(end, footer(id, int64(len(places)), offset)...)
}

// footer also covers the file's id and size, so that a file that was cut or misnamed does not pass.
func footer(id store.ObjectID, tiles, indexOffset int64) []byte {
	covered := make([]byte, 0, 36)
	for _, word := range []uint64{id.Write, id.Serial, uint64(indexOffset), uint64(tiles)} {
		covered = binary.LittleEndian.AppendUint64(covered, word)
	}
	return binary.LittleEndian.AppendUint32(covered, crc32.ChecksumIEEE(covered))[24:]
}

// indexPlace is what a footer says of the index.
type indexPlace struct{ tiles, offset, entryBytes int64 }

// parseFooter reads the last bytes of a file of some size.
func parseFooter(id store.ObjectID, found []byte, size int64) (at indexPlace, sound bool) {
	tiles := int64(binary.LittleEndian.Uint64(found))
	for _, each := range [...]int64{entryBytes, plainEntryBytes} {
		if at = (indexPlace{tiles, size - footerBytes - tiles*each, each}); slices.Equal(found, footer(id, tiles, at.offset)) {
			return at, true
		}
	}
	return indexPlace{}, false
}

// withPlace sets places[index], growing the list as needed.
func withPlace(places []place, index int64, p place) []place {
	if short := int(index+1) - len(places); short > 0 {
		places = append(places, make([]place, short)...)
	}
	places[index] = p
	return places
}

// Package objectfile is the form of an object as one file, which a folder and a bucket share. docs/format.md draws it.
package objectfile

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
	TrailerBytes = 4 + 4 + 4
	entryBytes   = 8 + 4 + 4
	FooterBytes  = 8 + 4
	// Files of format 1 have no trailers, and their entries no checksum.
	plainEntryBytes = 8 + 4
)

// Place is where a file has a tile. The zero value stands for a tile that is lost.
type Place struct {
	Offset int64
	Size   uint32
}

// End is the offset of the tile's trailer.
func (p Place) End() int64 { return p.Offset + int64(p.Size) }

// checksum ties a place to its tile.
func (p Place) checksum(id store.ObjectID, index int64) uint32 {
	var covered [40]byte
	for i, word := range [...]uint64{id.Write, id.Serial, uint64(index), uint64(p.Offset), uint64(p.Size)} {
		binary.LittleEndian.PutUint64(covered[8*i:], word)
	}
	return uint32(xxh3.Hash(covered[:]))
}

// Trailer returns what follows the tile.
func (p Place) Trailer(id store.ObjectID, index int64) (trailer [TrailerBytes]byte) {
	binary.LittleEndian.PutUint32(trailer[0:], uint32(index))
	binary.LittleEndian.PutUint32(trailer[4:], p.Size)
	binary.LittleEndian.PutUint32(trailer[8:], p.checksum(id, index))
	return trailer
}

// ParseEntry reads an entry of either size, and reports whether it is sound as far as it can tell.
func ParseEntry(id store.ObjectID, index int64, entry []byte) (p Place, sound bool) {
	p = Place{int64(binary.LittleEndian.Uint64(entry)), binary.LittleEndian.Uint32(entry[8:])}
	return p, p.Offset >= 0 && (len(entry) == plainEntryBytes || binary.LittleEndian.Uint32(entry[12:]) == p.checksum(id, index))
}

// IndexAndFooter returns the end of a file whose tiles end at an offset.
func IndexAndFooter(id store.ObjectID, places []Place, offset int64) []byte {
	end := make([]byte, 0, len(places)*entryBytes+FooterBytes)
	for index, p := range places {
		end = binary.LittleEndian.AppendUint64(end, uint64(p.Offset))
		end = binary.LittleEndian.AppendUint32(end, p.Size)
		end = binary.LittleEndian.AppendUint32(end, p.checksum(id, int64(index)))
	}
	return append(end, footer(id, int64(len(places)), offset)...)
}

// footer returns a file's last bytes. Their checksum also covers the object's id and the index's offset, so that a file
// that was cut or misnamed does not pass.
func footer(id store.ObjectID, tiles, indexOffset int64) []byte {
	covered := make([]byte, 0, 36)
	for _, word := range []uint64{id.Write, id.Serial, uint64(indexOffset), uint64(tiles)} {
		covered = binary.LittleEndian.AppendUint64(covered, word)
	}
	return binary.LittleEndian.AppendUint32(covered, crc32.ChecksumIEEE(covered))[24:]
}

// Index is what a footer says of the index.
type Index struct{ Tiles, Offset, EntryBytes int64 }

// ParseFooter reads the last bytes of a file of some size.
func ParseFooter(id store.ObjectID, found []byte, size int64) (at Index, sound bool) {
	tiles := int64(binary.LittleEndian.Uint64(found))
	for _, each := range [...]int64{entryBytes, plainEntryBytes} {
		if at = (Index{tiles, size - FooterBytes - tiles*each, each}); slices.Equal(found, footer(id, tiles, at.Offset)) {
			return at, true
		}
	}
	return Index{}, false
}

// WithPlace sets places[index], growing the list as needed.
func WithPlace(places []Place, index int64, p Place) []Place {
	if short := int(index+1) - len(places); short > 0 {
		places = append(places, make([]Place, short)...)
	}
	places[index] = p
	return places
}

// Package tiling holds the exact block codec and the two layouts built on it: maps, which keep one
// field together, and series, which keep one place together. It does no I/O. docs/codec.md
// describes the bytes.
//
// Missing is NaN in every []float32, and fields are row-major.
package tiling

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"isotach/fault"
)

// The fixed shapes of the format.
const (
	BlockSize    = 32  // rows and columns of a map block
	PatchRows    = 4   // grid rows of a series patch
	PatchCols    = 8   // grid columns of a series patch
	Lanes        = 32  // cells in a row of any block
	MaxStackRows = 128 // fields in a stack
)

const (
	plainFormat       = 1
	interleavedFormat = 2 // of a series tile whose stacks share blocks

	versionAt = 4 // the checksum comes first, and covers the rest
	widthAt   = 5 // bytes in each of the offsets
	offsetsAt = 6
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Verify checks the checksum of a map or series tile. The decoders do not repeat the check, yet
// are safe on any bytes.
func Verify(tile []byte) error {
	if len(tile) < offsetsAt {
		return fault.Corrupt.Errorf("a tile of %d bytes is shorter than its header", len(tile))
	}
	stored, computed := binary.LittleEndian.Uint32(tile), crc32.Checksum(tile[versionAt:], castagnoli)
	if stored != computed {
		return fault.Corrupt.Errorf("the tile's checksum is %08x, but its bytes give %08x", stored, computed)
	}
	if !hasKnownFormat(tile) {
		return fault.Unsupported.Errorf("the tile has format %d, and this build reads formats %d and %d", tile[versionAt], plainFormat, interleavedFormat)
	}
	return nil
}

func hasKnownFormat(tile []byte) bool {
	return tile[versionAt]-plainFormat <= interleavedFormat-plainFormat
}

func isInterleaved(tile []byte) bool {
	return len(tile) > versionAt && tile[versionAt] == interleavedFormat
}

// A span is the place of one encoded block in a buffer.
type span struct{ start, end int }

// appendTile appends a tile that holds the given blocks of buffer.
func appendTile(dst []byte, format byte, buffer []byte, blocks []span) []byte {
	size := 0
	for _, b := range blocks {
		size += b.end - b.start
	}
	width := (bits.Len(uint(offsetsAt+4*(len(blocks)+1)+size)) + 7) / 8
	offset := offsetsAt + width*(len(blocks)+1)

	start := len(dst)
	dst = slices.Grow(dst, offset+size)[:start+offset]
	dst[start+versionAt], dst[start+widthAt] = format, byte(width)
	for i := 0; ; i++ {
		for j := range width {
			dst[start+offsetsAt+i*width+j] = byte((len(dst) - start) >> (8 * j))
		}
		if i == len(blocks) {
			break
		}
		dst = append(dst, buffer[blocks[i].start:blocks[i].end]...)
	}
	binary.LittleEndian.PutUint32(dst[start:], crc32.Checksum(dst[start+versionAt:], castagnoli))
	return dst
}

// findBlock returns the place of a tile's block.
func findBlock(tile []byte, index int) (span, bool) {
	if len(tile) < offsetsAt || !hasKnownFormat(tile) {
		return span{}, false
	}
	width := int(tile[widthAt])
	at := offsetsAt + index*width
	if index < 0 || width < 1 || width > 4 || at+2*width > len(tile) {
		return span{}, false
	}
	var both uint64
	if at+8 <= len(tile) {
		both = binary.LittleEndian.Uint64(tile[at:])
	} else {
		var padded [8]byte
		copy(padded[:], tile[at:])
		both = binary.LittleEndian.Uint64(padded[:])
	}
	mask := uint64(1)<<(8*width) - 1
	start, end := both&mask, both>>(8*width)&mask
	return span{int(start), int(end)}, start <= end && end <= uint64(len(tile))
}

// ExpectTile prefetches a tile's header and first offsets.
func ExpectTile(tile []byte) { prefetch(tile[:min(len(tile), 192)]) }

// expect starts to bring the first bytes of some blocks into the processor's cache. Readers go from tile to
// tile, which hides the pattern from the processor.
func expect(tile []byte, index, blocks int) {
	const most = 4 << 10
	if place, ok := findBlock(tile, index); ok && place.end > place.start {
		prefetch(tile[place.start:min(len(tile), place.start+min(most, blocks*(place.end-place.start)))])
	}
}

// prefetchGo does nothing, since plain Go has no prefetch instruction.
func prefetchGo([]byte) {}

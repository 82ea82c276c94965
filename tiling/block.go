package tiling

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"isotach/internal/small"
)

const (
	allLanes = 1<<Lanes - 1
	maxCells = MaxStackRows * Lanes

	// overread is how far past their input or output the kernels may reach.
	overread = 128
)

// The flags in a block's first byte.
const (
	flagMasked = 1 << iota
	flagWide
	flagPalette
)

func firstLanes(n int) uint32 { return uint32(uint64(1)<<n - 1) }

// A plane holds 16 bits for each cell of a block, row by row, with room for the kernels' overreach.
type plane [maxCells + overread/2]uint16

// A shape says which cells of a block hold a value.
type shape struct {
	valid [MaxStackRows]uint32 // a bit for each lane; not set while full
	rows  int
	lanes uint32 // the lanes that lie within the grid
	full  bool   // all 32 lanes of every row are valid
	// interleaved is set if the lanes belong to four stacks in turn.
	interleaved bool
}

// heads returns how many heads a row has: one for each stack in the block. plane.go explains heads.
func (s *shape) heads() int {
	if s.interleaved {
		return InterleavedStacks
	}
	return 1
}

// topRow returns the first row that has a valid cell.
func (s *shape) topRow() int {
	return slices.IndexFunc(s.valid[:s.rows], func(mask uint32) bool { return mask != 0 })
}

// A block holds codes, each being base + high<<shift + low. The codes of most fields fit 16 bits,
// and then base and shift are zero and low is not used. Cells that are not valid hold anything.
type block struct {
	high, low plane
	shape
	base  int32
	shift uint32
	_     [40]byte // keeps the planes of the next block aligned with the cache's lines
}

func (b *block) isWide() bool { return b.base != 0 || b.shift != 0 }

// setEmpty makes a block in which every cell is missing.
func (b *block) setEmpty(rows int, lanes uint32) {
	b.rows, b.lanes, b.full, b.base, b.shift = rows, lanes, false, 0, 0
	clear(b.valid[:rows])
}

// setZeros makes a block in which every cell within the grid has code 0.
func (b *block) setZeros(rows int, lanes uint32) {
	b.rows, b.lanes, b.full, b.base, b.shift = rows, lanes, false, 0, 0
	small.Fill(b.valid[:rows], lanes)
	clear(b.high[:rows*Lanes])
}

// setCodes splits codes into planes. The shape must be set; narrow says that all codes fit 16 bits.
func (b *block) setCodes(codes []int32, narrow bool) {
	b.base, b.shift = 0, 0
	if !narrow {
		least, greatest := extremes(codes, b.valid[:b.rows])
		if least < 0 || greatest > math.MaxUint16 {
			b.base, b.shift = least, uint32(max(bits.Len32(uint32(greatest-least)), 16)-16)
		}
	}
	splitCodes(b.high[:], b.low[:], codes, b.base, b.shift)
}

// A blockWriter holds the scratch space for encoding blocks.
type blockWriter struct {
	planes  planeWriter
	palette paletteWriter
	changes [MaxStackRows]uint32
}

// append appends a block whose valid masks are set. A block without a valid cell takes no bytes.
func (w *blockWriter) append(dst []byte, b *block) []byte {
	some, every := uint32(0), uint32(allLanes)
	for _, valid := range b.valid[:b.rows] {
		some, every = some|valid, every&valid
	}
	if some == 0 {
		return dst
	}
	b.full = every == allLanes

	flags := len(dst)
	dst = append(dst, 0)
	if every != b.lanes {
		dst[flags] |= flagMasked
		above := b.lanes
		for r, valid := range b.valid[:b.rows] {
			w.changes[r], above = valid^above, valid
		}
		dst = appendBitmap(dst, w.changes[:b.rows])
	}
	if !b.isWide() {
		return w.planes.append(dst, &b.high, &b.shape)
	}
	start := len(dst)
	dst = w.planes.append(w.appendWide(dst, b), &b.high, &b.shape)
	flag, end := byte(flagWide), len(dst)
	if b.shift > 0 {
		if palette := w.palette.rank(b); palette != nil {
			var shorter bool
			dst = w.planes.append(appendPalette(dst, palette), &w.palette.ranks, &b.shape)
			if dst, shorter = keepSecond(dst, start, end, end-start); shorter {
				flag = flagPalette
			}
		}
	}
	dst[flags] |= flag
	return dst
}

func (w *blockWriter) appendWide(dst []byte, b *block) []byte {
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(b.base)), byte(b.shift), 0, 0)
	if start := len(dst); b.shift > 0 {
		dst = w.planes.appendLow(dst, &b.low, &b.shape, int(b.shift))
		binary.LittleEndian.PutUint16(dst[start-2:], uint16(len(dst)-start))
	}
	return dst
}

// keepSecond keeps one of two encodings of the same data, dst[first:second] and dst[second:]. It keeps the second if that
// is shorter than limit.
func keepSecond(dst []byte, first, second, limit int) (_ []byte, kept bool) {
	if len(dst)-second < limit {
		return append(dst[:first], dst[second:]...), true
	}
	return dst[:second], false
}

// A blockReader holds the scratch space for decoding blocks.
//
// Within the readers, data holds the bytes yet to be read, and has capacity for overread more.
type blockReader struct {
	planes planeReader
	padded []byte
	_      [40]byte // as in block
}

func (r *blockReader) readFromTile(b *block, tile []byte, index, rows int, lanes uint32) bool {
	place, ok := findBlock(tile, index)
	b.interleaved = isInterleaved(tile)
	return ok && r.read(b, tile, place, rows, lanes)
}

// read decodes the block at a place in buffer, and reports whether it is well formed.
func (r *blockReader) read(b *block, buffer []byte, place span, rows int, lanes uint32) bool {
	data := buffer[place.start:place.end]
	if len(data) == 0 {
		b.setEmpty(rows, lanes)
		return true
	}
	if place.end+overread > len(buffer) {
		r.padded = append(append(r.padded[:0], data...), make([]byte, overread)...)
		data = r.padded[:len(data)]
	}
	flags, data := data[0], data[1:]
	b.rows, b.lanes, b.base, b.shift = rows, lanes, 0, 0
	b.full = lanes == allLanes && flags&flagMasked == 0

	if flags&flagMasked != 0 {
		var ok bool
		if data, ok = r.planes.bitmaps.read(b.valid[:rows], data); !ok {
			return false
		}
		above := lanes
		for row, change := range b.valid[:rows] {
			above ^= change & lanes
			b.valid[row] = above
		}
	} else if !b.full {
		small.Fill(b.valid[:rows], lanes)
	}
	switch flags &^ flagMasked {
	case 0:
		return r.planes.read(&b.high, &b.shape, data)
	case flagWide:
		return r.readWide(b, data)
	case flagPalette:
		return r.readRanked(b, data)
	default:
		return false
	}
}

func (r *blockReader) readWide(b *block, data []byte) bool {
	const header = 7
	if len(data) < header {
		return false
	}
	b.base, b.shift = int32(binary.LittleEndian.Uint32(data)), uint32(data[4])
	end := header + int(binary.LittleEndian.Uint16(data[5:]))
	return b.shift <= 16 && end <= len(data) &&
		(b.shift == 0 || r.planes.readLow(&b.low, &b.shape, data[header:end], int(b.shift))) &&
		r.planes.read(&b.high, &b.shape, data[end:])
}

// overreadable returns data with the bytes that follow it, which the kernels may load.
func overreadable(data []byte) []byte { return data[:len(data)+overread] }

package tiling

import (
	"encoding/binary"
	"math/bits"

	"isotach/internal/small"
)

// A bitmap is stored without its zero bytes. One flag for each byte says which are there, and the
// flags are thinned out in the same way once more.

const maxBitmapBytes = 4 * MaxStackRows

// appendBitmap appends up to MaxStackRows masks.
func appendBitmap(dst []byte, masks []uint32) []byte {
	var (
		content [maxBitmapBytes]byte
		flags   [maxBitmapBytes / 8]byte
		top     [maxBitmapBytes / 64]byte
	)
	for i, mask := range masks {
		binary.LittleEndian.PutUint32(content[4*i:], mask)
	}
	flagBytes := small.CeilDiv(len(masks), 2)
	topBytes := small.CeilDiv(flagBytes, 8)
	keptContent := dropZeros(content[:], flags[:flagBytes])
	keptFlags := dropZeros(flags[:], top[:topBytes])
	return append(append(append(dst, top[:topBytes]...), flags[:keptFlags]...), content[:keptContent]...)
}

// A bitmapReader holds the scratch space for decoding bitmaps.
type bitmapReader struct {
	content [maxBitmapBytes]byte
	flags   [maxBitmapBytes / 8]byte
}

func (r *bitmapReader) read(masks []uint32, data []byte) (rest []byte, ok bool) {
	flagBytes := small.CeilDiv(len(masks), 2)
	topBytes := small.CeilDiv(flagBytes, 8)
	if len(data) < topBytes {
		return nil, false
	}
	rest = data[topBytes:]
	used := restoreZeros(r.flags[:], overreadable(rest), data[:topBytes])
	if used > len(rest) || countBytes(r.flags[:], flagBytes) > len(rest)-used {
		return nil, false
	}
	rest = rest[used:]
	used = restoreZeros(r.content[:], overreadable(rest), r.flags[:flagBytes])
	for i := range masks {
		masks[i] = binary.LittleEndian.Uint32(r.content[4*i:])
	}
	return rest[used:], true
}

// countBytes counts the set bits in the first n bytes of data, which has room for whole words.
func countBytes(data []byte, n int) (count int) {
	for at := 0; at < n; at += 8 {
		count += bits.OnesCount64(binary.LittleEndian.Uint64(data[at:]) << (8 * max(at+8-n, 0)))
	}
	return count
}

func countMasks(masks []uint32) (count int) {
	for _, mask := range masks {
		count += bits.OnesCount32(mask)
	}
	return count
}

package parquetfile

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
)

// hybrid builds Parquet's mixture of runs and bit-packed numbers. It writes a long run without
// spelling it out, and leaves everything else to parquet-go.
type hybrid struct {
	width   int
	encoded []byte
	loose   []int32 // not yet in encoded
	run     stretch // follows the loose numbers
	scratch []byte
	err     error
}

// indexWidth is the bits that an index into a dictionary takes. Some readers mishandle a width of 0.
func indexWidth(entries int) int { return max(1, bits.Len(uint(max(entries, 1)-1))) }

func (h *hybrid) reset(width int) {
	h.width, h.encoded, h.loose, h.run, h.err = width, h.encoded[:0], h.loose[:0], stretch{}, nil
}

func (h *hybrid) repeat(number, count int32) {
	if number != h.run.index {
		h.endRun()
	}
	h.run.index, h.run.count = number, h.run.count+count
}

// climb adds count consecutive numbers.
func (h *hybrid) climb(first, count int32) {
	h.endRun()
	added := h.extend(count)
	for i := range added {
		added[i] = first + int32(i)
	}
}

func (h *hybrid) extend(count int32) []int32 {
	before := len(h.loose)
	h.loose = slices.Grow(h.loose, int(count))[:before+int(count)]
	return h.loose[before:]
}

func (h *hybrid) endRun() {
	const longRun = 32
	if h.run.count < longRun {
		added := h.extend(h.run.count)
		for i := range added {
			added[i] = h.run.index
		}
	} else {
		h.packLoose()
		h.encoded = binary.AppendUvarint(h.encoded, uint64(h.run.count)<<1)
		size := len(h.encoded) + (h.width+7)/8
		h.encoded = binary.LittleEndian.AppendUint32(h.encoded, uint32(h.run.index))[:size]
	}
	h.run.count = 0
}

func (h *hybrid) packLoose() {
	h.pack(h.loose)
	h.loose = h.loose[:0]
}

// pack encodes numbers straight away, so any loose ones must have been packed before. parquet-go does not pad the last
// group of eight, so more numbers may follow.
func (h *hybrid) pack(numbers []int32) {
	var err error
	h.scratch, err = (&rle.Encoding{BitWidth: h.width}).EncodeInt32(h.scratch, numbers)
	h.encoded, h.err = append(h.encoded, h.scratch...), cmp.Or(h.err, err)
}

func (h *hybrid) bytes() []byte {
	h.endRun()
	h.packLoose()
	return h.encoded
}

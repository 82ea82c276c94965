package tiling

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"isotach/internal/small"
)

// A plane is stored as residuals. The first valid cell of each row, its head, is predicted by the head of the row above.
// For every other valid cell, the step is its difference from the valid cell to its left. Each step is predicted as a
// share, 0 to 8 eighths, of the step above it: 0 suits noisy fields, and 8 smooth ones. In an interleaved block, each of
// the four stacks has heads and steps of its own.

// The modes of a plane, in the low half of its first byte. The high half is the share, in eighths.
const (
	modeFlat   = iota // all residuals are zero
	modeDense         // a Rice list of the residuals
	modeSparse        // a bitmap of the residuals that are not zero, and a Rice list of those, less one
	modeRaw           // for low planes only: the valid cells, packed without prediction

	planeHeader = 3 // the mode and the first head
	wholeShare  = 8
)

// shares are those that the encoder tries.
var shares = [4]int{0, 3, 6, wholeShare}

// shareFactor returns the negated share as a fraction of 2^15; +1 would not fit 16 bits.
func shareFactor(share int) int16 { return int16(-share << 12) }

var shareFactors = [4]int16{shareFactor(shares[0]), shareFactor(shares[1]), shareFactor(shares[2]), shareFactor(shares[3])}

// fullSteps holds the masks of the steps in a full block, indexed by the number of heads in a row: all lanes after the
// heads. fullStepsShifted holds the same masks shifted down, so that the first step is bit 0.
var fullSteps, fullStepsShifted = func() (steps, shifted [InterleavedStacks + 1][]uint32) {
	for _, heads := range []int{1, InterleavedStacks} {
		steps[heads] = slices.Repeat([]uint32{allLanes &^ firstLanes(heads)}, MaxStackRows)
		shifted[heads] = slices.Repeat([]uint32{allLanes >> heads}, MaxStackRows)
	}
	return steps, shifted
}()

// stepsOf marks the cells that are steps in a block that is not full, and counts them.
func stepsOf(s *shape, masks *[MaxStackRows]uint32) (steps []uint32, count int) {
	steps = masks[:s.rows]
	for r, valid := range s.valid[:s.rows] {
		if steps[r] = valid & (valid - 1); s.interleaved {
			steps[r] = valid &^ firstLanes(InterleavedStacks)
		}
		count += bits.OnesCount32(steps[r])
	}
	return steps, count
}

func zigzag(residual uint16) uint16 { return residual<<1 ^ uint16(int16(residual)>>15) }
func unzigzag(number uint16) uint16 { return number>>1 ^ -(number & 1) }

// A score tells how well one share predicts a plane's steps.
type score struct{ magnitude, notZero int32 }

// bit is the unit of the estimates, which are integers so that every machine makes the same choices.
const bit = 1 << 23

// bitsEach estimates the size of a nonzero residual as log2 of the mean magnitude, plus 2.5 bits. A float32's bit pattern
// serves as an approximate log2.
func (s score) bitsEach() int64 {
	return int64(math.Float32bits(float32(uint32(s.magnitude)))) - int64(math.Float32bits(float32(s.notZero))) + 5*bit/2
}

func (s score) cost() int64 { return int64(s.notZero) * s.bitsEach() }

// A planeWriter holds the scratch space for encoding planes.
type planeWriter struct {
	residuals, packed, spread plane
	steps, notZero            [MaxStackRows]uint32
	rice                      riceWriter
}

func (w *planeWriter) append(dst []byte, cells *plane, s *shape) []byte {
	return w.appendWithin(dst, cells, s, math.MaxInt64)
}

// appendWithin appends nothing if the estimate of the plane's size is past a limit.
func (w *planeWriter) appendWithin(dst []byte, cells *plane, s *shape, limit int64) []byte {
	// In a full block the kernels start after the heads, so that rows of residuals abut.
	heads := s.heads()
	right, left, steps, count := cells[heads:], cells[:], fullStepsShifted[heads][:s.rows], s.rows*(Lanes-heads)
	switch {
	case s.full:
	case s.interleaved:
		fillGaps(&w.spread, cells, s)
		cells, right, left = &w.spread, w.spread[heads:], w.spread[:]
		steps, count = stepsOf(s, &w.steps)
		for r := range steps {
			steps[r] >>= heads
		}
	default:
		steps, count = stepsOf(s, &w.steps)
		compress(w.packed[1:], cells[:], s.valid[:s.rows], 0)
		expand(w.spread[:], w.packed[:], s.valid[:s.rows], 0)
		right, left = cells[:], w.spread[:]
	}
	first, headsVary := w.predictHeads(cells, s)

	var scores [len(shares)]score
	scoreShares(&scores, right, left, steps, &shareFactors)
	best, least := 0, scores[0].cost()
	for i := 1; i < len(scores); i++ {
		if cost := scores[i].cost(); cost < least {
			best, least = i, cost
		}
	}
	if least > limit {
		return dst
	}
	header := len(dst)
	dst = binary.LittleEndian.AppendUint16(append(dst, byte(shares[best]<<4)), first)
	if scores[best].notZero == 0 && !headsVary {
		return dst
	}

	if s.full {
		predictSteps(w.residuals[s.rows*heads:], Lanes-heads, right, left, steps, shareFactors[best])
	} else {
		predictSteps(w.packed[:], Lanes, right, left, steps, shareFactors[best])
		compress(w.residuals[s.rows*heads:], w.packed[:], steps, 0)
	}
	dst, mode := w.appendResiduals(dst, s.rows*heads+count, scores[best])
	dst[header] |= mode
	return dst
}

// predictHeads puts the heads' residuals at the start of w.residuals.
func (w *planeWriter) predictHeads(cells *plane, s *shape) (first uint16, vary bool) {
	if s.interleaved {
		return w.predictInterleavedHeads(cells, s.rows)
	}
	valid, top := s.valid[:s.rows], s.topRow()
	first = cells[top*Lanes+bits.TrailingZeros32(valid[top])]
	above, differences := first, uint16(0)
	for r, mask := range valid {
		head := above
		if mask != 0 {
			head = cells[r*Lanes+bits.TrailingZeros32(mask)]
		}
		w.residuals[r] = zigzag(head - above)
		above, differences = head, differences|(head^first)
	}
	return first, differences != 0
}

// appendResiduals appends n residuals, whose steps have the given score, in the mode that suits them.
func (w *planeWriter) appendResiduals(dst []byte, n int, s score) (_ []byte, mode byte) {
	// The bitmap takes over a bit for each residual, which the zeros must save.
	notZero := int(s.notZero)
	if int64(n-notZero)*s.bitsEach() < int64(n)*3*bit/2 {
		return w.rice.append(dst, &w.residuals, n), modeDense
	}
	masks := w.notZero[:groupsOf(n)]
	clear(w.residuals[n : len(masks)*Lanes])
	markNotZero(masks, w.residuals[:])
	start := len(dst)
	dst = w.rice.append(appendBitmap(dst, masks), &w.packed, compress(w.packed[:], w.residuals[:], masks, 1))
	if notZero*4 < n {
		return dst, modeSparse
	}
	// Dense planes decode faster, so they win when it is close.
	sparse := len(dst) - start
	dst, dense := keepSecond(w.rice.append(dst, &w.residuals, n), start, start+sparse, sparse+sparse/32+1)
	if dense {
		return dst, modeDense
	}
	return dst, modeSparse
}

// appendLow appends the low bits of wide codes. They are noise, unless the field has flat parts.
func (w *planeWriter) appendLow(dst []byte, cells *plane, s *shape, width int) []byte {
	n := countMasks(s.valid[:s.rows])
	start, rawBytes := len(dst), small.CeilDiv(n*width, 8)
	dst = w.appendWithin(dst, cells, s, int64(n*width)*bit)
	if size := len(dst) - start; size > 0 && size < rawBytes-rawBytes/16 {
		return dst
	}
	compress(w.packed[:], cells[:], s.valid[:s.rows], 0)
	clear(w.packed[n : groupsOf(n)*Lanes])
	pack(w.rice.remainders[:], w.packed[:groupsOf(n)*Lanes], width)
	return append(append(dst[:start], modeRaw), w.rice.remainders[:rawBytes]...)
}

// A planeReader holds the scratch space for decoding planes.
type planeReader struct {
	residuals, packed plane
	steps, notZero    [MaxStackRows]uint32
	rice              riceReader
	bitmaps           bitmapReader
}

// read decodes a plane that takes all of data.
func (r *planeReader) read(cells *plane, s *shape, data []byte) bool {
	if len(data) < planeHeader || data[0]>>4 > wholeShare {
		return false
	}
	heads := s.heads()
	steps, count := fullSteps[heads][:s.rows], s.rows*(Lanes-heads)
	if !s.full {
		steps, count = stepsOf(s, &r.steps)
	}
	first, factor := binary.LittleEndian.Uint16(data[1:]), shareFactor(int(data[0]>>4))
	switch mode, body := data[0]&15, data[planeHeader:]; {
	case mode == modeFlat:
		repeat(cells[:s.rows*Lanes], first)
		return len(body) == 0
	case mode == modeDense && r.rice.read(&r.residuals, s.rows*heads+count, body):
	case mode == modeSparse && r.readSparse(s.rows*heads+count, body):
	default:
		return false
	}
	residuals, stride := r.residuals[(s.rows-1)*heads:], Lanes-heads
	if !s.full {
		expand(r.packed[:], r.residuals[s.rows*heads:], steps, 0)
		residuals, stride = r.packed[:], Lanes
	}
	if s.interleaved {
		integrateInterleaved(cells[:], r.residuals[:], residuals, stride, steps, first, factor)
	} else {
		integrate(cells[:], r.residuals[:], residuals, stride, steps, first, factor)
	}
	return true
}

func (r *planeReader) readSparse(n int, data []byte) bool {
	masks := r.notZero[:groupsOf(n)]
	data, ok := r.bitmaps.read(masks, data)
	if !ok || !r.rice.read(&r.packed, countMasks(masks), data) {
		return false
	}
	expand(r.residuals[:], r.packed[:], masks, 1)
	return true
}

// readLow decodes the low bits of wide codes.
func (r *planeReader) readLow(cells *plane, s *shape, data []byte, width int) bool {
	if len(data) == 0 || data[0] != modeRaw {
		return r.read(cells, s, data)
	}
	n, packed := s.rows*Lanes, cells
	if !s.full {
		n, packed = countMasks(s.valid[:s.rows]), &r.packed
	}
	if n == 0 || len(data)-1 != small.CeilDiv(n*width, 8) {
		return false
	}
	unpack(packed[:groupsOf(n)*Lanes], overreadable(data[1:]), width)
	if !s.full {
		expand(cells[:], packed[:], s.valid[:s.rows], 0)
	}
	return true
}

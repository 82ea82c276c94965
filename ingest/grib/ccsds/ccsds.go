// Package ccsds decodes the lossless compression of CCSDS 121.0-B, as GRIB uses it: unsigned samples,
// each predicted by the one before.
//
// It exists for speed. ECMWF and DWD pack their output this way, and ecCodes' decoder would take
// more time than all the rest of an ingest.
package ccsds

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
)

// Format holds the parameters of a stream.
type Format struct {
	Bits      int // of a sample
	BlockSize int // samples that share a code option
	Interval  int // blocks from one reference sample to the next
	Flags     int // libaec's, as in GRIB's options mask
}

const (
	maxBlockSize = 64
	// maxLowBits is the largest k for which split has a fast path: the low bits of four samples must fit one 57-bit window.
	maxLowBits = 14
)

// IsSupported reports whether Decode can read the format.
func (f Format) IsSupported() bool {
	const ofLayout, preprocessed = 2 | 4, 8 // the layout of samples in memory means nothing to a stream
	return f.Flags&^ofLayout == preprocessed && f.Bits >= 1 && f.Bits <= 32 && f.Interval >= 1 && f.Interval <= 4096 &&
		f.BlockSize >= 8 && f.BlockSize <= maxBlockSize && f.BlockSize%8 == 0
}

var (
	errShort   = errors.New("its CCSDS stream ends before the last value")
	errInvalid = errors.New("its CCSDS stream is not valid")
)

// Decode passes count samples to emit, in consecutive pieces that are valid only during the call.
func Decode(data []byte, f Format, count int, emit func(samples []uint32)) error {
	r := &reader{data: data, Format: f, optionBits: max(3, bits.Len(uint(f.Bits-1)))}
	buffer := make([]uint32, f.Interval*f.BlockSize+8) // split writes whole groups
	for count > 0 {
		samples := buffer[:min(count, f.Interval*f.BlockSize)]
		if err := r.interval(buffer, len(samples)); err != nil {
			return err
		}
		if !restore(samples, 1<<f.Bits-1) {
			return errInvalid
		}
		emit(samples)
		count -= len(samples)
	}
	return nil
}

// restore turns residuals into samples. Residuals 0, 1, 2, 3 stand for steps of 0, -1, 1, -2 from the previous sample, as
// long as a step of either sign would stay within 0 to most. A larger residual is the distance from the nearer end of that
// range.
func restore(samples []uint32, most uint32) (isInRange bool) {
	for at := 1; at < len(samples); {
		done := restoreVector(samples[at:], samples[at-1], most)
		at += done
		// If the AVX2 code made no progress, the samples are probably near an end of the range, so do more of them in Go.
		stretch := 8
		if done == 0 {
			stretch = 64
		}
		value, group := uint64(samples[at-1]), samples[at:min(at+stretch, len(samples))]
		for i, residual := range group {
			switch step := uint64(residual>>1) ^ -uint64(residual&1); {
			case (value+step)|(value-step) <= uint64(most):
				value += step
			case residual > most:
				return false
			case value > uint64(most/2):
				value = uint64(most - residual)
			default:
				value = uint64(residual)
			}
			group[i] = uint32(value)
		}
		at += len(group)
	}
	return true
}

// reader reads bits, the highest first. Past the end there are zeros, which interval notices.
type reader struct {
	Format
	optionBits int
	data       []byte
	at         uint // in bits
}

// window returns the bits from a position on, in the top of a word. At least the top 57 are valid.
func (r *reader) window(at uint) uint64 {
	if i := at / 8; i+8 <= uint(len(r.data)) {
		return binary.BigEndian.Uint64(r.data[i:]) << (at % 8)
	}
	return r.lastWindow(at)
}

func (r *reader) lastWindow(at uint) uint64 {
	var padded [8]byte
	copy(padded[:], r.data[min(at/8, uint(len(r.data))):])
	return binary.BigEndian.Uint64(padded[:]) << (at % 8)
}

func (r *reader) isPastEnd() bool { return r.at > 8*uint(len(r.data)) }

func (r *reader) read(n int) uint32 {
	value := r.window(r.at) >> (64 - uint(n))
	r.at += uint(n)
	return uint32(value)
}

// unary counts the zeros before the next one.
func (r *reader) unary() uint32 {
	for start := r.at; !r.isPastEnd(); r.at += 56 {
		if zeros := uint(bits.LeadingZeros64(r.window(r.at))); zeros < 56 {
			r.at += zeros + 1
			return uint32(r.at - 1 - start)
		}
	}
	return 0
}

// interval reads a reference sample and the residuals after it, count in all, rounded up to whole blocks.
func (r *reader) interval(buffer []uint32, count int) error {
	uncompressed := uint32(1)<<r.optionBits - 1
	for block := 0; block*r.BlockSize < count; block++ {
		option := r.read(r.optionBits)
		isPaired := option == 0 && r.read(1) == 1
		dst := buffer[block*r.BlockSize:][:r.BlockSize]
		if block == 0 {
			dst[0], dst = r.read(r.Bits), dst[1:]
		}
		switch {
		case option == uncompressed:
			for i := range dst {
				dst[i] = r.read(r.Bits)
			}
		case option > 0:
			r.split(dst, uint(option-1))
		case isPaired:
			r.pairs(dst)
		default:
			more := r.zeroBlocks(block) - 1
			if block+more >= r.Interval {
				return errInvalid
			}
			clear(dst[:len(dst)+more*r.BlockSize])
			block += more
		}
		if r.isPastEnd() {
			return errShort
		}
	}
	return nil
}

// zeroBlocks reads the length of a run of blocks without residuals.
func (r *reader) zeroBlocks(block int) int {
	const restOfSegment, segment = 4, 64
	switch code := int(r.unary()); {
	case code < restOfSegment:
		return code + 1
	case code == restOfSegment:
		return min(r.Interval-block, segment-block%segment)
	default:
		return code
	}
}

// pairs reads a block coded with the standard's "second extension" option, in which one unary code stands for two residuals
// a and b: (a+b)(a+b+1)/2 + b.
func (r *reader) pairs(dst []uint32) {
	for i := -(len(dst) % 2); i < len(dst); i += 2 { // a reference sample takes the first one's place
		code := uint64(r.unary())
		sum := uint64(math.Sqrt(float64(8*code+1))-1) / 2
		second := code - sum*(sum+1)/2
		if i >= 0 {
			dst[i] = uint32(sum - second)
		}
		dst[i+1] = uint32(second)
	}
}

const eachByte = 0x0101010101010101

// onesOf lists, for each byte, the positions just past its set bits, a byte each.
var onesOf = func() (table [256]uint64) {
	for value := range table {
		for end := uint64(8); end > 0; end-- {
			if value&(0x100>>end) != 0 {
				table[value] = table[value]<<8 | end
			}
		}
	}
	return table
}()

// findEnds writes the end position of each of the next n unary codes to ends[1:]. It reports false if they take more than
// 224 bits.
func (r *reader) findEnds(ends *[256 + 8]byte, n int) bool {
	var found, base uint64
	for at := r.at; at < r.at+4*56; at += 56 {
		window := r.window(at)
		for range 7 {
			window = bits.RotateLeft64(window, 8)
			binary.LittleEndian.PutUint64(ends[1+int(byte(found)):], onesOf[byte(window)]+base)
			found += uint64(bits.OnesCount8(byte(window)))
			base += 8 * eachByte
		}
		if found >= uint64(n) {
			return true
		}
	}
	return false
}

// split reads a block whose residuals have their high parts in unary, and then k low bits each.
// It may write up to seven values past the end of dst.
func (r *reader) split(dst []uint32, k uint) {
	if k <= maxLowBits && r.splitVector(dst, k) {
		return
	}
	var ends [256 + 8]byte
	if k > maxLowBits || !r.findEnds(&ends, len(dst)) {
		for i := range dst {
			dst[i] = r.unary() << k
		}
		for i := range dst {
			dst[i] |= r.read(int(k))
		}
		return
	}
	at := r.at + uint(ends[len(dst)])
	r.at = at + k*uint(len(dst))
	if r.at/8+16 <= uint(len(r.data)) {
		join(dst[:(len(dst)+3)&^3], &ends, r.data, at, k)
		return
	}
	var padded [maxBlockSize*maxLowBits/8 + 16]byte
	copy(padded[:], r.data[min(at/8, uint(len(r.data))):])
	join(dst[:(len(dst)+3)&^3], &ends, padded[:], at%8, k)
}

// join combines each residual's high part, which is the gap between two ends, with its k low bits, which start at bit at.
func join(dst []uint32, ends *[256 + 8]byte, data []byte, at, k uint) {
	k &= 15
	mask := uint32(1)<<k - 1
	for i := 0; i+4 <= len(dst) && i < maxBlockSize; i += 4 {
		// The ends ascend, so four subtract at once without a borrow.
		high := binary.LittleEndian.Uint32(ends[i+1:i+5]) - binary.LittleEndian.Uint32(ends[i:i+4]) - eachByte>>32
		low, out := binary.BigEndian.Uint64(data[at/8:at/8+8])<<(at%8), (*[4]uint32)(dst[i:i+4])
		low = bits.RotateLeft64(low, int(k))
		out[0] = high&0xff<<k | uint32(low)&mask
		low = bits.RotateLeft64(low, int(k))
		out[1] = high>>8&0xff<<k | uint32(low)&mask
		low = bits.RotateLeft64(low, int(k))
		out[2] = high>>16&0xff<<k | uint32(low)&mask
		low = bits.RotateLeft64(low, int(k))
		out[3] = high>>24<<k | uint32(low)&mask
		at += 4 * k
	}
}

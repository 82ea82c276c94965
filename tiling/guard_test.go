//go:build unix

package tiling

import (
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"isotach/internal/small"
)

// guarded returns memory between two pages that fault when touched.
func guarded(t *testing.T, size int) []byte {
	t.Helper()
	page := os.Getpagesize()
	size = small.CeilDiv(size, page) * page
	all, err := syscall.Mmap(-1, 0, size+2*page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, syscall.Munmap(all)) })
	require.NoError(t, syscall.Mprotect(all[:page], syscall.PROT_NONE))
	require.NoError(t, syscall.Mprotect(all[page+size:], syscall.PROT_NONE))
	return all[page : page+size : page+size]
}

// againstGuard returns n elements at the very start or the very end of memory.
func againstGuard[T any](rng *rand.Rand, memory []byte, n int) []T {
	var element T
	start := pick(rng, 0, len(memory)-n*int(unsafe.Sizeof(element)))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory[start:]))), n)
}

func damage(rng *rand.Rand, data []byte) []byte {
	data = slices.Clone(data)
	for n := rng.IntN(3); n >= 0 && len(data) > 0; n-- {
		at := rng.IntN(pick(rng, len(data), min(len(data), 24)))
		switch rng.IntN(6) {
		case 0:
			data = data[:at]
		case 1:
			small.Fill(data[at:min(len(data), at+rng.IntN(600))], pick[byte](rng, 0, 0xff, 0xee))
		case 2:
			data = append(data, slices.Repeat([]byte{0xff}, rng.IntN(3000))...)
		default:
			data[at] ^= 1 << rng.IntN(8)
		}
	}
	return data
}

func TestDamagedBlocksStayWithinTheirMemory(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	input, output := guarded(t, 1<<16), guarded(t, 4*maxCells)
	rng, refused := rand.New(rand.NewPCG(1, 11)), 0
	var d Decoder
	for _, sound := range specimens(t, 200) {
		for try := range 60 {
			s := sound
			if try > 0 {
				s.block = damage(rng, s.block)
			}
			// The decoder reads in place only what is followed by enough of the tile.
			tile := append(s.tile(), make([]byte, pick(rng, 0, overread-1, overread, overread))...)
			if try%10 == 9 {
				tile = damage(rng, tile)
			}
			placed := againstGuard[byte](rng, input, len(tile))
			copy(placed, tile)
			if !requireContained(t, &d, s, placed, againstGuard[float32](rng, output, s.cells())) {
				require.NotZero(t, try, "a sound block was refused")
				refused++
			}
		}
	}
	require.Greater(t, refused, 1000)
}

func TestEncodingReadsOnlyItsValues(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	input := guarded(t, 4*310*100)
	eachKernel(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 12))
		for range 60 {
			m := randomMap(rng)
			values, hint := randomField(rng, m)
			placed := againstGuard[float32](rng, input, len(values))
			copy(placed, values)
			roundTrip(t, m, placed, hint)
			require.Equal(t, small.Bytes(values), small.Bytes(placed))
		}
	})
}

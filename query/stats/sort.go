package stats

import (
	"math"
	"math/bits"
	"sync"

	"isotach/internal/small"
)

// Floats are sorted as integer keys. That order is total, so every way to sort gives the same bits,
// and it puts a NaN at one end or the other, where it is cheap to look for.
const infinityKey = 0x7f800000

// flipNegative turns a float's bits into its key, and back.
func flipNegative(v int32) int32 { return v ^ int32(uint32(v>>31)>>1) }

func keyOf(v float32) int32     { return flipNegative(int32(math.Float32bits(v))) }
func valueOf(key int32) float32 { return math.Float32frombits(uint32(flipNegative(key))) }

// widestVector is the most float32 lanes that a twin has.
const widestVector = 16

// sort returns a row for each of the picked ranks (0 is the least), all NaN in a cell that lacks a
// member. The result is valid until the next sort.
func (s *Scratch) sort(m matrix, picks []int32) matrix {
	stride := (m.cells + widestVector - 1) &^ (widestVector - 1)
	picked := matrix{small.Resize(&s.sorted, len(picks)*stride), stride, len(picks), m.cells}
	if !s.sortVector(picked, m, picks) {
		for start := 0; start < m.cells; start += widestVector {
			s.sortFew(picked.slice(start, widestVector), m.slice(start, widestVector), picks)
		}
	}
	return picked
}

// sortFew sorts a few cells side by side, which gives the processor independent work.
func (s *Scratch) sortFew(picked, m matrix, picks []int32) {
	n := m.cells
	keys := small.Resize(&s.keys, m.members*n)
	for member := range m.members {
		for i, v := range m.row(member) {
			keys[member*n+i] = keyOf(v)
		}
	}
	for _, pair := range network(m.members) {
		low, high := keys[int(pair[0])*n:][:n], keys[int(pair[1])*n:][:n]
		for i, a := range low {
			low[i], high[i] = min(a, high[i]), max(a, high[i])
		}
	}
	for k, rank := range picks {
		row := picked.row(k)
		for i := range row {
			row[i] = valueOf(keys[int(rank)*n+i])
			if keys[i] < ^infinityKey || keys[(m.members-1)*n+i] > infinityKey {
				row[i] = nan
			}
		}
	}
}

var networks sync.Map

// network returns the comparators that sort n things: Batcher's merge exchange.
func network(n int) [][2]int32 {
	if known, ok := networks.Load(n); ok {
		return known.([][2]int32)
	}
	var pairs [][2]int32
	top := 1 << bits.Len(uint(n-1)) / 2
	for p := top; p > 0; p /= 2 {
		for q, r, d := top, 0, p; d > 0; q, r, d = q/2, p, q-p {
			for i := range n - d {
				if i&p == r {
					pairs = append(pairs, [2]int32{int32(i), int32(i + d)})
				}
			}
		}
	}
	networks.Store(n, pairs)
	return pairs
}

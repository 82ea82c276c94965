package tiling

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/internal/small"
)

// This reader follows docs/codec.md, a bit at a time, and shares nothing with the real one.

type bitStream struct {
	data   []byte
	at     int
	stacks int // that share a block
}

func (s *bitStream) bits(n int) (value int) {
	for i := range n {
		value |= int(s.data[s.at/8]>>(s.at%8)&1) << i
		s.at++
	}
	return value
}

func (s *bitStream) align() { s.at = (s.at + 7) &^ 7 }

// thinned reads n bits, given a bit for each of their bytes that says whether it is there.
func (s *bitStream) thinned(present []int, n int) (bits []int) {
	for i := range (n + 7) &^ 7 {
		bits = append(bits, s.bits(present[i/8]))
	}
	return bits
}

func (s *bitStream) bitmap(words int) []int {
	top := s.thinned(slices.Repeat([]int{1}, words), (words+1)/2)
	return s.thinned(s.thinned(top, 4*words), 32*words)
}

func (s *bitStream) riceList(n int) []int {
	selectors, numbers := make([]int, (n+31)/32), make([]int, n)
	for g := range selectors {
		selectors[g] = s.bits(4)
	}
	s.align()
	for i := range numbers {
		numbers[i] = s.bits(max(selectors[i/32]-1, 0))
	}
	s.align()
	for i := range numbers {
		for selectors[i/32] > 0 && s.bits(1) == 0 {
			numbers[i] += 1 << (selectors[i/32] - 1)
		}
	}
	s.align()
	return numbers
}

func (s *bitStream) residuals(mode, n int) []int {
	switch mode {
	case 0:
		return make([]int, n)
	case 1:
		return s.riceList(n)
	}
	residuals, count := s.bitmap((n+31)/32), 0
	for _, bit := range residuals {
		count += bit
	}
	numbers := s.riceList(count)
	for i, bit := range residuals {
		if bit == 1 {
			residuals[i], numbers = numbers[0]+1, numbers[1:]
		}
	}
	return residuals
}

// plane returns the valid cells, given the valid lanes of each row.
func (s *bitStream) plane(valid [][]int, shift int) (cells []int) {
	mode, share, n := s.bits(4), s.bits(4), len(valid)*s.stacks
	if mode == 3 {
		for range slices.Concat(valid...) {
			cells = append(cells, s.bits(shift))
		}
		s.align()
		return cells
	}
	isStep := func(i, lane int) bool { return s.stacks == 1 && i > 0 || s.stacks == 4 && lane >= 4 }
	for _, lanes := range valid {
		for i, lane := range lanes {
			if isStep(i, lane) {
				n++
			}
		}
	}
	heads := slices.Repeat([]int{s.bits(16)}, s.stacks)
	residuals := s.residuals(mode, n)
	for i, r := range residuals {
		residuals[i] = r>>1 ^ -(r & 1)
	}
	steps, above := residuals[len(valid)*s.stacks:], [32]int{}
	for r, lanes := range valid {
		for stack := range heads {
			heads[stack] += residuals[r*s.stacks+stack]
		}
		cell, row := slices.Clone(heads), [32]int{}
		for i, lane := range lanes {
			if isStep(i, lane) {
				row[lane], steps = steps[0]-(int(int16(above[lane]))*-share+4)>>3, steps[1:]
			}
			cell[lane%s.stacks] += row[lane]
			cells = append(cells, cell[lane%s.stacks]&0xffff)
		}
		above = row
	}
	return cells
}

// block returns the valid lanes of each row, and their codes.
func (s *bitStream) block(rows int, inGrid [32]int) (valid [][]int, codes []int) {
	flags, changes := s.bits(8), make([]int, 32*rows)
	if flags&1 != 0 {
		changes = s.bitmap(rows)
	}
	valid = make([][]int, rows)
	for i, change := range changes {
		if inGrid[i%32] ^= change; inGrid[i%32] == 1 {
			valid[i/32] = append(valid[i/32], i%32)
		}
	}
	var base, shift int
	var palette []int
	low := make([]int, 32*rows)
	if flags&2 != 0 {
		if base, shift = s.bits(32), s.bits(8); s.bits(16) > 0 {
			low = s.plane(valid, shift)
		}
	}
	if flags&4 != 0 {
		for range s.bits(8) + 1 {
			palette = append(palette, s.bits(32))
		}
	}
	codes = s.plane(valid, 0)
	for i, main := range codes {
		if codes[i] = base + main<<shift + low[i]; palette != nil {
			codes[i] = palette[main]
		}
	}
	return valid, codes
}

func referenceValue(coding []byte, code int32) float32 {
	s, p := bitStream{data: coding}, [3]float64{}
	form, present := s.bits(4), s.bits(4)
	for i := range p {
		if present>>i&1 == 1 && form <= 2 {
			p[i] = float64(math.Float32frombits(uint32(s.bits(32))))
		} else if present>>i&1 == 1 {
			p[i] = math.Float64frombits(uint64(s.bits(64)))
		}
	}
	magnitude := max(code, -1-code)
	return [...]float32{
		float32(math.NaN()),
		float32(p[2]),
		float32((float32(code)+float32(p[0]))*float32(p[1])) + float32(p[2]),
		float32(float64((float64(code)+p[0])*p[1]) + p[2]),
		float32(math.Copysign(float64(magnitude)*p[1], float64(code))),
		float32(math.Copysign(float64(math.Float32frombits(uint32(magnitude)<<(int(p[0])&31))), float64(code))),
	}[form]
}

// referenceBlock returns a block's values, with a coding for each row of each of its stacks.
func referenceBlock(t *testing.T, tile []byte, index int, codings [][]*Coding, inGrid [32]int) []float32 {
	t.Helper()
	s := bitStream{data: tile}
	require.EqualValues(t, crc32.Checksum(tile[4:], crc32.MakeTable(crc32.Castagnoli)), s.bits(32))
	stacks := map[int]int{1: 1, 2: 4}[s.bits(8)]
	rows := slices.Max(small.Collect(codings, func(own []*Coding) int { return len(own) }))
	width := 8 * s.bits(8)
	s.at += index * width
	start, end := s.bits(width), s.bits(width)
	values := slices.Repeat([]float32{math.Float32frombits(0x7fc00000)}, 32*rows)
	if start == end {
		return values
	}
	s = bitStream{data: tile[start:end], stacks: stacks}
	valid, codes := s.block(rows, inGrid)
	require.Equal(t, 8*len(s.data), s.at, "the block has stray bytes")
	for r, lanes := range valid {
		for _, lane := range lanes {
			coding, err := codings[lane%stacks][r].MarshalBinary()
			require.NoError(t, err)
			values[32*r+lane], codes = referenceValue(coding, int32(codes[0])), codes[1:]
		}
	}
	return values
}

func TestTheDocumentedReaderReadsMaps(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 13))
		m := randomMap(rng)
		values, hint := randomField(rng, m)
		e := roundTrip(t, m, values, hint)
		if len(e.Tiles) == 0 {
			continue
		}
		row, col := rng.IntN(m.Rows)/32, rng.IntN(m.Cols)/32
		rows, cols, across := min(32, m.Rows-32*row), min(32, m.Cols-32*col), (m.Cols+31)/32
		var inGrid [32]int
		small.Fill(inGrid[:cols], 1)
		tile, index := e.Tiles[row/8*((across+7)/8)+col/8], row%8*min(8, across-col/8*8)+col%8
		got := referenceBlock(t, tile, index, [][]*Coding{slices.Repeat([]*Coding{&e.Coding}, rows)}, inGrid)
		for r := range rows {
			requireSame(t, values[(32*row+r)*m.Cols+32*col:][:cols], got[32*r:][:cols])
		}
	}
}

func TestTheDocumentedReaderReadsSeries(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 14))
		m := NewMap(5+rng.IntN(4), 9+rng.IntN(8))
		var stack []*Encoded
		var codings []*Coding
		var fields [][]float32
		for range 1 + rng.IntN(pick(rng, 3, MaxStackRows)) {
			values, hint := randomField(rng, m)
			e := roundTrip(t, m, values, hint)
			stack, codings, fields = append(stack, e), append(codings, &e.Coding), append(fields, values)
		}
		tiles, _ := transposeAll(t, m, Series{m.Rows, m.Cols, 2, 2, 2}, [][]*Encoded{stack[:1], stack})

		// The second stack of the fourth patch, which the grid's edges may clip.
		var inGrid [32]int
		cellOf := map[int]int{}
		for r := range m.Rows - 4 {
			for c := range m.Cols - 8 {
				lane := [2]int{8*r + c, 8*r + 7 - c}[r%2]
				inGrid[lane], cellOf[lane] = 1, (4+r)*m.Cols+8+c
			}
		}
		got := referenceBlock(t, tiles[0], 3*2+1, [][]*Coding{codings}, inGrid)
		for r, values := range fields {
			for lane, cell := range cellOf {
				want := values[cell]
				require.True(t, sameValue(want, got[32*r+lane]) || isMissing(want) && isMissing(got[32*r+lane]), "seed %d", seed)
			}
		}
	}
}

func TestTheDocumentedReaderReadsInterleavedSeries(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 15))
		m, count := NewMap(5+rng.IntN(4), 9+rng.IntN(8)), 5+rng.IntN(4)
		stacks, codings, fields := make([][]*Encoded, count), make([][]*Coding, count), make([][][]float32, count)
		for i := range count {
			for range pick(rng, 9, 9, 9, 1+rng.IntN(40)) {
				values, hint := randomField(rng, m)
				e := roundTrip(t, m, values, hint)
				stacks[i], codings[i], fields[i] = append(stacks[i], e), append(codings[i], &e.Coding), append(fields[i], values)
			}
		}
		tiles, _ := transposeAll(t, m, Series{m.Rows, m.Cols, count, 2, 2}, stacks)

		// The second block of each quarter of the fourth patch, which has the stacks from the fifth on.
		for quarter := range 4 {
			var inGrid [32]int
			cellOf := map[int]int{}
			for cell := range 8 {
				down, across := cell/4, [2]int{cell, 7 - cell}[cell/4]
				r, c := 4+2*(quarter/2)+down, 8+4*(quarter%2)+across
				for stack := 0; stack < count-4 && r < m.Rows && c < m.Cols; stack++ {
					inGrid[4*cell+stack], cellOf[4*cell+stack] = 1, r*m.Cols+c
				}
			}
			got := referenceBlock(t, tiles[0], (3*4+quarter)*2+1, codings[4:], inGrid)
			for lane, cell := range cellOf {
				for r, values := range fields[4+lane%4] {
					want := values[cell]
					require.True(t, sameValue(want, got[32*r+lane]) || isMissing(want) && isMissing(got[32*r+lane]), "seed %d", seed)
				}
			}
		}
	}
}

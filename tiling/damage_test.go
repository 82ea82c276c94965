package tiling

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/internal/simd"
	"isotach/internal/small"
)

// A specimen is a block alone in a tile, with what it takes to read it.
type specimen struct {
	rows, cols int // of a map block; more than BlockSize rows make it a series block
	coding     Coding
	block      []byte
	// interleaved makes it the first quarter of a series patch, for four stacks.
	interleaved bool
}

// specimens returns sound blocks of every kind.
func specimens(t testing.TB, count int) (all []specimen) {
	t.Helper()
	for seed := range uint64(count) {
		rng := rand.New(rand.NewPCG(seed, 10))
		s := specimen{rows: pick(rng, 32, 32, 1+rng.IntN(32), 128, 33+rng.IntN(96)), cols: pick(rng, 32, 32, 1+rng.IntN(32))}
		values, hint := randomField(rng, NewMap(s.rows, s.cols))
		whole, err := Encode(NewMap(s.rows, s.cols), values, hint)
		require.NoError(t, err)
		if s.coding = whole.Coding; len(whole.Tiles) == 0 {
			continue
		}
		tile := whole.Tiles[0]
		if s.rows > BlockSize {
			s.interleaved = seed%2 == 0
			tile = seriesTileOf(t, values, s.rows, s.cols, s.stacks(), whole.Coding.Hint())
		}
		place, _ := findBlock(tile, 0)
		s.block = tile[place.start:place.end]
		all = append(all, s)
	}
	return all
}

// seriesTileOf takes each row of values for a field on one patch.
func seriesTileOf(t testing.TB, values []float32, rows, cols, stacks int, hint Hint) []byte {
	t.Helper()
	m := patchGrid(cols)
	var stack []*Encoded
	for r := range rows {
		e, err := Encode(m, values[r*cols:][:m.Rows*m.Cols], hint)
		require.NoError(t, err)
		stack = append(stack, e)
	}
	tiles, _ := transposeAll(t, m, NewSeries(m.Rows, m.Cols, stacks, rows), slices.Repeat([][]*Encoded{stack}, stacks))
	return tiles[0]
}

// patchGrid returns a grid of one patch and at most the given cells.
func patchGrid(cells int) Map { return NewMap(max(cells/PatchCols, 1), min(cells, PatchCols)) }

func (s specimen) stacks() int {
	if s.interleaved {
		return InterleavedStacks
	}
	return 1
}

func (s specimen) tile() []byte {
	if s.interleaved {
		return appendTile(nil, interleavedFormat, s.block, []span{{0, len(s.block)}})
	}
	return appendTile(nil, plainFormat, s.block, []span{{0, len(s.block)}})
}

func (s specimen) cells() int {
	if s.rows > BlockSize {
		return s.rows * Lanes
	}
	return s.rows * s.cols
}

func (s specimen) decode(d *Decoder, tile []byte, dst []float32) error {
	if s.rows <= BlockSize {
		return d.MapBlock(NewMap(s.rows, s.cols), &s.coding, tile, 0, 0, dst, s.cols)
	}
	codings := make([]*Coding, s.rows)
	small.Fill(codings, &s.coding)
	m := patchGrid(s.cols)
	p, stacks := NewSeries(m.Rows, m.Cols, s.stacks(), s.rows).Patch(0, 0), slices.Repeat([]*Stack{NewStack(codings)}, s.stacks())
	if !s.interleaved {
		return wholePatch(d, p, tile, 0, stacks, s.rows, dst)
	}
	var picks []Pick
	for cell, lane := range []int{0, 1, 2, 3, 12, 13, 14, 15} {
		picks = AppendPick(picks, lane, cell)
	}
	var wanted []StackRows
	for stack := range stacks {
		wanted = append(wanted, StackRows{stack, []Rows{{To: int32(stack * s.rows), Count: int32(s.rows)}}})
	}
	return d.SeriesCells(&p, tile, stacks, wanted, picks, dst, Lanes/InterleavedStacks)
}

// requireContained decodes any bytes on every kernel. The plain Go has its bounds checked, so
// twins that agree with it on the outcome also keep within their scratch space.
func requireContained(t *testing.T, d *Decoder, s specimen, tile []byte, dst []float32) (sound bool) {
	t.Helper()
	want := make([]float32, len(dst))
	simd.Each(func(k simd.Kernel) {
		err := s.decode(d, tile, dst)
		if k == simd.Go {
			sound = err == nil
			copy(want, dst)
		}
		if sound {
			require.NoError(t, err, k)
			require.Equal(t, small.Bytes(want), small.Bytes(dst), k)
		} else {
			require.Equal(t, fault.Corrupt, fault.KindOf(err), k)
		}
	})
	return sound
}

func FuzzBlock(f *testing.F) {
	for _, s := range specimens(f, 40) {
		coding, err := s.coding.MarshalBinary()
		require.NoError(f, err)
		f.Add(uint8(s.rows-1), uint8(s.cols-1), s.interleaved, coding, s.block)
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, rows, cols uint8, interleaved bool, coding, block []byte) {
		s := specimen{rows: 1 + int(rows%MaxStackRows), cols: 1 + int(cols%Lanes), block: block, interleaved: interleaved}
		if s.coding.UnmarshalBinary(coding) == nil {
			requireContained(t, &d, s, s.tile(), make([]float32, s.cells()))
			requireContained(t, &d, s, block, make([]float32, s.cells()))
		}
	})
}

func FuzzValues(f *testing.F) {
	f.Add(uint8(2), small.Bytes(oddValues))
	f.Add(uint8(3), small.Bytes([]float32{271.15, 271.25, 272.05, 280.95, 0.1, -3.2}))
	f.Fuzz(func(t *testing.T, cols uint8, data []byte) {
		m := NewMap(len(data)/4/(int(cols)+1), int(cols)+1)
		if m.Rows > 0 {
			values := make([]float32, m.Rows*m.Cols)
			copy(small.Bytes(values), data)
			roundTrip(t, m, values, Hint{})
		}
	})
}

func TestVerifyNoticesEveryFlippedBitAndCut(t *testing.T) {
	tile := specimen{block: []byte("any bytes at all")}.tile()
	for bit := range 8 * len(tile) {
		tile[bit/8] ^= 1 << (bit % 8)
		assert.Equal(t, fault.Corrupt, fault.KindOf(Verify(tile)), "bit %d", bit)
		tile[bit/8] ^= 1 << (bit % 8)
		assert.Equal(t, fault.Corrupt, fault.KindOf(Verify(tile[:bit/8])), "cut at %d", bit/8)
	}
	assert.NoError(t, Verify(tile))
}

func TestACutFieldIsRefused(t *testing.T) {
	data, err := roundTrip(t, NewMap(2, 3), []float32{1.1, 2.1, 3.3, 4, 5, 6}, Hint{}).MarshalBinary()
	require.NoError(t, err)
	for size := range data {
		assert.Equal(t, fault.Corrupt, fault.KindOf(new(Encoded).UnmarshalBinary(data[:size])), "cut at %d", size)
	}
	assert.Equal(t, fault.Corrupt, fault.KindOf(new(Encoded).UnmarshalBinary(append(data, 0))))
}

func TestMisuseIsAnError(t *testing.T) {
	m, values := NewMap(2, 3), []float32{1, 2, 3, 4, 5, 6}
	e, s := roundTrip(t, m, values, Hint{}), NewSeries(2, 3, 1, 1)
	_, err := Encode(m, values[1:], Hint{})
	assert.ErrorContains(t, err, "5 values do not fill a grid of 2 rows and 3 columns")
	_, err = Encode(Map{}, nil, Hint{})
	assert.Equal(t, fault.Invalid, fault.KindOf(err))
	assert.ErrorContains(t, Decode(m, &Encoded{Coding: e.Coding}, values), "has 0 tiles, and its grid needs 1")

	var d Decoder
	assert.Error(t, d.MapBlock(m, &e.Coding, e.Tiles[0], 0, 0, values[1:], 3))
	assert.Error(t, d.MapBlock(m, &e.Coding, e.Tiles[0], 0, 1, values, 3))
	tiles, stacks := transposeAll(t, m, s, [][]*Encoded{{e}})
	assert.Error(t, wholePatch(&d, s.Patch(0, 0), tiles[0], 0, stacks, 1, make([]float32, Lanes-1)))
	assert.Error(t, wholePatch(&d, s.Patch(0, 0), tiles[0], 1, stacks, 1, make([]float32, Lanes)))

	emit := func(int, []byte) error { return nil }
	assert.ErrorContains(t, Transpose(m, s, 0, [][]Source{{{&e.Coding, e.Tiles[0][:9]}}}, emit), "stack 0: row 0: map block 0, 0 is damaged")
	assert.Error(t, Transpose(m, Series{Rows: 2, Cols: 3, Stacks: 1}, 0, [][]Source{{{&e.Coding, e.Tiles[0]}}}, emit))
}

package tiling

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/internal/simd"
)

// eachKernel runs one test body on every kernel.
func eachKernel(t *testing.T, body func(t *testing.T)) {
	t.Helper()
	simd.Each(func(k simd.Kernel) { t.Run(string(k), body) })
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// gribValue computes a value as ecCodes does.
func gribValue(h Hint, code int64) float32 {
	return float32((math.Ldexp(float64(code), h.BinaryScale) + h.Reference) * decimalFactor(h.DecimalScale))
}

// randomCodes returns codes of up to width bits, with a random texture.
func randomCodes(rng *rand.Rand, m Map, width int) []int64 {
	top := float64(int64(1)<<width - 1)
	noise, spikes := pick(rng, 0, 0, 0.6, 3, top/100, top), pick(rng, 0, 0, 0.002, 0.1)
	floor, waves, multiple := pick(rng, 0, 0, 0.6, 0.95), pick(rng, 0, 0.003, 0.05, 0.4), pick[int64](rng, 1, 1, 1, 4, 5, 100)
	phase := rng.Float64() * 7
	codes := make([]int64, m.Rows*m.Cols)
	for i := range codes {
		smooth := 0.5 + 0.5*math.Sin(phase+waves*float64(i/m.Cols))*math.Cos(waves*float64(i%m.Cols))
		x := top*smooth + noise*rng.NormFloat64() - floor*top
		if rng.Float64() < spikes {
			x = top * rng.Float64()
		}
		codes[i] = int64(min(max(x, 0), top)) / multiple * multiple
	}
	return codes
}

var oddValues = []float32{
	0, float32(math.Copysign(0, -1)), float32(math.Inf(1)), float32(math.Inf(-1)), math.MaxFloat32, -math.MaxFloat32,
	math.SmallestNonzeroFloat32, -math.SmallestNonzeroFloat32, 9999, math.Float32frombits(0xffa00001),
}

// randomField returns a field of any kind, with a hint that may be right, absent or wrong.
func randomField(rng *rand.Rand, m Map) ([]float32, Hint) {
	hint := Hint{Known: true, Reference: float64(float32(rng.NormFloat64() * pick(rng, 0, 300.0))),
		BinaryScale: rng.IntN(12) - 9, DecimalScale: pick(rng, 0, 0, 1, 2, 5, -1)}
	values := make([]float32, m.Rows*m.Cols)
	kind := rng.IntN(12)
	for i, code := range randomCodes(rng, m, pick(rng, 1, 4, 8, 12, 12, 16, 16, 17, 24, 31)) {
		switch values[i] = gribValue(hint, code); kind {
		case 0:
			values[i] = math.Float32frombits(rng.Uint32())
		case 1:
			values[i] = float32(math.Sin(float64(code)/1000) + rng.Float64()/1000)
		case 2:
			values[i] = oddValues[int(code)%len(oddValues)]
		case 3:
			values[i] = oddValues[(hint.BinaryScale+9)%len(oddValues)]
		case 4:
			values[i] = float32(math.Round(float64(code%4000-2000)/7) / 100)
		case 5:
			values[i] = float32(math.Exp(float64(code%40) / 3))
		}
	}
	if rng.IntN(10) == 0 {
		values[rng.IntN(len(values))] = pick(rng, oddValues...)
	}
	share, coast := pick(rng, 0, 0, 0, 0.001, 0.5, 0.99), pick(rng, 2, 2, 2, 0.5, 0, -0.9)
	for i := range values {
		if rng.Float64() < share || math.Sin(float64(i/m.Cols)/19+float64(i%m.Cols)/23) > coast {
			values[i] = math.Float32frombits(0x7fc00000 | rng.Uint32())
		}
	}
	return values, pick(rng, hint, hint, hint, Hint{}, Hint{Known: true, Reference: 1.7, BinaryScale: pick(rng, -3, 2000, -2000)})
}

func randomMap(rng *rand.Rand) Map {
	side := func() int { return pick(rng, 1+rng.IntN(9), 32, 64, 1+rng.IntN(100)) }
	return pick(rng, NewMap(side(), side()), NewMap(side(), side()), NewMap(side(), 250+rng.IntN(60)), NewMap(250+rng.IntN(60), side()))
}

func sameValue(want, got float32) bool {
	return math.Float32bits(want) == math.Float32bits(got) || isMissing(want) && math.Float32bits(got) == missingBits
}

func requireSame(t *testing.T, want, got []float32) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		if !sameValue(want[i], got[i]) {
			require.Failf(t, "values differ", "value %d is %v, not %v", i, got[i], want[i])
		}
	}
}

// roundTrip encodes a field and requires that it decodes to the same values.
func roundTrip(t *testing.T, m Map, values []float32, hint Hint) *Encoded {
	t.Helper()
	encoded, err := Encode(m, values, hint)
	require.NoError(t, err)
	for _, tile := range encoded.Tiles {
		require.NoError(t, Verify(tile))
	}
	piped, err := encoded.MarshalBinary()
	require.NoError(t, err)
	var received Encoded
	require.NoError(t, received.UnmarshalBinary(piped))
	require.Equal(t, encoded, &received)
	got := make([]float32, len(values))
	require.NoError(t, Decode(m, &received, got))
	requireSame(t, values, got)
	return encoded
}

func TestMapsRoundTripWithTheSameBytesOnEveryKernel(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 1))
		m := randomMap(rng)
		values, hint := randomField(rng, m)
		var first *Encoded
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			eachKernel(t, func(t *testing.T) {
				encoded := roundTrip(t, m, values, hint)
				if first == nil {
					first = encoded
				}
				require.Equal(t, first, encoded)
			})
		})
	}
}

// transposeAll returns the series tiles of stacks of fields, and the stacks for reading them.
func transposeAll(t testing.TB, m Map, s Series, fields [][]*Encoded) (tiles [][]byte, stacks []*Stack) {
	t.Helper()
	for mapTile := range m.Tiles() {
		sources := make([][]Source, len(fields))
		for i, stack := range fields {
			for _, e := range stack {
				source := Source{Coding: &e.Coding}
				if len(e.Tiles) > 0 {
					source.Tile = e.Tiles[mapTile]
				}
				sources[i] = append(sources[i], source)
			}
		}
		require.NoError(t, Transpose(m, s, mapTile, sources, func(tile int, data []byte) error {
			require.Len(t, tiles, tile)
			tiles = append(tiles, append([]byte(nil), data...))
			return Verify(data)
		}))
	}
	require.Len(t, tiles, s.Tiles())
	for _, stack := range fields {
		var codings []*Coding
		for _, e := range stack {
			codings = append(codings, &e.Coding)
		}
		stacks = append(stacks, NewStack(codings))
	}
	return tiles, stacks
}

// wholePatch reads the first rows of a stack, lane by lane.
func wholePatch(d *Decoder, p Patch, tile []byte, stack int, stacks []*Stack, rows int, dst []float32) error {
	var picks []Pick
	for lane := range Lanes {
		picks = AppendPick(picks, lane, lane)
	}
	return d.SeriesCells(&p, tile, stacks, []StackRows{{stack, []Rows{{Count: int32(rows)}}}}, picks, dst, Lanes)
}

// requireSeries reads the first len(want) rows of a stack, patch by patch: whole, and some lanes of some rows.
func requireSeries(t *testing.T, s Series, tiles [][]byte, stack int, stacks []*Stack, want [][]float32) {
	t.Helper()
	var d Decoder
	got, rng := make([]float32, len(want)*Lanes), rand.New(rand.NewPCG(uint64(stack), 5))
	for top := 0; top < s.Rows; top += PatchRows {
		for left := 0; left < s.Cols; left += PatchCols {
			row, col := top/PatchRows, left/PatchCols
			require.NoError(t, wholePatch(&d, s.Patch(row, col), tiles[s.TileOf(row, col)], stack, stacks, len(want), got))
			for i := range got {
				r, c := top+i%Lanes/PatchCols, left+i%PatchCols
				if r < s.Rows && c < s.Cols && !sameValue(want[i/Lanes][r*s.Cols+c], got[i&^(Lanes-1)+Lane(r, c)]) {
					require.Failf(t, "values differ", "row %d of stack %d at cell %d, %d", i/Lanes, stack, r, c)
				}
			}
			requirePicks(t, rng, &d, s.Patch(row, col), tiles[s.TileOf(row, col)], stack, stacks, got)
		}
	}
}

// requirePicks checks that random picks give the values of the whole patch, and touch no other cell.
func requirePicks(t *testing.T, rng *rand.Rand, d *Decoder, p Patch, tile []byte, stack int, stacks []*Stack, whole []float32) {
	t.Helper()
	first, stride := rng.IntN(len(whole)/Lanes), 1+rng.IntN(12)
	rows := Rows{First: int32(first), To: rng.Int32N(3), Count: int32(1 + rng.IntN(len(whole)/Lanes-first))}
	got := slices.Repeat([]float32{-77}, int(rows.To+rows.Count)*stride)
	want := slices.Clone(got)
	var picks []Pick
	for _, cell := range rng.Perm(stride)[:1+rng.IntN(stride)] {
		lane := rng.IntN(Lanes)
		picks = AppendPick(picks, lane, cell)
		for r := range int(rows.Count) {
			want[(int(rows.To)+r)*stride+cell] = whole[(first+r)*Lanes+lane]
		}
	}
	require.NoError(t, d.SeriesCells(&p, tile, stacks, []StackRows{{stack, []Rows{rows}}}, picks, got, stride))
	require.True(t, slices.EqualFunc(want, got, sameValue), "rows %+v, picks %+v", rows, picks)
}

// requireStacksTogether reads a cell from the last rows of several stacks in one call, in any order.
func requireStacksTogether(t *testing.T, rng *rand.Rand, s Series, tiles [][]byte, stacks []*Stack, values [][][]float32) {
	t.Helper()
	row, col := rng.IntN(s.Rows), rng.IntN(s.Cols)
	var wanted []StackRows
	var want []float32
	for i := range int32(2 * len(stacks)) {
		stack := pick(rng, int(i/2), int(i/2), rng.IntN(len(stacks)))
		last := stacks[stack].Len() - 1
		wanted, want = append(wanted, StackRows{stack, []Rows{{int32(last), i, 1}}}), append(want, values[stack][last][row*s.Cols+col])
	}
	p, got := s.Patch(row/PatchRows, col/PatchCols), make([]float32, len(want))
	tile, picks := tiles[s.TileOf(row/PatchRows, col/PatchCols)], AppendPick(nil, Lane(row, col), 0)
	p.Expect(tile, wanted, picks)
	require.NoError(t, new(Decoder).SeriesCells(&p, tile, stacks, wanted, picks, got, 1))
	requireSame(t, want, got)
}

func TestSeriesRoundTripWithTheSameBytesOnEveryKernel(t *testing.T) {
	for seed := range uint64(48) {
		rng := rand.New(rand.NewPCG(seed, 2))
		m, narrow := randomMap(rng), rng.IntN(2) == 0
		if seed == 0 {
			m = NewMap(270, 290)
		}
		values, fields := make([][][]float32, pick(rng, 1, 2, 3, 4, 5, 8, 11)), [][]*Encoded{}
		length := func() int { return pick(rng, 1, 2, 24, 33, 1+rng.IntN(MaxStackRows), MaxStackRows) }
		if rows := length(); rng.IntN(2) == 0 {
			length = func() int { return rows }
		}
		for i := range values {
			var stack []*Encoded
			for range min(length(), 1+400_000/(len(values)*m.Rows*m.Cols)) {
				field, hint := randomField(rng, m)
				if narrow {
					hint = Hint{Known: true, Reference: 250, BinaryScale: -4, DecimalScale: i}
					for cell, code := range randomCodes(rng, m, 12) {
						field[cell] = gribValue(hint, code)
					}
				}
				encoded, err := Encode(m, field, hint)
				require.NoError(t, err)
				values[i], stack = append(values[i], field), append(stack, encoded)
			}
			fields = append(fields, stack)
		}
		s := NewSeries(m.Rows, m.Cols, len(fields), pick(rng, 1, 5, 24, 120, 1224, 10_000))
		var first [][]byte
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			eachKernel(t, func(t *testing.T) {
				tiles, stacks := transposeAll(t, m, s, fields)
				if first == nil {
					first = tiles
				}
				require.Equal(t, first, tiles)
				for i, st := range stacks {
					requireSeries(t, s, tiles, i, stacks, values[i][:pick(rng, st.Len(), 1+rng.IntN(st.Len()))])
				}
				requireStacksTogether(t, rng, s, tiles, stacks, values)
			})
		})
	}
}

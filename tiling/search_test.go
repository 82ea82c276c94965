package tiling

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/internal/small"
)

func sizeOf(e *Encoded) (size int) {
	for _, tile := range e.Tiles {
		size += len(tile)
	}
	return size
}

// terrain returns codes from 0 to about top that vary smoothly, with some noise.
func terrain(rng *rand.Rand, m Map, top float64) []int64 {
	codes := make([]int64, m.Rows*m.Cols)
	for i := range codes {
		wave := math.Sin(float64(i/m.Cols)/17) * math.Cos(float64(i%m.Cols)/23)
		codes[i] = int64(top * (0.495 + 0.495*wave + 0.01*rng.Float64()))
	}
	return codes
}

func valuesOf(codes []int64, value func(code int64) float32) []float32 {
	values := make([]float32, len(codes))
	for i, code := range codes {
		values[i] = value(code)
	}
	return values
}

// A packing is one way in which a source turns integers into values.
type packing struct {
	top   float64
	hint  Hint
	value func(code int64) float32
}

func grib(bits int, reference float32, binaryScale, decimalScale int) packing {
	hint := Hint{Known: true, Reference: float64(reference), BinaryScale: binaryScale, DecimalScale: decimalScale}
	return packing{float64(int64(1)<<bits - 1), hint, func(code int64) float32 { return gribValue(hint, code) }}
}

func netCDF64(scale, offset float64) packing {
	return packing{65532, Hint{Scale: scale, Offset: offset}, func(code int64) float32 {
		return float32(float64(float64(code-32766)*scale) + offset)
	}}
}

func netCDF32(top float64, first int64, scale, offset float32) packing {
	return packing{top, Hint{Scale: float64(scale), Offset: float64(offset)}, func(code int64) float32 {
		return float32(float32(code+first)*scale) + offset
	}}
}

func text(top float64, places int, value func(code int64) float64) packing {
	return packing{top: top, value: func(code int64) float32 {
		parsed, _ := strconv.ParseFloat(strconv.FormatFloat(value(code), 'f', places, 64), 32)
		return float32(parsed)
	}}
}

func TestPackedFieldsAreAsSmallAsTheirIntegersWhateverTheHint(t *testing.T) {
	packings := map[string]packing{
		"binary GRIB":              grib(12, 212.726944, -5, 0),
		"binary GRIB across zero":  grib(16, -13.9659748, -10, 0),
		"decimal GRIB":             grib(16, 952124, 1, 1),
		"decimal GRIB across zero": grib(13, -2817.70776, 0, 2),
		"tiny decimal GRIB":        grib(16, 0, 2, 9),
		"negative decimal scale":   grib(7, 0, 0, -3),
		"huge reference":           grib(16, -1e20, 61, 20),
		"20-bit GRIB":              grib(20, 0, 0, 5),
		"NetCDF in float64":        netCDF64(0.0015678912345, 268.123456789),
		"NetCDF across zero":       netCDF64(0.00071234567891, 1.23456789),
		"NetCDF rain":              netCDF64(1.1234567e-6, 32766*1.1234567e-6),
		"NetCDF in float32":        netCDF32(9000, -28000, 0.01, 512.81),
		"NetCDF winds in float32":  netCDF32(65000, -32500, 0.00091234, 2.3456),
		"text":                     text(5000, 2, func(code int64) float64 { return float64(code)/100 + 250 }),
		"text with -0.0":           text(600, 1, func(code int64) float64 { return float64(code-300)/10 - 0.01*float64(code&1) + 0.005 }),
		"multiples of five":        text(200, 1, func(code int64) float64 { return float64(code)/2 - 30 }),
	}
	wrong := []Hint{{}, {Known: true, Reference: 3, BinaryScale: 4}, {Known: true, BinaryScale: 9999, DecimalScale: math.MinInt}, {Scale: math.NaN()}}
	for name, p := range packings {
		for _, m := range []Map{NewMap(150, 200), NewMap(30, 40)} {
			t.Run(fmt.Sprint(name, m), func(t *testing.T) {
				codes := terrain(rand.New(rand.NewPCG(1, 4)), m, p.top)
				integers := roundTrip(t, m, valuesOf(codes, func(code int64) float32 { return float32(code) }), Hint{Known: true})
				values := valuesOf(codes, p.value)
				digest := roundTrip(t, m, values, p.hint).Digest
				for _, hint := range append(wrong, p.hint) {
					e := roundTrip(t, m, values, hint)
					assert.False(t, e.Coding.IsFloat(), "hint %+v", hint)
					assert.InEpsilon(t, sizeOf(integers), sizeOf(e), 0.03, "hint %+v", hint)
					assert.Equal(t, digest, e.Digest)
					assert.Equal(t, e.Coding, roundTrip(t, m, values, e.Coding.Hint()).Coding)
				}
			})
		}
	}
}

func TestRandomPackingsAreFoundWithoutAHint(t *testing.T) {
	m := NewMap(90, 120)
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 5))
		bits, scale := 4+rng.IntN(13), rng.IntN(20)-14
		// The reference is up to eight times the range, so that a step is many roundings wide.
		reference := math.Ldexp(pick(rng, 0, -rng.Float64(), 8*rng.Float64()), bits+scale)
		p := grib(bits, float32(reference), scale, rng.IntN(6)-1)
		if seed%4 == 0 {
			p = netCDF64(math.Ldexp(1+rng.Float64(), scale), math.Ldexp(reference, 16-bits))
		}
		e := roundTrip(t, m, valuesOf(terrain(rng, m, p.top), p.value), Hint{})
		assert.False(t, e.Coding.IsFloat(), "seed %d, packed with %+v", seed, p.hint)
	}
}

func TestCodesWiderThanFloatsKeepTheirHint(t *testing.T) {
	m := NewMap(70, 70)
	for _, p := range []packing{grib(24, 225.4473, -17, 0), grib(24, -3000.5, -11, 2), grib(31, 1234.5, -20, 1), grib(32, -40.25, -25, 1)} {
		e := roundTrip(t, m, valuesOf(terrain(rand.New(rand.NewPCG(1, 6)), m, p.top), p.value), p.hint)
		assert.False(t, e.Coding.IsFloat(), "hint %+v", p.hint)
	}
}

func TestHiddenMultiplesAreDividedOut(t *testing.T) {
	m, p := NewMap(200, 200), grib(16, 276.75, -13, 0)
	codes := terrain(rand.New(rand.NewPCG(1, 7)), m, 4000)
	plain := roundTrip(t, m, valuesOf(codes, p.value), p.hint)
	for _, multiple := range []int64{3, 16} {
		values := valuesOf(codes, func(code int64) float32 { return p.value(2 + multiple*code) })
		assert.Equal(t, sizeOf(plain), sizeOf(roundTrip(t, m, values, p.hint)))

		values[12345] = p.value(3)
		assert.False(t, roundTrip(t, m, values, p.hint).Coding.IsFloat(), "one value off the multiples")
	}
}

func TestEasyFieldsAreSmall(t *testing.T) {
	m := NewMap(256, 256)
	codes := terrain(rand.New(rand.NewPCG(1, 8)), m, 1000)
	for name, c := range map[string]struct {
		bits  float64
		value func(code int64) float32
	}{
		"showers":         {0.6, func(code int64) float32 { return float32(max(code-900, 0)) / 16 }},
		"islands":         {0.6, func(code int64) float32 { return float32(math.Sqrt(float64(code-900))*0 + float64(code)) }},
		"land and sea":    {0.6, func(code int64) float32 { return float32(math.Sqrt(float64(code-500))*0 + math.Pi) }},
		"classes":         {2, func(code int64) float32 { return float32(math.Exp(float64(code / 50))) }},
		"shortened float": {5, func(code int64) float32 { return math.Float32frombits(uint32(0x30000+code*3) << 12 &^ 0x3fff) }},
	} {
		e := roundTrip(t, m, valuesOf(codes, c.value), Hint{})
		assert.Less(t, float64(8*sizeOf(e))/float64(len(codes)), c.bits, name)
	}
	tiny := roundTrip(t, NewMap(2, 3), []float32{1.5, 2.5, 2, 3, 3.5, 4}, Hint{})
	assert.Less(t, sizeOf(tiny), 6*4, "a 3 x 2 grid takes less than its floats")
}

func TestConstantFieldsHaveNoTiles(t *testing.T) {
	m, digests := NewMap(40, 50), map[[16]byte]bool{}
	for _, value := range oddValues {
		values := make([]float32, m.Rows*m.Cols)
		small.Fill(values, value)
		e := roundTrip(t, m, values, Hint{Known: true})
		got, constant := e.Coding.Constant()
		require.True(t, constant && sameValue(value, got), "%v", value)
		require.Empty(t, e.Tiles)
		digests[e.Digest] = true
	}
	assert.Len(t, digests, len(oddValues))
}

func TestDigestFollowsTheValuesAlone(t *testing.T) {
	m := NewMap(40, 50)
	values := valuesOf(terrain(rand.New(rand.NewPCG(1, 9)), m, 100), func(code int64) float32 { return float32(code) })
	digestWith := func(last float32) [16]byte {
		values[len(values)-1] = last
		return roundTrip(t, m, values, Hint{}).Digest
	}
	assert.Equal(t, digestWith(missing()), digestWith(math.Float32frombits(0xffa00001)))
	assert.NotEqual(t, digestWith(missing()), digestWith(0))
	assert.NotEqual(t, digestWith(0), digestWith(float32(math.Copysign(0, -1))))
}

func TestWitnessesAreSorted(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		w, scale, middle := make(witnesses, 1+random.IntN(300)), math.Ldexp(1, random.IntN(60)-30), random.IntN(3)*1000
		for i := range w {
			w[i] = float32(scale * float64(middle+random.IntN(2000)-1000))
		}
		want := slices.Compact(slices.Sorted(slices.Values(w)))
		require.Equal(t, witnesses(want), w.sorted())
	}
}

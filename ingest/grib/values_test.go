package grib

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/ingest/grib/ccsds"
	"isotach/ingest/grib/eccodes"
	"isotach/ingest/grib/gribtest"
	"isotach/internal/simd"
)

// patchwork has stretches for every code option: flat, nearly flat, rough to any degree, spiky, and at the range's ends.
func patchwork(random *rand.Rand, n, bits int) []float64 {
	most := math.Ldexp(1, bits) - 1
	values := []float64{0, most}
	for len(values) < n {
		base := []float64{0, most, most * random.Float64()}[random.IntN(3)]
		roughness := math.Ldexp(1, random.IntN(bits+1))
		often := []float64{0, 0.03, 0.2, 1, 1}[random.IntN(5)]
		for range 1 + random.IntN(1<<random.IntN(13)) {
			value := base
			if random.Float64() < often {
				value += roughness * (2*random.Float64() - 1)
			}
			values = append(values, math.Round(min(max(value, 0), most)))
		}
	}
	return values[:n]
}

func TestCCSDSEqualsECCodes(t *testing.T) {
	const cols, rows = 301, 41
	var d Decoder
	for seed := range 256 {
		random := rand.New(rand.NewPCG(uint64(seed), 5))
		bits := 1 + seed%32
		values := patchwork(random, cols*rows, bits)
		for i := range values {
			values[i] = values[i]*0.37 - 273.15
			if seed%3 == 0 && random.IntN(4) == 0 {
				values[i] = math.NaN()
			}
		}
		keys := fmt.Sprintf("Ni=%d Nj=%d latitudeOfLastGridPointInDegrees=10.0 longitudeOfLastGridPointInDegrees=310.0 packingType=grid_ccsds "+
			"ccsdsBlockSize=%d ccsdsRsi=%d decimalScaleFactor=%d bitsPerValue=%d bitmapPresent=%d",
			cols, rows, 8<<random.IntN(4), []int{1, 7, 128, 200, 4096}[random.IntN(5)], random.IntN(8)-2, bits, max(0, 1-seed%3))
		data := gribtest.Message(t, 2, keys, values)

		m, err := eccodes.Open(data)
		require.NoError(t, err)
		require.True(t, ccsdsFormat(message{Message: m, edition: 2}).IsSupported(), keys)
		m.Values(values)
		require.NoError(t, m.Err())
		m.Close()

		simd.Each(func(simd.Kernel) {
			f, err := d.Decode(data)
			require.NoError(t, err, keys)
			assertValues(t, values, f.Values)
		})
	}
}

func TestCCSDSNoticesMissingData(t *testing.T) {
	values := patchwork(rand.New(rand.NewPCG(1, 1)), 61*41, 12)
	values[9] = math.NaN()
	s := sectionsOf(gribtest.Message(t, 2, largerGrid+"packingType=grid_ccsds bitsPerValue=12 bitmapPresent=1", values))

	short := slices.Clone(s[7][:100])
	copy(short, []byte{0, 0, 0, 100})
	_, err := new(Decoder).Decode(assemble(s[1], s[3], s[4], s[5], s[6], short))
	require.ErrorContains(t, err, "ends before the last value")
}

func TestABitmapMustFitTheValues(t *testing.T) {
	values := patchwork(rand.New(rand.NewPCG(1, 1)), 61*41, 12)
	values[9] = math.NaN()
	for _, packing := range []string{"grid_simple", "grid_ccsds", "grid_jpeg", "grid_complex"} {
		for at, marks := range map[int]byte{20: 0, 7: 0xff} {
			s := sectionsOf(gribtest.Message(t, 2, largerGrid+"bitsPerValue=12 bitmapPresent=1 packingType="+packing, values))
			s[6][at] = marks
			_, err := new(Decoder).Decode(assemble(s[1], s[3], s[4], s[5], s[6], s[7]))
			require.ErrorContains(t, err, "its bitmap marks", packing)
		}
	}
}

func FuzzCCSDS(f *testing.F) {
	data := gribtest.Message(f, 2, largerGrid+"packingType=grid_ccsds bitsPerValue=12", patchwork(rand.New(rand.NewPCG(1, 1)), 61*41, 12))
	f.Add(sectionsOf(data)[7][5:], uint8(12), uint8(4), uint8(128))
	f.Fuzz(func(t *testing.T, data []byte, bits, eights, interval uint8) {
		format := ccsds.Format{Bits: int(bits), BlockSize: 8 * int(eights), Interval: int(interval), Flags: 14}
		if !format.IsSupported() {
			return
		}
		var results [][]uint32
		simd.Each(func(simd.Kernel) {
			var all []uint32
			err := ccsds.Decode(data, format, 2501, func(samples []uint32) {
				all = append(all, samples...)
				require.Less(t, uint64(slices.Max(samples)), uint64(1)<<bits)
			})
			require.Equal(t, err == nil, len(all) == 2501)
			results = append(results, all)
			require.True(t, slices.Equal(results[0], all))
		})
	})
}

func BenchmarkDecode(b *testing.B) {
	gribtest.Need(b)
	for _, name := range []string{"aifs_0p25_2t.grib2", "gfs_0p25_prmsl.grib2", "series_era5_2t_uk_744h.grib1"} {
		b.Run(name, func(b *testing.B) {
			content, err := os.ReadFile(filepath.Join(os.Getenv("ISOTACH_CORPUS"), "timing", name))
			if err != nil {
				b.Skip("ISOTACH_CORPUS does not name a folder of real files")
			}
			messages, _ := splitJoined(content)
			var d Decoder
			_, _ = d.Decode(messages[0]) // ecCodes reads its tables
			for b.Loop() {
				_, err := d.Decode(messages[0])
				require.NoError(b, err)
			}
		})
	}
}

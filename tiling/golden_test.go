package tiling

import (
	"encoding/hex"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/internal/small"
)

var rewrite = flag.Bool("rewrite", false, "write testdata anew; stores that exist must still be read")

// golden returns the bytes in a file of testdata, and checks that they are those written now.
func golden(t *testing.T, name string, written []byte) []byte {
	t.Helper()
	path := filepath.Join("testdata", name+".hex")
	if *rewrite {
		var text strings.Builder
		for line := range slices.Chunk(written, 48) {
			text.WriteString(hex.EncodeToString(line) + "\n")
		}
		require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	stored, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	require.NoError(t, err)
	assert.Equal(t, stored, written, path)
	return stored
}

func TestGoldenBytes(t *testing.T) {
	m := NewMap(10, 37)
	decimal := Hint{Known: true, Reference: 2125.6357421875, BinaryScale: -1, DecimalScale: 1}
	fields := []struct {
		name  string
		form  form
		hint  Hint
		value func(code int64) float32
	}{
		{"single", formSingle, Hint{}, func(code int64) float32 { return 250 + float32(code)/32 }},
		{"double", formDouble, decimal, func(code int64) float32 { return gribValue(decimal, code) }},
		{"sparse", formSingle, Hint{}, func(code int64) float32 { return float32(max(code-380, 0)) }},
		{"masked", formSingle, Hint{}, func(code int64) float32 { return [2]float32{7, missing()}[code/100%2] }},
		{"constant", formConstant, Hint{}, func(int64) float32 { return 1.5 }},
		{"signed", formSigned, Hint{}, func(code int64) float32 { return float32(math.Round(float64(code-200)/8) / 10) }},
		{"float", formFloat, Hint{}, func(code int64) float32 { return float32(math.Sqrt(float64(code))) }},
		{"palette", formFloat, Hint{}, func(code int64) float32 { return oddValues[code%8] }},
	}
	eachKernel(t, func(t *testing.T) {
		var stack []*Encoded
		var all [][]float32
		for _, f := range fields {
			values, got := make([]float32, m.Rows*m.Cols), make([]float32, m.Rows*m.Cols)
			for i := range values {
				r, c := i/m.Cols, i%m.Cols
				values[i] = f.value(int64(3*r*r + r*c + 4*c + i*i%7))
			}
			written, err := roundTrip(t, m, values, f.hint).MarshalBinary()
			require.NoError(t, err)
			stored := new(Encoded)
			require.NoError(t, stored.UnmarshalBinary(golden(t, f.name, written)))
			assert.Equal(t, f.form, stored.Coding.form, f.name)
			assert.Equal(t, f.form == formFloat, stored.Coding.IsFloat(), f.name)
			require.NoError(t, Decode(m, stored, got))
			requireSame(t, values, got)
			stack, all = append(stack, stored), append(all, values)
		}
		s := NewSeries(m.Rows, m.Cols, 2, len(stack))
		tiles, stacks := transposeAll(t, m, s, [][]*Encoded{stack[:5], stack[5:]})
		tiles[0] = golden(t, "series", tiles[0])
		requireSeries(t, s, tiles, 0, stacks, all[:5])
		requireSeries(t, s, tiles, 1, stacks, all[5:])

		// Four stacks that are whole, and then three of which the last is shorter.
		fieldsOf := [][]int{{0, 1}, {1, 0}, {2, 4}, {0, 2}, {3, 5}, {6, 0}, {7}}
		s = NewSeries(m.Rows, m.Cols, len(fieldsOf), 13)
		tiles, stacks = transposeAll(t, m, s, small.Collect(fieldsOf, func(own []int) []*Encoded { return small.Collect(own, func(i int) *Encoded { return stack[i] }) }))
		tiles[0] = golden(t, "interleaved", tiles[0])
		for i, own := range fieldsOf {
			requireSeries(t, s, tiles, i, stacks, small.Collect(own, func(i int) []float32 { return all[i] }))
		}
	})
}

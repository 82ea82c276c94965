package decimal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	check := func(value float32) {
		format, size := byte('f'), math.Abs(float64(value))
		if size != 0 && (size < 1e-5 || size >= 1e15) {
			format = 'e'
		}
		if want, got := strconv.FormatFloat(float64(value), format, -1, 32), string(AppendFloat32(nil, value)); got != want {
			require.Equal(t, want, got, "%b", value)
		}
	}
	for exponent := range uint32(255) {
		for _, fraction := range []uint32{0, 1, 1<<23 - 1} {
			check(math.Float32frombits(exponent<<23 | fraction))
			check(-math.Float32frombits(exponent<<23 | fraction))
		}
	}
	for range 300_000 {
		// Packed values end in zero bits, which is where two texts can be equally near.
		fraction := random.Uint32N(1<<23) &^ (1<<random.IntN(23) - 1)
		check(math.Float32frombits(random.Uint32N(2)<<31 | (105+random.Uint32N(50))<<23 | fraction))
		check(float32(float64(random.IntN(1_000_000)) / math.Pow10(random.IntN(10))))
	}
}

func BenchmarkAppendFloat32(b *testing.B) {
	values, text := make([]float32, 4096), make([]byte, 0, 32)
	for i := range values {
		values[i] = 250 + 50*rand.Float32()
	}
	b.Run("decimal", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			AppendFloat32(text, values[i%4096])
		}
	})
	b.Run("strconv", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			strconv.AppendFloat(text, float64(values[i%4096]), 'f', -1, 32)
		}
	})
}

func TestNumbersStayAsTheyAreWritten(t *testing.T) {
	require.Equal(t, []float64{0.05, -850, 1e20}, []float64{Widen(0.05), Widen(-850), Widen(1e20)})
	require.Equal(t, []float64{0.7, 1100}, []float64{Shift(70, -2), Shift(1.1, 3)})
}

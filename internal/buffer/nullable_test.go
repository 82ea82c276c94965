package buffer

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"
)

func TestNullableMarksEachNaN(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []uint32{0, 1 << 31, 0x7f800000, 0xff800000, 0x7f7fffff, 0x7f800001, 0x7fc00000, 0xffffffff}
	for rows := range 70 {
		buffer := New(4 * rows)
		for i := range rows {
			arrow.GetData[uint32](buffer.Bytes())[i] = kinds[random.IntN(5+rows%4)]
		}
		column, nulls := array.NewFloat32Data(Nullable(buffer)), 0
		require.Equal(t, rows, column.Len())
		for i, value := range column.Float32Values() {
			require.Equal(t, math.IsNaN(float64(value)), column.IsNull(i))
			if column.IsNull(i) {
				nulls++
			}
		}
		require.Equal(t, nulls, column.NullN())
	}
}

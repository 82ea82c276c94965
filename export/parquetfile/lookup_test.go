package parquetfile

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDictionaryHasEachValueOnceAsItGrows(t *testing.T) {
	c, _ := newNumbers[float64]().(*coordinates[float64])
	random, known := rand.New(rand.NewPCG(1, 2)), map[float64]int32{}
	for range 30_000 {
		value := float64(random.IntN(20_000)) / 7
		if _, ok := known[value]; !ok {
			known[value] = int32(len(known))
		}
		require.Equal(t, known[value], c.index(value))
	}
	require.Len(t, c.dictionary, len(known))
}
